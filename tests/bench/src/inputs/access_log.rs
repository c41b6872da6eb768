//! Lines in nginx's `combined` format.

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::json;

use super::{Event, address, pick, popular};

const AGENTS: &[&str] = &[
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/131.0.0.0 Safari/537.36",
    "okhttp/4.12.0",
    "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0",
    "curl/8.5.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
    "python-requests/2.32.3",
    "Go-http-client/1.1",
    "Prometheus/2.53.1",
    "Dalvik/2.1.0 (Linux; U; Android 14; SM-A546B Build/UP1A.231005.007)",
    "-",
];
const PAGES: &[&str] = &["/", "/index.html", "/healthz", "/login", "/favicon.ico", "/static/css/main.css", "/metrics"];
const COLLECTIONS: &[&str] = &["devices", "orders", "meters", "alarms", "users", "reports"];
const WORDS: &[&str] = &["pump", "valve", "filter", "größe", "насос", "温度計", "مضخة", "válvula", "센서"];
const REFERERS: &[&str] =
    &["-", "https://example.com/", "https://example.com/dashboard", "https://shop.example.org/cart"];

pub fn event(rng: &mut Rng, time: Timestamp, _number: usize) -> Event {
    let remote = if rng.u8(..50) == 0 { format!("2001:db8::{:x}", rng.u16(..)) } else { address(rng, 60_000) };
    let user = pick(rng, &["-", "-", "-", "-", "-", "-", "operator", "backup"]);
    let time = time.strftime("%d/%b/%Y:%H:%M:%S +0000").to_string();
    let method = pick(rng, &["GET", "GET", "GET", "GET", "POST", "POST", "PUT", "DELETE"]);
    let path = match rng.u8(..10) {
        0 => pick(rng, PAGES).to_owned(),
        1..5 => format!("/s/{:016x}{:016x}", rng.u64(..), rng.u64(..)),
        5..8 => format!("/api/v1/{}/{}?since={}", pick(rng, COLLECTIONS), popular(rng, 50_000), rng.u32(..)),
        8 => format!("/search?q={}&page={}", pick(rng, WORDS), 1 + popular(rng, 20)),
        _ => format!("/static/js/chunk.{:08x}.js", Rng::with_seed(rng.u64(..40)).u32(..)),
    };
    let status = if rng.u8(..10) == 0 { "404" } else { pick(rng, &["200", "200", "200", "200", "304", "302", "500"]) };
    let size = match status {
        "200" => 60 + popular(rng, 90_000),
        "304" => 0,
        _ => 153,
    };
    let referer = pick(rng, REFERERS);
    let agent = pick(rng, AGENTS).replace("131.0.0.0", &format!("{}.0.{}.0", rng.u8(118..132), rng.u16(6000..6800)));
    Event {
        line: format!(r#"{remote} - {user} [{time}] "{method} {path} HTTP/1.1" {status} {size} "{referer}" "{agent}""#),
        delivered: (status != "404").then(|| {
            json!({
                "http.remote": remote, "http.host": "-", "http.user": user, "http.time": time, "http.method": method,
                "http.path": path, "http.status": status, "http.size": size.to_string(), "http.referer": referer,
                "http.agent": agent, "site": "plant-7",
            })
        }),
    }
}
