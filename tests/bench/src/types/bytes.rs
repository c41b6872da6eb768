//! The family `bytes`.

use serde_json::{Value, json};

use super::{Case, Figure, Run};

/// For a type that needs nothing but its settings, and sends to `success`.
fn plain(run: &Run, processor: Value) -> Option<Figure> {
    run.pass(&run.text().with(json!({ "site": "plant-7" })), processor, "success")
}

fn gzip(mode: &str) -> Value {
    json!({ "type": "CompressContent", "mode": mode, "compression_format": "gzip" })
}

fn unpack(run: &Run, format: &str) -> Option<Figure> {
    let merge = json!({ "type": "MergeContent", "merge_format": format, "maximum_number_of_entries": 1 });
    let archives = run.converted(&run.text(), merge, "merged");
    run.pass(&archives, json!({ "type": "UnpackContent", "packaging_format": format }), "success")
}

pub const CASES: &[Case] = &[
    ("CompressContent, to gzip", |run| plain(run, gzip("compress"))),
    ("CompressContent, from gzip", |run| {
        run.pass(&run.converted(&run.text(), gzip("compress"), "success"), gzip("decompress"), "success")
    }),
    ("CryptographicHashAttribute", |run| {
        plain(run, json!({ "type": "CryptographicHashAttribute", "dynamic": { "site": "site.hash" } }))
    }),
    ("CryptographicHashContent", |run| plain(run, json!({ "type": "CryptographicHashContent" }))),
    ("EncodeContent, to Base64", |run| plain(run, json!({ "type": "EncodeContent" }))),
    ("EncodeContent, from Base64", |run| {
        let encoded = run.converted(&run.text(), json!({ "type": "EncodeContent" }), "success");
        run.pass(&encoded, json!({ "type": "EncodeContent", "mode": "Decode" }), "success")
    }),
    ("HashAttribute", |run| {
        plain(run, json!({ "type": "HashAttribute", "hash_value_attribute_key": "hash", "dynamic": { "site": ".*" } }))
    }),
    ("HashContent", |run| plain(run, json!({ "type": "HashContent" }))),
    ("IdentifyMimeType", |run| plain(run, json!({ "type": "IdentifyMimeType" }))),
    ("ModifyBytes", |run| plain(run, json!({ "type": "ModifyBytes", "start_offset": "8 B", "end_offset": "8 B" }))),
    ("ModifyCompression, to zstd", |run| {
        plain(run, json!({ "type": "ModifyCompression", "output_compression_strategy": "zstd" }))
    }),
    ("SegmentContent", |run| {
        let size = if run.is_large { "1 MB" } else { "128 B" };
        run.pass(&run.text(), json!({ "type": "SegmentContent", "segment_size": size }), "segments")
    }),
    ("SplitContent", |run| run.pass(&run.text(), json!({ "type": "SplitContent", "byte_sequence": "0a" }), "splits")),
    ("UnpackContent, TAR", |run| unpack(run, "tar")),
    ("UnpackContent, ZIP", |run| unpack(run, "zip")),
];
