//! The files that are built into the binary.

use crate::error::{Error, Result};
use crate::http::{Call, Response, file};

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/web.rs"));

pub async fn serve(call: Call) -> Result<Response> {
    let name = call.path.first().map_or("index.html", String::as_str);
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        _ => return Err(Error::missing("such file")),
    };
    let (_, content) = FILES.iter().find(|(known, _)| *known == name).ok_or_else(|| Error::missing("such file"))?;
    file(content_type, *content)
}

pub async fn description(_: Call) -> Result<Response> {
    file("application/json", include_str!("../../openapi.json"))
}
