use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use weir_api::Dialect;
use weir_http::testing::{FakeServer, reply};
use weir_processors_http::StandardOauth2AccessTokenProvider;
use weir_processors_kafka::{GetKafka, Kafka3ConnectionService};
use weir_services_net::SslContextService;

use crate::*;

fn logging_in(topic: &str, mechanism: &str) -> Rig {
    let rig = publisher(topic).set("Kafka Brokers", format!("127.0.0.1:{}", KAFKA.sasl_port));
    rig.set("Security Protocol", "SASL_PLAINTEXT").set("SASL Mechanism", mechanism).input(mechanism)
}

#[test]
fn a_password_opens_and_a_wrong_one_holds_the_queue() {
    topic("logins", "1");
    let mechanisms = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];
    for mechanism in mechanisms {
        let running = logging_in("logins", mechanism).set("Username", "device").set("Password", "wrong!").start();
        assert!(!running.wait_for_fault("refused the credentials").contains("wrong!"));
        assert_eq!(running.stop().ledger.queued, 1);
        logging_in("logins", mechanism)
            .dynamic("sasl.jaas.config", r#"a.Module required username=device password = "secret";"#)
            .run();
    }
    assert_eq!(values("logins", 3), mechanisms);
}

#[test]
fn a_refused_token_is_replaced() {
    topic("tokens", "1");
    let mut expiries = [1_u64].into_iter();
    let issuer = FakeServer::start(move |_| {
        let claims = format!(r#"{{"sub":"device","exp":{}}}"#, expiries.next().unwrap_or(4_000_000_000));
        let [header, claims] = [r#"{"alg":"none"}"#, &claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
        reply(200, &[], &format!(r#"{{"access_token":"{header}.{claims}.","expires_in":3600}}"#))
    });
    let settings = [
        ("Authorization Server URL", &*issuer.url),
        ("Grant Type", "client_credentials"),
        ("Client ID", "a"),
        ("Client Secret", "b"),
    ];
    let rig = logging_in("tokens", "OAUTHBEARER");
    let rig =
        rig.service("OAuth2 Access Token Provider Service", StandardOauth2AccessTokenProvider::DESCRIPTOR, &settings);
    rig.start().wait_for("success", 1);
    assert_eq!((values("tokens", 1), issuer.heard().len()), (vec!["OAUTHBEARER".into()], 2));
}

#[test]
fn a_connection_service_brings_tls_with_a_client_certificate() {
    topic("secured", "1");
    let address = format!("127.0.0.1:{}", KAFKA.tls_port);
    let [authority, certificate, key] =
        [&CA.certificate, &CA.client.certificate, &CA.client.key].map(|it| it.to_str().unwrap());
    let tls = [
        ("type", "SSLContextService"),
        ("CA Certificate", authority),
        ("Client Certificate", certificate),
        ("Private Key", key),
    ];
    let rig = Rig::new(PublishKafka::DESCRIPTOR).knowing(&[SslContextService::DESCRIPTOR]).set("Topic Name", "secured");
    let service = [("bootstrap.servers", &*address), ("max.block.ms", "50 sec")];
    let rig = rig.service("Kafka Connection Service", Kafka3ConnectionService::DESCRIPTOR, &service);
    rig.service_of_service("Kafka Connection Service", "SSL Context Service", &tls).input("sealed").run();
    assert_eq!(values("secured", 1), ["sealed"]);
    publisher("secured").set("Kafka Brokers", &address).input("bare").start().wait_for_fault("TLS");
}

#[test]
fn an_imported_flow_chooses_between_failing_and_waiting() {
    let unreachable = format!("127.0.0.1:{}", weir_rig::free_port());
    let rig = Rig::new(PublishKafka::DESCRIPTOR).dialect(Dialect::Java).set("Kafka Brokers", unreachable);
    let rig = rig.set("Topic Name", "any").input("a");
    rig.start().wait_for("failure", 1);
    let running = rig.set("Failure Strategy", "Rollback").start();
    running.wait_for_fault("cannot connect");
    assert_eq!(running.stop().ledger.queued, 1);
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let rig = || Rig::new(PublishKafka::DESCRIPTOR).set("Kafka Brokers", "127.0.0.1:1").set("Topic Name", "any");
    let get = Rig::new(GetKafka::DESCRIPTOR).set("Topic Name", "any").set("ZooKeeper Connection String", "127.0.0.1:1");
    for (rig, problem) in [
        (rig().dialect(Dialect::Java).set("security.protocol", "SASL_SSL"), "Kerberos"),
        (rig().set("Kerberos Principal", "device"), "Kerberos"),
        (rig().set("Username", "device"), "`password`"),
        (rig().dynamic("ssl.truststore.location", "store.jks"), "not supported"),
        (rig().set("Kafka Brokers", "host:port"), "`host:port`"),
        (get.dialect(Dialect::Java), "at least one broker"),
    ] {
        assert!(rig.problems().contains(problem), "{problem}: {}", rig.problems());
    }
    assert_eq!(rig().set("SASL Mechanism", "GSSAPI").problems(), "");
    assert!(rig().dynamic("linger.ms", 5).warnings().contains("no effect"));
}
