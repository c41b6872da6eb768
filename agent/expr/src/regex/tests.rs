use super::*;

const ACCESS_LOG: &str = r#"^(\S+) \S+ (\S+) \[([^\]]+)\] "(\S+) (\S+) [^"]*" (\d+) (\d+) "([^"]*)" "([^"]*)"$"#;

fn groups(pattern: &str, text: &str) -> Option<String> {
    let (regex, mut captures) = (Regex::new(pattern).unwrap(), Captures::default());
    regex.find(text, &mut captures).unwrap().then(|| {
        let all = (0..regex.group_names().len()).map(|group| captures.get(group).map_or("-", |range| &text[range]));
        all.collect::<Vec<_>>().join("|")
    })
}

#[test]
fn patterns_mean_what_they_do_in_java() {
    for (pattern, text, expected) in [
        (r"\d+", "٣4", Some("4")),
        (r"(?U)\d+", "٣4", Some("٣4")),
        (r"\w+\b", "naïve", Some("na")),
        (r"(?U)\w+\b", "naïve", Some("naïve")),
        (r"(?i)é", "É", None),
        (r"(?iu)é", "É", Some("É")),
        (r"(?i)[^a]", "A", None),
        (r"(a(?i)b)c", "aBC aBc", Some("aBc|aB")),
        (r"\p{Alpha}+\p{Punct}", "éab!", Some("ab!")),
        (r"\p{IsAlphabetic}\p{Lu}\p{InGreek}\p{javaLowerCase}\p{IsHan}", "éÉπé中", Some("éÉπé中")),
        (r"[a-z&&[^aeiou]]+", "abcde", Some("bcd")),
        (r"[]a-]+[\w-.]", "]-a.", Some("]-a.")),
        (r"\Q.*\E+", "a.**", Some(".**")),
        (r"\x41\u0042\0103\cJ\uD83D\uDE00", "ABC\n😀", Some("ABC\n😀")),
        (r"a++a", "aaa", None),
        (r"(?>a|ab)c", "abc", None),
        (r"(?:ab)*+b", "ababb", Some("ababb")),
        (r"(?<=\$)\d+(?!%|\d)", "$10% $25", Some("25")),
        (r"(?<q>['x]).*?\k<q>(b)\2", "'a'bb", Some("'a'bb|'|b")),
        (r"(?i)(a)\1", "aA", Some("aA|a")),
        (r"(a)|(b)", "b", Some("b|-|b")),
        (r"a$", "a\r\n", Some("a")),
        (r"(?:ab)+$", "ab\nab\n", Some("ab")),
        (r"a$", "a\n\n", None),
        (r"a\z", "a\n", None),
        (r"(?m)^b$", "a\r\nb\r\n", Some("b")),
        (r"(?m)^$", "a\n", None),
        (r"a.b", "a\rb", None),
        (r"(?d)a.b", "a\rb", Some("a\rb")),
        (r"(?s)a.b\R\h", "a\nb\r\n\u{a0}", Some("a\nb\r\n\u{a0}")),
        ("(?x) a \\  b # comment\n {2}", "a bb", Some("a bb")),
    ] {
        assert_eq!(groups(pattern, text).as_deref(), expected, "{pattern}");
    }
}

#[test]
fn bad_patterns_name_their_fault() {
    let deep = "(".repeat(10_000);
    for (pattern, cause) in [
        ("(a", "expected `)`"),
        ("a)", "closes nothing"),
        ("*a", "nothing to repeat"),
        ("[a", "expected `]`"),
        ("[z-a]", "range"),
        ("a{2,1}", "repetition"),
        ("a{", "count"),
        (r"\y", r"`\y`"),
        (r"\p{Nope}", "`Nope`"),
        ("(?<a>.)(?<a>.)", "two groups"),
        ("((a{1000}){1000}){1000}", "too large"),
        (&deep, "nested"),
    ] {
        let error = Regex::new(pattern).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn replacing_and_splitting_follow_java() {
    let replace = |pattern, text, with| Regex::new(pattern).unwrap().replace(text, with, usize::MAX);
    assert_eq!(replace("a*", "baaé", "-").unwrap(), "-b--é-");
    assert_eq!(replace("(?<x>a)(b)?", "ac", r"${x}$2$10\$").unwrap(), "aa0$c");
    assert!(replace("a", "a", "$1").is_err());
    let split = |pattern, text| Regex::new(pattern).unwrap().split(text).unwrap();
    assert_eq!(split(",", ",a,,b,,"), ["", "a", "", "b"]);
    assert_eq!(split("", "ab"), ["a", "b"]);
    assert_eq!(split(",", ""), [""]);
}

#[test]
fn hard_patterns_end_in_an_answer_or_an_error() {
    for ending in ["!", "!\n"] {
        let text = "a".repeat(3000) + ending;
        for pattern in ["^(a+)+$", "^a*a*a*a*a*a*a*a*b"] {
            assert_eq!(Regex::new(pattern).unwrap().is_found_in(&text), Ok(false));
        }
    }
    let error = Regex::new(r"^(a|aa)+\1$").unwrap().is_found_in(&("a".repeat(80) + "!")).unwrap_err();
    assert!(error.to_string().contains("backtracks too much"));
}

#[test]
fn log_lines_need_no_engine() {
    let line = "10.0.0.1 - zoë [10/Oct/2026:13:55:36 +0000] \"GET /größe HTTP/1.1\" 200 2326 \"-\" \"curl/8 (日本)\"\n";
    let loose = r#"(?:\d{1,3}\.){3}\d+ (.*?) (.*) \[(.*?)\] "(GET|POST)(?: +([^"]*?)(?: +\S*)?)?" (\d{3}) (\d+|-)"#;
    for (pattern, path_group) in [(ACCESS_LOG, 5), (loose, 5)] {
        let (regex, mut captures) = (Regex::new(pattern).unwrap(), Captures::default());
        assert!(regex.find(line, &mut captures).unwrap());
        assert_eq!(&line[captures.get(path_group).unwrap()], "/größe");
        assert!(regex.0.anywhere.linear.get().is_none() && regex.0.anywhere.exact.get().is_none());
    }
}

fn random_pattern(random: &mut fastrand::Rng, depth: usize) -> String {
    let piece = |random: &mut fastrand::Rng| match random.usize(..if depth == 0 { 7 } else { 10 }) {
        0 => random.choice(["^", "$", r"\b", r"\B", "(?m:^)", "(?m:$)", r"\z"]).unwrap().to_owned(),
        1..7 => {
            let atom = random.choice(["a", "b", " ", "é", ".", r"\S", "[^a]", "[aé]", r"\s", "[^ b]"]).unwrap();
            atom.to_owned() + random.choice(["", "", "*", "+", "?", "*?", "+?", "{2}", "{1,2}", "{0,2}?"]).unwrap()
        }
        7 => format!("({})", random_pattern(random, depth - 1)),
        8 => format!("({})?", random_pattern(random, depth - 1)),
        _ => format!("(?:({})|({}))", random_pattern(random, depth - 1), random_pattern(random, depth - 1)),
    };
    (0..random.usize(1..4)).map(|_| piece(random)).collect()
}

#[test]
fn the_scanner_agrees_with_the_engines() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..400 {
        let pattern = random_pattern(&mut random, 2);
        let regex = Regex::new(&pattern).unwrap();
        let matcher = &regex.0.anywhere;
        for _ in 0..20 {
            let text: String = (0..random.usize(..14))
                .map(|_| random.choice(['a', 'a', 'b', ' ', 'é', '\n', '\r']).unwrap())
                .collect();
            let mut scanned = vec![None; regex.group_names().len() * 2];
            let mut expected = scanned.clone();
            let found = matcher.search_with_engine(&text, 0, &mut expected).unwrap();
            assert_eq!(matcher.search(&text, 0, &mut scanned), Ok(found), "{pattern} on {text:?}");
            assert!(!found || scanned == expected, "{pattern} on {text:?}: {scanned:?}, not {expected:?}");
        }
    }
}
