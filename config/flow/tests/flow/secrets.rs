//! Encrypted values, and the installations that hold their keys. The ciphertexts were made with the Python packages
//! `cryptography`, `argon2-cffi` and `PyNaCl` (libsodium).

use std::fs;

use tempfile::TempDir;
use weir_flow::{Context, Dialect, Findings, Flow, Home, Meaning};

use crate::{properties, refused, valid};

const CLEAR: &str = "hunter2-é";
const PASSWORD: &str = "correct horse battery";
const BY_PBKDF2: &str = "enc{be37b0364e28598b18bda6564ffcca14e7eaeb4c90722d428fb080978503648703023fb1e40c3600f6e6}";
const BY_ARGON2: &str = "enc{8578a84a36165a99cc7bca605f3e18ae8bb9f9eb5f6df18e5f1fd101c62c596379c5ffece5a0dacbe691}";
const CPP_KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";
const BOXED: &str = "QvGWiLJpJy9Rd2Pg3eWCC0aEU6aq/PFv||q6e9EKFd3cByGrbmhVH9vj0Mk3NktXZyeuc=";
/// `#{CARGO_PKG_NAME}`.
const BOXED_REFERENCE: &str = "+zxw0u0MD29eKwmGZIl7v4QKXuwmwvL/||+fjoqUPlx7NJ8kM1zzcFd9RP1UdOqh6wC9D7X7I+lotF";
const BOXED_FLOW: &str =
    "nckF/2/dW7eskWao2UsajyYyFnbucWfe||rwF1vR19+NeZpw1wksRFJ8SgVqdR+tEDXOf0TVJZD/W263Z7JnNW2cf27d4pugFINLQ=";

fn installation(files: &[(&str, &str)]) -> (TempDir, Home) {
    let directory = TempDir::new().unwrap();
    fs::create_dir_all(directory.path().join("conf/minifi.properties.d")).unwrap();
    files.iter().for_each(|(name, text)| fs::write(directory.path().join("conf").join(name), text).unwrap());
    let home = Home::open(directory.path()).unwrap();
    (directory, home)
}

#[track_caller]
fn read_at(home: &Home, text: &str) -> Flow {
    let mut findings = Findings::default();
    let flow = weir_flow::read(text, Context { home: Some(home), ..Context::new(home.conf()) }, &mut findings);
    assert_eq!(findings.errors(), 0, "{findings:#?}");
    flow.unwrap()
}

fn with_key(key: &str, value: &str) -> String {
    format!(
        "Flow Controller: {{ name: a }}\nProcessors: [{{ class: T, Properties: {{ Password: '{value}' }} }}]
Security Properties: {{ Sensitive Props: {{ key: '{key}' }} }}"
    )
}

#[test]
fn the_java_agent_s_argon2_form_is_read() {
    assert_eq!(properties(&valid(&with_key(PASSWORD, BY_ARGON2))), [("Password", CLEAR)]);
}

#[test]
fn a_wrong_key_or_a_damaged_value_is_named() {
    let boxed = format!("enc{{{BOXED}}}");
    refused(&with_key("", &boxed), 2, "is encrypted; give `--minifi-home`");
    refused(&with_key(&CPP_KEY.replace("1f", "ff"), &boxed), 2, "does not decrypt");
    refused(&with_key(CPP_KEY, &boxed.replace("yeuc", "yeuA")), 2, "does not decrypt");
    refused(&with_key(PASSWORD, &boxed), 2, "64 hex digits");
    refused(&with_key(PASSWORD, "enc{00}"), 2, "not in the encrypted form");
}

#[test]
fn a_java_installation_gives_flow_key_and_tls_and_its_secrets_stay_out_of_a_conversion() {
    let bootstrap = "# a comment\r\nnifi.minifi.flow.config=./conf/flow.json.gz\r\nc2.rest.url = http\\://c2/\\\r\n  beat\r\n\
        nifi.minifi.security.keystore=./conf/a.p12\nnifi.minifi.security.keystorePasswd=hunter3\n\
        nifi.minifi.flow.use.parent.ssl=true\nnifi.minifi.sensitive.props.key=\n";
    let generated = format!("nifi.sensitive.props.key={PASSWORD}");
    let (directory, home) =
        installation(&[("bootstrap.conf", bootstrap), ("minifi.properties", &generated), ("flow.json.raw", "")]);
    assert_eq!((home.dialect(), home.get("c2.rest.url")), (Dialect::Java, Some("http://c2/beat")));
    assert_eq!(home.flow_file(), directory.path().join("conf/flow.json.raw"));

    let properties_text = format!(r#"{{"Password": "{BY_PBKDF2}", "SSL Context Service": "other"}}"#);
    let flow = read_at(
        &home,
        &format!(r#"{{"rootGroup": {{"processors": [{{"type": "T", "properties": {properties_text}}}]}}}}"#),
    );
    let expected = [("Password", CLEAR), ("SSL Context Service", "generated-common-ssl-context")];
    assert_eq!(properties(&flow), expected);
    let native = weir_flow::print(&flow, Some(Dialect::Java), &|_, _| Meaning::Unknown);
    assert!(!native.contains("hunter") && !native.contains(PASSWORD), "{native}");
    let again = valid(&native);
    assert_eq!(properties(&again), expected);
    let tls: Vec<_> = again.services[0].properties.iter().map(|it| it.value.text.as_str()).collect();
    assert_eq!(tls, [directory.path().join("conf/a.p12").to_str().unwrap(), "hunter3"]);
}

#[test]
fn a_cpp_installation_has_layers_and_three_kinds_of_ciphertext() {
    let keys = format!("nifi.bootstrap.sensitive.key={CPP_KEY}\nnifi.bootstrap.sensitive.properties.key={CPP_KEY}");
    let pass = "nifi.security.client.pass.phrase";
    let base = format!("nifi.flow.configuration.file=old.yml\n{pass}={BOXED}\n{pass}.protected=xsalsa20poly1305");
    let layer = ("minifi.properties.d/9.properties", "nifi.flow.configuration.file=${MINIFI_HOME}/conf/a.yml");
    let (_directory, home) =
        installation(&[("bootstrap.conf", &keys), ("minifi.properties", &base), layer, ("a.yml", BOXED_FLOW)]);
    assert_eq!((home.dialect(), home.get(pass)), (Dialect::Cpp, Some(CLEAR)));
    assert_eq!(home.read_flow(&home.flow_file()).unwrap(), "Flow Controller: { name: sealed }\n");

    let text = format!(
        "Parameter Providers: [{{ type: EnvironmentVariableParameterProvider, Properties: {{ Parameter Group Name: env }} }}]
Parameter Context Name: env
Processors: [{{ class: T, Properties: {{ A: 'enc{{{BOXED}}}', B: 'enc{{{BOXED_REFERENCE}}}' }} }}]
Remote Process Groups: [{{ url: 'https://nifi/nifi', Input Ports: [{{ id: in }}] }}]
Connections: [{{ source name: T, source relationship name: x, destination id: in }}]"
    );
    let flow = read_at(&home, &text);
    assert_eq!(properties(&flow), [("A", CLEAR), ("B", "weir-flow")]);
    assert_eq!(Vec::from_iter(flow.groups[0].parameters.keys()), ["CARGO_PKG_NAME"]);
    let tls = &flow.processors[1].component.properties.last().unwrap().value.text;
    assert_eq!(flow.services[flow.find_service(0, tls).unwrap()].properties[0].value.text, CLEAR);
}

#[test]
fn a_directory_without_settings_is_no_installation() {
    assert!(Home::open(TempDir::new().unwrap().path()).unwrap_err().contains("no conf/bootstrap.conf"));
}
