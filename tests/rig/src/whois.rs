use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

/// Starts a Whois server that lasts as long as the process, and returns its port. `answer` is given the lines of a query.
pub fn whois_server(mut answer: impl FnMut(&[String]) -> String + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port is free");
    let port = listener.local_addr().expect("it is bound").port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut query = Vec::new();
            for line in BufReader::new(&stream).lines().map_while(Result::ok) {
                query.push(line);
                if !query[0].starts_with("begin") || query.last().is_some_and(|line| line == "end") {
                    break;
                }
            }
            let _ = stream.write_all(answer(&query).as_bytes());
        }
    });
    port
}
