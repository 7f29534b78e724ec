//! Turns, as delivery takes them: a closed one once, since a span cannot be put right later, and snapshots of the rest.

use std::{cell::LazyCell, path::Path, rc::Rc, time::Duration};

use opentelemetry_sdk::trace::SpanData;

use super::{
    OpenableTraces, Plan, Snapshots, Style, TraceParent, Tracer,
    plan::{Kind, Trace},
    room::{InParent, ParentRoom},
    snapshot::{self, Due, SNAPSHOT_SERVICE, Snapshot},
};
use crate::{
    export::{
        delivery::{FamilyState, Feed, Parcel, Part, Unsent},
        otlp::{Client, ErrorKind, SendResult},
    },
    model::{
        tree::{Context, Detail, QUIET, TurnIndex},
        units::{Key, Set, Str, Time},
    },
};

/// An open turn whose last line is older than this may only look so because its files are being copied in.
const RECENT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Turns {
    style: Style,
    room: ParentRoom,
    openable: OpenableTraces,
    snapshots: Option<Snapshots>,
}

pub struct Span {
    service: Str,
    data: SpanData,
    /// Set on a turn's root and on a snapshot's last span. Once that is taken, the trace can be opened.
    opens: Option<Opening>,
}

enum Opening {
    Turn(Key, Option<TraceParent>),
    Snapshot(Box<Snapshot>),
}

impl Turns {
    pub fn new(style: Style) -> Turns {
        Turns { style, ..Turns::default() }
    }

    /// Shares the room in a trace parent's trace with the other jobs that have this state folder.
    pub fn sharing_room(self, state_dir: &Path) -> Turns {
        Turns {
            room: self.style.parent.map(|parent| ParentRoom::shared(state_dir, parent)).unwrap_or_default(),
            ..self
        }
    }

    /// For a sender that runs beside the work. It tells `openable` what the back end can show.
    pub fn live(self, openable: OpenableTraces, snapshots: Option<Snapshots>) -> Turns {
        Turns { openable, snapshots, ..self }
    }

    fn of_closed<'a>(&self, tracer: &Rc<Tracer<'a>>, plan: Plan, nodes: Vec<usize>) -> Vec<Unsent<'a, Turns>> {
        let plan = Rc::new(plan);
        // The turn's own trace goes last, so that its links work as soon as it can be opened.
        let traces = [Trace::Parent, Trace::Calls, Trace::Turn].into_iter().filter_map(|trace| {
            let nodes: Vec<usize> = nodes.iter().copied().filter(|&node| plan.nodes[node].trace == trace).collect();
            let (tracer, plan, part) = (tracer.clone(), plan.clone(), Part::Turn(plan.turn));
            let parcel = move |node: usize| {
                let opens = (node == 0)
                    .then(|| Opening::Turn(tracer.tree.turns[plan.turn].work.key, tracer.parent_holding(plan.turn)));
                let item = Span { service: tracer.service(&plan, node), data: tracer.span(&plan, node), opens };
                Parcel { item, receipt: Some(plan.nodes[node].id), size: plan.nodes[node].size }
            };
            (!nodes.is_empty()).then(|| Unsent::Ready(part, Box::new(nodes.into_iter().map(parcel))))
        });
        traces.collect()
    }

    fn of_open<'a>(&self, tracer: &Tracer, turn: TurnIndex, snapshot: Snapshot) -> Vec<Unsent<'a, Turns>> {
        let (part, spans, time) = (Part::Turn(turn), snapshot::spans(tracer, turn, &snapshot), snapshot.time);
        let (mut opens, last) = (Some(Opening::Snapshot(Box::new(snapshot))), spans.len() - 1);
        let parcel = move |(index, (data, size))| {
            let item = Span { service: SNAPSHOT_SERVICE.into(), data, opens: opens.take_if(|_| index == last) };
            Parcel { item, receipt: None, size }
        };
        // The next visit finds out when the next snapshot is due.
        vec![
            Unsent::Ready(part, Box::new(spans.into_iter().enumerate().map(parcel))),
            Unsent::Later(part, time + QUIET),
        ]
    }
}

impl Feed for Turns {
    type Item = Span;
    /// The span's id.
    type Receipt = Key;
    type Delivered = Set<Key>;

    const ITEM: &str = "span";
    const DETAIL: Detail = Detail::Full;
    const LOOK_BACK: Option<Duration> = Some(Duration::from_secs(24 * 60 * 60));
    const INTERVAL: Duration = Duration::from_secs(1);

    fn fingerprint(&self, _: &Context) -> Key {
        Key(0)
    }

    fn unsent<'a>(&'a self, family: FamilyState<'a, Self>) -> impl Iterator<Item = Unsent<'a, Self>> {
        let FamilyState { tree, parts, delivered, since, now, .. } = family;
        // Most visits of a session at work have nothing to send.
        let tracer =
            LazyCell::new(move || Rc::new(Tracer { room: Some(&self.room), ..Tracer::new(tree, &self.style) }));
        parts.into_iter().flat_map(move |(part, settled_at)| {
            let Part::Turn(turn) = part else { return Vec::new() };
            let (work, later) = (&tree.turns[turn].work, |time| vec![Unsent::Later(part, time)]);
            if work.tree_end < since {
                return Vec::new();
            }
            if !work.closed {
                self.openable.note_unsent(work.key);
                let is_arriving = now < settled_at && work.tree_end + RECENT < now;
                return match &self.snapshots {
                    None => later(Time::NEVER),
                    Some(_) if is_arriving => later(settled_at),
                    Some(snapshots) => match snapshots.due(tree, turn, now) {
                        Due::At(time) => later(time),
                        Due::Now(snapshot) => self.of_open(&tracer, turn, snapshot),
                    },
                };
            }
            self.snapshots.iter().for_each(|snapshots| snapshots.note_closed(work.key));
            let mut plan = tracer.plan(turn);
            if self.style.parent.is_some() && self.room.place(&plan, delivered) == InParent::OwnSpan {
                plan.join_parent();
            }
            let nodes: Vec<usize> =
                (0..plan.nodes.len()).filter(|&node| !delivered.contains(&plan.nodes[node].id)).collect();
            match nodes.first() {
                Some(0) => self.openable.note_unsent(work.key),
                _ => self.openable.note_delivered(work.key, tracer.parent_holding(turn)),
            }
            // A turn that went out as one trace lacks only the spans that would join two.
            if nodes.iter().all(|&node| matches!(plan.nodes[node].kind, Kind::Main | Kind::Calls)) {
                Vec::new()
            } else if now < settled_at {
                later(settled_at)
            } else {
                self.of_closed(&tracer, plan, nodes)
            }
        })
    }

    fn send(&self, client: &Client, store_id: &str, spans: &[Span]) -> SendResult {
        let result = client.send_spans(store_id, spans.iter().map(|span| (&*span.service, span.data.clone())));
        let is_taken = result.as_ref().is_ok_and(|accepted| accepted.rejected < spans.len());
        let is_refused = result.as_ref().map_or_else(|error| error.kind == ErrorKind::Rejected, |_| !is_taken);
        for opening in spans.iter().filter_map(|span| span.opens.as_ref()) {
            match (opening, &self.snapshots) {
                (&Opening::Turn(turn, parent), _) if is_taken => self.openable.note_delivered(turn, parent),
                (Opening::Snapshot(snapshot), Some(snapshots)) if is_taken || is_refused => {
                    snapshots.note_sent(snapshot);
                    if is_taken {
                        self.openable.note_snapshot(snapshot.turn, snapshot.trace_id());
                    }
                }
                _ => {}
            }
        }
        result
    }
}
