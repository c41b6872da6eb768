use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use russh::server::{self, Auth};
use weir_api::{Descriptor, Dialect};
use weir_net::testing::Daemon;
use weir_processors_sftp::{FetchSftp, GetSftp, ListSftp, PutSftp};
use weir_rig::OpenSsh;
use weir_testkit::{Delivery, Rig};

fn login(descriptor: &'static Descriptor, server: &OpenSsh, port: u16) -> Rig {
    let rig = Rig::new(descriptor)
        .set("penalty", "1 ms")
        .set("Hostname", "127.0.0.1")
        .set("Port", port)
        .set("Username", &server.user);
    rig.set("Private Key Path", server.key.display())
}

fn rig(descriptor: &'static Descriptor, server: &OpenSsh, port: u16) -> Rig {
    login(descriptor, server, port).set("Host Key File", server.known_hosts(port, "host").display())
}

fn put(server: &OpenSsh, content: impl AsRef<[u8]>) -> Rig {
    rig(PutSftp::DESCRIPTOR, server, server.port).input_with(content, &[("filename", "a")])
}

fn hasty(rig: Rig) -> Rig {
    rig.set("Connection Timeout", "3 sec").set("Data Timeout", "1 sec")
}

#[test]
fn puts_lists_and_fetches() {
    let (server, proxy) = (OpenSsh::with(""), Daemon::tinyproxy());
    let large: String = (0..300_000).map(|number| format!("{number}\n")).collect();
    let settings = [
        ("Remote Path", "x/y"),
        ("Create Directory", "true"),
        ("Conflict Resolution", "REPLACE"),
        ("Permissions", "r--r-----"),
        ("Last Modified Time", "2001-09-09T01:46:40+0000"),
    ];
    let outputs = put(&server, "old").input_with(&large, &[("filename", "a")]).set_all(&settings).run();
    assert_eq!(outputs.on("success").len(), 2);
    let file = server.root.join("x/y/a").metadata().unwrap();
    assert_eq!((file.mode() & 0o777, file.mtime()), (0o440, 1_000_000_000));

    let listed = rig(ListSftp::DESCRIPTOR, &server, server.port).set("Search Recursively", true).run();
    let attributes = ["path", "filename", "file.permissions"].map(|name| listed.one("success").attribute(name));
    assert_eq!(attributes, ["./x/y", "a", "r--r-----"]);

    let fetch = rig(FetchSftp::DESCRIPTOR, &server, server.port).set("Completion Strategy", "Delete File");
    let fetch = fetch
        .set("Proxy Type", "HTTP")
        .set("Proxy Host", "127.0.0.1")
        .set("Proxy Port", proxy.port)
        .set("Http Proxy Username", "gateway")
        .set("Http Proxy Password", "sesame");
    let input = |rig: Rig, name| rig.input_with("", &[("path", "x/y"), ("filename", name)]);
    let outputs = input(input(fetch.set("Use Compression", true), "missing"), "a").run();
    assert!(outputs.texts("success") == [large]);
    assert_eq!(outputs.one("not.found").attribute("filename"), "missing");
    assert_eq!(server.root.join("x/y").read_dir().unwrap().count(), 0);
}

#[test]
fn gets_each_file_once() {
    let server = OpenSsh::with("");
    fs::write(server.root.join("a"), "one").unwrap();
    fs::write(server.root.join(".b"), "hidden").unwrap();
    let get = || rig(GetSftp::DESCRIPTOR, &server, server.port);
    let mut running = get().set("Delete Original", false).start();
    running.settle();
    running.restart();
    assert_eq!(running.settle().texts("success"), ["one"]);
    let outputs = get().dialect(Dialect::Java).run();
    assert_eq!(["filename", "path"].map(|name| outputs.one("success").attribute(name)), ["a", "./"]);
    assert_eq!(["a", ".b"].map(|name| server.root.join(name).exists()), [false, true]);
}

#[test]
fn checks_the_host_key() {
    let server = OpenSsh::with("");
    let put = |known: &std::path::Path| {
        login(PutSftp::DESCRIPTOR, &server, server.port).set("Host Key File", known.display()).input("a")
    };
    let (unknown, changed) = (server.known_hosts(1, "host"), server.known_hosts(server.port, "user"));
    put(&unknown).start().wait_for_fault("is not in the `Host Key File`");
    put(&changed).set("Strict Host Key Checking", false).start().wait_for_fault("differs from the known one");
    let revoked = server.known_hosts(server.port, "host");
    let line = std::fs::read_to_string(&revoked).unwrap();
    std::fs::write(&revoked, format!("{line}\n@revoked {line}")).unwrap();
    put(&revoked).start().wait_for_fault("is revoked");
    assert_eq!(server.root.read_dir().unwrap().count(), 0);
    assert_eq!(put(&server.known_hosts(server.port, "host-ecdsa")).run().routes(), ["success"]);
    let lenient = put(&unknown).set("Strict Host Key Checking", false);
    assert!(lenient.warnings().contains("poses as it"));
    assert_eq!(lenient.run().routes(), ["success"]);
}

#[test]
fn logs_in_with_other_keys_and_algorithms() {
    let mut server = OpenSsh::with("");
    server.key = server.authorize("rsa", &["-t", "rsa", "-b", "2048", "-m", "PEM", "-N", ""]);
    let algorithms =
        [("Ciphers Allowed", "made-up, aes128-ctr"), ("Key Exchange Algorithms Allowed", "ecdh-sha2-nistp256")];
    assert_eq!(put(&server, "a").set_all(&algorithms).run().routes(), ["success"]);
    server.key = server.authorize("locked", &["-t", "ecdsa", "-a", "1", "-N", "open sesame"]);
    assert_eq!(put(&server, "a").set("Private Key Passphrase", "open sesame").run().routes(), ["success"]);
    let fault = put(&server, "a").set("Private Key Passphrase", "hunter2").start().wait_for_fault("passphrase");
    assert!(!fault.contains("hunter2"));
    assert!(put(&server, "a").set("Ciphers Allowed", "none").problems().contains("available"));
}

/// Takes one password, and then opens no channel. OpenSSH takes only those of the machine's own accounts.
struct Doorman;

impl server::Handler for Doorman {
    type Error = russh::Error;

    async fn auth_password(&mut self, _: &str, password: &str) -> Result<Auth, russh::Error> {
        Ok(if password == "right" { Auth::Accept } else { Auth::reject() })
    }
}

#[test]
fn logs_in_with_a_password() {
    let key = russh::keys::ssh_key::private::Ed25519Keypair::from_seed(&[7; 32]).into();
    let mut config = server::Config::default();
    (config.keys, config.auth_rejection_time) = (vec![key], Default::default());
    let config = Arc::new(config);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        runtime.block_on(async {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(server::run_stream(Arc::clone(&config), socket, Doorman));
            }
        })
    });
    let settings = [("Hostname", "127.0.0.1"), ("Username", "me"), ("Strict Host Key Checking", "false")];
    let put = |password| Rig::new(PutSftp::DESCRIPTOR).set_all(&settings).set("Port", port).set("Password", password);
    put("wrong").input("a").start().wait_for_fault("refused the user");
    put("right").input("a").start().wait_for_fault("channel");
}

#[test]
fn put_passes_the_delivery_suite() {
    let server = OpenSsh::with("");
    let received = || {
        let whole =
            server.root.read_dir().unwrap().flatten().filter(|file| file.file_name().as_encoded_bytes()[0] != b'.');
        whole.flat_map(|file| fs::read_to_string(file.path())).collect()
    };
    Delivery::sink(server.port, |port| hasty(rig(PutSftp::DESCRIPTOR, &server, port)), received).unordered().run();
}

#[test]
fn get_passes_the_delivery_suite() {
    let server = OpenSsh::with("");
    let get =
        |port| hasty(rig(GetSftp::DESCRIPTOR, &server, port)).set("Polling Interval", "0 sec").set("schedule", "50 ms");
    let publish = |message: &str| {
        fs::write(server.root.join(".new"), message).unwrap();
        fs::rename(server.root.join(".new"), server.root.join(message)).unwrap();
    };
    // A native flow would wait a second for each file to settle.
    Delivery::source(server.port, |port| get(port).dialect(Dialect::Java), publish).unordered().run();
}

#[test]
fn fetch_passes_the_delivery_suite() {
    let server = OpenSsh::with("");
    let done = server.root.join("done");
    fs::create_dir(&done).unwrap();
    let settings =
        [("Remote File", "${filename}"), ("Completion Strategy", "Move File"), ("Move Destination Directory", "done")];
    let fetch = |port| hasty(rig(FetchSftp::DESCRIPTOR, &server, port)).set_all(&settings);
    let moved = || done.read_dir().unwrap().flatten().flat_map(|file| fs::read_to_string(file.path())).collect();
    let plant = |marker: &str| fs::write(server.root.join(marker), marker).map(|()| String::new()).unwrap();
    Delivery::sink(server.port, fetch, moved).message(plant).unordered().run();
}

#[test]
fn list_passes_the_delivery_suite() {
    let server = OpenSsh::with("");
    let list = |port| hasty(rig(ListSftp::DESCRIPTOR, &server, port)).set("schedule", "50 ms");
    Delivery::source(server.port, list, |name| fs::write(server.root.join(name), "").unwrap()).unordered().run();
}
