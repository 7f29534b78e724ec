//! A store holds several folders, and a sender follows only some.

use std::fs;

use claude_agent_exporter::{
    base::Lock,
    engine::privacy,
    store::{INGEST_LOCK, SERVE_LOCK},
};

use super::*;
use crate::support::{Truth, faults::assert_runs};

const WORK: &str = ".claude";
const PERSONAL: &str = ".claude-personal";

fn put(rig: &Rig, folder: &str, writes: &[Write]) {
    let moved = |write: &Write| Write { path: rig.home().join(folder).join(&write.path), ..write.clone() };
    rig.write(&writes.iter().map(moved).collect::<Vec<_>>());
}

fn follow(rig: &mut Rig, folders: &[&str]) {
    rig.settings.folders.named =
        folders.iter().map(|folder| claude_agent_exporter::sources::claude::home(rig.home().join(folder))).collect();
}

/// Both accounts are in the store, and have been booked.
fn mixed(personal_folder: &str, personal: &[Write]) -> Rig {
    let mut rig = Rig::holding(&work().writes());
    put(&rig, personal_folder, personal);
    follow(&mut rig, &[personal_folder]);
    rig.report(START);
    follow(&mut rig, &[WORK, personal_folder]);
    settled(&rig, LATER);
    follow(&mut rig, &[WORK]);
    rig
}

#[test]
fn no_command_that_reads_another_folder_gets_it_sent() {
    let (rig, endpoint) = (Rig::holding(&work().writes()), Endpoint::willing());
    put(&rig, PERSONAL, &personal().writes());
    let (folder, state_dir) = (rig.home().join(PERSONAL), rig.settings.state_dir.to_str().unwrap());
    assert!(assert_runs(&rig, &["report", "--claude-dir", PERSONAL, "--state-dir", state_dir]).contains("job-hunt"));
    // It has been quiet for long enough.
    sql(&rig, "UPDATE families SET grew = 0");
    for command in [&["report"][..], &["doctor"], &["backfill"], &["export", "--otlp-endpoint", &endpoint.url]] {
        rig.command().env("CLAUDE_CONFIG_DIR", &folder).args(command).output().unwrap();
    }
    assert_eq!(sent(&rig), sent_of(&work().writes()));
    assert_eq!(reported_projects(&rig), ["shop".into()].into());
    assert!(crate::support::faults::run(&rig, &["doctor"]).1.contains("neither reported nor sent"));
}

#[test]
fn what_was_booked_of_another_folder_leaves_the_counters_and_comes_back_with_it() {
    for is_older in [false, true] {
        let mut rig = mixed(PERSONAL, &personal().writes());
        let mixed_id = rig.store().id().unwrap();
        if is_older {
            as_an_older_release_left_it(&rig);
        }
        assert_eq!(sent(&rig), sent_of(&work().writes()));
        assert_ne!(rig.store().id().unwrap(), mixed_id, "a series fell");

        fs::remove_dir_all(rig.home().join(PERSONAL).join("projects")).unwrap();
        follow(&mut rig, &[WORK, PERSONAL]);
        assert_eq!(sent(&rig), sent_of(&[work().writes(), personal().writes()].concat()));
        assert_eq!(rig.store().id().unwrap(), mixed_id);
    }
}

#[test]
fn what_an_older_release_forgot_of_another_folder_is_not_sent() {
    let recent = Story::beginning(START + 30 * MINUTE, 3);
    busy_session(&recent, "/home/dev/diary");
    let mut rig = mixed(PERSONAL, &[personal().writes(), recent.writes()].concat());
    let later_work = Story::beginning(START + 30 * MINUTE, 4);
    busy_session(&later_work, "/home/dev/shop");
    rig.write(&later_work.writes());
    follow(&mut rig, &[WORK, PERSONAL]);
    settled(&rig, LATER);
    assert_runs(&rig, &["forget", "--before", "2025-03-01T09:20", "--claude-dir", WORK, "--claude-dir", PERSONAL]);
    as_an_older_release_left_it(&rig);
    follow(&mut rig, &[WORK]);
    let scrape = settled(&rig, LATER);
    assert!(!scrape.text.contains("job-hunt"));
    assert_eq!(Truth::of_scrape(&scrape).cost, work().truth().cost + later_work.truth().cost);
}

#[test]
fn two_accounts_that_take_turns_keep_their_own_series() {
    let mut rig = Rig::holding(&work().writes());
    put(&rig, PERSONAL, &personal().writes());
    let before = settled(&rig, LATER);
    let work_id = rig.store().id().unwrap();
    follow(&mut rig, &[PERSONAL]);
    assert_eq!(sent(&rig), sent_of(&personal().writes()));
    assert_ne!(rig.store().id().unwrap(), work_id);
    follow(&mut rig, &[WORK]);
    settled(&rig, LATER).assert_no_counter_fell_since(&before);
    assert_eq!(rig.store().id().unwrap(), work_id);
}

#[test]
fn of_a_session_that_went_on_in_another_folder_only_the_followed_part_is_sent() {
    let story = Story::beginning(START, 1);
    let (main, _) = busy_session(&story, "/home/dev/shop");
    main.wait(60).prompt().spawn_and_wait("cv-writer").call().finish();
    main.answer().fork_session().prompt().call().answer();
    for is_older in [false, true] {
        let mut rig = mixed(PERSONAL, &story.writes());
        if is_older {
            as_an_older_release_left_it(&rig);
        }
        assert_eq!(sent(&rig), sent_of(&work().writes()));
        follow(&mut rig, &[WORK, PERSONAL]);
        assert_eq!(Truth::of_scrape(&settled(&rig, LATER)), story.truth());
    }
}

#[test]
fn another_folder_that_is_deleted_stays_in_reports_and_is_not_sent() {
    let copy_and_more = [work().writes(), personal().writes()].concat();
    for (folder, writes) in
        [(PERSONAL, personal().writes()), ("usb/.claude", personal().writes()), (PERSONAL, copy_and_more)]
    {
        let rig = mixed(folder, &writes);
        fs::remove_dir_all(rig.home().join(folder)).unwrap();
        assert_eq!(sent(&rig), sent_of(&work().writes()), "{folder}");
        assert_eq!(reported_projects(&rig), ["job-hunt".into(), "shop".into()].into());
    }
}

#[test]
fn a_folder_that_was_gone_before_the_work_was_first_read_does_not_pass_for_a_moved_one() {
    let elsewhere = tempfile::TempDir::new().unwrap();
    let on_a_stick = elsewhere.path().join(".claude");
    for folder in ["personal/.claude", on_a_stick.to_str().unwrap()] {
        for (is_copy, is_restored) in [(false, false), (false, true), (true, false)] {
            let mut rig = Rig::holding(&work().writes());
            put(&rig, folder, &if is_copy { work().writes() } else { Vec::new() });
            follow(&mut rig, &[folder]);
            rig.report(START);
            put(&rig, folder, &personal().writes());
            rig.report(START + MINUTE);
            fs::remove_dir_all(rig.home().join(folder)).unwrap();
            if is_restored {
                as_if_restored(&rig);
            }
            follow(&mut rig, &[WORK]);
            assert_eq!(sent(&rig), sent_of(&work().writes()), "{folder} {is_copy} {is_restored}");
        }
    }
}

#[test]
fn a_folder_that_an_older_release_forgot_whole_is_not_sent() {
    let recent = Story::beginning(START + 30 * MINUTE, 4);
    busy_session(&recent, "/home/dev/shop");
    let mut rig = mixed(PERSONAL, &personal().writes());
    rig.write(&recent.writes());
    follow(&mut rig, &[WORK, PERSONAL]);
    settled(&rig, LATER);
    assert_runs(&rig, &["forget", "--before", "2025-03-01T09:20", "--claude-dir", WORK, "--claude-dir", PERSONAL]);
    as_an_older_release_left_it(&rig);
    follow(&mut rig, &[WORK]);
    let scrape = settled(&rig, LATER);
    assert!(!scrape.text.contains("job-hunt"));
    assert_eq!(Truth::of_scrape(&scrape).cost, recent.truth().cost);
}

#[test]
fn another_folders_skipped_lines_are_not_counted_in_what_is_sent() {
    let mut writes = personal().writes();
    writes.insert(1, Write { bytes: b"{\"damaged\n".to_vec(), ..writes[0].clone() });
    let mut rig = mixed(PERSONAL, &writes);
    let skipped = |rig: &Rig| settled(rig, LATER).sum("exporter_skipped_lines_total", &[]);
    assert_eq!(skipped(&rig), 0.0);
    follow(&mut rig, &[WORK, PERSONAL]);
    assert_eq!(skipped(&rig), 1.0);
}

#[test]
fn a_report_shows_the_account_that_the_variable_names_though_the_config_names_another() {
    let rig = Rig::holding(&work().writes());
    put(&rig, PERSONAL, &personal().writes());
    rig.put("one.toml", format!("claude_dir = '{WORK}'"));
    let shown = |words: &[&str]| {
        let output =
            rig.command().env("CLAUDE_CONFIG_DIR", PERSONAL).args(words).args(["--config", "one.toml"]).output();
        let text = String::from_utf8(output.unwrap().stdout).unwrap();
        ["shop", "job-hunt"].map(|project| text.contains(project))
    };
    assert_eq!(shown(&["report", "--by", "project"]), [false, true]);
    assert_eq!(shown(&["report", "--by", "project", "--claude-dir", WORK]), [true, false]);
    assert_eq!(shown(&["backfill"]), [true, false]);
}

#[test]
fn a_folder_that_was_moved_keeps_its_history_and_its_series() {
    let all = [work().writes(), personal().writes()].concat();
    for (place, kept) in [("elsewhere", work().writes()), ("new-home/.claude", Vec::new())] {
        let mut rig = Rig::holding(&all);
        let before = settled(&rig, LATER);
        fs::remove_dir_all(rig.claude_dir()).unwrap();
        if kept.is_empty() {
            as_if_restored(&rig);
        }
        fs::create_dir_all(rig.home().join(place).join("projects")).unwrap();
        put(&rig, place, &kept);
        follow(&mut rig, &[place]);
        settled(&rig, LATER).assert_no_counter_fell_since(&before);
        assert_eq!(sent(&rig), sent_of(&all), "{place}");
        assert_runs(&rig, &["forget", "--before", "now", "--claude-dir", place]);
        settled(&rig, LATER).assert_no_counter_fell_since(&before);
    }
}

#[test]
#[cfg(unix)]
fn a_link_to_a_folder_is_that_folder() {
    let mut rig = Rig::holding(&work().writes());
    settled(&rig, LATER);
    fs::remove_dir_all(rig.claude_dir().join("projects/-home-dev-shop")).unwrap();
    std::os::unix::fs::symlink(rig.claude_dir(), rig.home().join("link")).unwrap();
    follow(&mut rig, &["link"]);
    assert_eq!(sent(&rig), sent_of(&work().writes()));
}

#[test]
fn beside_a_serve_of_another_folder_a_report_shows_its_own_and_nothing_is_sent() {
    let rig = mixed(PERSONAL, &personal().writes());
    fs::remove_dir_all(rig.home().join(PERSONAL).join("projects")).unwrap();
    let newer = Story::beginning(START, 3);
    busy_session(&newer, "/home/dev/diary");
    put(&rig, PERSONAL, &newer.writes());
    privacy::note_served(&rig.settings.state_dir, &rig.settings.folders).unwrap();
    let _serve = [SERVE_LOCK, INGEST_LOCK].map(|name| Lock::take(&rig.settings.state_dir, name).unwrap());

    let run = |words: &[&str]| rig.command().env("CLAUDE_CONFIG_DIR", PERSONAL).args(words).output().unwrap();
    let report = String::from_utf8(run(&["report", "--by", "project"]).stdout).unwrap();
    assert!(report.contains("job-hunt") && report.contains("diary") && !report.contains("shop"), "{report}");
    let backfill = run(&["backfill"]);
    assert!(
        backfill.stdout.is_empty() && String::from_utf8(backfill.stderr).unwrap().contains("follows other folders")
    );
}
