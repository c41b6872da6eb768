//! The terminal, to which only changed lines are sent.

use std::io::{self, Read, Write};

use rustix::termios::{self, LocalModes, OptionalActions, Termios};
use tokio::sync::mpsc;

/// The alternate screen, without a cursor, and without wrapping, so that wide characters cannot push a line down.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";
const CONTROL_C: u8 = 3;

/// Gives the terminal back as it was when dropped.
pub struct Screen {
    modes: Option<Termios>,
    /// `None` when the terminal may show anything.
    shown: Option<Vec<String>>,
}

/// Columns and rows. A serial line knows neither.
pub fn size() -> (usize, usize) {
    let size = termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}

impl Screen {
    /// Also returns what tells that the user wants to quit.
    pub fn open() -> io::Result<(Self, mpsc::Receiver<()>)> {
        let (screen, (quit, wish)) =
            (Self { modes: termios::tcgetattr(io::stdin()).ok(), shown: None }, mpsc::channel(1));
        if let Some(mut modes) = screen.modes.clone() {
            modes.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG);
            termios::tcsetattr(io::stdin(), OptionalActions::Now, &modes)?;
            std::thread::spawn(move || {
                io::stdin().lock().bytes().map_while(Result::ok).find(|key| matches!(*key, b'q' | b'Q' | CONTROL_C));
                quit.blocking_send(())
            });
        }
        send(ENTER)?;
        Ok((screen, wish))
    }

    pub fn forget(&mut self) {
        self.shown = None;
    }

    pub fn show(&mut self, lines: Vec<String>) -> io::Result<()> {
        let changes = changes(self.shown.as_deref(), &lines);
        self.shown = Some(lines);
        send(&changes)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        drop(send(LEAVE));
        if let Some(modes) = &self.modes {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, modes);
        }
    }
}

fn send(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}

fn changes(shown: Option<&[String]>, lines: &[String]) -> String {
    let mut changes = String::from(if shown.is_none() { "\x1b[2J" } else { "" });
    let shown = shown.unwrap_or_default();
    for row in 0..shown.len().max(lines.len()) {
        let [old, new] = [shown, lines].map(|lines| lines.get(row).map_or("", String::as_str));
        if old != new {
            // Erased first: after a full line, the erasure would take its last character.
            changes += &format!("\x1b[{}H\x1b[K{new}", row + 1);
        }
    }
    changes
}

#[test]
fn only_changed_lines_are_sent() {
    let [old, new] =
        [&["a", "b", "c"][..], &["a", "B"]].map(|lines| Vec::from_iter(lines.iter().map(|it| it.to_string())));
    assert_eq!(changes(Some(&old), &old), "");
    assert_eq!(changes(Some(&old), &new), "\x1b[2H\x1b[KB\x1b[3H\x1b[K");
    assert_eq!(changes(None, &new), "\x1b[2J\x1b[1H\x1b[Ka\x1b[2H\x1b[KB");
}
