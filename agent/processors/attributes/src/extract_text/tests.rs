use weir_testkit::Rig;

use super::*;
use crate::{Pairs, added};

const NO_WHOLE: (&str, &str) = ("Include Capture Group 0", "false");
const REPEAT: (&str, &str) = ("Enable repeating capture group", "true");
const NAMED: (&str, &str) = ("Enable named group support", "true");
const SHORT: (&str, &str) = ("Maximum Capture Group Length", "2");

fn rig(properties: Pairs<'_>, pattern: &str) -> Rig {
    Rig::new(ExtractText::DESCRIPTOR).set_all(properties).dynamic("x", pattern)
}

#[test]
fn names_the_groups_as_nifi_does() {
    let far_apart = format!("a{}b", " ".repeat(500));
    let rows: &[(Pairs<'_>, &str, &str, &str)] = &[
        (&[], r"(\w):([\d.]+)", "- a:994.440 b:2", "x=a x.0=a:994.440 x.1=a x.2=994.440"),
        (&[], r"\d+", "a12", "x.0=12"),
        (&[NO_WHOLE], "(a)?(b*)(c)", "c", "x.3=c"),
        (&[NO_WHOLE], "(a) +(b)", &far_apart, "x=a x.1=a x.2=b"),
        (&[NO_WHOLE], r"(?<=\$)(\d)(?=(\w+))", "1 $23", "x=2 x.1=2 x.2=3"),
        (&[REPEAT], r"(\w):(\d)", "a:1 b:2", "x=a x.0=a:1 x.1=a x.2=1 x.3=b x.4=2"),
        (&[NAMED], r"(?<key>\w):(?<value>\d)?", "a: b:2", "x=a: x.key=a"),
        (&[NAMED, REPEAT, NO_WHOLE], r"(?<key>\w):", "a:1 b:2", "x.key=a x.key.1=b"),
        (&[SHORT], "(.+)", "ößü", "x=öß x.0=öß x.1=öß"),
        (&[SHORT, NAMED], "(?<all>.+)", "ößü", "x=ößü x.all=öß"),
        (&[("Maximum Buffer Size", "3 B")], ".+", "abcdef", "x.0=abc"),
    ];
    for (properties, pattern, content, expected) in rows {
        let out = rig(properties, pattern).input(content).run();
        assert_eq!((&*added(out.one("matched")), &*out.one("matched").text()), (*expected, *content), "{pattern}");
    }
}

#[test]
fn each_flag_decides_a_match() {
    let rows = [
        ("Enable Case-insensitive Matching", "abc", "ABC"),
        ("Permit Whitespace and Comments in Pattern", "a b # c", "ab"),
        ("Enable DOTALL Mode", "a.b", "a\nb"),
        ("Enable Literal Parsing of the Pattern", "a+b", "a+b"),
        ("Enable Multiline Mode", "^b$", "a\r\nb\r\nc"),
        ("Enable Unicode-aware Case Folding", "(?i)ä", "Ä"),
        ("Enable Unicode Predefined Character Classes", r"\w", "ä"),
        ("Enable Unix Lines Mode", "a.b", "a\rb"),
    ];
    for (flag, pattern, content) in rows {
        assert_eq!(rig(&[], pattern).input(content).run().routes(), ["unmatched"], "{flag}");
        assert_eq!(rig(&[(flag, "true")], pattern).input(content).run().routes(), ["matched"], "{flag}");
    }
}

#[test]
fn reads_text_however_it_was_saved() {
    let rows: [(&str, &[u8]); 6] = [
        ("UTF-8", b"zo\xc3\xab 1\n"),
        ("UTF-8", b"\xef\xbb\xbfzo\xc3\xab 1\r\n"),
        ("UTF-8", b"\xff\xfez\0o\0\xeb\0 \x001\0\r\0\n\0"),
        ("UTF-16", b"\xfe\xff\0z\0o\0\xeb\0 \x001"),
        ("ISO-8859-1", b"zo\xeb 1"),
        ("UTF-8", b"zo\xc3\xab 1\r"),
    ];
    for (charset, content) in rows {
        let out = rig(&[NO_WHOLE, ("Character Set", charset)], r"^(\S+) (.*)$").input(content).run();
        assert_eq!(added(out.one("matched")), "x=zoë x.1=zoë x.2=1", "{content:?}");
        assert_eq!(out.one("matched").content, content);
    }
}

#[test]
fn several_patterns_replace_attributes_but_not_the_uuid() {
    let rig = rig(&[NO_WHOLE], "(a)").dynamic("absent", "(z)").dynamic("uuid", "(b)");
    let out = rig.input_with("ab", &[("x", "old"), ("absent", "kept")]).run();
    assert_eq!(added(out.one("matched")), "absent=kept uuid.1=b x=a x.1=a");
    assert_eq!(out.one("matched").attribute("uuid").len(), 36);
}

#[test]
fn follows_minifi_cpp() {
    let rows: &[(Pairs<'_>, &str)] = &[
        (&[("Attribute", "all")], "all=a1 b"),
        (&[("Attribute", "all"), ("Size Limit", "2")], "all=a1"),
        (&[("Regex Mode", "true")], "x=a1 x.0=a1 x.1=a x.2=1"),
        (&[("Regex Mode", "true"), NO_WHOLE, REPEAT], "x=a x.0=a x.1=1 x.2=b x.3="),
    ];
    for (properties, expected) in rows {
        let out = rig(properties, r"([a-z])(\d)?").dialect(Dialect::Cpp).input("a1 b").run();
        assert_eq!(added(out.one("matched")), *expected);
    }
}

#[test]
fn reads_the_start_of_large_content() {
    let content = format!("{}id=7{}id=8", " ".repeat(700_000), " ".repeat(700_000));
    let out = rig(&[REPEAT, NO_WHOLE], r"id=(\d)").input(&content).run();
    assert_eq!(added(out.one("matched")), "x=7 x.1=7");
    assert!(out.one("matched").text() == content);
}

#[test]
fn an_item_over_a_limit_fails_unchanged() {
    for (pattern, content) in [("(a)", "a".repeat(10_001)), (r"^(a|aa)+\1$", "a".repeat(80) + "!")] {
        let out = rig(&[REPEAT], pattern).input(content).input("aa").run();
        assert_eq!((&*added(out.one("failure")), &*out.one("matched").text()), ("", "aa"));
    }
}

#[test]
fn refuses_bad_settings() {
    let rows: &[(Pairs<'_>, &str, &str)] = &[
        (&[], "(a", "invalid regular expression"),
        (&[NO_WHOLE], "a", "needs a group"),
        (&[NAMED], "(?<a>a)(b)", "every group needs a name"),
        (&[("Attribute", "all")], "a", "cannot be used with patterns"),
        (&[("Enable Canonical Equivalence", "true")], "a", "without normalising"),
    ];
    for (properties, pattern, expected) in rows {
        let problems = rig(properties, pattern).problems();
        assert!(problems.contains(expected), "{problems}");
    }
}
