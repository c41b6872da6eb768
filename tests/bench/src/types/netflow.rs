//! NetFlow and IPFIX.

use serde_json::json;

use super::Case;

/// Two addresses, two ports, and two counters of eight bytes.
const TEMPLATE: &[u8] = b"\0\x02\0\x20\x01\0\0\x06\0\x08\0\x04\0\x0c\0\x04\0\x07\0\x02\0\x0b\0\x02\0\x01\0\x08\0\x02\0\x08";

pub const CASES: &[Case] = &[
    ("ParseNetflowv5", |run| {
        let items = run.records(["", "", ""], |rng, _| {
            [0, 5, 0, 4].into_iter().chain((4..24 + 4 * 48).map(|_| rng.u8(..))).collect::<Vec<_>>()
        });
        run.pass(&items, json!({ "type": "ParseNetflowv5" }), "success")
    }),
    ("IPFIXReader", |run| {
        let items = run.records(["", "", ""], |rng, _| {
            let mut message = [&[0, 10, 0, 192][..], &[0; 12], TEMPLATE, &[1, 0, 0, 144]].concat();
            for _ in 0..5 {
                message.extend((0..12).map(|_| rng.u8(..)));
                message.extend([rng.u64(..1 << 20), rng.u64(..1000)].map(u64::to_be_bytes).as_flattened());
            }
            message
        });
        run.read(&items, json!("ipfix"))
    }),
];
