use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use weir_net::testing::{Daemon, TestCa};
use weir_net::*;

const PATIENCE: Duration = Duration::from_secs(60);

fn listen(tls: Option<(&Tls, ClientAuth)>) -> Listener {
    let config = tls.map(|(tls, client_auth)| tls.server_config(client_auth).unwrap());
    Listener::bind(([127, 0, 0, 1], 0).into(), config).unwrap()
}

/// Starts a server that tells each client the names in its certificate.
fn greeter(tls: &Tls, client_auth: ClientAuth) -> u16 {
    let listener = listen(Some((tls, client_auth)));
    let port = listener.address().port();
    tokio::spawn(async move {
        loop {
            let incoming = listener.accept().await;
            tokio::spawn(async move {
                let mut stream = incoming.establish().await?;
                let names = stream.peer_names().map(|names| format!("{} by {}", names.subject, names.issuer));
                stream.write_all(names.as_deref().unwrap_or("nobody").as_bytes()).await?;
                stream.shutdown().await
            });
        }
    });
    port
}

async fn greeting(port: u16, tls: &Tls, proxy: Option<&Proxy>) -> io::Result<String> {
    let mut text = String::new();
    connect("localhost", port, Some(tls), proxy, PATIENCE).await?.read_to_string(&mut text).await?;
    Ok(text)
}

#[track_caller]
fn assert_fails<T, E: ToString>(result: Result<T, E>, words: &str) {
    let message = result.err().expect("it should fail").to_string();
    assert!(message.contains(words), "{message}");
}

#[tokio::test]
async fn every_key_format_passes_mutual_tls() {
    let ca = TestCa::new();
    let port = greeter(&ca.tls(Some(&ca.server)), ClientAuth::Required);
    ca.openssl("pkcs8 -topk8 -in client.key -passout pass:sesame -out aes.key");
    ca.openssl("pkcs8 -topk8 -v2 des3 -in client.key -passout pass:sesame -out des.key");
    ca.openssl("ec -in client.key -out sec1.key");
    let export = "pkcs12 -export -in client.pem -inkey client.key -certfile ca.pem -passout pass:sesame";
    ca.openssl(&format!("{export} -out new.p12"));
    ca.openssl(&format!("{export} -keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha1 -out old.p12"));
    let jks = ca.jks(&ca.client, "sesame", "another");

    let pem = |key| {
        Tls::from_pem_files(Some(&ca.certificate), Some(&ca.client.certificate), Some(&ca.path(key)), Some("sesame"))
    };
    let store = |path, trust_password| {
        let identity = Identity::from_store(path, "sesame", Some("another"))?;
        Ok(Tls::new(Some(identity), Some(Trust::from_store(path, trust_password)?)))
    };
    let (new, old) = (ca.path("new.p12"), ca.path("old.p12"));
    let keys = ["client.key", "aes.key", "des.key", "sec1.key"].map(pem);
    let stores = [store(&new, "sesame"), store(&old, "sesame"), store(&jks, "sesame"), store(&jks, "")];
    for tls in keys.into_iter().chain(stores) {
        assert_eq!(greeting(port, &tls.unwrap(), None).await.unwrap(), "CN=client,O=weir by CN=Test CA,O=weir");
    }
}

#[test]
fn bad_keys_name_the_cause() {
    let ca = TestCa::new();
    ca.openssl("pkcs8 -topk8 -in client.key -passout pass:sesame -out aes.key");
    ca.openssl("ec -in client.key -aes128 -passout pass:sesame -out traditional.key");
    ca.openssl("pkcs12 -export -in client.pem -inkey client.key -passout pass:sesame -out client.p12");
    fs::write(ca.path("junk.key"), "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n").unwrap();
    let pem = |key, password| Identity::from_pem_files(&ca.client.certificate, &ca.path(key), password);
    assert_fails(pem("absent.key", None), "absent.key: No such file");
    assert_fails(pem("localhost.key", None), "does not belong");
    assert_fails(pem("client.pem", None), "no PEM private key");
    assert_fails(pem("junk.key", None), "damaged");
    assert_fails(pem("aes.key", None), "needs a password");
    assert_fails(pem("aes.key", Some("wrong")), "password");
    assert_fails(pem("traditional.key", Some("sesame")), "openssl pkcs8 -topk8");
    assert_fails(Identity::from_store(&ca.path("client.p12"), "wrong", None), "password");
    let jks = ca.jks(&ca.client, "sesame", "another");
    assert_fails(Identity::from_store(&jks, "wrong", None), "password is wrong");
    assert_fails(Identity::from_store(&jks, "sesame", None), "key password is wrong");
    assert_fails(ca.tls(None).server_config(ClientAuth::None), "needs a certificate");
    let untrusting = Tls::new(Some(pem("client.key", None).unwrap()), None);
    assert_fails(untrusting.server_config(ClientAuth::Required), "without a CA certificate");
}

#[test]
fn damaged_stores_are_errors() {
    let ca = TestCa::new();
    ca.openssl("pkcs12 -export -in client.pem -inkey client.key -passout pass:sesame -iter 1 -out client.p12");
    let mut random = fastrand::Rng::with_seed(1);
    for path in [ca.path("client.p12"), ca.jks(&ca.client, "sesame", "sesame")] {
        let whole = fs::read(&path).unwrap();
        for _ in 0..100 {
            let mut damaged = whole[..random.usize(1..whole.len())].to_vec();
            let place = random.usize(..damaged.len());
            damaged[place] = random.u8(..);
            fs::write(&path, damaged).unwrap();
            assert!(Identity::from_store(&path, "sesame", None).is_err());
        }
    }
}

#[tokio::test]
async fn a_clock_in_1970_is_named_and_the_same_settings_work_once_it_is_set() {
    static CLOCK_IS_SET: AtomicBool = AtomicBool::new(false);
    let ca = TestCa::new();
    let port = greeter(&ca.tls(Some(&ca.server)), ClientAuth::None);
    let tls =
        ca.tls(None).with_clock(|| if CLOCK_IS_SET.load(Ordering::Relaxed) { SystemTime::now() } else { UNIX_EPOCH });
    assert_fails(greeting(port, &tls, None).await, "starts on 2020-01-01 and this device's clock says 1970-01-01");
    CLOCK_IS_SET.store(true, Ordering::Relaxed);
    assert_eq!(greeting(port, &tls, None).await.unwrap(), "nobody");
}

#[tokio::test]
async fn peers_are_verified() {
    let (ca, other) = (TestCa::new(), TestCa::new());
    let server = ca.tls(Some(&ca.server));
    let (required, wanted) = (greeter(&server, ClientAuth::Required), greeter(&server, ClientAuth::Want));
    assert_fails(greeting(required, &ca.tls(None), None).await, "requires a client certificate");
    assert_eq!(greeting(wanted, &ca.tls(None), None).await.unwrap(), "nobody");
    assert_fails(greeting(wanted, &ca.tls(Some(&other.client)), None).await, "TLS failed");
    assert_fails(greeting(wanted, &other.tls(None), None).await, "not signed by the trusted authority");
    let misnamed = greeter(&ca.tls(Some(&ca.issue("elsewhere", &["elsewhere.test"]))), ClientAuth::None);
    assert_fails(greeting(misnamed, &ca.tls(None), None).await, "is not for localhost");
    let modern = greeter(&server.with_versions(Versions::Tls13), ClientAuth::None);
    assert_fails(greeting(modern, &ca.tls(None).with_versions(Versions::Tls12), None).await, "no TLS version");
}

#[tokio::test]
async fn a_self_signed_certificate_is_accepted_only_where_listed_in_date_and_rightly_named() {
    let ca = TestCa::new();
    ca.openssl("req -x509 -newkey rsa:2048 -nodes -subj /CN=x -addext subjectAltName=DNS:localhost -keyout k -out c");
    let own = Tls::from_pem_files(Some(&ca.path("c")), Some(&ca.path("c")), Some(&ca.path("k")), None).unwrap();
    let port = greeter(&own, ClientAuth::None);
    assert_fails(connect("127.0.0.1", port, Some(&own), None, PATIENCE).await, "is not for 127.0.0.1");
    assert_eq!(greeting(port, &own, None).await.unwrap(), "nobody");
    assert_fails(greeting(port, &ca.tls(None), None).await, "not trusted");
    let next_year = own.with_clock(|| SystemTime::now() + Duration::from_secs(365 * 86_400));
    assert_fails(greeting(port, &next_year, None).await, "expired on");
}

#[tokio::test]
async fn silent_peers_time_out() {
    let ca = TestCa::new();
    let brief = Duration::from_millis(50);
    let listener = listen(Some((&ca.tls(Some(&ca.server)), ClientAuth::None))).with_handshake_timeout(brief);
    let port = listener.address().port();
    let _silent = connect("127.0.0.1", port, None, None, PATIENCE).await.unwrap();
    assert_eq!(listener.accept().await.establish().await.unwrap_err().kind(), ErrorKind::TimedOut);
    let unanswered = connect("127.0.0.1", port, Some(&ca.tls(None)), None, brief).await;
    assert_eq!(unanswered.unwrap_err().kind(), ErrorKind::TimedOut);
}

fn proxy(kind: ProxyKind, port: u16, password: &str) -> Proxy {
    let credentials = Some(Credentials { user: "gateway".into(), password: password.into() });
    Proxy { kind, host: "127.0.0.1".into(), port, credentials }
}

#[tokio::test]
async fn tunnels_through_tinyproxy() {
    let (ca, tinyproxy) = (TestCa::new(), Daemon::tinyproxy());
    let port = greeter(&ca.tls(Some(&ca.server)), ClientAuth::None);
    let [right, wrong] = ["sesame", "wrong"].map(|password| proxy(ProxyKind::Http, tinyproxy.port, password));
    assert_eq!(greeting(port, &ca.tls(None), Some(&right)).await.unwrap(), "nobody");
    assert_fails(greeting(port, &ca.tls(None), Some(&wrong)).await, "the proxy answered 40");
    assert!(!format!("{right:?}").contains("sesame"));
}

#[tokio::test]
async fn a_socks_proxy_gets_the_login_and_the_unresolved_name() {
    let listener = listen(None);
    let proxy = proxy(ProxyKind::Socks, listener.address().port(), "sesame");
    let fake = async {
        let mut stream = listener.accept().await.establish().await.unwrap();
        let dialogue: [(&[u8], &[u8]); 3] = [
            (b"\x05\x02\x00\x02", b"\x05\x02"),
            (b"\x01\x07gateway\x06sesame", b"\x01\x00"),
            (b"\x05\x01\x00\x03\x09localhost\x00\x50", b"\x05\x00\x00\x01\0\0\0\0\0\0!"),
        ];
        for (expected, answer) in dialogue {
            let mut heard = vec![0; expected.len()];
            stream.read_exact(&mut heard).await.unwrap();
            assert_eq!(heard, expected);
            stream.write_all(answer).await.unwrap();
        }
    };
    let (stream, ()) = tokio::join!(connect("localhost", 80, None, Some(&proxy), PATIENCE), fake);
    assert_eq!(stream.unwrap().read_u8().await.unwrap(), b'!');
}
