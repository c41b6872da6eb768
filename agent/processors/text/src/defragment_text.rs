mod borders;

use std::collections::BTreeMap;
use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::time::Instant;

use weir_api::prelude::*;
use weir_pieces::fragments::spell_id;
use weir_pieces::{Draft, Reader};

use self::borders::Borders;

const OFFSET: &str = "TextFragmentAttribute.offset";
const BATCH_ITEMS: usize = 256;

/// Joins and cuts pieces of text so that each item holds only whole messages, such as log entries of several lines.
///
/// All up to the last match of the pattern goes on, and the rest waits for the next piece with the same
/// `absolute.path`. A match must lie within one piece, and in a piece of over 1 MiB it may have 32 KiB. What waits
/// stays in the queue, so a restart neither loses nor repeats it.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "Whole messages.")]
#[route(failure, "Text that waited too long or grew too large, and the text on both sides of a gap in the offsets.")]
#[writes("TextFragmentAttribute.offset", "If the pieces have it: where the text starts in its file.")]
#[writes(
    "filename",
    "If the pieces have TailFile's `TextFragmentAttribute`s: the file's name with the range of bytes."
)]
pub struct DefragmentText {
    /// What marks a message.
    #[property]
    pattern: Regex,
    /// Where in a message that is.
    #[property(default = "Start of Message")]
    pattern_location: Location,
    /// How long text may wait. Then it goes to `success` if the pattern starts a message, and else to `failure`.
    #[property(default = "10 min")]
    max_buffer_age: Duration,
    /// How much text may wait.
    #[property]
    max_buffer_size: Option<Size>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Location {
    /// The match ends a message.
    #[choice(name = "End of Message")]
    End,
    /// The match starts a message.
    #[choice(name = "Start of Message")]
    Start,
}

impl Build for DefragmentText {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let borders = Borders::new(self.pattern.clone(), self.pattern_location);
        Ok(Task::worker(Joiner {
            settings: self,
            state: setup.state(),
            contents: setup.contents(),
            waiting: BTreeMap::new(),
            borders,
        }))
    }
}

struct Joiner {
    settings: DefragmentText,
    /// For each held piece whose start has gone on, by its id, how many bytes that were.
    state: State,
    contents: Contents,
    waiting: BTreeMap<String, Buffer>,
    borders: Borders,
}

struct Buffer {
    /// The item to be, while there is text for it.
    output: Option<Item>,
    offset: Option<u64>,
    since: Instant,
    text: Draft,
    held: Vec<Held>,
    /// The key in the state, if the first piece has one.
    key: Option<[u8; 36]>,
}

impl Buffer {
    async fn append(&mut self, piece: &Item, range: Range<u64>, contents: &Contents) -> Result<()> {
        if self.output.is_none() && !range.is_empty() {
            (self.output, self.offset, self.since) = (Some(piece.child()), offset(piece, range.start), Instant::now());
        }
        if let Some(bytes) = piece.bytes() {
            return self.text.push(&bytes[range.start as usize..range.end as usize]);
        }
        let (mut text, content) = (std::mem::replace(&mut self.text, Draft::new(contents.clone())), piece.content());
        let copy = move || -> Result<Draft> {
            let mut reader = Reader::Large(content.seekable()?);
            reader.seek(SeekFrom::Start(range.start))?;
            text.copy(&mut reader, range.end - range.start).map(|()| text)
        };
        self.text = blocking(copy).await?;
        Ok(())
    }

    fn flush(&mut self, route: Route, state: &State, session: &mut Session) -> Result<()> {
        let Some(mut output) = self.output.take() else { return Ok(()) };
        self.text.finish(&mut output)?;
        if let Some(offset) = self.offset {
            output.set(OFFSET, itoa::Buffer::new().format(offset));
            let names =
                output.get("TextFragmentAttribute.base_name").zip(output.get("TextFragmentAttribute.post_name"));
            let last = offset.saturating_add(output.len() - 1);
            if let Some(name) = names.map(|(stem, extension)| format!("{stem}.{offset}-{last}.{extension}")) {
                output.set("filename", name);
            }
        }
        session.send(output, route);
        self.held.drain(..).for_each(|held| session.consume(held));
        if let Some(key) = self.key.take() {
            state.remove(&String::from_utf8_lossy(&key));
        }
        Ok(())
    }
}

fn offset(piece: &Item, start: u64) -> Option<u64> {
    piece.get(OFFSET)?.parse::<u64>().ok()?.checked_add(start)
}

impl Joiner {
    async fn last_border(&mut self, piece: &Item) -> Result<Option<u64>> {
        if let Some(bytes) = piece.bytes() {
            return self.borders.last_in(bytes);
        }
        let (mut borders, content) = (self.borders.clone(), piece.content());
        blocking(move || borders.last_in_stream(&mut content.reader()?)).await
    }

    async fn add(&mut self, piece: Item, session: &mut Session) -> Result<()> {
        let mut id = [0; 36];
        let key = spell_id(&piece, &mut id);
        let passed = self.state.get::<u64>(key)?;
        // A piece that was cut before a restart has no border after that cut.
        let border = match self.last_border(&piece).await {
            Ok(border) => passed.or(border),
            Err(error) => {
                session.fail(piece, error);
                return Ok(());
            }
        };
        let source = piece.stored_attributes().get("absolute.path").unwrap_or_default();
        if !self.waiting.contains_key(source) {
            let (text, (output, offset, held, key)) = (Draft::new(self.contents.clone()), Default::default());
            self.waiting.insert(source.to_owned(), Buffer { output, offset, since: Instant::now(), text, held, key });
        }
        let buffer = self.waiting.get_mut(source).expect("it was just added");
        let expected = buffer.offset.map(|offset| offset.saturating_add(buffer.text.len()));
        if passed.is_none() && buffer.output.is_some() && expected != offset(&piece, 0) {
            buffer.flush(DefragmentText::FAILURE, &self.state, session)?;
            session.fail(piece, Error::invalid("the offset does not follow that of the text before"));
            return Ok(());
        }
        if let Some(border) = border {
            buffer.append(&piece, 0..if passed.is_some() { 0 } else { border }, &self.contents).await?;
            buffer.flush(DefragmentText::SUCCESS, &self.state, session)?;
        }
        let start = border.unwrap_or(0).min(piece.len());
        if start == piece.len() {
            session.consume(piece);
            return Ok(());
        }
        buffer.append(&piece, start..piece.len(), &self.contents).await?;
        if start > 0 {
            self.state.set(key, &start);
            buffer.key = Some(id);
        }
        buffer.held.push(session.hold(piece));
        if self.settings.max_buffer_size.is_some_and(|largest| buffer.text.len() > largest.0) {
            buffer.flush(DefragmentText::FAILURE, &self.state, session)?;
        }
        Ok(())
    }
}

impl Worker for Joiner {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        let pieces = session.take(BATCH_ITEMS);
        let is_flushing = pieces.is_empty() && session.should_flush();
        for piece in pieces {
            self.add(piece, session).await?;
        }
        let is_whole = self.settings.pattern_location == Location::Start;
        let route = if is_whole { DefragmentText::SUCCESS } else { DefragmentText::FAILURE };
        for buffer in self.waiting.values_mut() {
            if is_flushing || buffer.since.elapsed() >= self.settings.max_buffer_age {
                buffer.flush(route, &self.state, session)?;
            }
        }
        self.waiting.retain(|_, buffer| buffer.output.is_some());
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        self.waiting.values().map(|buffer| buffer.since).min()?.checked_add(self.settings.max_buffer_age)
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    fn rig() -> Rig {
        Rig::new(DefragmentText::DESCRIPTOR).set("Pattern", r"<\d>")
    }

    #[test]
    fn a_restart_neither_loses_nor_repeats_text() {
        let mut running = rig().input("<1>a").input("b<2>c<3>d").input("e").start();
        running.wait_for("success", 1);
        running.restart();
        running.feed("f<4>");
        running.wait_until("the second message", |it| it.outputs().texts("success").concat().ends_with('f'));
        assert_eq!(running.outputs().texts("success"), ["<1>ab<2>c", "<3>def"]);
    }

    #[test]
    fn a_large_piece_is_cut_at_its_last_match() {
        let first = "x".repeat((1 << 20) - 1);
        let rig = rig().set("Pattern", r"^x|<\d>").input(format!("{first}<1>{}", "x".repeat(1_200_000))).input("<2>");
        let out = rig.start().wait_for("success", 2);
        assert!(out.on("success").iter().map(|it| it.content.len()).eq([first.len(), 1_200_003]));
    }

    #[test]
    fn old_or_large_text_goes_on() {
        let aged = || rig().set("Max Buffer Age", "10 ms").input("a<1>b");
        assert_eq!(aged().start().wait_for("success", 2).texts("success"), ["a", "<1>b"]);
        let ending = aged().set("Pattern Location", "End of Message").start();
        assert_eq!(ending.wait_for("failure", 1).texts("failure"), ["b"]);
        let large = rig().set("Max Buffer Size", "3 B").input("ab").input("cd").start();
        assert_eq!(large.wait_for("failure", 1).texts("failure"), ["abcd"]);
    }

    #[test]
    fn offsets_name_the_output_and_show_gaps() {
        let piece = |rig: Rig, (text, offset)| {
            let names = [("TextFragmentAttribute.base_name", "f"), ("TextFragmentAttribute.post_name", "log")];
            rig.input_with(text, &[names[0], names[1], (OFFSET, offset)])
        };
        let running = [("<1>a", "10"), ("b<2>", "14"), ("late", "99")].into_iter().fold(rig(), piece).start();
        assert_eq!(running.wait_for("success", 1).one("success").attribute("filename"), "f.10-14.log");
        assert_eq!(running.wait_for("failure", 2).texts("failure"), ["<2>", "late"]);
    }
}
