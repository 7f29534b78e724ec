//! OpenMetrics text with a time on each sample, which the `prometheus` crate does not write.

use std::io::{Result, Write};

use prometheus::proto::LabelPair;

pub struct Writer<'a> {
    out: &'a mut dyn Write,
    samples: u64,
}

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut dyn Write) -> Writer<'a> {
        Writer { out, samples: 0 }
    }

    pub fn family(&mut self, name: &str, kind: &str, help: &str) -> Result<()> {
        writeln!(self.out, "# HELP {name} {help}\n# TYPE {name} {kind}")
    }

    pub fn sample(&mut self, series: &str, value: f64, seconds: i64) -> Result<()> {
        self.samples += 1;
        writeln!(self.out, "{series} {value} {seconds}")
    }

    /// Returns how many samples were written.
    pub fn finish(self) -> Result<u64> {
        writeln!(self.out, "# EOF").map(|()| self.samples)
    }
}

/// A series as it stands at the start of each of its samples' lines.
pub fn series(name: &str, labels: &[LabelPair]) -> String {
    let escaped = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let pairs: Vec<String> =
        labels.iter().map(|pair| format!("{}=\"{}\"", pair.name(), escaped(pair.value()))).collect();
    format!("{name}{{{}}}", pairs.join(","))
}
