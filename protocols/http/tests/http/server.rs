use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;
use weir_http::StatusCode;
use weir_http::server::{Limits, Request, Response, serve};
use weir_net::Listener;

const LIMITS: Limits = Limits { connections: 2, head_size: 1024, timeout: Duration::from_secs(3600) };
const GET: &str = "GET / HTTP/1.1\r\nConnection: close\r\n\r\n";

/// Runs `test` against a server that answers with the names of the headers and the body. `/stop` stops it.
async fn against_echo(limits: Limits, test: impl AsyncFnOnce(SocketAddr)) {
    let listener = Listener::bind(([127, 0, 0, 1], 0).into(), None).unwrap();
    let (address, stopping) = (listener.address(), CancellationToken::new());
    let echo = async |mut request: Request| {
        if request.uri == "/stop" {
            stopping.cancel();
        }
        let mut echo: Vec<u8> = request.headers.iter().flat_map(|(name, _)| name.bytes().chain(*b";")).collect();
        loop {
            match request.body.chunk().await {
                Ok(Some(chunk)) => echo.extend(chunk),
                Ok(None) => return Response::new(StatusCode::OK, echo),
                Err(error) => return Response::new(StatusCode::BAD_REQUEST, error.to_string()),
            }
        }
    };
    tokio::join!(serve(listener, limits, &stopping, echo), async {
        test(address).await;
        stopping.cancel();
    });
}

async fn send(address: SocketAddr, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

async fn rest(mut stream: TcpStream) -> String {
    let mut text = String::new();
    let _ = stream.read_to_string(&mut text).await;
    text
}

#[tokio::test]
async fn each_request_keeps_its_own_spelling() {
    against_echo(LIMITS, async |address| {
        let mut stream = send(address, "POST / HTTP/1.1\r\nX-oNE: 1\r\ncontent-length: 2\r\n\r\na!").await;
        while stream.read_u8().await.unwrap() != b'!' {}
        let second = "POST / HTTP/1.1\r\nx-One: 1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nb\r\n0\r\n\r\n";
        stream.write_all(second.as_bytes()).await.unwrap();
        stream.shutdown().await.unwrap();
        assert!(rest(stream).await.ends_with("x-One;Transfer-Encoding;b"));
    })
    .await;
}

#[tokio::test]
async fn bad_requests_are_refused() {
    against_echo(LIMITS, async |address| {
        let large = format!("GET / HTTP/1.1\r\nA: {}\r\n\r\n", "a".repeat(100_000));
        let short = "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf";
        for (request, status) in [(&large[..], "431"), (short, "400"), ("nonsense\r\n\r\n", "400")] {
            let mut stream = send(address, request).await;
            stream.shutdown().await.unwrap();
            assert_eq!(&rest(stream).await[9..12], status);
        }
    })
    .await;
}

#[tokio::test]
async fn stalled_heads_and_bodies_time_out() {
    against_echo(Limits { timeout: Duration::from_millis(500), ..LIMITS }, async |address| {
        let body = send(address, "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf").await;
        assert_eq!(rest(send(address, "GET / HT").await).await, "");
        assert!(rest(body).await.ends_with("waiting for the peer to send its body"));
    })
    .await;
}

#[tokio::test]
async fn silent_connections_make_way() {
    against_echo(LIMITS, async |address| {
        let _silent = (send(address, "").await, send(address, "").await);
        assert!(rest(send(address, GET).await).await.starts_with("HTTP/1.1 200"));
    })
    .await;
}

#[tokio::test]
async fn stopping_closes_idle_connections_and_answers_the_request_in_hand() {
    against_echo(LIMITS, async |address| {
        let idle = send(address, "").await;
        let mut busy = send(address, "POST /stop HTTP/1.1\r\nContent-Length: 2\r\n\r\na").await;
        assert_eq!(rest(idle).await, "");
        busy.write_all(b"b").await.unwrap();
        assert!(rest(busy).await.ends_with("Content-Length;ab"));
    })
    .await;
}
