use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind, Read, Write};

use weir_packaging::Version::{self, V1, V2, V3};
use weir_packaging::{Packer, Unpacker};
use weir_rig::Java;

type Entry = (BTreeMap<String, String>, Vec<u8>);

fn entries() -> Vec<Entry> {
    let mut random = fastrand::Rng::with_seed(1);
    let entry = |size: usize| {
        let mut content = vec![0; size];
        random.fill(&mut content);
        let attributes = [("größe <\"1\">\n", " a&b 'c' ]]>\r\n\t€😀 "), ("empty", ""), ("long", &"x".repeat(size))];
        (attributes.map(|(name, value)| (name.to_owned(), value.to_owned())).into(), content)
    };
    [3, 0, 512, 65_534, 65_535, 70_000].map(entry).into()
}

fn pack(version: Version, entries: &[Entry]) -> Vec<u8> {
    let (mut packer, mut out) = (Packer::new(version), Vec::new());
    for (attributes, content) in entries {
        packer.describe(|add| attributes.iter().for_each(|(name, value)| add(name, value))).unwrap();
        packer.write(&mut out, content.len() as u64, |out| out.write_all(content)).unwrap();
    }
    out
}

fn unpack(version: Version, package: &[u8]) -> io::Result<Vec<Entry>> {
    let (mut unpacker, mut entries) = (Unpacker::new(version, package), Vec::new());
    loop {
        let (mut attributes, mut content) = (BTreeMap::new(), Vec::new());
        let size = unpacker.next_entry(&mut |name, value| drop(attributes.insert(name.into(), value.into())))?;
        let Some(size) = size else { return Ok(entries) };
        assert_eq!(unpacker.read_to_end(&mut content)? as u64, size);
        entries.push((attributes, content));
    }
}

#[test]
fn nifi_reads_our_packages_and_we_read_its() {
    let (folder, mut entries) = (tempfile::tempdir().unwrap(), entries());
    let java = Java::compile("Repack", include_str!("Repack.java"), &["org.apache.nifi:nifi-flowfile-packager:1.28.1"]);
    let mut command = java.command(&["-XX:TieredStopAtLevel=1"]);
    // NiFi reads one entry of version 1 from each file.
    let files = [(V3, entries.len()), (V2, entries.len()), (V1, 1)].map(|(version, size)| {
        let write = |(index, part)| {
            let path = folder.path().join(format!("{version:?}-{index}"));
            fs::write(&path, pack(version, part)).unwrap();
            command.arg(format!("{version:?}")).arg(&path);
            path
        };
        (version, entries.chunks(size).enumerate().map(write).collect::<Vec<_>>())
    });
    let ended = command.output().unwrap();
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));

    entries.iter_mut().for_each(|(attributes, _)| drop(attributes.insert("seen by".into(), "NiFi".into())));
    for (version, paths) in files {
        let theirs: Vec<u8> = paths.iter().flat_map(|path| fs::read(path).unwrap()).collect();
        if version == V1 {
            // NiFi does not escape line ends, so no reader gets them back.
            for (attributes, _) in &mut entries {
                let plain = |(name, value): (&String, &String)| (name.replace('\n', " "), value.replace('\r', ""));
                *attributes = attributes.iter().map(plain).collect();
            }
        } else {
            assert!(theirs == pack(version, &entries), "{version:?}");
        }
        let read = unpack(version, &theirs).unwrap();
        assert_eq!(read[0], entries[0]);
        assert!(read == entries, "{version:?}");
    }
}

#[test]
fn a_cut_or_damaged_package_never_gives_half_an_entry() {
    let (entries, mut random) = (&entries()[..2], fastrand::Rng::with_seed(2));
    for version in [V1, V2, V3] {
        let package = pack(version, entries);
        assert_eq!(unpack(version, &package).unwrap(), entries);
        for end in 0..package.len() {
            match unpack(version, &package[..end]) {
                Ok(read) => assert!(entries.starts_with(&read) && pack(version, &read).len() <= end + 1024),
                Err(error) => assert_eq!(error.kind(), ErrorKind::InvalidData),
            }
            let mut damaged = package.clone();
            damaged[end] = random.u8(..);
            assert!(unpack(version, &damaged).err().is_none_or(|error| error.kind() == ErrorKind::InvalidData));
        }
    }
}

#[test]
fn faults_name_their_cause() {
    for (version, package, cause) in [
        (V3, &b"NiFiFF2\0\x01"[..], "NiFiFF3"),
        (V3, b"NiFiFF3\0\0", "from 1 to 25,000 attributes"),
        (V2, b"\x70\0", "from 1 to 25,000 attributes"),
        (V2, b"\0\x01\xff\xff\x7f\0\0\0", "16 MiB"),
        (V2, b"\0\x01\0\0\0\0\xff\0\0\0\0\0\0\0", "ends within an entry"),
        (V1, &[b'x'; 512], "flowfile.attributes is missing"),
    ] {
        let error = unpack(version, package).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert!(Packer::new(V1).describe(|add| add("a", "\0")).unwrap_err().to_string().contains("NUL"));
}

#[test]
fn media_types_name_versions() {
    let types = ["Application/FlowFile-v3; charset=x", "application/flowfile", "application/flowfile-v4"];
    assert_eq!(types.map(Version::of_media_type), [Some(V3), Some(V1), None]);
}
