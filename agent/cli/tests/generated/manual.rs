//! Man pages and shell completions. They are made here, since their generators would add 100 KB to the binary.

use clap::{Command, CommandFactory};
use clap_complete::{Generator, Shell};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

pub const PAGES: &str = "cross/man";
pub const COMPLETIONS: &str = "cross/completions";

/// A page must bear a date, and today's would make every page stale tomorrow.
const DATE: &str = "2027-01-04";
const EXIT_STATUS: &str = ".SH \"EXIT STATUS\"\n0 on success, 1 on failure and 2 for wrong arguments.\n";

pub fn files() -> Vec<(String, String)> {
    let mut weir = weir::Arguments::command().disable_help_subcommand(true);
    let mut files = Vec::new();
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut weir, "weir", &mut script);
        files.push((format!("{COMPLETIONS}/{}", shell.file_name("weir")), String::from_utf8(script).unwrap()));
    }
    add_pages(&weir, &mut files);
    files
}

fn add_pages(command: &Command, files: &mut Vec<(String, String)>) {
    let name = command.get_display_name().unwrap_or(command.get_name());
    let page = Man::new(command.clone()).title(name.to_uppercase()).date(DATE).source("weir").manual("weir manual");
    let mut text = Vec::new();
    page.render(&mut text).unwrap();
    let text = with_synopsis(&String::from_utf8(text).unwrap(), command) + EXIT_STATUS;
    files.push((format!("{PAGES}/{}", page.get_filename()), tidy(&text)));
    command.get_subcommands().filter(|it| !it.is_hide_set()).for_each(|it| add_pages(it, files));
}

/// Puts in the usage of `--help`, since the generator's own leaves out the values of options.
fn with_synopsis(page: &str, command: &Command) -> String {
    let mut synopsis = Roff::new();
    synopsis.control("SH", ["SYNOPSIS"]).control("nf", []);
    for line in command.clone().render_usage().to_string().trim_start_matches("Usage:").lines() {
        synopsis.text([roman(line.trim())]);
    }
    let (start, end) = (page.find(".SH SYNOPSIS").unwrap(), page.find(".SH DESCRIPTION").unwrap());
    [&page[..start], &synopsis.control("fi", []).to_roff(), &page[end..]].concat()
}

/// Leaves out what mandoc objects to: blanks at the end of a line, and a line break beside an empty line.
fn tidy(page: &str) -> String {
    let lines: String = page.lines().map(|line| line.trim_end().to_owned() + "\n").collect();
    lines.replace(".br\n\n.br\n", ".sp\n")
}

#[test]
fn the_pages_and_scripts_pass_their_linters() {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files() {
        let path = directory.path().join(name.rsplit('/').next().unwrap());
        std::fs::write(&path, text).unwrap();
        let (linter, options): (_, &[&str]) = match name.rsplit('.').next() {
            Some("1") => ("mandoc", &["-Tlint", "-Wwarning"]),
            Some("bash") => ("bash", &["-n"]),
            Some("fish") => ("fish", &["--no-config", "-n"]),
            _ => ("zsh", &["-n"]),
        };
        let verdict = weir_rig::command(linter).args(options).arg(path).env("HOME", directory.path()).output().unwrap();
        assert!(
            verdict.status.success(),
            "{name}: {}",
            String::from_utf8_lossy(&[verdict.stdout, verdict.stderr].concat())
        );
    }
}
