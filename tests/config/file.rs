//! The config file, variables and flags, through the binary.

use std::{collections::BTreeSet, process::Command};

use claude_agent_exporter::app::config::{Flags, Settings};
use serde_json::Value;

use crate::support::{
    Rig, START, Story, Write,
    faults::{assert_refuses, assert_runs},
    outline::prompted,
};

fn with_config(config: impl AsRef<[u8]>) -> (Rig, Command) {
    let rig = Rig::holding(&prompted().answer().story.writes());
    rig.put("my.toml", config);
    let mut command = rig.command();
    command.args(["report", "--json", "--config", "my.toml"]);
    (rig, command)
}

fn cost(command: &mut Command) -> Value {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["totals"]["cost_usd"].clone()
}

#[track_caller]
fn assert_refused(config: impl AsRef<[u8]>, flags: &[&str], why: &str) {
    let (_rig, mut command) = with_config(config);
    let output = command.args(flags).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && said.contains(why) && !said.contains("hunter2"), "{said}");
}

#[test]
fn crlf_and_a_bom_read_the_same() {
    for config in ["[prices]\ndiscount_percent = 50\n", "\u{feff}[prices]\r\n\r\ndiscount_percent = 50\r\n"] {
        let (_rig, mut command) = with_config(config);
        assert_eq!(cost(&mut command), 0.005);
    }
}

#[test]
fn a_mistake_is_refused_with_its_line() {
    assert_refused(
        "# Mine\r\n[prices]\r\ndiscont_percent = 5",
        &[],
        "my.toml, line 3: unknown field `discont_percent`",
    );
    assert_refused("[prices.models.claude-opus-5-6]\ninput = -1", &[], "my.toml, line 2: -1 is negative");
    assert_refused("\nprices.discount_percent = 101", &[], "line 2: 101 is not from 0 to 100");
    assert_refused("[otlp]\nheaders = \"hunter2\"", &[], "line 2: a string, but expected");
}

#[test]
fn prices_that_would_leave_a_model_free_are_refused() {
    assert_refused("[prices.models.new]\ninput = 1", &[], "needs all five rates");
    assert_refused("[prices.aliases]\nfast = \"nothing\"", &[], "which has no price");
}

#[test]
fn a_file_in_another_encoding_is_refused_by_name() {
    assert_refused(b"user = 'Ren\xe9'", &[], "my.toml: it is not UTF-8");
    assert_refused(b"u\0=\0", &[], "my.toml: it is not UTF-8");
}

#[test]
fn utf_16_as_powershell_writes_it_reads_the_same() {
    let text = "\u{feff}[prices]\r\ndiscount_percent = 50\r\n";
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let (_rig, mut command) = with_config(text.encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>());
        assert_eq!(cost(&mut command), 0.005);
    }
}

#[cfg(unix)]
#[test]
fn a_config_behind_a_dangling_link_is_an_error_and_not_an_empty_config() {
    for link in [".config/claude-agent-exporter/config.toml", ".config/claude-agent-exporter", ".config"] {
        let rig = Rig::new();
        std::fs::create_dir_all(rig.home().join(link).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink("dotfiles/moved", rig.home().join(link)).unwrap();
        assert_refuses(&rig, &["report"], "is a link to dotfiles/moved, which does not exist");
    }
}

#[cfg(unix)]
#[test]
fn an_endless_stream_is_refused_at_its_limit() {
    assert_refuses(&Rig::new(), &["report", "--config", "/dev/zero"], "/dev/zero: it is larger than 1 MiB");
    assert_refuses(&Rig::new(), &["prices", "import", "/dev/zero"], "/dev/zero: it is larger than 64 MiB");
    let export = ["export", "--otlp-endpoint", "https://127.0.0.1:1", "--otlp-ca-file", "/dev/zero"];
    assert_refuses(&Rig::new(), &export, "/dev/zero: it is larger than 1 MiB");
    let pane = Rig::new().command().arg("pane").stdin(std::fs::File::open("/dev/zero").unwrap()).output().unwrap();
    assert!(String::from_utf8_lossy(&pane.stderr).contains("longer than 16 MiB"), "{pane:?}");
}

#[test]
fn the_users_config_lies_over_the_systems_and_a_second_config_over_the_first() {
    let (rig, mut command) = with_config("since = 2025-01-01");
    rig.put("etc/system.toml", "since = 2025-06-01\nstate_dir = 'state'\nprices.discount_percent = 50");
    rig.put("job.toml", "prices.discount_percent = 75");
    assert_eq!(cost(command.args(["--system-config", "etc/system.toml"])), 0.005);
    assert!(rig.home().join("etc/state/store.sqlite").exists(), "a path is relative to its own file");
    assert_eq!(cost(command.args(["--config", "job.toml"])), 0.0025);
}

#[test]
fn a_path_in_a_table_is_relative_to_its_file_and_a_label_is_no_path() {
    let rig = Rig::new();
    rig.put("etc/my.toml", "otlp.ca_file = 'ca.pem'\nlabels.ca_file = 'ca.pem'\nclaude_dir = ['a', 'b']");
    let flags = Flags::default().with("config", rig.home().join("etc/my.toml"));
    let settings = Settings::new(flags, Default::default()).unwrap();
    assert_eq!(settings.options.otlp.ca_file, Some(rig.home().join("etc/ca.pem")));
    assert_eq!(settings.options.claude_dir, ["etc/a", "etc/b"].map(|path| rig.home().join(path)));
    assert_eq!(settings.labels["ca_file"], "ca.pem");
}

#[test]
fn a_command_refuses_a_flag_that_it_would_ignore() {
    assert_refuses(&Rig::new(), &["report", "--max-series", "5"], "unexpected argument '--max-series'");
    assert_refuses(&Rig::new(), &["--since", "7d", "backup", "copy"], "unexpected argument '--since'");
}

#[test]
fn built_in_and_invalid_labels_are_refused() {
    let before_values = include_str!("../data/metrics.txt").lines().flat_map(|line| line.split('"').step_by(2));
    let in_scrape = before_values.filter_map(|part| part.strip_suffix('=')?.rsplit(['{', ',']).next());
    // `team` is the golden scrape's own `--label`.
    let names: BTreeSet<&str> = in_scrape.chain(["job", "instance"]).filter(|&name| name != "team").collect();
    assert!(names.contains("agent_type"));
    let rig = Rig::new();
    for name in names {
        assert_refuses(&rig, &["report", "--label", &format!("{name}=a")], "is built in");
    }
    assert_refused("labels.model = \"a\"", &[], "is built in");
    assert_refused("", &["--label", "my-team=a"], "is no label name");
}

#[test]
fn a_flag_wins_over_a_variable_and_that_over_the_file() {
    let (_rig, mut command) = with_config("since = 2025-06-01");
    assert_eq!(cost(&mut command), 0.0);
    assert_eq!(cost(command.env("CLAUDE_AGENT_EXPORTER_SINCE", "2025-01-01")), 0.01);
    assert_eq!(cost(command.args(["--since", "2025-06-01"])), 0.0);
}

#[test]
fn a_repeatable_flag_counts_on_both_sides_of_the_command_and_its_variable_is_a_list() {
    let rig = Rig::holding(&prompted().answer().story.writes());
    let labels = |command: &mut Command| {
        let output = command.args(["--since", "2025-03-01", "--until", "2025-03-02"]).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        ["site=\"b\"", "team=\"backfill\"", "team=\"a,b\""].map(|label| text.contains(label))
    };
    // Old files are not waited for.
    rig.serve(crate::support::START, |serving| serving.scrape(crate::support::START));
    let both_sides = ["--label", "team=backfill", "--user", "backfill", "backfill", "--label", "site=b"];
    assert_eq!(labels(rig.command().args(both_sides)), [true, true, false]);
    let list = ("CLAUDE_AGENT_EXPORTER_LABEL", "team=backfill, site=b");
    assert_eq!(labels(rig.command().envs([list]).arg("backfill")), [true, true, false]);
    assert_eq!(labels(rig.command().envs([list]).args(["backfill", "--label", "team=a,b"])), [false, false, true]);
}

#[test]
fn an_empty_variable_is_unset_and_a_wrong_one_is_named_but_keeps_no_agent_going() {
    let (rig, mut command) = with_config("");
    assert_eq!(cost(command.env("CLAUDE_AGENT_EXPORTER_SINCE", "").env("CLAUDE_AGENT_EXPORTER_STATE_DIR", "")), 0.01);
    let output = command.env("CLAUDE_AGENT_EXPORTER_SINCE", "junk").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains("variable CLAUDE_AGENT_EXPORTER_SINCE: "), "{said}");
    for words in [&["stop", "agent-a0123456789abcdef"][..], &["stop", "--lift", "agent-a0123456789abcdef"]] {
        assert!(
            rig.command().env("CLAUDE_AGENT_EXPORTER_SINCE", "junk").args(words).output().unwrap().status.success()
        );
    }
}

#[test]
fn a_report_names_the_settings_that_left_it_empty() {
    let (rig, _) = with_config("since = 2025-06-01\nbudgets.agent_types.explore.round_usd.stop = 1");
    let said = |words: &[&str]| {
        let output = rig.command().args(["report", "--config", "my.toml"]).args(words).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert_eq!(said(&["--project", "Shop"]), "No sessions of the project `Shop` since 2025-06-01.\n");
    assert!(said(&["--session", "last"]).contains("only at sessions since 2025-06-01"));
    assert!(said(&["--budgets"]).contains("names \"explore\", which these sessions do not have"));
}

#[test]
fn the_desktop_apps_sessions_are_named_with_the_line_that_follows_them() {
    let rig = Rig::holding(&prompted().answer().story.writes());
    let task = "Library/Application Support/Claude/local-agent-mode-sessions/org/user/local_1/.claude";
    let writes = Story::beginning(START, 1).session().prompt().answer().story.writes();
    let in_task = |write: Write| Write { path: rig.home().join(task).join(write.path), ..write };
    rig.write(&Vec::from_iter(writes.into_iter().map(in_task)));
    let said = assert_runs(&rig, &["report"]);
    assert!(said.contains("\n1 session ") && assert_runs(&rig, &["doctor"]).contains("Cowork's"), "{said}");
    let line = said.split('`').find(|quoted| quoted.starts_with("claude_dir = ")).unwrap();
    rig.put(&rig.settings.config_file, line);
    let said = assert_runs(&rig, &["report"]);
    assert!(said.contains("\n2 sessions ") && !said.contains("not counted"), "{said}");
}
