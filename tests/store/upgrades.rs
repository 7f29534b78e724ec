//! A new release meets the store of an old one.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    process::Stdio,
};

use claude_agent_exporter::{
    base::Lock,
    model::fact::{Batch, session_key},
    store::{INGEST_LOCK, Packed, Record, SERVE_LOCK},
};
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::{
    store::{
        every_record::store_of,
        stores::{number, restored, sql},
    },
    support::{
        Rig, START, Scrape, Story, Truth,
        faults::{MINUTE, assert_exact, assert_refuses, assert_runs, busy_session, run, settled},
        generate,
    },
};

const FORMAT: &str = "PRAGMA user_version";

#[test]
fn a_store_is_not_migrated_under_an_older_serve() {
    let rig = restored(&store_of(1));
    sql(&rig, "INSERT INTO settings VALUES ('serving', 'process 4242')");
    let older_serve = [SERVE_LOCK, INGEST_LOCK].map(|name| Lock::take(&rig.settings.state_dir, name).unwrap());
    for command in [&["report"][..], &["forget", "--before", "now"]] {
        assert_refuses(&rig, command, "(process 4242) is using it. Restart that `serve`");
    }
    assert_eq!(number(&rig, FORMAT), 1);
    drop(older_serve);
    assert_runs(&rig, &["report"]);
    assert_eq!(number(&rig, FORMAT), 3);
}

#[test]
fn shell_commands_that_only_an_older_release_has_read_may_have_committed() {
    let printed = restored(&store_of(2)).command().args(["report", "--outcomes", "--json"]).output().unwrap().stdout;
    let report: serde_json::Value = serde_json::from_slice(&printed).unwrap();
    assert_eq!(report["fates"][0]["fate"], "unknown");
}

#[test]
fn a_serve_and_a_command_that_open_an_old_store_together_both_succeed() {
    for _ in 0..8 {
        let rig = restored(&store_of(1));
        let mut serve = rig.command();
        let mut serve =
            serve.args(["serve", "--web.listen-address", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
        let (succeeded, said) = run(&rig, &["backup", "copy"]);
        let mut log = BufReader::new(serve.stderr.take().unwrap()).lines().map_while(Result::ok);
        let is_ready = log.any(|line| line.contains("ready after"));
        serve.kill().and_then(|()| serve.wait()).unwrap();
        assert!(succeeded && is_ready, "{said}");
    }
}

#[test]
fn a_migration_that_fails_or_is_killed_loses_nothing() {
    let reported = |rig: &Rig| {
        let report = rig.command().args(["report", "--json"]).output().unwrap().stdout;
        Truth::of_report(&serde_json::from_slice(&report).unwrap())
    };
    let whole = reported(&restored(&store_of(1)));

    // The name is in the way of a statement in the middle of the migration.
    let rig = restored(&store_of(1));
    sql(&rig, "CREATE TABLE families_excess (anything)");
    assert_refuses(&rig, &["report"], "families_excess");
    assert_eq!(
        [FORMAT, "SELECT count(*) FROM sqlite_schema WHERE name = 'deaths'"].map(|query| number(&rig, query)),
        [1, 0]
    );

    for marker in ["migrate.lock", "store.sqlite-wal"] {
        let rig = restored(&store_of(1));
        let mut report = rig.command().arg("report").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while !rig.settings.state_dir.join(marker).exists() && report.try_wait().unwrap().is_none() {}
        report.kill().and_then(|()| report.wait()).unwrap();
        assert_eq!(reported(&rig), whole);
    }
}

#[test]
fn a_record_of_a_newer_release_is_not_called_damaged() {
    #[derive(Serialize, Deserialize)]
    struct FutureBatch(String);
    impl Record for FutureBatch {
        const VERSION: u8 = Batch::VERSION + 1;
    }
    let rig = Rig::new();
    let session = session_key("s1");
    rig.store().add_batch(1, session, &Packed::of(&FutureBatch("new".into())), START).unwrap();
    assert_refuses(
        &rig,
        &["report"],
        "a newer release wrote some of the store's records. It was left as it is. Upgrade",
    );
}

/// To a release with a higher `PARSER_VERSION`, the store looks like this.
pub fn age_the_parser(rig: &Rig) {
    sql(rig, "UPDATE cursors SET parser = parser - 1; UPDATE settings SET value = value - 1 WHERE name = 'parser'");
}

#[test]
fn a_better_parser_replaces_what_it_reads_again_and_keeps_what_the_file_has_lost() {
    let story = Story::new();
    let (main, _) = busy_session(&story, "/home/dev/shop");
    let (truth, mut writes) = (story.truth(), story.writes());
    // The old parser is played by a file whose last reply says too much.
    let last_reply =
        writes.iter().rposition(|write| String::from_utf8_lossy(&write.bytes).contains("output_tokens")).unwrap();
    let text =
        String::from_utf8_lossy(&writes[last_reply].bytes).replace(r#""output_tokens":200"#, r#""output_tokens":900"#);
    writes[last_reply].bytes = text.into();
    let rig = Rig::holding(&writes);
    let before = settled(&rig, story.now());
    assert_eq!(Truth::of_report(&rig.report(story.now())).tokens.output, truth.tokens.output + 700);

    let own: Vec<_> = story.writes().into_iter().filter(|write| write.path == main.path()).collect();
    let second_prompt =
        own.iter().rposition(|write| String::from_utf8_lossy(&write.bytes).contains("SECRET prompt")).unwrap();
    fs::remove_file(rig.claude_dir().join(main.path())).unwrap();
    rig.write(&own[second_prompt..]);
    age_the_parser(&rig);
    let after = settled(&rig, story.now() + MINUTE);
    assert_eq!(Truth::of_report(&rig.report(story.now() + MINUTE)), truth);
    after.assert_no_counter_fell_since(&before);
    assert_eq!(after.sum("calls_total", &[]), truth.calls as f64);
}

#[test]
fn upgrades_at_any_moment_of_generated_sessions_count_nothing_twice() {
    for seed in 0..env::var("SEEDS").map_or(6, |count| count.parse().unwrap()) {
        println!("seed {seed}");
        let (story, rig, rng) = (generate(6000 + seed, START, 4), Rig::new(), &mut Rng::with_seed(seed));
        let (writes, mut last) = (story.writes(), Scrape::default());
        for some in writes.chunks(rng.usize(40..120)) {
            rig.write(some);
            let now = some[some.len() - 1].time;
            let scrape = rig.serve(now, |serving| serving.scrape(now));
            scrape.assert_no_counter_fell_since(&last);
            last = scrape;
            if rng.bool() {
                age_the_parser(&rig);
            }
        }
        assert_exact(&rig, story.truth(), story.now());
        assert_eq!(rig.report(story.now() + MINUTE), Rig::holding(&writes).report(story.now() + MINUTE));
    }
}

#[test]
fn a_fork_that_is_read_in_one_commit_after_its_original_is_booked() {
    let (story, rig) = (Story::new(), Rig::new());
    let (main, _) = busy_session(&story, "/home/dev/shop");
    rig.write(&story.new_writes());
    settled(&rig, story.now());
    main.wait(3600).fork_session().prompt().call().answer();
    rig.write(&story.new_writes());
    assert_exact(&rig, story.truth(), story.now());
}
