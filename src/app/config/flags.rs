//! The flags that commands share, and their variables. Both are derived from the fields of [`Options`].

use std::{
    any::TypeId,
    env,
    ffi::{OsStr, OsString},
    fmt,
    path::Path,
};

use anyhow::{Result, anyhow};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, builder::BoolishValueParser};

use super::Options;
use crate::base::PROGRAM;

pub const VARIABLE_PREFIX: &str = "CLAUDE_AGENT_EXPORTER_";

/// The shared flags of one command line: each value with its flag's long name.
#[derive(Clone, Default)]
pub struct Flags(Vec<(String, OsString)>);

impl Flags {
    /// Every shared flag.
    pub fn all() -> Command {
        // A switch takes `=false`, to turn off what the config file turns on.
        let as_switch = |flag: Arg| {
            let flag = flag.value_parser(BoolishValueParser::new()).value_name("BOOL").hide_possible_values(true);
            flag.num_args(0..=1).require_equals(true).default_missing_value("true")
        };
        Options::augment_args(Command::new(PROGRAM).no_binary_name(true).args_override_self(true))
            .mut_args(|flag| if takes::<bool>(&flag) { as_switch(flag) } else { flag })
    }

    /// The config's table that holds a flag's key, such as `otlp`. `None` for a key at the top.
    pub fn table_of(all: &Command, flag: &Arg) -> Option<String> {
        let group = all.get_groups().find(|group| group.get_args().any(|member| member == flag.get_id()))?;
        Some(group.get_id().as_str().to_lowercase())
    }

    pub fn variable(flag: &Arg) -> String {
        format!("{VARIABLE_PREFIX}{}", long(flag).to_uppercase().replace(['-', '.'], "_"))
    }

    /// Those of `offered` that the user gave.
    pub fn given<'f>(offered: impl IntoIterator<Item = &'f Arg>, matches: &ArgMatches) -> Flags {
        let values = |flag: &'f Arg| {
            let values = matches.get_raw(flag.get_id().as_str()).into_iter().flatten();
            values.map(|value| (long(flag).to_owned(), value.to_owned()))
        };
        Flags(offered.into_iter().flat_map(values).collect())
    }

    /// Whether the command line has this flag.
    pub fn has(&self, long: &str) -> bool {
        self.0.iter().any(|(given, _)| given == long)
    }

    /// Gives a flag this value alone.
    pub fn with(mut self, long: &str, value: impl AsRef<OsStr>) -> Flags {
        self.0.retain(|(given, _)| given != long);
        self.0.push((long.to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Sets what the flags give, and what the variables give of the rest.
    pub fn over(&self, mut options: Options) -> Result<Options> {
        // The hook comes here after each response, mostly with neither.
        let has_variables =
            env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(VARIABLE_PREFIX.as_bytes()));
        if self.0.is_empty() && !has_variables {
            return Ok(options);
        }
        let mut all = Flags::all();
        let unset = all.get_arguments().filter(|flag| !self.has(long(flag)));
        let variables: Vec<_> = unset.filter_map(Flags::in_variable).collect();
        for (variable, flags) in variables {
            flags.set(&mut all, &mut options).map_err(|error| anyhow!("the variable {variable}: {error}"))?;
        }
        self.set(&mut all, &mut options)?;
        Ok(options)
    }

    /// An empty variable counts as unset, since a Compose file's `${NAME:-}` means to leave it so.
    fn in_variable(flag: &Arg) -> Option<(String, Flags)> {
        let variable = Flags::variable(flag);
        let value = env::var_os(&variable).filter(|value| !value.as_encoded_bytes().trim_ascii().is_empty())?;
        let values = if matches!(flag.get_action(), ArgAction::Append) { split_list(&value) } else { vec![value] };
        Some((variable, Flags(values.into_iter().map(|value| (long(flag).to_owned(), value)).collect())))
    }

    fn set(&self, all: &mut Command, options: &mut Options) -> Result<()> {
        let words = self.0.iter().map(|(long, value)| [OsStr::new(&format!("--{long}=")), value].join(OsStr::new("")));
        all.try_get_matches_from_mut(words).and_then(|matches| options.update_from_arg_matches(&matches)).map_err(
            |error| anyhow!("{}", error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ")),
        )
    }
}

/// A value can be a secret.
impl fmt::Debug for Flags {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(long, _)| long)).finish()
    }
}

pub(super) fn takes<T: 'static>(flag: &Arg) -> bool {
    flag.get_value_parser().type_id() == TypeId::of::<T>()
}

/// Splits at commas, unless the whole text names a file or a folder.
pub(super) fn split_list(list: &OsStr) -> Vec<OsString> {
    match list.to_str().filter(|list| list.contains(',') && !Path::new(list).exists()) {
        Some(list) => list.split(',').map(str::trim).filter(|one| !one.is_empty()).map(OsString::from).collect(),
        None => vec![list.to_owned()],
    }
}

fn long(flag: &Arg) -> &str {
    flag.get_long().unwrap_or_default()
}
