//! The sets of characters that Java's escapes and properties name.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::Flags;

pub(super) const LINE_TERMINATORS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// Java's name, its usual members, and its members with `UNICODE_CHARACTER_CLASS`.
const POSIX: &[(&str, &str, &str)] = &[
    ("Lower", "a-z", r"\p{Lowercase}"),
    ("Upper", "A-Z", r"\p{Uppercase}"),
    ("ASCII", r"\x00-\x7f", r"\x00-\x7f"),
    ("Alpha", "a-zA-Z", r"\p{Alphabetic}"),
    ("Digit", "0-9", r"\p{Nd}"),
    ("Alnum", "a-zA-Z0-9", r"\p{Alphabetic}\p{Nd}"),
    ("Punct", "[:punct:]", r"\p{P}"),
    ("Graph", "!-~", r"^\p{White_Space}\p{Cc}\p{Cn}"),
    ("Print", " -~", r"^\p{Zl}\p{Zp}\p{Cc}\p{Cn}"),
    ("Blank", r" \t", r"\t\p{Zs}"),
    ("Cntrl", "[:cntrl:]", r"\p{Cc}"),
    ("XDigit", "0-9a-fA-F", r"\p{Nd}\p{Hex_Digit}"),
    ("Space", r" \t-\r", r"\p{White_Space}"),
    ("Word", "a-zA-Z0-9_", r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}"),
];

/// Names that only Java knows.
const JAVA: &[(&str, &str)] = &[
    ("all", r"\x00-\x{10ffff}"),
    ("L1", r"\x00-\xff"),
    ("LD", r"\p{L}\p{Nd}"),
    ("javaAlphabetic", r"\p{Alphabetic}"),
    ("javaDefined", r"^\p{Cn}"),
    ("javaDigit", r"\p{Nd}"),
    ("javaIdeographic", r"\p{Ideographic}"),
    ("javaISOControl", r"\p{Cc}"),
    ("javaJavaIdentifierPart", r"\p{L}\p{Nl}\p{Sc}\p{Pc}\p{Nd}\p{Mc}\p{Mn}\p{Cf}"),
    ("javaJavaIdentifierStart", r"\p{L}\p{Nl}\p{Sc}\p{Pc}"),
    ("javaLetter", r"\p{L}"),
    ("javaLetterOrDigit", r"\p{L}\p{Nd}"),
    ("javaLowerCase", r"\p{Lowercase}"),
    ("javaMirrored", r"\p{Bidi_Mirrored}"),
    ("javaSpaceChar", r"\p{Z}"),
    ("javaTitleCase", r"\p{Lt}"),
    ("javaUnicodeIdentifierPart", r"\p{ID_Continue}"),
    ("javaUnicodeIdentifierStart", r"\p{ID_Start}"),
    ("javaUpperCase", r"\p{Uppercase}"),
    ("javaWhitespace", r"\t-\r\x1c-\x1f[\p{Z}--[\xa0\x{2007}\x{202f}]]"),
];

const BLOCKS: &[(&str, char, char)] = &[
    ("basiclatin", '\0', '\u{7f}'),
    ("latin1supplement", '\u{80}', '\u{ff}'),
    ("latinextendeda", '\u{100}', '\u{17f}'),
    ("latinextendedb", '\u{180}', '\u{24f}'),
    ("combiningdiacriticalmarks", '\u{300}', '\u{36f}'),
    ("greek", '\u{370}', '\u{3ff}'),
    ("cyrillic", '\u{400}', '\u{4ff}'),
    ("armenian", '\u{530}', '\u{58f}'),
    ("hebrew", '\u{590}', '\u{5ff}'),
    ("arabic", '\u{600}', '\u{6ff}'),
    ("devanagari", '\u{900}', '\u{97f}'),
    ("thai", '\u{e00}', '\u{e7f}'),
    ("generalpunctuation", '\u{2000}', '\u{206f}'),
    ("currencysymbols", '\u{20a0}', '\u{20cf}'),
    ("cjksymbolsandpunctuation", '\u{3000}', '\u{303f}'),
    ("hiragana", '\u{3040}', '\u{309f}'),
    ("katakana", '\u{30a0}', '\u{30ff}'),
    ("cjkunifiedideographs", '\u{4e00}', '\u{9fff}'),
    ("hangulsyllables", '\u{ac00}', '\u{d7af}'),
    ("halfwidthandfullwidthforms", '\u{ff00}', '\u{ffef}'),
    ("emoticons", '\u{1f600}', '\u{1f64f}'),
];

fn span(low: char, high: char) -> ClassUnicode {
    ClassUnicode::new([ClassUnicodeRange::new(low, high)])
}

fn of(members: &[char]) -> ClassUnicode {
    ClassUnicode::new(members.iter().map(|&member| ClassUnicodeRange::new(member, member)))
}

/// The set that `members` spells between brackets in the syntax of `regex_syntax`.
fn spelt(members: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(&format!("[{members}]")).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(set)) => Some(set),
        HirKind::Literal(only) => str::from_utf8(&only.0).ok()?.chars().next().map(|only| span(only, only)),
        _ => None,
    }
}

fn posix(name: &str, unicode: bool) -> Option<ClassUnicode> {
    let (_, ascii, wide) = POSIX.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name))?;
    spelt(if unicode { wide } else { ascii })
}

fn with_other_case(mut set: ClassUnicode, flags: Flags) -> ClassUnicode {
    if flags.case_insensitive && (flags.unicode_case || flags.unicode_classes) {
        set.case_fold_simple();
    } else if flags.case_insensitive {
        let mut letters = span('\0', '\x7f');
        letters.intersect(&set);
        letters.case_fold_simple();
        letters.intersect(&span('\0', '\x7f'));
        set.union(&letters);
    }
    set
}

pub(super) fn negated_if(negated: bool, mut set: ClassUnicode) -> ClassUnicode {
    if negated {
        set.negate();
    }
    set
}

pub(super) fn range(low: char, high: char, flags: Flags) -> ClassUnicode {
    with_other_case(span(low, high), flags)
}

pub(super) fn dot(dot_all: bool, unix_lines: bool) -> ClassUnicode {
    let excluded = match (dot_all, unix_lines) {
        (true, _) => 0,
        (false, true) => 1,
        (false, false) => LINE_TERMINATORS.len(),
    };
    negated_if(true, of(&LINE_TERMINATORS[..excluded]))
}

pub(super) fn vertical_space() -> ClassUnicode {
    let mut set = of(&LINE_TERMINATORS);
    set.union(&span('\n', '\r'));
    set
}

pub(super) fn word(unicode: bool) -> ClassUnicode {
    posix("Word", unicode).expect("the table has the word characters")
}

/// The set of `\d`, `\S` and their like.
pub(super) fn shorthand(letter: char, flags: Flags) -> Option<ClassUnicode> {
    let set = match letter.to_ascii_lowercase() {
        'd' => posix("Digit", flags.unicode_classes)?,
        's' => posix("Space", flags.unicode_classes)?,
        'w' => word(flags.unicode_classes),
        'h' => spelt(r"\t\p{Zs}\x{180e}")?,
        'v' => vertical_space(),
        _ => return None,
    };
    Some(negated_if(letter.is_ascii_uppercase(), set))
}

/// The set of `\p{name}`.
pub(super) fn property(name: &str, flags: Flags) -> Option<ClassUnicode> {
    if !name.chars().all(|next| next.is_ascii_alphanumeric() || " _-=".contains(next)) {
        return None;
    }
    if let Some(block) = ["In", "blk=", "block="].iter().find_map(|prefix| name.strip_prefix(prefix)) {
        let block = block.replace([' ', '_', '-'], "").to_ascii_lowercase();
        return BLOCKS.iter().find(|(known, ..)| *known == block).map(|&(_, low, high)| span(low, high));
    }
    let bare = name.strip_prefix("Is").unwrap_or(name);
    let set = posix(bare, flags.unicode_classes || bare != name)
        .or_else(|| spelt(JAVA.iter().find(|(known, _)| *known == bare)?.1))
        .or_else(|| spelt(&format!(r"\p{{{bare}}}")))?;
    Some(with_other_case(set, flags))
}
