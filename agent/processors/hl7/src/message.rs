//! A message in the encoding with bars and carets.

use weir_api::{Error, Result};

const MAX_SEGMENTS: usize = 100_000;

pub struct Message<'a> {
    pub segments: Vec<&'a str>,
    field: char,
    component: char,
    repetition: char,
    subcomponent: char,
}

impl<'a> Message<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        // The control characters are the frame of MLLP.
        let lines = text.split(['\r', '\n']).map(|line| line.trim_start().trim_end_matches('\x1c'));
        let segments: Vec<_> = lines.filter(|line| !line.is_empty()).take(MAX_SEGMENTS + 1).collect();
        let marks = segments.first().and_then(|first| first.strip_prefix("MSH")?.as_bytes().first_chunk::<5>());
        let is_usable =
            |marks: &&[u8; 5]| (0..5).all(|at| marks[at].is_ascii_punctuation() && !marks[..at].contains(&marks[at]));
        let Some([field, component, repetition, _, subcomponent]) =
            marks.filter(is_usable).map(|it| it.map(char::from))
        else {
            return Err(Error::invalid(
                "an HL7 message must start with `MSH` and five delimiters, such as `MSH|^~\\&`",
            ));
        };
        if segments.len() > MAX_SEGMENTS {
            return Err(Error::invalid(format!("the message has more than {MAX_SEGMENTS} segments")));
        }
        match segments.iter().position(|segment| !segment.split(field).next().is_some_and(is_segment_name)) {
            Some(index) => {
                Err(Error::invalid(format!("segment {} does not start with a name such as `PID`", index + 1)))
            }
            None => Ok(Self { segments, field, component, repetition, subcomponent }),
        }
    }

    /// Whether `test` holds for any repetition of what `path` names in a segment. Empty values are not tested.
    pub fn any(&self, segment: &'a str, path: &[usize], test: &mut dyn FnMut(&'a str) -> bool) -> bool {
        let Some((&number, inner)) = path.split_first() else { return test(segment) };
        // The first bar is itself MSH-1, and MSH-2 holds delimiters that delimit nothing.
        let is_header = segment.starts_with("MSH");
        let field = segment.split(self.field).nth(number - usize::from(is_header)).unwrap_or_default();
        match number {
            1 if is_header => segment.get(3..4).is_some_and(test),
            2 if is_header => test(field),
            _ => field.split(self.repetition).any(|mut value| {
                for (number, mark) in inner.iter().zip([self.component, self.subcomponent, self.field]) {
                    value = value.split(mark).nth(number - 1).unwrap_or_default();
                }
                let value = value.trim_end_matches([self.component, self.subcomponent]);
                !value.is_empty() && test(value)
            }),
        }
    }
}

pub fn is_segment_name(name: &str) -> bool {
    matches!(name.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z' | b'0'..=b'9', b'A'..=b'Z' | b'0'..=b'9'])
}
