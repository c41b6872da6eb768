use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};
use weir_net::testing::TestCa;
use weir_processors_mail::{ListenSmtp, PutEmail};
use weir_rig::{PythonServer, command, free_port, python_program, wait_for_port};
use weir_services_net::SslContextService;
use weir_testkit::{Delivery, Rig};

fn put(port: u16) -> Rig {
    let rig = Rig::new(PutEmail::DESCRIPTOR).set("SMTP Port", port).set("yield", "10 ms").set("penalty", "10 ms");
    rig.set_all(&[("SMTP Hostname", "127.0.0.1"), ("From", "Pümp 7 <pump@example.com>"), ("To", "a@example.com")])
}

fn mails(server: &PythonServer) -> Vec<Value> {
    server.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn listener(port: u16) -> Rig {
    Rig::new(ListenSmtp::DESCRIPTOR).set("SMTP_PORT", port)
}

/// Sends a mail with curl, and returns its complaint if it has one.
fn curl(port: u16, options: &[&str], mail: &[u8]) -> Result<(), String> {
    let mut curl = command("curl");
    curl.args(["-sS", "--mail-from", "a@example.com", "--mail-rcpt", "b@example.com", "-T", "-"]).args(options);
    let mut child =
        curl.arg(format!("smtp://127.0.0.1:{port}")).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(mail);
    let output = child.wait_with_output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

#[test]
fn attributes_stay_text_in_their_headers_and_large_content_is_attached() {
    let (server, large) = (PythonServer::aiosmtpd(&[]), b"0123456789\r\n.\r\n".repeat(50_000));
    let subject = format!("{}é\r\nBcc: x@example.com", "hot ".repeat(300));
    let rig = put(server.port).set_all(&[
        ("CC", "\"Last, First\" <b@example.com>"),
        ("BCC", "c@example.com"),
        ("Subject", "${subject}"),
        ("Message", "Grüße"),
        ("Attach File", "true"),
        ("attribute-name-regex", "X-.*|To"),
    ]);
    let attributes = [("subject", &*subject), ("X-Site", "7"), ("To", "x@example.com"), ("filename", "é \"1\".csv")];
    assert_eq!(rig.input_with(&large, &attributes).run().routes(), ["success"]);
    let [mail] = &mails(&server)[..] else { panic!("{}", server.log()) };
    let headers = &mail["headers"];
    assert_eq!(mail["to"], json!(["a@example.com", "b@example.com", "c@example.com"]));
    assert_eq!(headers["Subject"], subject.replace(['\r', '\n'], " "));
    let wanted = json!(["Pümp 7 <pump@example.com>", "a@example.com", "7", null]);
    assert_eq!(json!(["From", "To", "X-Site", "Bcc"].map(|name| &headers[name])), wanted);
    let file = json!(["application/octet-stream", "é \"1\".csv", crc32fast::hash(&large)]);
    assert_eq!(mail["parts"], json!([["text/plain", null, "Grüße"], file]));
}

#[test]
fn a_passing_refusal_is_retried_and_a_lasting_one_fails() {
    let server = PythonServer::aiosmtpd(&[]);
    let rig = put(server.port).set("To", "${to}").set("email-ff-content-as-message", true);
    let lists = ["a@example.com, never@example.com", "a@example.com>\r\nRCPT TO:<x@example.com", "later@example.com"];
    let out = lists.into_iter().fold(rig, |rig, to| rig.input_with(to, &[("to", to)])).start().wait_for("success", 1);
    assert_eq!(out.texts("failure"), lists[..2]);
    assert_eq!(Vec::from_iter(mails(&server).iter().map(|mail| &mail["parts"][0][2])), [lists[2]]);
    assert!(put(1).dynamic("mail.smtp.ssl.trust", "*").connected().problems().contains("neither a property"));
}

#[test]
fn logins_go_only_over_checked_tls() {
    let ca = TestCa::new();
    let [authority, certificate, key] =
        [&ca.certificate, &ca.server.certificate, &ca.server.key].map(|it| it.to_str().unwrap());
    let login = |port| put(port).set("SMTP Username", "gateway").set("SMTP Password", "sesame").input("x");
    for (mode, mechanism) in [("starttls", "PLAIN"), ("tls", "LOGIN")] {
        let server = PythonServer::aiosmtpd(&[mode, certificate, key, mechanism]);
        let rig = || login(server.port).dynamic("mail.smtp.ssl.enable", mode == "tls");
        let trusting =
            || rig().service("SSL Context Service", SslContextService::DESCRIPTOR, &[("CA Certificate", authority)]);
        rig().start().wait_for_fault("certificate");
        trusting().set("SMTP Password", "wrong").start().wait_for_fault("refused the login with 535");
        trusting().start().wait_for("success", 1);
        assert_eq!(Vec::from_iter(mails(&server).iter().map(|mail| &mail["known"])), [true]);
    }
    let server = PythonServer::aiosmtpd(&[]);
    login(server.port).start().wait_for_fault("does not offer STARTTLS");
}

#[test]
fn sending_passes_the_delivery_suite() {
    let server = PythonServer::aiosmtpd(&[]);
    Delivery::sink(server.port, |port| put(port).set("Timeout", "1 sec"), || server.log()).run();
}

#[test]
fn mail_comes_in_whole_and_is_refused_when_too_large_or_the_flow_is_full() {
    let port = free_port();
    let running = listener(port).set("SMTP_MAXIMUM_MSG_SIZE", "1 MB").start();
    wait_for_port(port);
    let script = format!(
        "import smtplib\nsmtplib.SMTP('127.0.0.1', {port}, 'pump').sendmail('a@x', ['b@x', 'c@x'], 'Subject: s\\n\\n.\\n..a\\n')"
    );
    assert!(python_program("python").args(["-c", &script]).status().unwrap().success());
    let large = b"a line of the mail\r\n".repeat(40_000);
    curl(port, &[], &large).unwrap();
    curl(port, &[], &large.repeat(2)).unwrap_err();
    running.wait_for_fault("552");
    let out = running.wait_for("success", 2);
    let first = &out.on("success")[0];
    assert_eq!(first.text(), "Subject: s\r\n\r\n.\r\n..a\r\n");
    assert_eq!(
        ["smtp.helo", "smtp.from", "smtp.recipient.1"].map(|name| first.attribute(name)),
        ["pump", "a@x", "c@x"]
    );
    assert!(out.on("success")[1].content == large);
    running.hold();
    assert!(curl(port, &[], b"x\r\n").unwrap_err().contains("452"));
}

#[test]
fn a_listener_with_tls_takes_mail_only_after_starttls() {
    let (ca, port) = (TestCa::new(), free_port());
    let files = [&ca.certificate, &ca.server.certificate, &ca.server.key, &ca.client.certificate, &ca.client.key];
    let [authority, certificate, key, client, client_key] = files.map(|file| file.to_str().unwrap());
    let tls = [("CA Certificate", authority), ("Client Certificate", certificate), ("Private Key", key)];
    let running = listener(port).service("SSL_CONTEXT_SERVICE", SslContextService::DESCRIPTOR, &tls).start();
    wait_for_port(port);
    assert!(curl(port, &[], b"x\r\n").unwrap_err().contains("530"));
    curl(port, &["--ssl-reqd", "--cacert", authority, "--cert", client, "--key", client_key], b"x\r\n").unwrap();
    assert!(
        running.wait_for("success", 1).one("success").attribute("smtp.certificate.0.subjectName").contains("CN=client")
    );
}

#[test]
fn listening_passes_the_delivery_suite() {
    let send = |port, text: &String| curl(port, &["-m", "1"], text.as_bytes()).is_ok();
    Delivery::listener(listener, |port, texts| texts.iter().take_while(|text| send(port, text)).count()).run();
}
