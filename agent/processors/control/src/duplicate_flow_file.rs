use weir_api::prelude::*;

const MOST_COPIES: u32 = 1_000_000;

/// Makes copies of each item, as for a load test. They share its content, and go on before it.
///
/// An item that asks for no valid number of copies is dead-lettered.
#[derive(Processor)]
#[processor(shape = Splitter)]
#[route(success, "The copies and the input.")]
#[writes("copy.index", "The number of the copy, from 1; 0 on the input.")]
pub struct DuplicateFlowFile {
    /// How many, up to a million.
    #[property(name = "Number of Copies", default = "100")]
    copies: Expr<u32>,
}

impl Splitter for DuplicateFlowFile {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let copies = *self.copies.get(input)?;
        if copies > MOST_COPIES {
            return Err(Error::invalid(format!("{copies} copies are more than {MOST_COPIES}")));
        }
        for index in 1..=copies {
            let mut copy = input.duplicate();
            copy.set("copy.index", itoa::Buffer::new().format(index));
            parts.push(copy, Self::SUCCESS)?;
        }
        input.set("copy.index", "0");
        Ok(Some(Self::SUCCESS))
    }
}
