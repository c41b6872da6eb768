use weir_processors_records::ForkRecord;

use crate::{Pairs, rig};

fn fork(settings: Pairs<'_>, paths: Pairs<'_>, input: &str) -> String {
    let out = rig(ForkRecord::DESCRIPTOR).set_all(settings).dynamic_all(paths).input(input).run();
    assert_eq!(out.texts("original"), [input]);
    out.texts("fork").concat()
}

#[test]
fn each_path_splits_the_record_as_it_came() {
    assert_eq!(
        fork(&[], &[("1", "/a"), ("2", "/b"), ("3", "/id")], r#"{"id":1,"a":[1,2],"b":[3]}"#),
        r#"[{"id":1,"a":[1],"b":[3]},{"id":1,"a":[2],"b":[3]},{"id":1,"a":[1,2],"b":[3]}]"#
    );
}

#[test]
fn extracts_with_or_without_the_fields_around() {
    let input =
        r#"{"site":"s","unit":"K","pumps":[{"id":7,"unit":"C","log":[{"t":1,"id":null},null,{"t":2,"id":8}]}]}"#;
    let paths = [("log", "/pumps[*]/log")];
    assert_eq!(fork(&[("Mode", "Extract")], &paths, input), r#"[{"t":1,"id":null},{"t":2,"id":8}]"#);
    assert_eq!(
        fork(&[("Mode", "Extract"), ("Include Parent Fields", "true")], &paths, input),
        r#"[{"t":1,"id":7,"unit":"C","site":"s"},{"t":2,"id":8,"unit":"C","site":"s"}]"#
    );
}
