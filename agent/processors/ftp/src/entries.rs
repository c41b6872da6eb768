//! The lines of a directory listing, and the times and addresses in replies.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use weir_remote::{Facts, Kind, RemoteFile};

pub const TIME_FORMAT: &str = "%Y%m%d%H%M%S";

/// Milliseconds since 1970, from the UTC time of RFC 3659. Fractions are dropped, since not every command gives them.
pub fn time(text: &str) -> Option<i64> {
    Some(Offset::UTC.to_timestamp(DateTime::strptime(TIME_FORMAT, text.get(..14)?).ok()?).ok()?.as_millisecond())
}

/// A line of `MLSD`: `type=file;size=3;modify=20240203040506; name`.
pub fn machine_line(line: &str) -> Option<RemoteFile> {
    let (facts, name) = line.split_once(' ')?;
    let mut file = RemoteFile { name: name.into(), ..Default::default() };
    for (key, value) in facts.split(';').filter_map(|fact| fact.split_once('=')) {
        match &*key.to_ascii_lowercase() {
            "type" => {
                file.facts.kind = match &*value.to_ascii_lowercase() {
                    "file" => Kind::File,
                    "dir" => Kind::Directory,
                    "cdir" | "pdir" => return Some(RemoteFile { name: ".".into(), ..Default::default() }),
                    other if other.contains("link") => Kind::Link,
                    _ => Kind::Other,
                }
            }
            "size" => file.facts.size = value.parse().ok()?,
            "modify" => file.facts.modified = time(value)?,
            "unix.mode" => file.mode = u32::from_str_radix(value, 8).ok(),
            "unix.owner" | "unix.uid" => file.owner = Some(value.into()),
            "unix.group" | "unix.gid" => file.group = Some(value.into()),
            _ => {}
        }
    }
    Some(file)
}

/// A line of `LIST`, in the style of Unix or of Windows. Its time is left out: it has no zone, and no year or no hour.
pub fn human_line(line: &str) -> Option<RemoteFile> {
    let mut words = Vec::new();
    let mut rest = line;
    // Each word, and all that follows the space after it.
    while let Some((word, after)) = rest.trim_start().split_once(' ').filter(|_| words.len() < 9) {
        words.push((word, after));
        rest = after;
    }
    let first = words.first()?.0;
    if first.starts_with(|letter: char| letter.is_ascii_digit()) {
        let (size, name) = *words.get(2)?;
        let (kind, size) = if size == "<DIR>" { (Kind::Directory, 0) } else { (Kind::File, size.parse().ok()?) };
        let facts = Facts { kind, size, modified: 0 };
        return Some(RemoteFile { name: name.trim_start().into(), facts, ..Default::default() });
    }
    let kind = match first.bytes().next()? {
        b'-' => Kind::File,
        b'd' => Kind::Directory,
        b'l' => Kind::Link,
        _ => Kind::Other,
    };
    let is_number = |place: usize| words.get(place).is_some_and(|(word, _)| word.parse::<u64>().is_ok());
    // The month stands between the size and the day. Some servers leave out the group.
    let month = (4..words.len()).find(|&place| is_number(place - 1) && !is_number(place) && is_number(place + 1))?;
    let name = words.get(month + 2)?.1;
    Some(RemoteFile {
        name: name.split_once(" -> ").filter(|_| kind == Kind::Link).map_or(name, |(name, _)| name).into(),
        facts: Facts { kind, size: words[month - 1].0.parse().ok()?, modified: 0 },
        mode: Some(first.get(1..10)?.bytes().fold(0, |mode, letter| mode << 1 | u32::from(!b"-ST".contains(&letter)))),
        owner: Some(words[2].0.into()),
        group: (month > 4).then(|| words[3].0.into()),
    })
}

/// The port in the reply to `EPSV`, `(|||6446|)`, or to `PASV`, `(127,0,0,1,25,46)`.
pub fn passive_port(message: &str, is_extended: bool) -> Option<u16> {
    let mut numbers = message.rsplit(|letter: char| !letter.is_ascii_digit()).filter(|word| !word.is_empty());
    if is_extended {
        return numbers.next()?.parse().ok();
    }
    Some(u16::from_le_bytes([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?]))
}

/// The path in the reply to `PWD`.
pub fn quoted_path(message: &str) -> Option<String> {
    Some(message.split_once('"')?.1.rsplit_once('"')?.0.replace("\"\"", "\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_listings_of_other_servers() {
        let brief = |file: Option<RemoteFile>| file.map(|file| (file.name, file.facts.kind, file.facts.size));
        for (line, name, kind, size) in [
            ("-rw-r--r--    1 0        0              12 Jan 04 18:05  a b.txt", " a b.txt", Kind::File, 12),
            ("-rw-r--r-- 1 ftp 7 Feb  3  2020 1 Jan 2", "1 Jan 2", Kind::File, 7),
            ("lrwxrwxrwx 1 me us 4 Feb  3  2020 now -> 2020", "now", Kind::Link, 4),
            ("02-03-24  04:05AM       <DIR>          My Files", "My Files", Kind::Directory, 0),
            ("02-03-24  04:05AM                 1234 a.csv", "a.csv", Kind::File, 1234),
        ] {
            assert_eq!(brief(human_line(line)), Some((name.into(), kind, size)), "{line}");
        }
        assert_eq!(human_line("total 12"), None);
        let file = machine_line("Type=file;Size=3;Modify=19700101000002.5;UNIX.mode=0640; a; b").unwrap();
        assert_eq!((&*file.name, file.facts.size, file.facts.modified, file.mode), ("a; b", 3, 2000, Some(0o640)));
        assert_eq!(passive_port("Entering Passive Mode (10,0,0,1,25,46).", false), Some(6446));
    }
}
