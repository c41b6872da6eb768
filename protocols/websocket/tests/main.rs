use std::future::poll_fn;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use weir_websocket::{Event, Kind, Upgrade, connect};

const REQUEST: &[u8] = b"GET /chat?a HTTP/1.1\r\nUpgrade: WebSocket\r\nSec-WebSocket-Version: 13\r\n\
    Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";

/// What a server makes of `frames`, and all that it sends.
async fn serve(frames: &[u8]) -> (std::io::Result<Event>, Vec<u8>) {
    let (mut client, server): (DuplexStream, _) = duplex(4096);
    client.write_all(&[REQUEST, frames].concat()).await.unwrap();
    let upgrade = Upgrade::read(server).await.unwrap();
    assert_eq!(upgrade.path, "/chat");
    let mut socket = upgrade.accept().await.unwrap();
    let event = poll_fn(|context| socket.poll_event(context)).await;
    socket.flush().await.unwrap();
    drop(socket);
    let mut sent = Vec::new();
    client.read_to_end(&mut sent).await.unwrap();
    (event, sent)
}

#[tokio::test]
async fn the_examples_of_the_rfc_hold() {
    let hello = [0x85, 0x37, 0xfa, 0x21, 0x3d, 0x7f, 0x9f, 0x4d, 0x51, 0x58];
    let (event, sent) = serve(&[&[0x89][..], &hello, &[0x81], &hello].concat()).await;
    assert_eq!(event.unwrap(), Event::Data { kind: Kind::Text, bytes: "Hello".into(), is_last: true });
    assert!(sent.ends_with(b"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n\x8a\x05Hello"));
}

#[tokio::test]
async fn frames_out_of_place_are_errors() {
    let (unmasked, orphan, reserved) = ([0x81, 0], [0x80, 0x80, 0, 0, 0, 0], [0xC1, 0x80, 0, 0, 0, 0]);
    for frame in [&unmasked[..], &orphan, &reserved, &[0x89, 0xFE, 1, 0, 0, 0, 0, 0]] {
        assert!(serve(frame).await.0.unwrap_err().to_string().contains("out of place"));
    }
}

#[tokio::test]
async fn a_byte_stream_passes_however_it_is_cut() {
    let mut random = fastrand::Rng::with_seed(3);
    for pipe in [1, 7, 1000, 100_000] {
        let bytes: Vec<u8> = (0..random.usize(20_000..40_000)).map(|_| random.u8(..)).collect();
        let (near, far) = duplex(pipe);
        let send = async {
            let mut socket = connect(near, "h", "/", &[("Sec-WebSocket-Protocol", b"mqtt")]).await.unwrap();
            socket.write_all(&bytes).await.unwrap();
            socket.shutdown().await.unwrap();
        };
        let receive = async {
            let mut received = Vec::new();
            Upgrade::read(far).await.unwrap().accept().await.unwrap().read_to_end(&mut received).await.unwrap();
            received
        };
        assert!(tokio::join!(send, receive).1 == bytes);
    }
}
