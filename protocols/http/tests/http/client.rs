use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};
use std::{fs, thread};

use weir_http::Method;
use weir_http::client::*;
use weir_http::testing::{FakeServer, reply};
use weir_net::testing::{Daemon, TestCa};
use weir_net::{Credentials, Proxy, ProxyKind};

const BRIEF: Duration = Duration::from_millis(200);

fn client() -> Client {
    Client::new(Settings::default())
}

fn get(url: &str) -> Request<'static> {
    Request::new(Method::GET, url.parse().unwrap())
}

fn with_body<'a>(method: Method, url: &str, body: &'a dyn Body) -> Request<'a> {
    Request { body: Some(body), ..Request::new(method, url.parse().unwrap()) }
}

fn fetch(client: &mut Client, request: Request) -> (u16, String) {
    let response = client.send(request).unwrap();
    (response.status, io::read_to_string(response).unwrap())
}

fn login(user: &str, password: &str) -> Credentials {
    Credentials { user: user.into(), password: password.into() }
}

fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// A server that hands its one connection to `behave`, and then keeps it open.
fn raw_server(behave: impl FnOnce(&mut TcpStream) -> io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        let _ = behave(&mut stream);
        thread::sleep(Duration::from_secs(600));
    });
    url
}

#[test]
fn large_bodies_pass_both_ways_through_nginx_and_tinyproxy_with_and_without_tls() {
    let (ca, tinyproxy) = (TestCa::new(), Daemon::tinyproxy());
    let (certificate, key) = (ca.server.certificate.display(), ca.server.key.display());
    let store =
        format!("dav_methods PUT; client_max_body_size 0; ssl_certificate {certificate}; ssl_certificate_key {key};");
    let (kind, credentials) = (ProxyKind::Http, Some(login("gateway", "sesame")));
    let proxy = Proxy { kind, host: "127.0.0.1".into(), port: tinyproxy.port, credentials };
    let body = noise(11 << 20);
    for (scheme, ssl) in [("http", ""), ("https", "ssl")] {
        let nginx = Daemon::nginx(&format!("listen 127.0.0.1:PORT {ssl}; {store}"));
        for (index, proxy) in [None, Some(proxy.clone())].into_iter().enumerate() {
            let url = format!("{scheme}://127.0.0.1:{}/{index}", nginx.port);
            let chunked = proxy.is_none();
            let mut client = Client::new(Settings { tls: ca.tls(None), proxy, ..Settings::default() });
            assert_eq!(fetch(&mut client, Request { chunked, ..with_body(Method::PUT, &url, &body) }).0, 201);
            assert!(client.send(get(&url)).unwrap().read_up_to(u64::MAX).unwrap() == body, "{url}");
        }
    }
    let log = fs::read_to_string(tinyproxy.directory.path().join("output.log")).unwrap();
    assert!(log.contains("PUT http://127.0.0.1") && log.contains("CONNECT 127.0.0.1"), "{log}");
}

#[test]
fn nginx_answers_are_expanded_and_revalidated() {
    let nginx = Daemon::nginx("listen 127.0.0.1:PORT; gzip on; gzip_types *; access_log DIRECTORY/access.log;");
    let text = "reading\n".repeat(1000);
    fs::write(nginx.directory.path().join("data"), &text).unwrap();
    let url = format!("http://127.0.0.1:{}/data", nginx.port);
    for capacity in [100_000, 100] {
        let mut client = Client::new(Settings { cache: Some(capacity), ..Settings::default() });
        for _ in 0..2 {
            assert_eq!(fetch(&mut client, get(&url)), (200, text.clone()));
        }
    }
    // By the time of this answer the earlier ones are in the log.
    assert_eq!(fetch(&mut client(), Request { method: Method::HEAD, ..get(&url) }), (200, String::new()));
    let log = fs::read_to_string(nginx.directory.path().join("access.log")).unwrap();
    let answers = log.lines().take(4).map(|line| line.split(' ').collect::<Vec<_>>());
    let answers: Vec<_> = answers.map(|fields| (fields[8], fields[9].parse::<u32>().unwrap() < 1000)).collect();
    assert_eq!(answers, ["200", "304", "200", "200"].map(|status| (status, true)));
}

#[test]
fn a_redirect_is_followed_only_with_the_body_and_without_the_login() {
    let target = FakeServer::start(|_| reply(200, &[], "there"));
    let location = format!("Location: {}/new", target.url);
    let origin = FakeServer::start(move |heard| match heard.line.split_once('/').unwrap().1 {
        "loop" => reply(307, &["Location: loop"], ""),
        status => reply(status.parse().unwrap(), &[&location], "moved"),
    });
    let authentication = Some(Authentication::Basic(login("me", "secret")));
    let mut client = Client::new(Settings { authentication, ..Settings::default() });
    for (path, status) in [("301", 301), ("302", 302), ("303", 303), ("307", 200), ("308", 200), ("loop", 307)] {
        let request = with_body(Method::POST, &format!("{}/{path}", origin.url), &"item");
        assert_eq!(fetch(&mut client, request).0, status);
    }
    assert_eq!(fetch(&mut client, get(&format!("{}/302", origin.url))), (200, "there".into()));
    let arrived: Vec<_> = target.heard().iter().map(|heard| format!("{} {}", heard.line, heard.text())).collect();
    assert_eq!(arrived, ["POST /new item", "POST /new item", "GET /new "]);
    assert!(origin.heard().iter().all(|heard| heard.headers.get("Authorization") == Some("Basic bWU6c2VjcmV0")));
    assert!(target.heard().iter().all(|heard| heard.headers.get("Authorization").is_none()));
}

#[test]
fn a_connection_is_kept_and_a_stale_one_is_replaced() {
    let mut answers = [true, true, false, true].into_iter();
    let server =
        FakeServer::start(move |_| if answers.next().unwrap() { reply(200, &[], "ok") } else { String::new() });
    let mut client = client();
    for body in ["a", "b", "c"] {
        assert_eq!(fetch(&mut client, with_body(Method::POST, &server.url, &body)).0, 200);
    }
    let heard: Vec<_> = server.heard().iter().map(|heard| format!("{}{}", heard.text(), heard.connection)).collect();
    assert_eq!(heard, ["a0", "b0", "c0", "c1"]);

    let rude = FakeServer::start(|_| String::new());
    assert!(client.send(get(&rude.url)).is_err());
    assert_eq!(rude.heard().len(), 1);
}

#[test]
fn silent_dripping_and_deaf_servers_time_out() {
    let drip = |start: &'static str| {
        raw_server(move |stream| {
            stream.write_all(start.as_bytes())?;
            loop {
                stream.write_all(b"a")?;
                thread::sleep(BRIEF / 4);
            }
        })
    };
    let large = vec![0; 32 << 20];
    let cases: [(String, &dyn Body); 5] = [
        (raw_server(|_| Ok(())), &""),
        (raw_server(|_| Ok(())).replace("http", "https"), &""),
        (raw_server(|_| Ok(())), &large),
        (drip("HTTP/1.1 200 OK\r\nSlow: "), &""),
        (drip("HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n"), &""),
    ];
    let tls = TestCa::new().tls(None);
    let settings =
        Settings { tls, connect_timeout: BRIEF, read_timeout: BRIEF, write_timeout: BRIEF, ..Settings::default() };
    for (url, body) in cases {
        let outcome = Client::new(settings.clone()).send(with_body(Method::POST, &url, body));
        match outcome.and_then(|response| Ok(io::read_to_string(response)?)) {
            Err(Error::Io(error)) => assert_eq!(error.kind(), ErrorKind::TimedOut, "{error}"),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn cancelling_ends_the_wait() {
    let mut client = Client::new(Settings { read_timeout: Duration::MAX, ..Settings::default() });
    let cancel = client.canceller();
    let url = raw_server(move |stream| stream.read(&mut [0]).map(|_| cancel.cancel()));
    assert_eq!(client.send(get(&url)).err().unwrap().to_string(), "the request was cancelled");
}

#[test]
fn an_answer_to_half_a_request_counts_only_as_a_refusal() {
    let large = vec![0; 32 << 20];
    for (status, expected) in [(413, Some(413)), (200, None)] {
        let url = raw_server(move |stream| stream.write_all(reply(status, &[], "").as_bytes()));
        let mut client = Client::new(Settings { write_timeout: BRIEF * 5, ..Settings::default() });
        assert_eq!(client.send(with_body(Method::POST, &url, &large)).ok().map(|it| it.status), expected);
    }
}

#[test]
fn a_body_that_is_cut_short_is_an_error() {
    let url = raw_server(|stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")?;
        stream.shutdown(std::net::Shutdown::Write)
    });
    assert!(io::read_to_string(client().send(get(&url)).unwrap()).is_err());
}

#[test]
fn gzip_has_a_length_while_it_is_small_and_streams_after_that() {
    let server = FakeServer::start(|_| reply(204, &[], ""));
    for (size, framing) in [(0, "Content-Length"), (5000, "Content-Length"), (1 << 20 | 1, "Transfer-Encoding")] {
        let body = noise(size);
        fetch(&mut client(), Request { gzip: true, ..with_body(Method::POST, &server.url, &body) });
        let (heard, mut expanded) = (server.heard().pop().unwrap(), Vec::new());
        flate2::read::GzDecoder::new(&heard.body[..]).read_to_end(&mut expanded).unwrap();
        assert!(expanded == body && heard.headers.get(framing).is_some());
        assert_eq!(heard.headers.get("Content-Encoding"), Some("gzip"));
    }
}

#[test]
fn digest_answers_the_challenge_once_and_cookies_come_back() {
    let challenge = [r#"WWW-Authenticate: Basic realm="x", Digest realm="plant", nonce="abc""#, "Set-Cookie: id=7"];
    // MD5(MD5("me:plant:secret") + ":abc:" + MD5("POST:/in?x=1")), as in RFC 2069.
    let server = FakeServer::start(move |heard| match heard.headers.get("Authorization") {
        Some(answer) if answer.contains(r#"response="3b318ec9e52377fb48f9ad17e9181f7a""#) => reply(200, &[], ""),
        _ => reply(401, &challenge, ""),
    });
    let url = format!("{}/in?x=1", server.url);
    let client = |password| {
        let authentication = Some(Authentication::Digest(login("me", password)));
        Client::new(Settings { authentication, cookies: true, ..Settings::default() })
    };
    let mut right = client("secret");
    assert_eq!([(); 2].map(|()| fetch(&mut right, with_body(Method::POST, &url, &"item")).0), [200; 2]);
    let cookies: Vec<_> = server.heard().iter().map(|heard| heard.headers.get("Cookie") == Some("id=7")).collect();
    assert_eq!(cookies, [false, true, true]);
    assert_eq!(fetch(&mut client("wrong"), with_body(Method::POST, &url, &"item")).0, 401);
}

#[test]
fn headers_keep_their_spelling_and_cannot_break_the_framing() {
    let interim = "HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n".to_owned();
    let server =
        FakeServer::start(move |_| interim.clone() + &reply(429, &["X-rePLY: 1", "x-reply: 2", "Retry-After: 7"], ""));
    let send = |name: &'static str, value: &str| {
        let mut request = with_body(Method::POST, &server.url, &"item");
        request.headers.add(name, value);
        client().send(request)
    };
    let response = send("X-deVICE", "größe").unwrap();
    assert_eq!((response.reason.as_str(), response.retry_after()), ("Scripted", Some(Duration::from_secs(7))));
    assert_eq!(response.headers.joined().next(), Some(("X-rePLY", "1, 2".into())));
    assert!(server.heard()[0].headers.iter().any(|header| header == ("X-deVICE", "größe")));
    send("Content-Length", "1").unwrap();
    assert_eq!(server.heard()[1].text(), "item");
    for (name, value) in [("A", "1\r\nB: 2"), ("A: 1\r\nB", "2"), ("A", &"x".repeat(70_000)), ("Host", "größe")] {
        assert!(matches!(send(name, value), Err(Error::Invalid(_))), "{name}");
    }
}

#[test]
fn rates_are_limited() {
    let server = FakeServer::start(|_| reply(200, &[], &"x".repeat(20_000)));
    let rate = 100_000.try_into().ok();
    let mut client = Client::new(Settings { upload_rate: rate, download_rate: rate, ..Settings::default() });
    let start = Instant::now();
    assert_eq!(fetch(&mut client, with_body(Method::POST, &server.url, &noise(20_000))).1.len(), 20_000);
    assert!(start.elapsed() >= Duration::from_millis(400));
}
