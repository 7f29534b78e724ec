//! A table: columns for people, and the same rows as records for programs.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::model::text::plain;

pub struct Table {
    /// Its key in the JSON, and its name for `--table`.
    pub name: &'static str,
    /// One JSON object for each row.
    pub records: Vec<Box<RawValue>>,
    /// A record with every field, which names the columns of a CSV without rows.
    pub(super) blank: Box<RawValue>,
    pub(super) columns: Vec<Column>,
}

pub(super) struct Column {
    pub heading: &'static str,
    pub kind: Kind,
    /// A narrow terminal leaves it out.
    pub is_optional: bool,
    /// Leaving it out also leaves out the column before it.
    pub needs_previous: bool,
    pub cells: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Users' text, which may be cut short.
    Text,
    /// Users' text whose end tells as much as its start, so that it is cut in the middle.
    Path,
    /// Our own words, with users' text between backticks. A terminal shows them on lines of their own, below the row.
    Note,
    /// An id, which is of use only whole.
    Id,
    /// Our own words, dates and bars.
    Word,
    /// Set to the right.
    Figure,
}

pub struct TableBuilder<'r, Row> {
    rows: &'r [Row],
    table: Table,
}

impl Table {
    pub fn of<'r, Row: Serialize + Default>(name: &'static str, rows: &'r [Row]) -> TableBuilder<'r, Row> {
        Table::like(name, rows, &Row::default())
    }

    /// For rows whose fields depend on the request, and are those of `blank`.
    pub fn like<'r, Row: Serialize>(
        name: &'static str,
        rows: &'r [Row],
        blank: &impl Serialize,
    ) -> TableBuilder<'r, Row> {
        let records = rows.iter().map(record).collect();
        TableBuilder { rows, table: Table { name, records, blank: record(blank), columns: Vec::new() } }
    }

    /// Its columns that have something in them.
    pub(super) fn filled_columns(&self) -> Vec<&Column> {
        self.columns.iter().filter(|column| column.cells.iter().any(|cell| !cell.is_empty())).collect()
    }
}

impl<Row> TableBuilder<'_, Row> {
    pub fn text(self, heading: &'static str, cell: impl Fn(&Row) -> String) -> Self {
        self.column(heading, Kind::Text, cell)
    }

    pub fn path(self, heading: &'static str, cell: impl Fn(&Row) -> String) -> Self {
        self.column(heading, Kind::Path, cell)
    }

    pub fn note(self, heading: &'static str, cell: impl Fn(&Row) -> String) -> Self {
        self.column(heading, Kind::Note, cell)
    }

    pub fn id(self, heading: &'static str, cell: impl Fn(&Row) -> String) -> Self {
        self.column(heading, Kind::Id, cell)
    }

    pub fn word(self, heading: &'static str, cell: impl Fn(&Row) -> String) -> Self {
        self.column(heading, Kind::Word, cell)
    }

    pub fn figure(self, heading: &'static str, cell: impl Fn(&Row) -> String) -> Self {
        self.column(heading, Kind::Figure, cell)
    }

    /// Lets a narrow terminal leave out the column just added. Such columns go from the right.
    pub fn optional(self) -> Self {
        self.optional_together(1)
    }

    /// The same for the last few columns, which are shown all or not at all.
    pub fn optional_together(mut self, count: usize) -> Self {
        let first = self.table.columns.len() - count;
        for (at, column) in self.table.columns[first..].iter_mut().enumerate() {
            (column.is_optional, column.needs_previous) = (true, at > 0);
        }
        self
    }

    pub fn finish(self) -> super::Block {
        super::Block::Table(self.table)
    }

    fn column(mut self, heading: &'static str, kind: Kind, cell: impl Fn(&Row) -> String) -> Self {
        let cells = self.rows.iter().map(|row| plain(&cell(row)).into_owned()).collect();
        self.table.columns.push(Column { heading, kind, is_optional: false, needs_previous: false, cells });
        self
    }
}

fn record(row: &impl Serialize) -> Box<RawValue> {
    to_raw_value(row).expect("rows are plain data")
}
