//! The spellings of a certificate's distinguished names, as [`PeerNames`](crate::PeerNames) holds them.

/// Whether `is_match` holds for `name` written as `CN=a,O=b`, as `CN=a, O=b` or as `/O=b/CN=a`.
pub fn name_matches(name: &str, is_match: impl Fn(&str) -> bool) -> bool {
    // A slash inside a value could pose as a separator.
    let slashed = || (!name.contains('/')).then(|| parts(name).iter().rev().flat_map(|part| ["/", part]).collect());
    is_match(name) || is_match(&spaced_name(name)) || slashed().is_some_and(|spelling: String| is_match(&spelling))
}

/// A distinguished name as Java writes it.
pub fn spaced_name(name: &str) -> String {
    parts(name).join(", ")
}

fn parts(name: &str) -> Vec<&str> {
    let mut escaped = false;
    let is_separator = |character| {
        let separates = character == ',' && !escaped;
        escaped = character == '\\' && !escaped;
        separates
    };
    name.split(is_separator).collect()
}

#[test]
fn a_name_has_three_spellings_and_no_value_poses_as_two() {
    for (name, spelling, expected) in [
        ("CN=a,O=b", "CN=a,O=b", true),
        ("CN=a,O=b", "CN=a, O=b", true),
        ("CN=a,O=b", "/O=b/CN=a", true),
        (r"CN=a,O=b\,c", r"CN=a, O=b\,c", true),
        (r"CN=a\,O=b", r"CN=a\, O=b", false),
        ("O=b/CN=a", "/O=b/CN=a", false),
    ] {
        assert_eq!(name_matches(name, |it| it == spelling), expected, "{name} as {spelling}");
    }
}
