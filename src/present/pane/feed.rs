//! Follows the session's transcripts, and sends the mod what has changed of all that it shows.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    Output, PaneSettings,
    details::SentDetails,
    followed::{Followed, IDLE_PAUSE},
    protocol::{Band, Cost, Event, OwnSession, Request, Wanted},
};
use crate::{
    base::{PROGRAM, clock, memory},
    engine::{
        trees::Version,
        watch::{Events, Wake},
    },
    model::{
        tree::Tree,
        units::{Key, Set},
    },
    sources::claude::ContextUsage,
    view::{Family, Limit, RunawaySign, Usd},
};

/// After an update the thread rests this many times as long as it took, so that a storm cannot take a whole core.
const REST_FACTOR: u32 = 2;
/// An update that takes longer has read or sent much.
const LARGE_UPDATE: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_millis(500);

pub struct Feed {
    requests: Sender<Request>,
    changes: Sender<PaneSettings>,
    wake: Wake,
}

impl Feed {
    pub fn start(settings: PaneSettings, output: Output) -> Feed {
        let (events, (requests, received)) = (Events::new(true), mpsc::channel());
        let wake = events.waker();
        let (screen, (changes, changed)) = (Screen::default(), mpsc::channel());
        thread::spawn(move || Worker { settings, output, events, screen, followed: None }.run(&received, &changed));
        Feed { requests, changes, wake }
    }

    pub fn tell(&self, request: Request) {
        if matches!(request, Request::Session(_) | Request::Usage { .. } | Request::Show { .. } | Request::Allow) {
            let _ = self.requests.send(request);
            self.wake();
        }
    }

    pub fn change(&self, settings: PaneSettings) {
        let _ = self.changes.send(settings);
        self.wake();
    }

    pub fn wake(&self) {
        self.wake.now();
    }
}

struct Worker {
    settings: PaneSettings,
    output: Output,
    events: Events,
    screen: Screen,
    followed: Option<Followed>,
}

/// What the mod has said, and what it has been sent.
#[derive(Default)]
struct Screen {
    session: Option<OwnSession>,
    is_drawn: bool,
    pane: Option<Wanted>,
    usage: ContextUsage,
    version_sent: Option<Version>,
    band_sent: Vec<u8>,
    details_sent: SentDetails,
    signs_told: Set<Key>,
}

impl Worker {
    fn run(mut self, requests: &Receiver<Request>, changes: &Receiver<PaneSettings>) {
        let (mut failure, mut fault_sent) = (None::<String>, Vec::new());
        loop {
            // The first of these also tells the mod that its child has started.
            let text = failure.as_deref().or(self.settings.fault.as_deref());
            self.output.send_if_changed(&Event::Fault { text }, &mut fault_sent);
            let until_look = |followed: &Followed| followed.next_look.saturating_duration_since(Instant::now());
            let paths = self.events.wait(self.followed.as_ref().map_or(IDLE_PAUSE, until_look));
            let was_asked = requests.try_iter().map(|request| self.screen.take(request)).count() > 0;
            if let Some(settings) = changes.try_iter().last() {
                (self.settings, self.followed, self.screen.version_sent) = (settings, None, None);
            }
            let started = Instant::now();
            failure = self.update(paths, was_asked).err().map(|error| format!("{error:#}; run `{PROGRAM} doctor`"));
            if started.elapsed() > LARGE_UPDATE {
                memory::release();
            }
            thread::sleep(LONGEST_REST.min(started.elapsed() * REST_FACTOR));
        }
    }

    /// After a failure, the next update opens the session anew.
    fn update(&mut self, paths: BTreeSet<PathBuf>, was_asked: bool) -> Result<()> {
        let Some(session) = self.screen.session.as_ref().filter(|_| self.screen.is_drawn) else { return Ok(()) };
        let known = self.followed.take().filter(|followed| followed.session == *session);
        let mut followed = known.map_or_else(|| Followed::open(session, &self.settings), Ok)?;
        let has_changed = followed.catch_up(paths, &mut self.events)?;
        self.screen.send_band(&followed, &self.settings, &self.output);
        if has_changed || was_asked {
            self.screen.send_pane(&followed, &self.output);
        }
        self.followed = Some(followed);
        Ok(())
    }
}

impl Screen {
    fn take(&mut self, request: Request) {
        match request {
            Request::Session(session) => *self = Screen { session: Some(session), ..Screen::default() },
            Request::Usage { usage } => {
                let usage = ContextUsage::of(&usage);
                self.usage = ContextUsage { breakdown: usage.breakdown.or(self.usage.breakdown.take()), ..usage };
            }
            Request::Show { pane } => {
                (self.is_drawn, self.pane, self.details_sent) = (true, pane, SentDetails::default())
            }
            _ => {}
        }
    }

    fn send_band(&mut self, followed: &Followed, settings: &PaneSettings, output: &Output) {
        let (tree, index): (&Tree, _) = (&followed.snapshot.tree, followed.index());
        let session = index.map(|index| &tree.sessions[index]);
        let turn = tree.turns.iter().rfind(|turn| Some(turn.session) == index).map(|turn| &turn.work);
        let guarding = index.map(|index| settings.lookout.guarding(tree, index, clock::now())).unwrap_or_default();
        self.tell_of_new(&guarding.signs, output);
        let limits = followed.session.limits(&settings.orders_dir).current(clock::now());
        let cost = |cost, incomplete| Cost { cost_usd: Usd(cost), incomplete };
        let band = Band {
            guarding,
            session: &followed.session.id,
            running_agents: session.map_or(0, |session| session.running_agents),
            turn: turn.map(|turn| cost(turn.tree_cost, turn.tree_incomplete)).unwrap_or_default(),
            session_cost: session.map(|own| cost(own.bill(), own.incomplete)).unwrap_or_default(),
            currency: &settings.currency,
            context: (&self.usage).into(),
            limits: limits.into_iter().map(Limit::from).collect(),
        };
        output.send_if_changed(&Event::Band { band }, &mut self.band_sent);
    }

    /// Signs that appear together share a toast, or a storm would bury the screen.
    fn tell_of_new(&mut self, signs: &[RunawaySign], output: &Output) {
        let new: Vec<&RunawaySign> = signs.iter().filter(|sign| self.signs_told.insert(sign.id.0)).collect();
        let Some((first, others)) = new.split_first() else { return };
        let more = if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
        output.send(&Event::Toast { text: &format!("Runaway sign: {}{more}", first.text) });
    }

    fn send_pane(&mut self, followed: &Followed, output: &Output) {
        let (Some(wanted), snapshot) = (&self.pane, &*followed.snapshot) else { return };
        if self.version_sent != Some(snapshot.version) {
            output.send(&Event::Family { family: Family::of(snapshot, self.version_sent) });
            self.version_sent = Some(snapshot.version);
        }
        if let Some(details) = self.details_sent.news(followed, wanted, self.usage.breakdown.as_ref()) {
            output.send(&Event::Details { details });
        }
    }
}
