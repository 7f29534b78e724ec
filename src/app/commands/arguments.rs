//! Reads the flags and their variables as users really give them.

use std::ffi::OsString;

use anyhow::anyhow;
use clap::{
    Command, Parser,
    error::{ContextKind, Error, ErrorKind},
};

use super::usage;

pub struct Arguments<Cli> {
    pub cli: Cli,
    /// A variable's value that was refused. Some commands can do without the settings, so it is no error yet.
    pub wrong_variable: Option<anyhow::Error>,
    /// A warning about flags that have no effect on the command.
    pub idle_flags: Option<String>,
}

/// Exits on a wrong flag.
pub fn parse<Cli: Parser>() -> Arguments<Cli> {
    let flags_alone = || Cli::command().mut_args(|flag| flag.env(None));
    let words = command_first(std::env::args_os().collect(), flags_alone);
    let read = |mut command: Command| -> Result<Arguments<Cli>, Error> {
        let matches = command.try_get_matches_from_mut(&words)?;
        let idle_flags = usage::idle_flags(&command, &matches);
        Ok(Arguments { cli: Cli::from_arg_matches(&matches)?, wrong_variable: None, idle_flags })
    };
    let error = match read(Cli::command()) {
        Ok(arguments) => return arguments,
        Err(error) => error,
    };
    let Ok(arguments) = read(flags_alone()) else {
        // Tailoring the help takes longer than parsing, so it waits until there is something to show.
        let mut command = usage::brief(usage::tailored(Cli::command()));
        let error = command.try_get_matches_from_mut(&words).err().unwrap_or(error);
        without_secrets(error, command, &words).exit()
    };
    let named = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let mut command = Cli::command();
    command.build();
    let variable = command.get_arguments().find(|flag| flag.to_string() == named).and_then(|flag| flag.get_env());
    let message = error.to_string();
    let message = message.lines().next().unwrap_or_default().trim_start_matches("error: ");
    let wrong_variable = anyhow!("the variable {}: {message}", variable.unwrap_or_default().display());
    Arguments { wrong_variable: Some(wrong_variable), ..arguments }
}

/// Of a repeatable flag on both sides of the command, clap would keep only the values after it.
fn command_first(mut words: Vec<OsString>, command: impl Fn() -> Command) -> Vec<OsString> {
    let is_command = |&at: &usize| {
        !words[at].as_encoded_bytes().starts_with(b"-")
            && command().find_subcommand(&words[at]).is_some()
            && command().try_get_matches_from(&words[..at]).is_ok()
    };
    if words.get(1).is_some_and(|first| first.as_encoded_bytes().starts_with(b"-"))
        && let Some(at) = (2..words.len()).find(is_command)
    {
        words[1..=at].rotate_right(1);
    }
    words
}

/// A header's value that was not put in quotes ends up as a stray word, which the usual message would repeat.
fn without_secrets(error: Error, mut command: Command, words: &[OsString]) -> Error {
    let has_header = words.iter().any(|word| word.as_encoded_bytes().starts_with(b"--otlp-header"));
    let is_flag = error.context().any(|(_, word)| word.to_string().starts_with('-'));
    if has_header && !is_flag && matches!(error.kind(), ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument) {
        let advice = "unexpected word; put a header with a space in quotes: --otlp-header 'KEY=VALUE'";
        return command.error(error.kind(), advice);
    }
    error
}
