//! Finds the values at plain paths in JSON that is too large to hold.

use std::io::Read;

use weir_api::WHOLE_CONTENT_LIMIT;
use weir_api::prelude::*;
use weir_expr::json::{Key, MAX_DEPTH, Reader};

const PIECE: usize = 64 * 1024;
/// What ends this near the end of the window may be a token that was cut in two.
const MARGIN: usize = 16;

/// A path's place in the results, and the rest of its way.
type Way<'a> = (usize, &'a [Key]);

/// Checks the whole content, and gives the JSON text at each path that it has.
pub fn pick(item: &Item, paths: &[Vec<Key>], longest: usize) -> Result<Vec<Option<String>>> {
    let (bytes, text, at, characters_before, held) = Default::default();
    let (input, left, found) = (item.reader()?, item.len(), vec![None; paths.len()]);
    let mut stream = Stream { input, left, bytes, text, at, characters_before, held, longest, found };
    stream.token(|reader| Ok(reader.byte_order_mark()))?;
    stream.value(&paths.iter().map(Vec::as_slice).enumerate().collect::<Vec<_>>(), 0)?;
    stream.token(|reader| {
        reader.skip_spaces();
        if reader.peek().is_some() { Err(reader.expected("the end")) } else { Ok(()) }
    })?;
    Ok(stream.found)
}

pub fn string_too_long(limit: usize) -> Error {
    Error::invalid(format!("the JSON has a string of more than {limit} characters"))
}

struct Stream {
    input: Box<dyn Read + Send>,
    left: u64,
    /// Between pieces, the start of a character that was cut in two.
    bytes: Vec<u8>,
    /// The window.
    text: String,
    at: usize,
    characters_before: u64,
    /// How many wanted values are open. While any is, the window only grows.
    held: usize,
    /// The most characters that a string may have.
    longest: usize,
    found: Vec<Option<String>>,
}

enum Start {
    Array,
    Object,
    Scalar,
    LongString,
}

impl Stream {
    fn value(&mut self, ways: &[Way<'_>], depth: usize) -> Result<()> {
        let is_wanted = ways.iter().any(|(_, keys)| keys.is_empty());
        self.held += usize::from(is_wanted);
        let (from, longest) = (self.at, self.longest);
        let start = self.token(|reader| {
            reader.skip_spaces();
            match reader.peek() {
                Some(b'"') => {
                    let string = reader.string()?;
                    let is_long = string.len() > longest && string.chars().count() > longest;
                    Ok(if is_long { Start::LongString } else { Start::Scalar })
                }
                Some(bracket @ (b'[' | b'{')) => {
                    reader.at += 1;
                    Ok(if bracket == b'[' { Start::Array } else { Start::Object })
                }
                _ => reader.skip().map(|()| Start::Scalar),
            }
        })?;
        match start {
            Start::Scalar => {}
            Start::LongString => return Err(string_too_long(longest)),
            _ if depth == MAX_DEPTH => {
                return Err(Error::invalid(format!("the JSON is nested more than {MAX_DEPTH} deep")));
            }
            _ => self.children(matches!(start, Start::Object), ways, depth)?,
        }
        for (place, _) in ways.iter().filter(|(_, keys)| keys.is_empty()) {
            self.found[*place] = Some(self.text[from..self.at].to_owned());
        }
        self.held -= usize::from(is_wanted);
        Ok(())
    }

    /// Reads from after an opening bracket to after the closing one.
    fn children(&mut self, is_object: bool, ways: &[Way<'_>], depth: usize) -> Result<()> {
        let (mut onward, mut index) = (Vec::new(), 0u64);
        loop {
            let is_closed = self.token(|reader| {
                if reader.punctuation(if is_object { b'}' } else { b']' }) {
                    return Ok(true);
                } else if index > 0 && !reader.punctuation(b',') {
                    return Err(reader.expected("`,` or a closing bracket"));
                }
                reader.skip_spaces();
                let name = if is_object { Some(reader.name()?) } else { None };
                onward.clear();
                for (place, keys) in ways {
                    match keys {
                        [Key::Name(key), rest @ ..] if name.as_deref() == Some(key) => onward.push((*place, rest)),
                        [Key::Index(key), rest @ ..] if !is_object && *key as u64 == index => {
                            onward.push((*place, rest));
                        }
                        _ => {}
                    }
                }
                Ok(false)
            })?;
            if is_closed {
                return Ok(());
            }
            // Of members with the same name, the last counts.
            onward.iter().for_each(|(place, _)| self.found[*place] = None);
            self.value(&onward, depth + 1)?;
            index += 1;
        }
    }

    /// Calls `read` on what comes next, and again with more text for as long as the window may have cut that short.
    #[inline]
    fn token<T>(&mut self, mut read: impl FnMut(&mut Reader<'_>) -> Result<T, weir_expr::Error>) -> Result<T> {
        loop {
            let mut reader = Reader::new(&self.text);
            reader.at = self.at;
            let outcome = read(&mut reader);
            if self.text.len() - reader.at > MARGIN || self.left == 0 {
                self.at = reader.at;
                return outcome.map_err(|error| self.locate(&error));
            }
            self.extend()?;
        }
    }

    #[cold]
    fn locate(&self, error: &weir_expr::Error) -> Error {
        let character = self.characters_before + error.position().unwrap_or_default() as u64;
        Error::invalid(format!("{} (at character {character})", error.message()))
    }

    /// At least doubles what is unread, so that reading a long token anew stays linear.
    #[cold]
    fn extend(&mut self) -> Result<()> {
        if self.held == 0 {
            self.characters_before += self.text[..self.at].chars().count() as u64;
            self.text.drain(..std::mem::take(&mut self.at));
        }
        for _ in 0..=(self.text.len() - self.at) / PIECE {
            if self.left > 0 && self.text.len() as u64 > WHOLE_CONTENT_LIMIT {
                return Err(Error::invalid(format!("a value is larger than {} MB", WHOLE_CONTENT_LIMIT >> 20)));
            }
            let (carried, length) = (self.bytes.len(), self.left.min(PIECE as u64));
            self.bytes.resize(carried + length as usize, 0);
            self.input.read_exact(&mut self.bytes[carried..])?;
            self.left -= length;
            let piece = match str::from_utf8(&self.bytes) {
                Err(cut) if cut.error_len().is_none() && self.left > 0 => {
                    str::from_utf8(&self.bytes[..cut.valid_up_to()])
                }
                whole => whole,
            };
            let piece = piece.map_err(|_| Error::invalid("the content is not UTF-8"))?;
            self.text.push_str(piece);
            self.bytes.drain(..piece.len());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use weir_expr::json::Picker;
    use weir_expr::json_path::JsonPath;

    use super::*;

    #[test]
    fn agrees_with_reading_whole_wherever_a_piece_ends() {
        let paths = ["$.a", "$.a[1].b", "$.c.d", "$.c", "$.e", "$[0]"];
        let paths = paths.map(|path| JsonPath::new(path).unwrap().keys().unwrap());
        let mut picker = Picker::default();
        let places = paths.clone().map(|keys| picker.add(keys));
        let nested = |depth| format!(r#""e":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
        let ends = [
            r#""a" : [-1.5e+10, {"b": "é€😀\ud83d\ude00\n"}, []], "c": {"d": 1}, "c": {"0": null}, "e": false } "#,
            r#""a": [1,]}"#,
            r#""a": {"b": 1,}}"#,
            r#""a": [1 2]}"#,
            r#""a": [1}}"#,
            r#""a": 1.}"#,
            r#""a": "\x"}"#,
            r#""a": tru}"#,
            r#""a" 1}"#,
            r#""a": "é"#,
            r#""a": 1} {}"#,
            &nested(MAX_DEPTH - 1),
            &nested(MAX_DEPTH),
        ];
        for end in ends {
            for shift in 0..end.len().min(110) {
                let text = format!("\u{feff}{{\"pad\":\"{}\",{end}", "x".repeat(PIECE - 13 - shift));
                let mut ranges = Vec::new();
                let whole = picker.pick(&text, &mut ranges).map_err(|error| error.to_string());
                let whole = whole.map(|()| places.map(|place| Some(text[ranges[place].clone()?].to_owned())).to_vec());
                let streamed = pick(&Item::from_bytes(text.as_bytes()), &paths, usize::MAX);
                assert_eq!(streamed.map_err(|error| error.to_string()), whole, "{end} at {shift}");
            }
        }
    }
}
