use weir_testkit::Rig;

use super::*;

fn rig(strategy: &str, search: &str, replacement: &str) -> Rig {
    let rig = Rig::new(ReplaceText::DESCRIPTOR).set("Replacement Strategy", strategy);
    rig.set("Regular Expression", search).set("Replacement Value", replacement)
}

fn result(rig: Rig, content: &str) -> String {
    rig.input_with(content, &[("dot", "."), ("price", r"$1\")]).outcome().unwrap()
}

#[test]
fn each_strategy_by_line_and_as_a_whole() {
    for (strategy, search, by_line, whole) in [
        ("Prepend", "x", "#a\r\n#b", "#a\r\nb"),
        ("Append", "x", "a#\r\nb#", "a\r\nb#"),
        ("Surround", "x", "<a>\r\n<b>", "<a\r\nb>"),
        ("Always Replace", "x", "#\r\n#", "#"),
        ("Literal Replace", "\r\n", "a#b", "a#b"),
        ("Regex Replace", r"^\w", "#\r\n#", "#\r\nb"),
        ("Regex Replace", ".*", "#\r\n#", "#"),
    ] {
        let rig = || rig(strategy, search, "#").set("Text to Prepend", "<").set("Text to Append", ">");
        assert_eq!(result(rig(), "a\r\nb"), by_line);
        assert_eq!(result(rig().set("Evaluation Mode", "Entire text"), "a\r\nb"), whole);
    }
    assert_eq!(result(Rig::new(ReplaceText::DESCRIPTOR), "a\n\nb\n"), "a\n\nb\n");
    assert_eq!(result(rig("Substitute Variables", "x", ""), "${dot} ${no} ${no:-d} $${dot} ${"), ". ${no} d ${dot} ${");
}

#[test]
fn chooses_lines() {
    let modes =
        [("First-Line", "#bc"), ("Last-Line", "ab#"), ("Except-First-Line", "a##"), ("Except-Last-Line", "##c")];
    for (mode, expected) in modes {
        let rig = rig("Always Replace", "x", "#").set("Line-by-Line Evaluation Mode", mode);
        assert_eq!(result(rig, "a\nb\nc\n").replace('\n', ""), expected);
    }
}

#[test]
fn groups_are_filled_in_and_data_stays_text() {
    for (search, replacement, expected) in [
        (r"(\w)\.(\w)", r"$2$1 $3 $10 \$1 $x", "ba $3 a0 $1 $x axb"),
        ("(a)${dot}", "${'$1':toUpper()}${price}", r"A$1\b axb"),
        ("x", "", "a.b ab"),
    ] {
        assert_eq!(result(rig("Regex Replace", search, replacement), "a.b axb"), expected);
    }
    let cpp = rig("Regex Replace", r"(a)\s*", r"[$&$$1$2\]").dialect(Dialect::Cpp);
    assert_eq!(result(cpp, "a\n"), "[a$1\\]\n");
}

#[test]
fn keeps_character_sets_and_stray_bytes() {
    let content = |rig: Rig, bytes: &[u8]| rig.input(bytes).run().one("success").content.clone();
    assert_eq!(content(rig("Regex Replace", "(.)b", "$1$1"), b"\xFFb\xFE"), b"\xFF\xFF\xFE");
    let wide = rig("Literal Replace", "a", "é").set("Character Set", "UTF-16LE");
    assert_eq!(content(wide, b"a\0\n\0b\0"), b"\xE9\0\n\0b\0");
}

#[test]
fn streams_lines_and_refuses_what_is_too_large() {
    let text = "some line of text\n".repeat(40_000);
    let rig = || rig("Literal Replace", "line", "row").set("Maximum Buffer Size", "1 KB");
    assert!(result(rig(), &text) == text.replace("line", "row"));
    assert!(rig().input("x".repeat(1025)).outcome().unwrap_err().contains("a line has more than 1024"));
    assert!(rig().set("Evaluation Mode", "Entire text").input(&text).run().texts("failure") == [text]);
    assert!(self::rig("Regex Replace", "(", "").problems().contains("invalid regular expression"));
}
