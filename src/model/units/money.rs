use std::{fmt, iter::Sum, ops};

use serde::{Deserialize, Serialize};

/// US dollars in whole ten-billionths: every list price times a token count is exact, so sums agree in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money(pub u64);

impl Money {
    pub const ZERO: Money = Money(0);

    pub const PER_USD: f64 = 1e10;

    pub fn from_usd(usd: f64) -> Money {
        Money((usd * Self::PER_USD).round() as u64)
    }

    /// Splits it in proportion to the weights, so that the parts add up to it exactly. Without any weight, the first
    /// part is all of it.
    pub fn split(self, weights: impl Iterator<Item = f64> + Clone) -> impl Iterator<Item = Money> {
        let whole: f64 = weights.clone().sum();
        weights.scan((0.0, Money::ZERO), move |(so_far, given), weight| {
            *so_far += weight;
            let due =
                if *so_far < whole { Money((self.0 as f64 * (*so_far / whole) + 0.5) as u64).min(self) } else { self };
            Some(due - std::mem::replace(given, due))
        })
    }

    pub fn usd(self) -> f64 {
        self.0 as f64 / Self::PER_USD
    }

    /// In a currency of which a dollar buys `rate`: with two decimal places, or four below one unit, where many agents'
    /// costs lie. `tests/data/formats.json` has the cases.
    pub fn written(self, symbol: &str, rate: f64) -> String {
        let amount = self.usd() * rate;
        match (amount * 1e4).round() {
            _ if self == Money::ZERO => format!("{symbol}0.00"),
            0.0 => format!("<{symbol}0.0001"),
            small @ ..1e4 => format!("{symbol}{:.4}", small / 1e4),
            _ => format!("{symbol}{:.2}", (amount * 1e2).round() / 1e2),
        }
    }
}

impl ops::Add for Money {
    type Output = Money;
    fn add(self, other: Money) -> Money {
        Money(self.0.saturating_add(other.0))
    }
}

/// Never below zero.
impl ops::Sub for Money {
    type Output = Money;
    fn sub(self, other: Money) -> Money {
        Money(self.0.saturating_sub(other.0))
    }
}

impl ops::AddAssign for Money {
    fn add_assign(&mut self, other: Money) {
        *self = *self + other;
    }
}

impl ops::SubAssign for Money {
    fn sub_assign(&mut self, other: Money) {
        *self = *self - other;
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Money>>(amounts: I) -> Money {
        amounts.fold(Money::ZERO, ops::Add::add)
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.written("$", 1.0))
    }
}
