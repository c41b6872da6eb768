use weir_testkit::Rig;

use super::*;

fn rig(matching: &str, condition: &str) -> Rig {
    Rig::new(RouteText::DESCRIPTOR).set("Matching Strategy", matching).dynamic("one", condition)
}

#[test]
fn each_way_of_matching() {
    for (matching, condition, expected) in [
        ("Starts With", "ab", " Ab \r\nabc\n"),
        ("Ends With", "B", " Ab \r\ncab"),
        ("Contains", "${part}", "abc\ncab"),
        ("Equals", "ab", " Ab \r\n"),
        ("Matches Regular Expression", "a.", " Ab \r\n"),
        ("Contains Regex", "B.", "abc\n"),
        ("Satisfies Expression", "${lineNo:gt(1):and(${line:startsWith('c')})}", "cab"),
    ] {
        let out =
            rig(matching, condition).set("Ignore Case", true).input_with(" Ab \r\nabc\ncab", &[("part", "c")]).run();
        assert_eq!(out.texts("one"), [expected], "{matching}");
        assert_eq!(out.one("unmatched").content.len() + expected.len(), out.one("original").content.len());
    }
}

#[test]
fn each_way_of_routing() {
    let run =
        |routing| rig("Contains", "a").dynamic("two", "b").set("Routing Strategy", routing).input("a\nab\nc").run();
    assert_eq!([run("each").texts("one"), run("each").texts("two")], [["a\nab\n"], ["ab\n"]]);
    assert_eq!(run("Route On All").texts("matched"), ["ab\n"]);
    assert_eq!(run("Route On Any").texts("unmatched"), ["c"]);
    let whole = rig("Contains", "a\nb").dialect(Dialect::Cpp).set("Segmentation Strategy", "Full Text");
    assert_eq!(whole.input("a\nb\n").run().one("one").get(ROUTE_ATTRIBUTE), None);
}

#[test]
fn groups_large_content_within_a_limit() {
    let line = |number: usize| format!("{},x,{number:0200}\n", number % 3);
    let rig = rig("Contains", ",").set(GROUPING, r"(\d+),(x).*").input((0..9000).map(line).collect::<String>());
    let out = rig.input((0..5000).map(|number| format!("{number},x\n")).collect::<String>()).run();
    assert!(out.on("one").iter().map(|it| it.attribute("RouteText.Group")).eq(["0, x", "1, x", "2, x"]));
    assert!(out.texts("one")[1] == (1..9000).step_by(3).map(line).collect::<String>());
    assert_eq!(out.dead_letters().len(), 1);
}
