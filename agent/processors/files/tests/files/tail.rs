//! How TailFile cuts a file, and which files it takes.

use weir_api::Dialect;

use crate::scratch::{Scratch, expect_lines, line, settled};

fn cut(content: &str, dialect: Dialect, properties: &[(&str, &str)]) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.append("a.log", content);
    scratch.tail().dialect(dialect).set_all(properties).run().texts("success")
}

#[test]
fn cuts_as_each_dialect_does() {
    use Dialect::{Cpp, Java, Native};
    let (batches, messages) = (("Result Mode", "Flow file per batch"), ("Line Start Pattern", r"\d"));
    assert_eq!(cut("\u{feff}a\r\n\nb\rc\nd", Native, &[]), ["a", "", "b", "c"]);
    assert_eq!(cut("a\r\nb\rc\n", Native, &[("Input Delimiter", r"\n")]), ["a", "b\rc"]);
    assert_eq!(cut("a\r\nb\rc", Java, &[]), ["a\r\nb\r"]);
    assert_eq!(cut("a\r\nb\nc", Cpp, &[]), ["a\r\n", "b\n"]);
    assert_eq!(cut("a;b\n;c", Cpp, &[("Input Delimiter", ";")]), ["a;", "b\n;"]);
    assert_eq!(cut("a\0b\0", Native, &[("Input Delimiter", r"\0")]), ["a", "b"]);
    assert_eq!(cut("a\nb", Cpp, &[("Input Delimiter", "")]), ["a\nb"]);
    assert_eq!(cut("a\nb\nc\n", Cpp, &[batches, ("Batch Size", "2")]), ["a\nb\n", "c\n"]);
    assert_eq!(cut("a\nb\nc", Native, &[batches]), ["a\nb\n"]);
    assert_eq!(cut("1\n at 2\n3\n4\n x\n", Native, &[messages]), ["1\n at 2", "3"]);
    assert_eq!(cut("1\n a\n b\n2\n", Native, &[messages, ("Max Buffer Size", "4 B")]), ["1\n a", " b"]);
    assert_eq!(cut("1\n at 2\n3\n4\n", Java, &[messages]), ["1\n at 2\n3\n"]);
}

#[test]
fn sets_the_attributes_of_each_dialect() {
    let scratch = Scratch::new();
    scratch.append("a.log", "one\ntwo\n");
    let java = scratch.tail().dialect(Dialect::Java).run();
    let found = ["filename", "mime.type", "tailfile.original.path"].map(|name| java.one("success").attribute(name));
    assert_eq!(found, ["a.0-8.log", "text/plain", &scratch.text("a.log")]);

    let cpp = scratch.tail().dialect(Dialect::Cpp).run();
    let second = &cpp.on("success")[1];
    assert_eq!(["filename", "absolute.path"].map(|name| second.attribute(name)), ["a.4-7.log", &scratch.text("a.log")]);
    let fragment = |part| second.attribute(&format!("TextFragmentAttribute.{part}"));
    assert_eq!(["base_name", "post_name", "offset"].map(fragment), ["a", "log", "4"]);
}

#[test]
fn checks_its_properties() {
    let tail = || Scratch::new().tail();
    let former = [
        ("tail-mode", "Single file"),
        ("File Location", "Local"),
        ("tailfile-recursive-lookup", "false"),
        ("tailfile-lookup-frequency", "10 minutes"),
        ("tailfile-maximum-age", "24 hours"),
        ("reread-on-nul", "false"),
        ("pre-allocated-buffer-size", "65536 B"),
    ];
    assert_eq!(tail().dialect(Dialect::Java).set_all(&former).problems(), "");
    for (name, value, problem) in [
        ("Input Delimiter", "ab", "not one byte"),
        ("Tailing Mode", "Multiple files", "base_directory"),
        ("File to Tail", "a.log.gz", "not compressed"),
        ("Rolling Filename Pattern", "[", "Rolling Filename Pattern"),
        ("Max Buffer Size", "1 GB", "at most 16 MB"),
    ] {
        let problems = tail().set(name, value).problems();
        assert!(problems.contains(problem), "{name}: {problems}");
    }
}

#[test]
fn an_unfinished_line_waits_for_its_end_across_a_restart() {
    let scratch = Scratch::new();
    scratch.append("a.log", "one\ntw");
    let mut running = settled(&scratch.tail());
    running.restart_after(|| scratch.append("a.log", "o\r"));
    assert_eq!(running.settle().texts("success"), ["one"]);
    scratch.append("a.log", "\n");
    assert_eq!(running.wait_for("success", 2).texts("success"), ["one", "two"]);
}

#[test]
fn a_line_may_have_any_length() {
    let scratch = Scratch::new();
    let lines = [4094, 4095, 4096, 4097, 1, 8191, 0, 1_500_000].map(|length| "x".repeat(length));
    scratch.append("a.log", lines.join("\r\n"));
    let running = settled(&scratch.tail().set("Preallocated Buffer Size", "4 KB"));
    assert_eq!(running.outputs().on("success").len(), lines.len() - 1);
    scratch.append("a.log", "\r\n");
    assert!(running.wait_for("success", lines.len()).texts("success") == lines);
}

#[test]
fn an_imported_flow_gets_many_reads_as_one_flowfile() {
    let content = "0123456789\n".repeat(100_000);
    assert!(cut(&format!("{content}rest"), Dialect::Java, &[]) == [content]);
}

#[test]
fn starts_where_it_is_told_and_only_once() {
    for (start, first) in [("Beginning of Time", 0), ("Beginning of File", 4), ("Current Time", 6)] {
        let scratch = Scratch::new();
        for (name, numbers, hours) in [("a.log.2", 0..2, 3), ("a.log.1", 2..4, 2), ("a.log", 4..6, 1)] {
            scratch.log(name, numbers);
            scratch.age(name, hours);
        }
        scratch.gzip("a.log.2");
        let mut running = settled(&scratch.tail().set("Initial Start Position", start));
        running.restart_after(|| scratch.log("a.log", 6..8));
        expect_lines(running, first..8);
    }
}

#[test]
fn the_starting_point_survives_a_power_cut_right_after_the_start() {
    let scratch = Scratch::new();
    scratch.log("a.log", 0..2);
    let mut running = settled(&scratch.tail().set("Initial Start Position", "Current Time"));
    running.crash_and(|| scratch.log("a.log", 2..4));
    running.settle();
    assert_eq!(running.stop().texts("success"), [line(2), line(3)]);
}

#[test]
fn waits_for_the_file_and_its_directories() {
    let scratch = Scratch::new();
    let running = settled(&scratch.tail().set("File to Tail", scratch.text("x/y/a.log")));
    scratch.log("x/y/a.log", 0..2);
    running.wait_for("success", 2);
    scratch.rename("x", "old");
    scratch.log("x/y/a.log", 2..4);
    expect_lines(running, 0..4);
}

#[test]
fn follows_many_files_and_new_directories() {
    let scratch = Scratch::new();
    let name = |file: usize| format!("d{}/e/pump-{file}.log", file / 20);
    (0..100).for_each(|file| scratch.log(&name(file), file * 2..file * 2 + 1));
    scratch.append("d0/notes.txt", "no log\n");
    let mut running = settled(&scratch.tail_all(r".*\.log").set("Recursive Lookup", true));
    (100..200).for_each(|file| scratch.log(&name(file), file * 2..file * 2 + 1));
    running.wait_for("success", 200);
    running.restart_after(|| (0..200).for_each(|file| scratch.log(&name(file), file * 2 + 1..file * 2 + 2)));
    running.settle();
    let outputs = running.stop();
    let mut found: Vec<_> =
        outputs.on("success").iter().map(|it| (it.text(), it.attribute("tailfile.original.path").to_owned())).collect();
    found.sort();
    assert_eq!(found, (0..400).map(|number| (line(number), scratch.text(&name(number / 2)))).collect::<Vec<_>>());
}

#[test]
fn an_old_file_is_left_until_it_is_written_to() {
    let scratch = Scratch::new();
    scratch.log("a.log", 0..2);
    scratch.age("a.log", 2);
    let running = settled(&scratch.tail_all(".*").set("Maximum Age", "1 hour"));
    assert_eq!(running.outputs().routes(), [""; 0]);
    scratch.log("a.log", 2..3);
    expect_lines(running, 0..3);
}

#[test]
fn can_wait_for_nuls_to_be_filled_in() {
    let scratch = Scratch::new();
    scratch.append("a.log", "one\n\0\0\0\n");
    let running = settled(&scratch.tail().set("Reread on NUL Encountered", true));
    let file = std::fs::File::options().write(true).open(scratch.path("a.log")).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&file, b"two", 4).unwrap();
    assert_eq!(running.wait_for("success", 2).texts("success"), ["one", "two"]);
}

#[test]
fn names_what_it_cannot_read() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("a.log")).unwrap();
    let running = scratch.tail().start();
    assert!(running.wait_for_fault("not a regular file").contains("a.log"));
}

#[test]
fn is_silent_when_idle_or_held_back() {
    let scratch = Scratch::new();
    scratch.log("a.log", 0..1);
    let running = settled(&scratch.tail().set("schedule", "100 ms"));
    scratch.rename("a.log", "a.log.1");
    scratch.append("a.log", line(1) + "\nunfinished");
    running.wait_for("success", 2);
    running.wait_until_silent();
    running.hold();
    scratch.append("a.log", "\n");
    running.wait_until_silent();
    running.release();
    running.wait_for("success", 3);
}
