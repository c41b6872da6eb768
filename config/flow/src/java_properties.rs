//! The syntax of an entry in a Java properties file.

pub const SPACES: [char; 3] = [' ', '\t', '\x0c'];

pub fn ends_in_escape(text: &str) -> bool {
    text.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

/// The key and the value of an entry, both still escaped.
pub fn split(entry: &str) -> (&str, &str) {
    let mut marks = entry.match_indices(|mark| SPACES.contains(&mark) || mark == '=' || mark == ':');
    let end = marks.find(|&(at, _)| !ends_in_escape(&entry[..at])).map_or(entry.len(), |(at, _)| at);
    let rest = entry[end..].trim_start_matches(SPACES);
    let value = rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(SPACES);
    let trimmed = value.trim_end_matches(SPACES);
    (&entry[..end], value.get(..trimmed.len() + usize::from(ends_in_escape(trimmed))).unwrap_or(trimmed))
}

/// As in NiFi, a backslash before an ordinary letter stays, which keeps most Windows paths whole.
/// There is no text if a `\u` lacks its four digits.
pub fn unescape(text: &str) -> Option<String> {
    let (mut units, mut chars) = (Vec::with_capacity(text.len()), text.chars());
    while let Some(next) = chars.next() {
        let rest = chars.as_str();
        let meant = match (next, rest.chars().next()) {
            ('\\', Some('u')) => {
                let unit = rest.get(1..5).and_then(|digits| u16::from_str_radix(digits, 16).ok());
                units.push(unit?);
                chars.nth(4);
                continue;
            }
            ('\\', Some('n')) => Some('\n'),
            ('\\', Some('r')) => Some('\r'),
            ('\\', Some('t')) => Some('\t'),
            ('\\', Some('f')) => Some('\x0c'),
            ('\\', Some(mark)) if !mark.is_alphanumeric() => Some(mark),
            _ => None,
        };
        if meant.is_some() {
            chars.next();
        }
        units.extend_from_slice(meant.unwrap_or(next).encode_utf16(&mut [0; 2]));
    }
    Some(String::from_utf16_lossy(&units))
}
