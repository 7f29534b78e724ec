//! A launch agent.

use std::path::Path;

use super::{Manager, NOTICE, OnFailure, Step, utf8};
use crate::{base::PROGRAM, model::text::without_markup};

pub fn manager(home: &Path) -> Manager {
    let file = home.join("Library").join("LaunchAgents").join(format!("{PROGRAM}.plist"));
    let log = home.join("Library").join("Logs").join(format!("{PROGRAM}.log")).display().to_string();
    let domain = format!("gui/{}", user_id());
    let service = format!("{domain}/{PROGRAM}");
    let boot_out = || Step::new(&["launchctl", "bootout", &service], OnFailure::GoOn);
    Manager {
        start: vec![
            boot_out(),
            Step::new(&["launchctl", "enable", &service], OnFailure::GiveUp),
            Step::new(&["launchctl", "bootstrap", &domain, &file.to_string_lossy()], OnFailure::Retry),
        ],
        stop: vec![boot_out()],
        forget: Vec::new(),
        query: Step::new(&["launchctl", "print", &service], OnFailure::GiveUp),
        running: "state = running",
        advice: format!("Its log: {log}"),
        render: Box::new(move |words| Ok(property_list(words, &log))),
        encode: utf8,
        file,
    }
}

fn property_list(words: &[String], log: &str) -> String {
    let arguments: String =
        words.iter().map(|word| format!("    <string>{}</string>\n", without_markup(word))).collect();
    let log = without_markup(log);
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {NOTICE} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{PROGRAM}</string>
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>StandardErrorPath</key><string>{log}</string>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>Umask</key><integer>63</integer>
</dict>
</plist>
"#
    )
}

#[cfg(unix)]
fn user_id() -> u32 {
    rustix::process::getuid().as_raw()
}

#[cfg(not(unix))]
fn user_id() -> u32 {
    0
}
