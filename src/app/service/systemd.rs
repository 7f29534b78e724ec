//! A user unit.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Manager, NOTICE, OnFailure, Step, utf8};
use crate::base::PROGRAM;

/// The unit for installing by hand. Its heading and its command are replaced.
const UNIT: &str = include_str!("../../../deploy/systemd/claude-agent-exporter.service");

pub fn manager(config_home: &Path) -> Manager {
    let systemctl = |words: &[&str]| Step::new(&[&["systemctl", "--user"], words].concat(), OnFailure::GiveUp);
    Manager {
        file: config_home.join("systemd").join("user").join(format!("{PROGRAM}.service")),
        render: Box::new(unit),
        encode: utf8,
        start: vec![systemctl(&["daemon-reload"]), systemctl(&["enable", PROGRAM]), systemctl(&["restart", PROGRAM])],
        stop: vec![systemctl(&["disable", "--now", PROGRAM])],
        forget: vec![systemctl(&["daemon-reload"])],
        query: systemctl(&["show", "--property=SubState", PROGRAM]),
        running: "SubState=running",
        advice: format!(
            "Its log: journalctl --user -u {PROGRAM}\nTo keep it running after you log out: loginctl enable-linger"
        ),
    }
}

fn unit(words: &[String]) -> Result<String> {
    let program = &words[0];
    ensure!(
        !program.contains(['"', '\'', '\\']),
        "systemd runs no program whose path holds a quote or a backslash; move it from {program}"
    );
    // Variables are expanded in the arguments, but not in the program's path.
    let arguments = words[1..].iter().map(|word| quoted(&word.replace('$', "$$")));
    let command = [quoted(program)].into_iter().chain(arguments).collect::<Vec<_>>().join(" ");
    let lines = UNIT.lines().skip_while(|line| !line.starts_with('[')).map(|line| match line {
        _ if line.starts_with("ExecStart=") => format!("ExecStart={command}\n"),
        _ => format!("{line}\n"),
    });
    Ok(format!("# {NOTICE}\n\n{}", lines.collect::<String>()))
}

fn quoted(word: &str) -> String {
    if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/.-_".contains(&byte)) {
        return word.to_owned();
    }
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}
