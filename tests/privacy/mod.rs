//! What leaves the machine. Each test compares it with what a store sends that has never seen anything else.

mod folders;
mod notifications;
mod projects;

use std::collections::BTreeSet;

use claude_agent_exporter::{
    export::metrics::write_backfill,
    model::units::{Money, Time, Window},
};

use crate::{
    delivery::sending::sending,
    records::books::Books,
    store::stores::sql,
    support::{
        Rig, START, Scrape, Story, Write,
        endpoint::Endpoint,
        faults::{MINUTE, busy_session},
    },
};

/// All work has closed by then.
const LATER: Time = Time(START.0 + 60 * 60 * 1000);

/// Each sample, span and usage record that left, without the store's id and the exporter's health.
#[derive(Debug, PartialEq)]
struct Sent {
    scraped: BTreeSet<String>,
    backfilled: BTreeSet<String>,
    spans: BTreeSet<Vec<u8>>,
    /// How many there were, and their cost.
    records: (usize, Money),
}

fn work() -> Story {
    let story = Story::beginning(START, 1);
    busy_session(&story, "/home/dev/shop");
    story
}

fn personal() -> Story {
    let story = Story::beginning(START, 2);
    let (main, _) = busy_session(&story, "/home/dev/personal/job-hunt");
    main.prompt().spawn_and_wait("cv-writer").call().finish();
    main.answer();
    story
}

/// The files were read long before, so that nothing waits, and is then booked as late history.
fn settled(rig: &Rig, now: Time) -> Scrape {
    rig.report(START);
    crate::support::faults::settled(rig, now)
}

fn sent(rig: &Rig) -> Sent {
    let (scrape, store) = (settled(rig, LATER), rig.store());
    let store_id = store.id().unwrap();
    let samples = |text: &str| {
        text.lines().filter(|line| !line.contains("exporter_")).map(|line| line.replace(&store_id, "")).collect()
    };
    let (mut backfill, window) = (Vec::new(), Window { since: Time(0), until: LATER });
    write_backfill(&store, &rig.settings.identity(None), Default::default(), window, &mut backfill).unwrap();
    let endpoint = Endpoint::willing();
    sending(rig, &endpoint.url, LATER + MINUTE, |sender| sender.pass());
    let spans = endpoint.seen().taken.iter().map(|span| span.span_id.clone()).collect();
    let books = Books::new();
    books.take_from(rig, LATER + MINUTE);
    let records = (books.all().len(), books.cost());
    Sent { scraped: samples(&scrape.text), backfilled: samples(str::from_utf8(&backfill).unwrap()), spans, records }
}

fn sent_of(writes: &[Write]) -> Sent {
    let sent = sent(&Rig::holding(writes));
    assert!(sent.scraped.len() > 50 && sent.backfilled.len() > 50 && sent.spans.len() > 10 && sent.records.0 > 2);
    sent
}

/// Formats 1 and 2 did not know where a file or a booking came from.
fn as_an_older_release_left_it(rig: &Rig) {
    sql(rig, "UPDATE bookings SET provenance = NULL; DELETE FROM provenances; DELETE FROM shown_under");
    sql(rig, "INSERT INTO settings SELECT 'follows ' || rtrim(path, '/\\'), 1 FROM folders");
    sql(rig, "UPDATE sources SET folder = 0; DELETE FROM folders");
    as_if_restored(rig);
}

/// A backup has no write-ahead log. Opening such a store runs the migration's last steps again.
fn as_if_restored(rig: &Rig) {
    sql(rig, "PRAGMA journal_mode = DELETE");
}

fn reported_projects(rig: &Rig) -> BTreeSet<String> {
    let sessions = rig.look(LATER, |history| history.summaries().unwrap());
    sessions.iter().map(|session| session.project.to_string()).collect()
}
