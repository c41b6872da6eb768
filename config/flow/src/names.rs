//! Comparing names the forgiving way.

/// The form in which names are compared: lower case, letters and digits only.
pub fn normalize(name: &str) -> String {
    letters(name).collect()
}

pub fn is_alike(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// `base`, numbered if it is taken.
pub fn unique(base: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let (mut name, mut number) = (base.to_owned(), 1);
    while is_taken(&name) {
        number += 1;
        name = format!("{base} ({number})");
    }
    name
}

/// A class name without its Java package or C++ namespace.
pub fn without_package(class: &str) -> &str {
    class.rsplit(['.', ':']).next().filter(|name| !name.is_empty()).unwrap_or(class)
}

/// The candidate that `word` was most likely meant to be, if any is close.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 100;
    const SHORTEST_PART: usize = 3;
    let word = normalize(word);
    if word.len() > LONGEST_COMPARED {
        return None;
    }
    let rank = |candidate: &'a str| {
        let known = normalize(candidate);
        let edits = strsim::osa_distance(&word, &known);
        let is_typo = edits <= (word.chars().count() / 3).max(1);
        let is_part = word.len().min(known.len()) >= SHORTEST_PART && (known.contains(&word) || word.contains(&known));
        (is_typo || is_part).then_some(((!is_typo, edits), candidate))
    };
    candidates.into_iter().filter_map(rank).min_by_key(|(rank, _)| *rank).map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_punctuation_do_not_count() {
        assert_eq!(normalize("Quality of Service(QoS)"), normalize("quality_of_service_qos"));
    }

    #[test]
    fn suggests_typos_then_parts_and_nothing_far() {
        let known = ["http_url", "http_method", "request_username"];
        assert_eq!(suggest("http_mehtod", known), Some("http_method"));
        assert_eq!(suggest("URL", known), Some("http_url"));
        assert_eq!(suggest("colour", known), None);
    }
}
