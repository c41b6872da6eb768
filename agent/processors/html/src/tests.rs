use weir_testkit::Rig;

use crate::{GetHtmlElement, ModifyHtmlElement, PutHtmlElement};

type Settings<'a> = &'a [(&'a str, &'a str)];

const PAGE: &str = "\u{feff}<!DOCTYPE html><DIV id=d><p>T &amp;\r\n <b>21</b>.5<p>ok<script>x<1</script><!--c--></DIV>\
    <table><tr><td><a href='../b c.html?q=1'>l</a></table>";

#[test]
fn gets_each_part_of_an_element() {
    let rows: &[(&str, Settings<'_>, &[&str])] = &[
        ("#d > p:first-child", &[], &["T &amp;\n <b>21</b>.5"]),
        ("div", &[("Output Type", "Text")], &["T & 21.5 ok"]),
        (
            "p",
            &[("Output Type", "Text"), ("Prepend Element Value", "["), ("Append Element Value", "]")],
            &["[T & 21.5]", "[ok]"],
        ),
        ("div:has(b)", &[("Output Type", "Data")], &["x<1c"]),
        ("a", &[("Output Type", "Attribute"), ("Attribute Name", "HREF")], &["../b c.html?q=1"]),
        ("a", &[("Output Type", "Attribute"), ("Attribute Name", "abs:href")], &["http://example.com/b%20c.html?q=1"]),
    ];
    for (selector, settings, expected) in rows {
        let rig = Rig::new(GetHtmlElement::DESCRIPTOR).set("URL", "http://example.com/a/i.html#top");
        let out = rig.set("CSS Selector", selector).set_all(settings).input(PAGE).input("<i>").run();
        assert_eq!(out.on("success").iter().map(|it| it.attribute("HTMLElement")).collect::<Vec<_>>(), *expected);
        assert_eq!([out.texts("original"), out.texts("element not found")], [[PAGE], ["<i>"]]);
    }
}

#[test]
fn refuses_what_it_cannot_read() {
    let rig = |selector| Rig::new(GetHtmlElement::DESCRIPTOR).set("CSS Selector", selector);
    let out = rig("p").input(b"<p>caf\xe9 au lait").input("<div>".repeat(100_000)).run();
    assert_eq!(out.on("invalid html").len(), 2);
    let latin = rig("p").set_all(&[("HTML Character Encoding", "ISO-8859-1"), ("Destination", "flowfile-content")]);
    assert_eq!(latin.input(b"<p>caf\xe9").run().texts("success"), ["café"]);
    assert!(rig("p:eq(1)").problems().contains("p:eq(1)"));
}

#[test]
fn a_value_becomes_markup_only_where_the_type_says_so() {
    let modify = |selector: &str, kind: &str, name: &str| {
        let rig = Rig::new(ModifyHtmlElement::DESCRIPTOR).set("CSS Selector", selector).set("Output Type", kind);
        let rig = rig.set("Modified Value", "${value}").set("Attribute Name", "${name}");
        rig.input_with(PAGE, &[("value", "\"><i>&"), ("name", name)]).run()
    };
    let out = modify("p", "Text", "");
    assert!(out.one("success").text().contains("<p>\"&gt;&lt;i&gt;&amp;</p><p>\"&gt;"));
    assert_eq!(out.one("success").attribute("NumElementsModified"), "2");
    assert!(modify("b", "HTML", "").one("success").text().contains("<b>\"&gt;<i>&amp;</i></b>"));
    assert!(modify("b", "Attribute", "title").one("success").text().contains("<b title=\"&quot;"));
    for (selector, kind, name) in [("script", "Text", ""), ("b", "Attribute", "a b"), ("b", "Attribute", "onclick")] {
        assert_eq!(modify(selector, kind, name).texts("invalid html"), [PAGE]);
    }
}

#[test]
fn puts_markup_at_either_end() {
    for (place, expected) in
        [("append-html", "</td></tr><tr><td>n</td></tr></tbody>"), ("prepend-html", "<tbody><tr><td>n")]
    {
        let settings = [("CSS Selector", "tbody"), ("Element Insert Location Type", place), ("Put Value", "<tr><td>n")];
        let out = Rig::new(PutHtmlElement::DESCRIPTOR).set_all(&settings).input(PAGE).input("<p>").run();
        assert!(out.one("success").text().contains(expected), "{}", out.one("success").text());
        assert_eq!(out.texts("element not found"), ["<p>"]);
    }
}
