use super::*;

const PLANT: &str = r#"{"site name":"north","limit":20,"n":[3,1.50,2],"lines":[
    {"id":"a","t":19.5,"tags":["x","y"],"note":null},
    {"id":"B","t":21,"tags":[],"motor":{"id":"m","t":70}},
    {"id":"c/1","t":"21","tags":["y"]}]}"#;

#[test]
fn paths_select_as_in_jayway() {
    let document = Json::parse(PLANT).unwrap();
    for (path, expected) in [
        ("$['site name']", r#""north""#),
        ("limit", "20"),
        ("$.n[1]", "1.50"),
        ("$.n.[-1]", "2"),
        ("$.n[0, 2]", "[3,2]"),
        ("$.n[1:]", "[1.50,2]"),
        ("$.n[:-2]", "[3]"),
        ("$.n[9]", "not found"),
        ("$.nope[*]", "not found"),
        ("$.limit.x", "not found"),
        ("$.lines[*].nope", "[]"),
        ("$.lines[0]['t','id','nope']", r#"{"t":19.5,"id":"a"}"#),
        ("$..['id','note']", r#"[{"id":"a","note":null}]"#),
        ("$..id", r#"["a","B","m","c/1"]"#),
        ("$.lines[1].motor.*", r#"["m",70]"#),
        ("$..tags[0]", r#"["x","y"]"#),
        ("$..[?(@.t > $.limit)].id", r#"["B","m"]"#),
        ("$.lines[?(@.t == 21)].id", r#"["B","c/1"]"#),
        ("$.lines[?(@.t === 21.0)].id", r#"["B"]"#),
        ("$.lines[?(@.note)].id", r#"["a"]"#),
        ("$.lines[?(!@.note && !(@.id=='B' || @.t<0))].id", r#"["c/1"]"#),
        (r"$.lines[?(@.id =~ /b|c\/\d/i)].id", r#"["B","c/1"]"#),
        ("$.lines[?(@.id nin ['a', 'B'])].id", r#"["c/1"]"#),
        ("$.lines[?('x' in @.tags)].id", r#"["a"]"#),
        ("$.lines[?(@.tags subsetof ['y'])].id", r#"["B","c/1"]"#),
        ("$.lines[?(@.tags anyof ['x'] || @.tags empty true)].id", r#"["a","B"]"#),
        ("$.lines[?(@.tags size 1 && @.id contains '/')].id", r#"["c/1"]"#),
        ("$.lines[?(@.tags.length() > 1)].id", r#"["a"]"#),
        ("$.lines[?(@.tags[?(@ == 'x')])].id", r#"["a"]"#),
        ("$[?(@.limit >= 20)].limit", "[20]"),
        ("$.n[?(@ < 3)]", "[1.50,2]"),
        ("$.lines.length()", "3"),
        ("$..lines.length()", "3"),
        ("$.lines[*].tags.size()", "[2,0,1]"),
        ("$.n.sum()", "6.5"),
        ("$..t.max()", "70.0"),
        ("$.min($.limit, 30)", "20.0"),
        ("$.n.append(4).last()", "4"),
        ("$.n.index(1)", "1.50"),
        ("$.lines[1].motor.keys()", r#"["id","t"]"#),
        ("$.concat($.lines[0].id, \"-\", $.limit)", r#""a-20""#),
    ] {
        let found = JsonPath::new(path).unwrap().read(&document).unwrap();
        assert_eq!(found.map_or("not found".into(), |value| value.to_string()), expected, "{path}");
    }
}

#[test]
fn bad_paths_are_refused() {
    let deep = format!("$[?({})]", "(".repeat(10_000));
    for path in ["", "$.", "$..", "$a", "$.a b", "$[", "$[a]", "$['a]", "$[?(@.a ==)]", "$[?(1)]", "$.nope()", &deep] {
        assert!(JsonPath::new(path).unwrap_err().to_string().starts_with("invalid JSON path"), "{path}");
    }
}

#[test]
fn only_plain_paths_have_keys() {
    let keys = |path| JsonPath::new(path).unwrap().keys();
    assert_eq!(keys("$.a[2]"), Some(vec![Key::Name("a".into()), Key::Index(2)]));
    assert_eq!(["$..a", "$.a[-1]", "$.a.length()", "$['a','b']"].map(keys), [None, None, None, None]);
}

#[test]
fn edits_change_every_match() {
    let one = || Json::Number("1".into());
    for (path, edit, expected) in [
        ("$..b", Edit::Set(one()), Some(r#"{"a":[{"b":1},{"b":1,"c":3}]}"#)),
        ("$.a[?(@.b > 0)]", Edit::Delete, Some(r#"{"a":[]}"#)),
        ("$..*", Edit::Delete, Some("{}")),
        ("$.a[1]['b','c']", Edit::Delete, Some(r#"{"a":[{"b":1.0},{}]}"#)),
        ("$.a", Edit::Add(one()), Some(r#"{"a":[{"b":1.0},{"b":2,"c":3},1]}"#)),
        ("$.a[*]", Edit::Put("c".into(), one()), Some(r#"{"a":[{"b":1.0,"c":1},{"b":2,"c":1}]}"#)),
        ("$.a[*]", Edit::Rename { from: "c".into(), to: "d".into() }, Some(r#"{"a":[{"b":1.0},{"b":2,"d":3}]}"#)),
        ("$", Edit::Add(one()), None),
        ("$", Edit::Delete, None),
    ] {
        let mut document = Json::parse(r#"{"a":[{"b":1.0},{"b":2,"c":3}]}"#).unwrap();
        let outcome = JsonPath::new(path).unwrap().edit(&mut document, &edit);
        assert_eq!(outcome.ok().map(|_| document.to_string()).as_deref(), expected, "{path}");
    }
}
