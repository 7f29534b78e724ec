//! What `doctor` says of Codex's sessions.

use super::recordings::recording;
use crate::support::{codex, faults::run};

#[test]
fn doctor_does_not_take_codex_for_claude_code() {
    let said = run(&codex::rig(&recording("plain").0), &["doctor"]).1;
    assert!(said.contains("Codex releases: 0."), "{said}");
    assert!(!said.contains("Claude Code releases") && !said.contains("without a total"), "{said}");
}
