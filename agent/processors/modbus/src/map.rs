//! Reads a register map from a table.

use std::collections::BTreeSet;
use std::io::Read;

use weir_api::prelude::*;
use weir_api::{Property, ValueInfo, normalize};
use weir_processors_csv::RowReader;
use weir_record::Record;

use crate::frame::Table;
use crate::point::{Kind, Order, Point, Scale, meaning};

pub const MOST_POINTS: usize = 20_000;

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Addressing {
    /// `zero-based` in a row with a table, and `modicon` in one without. An address that could be either is refused.
    #[choice(name = "auto")]
    Auto,
    /// As it is sent.
    #[choice(name = "zero-based")]
    ZeroBased,
    /// One more than is sent.
    #[choice(name = "one-based")]
    OneBased,
    /// Five or six digits, of which the first names the table: 40001 is the first holding register, 30001 the first
    /// input register, 10001 the first discrete input and 00001 the first coil.
    #[choice(name = "modicon")]
    Modicon,
}

impl Property for Order {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        const ORDERS: [((bool, bool), &str); 4] = [
            ((false, false), "abcd abcdefgh big bigendian highfirst"),
            ((true, false), "cdab ghefcdab lowfirst wordswap swapped"),
            ((false, true), "badc badcfehg byteswap"),
            ((true, true), "dcba hgfedcba"),
        ];
        let order =
            meaning(&ORDERS, &normalize(text)).map(|(swaps_words, swaps_bytes)| Self { swaps_words, swaps_bytes });
        order.ok_or_else(|| format!("the order `{text}` is not ABCD, CDAB, BADC or DCBA"))
    }
}

#[derive(Clone, Copy)]
enum Column {
    Name,
    Address,
    Table,
    Type,
    Order,
    Scale,
    Offset,
    Unit,
    Device,
}

const HEADINGS: [(Column, &str); 9] = [
    (Column::Name, "name tag tagname point"),
    (Column::Address, "address register addr registeraddress"),
    (Column::Table, "table registertype function functioncode fc"),
    (Column::Type, "type datatype format"),
    (Column::Order, "order wordorder byteorder"),
    (Column::Scale, "scale scaling scalefactor factor multiplier"),
    (Column::Offset, "offset"),
    (Column::Unit, "unit units"),
    (Column::Device, "device unitid slave slaveid"),
];

/// Columns for people. Any other unknown one is refused, since it may be a misspelt scale.
const REMARKS: &str = "description comment comments note notes remark remarks access";

const TABLES: [(Table, &str); 4] = [
    (Table::Coil, "coil coils 1 01"),
    (Table::Discrete, "discrete discreteinput discreteinputs di 2 02"),
    (Table::Holding, "holding holdingregister holdingregisters hr 3 03"),
    (Table::Input, "input inputregister inputregisters ir 4 04"),
];

pub struct MapReader<'a> {
    pub addressing: Addressing,
    pub order: Order,
    pub ignored: &'a [String],
}

impl MapReader<'_> {
    pub fn read(&self, mut rows: RowReader, text: impl Read + Send + 'static) -> Result<Vec<Point>> {
        let schema = rows.open_file(text)?;
        let mut positions = [None; HEADINGS.len()];
        for (position, field) in schema.fields().iter().enumerate() {
            let (name, heading) = (&field.name, normalize(&field.name));
            if self.ignored.iter().any(|ignored| normalize(ignored) == heading)
                || meaning(&[((), REMARKS)], &heading).is_some()
            {
                continue;
            }
            let Some(column) = meaning(&HEADINGS, &heading) else {
                return Err(Error::invalid(format!(
                    "the column `{name}` is not name, address, table, type, order, scale, offset, unit or device: \
                     rename it, or list it under Ignored Columns"
                )));
            };
            if positions[column as usize].replace(position).is_some() {
                return Err(Error::invalid(format!("the column `{name}` means the same as an earlier one")));
            }
        }
        let (mut record, mut points, mut names) = (Record::new(schema), Vec::new(), BTreeSet::new());
        while rows.read(&mut record)? {
            let cell = |column: Column| {
                let text = record.values().get(positions[column as usize]?)?.as_str()?.trim();
                (!text.is_empty()).then_some(text)
            };
            let place = format!("register {} (`{}`)", points.len() + 1, cell(Column::Name).unwrap_or_default());
            let point = self.point(&cell).or_invalid(&place)?;
            if !names.insert(format!("{}\n{}", cell(Column::Device).unwrap_or_default(), point.name)) {
                return Err(Error::invalid("an earlier one has the same name").context(place));
            }
            points.push(point);
            if points.len() > MOST_POINTS {
                return Err(Error::invalid("the map has more than 20,000 registers"));
            }
        }
        if points.is_empty() { Err(Error::invalid("the map has no registers")) } else { Ok(points) }
    }

    fn point<'a>(&self, cell: &dyn Fn(Column) -> Option<&'a str>) -> Result<Point, String> {
        let name = cell(Column::Name).ok_or("it has no name")?.to_owned();
        let table = cell(Column::Table).map(|text| {
            meaning(&TABLES, &normalize(text))
                .ok_or_else(|| format!("the table `{text}` is not holding, input, coil or discrete"))
        });
        let (table, address) = self.locate(table.transpose()?, cell(Column::Address).ok_or("it has no address")?)?;
        let kind = match cell(Column::Type) {
            Some(text) => Kind::named(&normalize(text)).ok_or_else(|| {
                format!("`{text}` is not a type such as uint16, int32, float32, bool, bit3 or string16")
            })?,
            None if table.has_bits() => Kind::BOOL,
            None => Kind::Unsigned(2),
        };
        let scale =
            Scale::new(cell(Column::Scale).map_or(Ok(1.0), number)?, cell(Column::Offset).map_or(Ok(0.0), number)?);
        let order = cell(Column::Order).map_or(Ok(self.order), Order::parse)?;
        let (device, unit) = (cell(Column::Device).map(str::to_owned), cell(Column::Unit).map(str::to_owned));
        let point = Point { name, device, table, address, kind, order, scale, unit };
        let flaw = match kind {
            _ if table.has_bits() && kind != Kind::BOOL => "a coil or discrete input can only be a bool",
            Kind::Bits(_) | Kind::Text(_) if scale.is_some() => "only a number can have a scale or an offset",
            _ if point.end() > 0x1_0000 => "it ends past the last address",
            _ => return Ok(point),
        };
        Err(flaw.to_owned())
    }

    fn locate(&self, table: Option<Table>, text: &str) -> Result<(Table, u16), String> {
        let numbered = modicon(text).filter(|(named, _)| table.is_none_or(|table| table == *named));
        match (self.addressing, table) {
            (Addressing::Modicon, _) | (Addressing::Auto, None) => numbered.ok_or_else(|| {
                format!("`{text}` is not an address such as 40001 or 30001: for a plain one, give its table in a column `table`")
            }),
            (Addressing::Auto, _) if numbered.is_some() => {
                Err(format!("the address `{text}` can be read in two ways: set Addressing to modicon or zero-based"))
            }
            (_, None) => Err("it has no table".to_owned()),
            (addressing, Some(table)) => {
                let hex = text.strip_prefix("0x").or(text.strip_prefix("0X")).or(text.strip_suffix(['h', 'H']));
                let given = u32::from_str_radix(hex.unwrap_or(text), if hex.is_some() { 16 } else { 10 }).ok();
                let sent = given.and_then(|given| given.checked_sub((addressing == Addressing::OneBased).into())?.try_into().ok());
                Ok((table, sent.ok_or_else(|| format!("`{text}` is not an address"))?))
            }
        }
    }
}

fn modicon(text: &str) -> Option<(Table, u16)> {
    const DIGITS: [(Table, &str); 4] =
        [(Table::Coil, "0"), (Table::Discrete, "1"), (Table::Input, "3"), (Table::Holding, "4")];
    let (digit, number) = text.split_at_checked(1).filter(|(_, number)| matches!(number.len(), 4 | 5))?;
    Some((meaning(&DIGITS, digit)?, number.parse::<u32>().ok()?.checked_sub(1)?.try_into().ok()?))
}

/// With a decimal point or a decimal comma.
fn number(text: &str) -> Result<f64, String> {
    if let Some((whole, fraction)) = text.split_once(',')
        && fraction.len() == 3
        && !matches!(whole, "0" | "-0")
    {
        return Err(format!("`{text}` can be read in two ways: write {whole}{fraction} or {whole}.{fraction}"));
    }
    let number = text.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| format!("`{text}` is not a number"))
}
