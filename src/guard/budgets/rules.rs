//! What a budget counts, in which unit, and what passing it does.

use derive_more::Display;

use crate::model::units::{Money, Period, named};

named!(
    /// Its name is its key in the config, and its value in the metrics' label `rule`.
    Rule {
        RoundUsd = "round_usd",
        TurnUsd = "turn_usd",
        SessionUsd = "session_usd",
        SpawnsPerMinute = "spawns_per_minute",
        SpawnsPerTurn = "spawns_per_turn",
        RoundsPerAgent = "rounds_per_agent",
        DayUsd = "day_usd",
        WeekUsd = "week_usd",
        MonthUsd = "month_usd",
        LimitPercent = "limit_percent",
    }
);

named!(Action {
    Warn = "warn",
    Stop = "stop",
    /// All that `Stop` does, and the main conversation's turn ends too.
    Halt = "halt",
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, serde::Serialize, serde::Deserialize)]
pub enum Amount {
    Usd(Money),
    Count(usize),
    #[display("{_0}%")]
    Percent(u16),
}

impl Rule {
    pub const PERIODS: [(Rule, Period); 3] =
        [(Rule::DayUsd, Period::Day), (Rule::WeekUsd, Period::Week), (Rule::MonthUsd, Period::Month)];

    /// Whether the main conversation's own calls count towards this budget.
    pub fn counts_main(self) -> bool {
        !matches!(self, Rule::RoundUsd | Rule::SpawnsPerMinute | Rule::SpawnsPerTurn | Rule::RoundsPerAgent)
    }
}

impl Action {
    /// Whether it stops agents or denies spawns.
    pub fn stops(self) -> bool {
        self != Action::Warn
    }
}

impl Amount {
    /// A percentage, from a share between 0 and 1.
    pub fn share(share: f64) -> Amount {
        Amount::Percent((share * 100.0).round() as u16)
    }

    pub fn as_f64(self) -> f64 {
        self.number().as_f64().unwrap_or_default()
    }

    /// Dollars, a count or a percentage, as JSON has it.
    pub fn number(self) -> serde_json::Value {
        match self {
            Amount::Usd(money) => money.usd().into(),
            Amount::Count(count) => count.into(),
            Amount::Percent(percent) => percent.into(),
        }
    }
}
