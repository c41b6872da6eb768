//! Data about as hard to compress as the real thing.

use fastrand::Rng;

/// A sensor's reading of about 178 bytes.
pub fn reading(rng: &mut Rng, millis: u64) -> String {
    let sensor = rng.u16(..800);
    format!(
        r#"{{"device":"sensor-{sensor:04}","area":"assembly-line-{}","time":"2026-03-02T08:{:02}:{:02}.{:03}{:03}Z","id":"{:08x}","temperature":{:.2},"humidity":{:.1},"rssi":{},"quality":"good"}}"#,
        sensor % 6,
        millis / 60_000 % 60,
        millis / 1000 % 60,
        millis % 1000,
        rng.u16(..1000),
        rng.u32(..),
        15.0 + 12.0 * rng.f64(),
        35.0 + 30.0 * rng.f64(),
        rng.i8(-110..-40),
    )
}

/// What a line of an access log, of about 183 bytes, becomes as JSON.
pub fn request(rng: &mut Rng, second: u64) -> String {
    let [a, b, c, d] = Rng::with_seed((rng.f64().powi(3) * 60_000.0) as u64).u32(..).to_le_bytes();
    let path = match rng.u8(..10) {
        0..3 => format!("/static/page-{}.html", rng.u8(..40)),
        3..7 => format!("/s/{:032x}", rng.u128(..)),
        _ => format!("/api/v1/meters/{}?since={}", rng.u16(..), rng.u32(..)),
    };
    let agent = match rng.u8(..4) {
        0 => format!("curl/8.{}.0", rng.u8(..4)),
        1 => "Mozilla/5.0 (X11; Linux aarch64; rv:128.0) Gecko/20100101 Firefox/128.0".to_owned(),
        _ => format!("Mozilla/5.0 (Macintosh) Chrome/{}.0.{}.0 Safari/537.36", rng.u8(118..132), rng.u16(6000..6800)),
    };
    format!(
        r#"{{"remote":"{a}.{b}.{c}.{d}","host":"-","user":"-","time":"02/Mar/2026:08:{:02}:{:02} +0000","method":"{}","path":"{path}","status":"{}","size":"{}","referer":"{}","agent":"{agent}","site":"plant-7"}}"#,
        second / 60 % 60,
        second % 60,
        ["GET", "GET", "GET", "POST"][rng.usize(..4)],
        [200, 200, 200, 200, 200, 304, 500][rng.usize(..7)],
        (rng.f64().powi(3) * 90_000.0) as u32,
        ["-", "-", "https://example.com/"][rng.usize(..3)],
    )
}
