//! What `weir check` says.

use weir_testkit::Rig;

use crate::{putting, served};

const QUORUM: (&str, &str) = ("ZooKeeper Quorum", "127.0.0.1");

#[track_caller]
fn expect_problem(rig: &Rig, expected: &str) {
    let problems = rig.problems();
    assert!(problems.contains(expected), "expected `{expected}` in: {problems}");
}

#[test]
fn fixed_values_of_the_processor_are_checked() {
    let rig = || served(putting("t"), &[QUORUM], &[]).set("Row Identifier Encoding Strategy", "Binary");
    assert_eq!(rig().problems(), "");
    for (property, value, expected) in [
        ("Table Name", "a b", "is not a table name"),
        ("Row Identifier", "", "a value is required"),
        ("Row Identifier", r"\x1", "needs two hex digits"),
        ("Column Family", "", "a value is required"),
        ("Timestamp", "-5", "is not a whole number"),
        ("Batch Size", "0", "is not a whole number"),
    ] {
        expect_problem(&rig().set(property, value), expected);
    }
    expect_problem(&rig().dynamic("visiblity.f", "secret"), "expected `visibility.FAMILY`");
    expect_problem(&rig().dynamic("visibility.f", " "), "a label is required");
}

#[test]
fn what_needs_java_is_refused_by_name() {
    for (property, expected) in [
        ("kerberos-credentials-service", "Kerberos is not supported"),
        ("kerberos-user-service", "Kerberos is not supported"),
        ("Kerberos Principal", "Kerberos is not supported"),
        ("Kerberos Keytab", "Kerberos is not supported"),
        ("Kerberos Password", "Kerberos is not supported"),
        ("Phoenix Client JAR Location", "Java code cannot be loaded"),
    ] {
        let rig = served(putting("t"), &[QUORUM, (property, "hunter2")], &[]);
        expect_problem(&rig, expected);
        assert!(!rig.problems().contains("hunter2"));
    }
}

#[test]
fn keys_are_honoured_refused_or_said_to_have_no_effect() {
    let rig = |key, value| served(putting("t"), &[QUORUM], &[(key, value)]);
    for (key, value, expected) in [
        ("hbase.security.authentication", "kerberos", "Kerberos is not supported"),
        ("hbase.regionserver.kerberos.principal", "hbase", "Kerberos is not supported"),
        ("hbase.client.netty.tls.enabled", "true", "TLS is not supported"),
        ("hbase.rpc.timeout", "0", "milliseconds above 0"),
        ("hbase.client.pause", "1 sec", "a whole number"),
        ("hbase.zookeeper.quorum", "a:b", "`host:port`"),
        ("hbase.zookeeper.quorum", "${hbase.zookeeper.quorum}", "refers to itself"),
        ("zookeeper.znode.parent", "hbase", "starts with `/`"),
        ("zookeeper.znode.parent", "/${cluster}", "`cluster` has no value"),
    ] {
        expect_problem(&rig(key, value), expected);
    }
    assert!(rig("hbase.client.scanner.caching", "9").warnings().contains("no effect"));
    assert_eq!(rig("hbase.rpc.timeout", "9").warnings(), "");
    expect_problem(&served(putting("t"), &[], &[]), "unless Hadoop Configuration Files are given");
}

#[test]
fn a_bad_site_file_is_named_with_its_fault() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("core-site.xml");
    let rig = served(putting("t"), &[("Hadoop Configuration Files", path.to_str().unwrap())], &[]);
    expect_problem(&rig, "core-site.xml: No such file");
    let with = |key, value| format!("<configuration><property name='{key}' value='{value}'/></configuration>");
    for (text, expected) in [
        ("<configuration><property></configuration>".to_owned(), "at 1:26"),
        ("<flow/>".to_owned(), "not <configuration>"),
        ("<!DOCTYPE c [<!ENTITY e 'e'>]><configuration/>".to_owned(), "DTD"),
        ("<configuration><x:include xmlns:x='x' href='a.xml'/></configuration>".to_owned(), "XInclude"),
        (with("hadoop.security.authentication", "kerberos"), "Kerberos is not supported"),
        (with("hbase.client.registry.impl", "a.RpcConnectionRegistry"), "only found through ZooKeeper"),
        (" ".repeat(5 << 20), "more than 4194304 bytes"),
    ] {
        std::fs::write(&path, text).unwrap();
        expect_problem(&rig, expected);
    }
}
