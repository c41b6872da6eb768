//! Reads the entries of a copybook.

use std::iter::Peekable;

pub type Parsed<T> = Result<T, String>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Usage {
    #[default]
    Display,
    National,
    Binary,
    Packed,
    /// Of this many bytes.
    Float(usize),
}

#[derive(Clone, Copy, Default)]
pub struct Sign {
    pub is_leading: bool,
    pub is_separate: bool,
}

#[derive(Default)]
pub struct Entry {
    pub line: usize,
    pub level: usize,
    /// `None` for FILLER.
    pub name: Option<String>,
    pub picture: Option<String>,
    pub usage: Option<Usage>,
    pub sign: Option<Sign>,
    /// The least and the most.
    pub occurs: Option<(usize, usize)>,
    /// A field's name, then those of groups that it is in.
    pub depends_on: Vec<String>,
    pub redefines: Option<String>,
    pub is_aligned: bool,
}

/// In the fixed form, columns 1 to 6 and those after 72 are for numbering, and column 7 marks comments.
fn is_fixed(line: &str) -> bool {
    let numbering = || line.chars().take(6);
    match line.chars().nth(6) {
        Some('*' | '/') => true,
        None | Some(' ' | '-' | 'D' | 'd') => {
            numbering().all(|it| it == ' ') || numbering().all(|it| it.is_ascii_alphanumeric())
        }
        Some(_) => false,
    }
}

/// Each word with its line. The period that ends an entry is a word of its own.
fn words(text: &str) -> Vec<(usize, String)> {
    let has_columns = text.lines().all(|line| line.trim().is_empty() || is_fixed(line));
    let mut words: Vec<(usize, String)> = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let mark = line.chars().nth(6).filter(|_| has_columns).unwrap_or(' ');
        let code: String = if has_columns { line.chars().take(72).skip(7).collect() } else { line.into() };
        let mut rest = code.trim_start();
        if !matches!(mark, ' ' | '-') || !has_columns && rest.starts_with('*') {
            continue;
        }
        let mut continues = mark == '-';
        while !rest.is_empty() && !rest.starts_with("*>") {
            let mut quote = None;
            let is_gap = |letter: char| {
                if quote.is_none_or(|quote| quote == letter) && matches!(letter, '\'' | '"') {
                    quote = quote.xor(Some(letter));
                }
                quote.is_none() && letter.is_whitespace()
            };
            let (word, after) = rest.split_at(rest.find(is_gap).unwrap_or(rest.len()));
            let bare = word.strip_suffix(['.', ',', ';']).unwrap_or(word);
            match words.last_mut().filter(|_| std::mem::take(&mut continues)) {
                Some((_, last)) => last.push_str(bare),
                None if bare.is_empty() || matches!(bare, "EJECT" | "SKIP1" | "SKIP2" | "SKIP3") => {}
                None => words.push((number, bare.into())),
            }
            if word.ends_with('.') {
                words.push((number, ".".into()));
            }
            rest = after.trim_start();
        }
    }
    words
}

/// All but those of levels 66 and 88, which take no room.
pub fn entries(text: &str) -> Parsed<Vec<Entry>> {
    let mut entries = Vec::new();
    for sentence in words(text.trim_end_matches('\x1a')).split_inclusive(|(_, word)| word == ".") {
        let line = sentence[0].0;
        let mut clauses =
            Clauses(sentence.iter().map(|(_, word)| word.as_str()).collect::<Vec<_>>().into_iter().peekable());
        let entry = clauses.entry().map_err(|cause| format!("line {line}: {cause}"))?;
        entries.extend(entry.map(|entry| Entry { line, ..entry }));
    }
    Ok(entries)
}

fn usage(word: &str) -> Option<Usage> {
    Some(match word.replace("COMPUTATIONAL", "COMP").as_str() {
        "DISPLAY" => Usage::Display,
        "NATIONAL" => Usage::National,
        "COMP" | "COMP-4" | "COMP-5" | "BINARY" => Usage::Binary,
        "COMP-3" | "PACKED-DECIMAL" => Usage::Packed,
        "COMP-1" => Usage::Float(4),
        "COMP-2" => Usage::Float(8),
        _ => return None,
    })
}

fn starts_clause(word: &str) -> bool {
    #[rustfmt::skip]
    const WORDS: [&str; 21] = [
        ".", "PIC", "PICTURE", "USAGE", "SIGN", "LEADING", "TRAILING", "OCCURS", "DEPENDING", "REDEFINES", "VALUE", "VALUES",
        "SYNC", "SYNCHRONIZED", "JUST", "JUSTIFIED", "BLANK", "INDEXED", "ASCENDING", "DESCENDING", "GLOBAL",
    ];
    let word = word.to_ascii_uppercase();
    WORDS.contains(&word.as_str()) || usage(&word).is_some()
}

struct Clauses<'a>(Peekable<std::vec::IntoIter<&'a str>>);

impl<'a> Clauses<'a> {
    fn take(&mut self, words: &[&str]) -> bool {
        self.0.next_if(|next| words.iter().any(|word| word.eq_ignore_ascii_case(next))).is_some()
    }

    fn word(&mut self) -> Parsed<&'a str> {
        self.0.next().ok_or_else(|| "the entry does not end with a period".into())
    }

    fn number(&mut self) -> Parsed<usize> {
        let word = self.word()?;
        word.parse().map_err(|_| format!("`{word}` stands where a number should be"))
    }

    fn entry(&mut self) -> Parsed<Option<Entry>> {
        if self.take(&["."]) {
            return Ok(None);
        }
        let level = match self.number()? {
            66 | 88 => return Ok(None),
            77 => 1,
            level @ 1..=49 => level,
            level => return Err(format!("there is no level {level}")),
        };
        let mut entry = Entry { level, ..Entry::default() };
        if !self.take(&["FILLER"]) {
            entry.name = self.0.next_if(|word| !starts_clause(word)).map(str::to_owned);
        }
        while !self.take(&["."]) {
            self.clause(&mut entry)?;
        }
        Ok(Some(entry))
    }

    fn clause(&mut self, entry: &mut Entry) -> Parsed<()> {
        let word = self.word()?.to_ascii_uppercase();
        self.take(&["IS", "ARE", "ON"]);
        match word.as_str() {
            "PIC" | "PICTURE" => entry.picture = Some(self.word()?.to_ascii_uppercase()),
            "REDEFINES" => entry.redefines = Some(self.word()?.into()),
            "LEADING" | "TRAILING" => {
                entry.sign = Some(Sign { is_leading: word == "LEADING", is_separate: self.take(&["SEPARATE"]) })
            }
            "OCCURS" => {
                let first = self.number()?;
                entry.occurs = Some(if self.take(&["TO"]) { (first, self.number()?) } else { (0, first) });
            }
            "DEPENDING" => {
                while entry.depends_on.is_empty() || self.take(&["OF", "IN"]) {
                    entry.depends_on.push(self.word()?.into());
                }
            }
            "SYNC" | "SYNCHRONIZED" => entry.is_aligned = true,
            "VALUE" | "VALUES" => {
                self.take(&["ALL"]);
                self.word()?;
            }
            // A number is the level of the next entry, after a forgotten period.
            "INDEXED" | "ASCENDING" | "DESCENDING" => {
                while self.0.next_if(|word| !starts_clause(word) && word.parse::<u8>().is_err()).is_some() {}
            }
            "USAGE" | "SIGN" | "CHARACTER" | "TIMES" | "JUST" | "JUSTIFIED" | "LEFT" | "RIGHT" | "BLANK" | "WHEN"
            | "ZERO" | "ZEROS" | "ZEROES" | "GLOBAL" | "EXTERNAL" => {}
            _ => {
                entry.usage =
                    Some(usage(&word).ok_or_else(|| format!("`{word}` is no known clause, or a period is missing"))?)
            }
        }
        Ok(())
    }
}
