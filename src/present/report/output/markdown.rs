//! A report in GitHub's Markdown. Users' text goes into code spans, where nothing is a link, a mention or a tag.

use super::{
    Block,
    table::{Column, Kind, Table},
};

pub fn render(blocks: &[Block]) -> String {
    let parts = blocks.iter().map(|block| match block {
        Block::Heading(text) => format!("### {}", prose(text, span)),
        // Two spaces keep a line break.
        Block::Paragraph(text) => text.lines().map(|line| prose(line, span)).collect::<Vec<_>>().join("  \n"),
        Block::Table(table) => grid(table),
    });
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn grid(table: &Table) -> String {
    let columns = table.filled_columns();
    if columns.is_empty() {
        return String::new();
    }
    let line = |cell: &dyn Fn(&Column) -> String| {
        format!("| {} |", columns.iter().map(|column| cell(column)).collect::<Vec<_>>().join(" | "))
    };
    let headings = line(&|column| column.heading.to_owned());
    let rule = line(&|column| if column.kind == Kind::Figure { "--:" } else { "---" }.to_owned());
    let rows = (0..table.records.len()).map(|row| {
        line(&|column| match column.kind {
            Kind::Text | Kind::Path | Kind::Id => code(&column.cells[row]),
            Kind::Note => prose(&column.cells[row], code),
            Kind::Word | Kind::Figure => escaped(&column.cells[row]),
        })
    });
    [headings, rule].into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}

/// What stands between backticks becomes a code span.
fn prose(line: &str, span: fn(&str) -> String) -> String {
    line.split('`').enumerate().map(|(at, part)| if at % 2 == 0 { escaped(part) } else { span(part) }).collect()
}

fn span(text: &str) -> String {
    format!("`{text}`")
}

/// Two dollar signs would enclose a formula.
fn escaped(text: &str) -> String {
    let backslash = |c: char| "\\$*_<>[]|~&`".contains(c).then_some('\\');
    text.chars().flat_map(|c| backslash(c).into_iter().chain([c])).collect()
}

/// In a table, a bar ends the cell even within a code span, unless it has a backslash of its own.
fn code(text: &str) -> String {
    if text.trim().is_empty() {
        return String::new();
    }
    format!("`{}`", text.replace('`', "'").replace("\\|", "\\ |").replace('|', "\\|"))
}
