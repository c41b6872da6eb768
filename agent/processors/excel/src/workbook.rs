//! The cells of either kind of workbook, sheet by sheet and row by row.

use calamine::{Data, DataRef, Dimensions, Range, Reader, SheetType, Xls, Xlsx, XlsxCellReader};
use self_cell::{MutBorrow, self_cell};
use weir_api::Seekable;
use weir_api::prelude::*;

use crate::limits::{check_xls, check_xlsx, unreadable};

type Source = Box<dyn Seekable>;
type CellReader<'a> = XlsxCellReader<'a, Source>;

self_cell!(
    struct Streaming {
        owner: MutBorrow<Xlsx<Source>>,
        #[not_covariant]
        dependent: CellReader,
    }
);

enum Book {
    Xlsx(Box<Xlsx<Source>>),
    InSheet(Streaming),
    /// With the current sheet, and the index of its next cell.
    Xls(Box<Xls<Source>>, Range<Data>, usize),
}

pub struct Workbook {
    /// Absent after a failure.
    book: Option<Book>,
    has_merges: bool,
    pub sheets: Vec<String>,
}

/// Rows and columns count from 0.
pub struct Cell<'a> {
    pub row: u32,
    pub column: u32,
    pub data: DataRef<'a>,
    pub has_formula: bool,
}

impl Workbook {
    pub fn open(content: &Content) -> Result<Self> {
        let (book, has_merges, sheets) = match content.seekable()?.fill_buf()? {
            [b'P', b'K', ..] => {
                let has_merges = check_xlsx(content)?;
                let book = Xlsx::new(content.seekable()?).map_err(unreadable)?;
                let sheets = worksheets(&book);
                (Book::Xlsx(book.into()), has_merges, sheets)
            }
            [0xD0, 0xCF, ..] => {
                check_xls(content)?;
                let book = Xls::new(content.seekable()?).map_err(unreadable)?;
                let sheets = worksheets(&book);
                (Book::Xls(book.into(), Range::empty(), 0), true, sheets)
            }
            _ => return Err(Error::invalid("the content is neither xlsx nor xls; it may be CSV or HTML so named")),
        };
        if sheets.is_empty() {
            return Err(Error::invalid("the content has no worksheet; only xlsx and xls are read"));
        }
        Ok(Self { book: Some(book), has_merges, sheets })
    }

    /// Goes to the start of a sheet. Returns its merged cells if they are wanted, which takes a pass of its own.
    pub fn enter(&mut self, sheet: &str, wants_merges: bool) -> Result<Vec<Dimensions>> {
        let wants_merges = wants_merges && self.has_merges;
        let mut book = match self.book.take() {
            None => return Ok(Vec::new()),
            Some(Book::Xlsx(book)) => *book,
            Some(Book::InSheet(streaming)) => streaming.into_owner().into_inner(),
            Some(Book::Xls(mut book, ..)) => {
                let cells = book.worksheet_range(sheet).map_err(unreadable)?;
                let merges = wants_merges.then(|| book.merge_cells_by_sheet_name(sheet));
                self.book = Some(Book::Xls(book, cells, 0));
                return merges.unwrap_or(Ok(Vec::new())).map_err(unreadable);
            }
        };
        let merges = wants_merges.then(|| book.merge_cells_by_sheet_name(sheet));
        let streaming =
            Streaming::try_new(MutBorrow::new(book), |book| book.borrow_mut().worksheet_cells_reader(sheet));
        self.book = Some(Book::InSheet(streaming.map_err(unreadable)?));
        merges.unwrap_or(Ok(Vec::new())).map_err(unreadable)
    }

    /// Lends the next cell of the sheet. `None` at its end, after which it must not be called again.
    #[inline]
    pub fn next_cell<T>(&mut self, visit: impl FnOnce(Cell<'_>) -> T) -> Result<Option<T>> {
        match &mut self.book {
            Some(Book::InSheet(streaming)) => streaming.with_dependent_mut(|_, cells| {
                let cell = cells.next_cell_with_formula_metadata().map_err(unreadable)?;
                Ok(cell.map(|cell| {
                    let (row, column) = cell.pos;
                    visit(Cell { row, column, data: cell.value, has_formula: cell.formula.is_some() })
                }))
            }),
            Some(Book::Xls(_, cells, next)) => {
                let Some((top, left)) = cells.start() else { return Ok(None) };
                let (down, across) = (*next / cells.width(), *next % cells.width());
                *next += 1;
                let (row, column) = (top + down as u32, left + across as u32);
                let data = cells.get((down, across)).map(borrowed);
                Ok(data.map(|data| visit(Cell { row, column, data, has_formula: false })))
            }
            Some(Book::Xlsx(_)) | None => Ok(None),
        }
    }
}

fn worksheets(book: &impl Reader<Source>) -> Vec<String> {
    let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    sheets.map(|sheet| sheet.name.clone()).collect()
}

fn borrowed(data: &Data) -> DataRef<'_> {
    match data {
        Data::Empty => DataRef::Empty,
        Data::Int(whole) => DataRef::Int(*whole),
        Data::Float(number) => DataRef::Float(*number),
        Data::Bool(truth) => DataRef::Bool(*truth),
        Data::DateTime(moment) => DataRef::DateTime(*moment),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => DataRef::SharedString(text),
    }
}
