//! Encryption in the age format.

use serde_json::{Value, json};
use weir_rig::{command, filtered};

use super::{Case, Figure, Run};

pub const CASES: &[Case] = &[
    ("EncryptContentAge", |run| run.pass(&run.text(), pair("BINARY").0, "success")),
    ("EncryptContentAge, armored", |run| run.pass(&run.text(), pair("ASCII").0, "success")),
    ("DecryptContentAge", |run| decrypt(run, "BINARY")),
    ("DecryptContentAge, armored", |run| decrypt(run, "ASCII")),
];

/// The two processors, with a new pair of keys.
fn pair(encoding: &str) -> (Value, Value) {
    let private = String::from_utf8(filtered(&mut command("age-keygen"), b"")).expect("a key is text");
    let public = private.lines().find_map(|line| line.strip_prefix("# public key: "));
    (
        json!({ "type": "EncryptContentAge", "public_key_recipients": public, "file_encoding": encoding }),
        json!({ "type": "DecryptContentAge", "private_key_identities": private.lines().last() }),
    )
}

fn decrypt(run: &Run, encoding: &str) -> Option<Figure> {
    let (encrypt, decrypt) = pair(encoding);
    run.pass(&run.converted(&run.text(), encrypt, "success"), decrypt, "success")
}
