use weir_api::Dialect;
use weir_expr::regex::Captures;
use weir_testkit::{Rig, corpus};

use super::*;
use crate::testing::{read, reading};

const LEVELLED: &str = "%{TIMESTAMP_ISO8601:time} %{LOGLEVEL:level} %{GREEDYDATA:message}";

fn rig(expressions: &str, more: &[(&str, &str)]) -> Rig {
    reading(GrokReader::DESCRIPTOR, &[&[("Grok Expressions", expressions)], more].concat())
}

/// The fields that took part, as `name=text`.
fn fields(expression: &str, line: &str) -> Option<String> {
    let (grok, mut found) = (Grok::new(expression, &Library::new("").unwrap(), false).unwrap(), Captures::default());
    grok.regex.find(line, &mut found).unwrap().then(|| {
        let pairs =
            grok.captures.iter().flat_map(|it| it.texts(line, &found).map(|text| format!("{}={text}", it.name)));
        pairs.collect::<Vec<_>>().join("|")
    })
}

#[test]
fn each_standard_pattern_takes_its_format_whole_and_refuses_another() {
    #[rustfmt::skip]
    let cases: &[(&str, &[&str], &str)] = &[
        ("GREEDYDATA", &["a b"], "a\nb"), ("SPACE", &[" \t"], "a"), ("NOTSPACE", &["a-é"], "a b"),
        ("WORD", &["a_1"], "a-b"),
        ("QUOTEDSTRING QS", &[r#""a\"b""#, "`a`"], "\"a"), ("USERNAME USER", &["a.b-c"], "a b"),
        ("UUID", &["d0602076-b14a-4c55-852a-981e7afeed38"], "d0602076"), ("LOGLEVEL", &["WARN", "Warning", "err"], "x"),
        ("INT", &["-12"], "1.5"), ("NONNEGINT", &["0"], "-1"), ("POSINT", &["10"], "0"),
        ("BASE10NUM NUMBER", &["-1.5", ".5", "7"], "1e"), ("BASE16NUM", &["0xFF", "a0"], "g"),
        ("BASE16FLOAT", &["0x1.8"], "g"),
        ("COMMONMAC MAC", &["00:0d:60:AF:1B:61"], "00:0d"), ("WINDOWSMAC MAC", &["00-0d-60-AF-1B-61"], "0"),
        ("CISCOMAC MAC", &["000d.60af.1b61"], "0"), ("IPV4 IP", &["10.0.199.255", "249.200.1.09"], "1.2.3.256"),
        ("IPV6 IP IPORHOST SYSLOGHOST", &["::", "::1", "2001:db8::8a2e:7", "1:2:3:4:5:6:7:8",
         "::ffff:1.2.3.4", "fe80::1%eth0"], "12:30:45"),
        ("HOSTNAME HOST IPORHOST", &["a-1.example.com", "10.0.0.1"], "-a"), ("HOSTPORT", &["a.b:80"], "a.b"),
        ("UNIXPATH PATH", &["/var/log/a.log"], "a"), ("WINPATH PATH", &[r"C:\a b\c", r"\\host\c"], "a"),
        ("TTY", &["/dev/pts/12", "/dev/ttyS0"], "/dev/null"), ("URIPROTO", &["svn+ssh"], "1"),
        ("URIHOST", &["a.b:80", "[::1]:80"], "/"),
        ("URIPATH", &["/a/b%20c"], "/a?b"), ("URIPARAM", &["?a=1&b[]=2"], "a"), ("URIPATHPARAM", &["/a?b=1"], "a"),
        ("URI", &["https://u:p@a.b:1/c?d=e", "file:///a"], "a.b"), ("YEAR", &["24", "2024"], "202"),
        ("MONTH", &["Sep", "June"], "Ju"), ("MONTHNUM", &["1", "01", "12"], "13"), ("MONTHNUM2", &["01"], "1"),
        ("MONTHDAY", &["1", "09", "31"], "32"), ("DAY", &["Wed", "Sunday"], "Su"), ("HOUR", &["0", "23"], "24"),
        ("MINUTE", &["59"], "60"), ("SECOND ISO8601_SECOND", &["60", "05,123"], "61"), ("TIME", &["1:02:03.5"], "1:02"),
        ("TZ", &["UTC", "PST"], "X"), ("DATE_US_MONTH_DAY_YEAR DATE_US DATE", &["12/31/2024"], "32/31/2024"),
        ("DATE_US_YEAR_MONTH_DAY DATE_US DATE", &["2024-12-31"], "2024-13-31"),
        ("DATE_EU DATE", &["31.12.2024"], "31.13.2024"),
        ("DATESTAMP", &["31.12.2024 01:02:03"], "x"), ("ISO8601_TIMEZONE", &["Z", "+0100", "-07:00"], "+"),
        ("TIMESTAMP_ISO8601", &["2024-02-03T04:05:06.5+01:00", "2024-02-03 04:05"], "2024-02-03"),
        ("DATESTAMP_RFC822", &["Sat Feb 3 2024 04:05:06 UTC"], "x"),
        ("DATESTAMP_RFC2822", &["Sat, 3 Feb 2024 04:05:06 +0100"], "x"),
        ("DATESTAMP_OTHER", &["Sat Feb 3 04:05:06 UTC 2024"], "x"), ("DATESTAMP_EVENTLOG", &["20240203040506"], "2024"),
        ("HTTPDATE", &["07/Mar/2004:16:05:49 -0800"], "x"), ("SYSLOGTIMESTAMP", &["Oct  1 22:14:15"], "x"),
        ("SYSLOGFACILITY", &["<4.2>"], "<4>"), ("PROG SYSLOGPROG", &["postfix/smtp"], "a b"),
        ("SYSLOGBASE", &["Oct  1 22:14:15 h su[7]:"], "x"),
    ];
    for (names, texts, other) in cases {
        for name in names.split(' ') {
            for text in *texts {
                let found = fields(&format!("%{{{name}:x}}"), text).unwrap_or_default();
                assert_eq!(found.split('|').next(), Some(&*format!("x={text}")), "{name}");
            }
            assert_eq!(fields(&format!("^%{{{name}}}$"), other), None, "{name}");
        }
    }
}

#[test]
fn access_logs() {
    let start = "clientip=2001:db8::1|ident=-|auth=a@b|timestamp=07/Mar/2004:16:05:49 -0800|";
    let cases = [
        (
            r#""GET /é?a=1 HTTP/1.1" 200 5 "-" "a (b)""#,
            "verb=GET|request=/é?a=1|httpversion=1.1|response=200|bytes=5|referrer=-|agent=a (b)",
        ),
        (r#""GET /" 304 - "" "a \"b\" c" "more""#, r#"verb=GET|request=/|response=304|referrer=|agent=a \"b\" c"#),
        (
            r#""\x16\x03" 400 0 "a\" \"b" "c\\""#,
            r#"rawrequest=\x16\x03|response=400|bytes=0|referrer=a\" \"b|agent=c\\"#,
        ),
    ];
    for (end, expected) in cases {
        let line = format!("2001:db8::1 - a@b [07/Mar/2004:16:05:49 -0800] {end}");
        assert_eq!(fields("%{COMBINEDAPACHELOG}", &line), Some(format!("{start}{expected}")));
    }
}

#[test]
fn the_usual_expressions_need_no_engine() {
    let usual = ["%{COMBINEDAPACHELOG}", "%{SYSLOGBASE} %{GREEDYDATA:m}", "%{IP:a} %{NUMBER:n} %{QS:q}", LEVELLED];
    for expression in usual {
        assert!(Grok::new(expression, &Library::new("").unwrap(), false).unwrap().regex.is_scanned(), "{expression}");
    }
}

#[test]
fn a_number_never_starts_inside_another_and_looks_behind_only_where_it_might() {
    assert_eq!(fields(".*%{NUMBER:n}", "took -12.5").unwrap(), "n=-12.5");
    assert_eq!(fields("eth%{NUMBER:n}", "eth10").unwrap(), "n=10");
    let plain =
        Grok::new(r"%{NUMBER:a} (?:%{NUMBER:b}|-)\s+%{NUMBER:c} HTTP/%{NUMBER:d}", &Library::new("").unwrap(), false);
    assert!(!plain.unwrap().regex.as_str().contains("(?<!"));
}

#[test]
fn expressions_patterns_and_types() {
    let expressions = "^%{ID:id:int} %{NUMBER:kg.net:float} %{DATA:at:date:yyyy-MM-dd HH:mmX}$\n\n\
                       ^(?<tag>.)\\k<tag> %{X:id;int=\\d{2}}";
    let typed = rig(expressions, &[("Grok Patterns", "# own\nID \\d+")]);
    let records = read(typed.clone(), "7 1.50 1970-01-01 00:01Z\r\naa 12");
    assert!(
        records[0].starts_with("{'id':7,'kg.net':1.50,'at':60000,'tag':null,'stackTrace':null,'_raw':'7 1"),
        "{records:?}"
    );
    assert_eq!(records[1], "{'id':12,'kg.net':null,'at':null,'tag':'a','stackTrace':null,'_raw':'aa 12'}");
    assert!(read(typed.dialect(Dialect::Java), "aa 12")[0].starts_with("{'id':'12',"));

    let schema = r#"{"type":"record","name":"r","fields":[{"name":"size","aliases":["n"],"type":"int"}]}"#;
    let given = rig("%{WORD:w} %{NOTSPACE:n}", &[("Schema Text", schema)]);
    assert_eq!(read(given.clone(), "a 1\nb 2"), ["{'size':1}", "{'size':2}"]);
    assert_eq!(read(given.clone(), "a 1\nb x"), ["record 2: field `size`: `x` is not a valid int"]);
    assert!(read(given, "a")[0].contains("matches no expression"));
}

#[test]
fn faults_of_the_settings_are_named() {
    let cases = [
        ("%{NO:a}", "", "there is no pattern `NO`"),
        ("%{A:a}", "A x%{A}", "contains itself"),
        ("%{INT:a:huge}", "", "not one of the types"),
        ("%{INT}", "", "names no field"),
        ("%{INT:a}", "/no/such/patterns", "cannot read /no/such/patterns"),
        ("%{INT:a}(", "", "invalid regular expression"),
    ];
    for (expression, patterns, problem) in cases {
        let problems = rig(expression, &[("Grok Patterns", patterns)]).problems();
        assert!(problems.contains(problem), "{problems}");
    }
}

#[test]
fn lines_that_match_nothing() {
    let text = "early\n> a\n\nmore\nx.BadException: no\n\tat b\n> c\n\n";
    let with = |behavior| rig("^> %{WORD:m}", &[("No Match Behavior", behavior)]);
    let (early, last) = ("{'m':null,'stackTrace':null,'_raw':'early'}", "{'m':'c','stackTrace':null,'_raw':'> c'}");
    let trace = r"x.BadException: no\n\tat b";
    let appended = format!(r"{{'m':'a\n\nmore','stackTrace':'{trace}','_raw':'> a\n\nmore\n{trace}'}}");
    assert_eq!(read(with("append-to-previous-message"), text), [early, &appended, last]);
    assert_eq!(read(with("append-to-previous-message").dialect(Dialect::Java), text)[0], appended);
    assert_eq!(
        read(with("skip-line"), text),
        [&format!(r"{{'m':'a','stackTrace':'{trace}','_raw':'> a\n{trace}'}}"), last]
    );
    assert_eq!(read(with("raw-line"), text).len(), 6);
}

#[test]
fn reads_the_public_samples() {
    let Some(folder) = corpus("records/grok") else { return };
    let path = |name| folder.join(name).into_os_string().into_string().unwrap();
    let sample = |rig, name| read(rig, std::fs::read(path(name)).unwrap());
    for patterns in [String::new(), path("patterns")] {
        let records = sample(rig("%{COMMONAPACHELOG}", &[("Grok Pattern File", &patterns)]), "apache.log");
        assert!(records[0].starts_with("{'clientip':'64.242.88.10'") && records[0].contains("'bytes':'12846'"));
    }
    let levelled = sample(rig(LEVELLED, &[]), "single-line-log-messages.txt");
    assert!(levelled.len() == 5 && levelled[3].contains("'level':'FATAL','message':'Blue'"));
    let traced = sample(rig(LEVELLED, &[]), "error-with-stack-trace.log");
    assert!(traced.len() == 3 && traced[1].contains("with stack trace','stackTrace':'org.apache"));
    assert!(traced[1].contains("frames omitted','_raw'"));
    assert!(sample(rig(LEVELLED, &[]), "simple_text.log")[0].ends_with("'_raw':'simple text not an apache log'}"));
    let own = rig("%{LINE}", &[("Grok Patterns", &path("grok_patterns.txt"))]);
    assert!(read(own, "2024-02-03T04:05:06Z h su[7]: x")[0].contains("'program':'su','pid':'7','message':' x'"));
}
