//! A report for the terminal, fitted to its width.

use console::{Alignment, measure_text_width, pad_str, truncate_str};

use super::{
    Block,
    table::{Column, Kind, Table},
};

const GAP: &str = "  ";
/// Users' text is cut to the first width before a column is left out, and to the second when none is left to go.
const READABLE_TEXT: usize = 32;
const SHORTEST_TEXT: usize = 8;
const LONGEST_TEXT: usize = 80;

pub fn render(blocks: &[Block], width: Option<usize>) -> String {
    let mut out = String::new();
    let mut follows_heading = true;
    for block in blocks {
        let text = match block {
            Block::Heading(text) | Block::Paragraph(text) => textwrap::fill(text, wrapping(width)),
            Block::Table(table) => fitted(table, width.unwrap_or(usize::MAX)),
        };
        if !text.is_empty() {
            out += &format!("{}{text}\n", if follows_heading { "" } else { "\n" });
            follows_heading = matches!(block, Block::Heading(_));
        }
    }
    out
}

/// Lines break only at spaces, so that a flag or a path can still be copied.
fn wrapping(width: Option<usize>) -> textwrap::Options<'static> {
    let options = textwrap::Options::new(width.unwrap_or(usize::MAX));
    options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation)
}

struct Sized<'t> {
    column: &'t Column,
    width: usize,
    /// For figures that line up at their decimal points, the most that follows one.
    decimals: Option<usize>,
}

fn fitted(table: &Table, available: usize) -> String {
    let (notes, columns): (Vec<_>, _) = table.filled_columns().into_iter().partition(|one| one.kind == Kind::Note);
    let mut columns: Vec<Sized> = columns.into_iter().map(natural_size).collect();
    while total_width(&columns, READABLE_TEXT) > available
        && let Some(last) = columns.iter().rposition(|sized| sized.column.is_optional)
    {
        let first = columns[..=last].iter().rposition(|sized| !sized.column.needs_previous).unwrap_or(last);
        columns.drain(first..=last);
    }
    let fits = |&text_width: &usize| total_width(&columns, text_width) <= available;
    let text_width = (SHORTEST_TEXT..=LONGEST_TEXT).rev().find(fits).unwrap_or(SHORTEST_TEXT);

    let line = |cell: &dyn Fn(&Column) -> String| {
        let cells = columns.iter().map(|sized| sized.pad(&cell(sized.column), text_width));
        cells.collect::<Vec<_>>().join(GAP).trim_end().to_owned()
    };
    let headings = Some(line(&|column| column.heading.to_uppercase())).filter(|headings| !headings.is_empty());
    let indent = " ".repeat(columns.first().map_or(0, |first| first.width_with(text_width)) + GAP.len());
    let rows = (0..table.records.len()).flat_map(|row| {
        let below = notes.iter().filter(|note| !note.cells[row].is_empty()).map(|note| {
            let colon = if note.heading.is_empty() { "" } else { ": " };
            let wrapping = wrapping(Some(available)).initial_indent(&indent).subsequent_indent(&indent);
            textwrap::fill(&format!("{}{colon}{}", note.heading, note.cells[row]), wrapping)
        });
        [line(&|column| column.cells[row].clone())].into_iter().chain(below).collect::<Vec<_>>()
    });
    headings.into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}

fn natural_size(column: &Column) -> Sized<'_> {
    let figures = column.cells.iter().filter(|cell| cell.contains(|c: char| c.is_ascii_digit()));
    let decimals = figures.map(|cell| after_point(cell)).try_fold(0, |most, own| Some(own?.max(most)));
    let sized = Sized { column, width: 0, decimals: decimals.filter(|_| column.kind == Kind::Figure) };
    let widths = column.cells.iter().map(|cell| measure_text_width(&sized.lined_up(cell)));
    Sized { width: widths.fold(column.heading.len(), usize::max), ..sized }
}

/// `None` unless the figure has exactly one decimal point.
fn after_point(figure: &str) -> Option<usize> {
    figure.split_once('.').filter(|(_, rest)| !rest.contains('.')).map(|(_, rest)| rest.len())
}

fn total_width(columns: &[Sized], text_width: usize) -> usize {
    columns.iter().map(|sized| sized.width_with(text_width) + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
}

impl Sized<'_> {
    fn width_with(&self, text_width: usize) -> usize {
        if matches!(self.column.kind, Kind::Text | Kind::Path) { self.width.min(text_width) } else { self.width }
    }

    fn lined_up(&self, cell: &str) -> String {
        let lacking = self.decimals.zip(after_point(cell)).map_or(0, |(most, own)| most.saturating_sub(own));
        format!("{cell}{:lacking$}", "")
    }

    fn pad(&self, cell: &str, text_width: usize) -> String {
        let cell = &self.lined_up(cell);
        let alignment = if self.column.kind == Kind::Figure { Alignment::Right } else { Alignment::Left };
        let width = self.width_with(text_width);
        let cell = match self.column.kind {
            _ if measure_text_width(cell) <= width => cell.into(),
            Kind::Path => without_middle(cell, width).into(),
            _ => truncate_str(cell, width, "…"),
        };
        pad_str(&cell, width, alignment, None).into_owned()
    }
}

fn without_middle(text: &str, width: usize) -> String {
    let start = truncate_str(text, width / 2, "…");
    let fits = |end: &&str| measure_text_width(&start) + measure_text_width(end) <= width;
    let end = text.char_indices().rev().map(|(at, _)| &text[at..]).take_while(fits).last();
    format!("{start}{}", end.unwrap_or_default())
}
