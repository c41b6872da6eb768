use tempfile::NamedTempFile;
use weir_rig::{command, damaged, filtered};
use weir_testkit::Rig;

use crate::{DecryptContentAge, EncryptContentAge};

struct Pair {
    file: NamedTempFile,
    private: String,
    public: String,
}

impl Pair {
    fn new() -> Self {
        let private = String::from_utf8(filtered(&mut command("age-keygen"), b"")).unwrap();
        let public = String::from_utf8(filtered(command("age-keygen").arg("-y"), private.as_bytes())).unwrap();
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, &private).unwrap();
        Self { file, private, public: public.trim().into() }
    }

    fn encrypted(&self, plain: &[u8], options: &[&str]) -> Vec<u8> {
        filtered(command("age").args(options).args(["-r", &self.public]), plain)
    }

    fn decrypting(&self) -> Rig {
        Rig::new(DecryptContentAge::DESCRIPTOR).set("Private Key Identities", &self.private)
    }
}

/// Around the edges of chunks, and large enough to be a file.
fn plain_texts() -> Vec<Vec<u8>> {
    [0, 1, 65_535, 65_536, 65_537, 131_072, 600_000]
        .map(|size| (0..size).map(|at: u32| (at % 251) as u8).collect())
        .into()
}

#[test]
fn age_reads_what_is_encrypted_for_each_recipient() {
    let pairs = [Pair::new(), Pair::new()];
    let recipients = format!("\u{feff}# two\r\n{}\r\n\r\n {}", pairs[0].public, pairs[1].public);
    for (encoding, pair) in ["BINARY", "ASCII"].into_iter().zip(&pairs) {
        let rig = Rig::new(EncryptContentAge::DESCRIPTOR).set("Public Key Recipients", &recipients);
        let out = plain_texts().iter().fold(rig.set("File Encoding", encoding), Rig::input).run();
        assert_eq!(out.on("success")[0].content.is_ascii(), encoding == "ASCII");
        let read = |content| filtered(command("age").args(["-d", "-i"]).arg(pair.file.path()), content);
        assert!(out.on("success").iter().map(|item| read(&item.content)).eq(plain_texts()));
    }
}

#[test]
fn decrypts_what_age_wrote() {
    let (pair, other) = (Pair::new(), Pair::new());
    for options in [&["-r", &other.public][..], &["-a"]] {
        let rig = Rig::new(DecryptContentAge::DESCRIPTOR).set("Private Key Source", "RESOURCES");
        let rig = rig.set("Private Key Identity Resources", pair.file.path().display());
        let out = plain_texts().iter().map(|plain| pair.encrypted(plain, options)).fold(rig, Rig::input).run();
        assert!(out.on("success").iter().map(|item| &item.content).eq(&plain_texts()));
    }
    let pasted =
        format!("\u{feff}\n{}\n", String::from_utf8(pair.encrypted(b"x", &["-a"])).unwrap()).replace('\n', "\r\n");
    assert_eq!(pair.decrypting().input(&pasted).outcome().unwrap(), "x");
    assert!(pair.decrypting().input(pasted + "more").outcome().unwrap_err().contains("outside its marks"));
    assert!(pair.decrypting().input(other.encrypted(b"x", &[])).outcome().unwrap_err().contains("any of the keys"));
}

#[test]
fn nothing_changed_or_cut_off_succeeds() {
    let pair = Pair::new();
    let (short, long) = (pair.encrypted(b"secret", &[]), pair.encrypted(&[7; 131_073], &[]));
    let mut inputs: Vec<_> = damaged(&short, 150).filter(|copy| *copy != short).collect();
    let cuts = [1, 17, 17 + 65_552, 17 + 2 * 65_552, 17 + 2 * 65_552 + 16];
    inputs.extend(cuts.map(|cut| long[..long.len() - cut].to_vec()));
    inputs.extend([Vec::new(), [&short[..], b"\n"].concat()]);
    let out = inputs.iter().fold(pair.decrypting(), Rig::input).run();
    assert!(out.on("failure").iter().map(|item| &item.content).eq(&inputs));

    // Armor has slack in its white space, which does not touch the content.
    let out = damaged(&pair.encrypted(b"secret", &["-a"]), 100).fold(pair.decrypting(), Rig::input).run();
    assert!(out.texts("success").iter().all(|text| text == "secret"));
    assert_eq!(out.on("success").len() + out.on("failure").len(), 100);
}

#[test]
fn a_bad_key_is_refused_without_being_shown() {
    let problems = Rig::new(EncryptContentAge::DESCRIPTOR).set("Public Key Recipients", Pair::new().private).problems();
    assert!(problems.contains("line 3 is not a valid X25519 key") && !problems.contains("AGE-SECRET"), "{problems}");
    assert!(Rig::new(DecryptContentAge::DESCRIPTOR).problems().contains("gives no key"));
}
