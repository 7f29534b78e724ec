//! A span of somebody else's, such as a CI job's, below which the turns lie.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceParent {
    pub trace: u128,
    pub span: u64,
}

/// W3C's `traceparent`. Its flags are not obeyed: the user has asked for these spans, sampled or not.
impl FromStr for TraceParent {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<TraceParent, Self::Err> {
        let hex = |part: &str, digits: usize| {
            let is_hex = part.len() == digits && part.bytes().all(|byte| byte.is_ascii_hexdigit());
            u128::from_str_radix(part, 16).ok().filter(|_| is_hex)
        };
        let parse = || {
            let parts: Vec<&str> = text.trim().split('-').collect();
            let [version, trace, span, flags, ref more @ ..] = parts[..] else { return None };
            // Later versions may add fields.
            hex(version, 2).filter(|&version| version != 0xff && (version > 0 || more.is_empty()))?;
            hex(flags, 2)?;
            Some(TraceParent { trace: hex(trace, 32)?, span: hex(span, 16)? as u64 })
        };
        parse()
            .filter(|parent| parent.trace != 0 && parent.span != 0)
            .ok_or("write it as 00-TRACE-SPAN-01, with ids of 32 and 16 hex digits that are not all zeros")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "0000000000000000000000000000abcd";
    const SPAN: &str = "00000000000000ef";

    #[test]
    fn later_versions_capitals_and_a_line_end_are_taken() {
        let capitals = format!("00-{TRACE}-{SPAN}-00\r\n").to_uppercase();
        for text in [format!("00-{TRACE}-{SPAN}-01"), format!("01-{TRACE}-{SPAN}-01-more"), capitals] {
            assert_eq!(text.parse(), Ok(TraceParent { trace: 0xabcd, span: 0xef }), "{text}");
        }
    }

    #[test]
    fn what_w3c_calls_invalid_is_refused() {
        for text in [
            format!("ff-{TRACE}-{SPAN}-01"),
            format!("00-{TRACE}-{SPAN}-01-more"),
            format!("00-{TRACE}-{SPAN}"),
            format!("00-{SPAN}-{TRACE}-01"),
            format!("00-{:032}-{SPAN}-01", 0),
            format!("00-{TRACE}-{:016}-01", 0),
            format!("00-{TRACE}-+{:015}-01", 1),
        ] {
            assert!(text.parse::<TraceParent>().is_err(), "{text}");
        }
    }
}
