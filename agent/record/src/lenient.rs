//! Rewrites lenient JSON as standard JSON, piece by piece. Lines keep their numbers; what cannot be mended is passed
//! on, for the strict reader to name.

use std::fmt::Write;

use weir_expr::json::MAX_DEPTH;

/// No unquoted name or number is this long.
const LONGEST_WORD: usize = 4096;

#[derive(Default)]
pub struct Mender {
    state: State,
    /// For each open bracket, whether it is an object's.
    open: Vec<bool>,
    /// The last character that was neither space nor comment.
    last: char,
    /// A comma waits to see whether a closing bracket follows.
    has_comma: bool,
    word: String,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Between,
    Word,
    Quoted(char),
    Escape(char),
    Slash,
    LineComment,
    BlockComment {
        after_star: bool,
    },
}

impl Mender {
    pub fn mend(&mut self, piece: &str, is_last: bool, out: &mut String) {
        for letter in piece.chars() {
            self.state = self.take(letter, out);
        }
        if is_last {
            self.end_word(out);
            // The strict reader then refuses a comment that never ends, which may have swallowed records.
            out.extend(matches!(self.state, State::Slash | State::BlockComment { .. }).then_some('/'));
        }
    }

    fn take(&mut self, letter: char, out: &mut String) -> State {
        match (self.state, letter) {
            (State::Between, _) => return self.between(letter, out),
            (State::Word, _) if is_in_word(letter) && self.word.len() < LONGEST_WORD => self.word.push(letter),
            (State::Word, _) => {
                self.end_word(out);
                return self.between(letter, out);
            }
            (State::Quoted(quote), _) if letter == quote => {
                out.push('"');
                return State::Between;
            }
            (State::Quoted(quote), '\\') => return State::Escape(quote),
            (State::Quoted(_), '"' | '\0'..' ') => _ = write!(out, "\\u{:04x}", u32::from(letter)),
            (State::Quoted(_), _) => out.push(letter),
            (State::Escape(quote), _) => {
                out.extend((letter != '\'').then_some('\\').into_iter().chain([letter]));
                return State::Quoted(quote);
            }
            (State::Slash, '/') => return State::LineComment,
            (State::Slash, '*') => return State::BlockComment { after_star: false },
            (State::Slash, _) => {
                out.push('/');
                return self.between(letter, out);
            }
            (State::LineComment, '\n' | '\r') => return self.between(letter, out),
            (State::LineComment, _) => {}
            (State::BlockComment { after_star: true }, '/') => return self.between(' ', out),
            (State::BlockComment { .. }, _) => {
                out.extend((letter == '\n').then_some(letter));
                return State::BlockComment { after_star: letter == '*' };
            }
        }
        self.state
    }

    fn between(&mut self, letter: char, out: &mut String) -> State {
        match letter {
            '/' => return State::Slash,
            '#' => return State::LineComment,
            ' ' | '\t' | '\r' | '\n' => {
                out.push(letter);
                return State::Between;
            }
            _ => {}
        }
        if std::mem::take(&mut self.has_comma) && !matches!(letter, ']' | '}') {
            out.push(',');
        }
        if is_in_word(letter) {
            self.word.push(letter);
            return State::Word;
        }
        let last = std::mem::replace(&mut self.last, letter);
        match letter {
            '"' | '\'' => {
                out.push('"');
                return State::Quoted(letter);
            }
            ',' => {
                out.extend((matches!(last, ',' | '[') && self.open.last() == Some(&false)).then_some("null"));
                self.has_comma = true;
                return State::Between;
            }
            '[' | '{' if self.open.len() <= 2 * MAX_DEPTH => self.open.push(letter == '{'),
            ']' | '}' => _ = self.open.pop(),
            _ => {}
        }
        out.push(letter);
        State::Between
    }

    fn end_word(&mut self, out: &mut String) {
        let word = self.word.as_str();
        let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
        if !word.is_empty() && matches!(self.last, '{' | ',') && self.open.last() == Some(&true) {
            out.extend(["\"", word, "\""]);
        } else if unsigned.starts_with(|first: char| first.is_ascii_digit()) {
            let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
            let digits = mantissa.trim_start_matches('0');
            out.extend(word.starts_with('-').then_some('-'));
            out.extend((digits.is_empty() || digits.starts_with('.')).then_some('0'));
            out.extend([digits, if digits.ends_with('.') { "0" } else { "" }, exponent]);
        } else {
            out.push_str(word);
        }
        self.last = 'a';
        self.word.clear();
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$' | '@' | '.' | '+' | '-')
}
