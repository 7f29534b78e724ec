//! Usage records, as delivery takes them: each one that differs from what the endpoint was last sent.

use std::time::Duration;

use anyhow::Result;
use opentelemetry_proto::tonic::{
    collector::logs::v1::ExportLogsServiceRequest,
    common::v1::any_value::Value,
    logs::v1::{LogRecord, ResourceLogs, ScopeLogs},
    resource::v1::Resource,
};
use prost::Message;
use serde::{Deserialize, Serialize};

use super::{
    attributes::Draft,
    cutting::{Subject, UsageRecord, records},
    labels::LabelHistory,
    links::KnownLinks,
    revision::{Knowledge, Revision},
};
use crate::{
    engine::history::{BranchLinks, History},
    export::{
        delivery::{FamilyState, Feed, Parcel, Part, Unsent},
        otlp::{Client, SERVICE, SendResult, attribute, scope},
        traces::Style,
    },
    model::{
        tree::{Context, Detail, Tree},
        units::{Key, Map, Set, Time},
    },
    store::Record,
    view::{DefinitionVersions, usage_record::quarter},
};

pub struct UsageRecords {
    style: Style,
    known: KnownLinks,
}

impl UsageRecords {
    pub fn new(style: Style) -> UsageRecords {
        UsageRecords { style, known: KnownLinks::default() }
    }
}

/// One revision of a record. It is stored before it is sent, so that after a crash the next revision is a higher one,
/// and a record that may have arrived can be withdrawn.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Receipt {
    id: Key,
    time: Time,
    session: Key,
    /// The version of its agent's definition, which a transcript tells only until it is deleted.
    definition: Option<Key>,
    /// A hash of the record without its revision.
    content: Key,
    revision: Revision,
    is_taken: bool,
    /// It is being sent once more, and so is stored already.
    #[serde(skip)]
    is_repeat: bool,
}

impl Record for Receipt {
    const VERSION: u8 = 1;
}

/// The last receipt of each id.
#[derive(Default)]
pub struct Latest(Map<Key, Receipt>);

impl Extend<Receipt> for Latest {
    fn extend<I: IntoIterator<Item = Receipt>>(&mut self, receipts: I) {
        for receipt in receipts {
            // Two families that were merged can both have sent the id.
            let known = self.0.entry(receipt.id).or_insert(receipt);
            if known.revision <= receipt.revision {
                *known = receipt;
            }
        }
    }
}

impl Feed for UsageRecords {
    type Item = LogRecord;
    type Receipt = Receipt;
    type Delivered = Latest;

    const ITEM: &str = "record";
    const DETAIL: Detail = Detail::Figures;
    const LOOK_BACK: Option<Duration> = None;
    /// Work that goes on gets a revision in each pass, and a reader must go through them all.
    const INTERVAL: Duration = Duration::from_secs(45);

    fn prepare(&mut self, history: &History) -> Result<()> {
        self.known.refresh(history, names(&history.context))
    }

    fn fingerprint(&self, context: &Context) -> Key {
        let Style { content, labels, .. } = &self.style;
        let ours = Key::of(env!("CARGO_PKG_VERSION")).and(*content as u64);
        let labelled = labels.iter().fold(ours, |key, (name, value)| key.with(name).with(value));
        labelled.and(names(context).0).and(context.prices.fingerprint().0).and(self.known.links.fingerprint().0)
    }

    fn unsent<'a>(&'a self, family: FamilyState<'a, Self>) -> impl Iterator<Item = Unsent<'a, Self>> {
        self.known.note(family.tree);
        let unsent = match Changes::new(&self.style, &family).and_then(|changes| changes.parcels(&self.known.links)) {
            Ok(parcels) if parcels.is_empty() => None,
            Ok(parcels) => Some(Unsent::Ready(Part::Rest, Box::new(parcels.into_iter()))),
            Err(failure) => Some(Unsent::Failed(failure)),
        };
        unsent.into_iter()
    }

    fn before_sending(receipt: &Receipt) -> Option<Receipt> {
        (!receipt.is_repeat).then_some(Receipt { is_taken: false, ..*receipt })
    }

    fn send(&self, client: &Client, _store_id: &str, records: &[LogRecord]) -> SendResult {
        // Without the store's id: VictoriaLogs keeps each resource apart, and reads many small ones slowly.
        let attributes = vec![attribute("service.name", Value::StringValue(SERVICE.into()))];
        let resource_logs = vec![ResourceLogs {
            resource: Some(Resource { attributes, ..Default::default() }),
            scope_logs: vec![ScopeLogs { scope: Some(scope()), log_records: records.to_vec(), ..Default::default() }],
            ..Default::default()
        }];
        client.send(&ExportLogsServiceRequest { resource_logs })
    }
}

/// Stands for the names of projects, repositories and agents' definitions.
fn names(context: &Context) -> Key {
    context.project_names.fingerprint().and(context.definitions.epoch as u64)
}

/// Compares a family's records with their receipts.
struct Changes<'a> {
    style: &'a Style,
    tree: &'a Tree,
    versions: DefinitionVersions<'a>,
    labels: LabelHistory,
    latest: &'a Map<Key, Receipt>,
    sessions: Set<Key>,
    /// A session that records were sent for has been forgotten, or made private.
    has_lost_sessions: bool,
    since: Time,
    now: Time,
}

impl<'a> Changes<'a> {
    fn new(style: &'a Style, family: &FamilyState<'a, UsageRecords>) -> Result<Changes<'a>> {
        let &FamilyState { tree, store, delivered: Latest(latest), since, now, .. } = family;
        let sessions: Set<Key> = tree.sessions.iter().map(|session| Key::of(&session.id)).collect();
        let has_lost_sessions = latest.values().any(|sent| !sessions.contains(&sent.session));
        let (versions, labels) = (DefinitionVersions::new(store), LabelHistory::note(store, &style.labels, now)?);
        Ok(Changes { style, tree, versions, labels, latest, sessions, has_lost_sessions, since: quarter(since), now })
    }

    fn parcels(mut self, links: &BranchLinks) -> Result<Vec<Parcel<UsageRecords>>> {
        let mut records = records(self.tree);
        for UsageRecord { session, share, .. } in &mut records {
            let session = &self.tree.sessions[*session];
            links.give_to(session.repository.as_ref().unwrap_or(&session.project), [share]);
        }
        let ids: Set<Key> = records.iter().map(|record| record.id).collect();
        // What a lost session spent stays in the books.
        let gone = self.latest.values().filter(|sent| !ids.contains(&sent.id) && self.sessions.contains(&sent.session));
        let withdrawal = |&sent: &Receipt| self.parcel(Draft::withdrawn(sent.id, sent.time), Knowledge::FULL, sent);
        let (mut parcels, since): (Vec<_>, _) = (gone.filter_map(withdrawal).collect(), self.since);
        for record in records.iter().filter(|record| record.time >= since) {
            let definition = self.definition(record)?;
            parcels.extend(self.revise(record, definition));
        }
        Ok(parcels)
    }

    fn definition(&mut self, record: &UsageRecord) -> Result<Option<Key>> {
        let (tree, sent) = (self.tree, self.latest.get(&record.id));
        let Subject::Work(owner) = record.subject else { return Ok(None) };
        let Some(agent) = tree.agent_of(tree.party(owner)) else { return Ok(None) };
        // The instructions stand before the agent's first call, so one look into its transcript is enough.
        let by_file = self.versions.by_file(tree, agent)?;
        Ok(by_file.or_else(|| sent.map_or_else(|| self.versions.by_transcript(tree, agent), |sent| sent.definition)))
    }

    fn revise(&self, record: &UsageRecord, definition: Option<Key>) -> Option<Parcel<UsageRecords>> {
        // A new store must not give its history today's user or team, but must be able to correct it later.
        let knows_labels = self.labels.covers(record.time) || self.latest.contains_key(&record.id);
        let knowledge = Knowledge::of(self.tree, record, definition.is_some(), knows_labels);
        let first = Receipt {
            id: record.id,
            time: record.time,
            session: Key::of(&self.tree.sessions[record.session].id),
            definition,
            content: Key(0),
            revision: Revision::new(knowledge, self.now),
            is_taken: true,
            is_repeat: false,
        };
        self.parcel(Draft::of(self.tree, record, definition, self.labels.at(record.time), self.style), knowledge, first)
    }

    /// `None` if the endpoint has this content, or better.
    fn parcel(&self, draft: Draft, knowledge: Knowledge, receipt: Receipt) -> Option<Parcel<UsageRecords>> {
        let content = Key::of(draft.0.encode_to_vec());
        let (revision, is_repeat) = match self.latest.get(&receipt.id) {
            None => (receipt.revision, false),
            Some(sent) if sent.content == content => (!sent.is_taken).then_some((sent.revision, true))?,
            Some(sent) => (sent.revision.next(knowledge, self.has_lost_sessions, self.now)?, false),
        };
        let item = draft.with(receipt.id, revision, self.latest.get(&receipt.id).map(|sent| sent.revision));
        let size = item.encoded_len() + prost::length_delimiter_len(item.encoded_len()) + 1;
        Some(Parcel { item, size, receipt: Some(Receipt { content, revision, is_taken: true, is_repeat, ..receipt }) })
    }
}
