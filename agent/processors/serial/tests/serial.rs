//! ListenSerial on a pair of pseudo-terminals.

use weir_processors_serial::ListenSerial;
use weir_rig::Cable;
use weir_testkit::Rig;

fn rig(cable: &Cable) -> Rig {
    Rig::new(ListenSerial::DESCRIPTOR).set("Device", cable.near().display())
}

#[test]
fn a_device_may_be_missing_be_unplugged_and_come_back() {
    let mut cable = Cable::new();
    cable.unplug();
    let agent = rig(&cable).set_all(&[("Baud Rate", "115200"), ("Parity", "even")]).start();
    agent.wait_for_fault("cannot open");
    cable.plug();
    cable.send(b"one\r\ntwo\n\nthree\rfo");
    agent.wait_for("success", 3);
    cable.unplug();
    agent.wait_for("failure", 1);
    cable.plug();
    cable.send(b"five\n");
    let out = agent.wait_for("success", 4);
    assert_eq!(out.texts("success"), ["one", "two", "three", "five"]);
    assert_eq!(out.texts("failure"), ["fo"]);
    assert_eq!(out.on("success")[0].attribute("serial.device"), cable.near().to_str().unwrap());
}

#[test]
fn a_delimiter_may_be_any_bytes_and_no_piece_of_a_long_message_passes_as_whole() {
    let cable = Cable::new();
    let agent = rig(&cable).set_all(&[("Message Delimiter", r"\x03\r"), ("Maximum Message Size", "8 B")]).start();
    cable.send(b"a\nb\x03\r0123456789abc\x03");
    agent.wait_for("failure", 1);
    cable.send(b"\r\x11\x13\x03\r");
    let out = agent.wait_for("success", 2);
    assert_eq!(out.texts("success"), ["a\nb", "\x11\x13"]);
    assert_eq!(out.texts("failure").concat(), "0123456789abc");
}

#[test]
fn silence_ends_a_message_and_a_second_reader_is_refused() {
    let cable = Cable::new();
    let agent = rig(&cable).set("Message Gap", "50 ms").start();
    cable.send(b"a\nb");
    assert_eq!(agent.wait_for("success", 1).texts("success"), ["a\nb"]);
    rig(&cable).start().wait_for_fault("another program or processor is using it");
}

#[test]
fn mistakes_are_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let rig = || Rig::new(ListenSerial::DESCRIPTOR).set("Device", file.path().display());
    assert!(rig().set("Message Delimiter", r"\x0").problems().contains("two hex digits"));
    rig().start().wait_for_fault("it is not a serial device");
}
