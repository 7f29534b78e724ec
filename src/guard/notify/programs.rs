//! The targets that are programs: the user's command, and the system's own for desktop notifications.
//!
//! A message reaches them on standard input, as arguments or in variables, and never as part of a script.

use std::{
    io::{self, Read, Seek, Write},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use super::{Failure, Message};
use crate::{
    base::{PROGRAM, Secret},
    model::text::{clipped, plain, without_markup},
};

const TIMEOUT: Duration = Duration::from_secs(30);

const APPLESCRIPT: &str = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
/// A toast needs a registered sender, and PowerShell is one on every Windows.
const TOAST_SCRIPT: &str = "$ErrorActionPreference = 'Stop'; \
    $manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]; \
    $toast = $manager::GetTemplateContent('ToastText02'); \
    $lines = $toast.GetElementsByTagName('text'); \
    $lines.Item(0).InnerText = $env:TOAST_TITLE; \
    $lines.Item(1).InnerText = $env:TOAST_TEXT; \
    $from = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\v1.0\\powershell.exe'; \
    $manager::CreateToastNotifier($from).Show([Windows.UI.Notifications.ToastNotification]::new($toast))";

pub fn run_command(line: &Secret, message: &Message) -> Result<(), Failure> {
    run(shell(&line.0), &format!("{}\n", message.json()))
}

pub fn show_on_desktop(Message { title, text, .. }: &Message) -> Result<(), Failure> {
    let mut command;
    if cfg!(target_os = "macos") {
        command = Command::new("osascript");
        command.args(["-e", APPLESCRIPT, title, text]);
    } else if cfg!(windows) {
        command = Command::new("powershell");
        command.args(["-NoProfile", "-NonInteractive", "-Command", TOAST_SCRIPT]);
        command.env("TOAST_TITLE", title).env("TOAST_TEXT", text);
    } else {
        command = Command::new("notify-send");
        // It reads backslash escapes in the text, and most desktops read markup.
        command.args(["--app-name", PROGRAM, "--", title, &without_markup(text).replace('\\', "\\\\")]);
    }
    run(command, "")
}

#[cfg(not(windows))]
fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]);
    command
}

#[cfg(windows)]
fn shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    std::os::windows::process::CommandExt::raw_arg(&mut command, format!("/S /C \"{line}\""));
    command
}

fn run(mut command: Command, input: &str) -> Result<(), Failure> {
    let name = command.get_program().display().to_string();
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut attempt = || -> io::Result<Result<(), Failure>> {
        // Files stand in for pipes, which would block on a program that reads nothing or leaves a child behind.
        let (mut stdin, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind())?;
        let mut child = command.stdin(stdin).stdout(Stdio::null()).stderr(stderr.try_clone()?).spawn()?;
        let began = Instant::now();
        while child.try_wait()?.is_none() {
            if began.elapsed() > TIMEOUT {
                kill(&mut child).and_then(|()| child.wait())?;
                let why = format!("it did not end within {TIMEOUT:?}");
                return Ok(Err(Failure { why, may_have_arrived: true, retry_after: None }));
            }
            thread::sleep(Duration::from_millis(10));
        }
        let (status, mut said) = (child.wait()?, Vec::new());
        stderr.rewind().and_then(|()| stderr.take(4096).read_to_end(&mut said))?;
        let said = plain(&clipped(String::from_utf8_lossy(&said).trim(), 200)).into_owned();
        let why = format!("it ended with {status}{}{said}", if said.is_empty() { "" } else { ": " });
        Ok(if status.success() { Ok(()) } else { Err(Failure::certain(why)) })
    };
    attempt().unwrap_or_else(|error| Err(Failure::certain(format!("cannot run {name}: {error}"))))
}

/// Kills its whole process group, or each retry would leave another of the shell's children hanging.
#[cfg(unix)]
fn kill(child: &mut Child) -> io::Result<()> {
    use rustix::process::{Pid, Signal, kill_process_group};
    Ok(kill_process_group(Pid::from_child(child), Signal::KILL)?)
}

#[cfg(not(unix))]
fn kill(child: &mut Child) -> io::Result<()> {
    child.kill()
}
