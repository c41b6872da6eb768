//! The types that list, fetch and put files: the families `directories`, `ftp` and `sftp`.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use weir_rig::{OpenSsh, Vsftpd};

use super::Case;
use super::run::{Figure, Run};

pub const CASES: &[Case] = &[
    ("ListFile", |run| list(run, |dir| json!({ "type": "ListFile", "input_directory": dir }))),
    ("FetchFile", |run| fetch(run, |file| json!({ "type": "FetchFile", "file_to_fetch": file }))),
    ("ListFTP", |run| with_ftp(|login| list(run, |dir| login(json!({ "type": "ListFTP", "remote_path": dir }))))),
    ("FetchFTP", |run| with_ftp(|login| fetch(run, |file| login(json!({ "type": "FetchFTP", "remote_file": file }))))),
    ("PutFTP", |run| with_ftp(|login| put(run, "PutFTP", login))),
    ("ListSFTP", |run| with_sftp(|login| list(run, |dir| login(json!({ "type": "ListSFTP", "remote_path": dir }))))),
    ("FetchSFTP", |run| with_sftp(|login| fetch(run, |file| login(json!({ "type": "FetchSFTP", "remote_file": file }))))),
    ("PutSFTP", |run| with_sftp(|login| put(run, "PutSFTP", login))),
    ("GetSFTP", |run| {
        let items = run.text();
        let get = json!({ "type": "GetSFTP", "remote_path": items.dir });
        with_sftp(|login| run.receive(login(get), "success", items.count as usize, || ()))
    }),
];

/// Adds a server and a user to a processor.
type Login<'a> = &'a dyn Fn(Value) -> Value;

fn with_ftp(measure: impl FnOnce(Login) -> Option<Figure>) -> Option<Figure> {
    let server = Vsftpd::with("");
    measure(&|processor| joined(processor, json!({ "port": server.port, "username": "ftp", "password": "x" })))
}

fn with_sftp(measure: impl FnOnce(Login) -> Option<Figure>) -> Option<Figure> {
    let server = OpenSsh::with("");
    let login = json!({
        "port": server.port, "username": server.user, "private_key_path": server.key,
        "host_key_file": server.known_hosts(server.port, "host"),
    });
    measure(&|processor| joined(processor, login.clone()))
}

fn joined(mut processor: Value, login: Value) -> Value {
    processor["hostname"] = "127.0.0.1".into();
    login.as_object().into_iter().flatten().for_each(|(name, value)| processor[name] = value.clone());
    processor
}

fn list(run: &Run, processor: impl FnOnce(&Path) -> Value) -> Option<Figure> {
    if run.is_large {
        return None;
    }
    let (dir, count) = (run.new_dir(), run.scaled(200_000));
    (0..count).for_each(|number| fs::write(dir.join(number.to_string()), "").expect("a file is made"));
    run.receive(processor(&dir), "success", count, || ())
}

fn fetch(run: &Run, processor: impl FnOnce(PathBuf) -> Value) -> Option<Figure> {
    let (items, dir) = (run.text(), run.new_dir());
    let sample = items.dir.read_dir().ok()?.flatten().next()?.path();
    fs::copy(sample, dir.join("sample")).expect("the sample is copied");
    run.pass(&items, processor(dir.join("sample")), "success")
}

fn put(run: &Run, kind: &str, login: Login) -> Option<Figure> {
    let put = json!({ "type": kind, "remote_path": run.new_dir(), "create_directory": true, "conflict_resolution": "REPLACE" });
    run.pass(&run.text(), login(put), "success")
}
