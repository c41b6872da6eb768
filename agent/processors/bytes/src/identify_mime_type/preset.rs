//! The built-in media types.

use super::{BINARY, Kind, TEXT};

const ZIP: Kind<'_> = ("application/zip", ".zip");
const XML: Kind<'_> = ("application/xml", ".xml");
const HTML: Kind<'_> = ("text/html", ".html");
const OFFICE: Kind<'_> = ("application/x-tika-msoffice", "");

/// Bytes, each run at its offset.
type Marks = &'static [(usize, &'static [u8])];

/// The first that fits wins.
const MARKED: &[(Marks, Kind<'_>)] = &[
    (&[(0, b"NiFiFF3")], ("application/flowfile-v3", "")),
    (&[(0, b"flowfile.attributes\0"), (257, b"ustar")], ("application/flowfile-v1", "")),
    (&[(257, b"ustar\0")], ("application/x-tar", ".tar")),
    (&[(257, b"ustar  \0")], ("application/x-tar", ".tar")),
    (&[(0, b"PK\x03\x04")], ZIP),
    (&[(0, b"PK\x05\x06")], ZIP),
    (&[(0, b"\x1F\x8B")], ("application/gzip", ".gz")),
    (&[(0, b"BZh"), (4, b"1AY&SY")], ("application/x-bzip2", ".bz2")),
    (&[(0, b"BZh"), (4, b"\x17\x72\x45\x38")], ("application/x-bzip2", ".bz2")),
    (&[(0, b"\xFD7zXZ\0")], ("application/x-xz", ".xz")),
    (&[(0, b"\x5D\0\0")], ("application/x-lzma", ".lzma")),
    (&[(0, b"\x28\xB5\x2F\xFD")], ("application/zstd", ".zst")),
    (&[(0, b"\x04\x22\x4D\x18")], ("application/x-lz4", ".lz4")),
    (&[(0, b"\x82SNAPPY\0")], ("application/x-snappy", ".snappy")),
    (&[(0, b"\xFF\x06\0\0sNaPpY")], ("application/x-snappy-framed", ".sz")),
    (&[(0, b"\x78\x01")], ("application/zlib", "")),
    (&[(0, b"\x78\x9C")], ("application/zlib", "")),
    (&[(0, b"\x78\xDA")], ("application/zlib", "")),
    (&[(0, b"7z\xBC\xAF\x27\x1C")], ("application/x-7z-compressed", ".7z")),
    (&[(0, b"Rar!\x1A\x07")], ("application/x-rar-compressed", ".rar")),
    (&[(0, b"Obj\x01")], ("application/avro-binary", ".avro")),
    (&[(0, b"PAR1")], ("application/x-parquet", ".parquet")),
    (&[(0, b"SQLite format 3\0")], ("application/x-sqlite3", "")),
    (&[(0, b"\x89HDF\r\n")], ("application/x-hdf", ".hdf")),
    (&[(0, b"\xD4\xC3\xB2\xA1")], ("application/vnd.tcpdump.pcap", ".pcap")),
    (&[(0, b"\xA1\xB2\xC3\xD4")], ("application/vnd.tcpdump.pcap", ".pcap")),
    (&[(0, b"%PDF-")], ("application/pdf", ".pdf")),
    (&[(0, b"%!PS")], ("application/postscript", ".ps")),
    (&[(0, b"{\\rtf")], ("application/rtf", ".rtf")),
    (&[(0, b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1")], OFFICE),
    (&[(0, b"\x7FELF")], ("application/x-elf", "")),
    (&[(0, b"\xCA\xFE\xBA\xBE")], ("application/java-vm", ".class")),
    (&[(0, b"\0asm")], ("application/wasm", ".wasm")),
    (&[(0, b"#!/bin/sh")], ("application/x-sh", ".sh")),
    (&[(0, b"#!/bin/bash")], ("application/x-sh", ".sh")),
    (&[(0, b"\x89PNG\r\n\x1A\n")], ("image/png", ".png")),
    (&[(0, b"\xFF\xD8\xFF")], ("image/jpeg", ".jpg")),
    (&[(0, b"GIF87a")], ("image/gif", ".gif")),
    (&[(0, b"GIF89a")], ("image/gif", ".gif")),
    (&[(0, b"BM"), (26, b"\x01\0")], ("image/bmp", ".bmp")),
    (&[(0, b"II*\0")], ("image/tiff", ".tiff")),
    (&[(0, b"MM\0*")], ("image/tiff", ".tiff")),
    (&[(0, b"RIFF"), (8, b"WEBP")], ("image/webp", ".webp")),
    (&[(0, b"RIFF"), (8, b"WAVE")], ("audio/vnd.wave", ".wav")),
    (&[(0, b"RIFF"), (8, b"AVI ")], ("video/x-msvideo", ".avi")),
    (&[(4, b"ftypheic")], ("image/heic", ".heic")),
    (&[(4, b"ftypavif")], ("image/avif", ".avif")),
    (&[(4, b"ftypM4A ")], ("audio/mp4", ".m4a")),
    (&[(4, b"ftypqt  ")], ("video/quicktime", ".qt")),
    (&[(4, b"ftyp")], ("video/mp4", ".mp4")),
    (&[(0, b"\x1A\x45\xDF\xA3")], ("application/x-matroska", "")),
    (&[(0, b"OggS\0")], ("application/ogg", ".ogx")),
    (&[(0, b"fLaC\0")], ("audio/x-flac", ".flac")),
    (&[(0, b"ID3"), (4, b"\0")], ("audio/mpeg", ".mp3")),
];

/// What the content shows, and what it is if the name has this extension.
const NAMED: &[(Kind<'_>, Kind<'_>)] = &[
    (TEXT, ("text/csv", ".csv")),
    (TEXT, ("text/tab-separated-values", ".tsv")),
    (TEXT, ("application/json", ".json")),
    (TEXT, ("text/x-yaml", ".yaml")),
    (TEXT, ("text/x-yaml", ".yml")),
    (TEXT, ("text/x-log", ".log")),
    (TEXT, ("text/x-web-markdown", ".md")),
    (TEXT, ("text/x-java-properties", ".properties")),
    (TEXT, ("text/x-ini", ".ini")),
    (TEXT, ("text/x-sql", ".sql")),
    (TEXT, ("text/x-python", ".py")),
    (TEXT, ("text/css", ".css")),
    (TEXT, ("text/javascript", ".js")),
    (TEXT, ("message/rfc822", ".eml")),
    (TEXT, TEXT),
    (TEXT, XML),
    (TEXT, HTML),
    (ZIP, ("application/java-archive", ".jar")),
    (ZIP, ("application/vnd.openxmlformats-officedocument.wordprocessingml.document", ".docx")),
    (ZIP, ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", ".xlsx")),
    (ZIP, ("application/vnd.openxmlformats-officedocument.presentationml.presentation", ".pptx")),
    (ZIP, ("application/vnd.oasis.opendocument.text", ".odt")),
    (ZIP, ("application/vnd.oasis.opendocument.spreadsheet", ".ods")),
    (OFFICE, ("application/msword", ".doc")),
    (OFFICE, ("application/vnd.ms-excel", ".xls")),
    (OFFICE, ("application/vnd.ms-powerpoint", ".ppt")),
    (BINARY, ("audio/mpeg", ".mp3")),
    (BINARY, ("application/x-tar", ".tar")),
];

pub fn by_content(head: &[u8], is_text: bool) -> Option<Kind<'static>> {
    let has = |&(offset, mark): &(usize, &[u8])| head.get(offset..).is_some_and(|rest| rest.starts_with(mark));
    let marked = MARKED.iter().find(|(marks, _)| marks.iter().all(has));
    marked.map(|(_, kind)| *kind).or_else(|| is_text.then(|| markup(head))?)
}

fn markup(head: &[u8]) -> Option<Kind<'static>> {
    let text = head.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(head).trim_ascii_start();
    let starts = |mark: &[u8]| text.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark));
    let mut tags = text.split(|byte| *byte == b'<').skip(1);
    let is_svg = (starts(b"<?xml") || starts(b"<svg"))
        && tags.find(|tag| !matches!(tag.first(), Some(b'?' | b'!'))).is_some_and(|root| root.starts_with(b"svg"));
    match () {
        () if is_svg => Some(("image/svg+xml", ".svg")),
        () if starts(b"<?xml") => Some(XML),
        () => (starts(b"<!doctype html") || starts(b"<html")).then_some(HTML),
    }
}

/// Whether other types are built on this one.
pub fn is_container(kind: Kind<'_>) -> bool {
    [ZIP, XML, OFFICE].contains(&kind)
}

/// Empty content contradicts no name.
pub fn by_name(name: &str, shown: Kind<'_>, head: &[u8]) -> Option<Kind<'static>> {
    let extension = &name[name.rfind('.')?..];
    let fits = |(base, kind): &&(Kind<'_>, Kind<'_>)| {
        kind.1.eq_ignore_ascii_case(extension) && (*base == shown || head.is_empty())
    };
    NAMED.iter().find(fits).map(|(_, kind)| *kind)
}
