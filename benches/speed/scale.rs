//! Folders that are large in one dimension: agents in a session, sessions, or projects.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use claude_agent_exporter::{
    app::config::orders_dir,
    base::clock,
    guard::{Ban, Order, Orders, Scope},
};
use serde_json::json;

use crate::{
    cases::{Bench, long_ago},
    corpus::{self, Spread, Writer},
    measure::*,
};

pub const MANY_SESSIONS: Spread = Spread { sessions: 50_000, projects: 20, with_agent: 5 };
/// After this long, `serve` has closed and booked all that it found at its start.
pub const SETTLING: Duration = Duration::from_secs(15);

/// The cost of a write is the mean of this many.
pub const WRITES: u64 = 30;

/// The session is far past these budgets, as a runaway would be.
const GUARDED: &str = r#"
[budgets]
session_usd = { warn = 1, stop = 2, halt = 3 }
round_usd = { stop = 5 }
day_usd = { warn = 1 }
spawns_per_minute = { warn = 30 }

[notify]
command = "true"
"#;

/// `serve`, following one session that has many finished agents and is still at work.
pub struct HugeSession {
    pub serve: Server,
    pub main: Writer,
    pub folder: PathBuf,
    pub state: PathBuf,
}

impl HugeSession {
    pub fn start(bench: &Bench, agents: u64) -> Result<HugeSession> {
        HugeSession::configured(bench, agents, "")
    }

    fn configured(bench: &Bench, agents: u64, config: &str) -> Result<HugeSession> {
        HugeSession::just_started(bench, agents, config).inspect(|_| thread::sleep(SETTLING))
    }

    fn just_started(bench: &Bench, agents: u64, config: &str) -> Result<HugeSession> {
        let (folder, state) = (bench.empty("agents"), bench.empty("state"));
        configure(&home_of(&state), config)?;
        let main = Writer::main(&folder, 1, clock::now() - Duration::from_secs(300))?.with_short_texts();
        let main = corpus::one_session(main, agents, 3)?;
        Ok(HugeSession { serve: Server::serve(&[&folder], &state)?, main, folder, state })
    }

    /// The milliseconds of CPU that `serve` takes for each `write`, with all that follows from it.
    pub fn cost_of(&mut self, write: impl FnMut(&mut Writer, u64) -> io::Result<()>) -> Result<f64> {
        self.cost_of_each(Duration::from_millis(400), write)
    }

    fn cost_of_each(
        &mut self,
        pause: Duration,
        mut write: impl FnMut(&mut Writer, u64) -> io::Result<()>,
    ) -> Result<f64> {
        let one = |number| {
            self.main.time = clock::now();
            write(&mut self.main, number).and_then(|()| self.main.flush()).map(|()| thread::sleep(pause))
        };
        Ok(self.serve.cost_of(|| Ok((0..WRITES).try_for_each(one)?))? / WRITES as f64)
    }
}

impl Bench {
    pub fn many_agents(&self) -> Result<()> {
        println!("one session of 10,000 agents:");
        let (at_1000, at_10_000) = (self.costs_of_writes(1000, "")?, self.costs_of_writes(10_000, "")?);
        for ((name, small), (_, large)) in at_1000.into_iter().zip(at_10_000) {
            print_against(name, large, 5.0, "ms of CPU");
            print_against(name, large / small, 2.0, "times the cost at 1,000");
        }
        Ok(())
    }

    pub fn guarded_agents(&self) -> Result<()> {
        println!("one session of 10,000 agents, past its budgets and with notifications:");
        let costs = self.costs_of_writes(10_000, GUARDED)?;
        costs.into_iter().for_each(|(name, cost)| print_against(name, cost, 5.0, "ms of CPU"));
        Ok(())
    }

    /// For ten seconds, the ledger holds back the end of every agent that `serve` has found.
    pub fn just_started(&self) -> Result<()> {
        println!("a spawn and a call every half second, just after serve has started:");
        for (agents, name) in [(1000, "on 1,000 agents"), (10_000, "on 10,000 agents")] {
            let mut session = HugeSession::just_started(self, agents, "")?;
            // The start ends with a second scan, for what changed before the folders were watched.
            thread::sleep(Duration::from_secs(2));
            let write = |main: &mut Writer, number| main.spawn(agents + number)?.flush().and_then(|()| main.call());
            print_against(name, session.cost_of_each(Duration::from_millis(500), write)?, 5.0, "ms of CPU");
        }
        Ok(())
    }

    pub fn many_orders(&self) -> Result<()> {
        let mut session = HugeSession::configured(self, 1000, "budgets.round_usd.stop = 1000")?;
        let without = session.cost_of(|main, _| main.call())?;
        let orders = Orders::at(&orders_dir(&home_of(&session.state)));
        for number in 0..1000 {
            orders.place(Order::new(
                Scope::Agent,
                &corpus::agent_id(1, number),
                Ban::Work,
                "it loops",
                clock::now(),
            ))?;
        }
        // `serve` reads the orders at each step until their folder's time can be trusted.
        thread::sleep(Duration::from_secs(4));
        let with = session.cost_of(|main, _| main.call())?;
        println!("a call among 1,000 agents takes {without:.2} ms of CPU, and {with:.2} ms with an order on each:");
        print_against("1,000 orders", with / without, 1.2, "times the cost with none");
        Ok(())
    }

    /// The agents belong to one turn that is still running, so its snapshots are made too.
    pub fn traced_agents(&self) -> Result<()> {
        const SECONDS: u64 = 90;
        println!("one running turn of 10,000 agents, with a call and a spawn each second:");
        let collector = self.collector()?;
        let load = |config: &str| -> Result<[f64; 3]> {
            let HugeSession { serve, mut main, .. } = HugeSession::configured(self, 10_000, config)?;
            let (before, began) = (serve.cpu_seconds()?, Instant::now());
            for number in 0..SECONDS {
                main.time = clock::now();
                main.call().and_then(|()| main.spawn(10_000 + number)?.flush()).and_then(|()| main.flush())?;
                thread::sleep(Duration::from_secs(1));
            }
            let percent = 100.0 * (serve.cpu_seconds()? - before) / began.elapsed().as_secs_f64();
            Ok([percent, serve.resident_mib()?, serve.sum("claude_agent_instance_trace_info")?])
        };
        let [plain, plain_mib, _] = load("")?;
        let [traced, traced_mib, named_traces] = load(&format!("otlp.endpoint = '{}'", collector.url("")))?;
        ensure!(named_traces > 0.0, "no snapshot was sent");
        print_against("tracing", traced - plain, 5.0, "% of a core");
        print_against("all of serve", traced, 5.0, "% of a core");
        println!("  {traced_mib:.0} MiB, and {plain_mib:.0} MiB without tracing");
        Ok(())
    }

    fn costs_of_writes(&self, agents: u64, config: &str) -> Result<[(&str, f64); 3]> {
        let mut session = HugeSession::configured(self, agents, config)?;
        Ok([
            ("a call", session.cost_of(|main, _| main.call())?),
            ("a spawn", session.cost_of(|main, number| main.spawn(agents + number)?.flush())?),
            ("a prompt", session.cost_of(|main, _| main.answer().and_then(|()| main.prompt()))?),
        ])
    }

    pub fn statusline(&self) -> Result<()> {
        let mut session = HugeSession::start(self, 10_000)?;
        let input = session.state.with_extension("input");
        let status = json!({"session_id": session.main.session(), "transcript_path": session.main.path()});
        fs::write(&input, status.to_string())?;
        let line = median(|| {
            session.main.time = clock::now();
            session.main.call().and_then(|()| session.main.flush())?;
            thread::sleep(Duration::from_millis(300));
            run(exporter(&session.folder, &session.state).arg("statusline").stdin(File::open(&input)?))
        })?;
        println!("one session of 10,000 agents, beside serve:");
        print_against("statusline", line.seconds * 1e3, 20.0, "ms");
        Ok(())
    }

    pub fn many_sessions(&self) -> Result<()> {
        let folder = self.empty("sessions");
        MANY_SESSIONS.write(&folder, long_ago())?;
        // Work that has only just been written is not summed up for good.
        thread::sleep(SETTLING);
        let runs = medians(|| {
            let state = self.empty("state");
            let report = || run(exporter(&folder, &state).arg("report"));
            let list = || run(Command::new("find").arg(&folder).args(["-type", "f", "-printf", "%s %C@ %p\\n"]));
            Ok(vec![report()?, report()?, list()?])
        })?;
        let [first, again, listing] = [0, 1, 2].map(|program| runs[program].cpu_seconds * 1e3);
        println!("50,000 sessions: the first report takes {first:.0} ms of CPU, and `find` with sizes {listing:.0} ms");
        print_against("first report", runs[0].peak_mib, 64.0, "MiB");
        print_against("report again", again, listing + 50.0, "ms of CPU");
        Ok(())
    }

    pub fn many_folders(&self) -> Result<()> {
        let projects = Spread { sessions: 2000, projects: 2000, with_agent: 1 };
        let old_sessions = Spread { sessions: 5000, projects: 20, with_agent: 1 };
        for spread in [projects, old_sessions] {
            let folder = self.empty("folders");
            spread.write(&folder, long_ago())?;
            let serve = Server::serve(&[&folder], &self.empty("state"))?;
            thread::sleep(SETTLING);
            let (load, memory) = (serve.load_over(Duration::from_secs(120))?, serve.resident_mib()?);
            println!(
                "{} sessions in {} projects: idle at {load:.2}% of a core, {memory:.0} MiB",
                spread.sessions, spread.projects
            );
            let in_new_project = Spread { projects: u64::MAX, ..spread };
            for (name, spread, first, agent) in [
                ("a line in an old session", spread, 0, None),
                ("a line in an old agent's file", spread, 1, Some(0)),
                ("a line in a new project", in_new_project, spread.sessions, None),
            ] {
                let delays = (0..5).map(|step| delay(&serve, &folder, spread, first + step * 397, agent));
                print_against(name, quantile(delays.collect::<Result<_>>()?, 1.0), 2.0, "s to /metrics at worst");
            }
        }
        Ok(())
    }
}

/// The seconds from a new call in this conversation until `/metrics` counts it.
fn delay(serve: &Server, folder: &Path, spread: Spread, session: u64, agent: Option<u64>) -> Result<f64> {
    let before = serve.sum("claude_agent_calls_total")?;
    let mut writer = spread.writer(folder, session, agent, clock::now())?;
    writer.prompt().and_then(|()| writer.answer())?;
    let written = Instant::now();
    while serve.sum("claude_agent_calls_total")? == before {
        ensure!(written.elapsed() < Duration::from_secs(700), "the call is never counted");
        thread::sleep(Duration::from_millis(50));
    }
    Ok(written.elapsed().as_secs_f64())
}
