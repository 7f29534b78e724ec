//! Passes orders and warnings on to the mod, answers for spawns, and records the usage limits.

use std::{sync::mpsc::Sender, time::Duration};

use super::{
    Output, PaneSettings,
    protocol::{Event, InstantOrder, OwnSession, Request},
    running_totals::{self, RunningTotal},
};
use crate::{
    base::PROGRAM,
    guard::{Ban, ModLock, Order, Orders, Scope, SpawnGate, Ticket, USUAL_ALLOWANCE},
    model::{limits::LimitReading, units::Time},
    sources::claude::{self, HookEvent, HookInput, Purpose},
};

const BETWEEN_WARNINGS: Duration = Duration::from_millis(500);

pub struct Relay {
    output: Output,
    orders: Orders,
    pub gate: SpawnGate,
    session: Option<OwnSession>,
    mod_lock: Option<ModLock>,
    /// When the orders must be read again though their folder has not changed.
    orders_due: Time,
    orders_changed: Option<Time>,
    orders_sent: Vec<u8>,
    warnings_due: Time,
    /// Claude Code repeats them until its next response, and another session may have read later ones by then.
    last_readings: Vec<LimitReading>,
    running_totals: Sender<RunningTotal>,
}

impl Relay {
    pub fn new(settings: &PaneSettings, output: Output) -> Relay {
        Relay {
            output,
            orders: Orders::at(&settings.orders_dir),
            gate: SpawnGate::new(&settings.budgets),
            session: None,
            mod_lock: None,
            orders_due: Time(0),
            orders_changed: None,
            orders_sent: Vec::new(),
            warnings_due: Time(0),
            last_readings: Vec::new(),
            running_totals: running_totals::start(settings.setup.clone()),
        }
    }

    pub fn handle(&mut self, request: &Request, now: Time) {
        match request {
            Request::Session(session) => {
                self.mod_lock = self.orders.hold_mod_lock(&session.id);
                self.gate.begin_turn();
                (self.session, self.orders_due) = (Some(session.clone()), now);
            }
            Request::Usage { usage } => {
                self.record_limits(usage, now);
                if let Some((session, total)) = self.session.clone().zip(claude::running_total_in_usage(usage)) {
                    let _ = self.running_totals.send(RunningTotal { session, total, time: now });
                }
            }
            Request::Turn { text } if claude::is_prompt(text) => self.gate.begin_turn(),
            Request::Spawn { ticket, parent } => self.answer_spawn(*ticket, parent.as_deref(), now),
            Request::Spawned { ticket, agent } => self.gate.settle(*ticket, agent.as_deref()),
            Request::Woken { agent, by } => self.gate.wake(agent, by.as_deref()),
            Request::Stop { agent } => {
                let order = Order::new(Scope::Agent, agent, Ban::Work, "the user pressed Stop now", now);
                self.report(self.orders.place(Order { now: true, ..order }).map(drop));
            }
            Request::Allow => self.allow_more(now),
            Request::Turn { .. } | Request::Show { .. } => {}
        }
    }

    /// Returns whether the orders have changed.
    pub fn look_around(&mut self, now: Time) -> bool {
        let Some(session) = &self.session else { return false };
        let changed = self.orders.last_change();
        let has_changed = changed != self.orders_changed;
        if has_changed || now >= self.orders_due {
            let mut orders = self.orders.in_force(now);
            let is_own = |order: &Order| order.scope == Scope::Agent || order.target == session.id;
            orders.retain(|order| order.ban == Ban::Work && order.now && is_own(order));
            let is_recent = self.orders.settled_change(now).is_none();
            self.orders_due = if is_recent { now } else { orders.iter().map(Order::end).min().unwrap_or(Time::NEVER) };
            self.orders_changed = changed;
            let event = Event::Orders { orders: orders.iter().map(InstantOrder::from).collect() };
            self.output.send_if_changed(&event, &mut self.orders_sent);
        }
        if now >= self.warnings_due {
            self.warnings_due = now + BETWEEN_WARNINGS;
            let warnings = self.orders.take_warnings(&session.id, Time::NEVER);
            warnings.iter().for_each(|text| self.output.send(&Event::Toast { text }));
        }
        has_changed
    }

    fn allow_more(&self, now: Time) {
        let Some(session) = &self.session else { return };
        let outcome = self.orders.allow(&session.id, USUAL_ALLOWANCE, now);
        let text = outcome.unwrap_or_else(|error| format!("Nothing more was allowed: {error:#}."));
        self.output.send(&Event::Toast { text: &text });
    }

    fn answer_spawn(&mut self, ticket: Ticket, parent: Option<&str>, now: Time) {
        let input = HookInput {
            session: self.session.as_ref().map_or("", |session| &session.id).into(),
            transcript: self.session.as_ref().map(|session| session.transcript.clone()),
            agent: parent.map(Into::into),
            event: Some(HookEvent::BeforeTool(Purpose::Spawn)),
            prompt: Default::default(),
        };
        let denial = self.gate.ask(ticket, &input, &self.orders, now);
        if let Some(text) = denial.as_ref().and_then(|denial| denial.to_user.as_deref()) {
            self.output.send(&Event::Toast { text });
        }
        self.output.send(&Event::Verdict { ticket, denial: denial.as_ref().map(|denial| &*denial.to_model) });
    }

    fn record_limits(&mut self, usage: &serde_json::Value, now: Time) {
        let Some(session) = &self.session else { return };
        let readings = claude::limits_in_usage(usage, now);
        let figures = |reading: &LimitReading| (reading.used, reading.resets);
        if !readings.iter().map(figures).eq(self.last_readings.iter().map(figures)) {
            self.report(session.limits(&self.orders.folder).record(&readings));
            self.last_readings = readings;
        }
    }

    fn report(&self, outcome: anyhow::Result<()>) {
        if let Err(error) = outcome {
            self.output.send(&Event::Toast { text: &format!("{error:#}") });
        }
    }
}

impl From<&Order> for InstantOrder {
    /// Claude Code itself says that Claude stopped the agent, and gives no reason.
    fn from(order: &Order) -> InstantOrder {
        let (by, reason) = (if order.trip.is_some() { "a budget" } else { "the user" }, &order.reason);
        InstantOrder {
            agent: (order.scope == Scope::Agent).then(|| order.target.to_string()),
            to_parent: format!(
                "This agent was stopped by {by}, through {PROGRAM}: {reason}. Its work is unfinished. Do not start it \
                 again unless the user asks."
            ),
            to_user: reason.clone(),
        }
    }
}
