//! What an open page and an open pane cost. Both are played here, by the requests that the real ones make.

use std::{
    fs,
    io::{Read, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use claude_agent_exporter::base::clock;
use serde_json::{Value, json};

use crate::{
    cases::{Bench, long_ago},
    corpus::Writer,
    measure::*,
    scale::{HugeSession, MANY_SESSIONS, SETTLING, WRITES},
};

const IDLE: Duration = Duration::from_secs(60);
/// The page's pause after each answer.
const BETWEEN_ANSWERS: Duration = Duration::from_millis(150);

/// How many bytes a viewer has been sent.
#[derive(Clone, Default)]
struct Received(Arc<AtomicU64>);

impl Bench {
    pub fn viewers(&self) -> Result<()> {
        let mut session = HugeSession::start(self, 10_000)?;
        let page = open_page(&session.serve, &session.state, Some(session.main.session().to_owned()))?;
        let pane = Pane::open(&mut exporter(&session.folder, &session.state), &session.main)?;
        thread::sleep(SETTLING);
        println!("one session of 10,000 agents, with the page and the pane open:");
        print_against("serve with nothing new", session.serve.load_over(IDLE)?, 0.5, "% of a core");

        let (page_before, pane_before, pane_cpu) = (page.bytes(), pane.received.bytes(), pane.cpu_seconds()?);
        let serve_cost = session.cost_of(|main, _| main.call())?;
        let pane_cost = (pane.cpu_seconds()? - pane_cpu) * 1e3 / WRITES as f64;
        print_against("a call, in serve", serve_cost, 10.0, "ms of CPU");
        print_against("a call, in the pane", pane_cost, 10.0, "ms of CPU");
        for (name, bytes) in [("page", page.bytes() - page_before), ("pane", pane.received.bytes() - pane_before)] {
            ensure!(bytes > 0, "the {name} heard of no call");
            print_against(&format!("a call, sent to the {name}"), bytes as f64 / 1e3 / WRITES as f64, 20.0, "KB");
        }
        drop((pane, session));

        let (folder, state) = (self.empty("sessions"), self.empty("state"));
        MANY_SESSIONS.write(&folder, long_ago())?;
        let serve = Server::serve(&[&folder], &state)?;
        thread::sleep(SETTLING);
        let page = open_page(&serve, &state, None)?;
        thread::sleep(2 * SETTLING);
        ensure!(page.bytes() > 0, "the list did not arrive");
        println!("50,000 sessions, with the page's list open:");
        // Scans of everything are minutes apart, and one more or less must not decide the figure.
        print_against("serve with nothing new", serve.load_over(10 * IDLE)?, 0.5, "% of a core");
        print_against("serve's memory", serve.resident_mib()?, 80.0, "MiB");
        Ok(())
    }

    /// The first search reads every prompt, and a later one has them in memory.
    pub fn search(&self, folder: &Path) -> Result<()> {
        let state = self.empty("state");
        let serve = Server::serve(&[folder], &state)?;
        let get = getter(&serve, &state)?;
        thread::sleep(SETTLING);
        get("v1/sessions".to_owned())?;
        println!("the page's search on the small folder:");
        for name in ["the first", "a later one"] {
            let began = Instant::now();
            get("v1/sessions?search=nowhere-to-be-found".to_owned())?;
            print_against(name, began.elapsed().as_secs_f64(), 1.0, "s");
        }
        Ok(())
    }

    /// What the page asks after each new call.
    pub fn long_conversation(&self) -> Result<()> {
        let (folder, state) = (self.empty("conversation"), self.empty("state"));
        let mut main = Writer::main(&folder, 1, long_ago())?.with_short_texts();
        (0..40_000).try_for_each(|_| main.turn(4))?;
        main.time = clock::now();
        main.prompt().and_then(|()| main.flush())?;
        let serve = Server::serve(&[&folder], &state)?;
        let (get, before) = (getter(&serve, &state)?, serve.resident_mib()?);
        println!("a request after each new call in a conversation of 200,000 calls, in {before:.0} MiB:");
        for path in ["v1/sessions?search=nowhere-to-be-found", "v1/spending"] {
            let mut after_a_call = |_| {
                main.time = clock::now();
                main.call().and_then(|()| main.flush())?;
                thread::sleep(Duration::from_millis(400));
                serve.cost_of(|| get(path.to_owned()))
            };
            let mut costs = Vec::new();
            let peak =
                serve.peak_mib_of(|| (0..9).map(&mut after_a_call).collect::<Result<_>>().map(|all| costs = all))?;
            print_against(path, quantile(costs, 0.5), 20.0, "ms of CPU");
            print_against(path, peak / before, 1.1, "times the memory");
        }
        Ok(())
    }
}

/// Asks for a path under `/api/`, and gives the answer with its size.
pub fn getter(serve: &Server, state_dir: &Path) -> Result<impl Fn(String) -> Result<(Value, usize)> + use<>> {
    let authorization = format!("Bearer {}", fs::read_to_string(state_dir.join("page-token"))?.trim());
    let (api, http) = (serve.url("/api"), ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build()));
    Ok(move |path: String| -> Result<(Value, usize)> {
        let mut answer = http.get(format!("{api}/{path}")).header("authorization", &authorization).call()?;
        let body = answer.body_mut().with_config().limit(u64::MAX).read_to_vec()?;
        Ok((serde_json::from_slice(&body)?, body.len()))
    })
}

/// Follows a session's overview, or the list of all, until `serve` ends.
fn open_page(serve: &Server, state_dir: &Path, session: Option<String>) -> Result<Received> {
    let (get, received) = (getter(serve, state_dir)?, Received::default());
    let counter = received.clone();
    thread::spawn(move || -> Result<()> {
        let of_session = session.as_ref().map(|id| format!("&session={id}")).unwrap_or_default();
        let (mut tag, mut version) = (String::new(), None);
        let (mut charted_calls, mut chart_is_due) = (0, Instant::now());
        loop {
            let (state, _) = get(format!("page/state?known={tag}{of_session}"))?;
            tag = state["tag"].as_str().context("no tag")?.to_owned();
            if state["version"].as_u64() > version {
                let (answer, bytes) = get(match (&session, version) {
                    (Some(id), Some(version)) => format!("v1/sessions/{id}?after={version}"),
                    (Some(id), None) => format!("v1/sessions/{id}"),
                    (None, _) => "v1/sessions".to_owned(),
                })?;
                version = answer["version"].as_u64().or(state["version"].as_u64());
                counter.add(bytes);
                // The page waits half a millisecond for each call before it asks for the chart of the context again.
                let calls = answer["sessions"][0]["main"]["calls"].as_u64().filter(|_| chart_is_due <= Instant::now());
                if let Some((id, calls)) = session.as_ref().zip(calls) {
                    let offset = u64::saturating_sub(charted_calls, 2).max(calls.saturating_sub(300));
                    counter.add(get(format!("v1/sessions/{id}/agents/main/context?offset={offset}&limit=300"))?.1);
                    (charted_calls, chart_is_due) = (calls, Instant::now() + Duration::from_millis(calls / 2));
                }
            }
            thread::sleep(BETWEEN_ANSWERS);
        }
    });
    Ok(received)
}

/// The `pane` process of a session whose pane is on the screen. It is ended when dropped.
pub struct Pane {
    process: Child,
    received: Received,
}

impl Pane {
    pub fn open(exporter: &mut Command, main: &Writer) -> Result<Pane> {
        let process =
            exporter.arg("pane").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut pane = Pane { process, received: Received::default() };
        let hello = json!({"type": "session", "id": main.session(), "transcript": main.path()});
        writeln!(pane.process.stdin.as_ref().context("no stdin")?, "{hello}\n{}", json!({"type": "show", "pane": {}}))?;
        let (mut events, counter) = (pane.process.stdout.take().context("no stdout")?, pane.received.clone());
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(bytes @ 1..) = events.read(&mut buffer) {
                counter.add(bytes);
            }
        });
        Ok(pane)
    }

    /// The milliseconds of CPU that it takes until it has said something, and then been at rest for a moment.
    pub fn cost_of_opening(&self) -> Result<f64> {
        loop {
            let before = self.cpu_seconds()?;
            thread::sleep(BETWEEN_ANSWERS);
            if self.received.bytes() > 0 && self.cpu_seconds()? < before + 0.002 {
                return Ok(before * 1e3);
            }
        }
    }

    fn cpu_seconds(&self) -> Result<f64> {
        cpu_seconds_of(&self.process)
    }
}

impl Drop for Pane {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Received {
    fn add(&self, bytes: usize) {
        self.0.fetch_add(bytes as u64, Relaxed);
    }

    fn bytes(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
