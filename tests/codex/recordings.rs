//! What real releases of Codex wrote, against what really happened.

use std::{
    fs,
    path::{Path, PathBuf},
};

use fastrand::Rng;
use serde_json::Value;

use crate::{
    reading::{expected::assert_as_expected, recordings::writes_in},
    support::{
        Truth, Write, codex,
        following::{follow, long_after},
    },
    traces::spans::{assert_whole, stored},
};

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/codex")
}

/// Of a folder that is laid out like Codex's.
pub fn writes(home: &Path) -> Vec<Write> {
    writes_in(home).into_iter().map(|write| Write { path: codex::in_folder(&write.path), ..write }).collect()
}

pub fn recording(name: &str) -> (Vec<Write>, Value) {
    let expected = fs::read(folder().join(name).join("expected.json")).unwrap();
    (writes(&folder().join(name).join("codex")), serde_json::from_slice(&expected).unwrap())
}

pub fn for_each_recording(check: impl Fn(&[Write], &Value)) {
    let mut names: Vec<_> = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.retain(|name| name != "README.md");
    assert!(names.len() >= 22);
    for name in names {
        println!("{}", name.display());
        let (writes, expected) = recording(name.to_str().unwrap());
        check(&writes, &expected);
    }
}

#[test]
fn each_is_reported_as_it_happened_and_its_spans_add_up_to_that() {
    for_each_recording(|writes, expected| {
        let (rig, end) = (codex::rig(writes), long_after(writes));
        let report = rig.report(end);
        assert_as_expected(&report, expected);
        assert_whole(&rig.spans(end), &Truth::of_report(&report));
        assert!(rig.store().skipped_lines().unwrap().is_empty());
    });
}

#[test]
fn following_each_in_pieces_with_restarts_ends_in_the_same_report_and_counters() {
    let seed = std::env::var("SEEDS").map_or(0, |seed| seed.parse().unwrap());
    for_each_recording(|writes, _| {
        let (live, end) = (codex::rig(&[]), long_after(writes));
        let scrape = follow(&live, writes, end, &mut Rng::with_seed(seed + writes.len() as u64));
        let report = codex::rig(writes).report(end);
        assert_eq!(Truth::of_scrape(&scrape), Truth::of_report(&report));
        assert_eq!(live.report(end), report);
    });
}

#[test]
fn no_text_is_in_spans_metrics_or_the_store_and_content_none_leaves_no_chosen_name() {
    for_each_recording(|writes, _| {
        let (mut rig, end) = (codex::rig(writes), long_after(writes));
        let sent = |rig: &crate::support::Rig| {
            format!("{:?}{}", rig.spans(end), rig.serve(writes[0].time, |serving| serving.scrape(end)).text)
        };
        for text in [sent(&rig), stored(&rig, end)] {
            assert!(text.contains("shop"));
            assert!(!text.contains("[[") && !text.contains("gAAAAA") && !text.contains("README.md"));
        }
        rig.configure("content = \"none\"");
        let sent = sent(&rig);
        assert!(["shop", "reviewer", "critic", "twin", "Beauvoir"].iter().all(|name| !sent.contains(name)));
    });
}
