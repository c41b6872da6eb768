//! Windows event logs, made up for tests and benchmarks.

fn sized(length: usize) -> [u8; 4] {
    (length as u32).to_le_bytes()
}

/// A file of `count` copies of a chunk.
pub fn evtx_file(chunk: &[u8], count: u16) -> Vec<u8> {
    let mut header = [&b"ElfFile\0"[..], &[0; 4088]].concat();
    header[40..44].copy_from_slice([4096, count].map(u16::to_le_bytes).as_flattened());
    let checksum = crc32fast::hash(&header[..120]);
    header[124..128].copy_from_slice(&checksum.to_le_bytes());
    [header, chunk.repeat(count.into())].concat()
}

/// A chunk with the right checksums for these records.
pub fn evtx_chunk(records: &[u8]) -> Vec<u8> {
    let mut chunk = [&b"ElfChnk\0"[..], &[0; 504], records].concat();
    chunk[48..56].copy_from_slice([sized(512 + records.len()), crc32fast::hash(records).to_le_bytes()].as_flattened());
    let checksum = crc32fast::hash(&[&chunk[..120], &chunk[128..512]].concat());
    chunk[124..128].copy_from_slice(&checksum.to_le_bytes());
    chunk.resize(65_536, 0);
    chunk
}

/// The first records of a chunk, each `<Event>text</Event>` by a template that the first one defines.
pub fn evtx_records(text: &str, count: u64) -> Vec<u8> {
    const TEMPLATE_AT: usize = 550;
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let start = b"\x0f\x01\x01\0\x01\xff\xff\0\0\0\0";
    let name = [&sized(TEMPLATE_AT + 24 + start.len() + 4)[..], b"\0\0\0\0\0\0\x05\0", &utf16("Event\0")].concat();
    let element = [&start[..], &name, b"\x02\x0d\0\0\x01\x04\0"].concat();
    let (template, text) = ([&[0; 20][..], &sized(element.len()), &element].concat(), utf16(text));
    let record = |number: u64| {
        let definition = if number == 1 { &template[..] } else { &[] };
        let value = [&sized(1)[..], &sized(text.len())[..2], b"\x01\0", &text].concat();
        let body = [&b"\x0f\x01\x01\0\x0c\x01\0\0\0\0"[..], &sized(TEMPLATE_AT), definition, &value].concat();
        let size = sized(body.len() + 28);
        [&b"**\0\0"[..], &size, &number.to_le_bytes(), &[0; 8], &body, &size].concat()
    };
    (1..=count).flat_map(record).collect()
}
