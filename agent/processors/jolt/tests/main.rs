use weir_api::Dialect;
use weir_expr::json::Json;
use weir_processors_jolt::{Jolt, JoltTransformJson, JoltTransformRecord, Operation};
use weir_processors_json::{JsonRecordSetWriter, JsonTreeReader};
use weir_testkit::Rig;

fn run(operation: &str, spec: &str, input: &str) -> String {
    let transform = || -> weir_api::Result<String> {
        Ok(Jolt::parse(Operation::named(operation)?, spec)?.apply(Json::parse(input)?)?.to_string())
    };
    transform().unwrap_or_else(|error| error.to_string())
}

fn is_equal(left: &Json<'_>, right: &Json<'_>, is_ordered: bool) -> bool {
    let same_size = left.children().count() == right.children().count();
    match (left, right) {
        (Json::Number(_), Json::Number(_)) => left.number() == right.number(),
        (Json::Array(left), Json::Array(right)) => {
            same_size && left.iter().zip(right).all(|(left, right)| is_equal(left, right, is_ordered))
        }
        (Json::Object(members), Json::Object(others)) => {
            let in_order = members.iter().zip(others).all(|(left, right)| left.0 == right.0);
            let has = |(name, value): &(_, Json<'_>)| {
                others.iter().any(|(other, it)| other == name && is_equal(value, it, is_ordered))
            };
            same_size && (in_order || !is_ordered) && members.iter().all(has)
        }
        _ => left == right,
    }
}

#[test]
fn every_vector_passes() {
    let Some(path) = weir_testkit::corpus("jolt.jsonl") else { return };
    let lines = std::fs::read_to_string(path).unwrap();
    let mut failures = Vec::new();
    for line in lines.lines() {
        let vector = Json::parse(line).unwrap();
        let [id, operation, spec, input] =
            ["id", "operation", "spec", "input"].map(|key| vector.get(key).unwrap().to_string());
        let (operation, expected) = (operation.trim_matches('"'), vector.get("expected").unwrap());
        let result = run(operation, &spec, &input);
        if !Json::parse(&result).is_ok_and(|result| is_equal(&result, expected, operation == "sort")) {
            failures.push(format!("{id} {operation} {spec}\n  on {input}\n  gave {result}\n  not  {expected}"));
        }
    }
    assert!(!lines.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn computes_values() {
    let input = r#"{"n":-2.50,"big":9007199254740993,"t":"a-b","day":"2024-01-31","list":[3,1.5,2]}"#;
    for (rule, expected) in [
        ("=abs(@(1,n))", "2.50"),
        ("=max(1,1.5)", "1.5"),
        ("=intSum(@(1,big),1)", "9007199254740994"),
        ("=longSum(9223372036854775807,1)", "null"),
        ("=longSubtract(@(1,big),3)", "9007199254740990"),
        ("=sort(@(1,list))", "[1.5,2,3]"),
        ("=multiply(@(1,n),2)", "-5.0"),
        ("=multiplyAndRound(2,1.005,1)", "1.01"),
        ("=divideAndRound(0,5,2)", "3.0"),
        ("=divideAndRound(2,-2,3)", "-0.67"),
        ("=replace(@(1,t),'-','+')", r#""a+b""#),
        ("=replaceAll(@(1,t),'(.)-(.)','$2$1')", r#""ba""#),
        ("=fromEpochMilli(1500)", r#""1970-01-01T00:00:01Z""#),
        ("=fromEpochMilli(0,'HH:mm','+02:00')", r#""02:00""#),
        ("=toEpochMilli(@(1,day),'yyyy-MM-dd','UTC')", "1706659200000"),
        ("=formatDate(@(1,day),'yyyy-MM-dd','d.M.yy')", r#""31.1.24""#),
        ("=dateAdd(@(1,day),'yyyy-MM-dd','P1M','UTC')", r#""2024-02-29""#),
        ("=dateSubstract(@(1,day),'yyyy-MM-dd','PT1H','UTC')", r#""2024-01-30""#),
    ] {
        let result = run("modify-overwrite", &format!(r#"{{"x":"{rule}"}}"#), input);
        assert_eq!(Json::parse(&result).unwrap().get("x").unwrap_or(&Json::Null).to_string(), expected, "{rule}");
    }
    let spec = r#"{"id":"=uuid","at":"=nowEpochMillis","year":"=now('yyyy','UTC')","*":"=toString"}"#;
    let made = run("modify-overwrite", spec, "{}");
    assert_eq!(Json::parse(&made).unwrap().children().map(|it| it.to_text().len()).collect::<Vec<_>>(), [36, 13, 4]);
}

#[test]
fn names_faults_and_limits() {
    let doubling = format!("[{}]", [r#"{"operation":"modify-overwrite","spec":{"a":"=concat(@0,@0)"}}"#; 40].join(","));
    let nesting = format!("[{}]", [r#"{"operation":"shift","spec":{"@":"a.b.c"}}"#; 100].join(","));
    for (operation, spec, input, message) in [
        ("chain", r#"[{"operation":"com.example.Mine"}]"#, "{}", "step 1: the Java class `com.example.Mine` cannot"),
        ("chain", r#"{"a":"b"}"#, "{}", "a chain is a list"),
        ("shift", r#"{"a":{"b":"c[x]"}}"#, "{}", "`a`: `b`: `x` is not a level or an index"),
        ("shift", r#"{"a":"&7"}"#, r#"{"a":1}"#, "goes up 7 levels"),
        ("shift", r#"{"*":"[&]"}"#, r#"{"2000000000":1}"#, "past the end of its array"),
        ("default", r#"{"a[]":{"99999999":1}}"#, "{}", "past the end of its array"),
        ("modify-define", r#"{"a":{"[99999999]":1}}"#, "{}", "past the end of its array"),
        ("modify-default", r#"{"a":"=toUper"}"#, "{}", "there is no function `toUper`"),
        ("chain", &doubling, r#"{"a":"x"}"#, "larger than 256 MiB"),
        ("chain", &nesting, "{}", "nest deeper than 256"),
    ] {
        let result = run(operation, spec, input);
        assert!(result.contains(message), "{spec:.80} gave {result:.200}");
    }
}

#[test]
fn a_wide_object_is_shifted_whole() {
    let members: Vec<_> = (0..50_000).map(|number| format!(r#""k{number}":{number}.0"#)).collect();
    let input = format!("{{{}}}", members.join(","));
    assert!(run("shift", r#"{"*":"&"}"#, &input) == input);
    assert!(run("shift", r#"{"*":["&","k40000"]}"#, &input).contains(r#""k40000":[0.0,1.0,"#));
}

#[test]
fn any_specification_gives_json_or_an_error() {
    const PIECES: [&str; 22] = [
        "a", "é", "*", "&", "@", "$", "#", "(", ")", "[", "]", ",", ".", "0", "1", "|", "\\\\", "=", "?", "_", "'",
        "size",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut word = || (0..random.usize(..5)).map(|_| PIECES[random.usize(..PIECES.len())]).collect::<String>();
    let mut results = 0;
    for operation in ["shift", "default", "remove", "cardinality", "modify-overwrite"].repeat(4000) {
        let spec = format!(r#"{{"{}":{{"{}":"{}"}}}}"#, word(), word(), word());
        let Ok(jolt) = Jolt::parse(Operation::named(operation).unwrap(), &spec) else { continue };
        if let Ok(result) = jolt.apply(Json::parse(r#"{"a":{"é":[1,null],"aéa":"a"},"é":[{"a":0}],"":1}"#).unwrap())
        {
            assert_eq!(Json::parse(&result.to_string()).unwrap(), result, "{spec}");
            results += 1;
        }
    }
    assert!(results > 1000);
}

fn shifter(spec: &str) -> Rig {
    Rig::new(JoltTransformJson::DESCRIPTOR).set("Jolt Transform", "shift").set("Jolt Specification", spec)
}

#[test]
fn transforms_content() {
    let rig = shifter("// Renames.\n{\"*\": \"x_&\"}")
        .input("\u{feff}{\"b\": 1.10, /* volts */ \"a\": \"é\"}\r\n")
        .input("{} {}");
    let out = rig.input("plain").run();
    assert_eq!(out.texts("success"), [r#"{"x_b":1.10,"x_a":"é"}"#]);
    assert_eq!(out.one("success").attribute("mime.type"), "application/json");
    assert_eq!(out.texts("failure"), ["{} {}", "plain"]);

    let settings =
        [("pretty_print", "true"), ("Retain Unicode Escape Sequences", "true"), ("Max String Length", "6 B")];
    let out = shifter(r#"{"a":"b"}"#).set_all(&settings).input(r#"{"a":"é😀"}"#).input(r#"["1234567"]"#).run();
    assert_eq!(out.texts("success"), ["{\n  \"b\" : \"\\u00E9\\uD83D\\uDE00\"\n}"]);
    assert_eq!(out.texts("failure").len(), 1);
}

#[test]
fn transforms_lines_and_attributes() {
    let lines = shifter(r#"{"a":"b"}"#).set("JSON Source", "JSON_LINES").unwired("failure");
    let out = lines.input("{\"a\":1}\r\n\r\n{\"a\":2}").input("{}\n{").run();
    assert_eq!(out.texts("success"), ["{\"b\":1}\n{\"b\":2}\n"]);
    assert!(format!("{:?}", out.dead_letters()).contains("line 2"));

    let attribute =
        shifter(r#"{"a":"${to}"}"#).set_all(&[("JSON Source", "ATTRIBUTE"), ("JSON Source Attribute", "j")]);
    let with = |to| [("j", r#"{"a":1}"#), ("to", to)];
    let out =
        attribute.input_with("1", &with("b")).input_with("2", &with("c")).input_with("3", &with("b")).input("4").run();
    let results: Vec<_> = out.on("success").iter().map(|item| item.attribute("j").to_string()).collect();
    assert_eq!(results, [r#"{"b":1}"#, r#"{"c":1}"#, r#"{"b":1}"#]);
    assert_eq!(out.texts("failure"), ["4"]);
}

#[test]
fn checks_its_settings() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, r#"{"a":"b"}"#).unwrap();
    let cpp = Rig::new(JoltTransformJson::DESCRIPTOR).dialect(Dialect::Cpp);
    let out = cpp.set("Jolt Specification", file.path().to_str().unwrap()).input(r#"{"a":1}"#).run();
    assert_eq!(out.texts("success"), [r#"{"b":1}"#]);
    assert!(format!("{:?}", shifter(r#"{"a":1}"#).problems()).contains("`a`: a rule is"));
    assert!(format!("{:?}", shifter("").problems()).contains("needs a specification"));
    assert!(format!("{:?}", shifter("{}").set("jolt-custom-class", "a.B").problems()).contains("Java"));
}

#[test]
fn transforms_records() {
    let spec = r#"{"parts":{"*":{"@":"[&1].part","@(2,day)":"[&1].on","@(2,id)":"[&1].id"}}}"#;
    let out = Rig::new(JoltTransformRecord::DESCRIPTOR)
        .set_all(&[("jolt-record-transform", "jolt-transform-shift"), ("jolt-record-spec", spec)])
        .service("Record Reader", JsonTreeReader::DESCRIPTOR, &[("Date Format", "dd.MM.yyyy")])
        .service("Record Writer", JsonRecordSetWriter::DESCRIPTOR, &[("Date Format", "yyyy/MM/dd")])
        .input(r#"[{"id":1},{"id":2,"day":"31.01.2024","parts":[1.50,"007"]}]"#)
        .input("[{}, {")
        .run();
    let expected = r#"[{"part":1.50,"on":"2024/01/31","id":2},{"part":"007","on":"2024/01/31","id":2}]"#;
    assert_eq!(out.texts("success"), [expected]);
    assert_eq!(out.one("success").attribute("record.count"), "2");
    assert_eq!((out.texts("original").len(), out.texts("failure").len()), (1, 1));
}
