//! Tables, as the terminal shows them.

use comfy_table::{CellAlignment, Table, presets::NOTHING};

pub use crate::view::format::{duration, local, short, tokens};

/// A heading that ends in `>` is a column of figures, set to the right.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table
        .load_style(NOTHING)
        .set_header(headings.iter().map(|heading| heading.trim_end_matches('>').to_uppercase()))
        .add_rows(rows);
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.ends_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
