//! PutParquet.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use weir_processors_parquet::PutParquet;
use weir_testkit::Rig;

use crate::PARQUET_IN;
use crate::support::*;

fn rig(directory: &str) -> Rig {
    Rig::new(PutParquet::DESCRIPTOR).service("Record Reader", JSON_IN.0, &[]).set("Directory", directory)
}

#[test]
fn writes_a_file_and_passes_the_original_on() {
    let top = tempfile::tempdir().unwrap();
    let directory = format!("{}/new", top.path().display());
    let rig = rig(&format!("file://{directory}")).set("Permissions umask", "027").set("compression-type", "SNAPPY");
    let out = rig.input_with(r#"{"a":1}"#, &[("filename", "f")]).input("{broken").run();
    let (done, path) = (out.one("success"), format!("{directory}/f"));
    assert_eq!((done.text().as_str(), done.attribute("record.count")), (r#"{"a":1}"#, "1"));
    assert_eq!(done.attribute("absolute.hdfs.path"), directory);
    assert_eq!(done.attribute("hadoop.file.url"), format!("file:{path}"));
    assert_eq!(out.texts("failure"), ["{broken"]);
    assert_eq!(java_reads("parquet", &fs::read(&path).unwrap()), r#"{"a":{"int":1}}"#);
    assert_eq!([&path, &directory].map(|it| fs::metadata(it).unwrap().permissions().mode() & 0o777), [0o640, 0o750]);
    assert_eq!(fs::read_dir(directory).unwrap().count(), 1);
}

#[test]
fn a_taken_name_fails_unless_it_is_a_repeat_or_may_be_overwritten() {
    let top = tempfile::tempdir().unwrap();
    let rows =
        [("false", 1, "success", 1), ("false", 1, "success", 1), ("false", 2, "failure", 1), ("true", 2, "success", 2)];
    let json = |value| format!(r#"{{"a":{value}}}"#);
    for (overwrite, value, route, on_disk) in rows {
        let rig = rig(top.path().to_str().unwrap()).set("overwrite", overwrite);
        assert_eq!(rig.input_with(json(value), &[("filename", "f")]).run().routes(), [route]);
        assert_eq!(to_json(PARQUET_IN, fs::read(top.path().join("f")).unwrap()).unwrap(), json(on_disk));
    }
}

#[test]
fn a_directory_that_cannot_be_made_is_retried() {
    let obstacle = tempfile::NamedTempFile::new().unwrap();
    let out = rig(&format!("{}/below", obstacle.path().display())).input(r#"{"a":1}"#).run();
    assert_eq!(out.routes(), ["retry"]);
}

#[test]
fn hadoop_is_refused_by_name() {
    assert!(rig("hdfs://cluster.example/data").problems().contains("`hdfs:` URL"));
    for property in ["Hadoop Configuration Resources", "Kerberos Principal"] {
        let problems = rig("out").set(property, "x").problems();
        assert!(problems.contains(property) && problems.contains("local file system"), "{problems}");
    }
}
