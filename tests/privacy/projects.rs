//! The config keeps a project local.

use super::*;
use crate::support::{
    Truth,
    faults::{assert_refuses, run},
};

fn both() -> Rig {
    Rig::holding(&[work().writes(), personal().writes()].concat())
}

fn keep_local(rig: &mut Rig, entry: &str) {
    rig.configure(&format!("[privacy]\nkeep_local = ['{entry}']\n"));
}

#[test]
fn a_name_or_a_path_keeps_a_project_in_reports_and_out_of_all_that_is_sent() {
    let only_work = sent_of(&work().writes());
    let names = ["job-hunt", " Job-Hunt", "job-*", "personal", "personal/", "**/job-hunt/**"];
    let paths = ["/home/dev/personal", "/home/*/personal/job-hunt/", "/home/dev/personal/job-hunt/*"];
    for entry in names.into_iter().chain(paths) {
        let mut rig = both();
        keep_local(&mut rig, entry);
        assert_eq!(sent(&rig), only_work, "{entry}");
        assert_eq!(reported_projects(&rig), ["job-hunt".into(), "shop".into()].into());
    }
}

#[test]
fn a_name_does_not_cover_the_home_folder() {
    let (rig, story) = (Rig::new(), Story::beginning(START, 3));
    busy_session(&story, &format!("{}/diary", rig.home().display()));
    rig.write(&story.writes());
    rig.report(LATER);
    rig.put("one.toml", format!("[privacy]\nkeep_local = ['{}']", rig.home().file_name().unwrap().display()));
    assert!(run(&rig, &["backfill", "--config", "one.toml"]).1.contains("diary"));
}

#[test]
fn a_project_is_kept_local_under_either_of_its_names() {
    for entry in ["job-hunt", "mine"] {
        let mut rig = both();
        rig.configure(&format!("[privacy]\nkeep_local = ['{entry}']\n[projects]\n'/home/dev/personal' = 'mine'"));
        assert_eq!(sent(&rig), sent_of(&work().writes()), "{entry}");
    }
}

#[test]
fn a_project_that_was_booked_leaves_the_counters_also_when_its_facts_are_forgotten() {
    for (is_older, forgets) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut rig = both();
        settled(&rig, LATER);
        assert!(!forgets || run(&rig, &["forget", "--before", "now"]).0);
        if is_older {
            as_an_older_release_left_it(&rig);
        }
        keep_local(&mut rig, "/home/dev/personal");
        assert_eq!(sent(&rig).scraped, sent_of(&work().writes()).scraped, "{is_older} {forgets}");
    }
}

#[test]
fn a_project_that_is_let_out_again_is_sent_whole() {
    let mut rig = both();
    keep_local(&mut rig, "job-hunt");
    let endpoint = Endpoint::willing();
    for _ in 0..2 {
        settled(&rig, LATER);
        sending(&rig, &endpoint.url, LATER + MINUTE, |sender| sender.pass());
        rig.configure("");
    }
    let all = sent(&both());
    endpoint.assert_took_once_each(all.spans.len());
    assert_eq!(Truth::of_scrape(&settled(&rig, LATER)), Truth::of_scrape(&settled(&both(), LATER)));
}

#[test]
fn a_session_at_work_that_is_kept_local_has_no_gauge_and_still_has_its_budget() {
    let (mut rig, story) = (Rig::new(), Story::new());
    rig.configure("[privacy]\nkeep_local = ['job-hunt']\n[budgets]\nsession_usd = { halt = 0.02 }");
    let (private, public) = (story.session_in("/home/dev/job-hunt"), story.session());
    rig.serve(START, |serving| {
        public.prompt().call();
        private.prompt();
        for _ in 0..4 {
            private.call();
            rig.write(&story.new_writes());
            let scrape = serving.scrape(story.now()).text;
            assert!(scrape.contains(&public.session) && !scrape.contains(&private.session), "{scrape}");
            assert!(!scrape.contains("job-hunt") && !scrape.contains("budget_trips"), "{scrape}");
        }
    });
    assert!(run(&rig, &["stop", "--list"]).1.contains(&private.session[..8]));
}

#[test]
fn an_entry_that_could_match_nothing_is_refused_or_pointed_out() {
    let rig = both();
    let configure = |entry| rig.put(&rig.settings.config_file, format!("[privacy]\nkeep_local = ['{entry}']"));
    for (entry, problem) in [("personal/job-hunt", "is not a full path"), ("", "is empty"), ("*a*", "more than one *")]
    {
        configure(entry);
        assert_refuses(&rig, &["backfill"], problem);
    }
    configure("job-hnut");
    assert!(run(&rig, &["doctor"]).1.contains("\"job-hnut\" in keep_local matches no project"));
}

#[test]
fn each_config_file_adds_to_what_is_kept_local() {
    let (rig, story) = (both(), Story::beginning(START, 3));
    busy_session(&story, &format!("{}/diary", rig.home().display()));
    rig.write(&story.writes());
    rig.report(LATER);
    rig.put("one.toml", "[privacy]\nkeep_local = ['job-hunt']");
    rig.put("two.toml", "[privacy]\nkeep_local = ['~/diary']");
    let (_, said) = run(&rig, &["backfill", "--config", "one.toml", "--config", "two.toml"]);
    assert!(said.contains("shop") && !said.contains("job-hunt") && !said.contains("diary"), "{said}");

    rig.put(&rig.settings.config_file, "unknown = 1\n[privacy]\nkeep_local = 'job-hunt'");
    let (_, said) = run(&rig, &["backfill", "--config", "two.toml"]);
    assert!(said.contains("shop") && !said.contains("job-hunt"), "the usual file counts too: {said}");
}

#[test]
fn a_session_that_goes_into_a_local_project_is_kept_local() {
    let story = Story::beginning(START, 2);
    let main = story.session_in("/home/dev");
    main.prompt().call().hear("SECRET", serde_json::json!({"cwd": "/home/dev/personal/job-hunt"}));
    main.spawn_and_wait("cv-writer").call().finish();
    main.answer();
    for is_booked in [false, true] {
        let mut rig = Rig::holding(&[work().writes(), story.writes()].concat());
        if is_booked {
            settled(&rig, LATER);
        }
        keep_local(&mut rig, "job-hunt");
        assert_eq!(sent(&rig), sent_of(&work().writes()));
        assert_eq!(reported_projects(&rig), ["dev".into(), "shop".into()].into());
    }
}

#[test]
fn the_skipped_lines_of_a_project_that_is_kept_local_are_not_counted_in_what_is_sent() {
    let damaged = |story: Story, lines: usize| {
        let mut writes = story.writes();
        (0..lines).for_each(|_| writes.insert(1, Write { bytes: b"{\"damaged\n".to_vec(), ..writes[0].clone() }));
        writes
    };
    let mut rig = Rig::holding(&[damaged(work(), 1), damaged(personal(), 2)].concat());
    let skipped = |rig: &Rig| settled(rig, LATER).sum("exporter_skipped_lines_total", &[]);
    keep_local(&mut rig, "job-hunt");
    assert_eq!(skipped(&rig), 1.0);
    rig.configure("");
    assert_eq!(skipped(&rig), 3.0);
}
