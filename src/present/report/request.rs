//! The flags of `report`.

use std::{convert::Infallible, str::FromStr};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::{
    Ceiling,
    output::{Block, Table},
    team::Address,
};
use crate::{
    base::When,
    view::{By, Filter, Sort},
};

/// The filters that keep only some of a session's calls.
const NARROWING: [&str; 5] = ["agent", "agent_type", "branch", "pr", "commit"];

#[derive(Args, Clone, Debug, Default)]
pub struct Request {
    /// Show why it cost that, and what would cost less
    #[arg(long, conflicts_with_all = ["definitions", "budgets", "limits"])]
    pub why: bool,
    /// Show what became of the commits, and what they cost
    ///
    /// It asks git about the local repositories. Nothing is fetched or written.
    #[arg(long, conflicts_with_all = ["definitions", "budgets", "limits"])]
    pub outcomes: bool,
    /// Group the cost, by one key or several
    #[arg(long, value_name = "KEYS", value_delimiter = ',', ignore_case = true, conflicts_with = "definitions")]
    pub by: Vec<By>,
    /// List the installed agents, used or not
    #[arg(long, conflicts_with_all = NARROWING)]
    pub definitions: bool,
    /// Show what your budgets would have stopped
    #[arg(long, conflicts_with_all = ["by", "definitions"], conflicts_with_all = NARROWING)]
    pub budgets: bool,
    /// Show a subscription's usage limits
    #[arg(long, conflicts_with_all = ["by", "definitions", "budgets"], conflicts_with_all = NARROWING)]
    pub limits: bool,
    #[command(flatten)]
    pub filter: Filter,
    /// Only up to then; a day, week or month counts whole
    #[arg(long, value_name = "WHEN")]
    pub until: Option<When>,
    #[command(flatten)]
    pub team: Address,
    /// Order the groups by
    #[arg(long, value_name = "COLUMN", ignore_case = true)]
    pub sort: Option<Sort>,
    /// Show only the first N rows of each list, or `all`
    #[arg(long, value_name = "N")]
    pub top: Option<Top>,
    /// The form of the output
    #[arg(long, ignore_case = true, overrides_with = "json")]
    pub format: Option<Format>,
    /// Short for --format json
    #[arg(long)]
    pub json: bool,
    /// Only the tables, or JSON lists, of these names
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = table_name)]
    pub table: Vec<String>,
    /// Fail if the cost is over this, or cannot be trusted
    ///
    /// The exit code is then 3, or 4.
    #[arg(long, value_name = "USD")]
    pub fail_over: Option<Ceiling>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
    Markdown,
}

/// A number of rows.
#[derive(Clone, Copy, Debug)]
pub struct Top(pub usize);

impl Request {
    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { self.format.unwrap_or(Format::Text) }
    }

    /// Warnings about flags that do nothing beside the others. `is_given` tells of those that commands share.
    pub fn idle_flags(&self, is_given: impl Fn(&str) -> bool) -> Vec<&'static str> {
        let shows = |key: By| self.format() == Format::Csv || self.by.contains(&key) && self.team.from.is_none();
        let warnings = [
            (self.sort.is_some() && self.by.is_empty(), "--sort has no effect without --by"),
            (is_given("user") && !shows(By::User), "--user only fills a column of --format csv or --by user"),
            (is_given("label") && !shows(By::Team), "--label only fills a column of --format csv or --by team"),
        ];
        warnings.into_iter().filter_map(|(is_idle, warning)| is_idle.then_some(warning)).collect()
    }

    /// Whether a program reads the output, and not a person.
    pub fn is_for_programs(&self) -> bool {
        matches!(self.format(), Format::Json | Format::Csv)
    }

    /// Whether a flag asks for a certain report, in place of the one that suits the filters.
    pub(super) fn names_a_report(&self) -> bool {
        !self.by.is_empty() || self.why || self.outcomes || self.definitions || self.budgets || self.limits
    }

    /// Whether `--table` lets the table or list of this name in.
    pub(super) fn wants(&self, name: &str) -> bool {
        self.table.is_empty() || self.table.iter().any(|wanted| wanted == name)
    }

    /// Those that `--table` names, or else all. It can also name one of `others`.
    pub(super) fn chosen_tables<'b>(&self, blocks: &'b [Block], others: &[&str]) -> Result<Vec<&'b Table>> {
        let tables = blocks.iter().filter_map(Block::table);
        let names: Vec<&str> = tables.clone().map(|table| table.name).chain(others.iter().copied()).collect();
        for wanted in &self.table {
            ensure!(names.contains(&&**wanted), "this report has no table {wanted:?}; it has {}", names.join(", "));
        }
        Ok(tables.filter(|table| self.wants(table.name)).collect())
    }

    /// How many rows a list has. `usual` is for people: a program gets them all.
    pub(super) fn rows(&self, usual: usize) -> usize {
        self.top.map_or(if self.is_for_programs() { usize::MAX } else { usual }, |top| top.0)
    }
}

impl Top {
    /// Whoever asks for the top three days means the costliest.
    pub fn order(top: Option<Top>, sort: Option<Sort>) -> Option<Sort> {
        sort.or(top.filter(|top| top.0 < usize::MAX).map(|_| Sort::Cost))
    }
}

impl FromStr for Top {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Top, Self::Err> {
        let rows = if text.trim().eq_ignore_ascii_case("all") { Some(usize::MAX) } else { text.trim().parse().ok() };
        rows.filter(|&rows| rows > 0).map(Top).ok_or("write a number of rows above 0, or `all`")
    }
}

fn table_name(text: &str) -> Result<String, Infallible> {
    Ok(text.trim().to_lowercase().replace('-', "_"))
}
