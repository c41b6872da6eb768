use std::borrow::Cow;
use std::collections::BTreeMap;

use weir_expr::{Error, Expression, NoAttributes, Scope};

fn map(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

fn attributes() -> BTreeMap<String, String> {
    map(&[
        ("a", "x"),
        ("n", "404"),
        ("wide", "é😀z"),
        ("pointer", "site"),
        ("time", "1420058163264"),
        ("json", r#"{"t":994.40,"id":12345678901234567890}"#),
        ("loop", "${loop:evaluateELString()}"),
        ("nosy", "${#{key}}"),
    ])
}

fn evaluate(text: &str) -> Result<String, Error> {
    let scope = Scope {
        parameters: map(&[("key", "s3cret"), ("odd name", "${a}")]),
        variables: map(&[("a", "hidden"), ("site", "north")]),
        ..Scope::default()
    };
    Ok(Expression::parse(text, &scope)?.evaluate(&attributes())?.into_owned())
}

#[test]
fn expressions_give_their_values() {
    for (text, expected) in [
        ("${a}-${site}-${${pointer}}-${PATH}", "x-north-north-"),
        ("${#{key}:toUpper():append(#{'odd name'})}", "S3CRET${a}"),
        ("${a # it's a comment }\n :toUpper()}", "X"),
        ("$$ $${a} $$${a} ${a", "$$ ${a} $x ${a"),
        (r"${a:append('${n}\t\\\d'):append('$${a}')}", "x404\t\\\\d${a}"),
        ("${wide:length()} ${wide:indexOf('z')} ${wide:substring(1, 3)}", "4 3 😀"),
        ("${wide:escapeJson()} ${wide:escapeJson():unescapeJson()}", r"\u00E9\uD83D\uDE00z é😀z"),
        ("${literal('&euro;&#x41;&nope;&'):unescapeHtml4()}", "€A&nope;&"),
        ("${literal('a b/é*'):urlEncode()}", "a+b%2F%C3%A9*"),
        ("${a:hash('sha3-224'):length()} ${a:hash('MD2'):length()}", "56 32"),
        ("${json:jsonPath('$.t')} ${json:jsonPathSet('$.t', 1.0)}", r#"994.40 {"t":1.0,"id":12345678901234567890}"#),
        ("${literal(-2.5):math('round')} ${n:math('floorMod', -5)} ${literal(9):math('sqrt')}", "-2 -1 3.0"),
        ("${n:multiply(1e5)} ${missing:plus(1)} ${missing:not()}", "4.04E7  true"),
        ("${allMatchingAttributes('a|n'):join('+')} ${anyAttribute('a', ${pointer}):equals('north')}", "x+404 true"),
        ("${getUri('http', 'a@b', '::1', -1, '/a b?', 'q=%20#', null)}", "http://a%40b@[::1]/a%20b%3F?q=%20%23"),
        ("${time:format('%Y/%m/%d %H:%M:%S', 'GMT')}", "2014/12/31 20:36:03.264"),
        ("${literal('2014'):toDate('%Y', 'GMT'):toNumber()}", "1388534400000"),
        ("${literal('2014-12-31T20:36:03.264Z'):toDate():equals(${time})}", "true"),
        ("${time:toDate():toString():format('yyyy-MM-dd ss', 'UTC')}", "2014-12-31 03"),
        ("${now():gt(${time})} ${random():ge(0)} ${nextInt():lt(${nextInt()})}", "true true true"),
        ("${UUID():matches('[0-9a-f-]{14}4[0-9a-f-]{21}')} ${hostname():isEmpty()}", "true false"),
        ("${literal(0):resolve_user_id()} ${getStateValue('a'):isNull()}", "root true"),
    ] {
        assert_eq!(evaluate(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn faults_in_the_text_are_found_when_parsing() {
    let deep = "${".repeat(5000) + "a" + &"}".repeat(5000);
    for (text, message) in [
        ("é ${a:toUper()}", "unknown function `toUper`; did you mean `toUpper`? (at character 7)"),
        ("${a:now()}", "takes no subject"),
        ("${trim()}", "needs a subject"),
        ("${a:substring()}", "takes 1 to 2 argument(s), not 0"),
        ("${a:isNull():plus(1)}", "needs a Number where it is given a Boolean"),
        ("${a:find('(')}", "invalid regular expression `(`"),
        ("${a:format('T')}", "invalid date pattern"),
        ("${a:format('H', 'Mars/Olympus')}", "unknown time zone"),
        ("${a:jsonPath('$[')}", "invalid JSON path"),
        ("${#{nope}}", "unknown parameter `nope`"),
        (&deep, "nested more than 64 deep"),
    ] {
        let error = Expression::parse(text, &Scope::default()).unwrap_err();
        assert!(error.to_string().contains(message) && error.position().is_some(), "{error}");
    }
}

#[test]
fn faults_in_the_data_are_errors_that_name_the_function() {
    for (text, message) in [
        ("${n:divide(0)}", "divide: division by zero"),
        ("${a:toDate('yyyy')}", "toDate: `x` is not a date of the form `yyyy`"),
        ("${a:jsonPath('$.a')}", "jsonPath: invalid JSON"),
        ("${reverseDnsLookup(${a})}", "not an IP address"),
        ("${loop:evaluateELString()}", "too deeply"),
        ("${nosy:evaluateELString()}", "unknown parameter"),
        ("${a:repeat(99999999999)}", "16 MiB"),
        ("${a:padLeft(2000000000)}", "16 MiB"),
        ("${a:repeat(9999):replace('x', ${a:repeat(9999)})}", "16 MiB"),
    ] {
        let error = evaluate(text).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn the_scope_can_add_the_environment_and_numeric_dates() {
    let scope = Scope { environment: true, dates_as_numbers: true, ..Scope::default() };
    let expression = Expression::parse("${CARGO_PKG_NAME} ${literal(5):toDate()}", &scope).unwrap();
    assert_eq!(expression.evaluate(&NoAttributes).unwrap(), "weir-expr 5");
}

#[test]
fn only_plain_text_is_constant() {
    let parse = |text| Expression::parse(text, &Scope::default()).unwrap();
    assert_eq!(
        [parse("").constant(), parse("$${a}").constant(), parse("${a}").constant()],
        [Some(""), Some("${a}"), None]
    );
    assert_eq!(Expression::literal("${a}").constant(), Some("${a}"));
}

#[test]
fn everyday_expressions_borrow_their_results() {
    let attributes = attributes();
    for text in ["plain", "${a}", "${a:equals('x')}", "${n:gt(399):ifElse('bad', ${a})}", "${json:substringAfter(':')}"]
    {
        let expression = Expression::parse(text, &Scope::default()).unwrap();
        assert!(matches!(expression.evaluate(&attributes), Ok(Cow::Borrowed(_))), "{text}");
    }
}

#[test]
fn no_text_causes_a_panic() {
    let seeds = [
        r"${wide:replaceAll('(?i)(?<g>[^a-c&&\p{L}]{1,2}?)\b|\Qé\E\u00e9$', '$1\\$'):padLeft(9, 'é'):substring(1, 2)}",
        r#"${json:jsonPath("$..[?(@.t in [1,'é'] && !(@['id'] =~ /1.*/i))][0:-1].length()")}"#,
        "${literal('1 Jan 26 5PM +01 é'):toDate('d MMM yy ha[ X] é', 'GMT+1'):plusDuration('1 day'):format('ppw zzzz')}",
        r"$$${allDelineatedValues('${n},é', ','):toRadix(16, 4):unescapeJson():join(#{key})}",
    ];
    let mut random = fastrand::Rng::with_seed(2);
    for seed in seeds {
        assert!(evaluate(seed).is_ok(), "{seed}: {:?}", evaluate(seed));
        let letters: Vec<char> = seed.chars().collect();
        for _ in 0..1000 {
            let mut text = letters.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..text.len());
                text.splice(at..at + random.usize(..2), random.choice(&letters).copied().filter(|_| random.bool()));
            }
            let _ = evaluate(&text.into_iter().collect::<String>());
        }
    }
}
