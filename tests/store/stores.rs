//! The store is old, new, damaged or restored.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use claude_agent_exporter::base::Lock;
use rusqlite::Connection;

use crate::{
    delivery::sending::sending,
    reading::files::files_in,
    store::upgrades::age_the_parser,
    support::{
        Rig, Story, Truth,
        endpoint::Endpoint,
        faults::{MINUTE, assert_exact, assert_refuses, assert_runs, busy_session, generated, settled},
    },
};

const SERVE: &[&str] = &["serve", "--web.listen-address", "127.0.0.1:0"];

pub fn file(rig: &Rig) -> PathBuf {
    rig.settings.state_dir.join("store.sqlite")
}

pub fn committed(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/data/stores/{name}.sqlite"))
}

pub fn sql(rig: &Rig, statements: &str) {
    Connection::open(file(rig)).unwrap().execute_batch(statements).unwrap();
}

pub fn number(rig: &Rig, query: &str) -> i64 {
    Connection::open(file(rig)).unwrap().query_row(query, [], |row| row.get(0)).unwrap()
}

fn filled(story: &Story) -> Rig {
    let rig = Rig::holding(&story.writes());
    settled(&rig, story.now());
    rig
}

pub fn restored(backup: &Path) -> Rig {
    let rig = Rig::new();
    rig.put(file(&rig), fs::read(backup).unwrap());
    rig
}

/// With `WRITE_STORE=1`, it first writes the store of the present version. Those of released versions never change.
#[test]
fn a_store_of_each_version_opens_and_goes_on() {
    let committed = |version| committed(&format!("v{version}"));
    let (story, fresh) = (Story::new(), Rig::new());
    let (main, agent) = busy_session(&story, "/home/dev/shop");
    main.wait(30).prompt().compact().send(&agent).send_in_vain("nobody").answer();
    agent.finish();
    main.answer().leave();
    fresh.store();
    let latest = number(&fresh, "PRAGMA user_version");
    if env::var_os("WRITE_STORE").is_some() {
        let rig = filled(&story);
        sql(
            &rig,
            "UPDATE sources SET path = substr(path, instr(path, '.claude')); DELETE FROM settings WHERE name LIKE 'follows %'",
        );
        _ = fs::remove_file(committed(latest));
        sql(&rig, &format!("VACUUM INTO '{}'", committed(latest).display()));
    }

    let (old_truth, then) = (story.truth(), story.now() + MINUTE);
    main.wait(300).prompt().call().answer().leave();
    for version in 1..=latest {
        let rig = restored(&committed(version));
        assert_exact(&rig, old_truth, then);
        assert_eq!(
            rig.spans(then + MINUTE).iter().filter(|span| span.name.starts_with("chat")).count() as u64,
            old_truth.calls
        );
        rig.write(&story.writes());
        assert_exact(&rig, story.truth(), story.now());
    }
}

#[test]
fn a_better_parser_reads_the_files_again_and_counts_and_sends_nothing_twice() {
    let recordings = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings");
    let (mut rig, endpoint) = (Rig::holding(&generated(21).writes()), Endpoint::willing());
    rig.settings.folders.named.extend(
        ["rounds", "branch", "team", "workflow", "v1.0.128", "v2.0.77", "v2.1.50"]
            .map(|name| claude_agent_exporter::sources::claude::home(recordings.join(name).join("claude"))),
    );
    // Long after the recordings were made.
    let now = "2100-01-01T00:00:00Z".parse::<jiff::Timestamp>().unwrap().into();
    let (before, report) = (settled(&rig, now), rig.report(now));
    let spans = sending(&rig, &endpoint.url, now, |sender| sender.pass()).sent;
    let last_old_batch = number(&rig, "SELECT max(id) FROM batches");

    age_the_parser(&rig);
    let after = settled(&rig, now);
    // Of the old facts, only the one that says when a file was made is left.
    assert!(number(&rig, &format!("SELECT max(length(data)) FROM batches WHERE id <= {last_old_batch}")) < 100);
    assert_eq!((Truth::of_scrape(&after), rig.report(now)), (Truth::of_scrape(&before), report));
    assert_eq!(after.values("tool_calls_total", &[]), before.values("tool_calls_total", &[]));
    sending(&rig, &endpoint.url, now, |sender| sender.pass());
    endpoint.assert_took_once_each(spans);
}

#[test]
fn a_better_parser_adds_the_calls_that_the_old_one_missed() {
    let story = Story::new();
    let main = story.session();
    let agent = main.prompt().spawn_and_wait("Explore");
    agent.call().finish();
    main.answer();
    let rig = Rig::holding(&story.writes());
    rig.look(story.now(), |_| ());
    sql(&rig, "DELETE FROM batches WHERE source IN (SELECT id FROM sources WHERE path LIKE '%agent-%.jsonl')");
    assert_eq!(Truth::of_scrape(&settled(&rig, story.now())).calls, 2);
    age_the_parser(&rig);
    assert_eq!(Truth::of_scrape(&settled(&rig, story.now() + MINUTE)).tokens, story.truth().tokens);
}

#[test]
fn a_damaged_or_newer_store_is_refused_and_left_as_it_is() {
    let sound = fs::read(file(&filled(&generated(1)))).unwrap();
    let changed = |statements: &str| {
        let rig = Rig::new();
        rig.put(file(&rig), &sound);
        sql(&rig, statements);
        fs::read(file(&rig)).unwrap()
    };
    let (mut last_page, backup) = (sound.clone(), "Restore store.sqlite from a backup");
    last_page[8 * 4096..10 * 4096].fill(0xff);
    let all: &[&[&str]] = &[SERVE, &["report"], &["backup", "copy"], &["forget", "--before", "now"]];
    let cases = [
        (b"This is no database, but it is somebody's file.".repeat(200), backup, all),
        (sound[..sound.len() / 2].to_vec(), backup, all),
        (changed("PRAGMA application_id = 7"), "some other program's", all),
        (changed("PRAGMA user_version = 999"), "Upgrade claude-agent-exporter", all),
        // `report` does not read every page first.
        (last_page, backup, &[all[0], all[2], all[3]]),
    ];
    for (bytes, advice, commands) in cases {
        let rig = Rig::holding(&generated(2).writes());
        rig.put(file(&rig), &bytes);
        commands.iter().for_each(|args| assert_refuses(&rig, args, advice));
        assert!(fs::read(file(&rig)).unwrap() == bytes, "it was changed: {advice}");
        assert!(!rig.home().join("copy").exists());
    }
}

#[test]
fn a_record_with_a_changed_byte_is_refused_and_not_counted_otherwise() {
    let rig = filled(&generated(1));
    sql(&rig, "UPDATE batches SET data = CAST(substr(data, 1, 20) || 'x' || substr(data, 22) AS BLOB)");
    assert_refuses(&rig, &["report", "--json"], "checksum");
}

#[test]
fn a_backup_is_whole_replaces_nothing_and_can_be_restored() {
    let story = generated(1);
    assert_refuses(&Rig::new(), &["backup", "copy"], "there is no store");
    let rig = Rig::holding(&story.writes());
    // While `serve` runs, the latest commits are only in the log.
    let id = rig.serve(story.now(), |serving| {
        let _serving = Lock::take(serving.store.folder(), "serve").unwrap();
        serving.scrape(story.now());
        assert_runs(&rig, &["backup", "copy"]);
        serving.store.id().unwrap()
    });
    assert_refuses(&rig, &["backup", "copy"], "exists already");
    assert_refuses(&rig, &["backup", "nowhere/copy"], "cannot write nowhere/copy");

    fs::remove_dir_all(rig.claude_dir()).unwrap();
    let restored = restored(&rig.home().join("copy"));
    assert_exact(&restored, story.truth(), story.now());
    assert_ne!(restored.store().id().unwrap(), id, "the original may have counted on since");
    assert_eq!(number(&restored, "SELECT journal_mode = 'wal' FROM pragma_journal_mode"), 1);
}

#[cfg(unix)]
#[test]
fn state_files_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let (story, endpoint) = (generated(1), Endpoint::willing());
    let rig = filled(&story);
    let _open = rig.store();
    sending(&rig, &endpoint.url, story.now() + MINUTE, |sender| sender.pass());
    assert_runs(&rig, &["backup", "copy"]);
    let files = files_in(&rig.settings.state_dir);
    assert!(files.iter().any(|file| file.ends_with("store.sqlite-wal")));
    for path in files.iter().chain([&rig.settings.state_dir, &rig.home().join("copy")]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn a_store_keeps_its_id_when_it_is_moved_and_a_copy_gets_its_own() {
    let story = generated(1);
    let (mut rig, now) = (filled(&story), story.now() + MINUTE);
    let identity = |rig: &Rig| {
        let since = settled(rig, now).sum("exporter_counting_since_timestamp_seconds", &[]);
        (rig.store().id().unwrap(), since)
    };
    let original = identity(&rig);
    assert_eq!(original.1, story.now().seconds());

    let (moved, copied) = (rig.home().join("moved"), rig.home().join("copied"));
    fs::rename(&rig.settings.state_dir, &moved).unwrap();
    rig.settings.state_dir = moved;
    assert_eq!(identity(&rig), original);

    rig.put(copied.join("store.sqlite"), fs::read(file(&rig)).unwrap());
    rig.settings.state_dir = copied;
    let copy = identity(&rig);
    assert!(copy.0 != original.0 && copy.1 == now.seconds(), "{copy:?}");
    assert_eq!(identity(&rig), copy);
    assert_exact(&rig, story.truth(), now);
}

#[test]
fn a_clone_of_a_whole_disk_gets_its_own_id_and_a_changed_network_card_does_not() {
    let story = generated(1);
    let rig = filled(&story);
    let id_on = |hardware: &[&str]| {
        let (store, hardware) = (rig.store(), Vec::from_iter(hardware.iter().map(|&id| id.to_owned())));
        store.claim_id_on(&hardware, story.now()).unwrap();
        store.id().unwrap()
    };
    // The first call may take the real machine's store for a clone.
    let original = id_on(&["cable"]);
    for same_machine in [&["cable", "radio"][..], &[], &["radio"], &["cable"]] {
        assert_eq!(id_on(same_machine), original, "{same_machine:?}");
    }
    let clone = id_on(&["another cable"]);
    assert_ne!(clone, original);
    assert_eq!(id_on(&["another cable"]), clone);
}

#[test]
fn a_store_takes_its_id_only_when_it_first_counts() {
    let rig = Rig::holding(&generated(1).writes());
    assert_runs(&rig, &["report"]);
    let in_the_image = rig.store().id().unwrap();
    settled(&rig, generated(1).now());
    assert_ne!(rig.store().id().unwrap(), in_the_image);
}
