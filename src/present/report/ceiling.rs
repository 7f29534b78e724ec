//! `report --fail-over`: whether the sum is past a ceiling, and whether it can be trusted to be below.

use std::str::FromStr;

use anyhow::Result;

use super::Report;
use crate::{
    engine::{history::Summary, watch},
    model::{
        text::counted,
        units::{Money, Window},
    },
    sources::{Folders, Home},
    view::format::short,
};

#[derive(Clone, Copy, Debug)]
pub struct Ceiling(Money);

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Within,
    Over(String),
    /// Why the true sum may be higher.
    Untrusted(String),
}

impl Ceiling {
    /// `doubts` are what is known to have gone wrong in reading the transcripts.
    pub fn judge(self, sessions: &[Summary], mut doubts: Vec<String>) -> Verdict {
        let incomplete: Vec<&str> = sessions.iter().filter(|one| one.incomplete).map(|one| short(&one.id)).collect();
        if let Some(first) = incomplete.first() {
            let count = counted(incomplete.len() as u64, "session");
            doubts.push(format!("a price or a transcript is missing in {count}, such as {first}"));
        }
        self.judge_sum(sessions.iter().map(Summary::bill).sum(), &doubts)
    }

    pub(super) fn judge_sum(self, sum: Money, doubts: &[String]) -> Verdict {
        let ceiling = self.0;
        if sum > ceiling {
            return Verdict::Over(format!("the cost of {sum} is over --fail-over {ceiling}"));
        }
        match doubts {
            [] => Verdict::Within,
            _ => Verdict::Untrusted(format!(
                "the cost of {sum} cannot be trusted to be within --fail-over {ceiling}:\n{}",
                doubts.join("\n")
            )),
        }
    }
}

impl Report<'_> {
    /// What may have kept calls out of the report, apart from what its sessions say of themselves.
    pub fn doubts(&self, folders: &Folders, homes: &[Home], skipped_lines: u64) -> Result<Vec<String>> {
        let mut doubts = folders.problems();
        if let unreadable @ 1.. = watch::unreadable(homes) {
            doubts.push(format!("{} cannot be read", counted(unreadable as u64, "file")));
        }
        let whole = self.history.within(Window::ALL);
        if doubts.is_empty() && self.sessions().is_empty() && Report::new(&whole, self.request)?.sessions().is_empty() {
            doubts.push("no session matches, at any time".to_owned());
        }
        // The store does not know in which session a line was skipped. Claude Code's own total makes up for lost calls.
        if skipped_lines > 0
            && self.sessions().iter().any(|session| session.balance.is_none())
            && self.sessions().len() == whole.summaries()?.len()
        {
            doubts.push(format!("{} could not be read", counted(skipped_lines, "line")));
        }
        Ok(doubts)
    }
}

impl Verdict {
    /// 1 and 2 are those of any error and of a wrong flag.
    pub fn exit_code(&self) -> u8 {
        match self {
            Verdict::Within => 0,
            Verdict::Over(_) => 3,
            Verdict::Untrusted(_) => 4,
        }
    }
}

impl FromStr for Ceiling {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Ceiling, Self::Err> {
        let usd = text.trim().trim_start_matches('$').parse().ok().filter(|usd| (0.0..=1e9).contains(usd));
        usd.map(Money::from_usd).map(Ceiling).ok_or("write a number of dollars with a decimal point, such as 2.50")
    }
}
