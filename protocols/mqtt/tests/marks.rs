//! An acknowledgement belongs to one connection. Tested against a real Mosquitto.

use std::{rc::Rc, time::Duration};

use weir_mqtt::{Client, Options, Qos, Subscriber, Subscription, Version};
use weir_rig::{Mosquitto, PATIENCE, Publisher};

fn client(port: u16, clean_start: bool) -> Rc<Client> {
    Client::new(Options {
        brokers: vec![format!("127.0.0.1:{port}").parse().unwrap()],
        tls: weir_net::Tls::default(),
        version: Version::V5,
        client_id: "gateway".to_owned(),
        login: None,
        will: None,
        clean_start,
        session_expiry: 3600,
        keep_alive: 0,
        timeout: Duration::from_secs(60),
        receive_maximum: 20,
        topic_aliases: 0,
        largest_payload: 100,
    })
}

/// Connects, publishes `payload`, and returns the first message that arrives.
async fn exchange(port: u16, clean_start: bool, payload: &[u8]) -> (Subscriber, Vec<u8>) {
    let mut subscriber = Subscriber::connect(&client(port, clean_start), 20).await.unwrap();
    subscriber.subscribe(&Subscription { filter: "plant", qos: Qos::AtLeastOnce, obsolete: &[] });
    let mut publisher = Some(Publisher::connect(port, 1));
    loop {
        if let Some(first) = subscriber.next_message().unwrap().map(|message| message.payload.to_vec()) {
            return (subscriber, first);
        }
        match publisher.take_if(|_| subscriber.is_subscribed()) {
            Some(mut publisher) => publisher.publish("plant", payload),
            None => subscriber.changed().await.unwrap(),
        }
    }
}

#[test]
fn a_mark_does_not_acknowledge_a_later_message_with_the_same_id() {
    let broker = Mosquitto::new(20);
    let story = async {
        let (mut former, _) = exchange(broker.port, true, b"old").await;
        let stale = former.mark().unwrap();
        drop(former);
        // A new session counts its packet ids from 1 again.
        let (later, _) = exchange(broker.port, true, b"new").await;
        stale.acknowledge();
        later.close().await;
        exchange(broker.port, false, b"newest").await.1
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let resent = tokio::task::LocalSet::new().block_on(&runtime, async { tokio::time::timeout(PATIENCE, story).await });
    assert_eq!(resent.unwrap(), b"new");
}
