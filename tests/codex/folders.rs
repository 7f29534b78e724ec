//! Which of Codex's files are read, and what becomes of those that it moves, packs or rewrites.

use std::fs;

use fastrand::Rng;
use serde_json::json;

use super::recordings::{folder, recording, writes};
use crate::{
    reading::{expected::assert_as_expected, files::files_in},
    support::{
        Rig, Truth, Write, codex,
        faults::{MINUTE, assert_runs, settled},
        following::{follow, long_after},
    },
};

fn calls(rig: &Rig, flags: &[&str]) -> u64 {
    let report = rig.command().args(["report", "--json"]).args(flags).output().unwrap().stdout;
    Truth::of_report(&serde_json::from_slice(&report).unwrap()).calls
}

#[test]
fn nothing_is_read_until_the_user_asks_and_one_line_says_how() {
    let mut rig = Rig::holding(&recording("plain").0);
    for command in ["report", "doctor"] {
        let said = crate::support::faults::run(&rig, &[command]).1;
        assert_eq!(said.matches("add --codex, or put `codex = true` into the config").count(), 1, "{said}");
    }
    assert_eq!(calls(&rig, &[]), 0);
    for flags in [&["--codex"][..], &["--codex-dir", ".codex"], &["--codex-dir", ".codex/sessions"]] {
        assert_eq!(calls(&rig, flags), 7, "{flags:?}");
    }
    rig.configure("codex = false");
    assert!(!assert_runs(&rig, &["report"]).contains("Codex"));
}

#[test]
fn the_config_follows_codex_home_and_a_user_of_codex_alone_gets_no_warning() {
    let rig = codex::rig(&recording("plain").0);
    fs::rename(rig.home().join(".codex"), rig.home().join("elsewhere")).unwrap();
    fs::remove_dir_all(rig.claude_dir()).unwrap();
    let output = rig.command().args(["report", "--json"]).env("CODEX_HOME", "elsewhere").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_eq!(Truth::of_report(&serde_json::from_slice(&output.stdout).unwrap()).calls, 7);
}

#[test]
fn only_rollouts_and_titles_are_read() {
    let (writes, _) = recording("plain");
    let rig = codex::rig(&writes);
    for other in ["auth.json", "history.jsonl", "log/rollout-1.jsonl", "sessions/notes.jsonl"] {
        rig.put(format!(".codex/{other}"), "no line of a rollout\n");
    }
    let report = rig.report(long_after(&writes));
    assert_eq!(report["sessions"][0]["title"], "Look around the shop");
    assert!(rig.store().skipped_lines().unwrap().is_empty());
}

#[test]
fn files_that_are_archived_or_compressed_after_they_were_read_count_once() {
    for name in ["agents", "v0_145", "v0_98"] {
        let (writes, expected) = recording(name);
        let (rig, end) = (codex::rig(&writes), long_after(&writes));
        let before = Truth::of_scrape(&settled(&rig, end));
        for (number, file) in files_in(&rig.home().join(".codex/sessions")).into_iter().enumerate() {
            let bytes = fs::read(&file).unwrap();
            match number % 2 {
                0 => rig.put(file.with_extension("jsonl.zst"), zstd::encode_all(&*bytes, 1).unwrap()),
                _ => rig.put(rig.home().join(".codex/archived_sessions").join(file.file_name().unwrap()), bytes),
            }
            fs::remove_file(file).unwrap();
        }
        assert_eq!(Truth::of_scrape(&settled(&rig, end + 2 * MINUTE)), before, "{name}");
        assert_as_expected(&rig.report(end + 4 * MINUTE), &expected);
    }
}

#[test]
fn files_that_are_migrated_after_they_were_read_count_once() {
    let (migrated, expected) = recording("migrated_v0_98");
    let (rig, end) = (codex::rig(&writes(&folder().join("migrated_v0_98/before"))), long_after(&migrated));
    let before = Truth::of_scrape(&settled(&rig, end));
    fs::remove_dir_all(rig.home().join(".codex/sessions")).unwrap();
    rig.write(&migrated);
    assert_eq!(Truth::of_scrape(&settled(&rig, end + 2 * MINUTE)), before);
    assert_as_expected(&rig.report(end + 4 * MINUTE), &expected);
}

#[test]
fn a_migrated_fork_of_a_fork_adds_only_its_own_turn() {
    const FORK: &str = "01a2d651-40a4-7631-83ad-3aadb2217795";
    const SECOND_FORK: &str = "01a2d651-50a4-7631-83ad-3aadb2217796";
    let (mut writes, expected) = recording("migrated_v0_98");
    let (original, end) = ("01a2d651-0083-70c1-8e12-09558d460de8", long_after(&writes));
    let of_fork = writes.iter().filter(|write| write.path.to_str().unwrap().contains(FORK));
    let copy = of_fork.map(|write| {
        let (path, text) = (write.path.to_str().unwrap(), String::from_utf8_lossy(&write.bytes));
        let text = text.replace(FORK, SECOND_FORK).replace(original, FORK).replace("T12:12:5", "T12:13:5");
        Write { path: path.replace(FORK, SECOND_FORK).into(), bytes: text.into(), ..write.clone() }
    });
    let mut copy: Vec<Write> = copy.collect();
    let usage = json!({"input_tokens": 7, "output_tokens": 7});
    let info = json!({"total_token_usage": usage, "last_token_usage": usage});
    for event in [json!({"type": "user_message", "message": "More."}), json!({"type": "token_count", "info": info})] {
        let line = json!({"timestamp": "2027-01-02T12:14:10.000Z", "type": "event_msg", "payload": event});
        copy.push(Write { bytes: format!("{line}\n").into(), ..copy[0].clone() });
    }
    let time = writes[writes.len() - 1].time + 2 * MINUTE;
    writes.extend(copy.into_iter().map(|write| Write { time, ..write }));

    let truth = Truth::of_report(&codex::rig(&writes).report(end));
    assert_eq!((truth.calls, truth.turns), (expected["totals"]["calls"].as_u64().unwrap() + 1, 5));
    assert_eq!(Truth::of_scrape(&follow(&codex::rig(&[]), &writes, end, &mut Rng::with_seed(0))), truth);
}

#[test]
fn forget_leaves_nothing_of_a_parsers_state_and_a_thread_that_goes_on_keeps_its_project_and_model() {
    let (writes, _) = recording("v0_46");
    let holds = |write: &Write, word: &str| String::from_utf8_lossy(&write.bytes).contains(word);
    let (early, late) = writes.split_at(writes.iter().rposition(|write| holds(write, "user_message")).unwrap());
    let (rig, end) = (codex::rig(early), long_after(&writes));
    let forgotten = Truth::of_report(&rig.report(end));
    assert_runs(&rig, &["forget", "--project", "shop"]);
    for file in files_in(&rig.settings.state_dir) {
        assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("shop"), "{}", file.display());
    }
    rig.write(late);
    let (rest, whole) = (rig.report(end), Truth::of_report(&codex::rig(&writes).report(end)));
    assert_eq!(rest["sessions"][0]["project"], "shop");
    assert_eq!(Truth::of_report(&rest).cost + forgotten.cost, whole.cost);
}

#[test]
fn a_compressed_file_that_is_damaged_is_named() {
    let path = codex::in_folder("sessions/rollout-damaged.jsonl.zst");
    let rig = codex::rig(&[Write { path, bytes: b"no zstd".into(), replace: false, time: Default::default() }]);
    assert!(assert_runs(&rig, &["report"]).contains("rollout-damaged.jsonl.zst: unpacking it failed"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_turn_is_abandoned_at_once_when_nobody_holds_its_threads_lock_any_more() {
    let (mut writes, expected) = recording("plain");
    writes.truncate(
        writes.iter().position(|write| write.bytes.windows(13).any(|word| word == b"task_complete")).unwrap(),
    );
    let (rig, now) = (codex::rig(&writes), writes[writes.len() - 1].time + MINUTE);
    let path = format!(".codex/thread-writer-locks/{}.lock", expected["sessions"][0].as_str().unwrap());
    rig.put(&path, "");
    let lock = fs::File::open(rig.home().join(path)).unwrap();
    lock.lock().unwrap();
    assert_eq!(rig.report(now)["turns"][0]["main_status"], "running");
    lock.unlock().unwrap();
    assert_eq!(rig.report(now)["turns"][0]["main_status"], "abandoned");
}
