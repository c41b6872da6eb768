//! The words and marks of X.680.

pub type Parsed<T> = Result<T, String>;

#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, rest: text }
    }

    fn skip_comments(&mut self) {
        loop {
            self.rest = self.rest.trim_start();
            if let Some(comment) = self.rest.strip_prefix("--") {
                // It ends with the line or at two more hyphens. A ruler of hyphens may have an odd number.
                let line = &comment[..comment.find(['\n', '\r']).unwrap_or(comment.len())];
                self.rest = line.find("--").map_or(&comment[line.len()..], |end| &comment[end + 2..]);
                self.rest =
                    self.rest.strip_prefix('-').filter(|rest| rest.starts_with(['\n', '\r'])).unwrap_or(self.rest);
            } else if self.rest.starts_with("/*") {
                let (bytes, mut depth, mut at) = (self.rest.as_bytes(), 1, 2);
                while depth > 0 && at < bytes.len() {
                    (depth, at) = match bytes[at..] {
                        [b'/', b'*', ..] => (depth + 1, at + 2),
                        [b'*', b'/', ..] => (depth - 1, at + 2),
                        _ => (depth, at + 1),
                    };
                }
                self.rest = &self.rest[at..];
            } else {
                return;
            }
        }
    }

    /// It is empty at the end.
    pub fn peek(&mut self) -> &'a str {
        self.skip_comments();
        let (rest, bytes) = (self.rest, self.rest.as_bytes());
        let is_in_word = |at: usize| match bytes[at..] {
            [b'-', next, ..] => next.is_ascii_alphanumeric(),
            [letter, ..] => letter.is_ascii_alphanumeric() || letter == b'_',
            [] => false,
        };
        let length = match *bytes {
            [b':', b':', b'=', ..] | [b'.', b'.', b'.', ..] => 3,
            [quote @ (b'"' | b'\''), ..] => rest[1..].find(char::from(quote)).map_or(rest.len(), |end| end + 2),
            _ if is_in_word(0) => (1..bytes.len()).find(|&at| !is_in_word(at)).unwrap_or(bytes.len()),
            _ => rest.chars().next().map_or(0, char::len_utf8),
        };
        &rest[..length]
    }

    pub fn next(&mut self) -> Parsed<&'a str> {
        let token = self.peek();
        self.rest = &self.rest[token.len()..];
        if token.is_empty() { Err(self.wanted("more")) } else { Ok(token) }
    }

    pub fn take(&mut self, token: &str) -> bool {
        self.peek() == token && self.next().is_ok()
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.take(token) { Ok(()) } else { Err(self.wanted(&format!("`{token}`"))) }
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        if self.peek().starts_with(char::is_alphabetic) { self.next() } else { Err(self.wanted("a name")) }
    }

    pub fn wanted(&mut self, what: &str) -> String {
        let found = self.peek();
        let line = self.text[..self.text.len() - self.rest.len()].matches('\n').count() + 1;
        match found {
            "" => format!("the text ends where {what} should be"),
            _ => format!("line {line} has `{found:.40}` where {what} should be"),
        }
    }

    /// Passes over a bracket of this kind and all in it, if one comes next.
    pub fn skip_bracket(&mut self, open: &str) -> Parsed<bool> {
        let mut depth = usize::from(self.take(open));
        let has_one = depth > 0;
        while depth > 0 {
            match self.next()? {
                "{" | "(" => depth += 1,
                "}" | ")" => depth -= 1,
                _ => {}
            }
        }
        Ok(has_one)
    }
}
