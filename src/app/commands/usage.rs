//! Which of the shared flags each command takes, and its examples.

use clap::{Arg, Command};
use itertools::Itertools;

use crate::{app::config::Flags, base::PROGRAM};

const STORE: &[&str] = &["state-dir", "config", "system-config"];
const TRANSCRIPTS: &[&str] = &["claude-dir", "codex", "codex-dir", "state-dir", "config", "system-config"];
const SENDING: &[&str] = &["user", "label", "content", "[traces]", "[metrics]", "[otlp]"];

/// What follows the program's name, and what that does. A command's help shows those that begin with its name.
const EXAMPLES: &[(&str, &str)] = &[
    ("report --why --since week", "Where this week's money went"),
    ("report --by month,project --format csv", "Each month's cost by project, for a spreadsheet"),
    ("serve", "Serve the page and /metrics on 127.0.0.1:10094"),
    ("serve --otlp-endpoint http://localhost:4318", "Also send traces to Jaeger or Tempo"),
    ("open", "Show the page in your browser"),
    ("open --print", "Print its link, as over SSH"),
    ("demo", "Play the session, and print a link to the page"),
    ("demo --otlp-endpoint http://localhost:4318", "Also send its traces"),
    ("export --otlp-endpoint http://localhost:4318", "Send every trace not sent yet"),
    ("export --otlp-from-env --since 7d", "Send a week, as the OTEL_* variables say"),
    ("run --config budgets.toml -- claude -p 'Fix the tests'", "Hold a job to these budgets"),
    ("run --otlp-endpoint http://localhost:4318 -- ./review.sh", "Send the traces of a script's sessions"),
    ("notify --test", "Send a test message to each target"),
    ("notify --flush", "Send what waits after an outage"),
    ("service install", "Start `serve` now and at each login"),
    ("service install --dry-run", "Show what that would write and run"),
    ("backfill > history.txt", "All history, labelled as pushed series are"),
    ("backfill --job claude --instance localhost:10094", "Labelled as your scrape job labels them"),
    ("stop a030788e --reason 'going in circles'", "Stop one agent"),
    ("stop --session last", "Stop all agents of the latest session"),
    ("plugin install", "Install it, or update it after an upgrade"),
    ("plugin install --dry-run", "Show the commands that this would run"),
    ("pane", "As the plugin runs it, for as long as a session"),
    ("pane --schema", "Describe the lines that it reads and writes, which any release may change"),
    ("hook", "As the plugin runs it, before each tool call"),
    ("hook < input.json", "Try it on a saved hook input"),
    ("statusline", "As the statusLine command in Claude Code's settings"),
    ("statusline --currency EUR=0.92", "The same, in euros"),
    ("doctor", "Check this machine's setup"),
    ("doctor --otlp-endpoint http://localhost:4318", "Also try an endpoint"),
    ("prices import model_prices_and_context_window.json", "From LiteLLM's price file"),
    ("prices import api.json --provider openrouter", "From models.dev's, as OpenRouter charges"),
    ("backup store-copy.sqlite", "Copy the store"),
    ("backup --state-dir /srv/claude copy.sqlite", "Copy a store that lies elsewhere"),
    ("forget --before 180d --dry-run", "Count the sessions older than 180 days"),
    ("forget --project shop", "Remove a project and its counters"),
    ("unpack", "Write the files to ./claude-agent-exporter"),
    ("unpack stack --force", "Renew an earlier copy, and drop your edits"),
    ("man ~/.local/share/man/man1", "Install them for yourself"),
    ("man /usr/local/share/man/man1", "Install them for every user"),
    ("completions zsh > ~/.zfunc/_claude-agent-exporter", "For zsh, with ~/.zfunc in $fpath"),
    ("completions fish | source", "For this fish session"),
];

const FIRST_STEPS: [(&str, &str); 2] =
    [("report", "What Claude Code has cost you, and why"), ("demo", "Try the live page on a made-up session")];

/// Long names without their dashes. `[otlp]` stands for all flags of that table of the config, and `*` for every flag.
fn names_of_shared_flags(command: &str) -> Vec<&'static str> {
    match command {
        "serve" => vec!["*"],
        "report" => [TRANSCRIPTS, &["since", "currency", "user", "label"]].concat(),
        "demo" => [SENDING, &["config", "since", "currency", "no-file-events", "[web]"]].concat(),
        "export" => [TRANSCRIPTS, SENDING, &["since"]].concat(),
        "run" => [TRANSCRIPTS, SENDING, &["currency"]].concat(),
        "backfill" => [TRANSCRIPTS, &["user", "label", "content", "since", "max-series", "otlp-metrics-set"]].concat(),
        "service" | "stop" => TRANSCRIPTS.to_vec(),
        "pane" | "statusline" => [TRANSCRIPTS, &["currency"]].concat(),
        "doctor" => [TRANSCRIPTS, &["[otlp]"]].concat(),
        "forget" => [TRANSCRIPTS, &["max-series"]].concat(),
        "open" | "backup" => STORE.to_vec(),
        "notify" => [STORE, &["user"]].concat(),
        "prices" => vec!["config"],
        _ => Vec::new(),
    }
}

/// Those of `all` that a command and its subcommands take.
pub fn shared_flags<'f>(all: &'f Command, command: &str) -> impl Iterator<Item = &'f Arg> {
    let names = names_of_shared_flags(command);
    all.get_arguments().filter(move |flag| {
        let table = Flags::table_of(all, flag).map(|table| format!("[{table}]"));
        names.iter().any(|&name| name == "*" || flag.get_long() == Some(name) || table.as_deref() == Some(name))
    })
}

pub fn with_shared_flags(program: Command) -> Command {
    let all = Flags::all();
    program.mut_subcommands(|command| {
        let after_own = shared_flags(&all, command.get_name()).zip(100..);
        let flags: Vec<Arg> = after_own.map(|(flag, place)| flag.clone().global(true).display_order(place)).collect();
        command.args(flags)
    })
}

/// The program with all its flags and examples.
pub fn documented(program: Command) -> Command {
    let more = format!(
        "`{PROGRAM} COMMAND --help` shows a command's flags. With no command, `serve` runs. A flag that commands share \
         can also be a variable, such as CLAUDE_AGENT_EXPORTER_STATE_DIR for --state-dir."
    );
    with_shared_flags(program)
        .mut_subcommands(|command| {
            let own = examples_of(command.get_name());
            command.after_help(examples(&own))
        })
        .after_help(format!("{}\n\n{more}", examples(&FIRST_STEPS)))
}

/// Keeps each flag's help to its first paragraph. The man page and the reference have the rest.
pub fn brief(command: Command) -> Command {
    let shorten = |flag: Arg| {
        let values = flag.get_value_parser().possible_values().into_iter().flatten();
        let values = values.filter(|value| !value.is_hide_set()).map(|value| value.get_name().to_owned()).join(", ");
        let mut help = flag.get_help().map(ToString::to_string).unwrap_or_default();
        if flag.get_action().takes_values() && !flag.is_hide_possible_values_set() && !values.is_empty() {
            let (text, default) = help.split_at(help.find("[default").unwrap_or(help.len()));
            let colon = if text.is_empty() { "" } else { ": " };
            help = format!("{}{colon}{values} {default}", text.trim_end());
        }
        let takes_values = flag.get_action().takes_values();
        let is_for_admins = flag.get_long() == Some("system-config");
        let flag = if is_for_admins { flag.hide(true) } else { flag };
        flag.help(help.trim().to_owned()).long_help(None).hide_possible_values(takes_values)
    };
    without_rare_flags(command).long_about(None).max_term_width(120).mut_args(shorten).mut_subcommands(brief)
}

/// The flags that tune sending would fill a screen by themselves, so only `serve` lists them.
fn without_rare_flags(command: Command) -> Command {
    let is_rare = |flag: &Arg| {
        let name = flag.get_long().and_then(|long| long.strip_prefix("otlp-"));
        !flag.is_hide_set()
            && name.is_some_and(|name| !["endpoint", "logs-endpoint", "metrics-endpoint", "from-env"].contains(&name))
    };
    if command.get_name() == "serve" || command.get_arguments().filter(|flag| is_rare(flag)).count() < 2 {
        return command;
    }
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let note = "It also takes the flags for headers, TLS, the protocol and a proxy that `serve --help` lists.";
    command
        .mut_args(|flag| if is_rare(&flag) { flag.hide(true) } else { flag })
        .after_help(format!("{note}\n\n{examples}"))
}

fn examples_of(command: &str) -> Vec<(&'static str, &'static str)> {
    EXAMPLES.iter().copied().filter(|(words, _)| words.split(' ').next() == Some(command)).collect()
}

fn examples(examples: &[(&str, &str)]) -> String {
    let lines = examples.iter().map(|(words, purpose)| format!("\n  # {purpose}\n  {PROGRAM} {words}"));
    format!("Examples:{}", lines.collect::<String>())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::{super::Cli, *};

    #[test]
    fn every_command_has_two_examples_and_names_real_flags() {
        let program = Cli::command();
        brief(documented(program.clone())).debug_assert();
        for command in program.get_subcommands() {
            assert_eq!(examples_of(command.get_name()).len(), 2, "{command}");
            for name in
                names_of_shared_flags(command.get_name()).into_iter().filter(|name| !name.starts_with(['*', '[']))
            {
                assert!(Flags::all().get_arguments().any(|flag| flag.get_long() == Some(name)), "no flag --{name}");
            }
        }
    }

    #[test]
    fn every_example_is_a_valid_command_line() {
        for (example, _) in EXAMPLES.iter().chain(&FIRST_STEPS) {
            let command = example.split(['<', '>', '|']).next().unwrap();
            let quoted_or_split = |(at, part): (usize, &'static str)| match at % 2 {
                0 => part.split_whitespace().collect(),
                _ => vec![part],
            };
            let words = command.split(['\'', '"']).enumerate().flat_map(quoted_or_split);
            let matches = with_shared_flags(Cli::command()).try_get_matches_from([PROGRAM].into_iter().chain(words));
            assert!(matches.is_ok(), "{example}: {matches:?}");
        }
    }
}
