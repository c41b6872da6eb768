use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::{fs, thread};

use weir_api::Descriptor;
use weir_net::testing::{Daemon, TestCa};
use weir_processors_ftp::{FetchFtp, ListFtp, PutFtp};
use weir_rig::{Vsftpd, free_port};
use weir_services_net::SslContextService;
use weir_testkit::{Delivery, Rig};

fn rig(descriptor: &'static Descriptor, port: u16) -> Rig {
    Rig::new(descriptor)
        .set("penalty", "1 ms")
        .set_all(&[("Hostname", "127.0.0.1"), ("Username", "ftp"), ("Password", "x")])
        .set("Port", port)
}

fn put(port: u16, name: &str, content: impl AsRef<[u8]>) -> Rig {
    rig(PutFtp::DESCRIPTOR, port).input_with(content, &[("filename", name)])
}

fn fetch(port: u16, name: &str) -> Rig {
    rig(FetchFtp::DESCRIPTOR, port).input_with("", &[("path", "."), ("filename", name)])
}

fn hasty(rig: Rig) -> Rig {
    rig.set("Connection Timeout", "1 sec").set("Data Timeout", "1 sec")
}

fn names(directory: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        directory.read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn large() -> String {
    (0..200_000).map(|number| format!("{number}\n")).collect()
}

/// Puts a file, and fetches it back, with these settings.
fn round_trip(server: &Vsftpd, with: impl Fn(Rig) -> Rig) {
    let put = put(server.port, "ä b", large()).input_with("small", &[("filename", "second")]);
    assert_eq!(with(put).run().on("success").len(), 2);
    assert!(fs::read_to_string(server.root.join("ä b")).unwrap() == large());
    assert_eq!(with(rig(ListFtp::DESCRIPTOR, server.port)).run().on("success").len(), 2);
    let fetched = with(fetch(server.port, "ä b")).set("Completion Strategy", "Delete File").run();
    assert!(fetched.texts("success") == [large()]);
    assert_eq!(names(&server.root), ["second"]);
    fs::remove_file(server.root.join("second")).unwrap();
}

#[test]
fn transfers_in_every_mode() {
    let server = Vsftpd::with("");
    round_trip(&server, |rig| rig);
    round_trip(&server, |rig| rig.set("Connection Mode", "Active"));
    round_trip(&server, |rig| rig.set("Transfer Mode", "ASCII"));
    round_trip(&Vsftpd::with("cmds_denied=EPSV"), |rig| rig);
    let proxy = Daemon::tinyproxy();
    round_trip(&server, |rig| {
        rig.set("Proxy Type", "HTTP")
            .set("Proxy Host", "127.0.0.1")
            .set("Proxy Port", proxy.port)
            .set("Http Proxy Username", "gateway")
            .set("Http Proxy Password", "sesame")
    });
}

#[test]
fn transfers_through_tls_to_a_trusted_server_only() {
    let (ca, stranger) = (TestCa::new(), TestCa::new());
    let trusting = |rig: Rig, ca: &TestCa| {
        let trust = [("CA Certificate", ca.certificate.to_str().unwrap())];
        rig.service("SSL Context Service", SslContextService::DESCRIPTOR, &trust)
    };
    let tls = format!(
        "ssl_enable=YES\nallow_anon_ssl=YES\nforce_anon_logins_ssl=YES\nforce_anon_data_ssl=YES\nrequire_ssl_reuse=YES\n\
         strict_ssl_read_eof=YES\nrsa_cert_file={}\nrsa_private_key_file={}",
        ca.server.certificate.display(),
        ca.server.key.display()
    );
    let server = Vsftpd::with(&tls);
    round_trip(&server, |rig| trusting(rig, &ca));
    round_trip(&Vsftpd::with(&format!("{tls}\nimplicit_ssl=YES")), |rig| {
        trusting(rig, &ca).set("TLS Mode", "Implicit")
    });
    trusting(put(server.port, "a", "a"), &stranger).start().wait_for_fault("certificate");
    let plain = Vsftpd::with("");
    trusting(put(plain.port, "a", "a"), &ca).start().wait_for_fault("cannot log in");
    assert!(names(&plain.root).is_empty());
}

#[test]
fn resolves_conflicts() {
    let server = Vsftpd::with("");
    for (resolution, route, content) in [
        ("IGNORE", "success", "old"),
        ("REJECT", "reject", "old"),
        ("FAIL", "failure", "old"),
        ("RENAME", "success", "old"),
        ("REPLACE", "success", "new"),
        ("NONE", "success", "new"),
    ] {
        fs::write(server.root.join("a"), "old").unwrap();
        assert_eq!(put(server.port, "a", "new").set("Conflict Resolution", resolution).run().routes(), [route]);
        assert_eq!(fs::read_to_string(server.root.join("a")).unwrap(), content, "{resolution}");
    }
    assert_eq!(names(&server.root), ["1.a", "a"]);
    assert_eq!(put(server.port, "empty", "").run().routes(), ["reject"]);
}

#[test]
fn makes_directories_sets_the_time_and_sends_commands() {
    let server = Vsftpd::with("");
    let rig =
        put(server.port, "a", "a").set("Remote Path", "x/y").set("Last Modified Time", "2001-09-09T03:46:40+0200");
    let rig =
        rig.set("Create Directory", true).dynamic("post.cmd.10", "MKD p/${filename}").dynamic("post.cmd.9", "MKD p");
    assert_eq!(rig.run().routes(), ["success"]);
    assert_eq!(server.root.join("x/y/a").metadata().unwrap().mtime(), 1_000_000_000);
    assert!(server.root.join("p/a").is_dir());
    put(server.port, "a", "a").set("Remote Path", "missing").start().wait_for_fault("553");
}

#[test]
fn no_attribute_leaves_the_directory_or_adds_a_command() {
    let server = Vsftpd::with("");
    for name in ["../a", "b/a", "..", "a\r\nMKD added", "..\\a"] {
        assert_eq!(put(server.port, name, "a").run().routes(), ["failure"], "{name:?}");
    }
    for directory in ["../up", "a\r\nMKD added"] {
        let rig = rig(PutFtp::DESCRIPTOR, server.port).set("Remote Path", "${to}").set("Create Directory", true);
        assert_eq!(rig.input_with("a", &[("to", directory)]).run().routes(), ["failure"]);
        assert_eq!(fetch(server.port, directory).run().routes(), ["not.found"]);
    }
    assert!(names(&server.root).is_empty());
}

#[test]
fn lists_a_tree_and_moves_what_it_fetches() {
    let server = Vsftpd::with("");
    fs::create_dir(server.root.join("in*")).unwrap();
    for name in ["top.csv", ".dotted.csv", "other.txt", "in*/deep.csv"] {
        fs::write(server.root.join(name), name).unwrap();
    }
    symlink("..", server.root.join("in*/loop")).unwrap();
    let list = rig(ListFtp::DESCRIPTOR, server.port).set("File Filter Regex", ".*csv").set("Search Recursively", true);
    let mut running = list.set("Follow symlink", true).start();
    running.settle();
    running.restart();
    let outputs = running.settle();
    let brief =
        |item: &weir_testkit::Output| ["path", "filename", "file.size"].map(|name| item.attribute(name)).join(" ");
    let mut listed: Vec<_> = outputs.on("success").iter().map(brief).collect();
    listed.sort();
    assert_eq!(listed, [". top.csv 7", "./in* deep.csv 12"]);
    assert!(!outputs.on("success")[0].attribute("file.lastModifiedTime").starts_with("19"));

    let rig = fetch(server.port, "in*/deep.csv").set("Completion Strategy", "Move File").set("Create Directory", true);
    assert_eq!(rig.set("Move Destination Directory", "done").run().one("success").attribute("filename"), "deep.csv");
    assert_eq!(names(&server.root.join("done")), ["deep.csv"]);
    assert_eq!(fetch(server.port, "gone").run().one("not.found").attribute("fetch.failure.reason"), "not.found");
}

/// Relays a port of 127.0.0.2 to that of 127.0.0.1. Every other connection ends, politely, after `limit` bytes.
fn relay(port: u16, limit: u64) {
    let listener = TcpListener::bind(("127.0.0.2", port)).unwrap();
    thread::spawn(move || {
        for (client, limit) in listener.incoming().flatten().zip([limit, u64::MAX].into_iter().cycle()) {
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                thread::spawn(move || {
                    let _ = io::copy(&mut from.by_ref().take(limit), &mut to);
                    let _ = to.shutdown(Shutdown::Write);
                    io::copy(&mut from, &mut io::sink())
                });
            }
        }
    });
}

#[test]
fn a_cut_transfer_that_the_server_calls_complete_is_repeated() {
    let data = free_port();
    let server = Vsftpd::with(&format!("pasv_min_port={data}\npasv_max_port={data}"));
    relay(server.port, u64::MAX);
    relay(data, 1000);
    let through = |rig: Rig| rig.set("Hostname", "127.0.0.2");
    assert_eq!(through(put(server.port, "a", large())).run().routes(), ["success"]);
    assert_eq!(names(&server.root), ["a"]);
    assert!(through(fetch(server.port, "a")).unwired("comms.failure").run().texts("success") == [large()]);
}

#[test]
fn put_passes_the_delivery_suite() {
    let server = Vsftpd::with("");
    let whole = |name: &String| !name.starts_with('.');
    let received = || {
        names(&server.root)
            .into_iter()
            .filter(whole)
            .flat_map(|name| fs::read_to_string(server.root.join(name)))
            .collect()
    };
    Delivery::sink(server.port, |port| hasty(rig(PutFtp::DESCRIPTOR, port)), received).unordered().run();
}

#[test]
fn list_passes_the_delivery_suite() {
    let server = Vsftpd::with("");
    let list = |port| hasty(rig(ListFtp::DESCRIPTOR, port)).set("schedule", "50 ms");
    Delivery::source(server.port, list, |name| fs::write(server.root.join(name), "").unwrap()).unordered().run();
}

#[test]
fn fetch_passes_the_delivery_suite() {
    let server = Vsftpd::with("");
    let done = server.root.join("done");
    fs::create_dir(&done).unwrap();
    let settings =
        [("Remote File", "${filename}"), ("Completion Strategy", "Move File"), ("Move Destination Directory", "done")];
    let fetch = |port| hasty(rig(FetchFtp::DESCRIPTOR, port)).set_all(&settings);
    let moved = || done.read_dir().unwrap().flatten().flat_map(|file| fs::read_to_string(file.path())).collect();
    let plant = |marker: &str| fs::write(server.root.join(marker), marker).map(|()| String::new()).unwrap();
    Delivery::sink(server.port, fetch, moved).message(plant).unordered().run();
}
