//! Each figure of `docs/performance.md`.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::Parser;
use claude_agent_exporter::{base::clock, model::units::Time};
use tempfile::TempDir;

use crate::{
    corpus::{self, Writer},
    measure::*,
};

type Case = fn(&Bench) -> Result<()>;

const CASES: [(&str, Case); 22] = [
    ("report", Bench::first_read),
    ("large", |bench| bench.report("large", &bench.large()?)),
    ("codex", |bench| bench.codex(bench.rollouts(), bench.args.peer.as_deref())),
    ("shapes", Bench::shapes),
    ("idle", Bench::idle),
    ("live", |bench| [0, 1000].into_iter().try_for_each(|finished| bench.live(finished))),
    ("export", Bench::export),
    ("agents", Bench::many_agents),
    ("guarded", Bench::guarded_agents),
    ("started", Bench::just_started),
    ("orders", Bench::many_orders),
    ("traced", Bench::traced_agents),
    ("viewers", Bench::viewers),
    ("search", |bench| bench.search(&bench.small()?)),
    ("statusline", Bench::statusline),
    ("sessions", Bench::many_sessions),
    ("projects", Bench::many_folders),
    ("outcomes", Bench::outcomes),
    ("forks", Bench::forks),
    ("conversation", Bench::long_conversation),
    ("warm", |bench| bench.warm_reports(&bench.small()?)),
    ("wide", Bench::everything),
];

#[derive(Parser)]
struct Args {
    /// Which cases to run [default: all]
    #[arg(value_parser = CASES.map(|(name, _)| name))]
    cases: Vec<String>,
    /// A Claude Code folder of about 1 GB [default: a made-up one]
    #[arg(long)]
    small: Option<PathBuf>,
    /// One of about 10 GB [default: a made-up one]
    #[arg(long)]
    large: Option<PathBuf>,
    /// Codex's session files, of which copies make up 1 GB
    #[arg(long, default_value = "tests/data/codex")]
    rollouts: PathBuf,
    /// ccusage's binary, to measure beside the exporter
    #[arg(long)]
    peer: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

pub struct Bench {
    args: Args,
    scratch: TempDir,
}

pub fn main() -> Result<()> {
    let bench = Bench { args: Args::parse(), scratch: TempDir::new()? };
    let is_asked = |name: &str| bench.args.cases.is_empty() || bench.args.cases.iter().any(|asked| asked == name);
    CASES.into_iter().filter(|(name, _)| is_asked(name)).try_for_each(|(_, case)| case(&bench))
}

pub fn long_ago() -> Time {
    clock::now() - Duration::from_secs(2 * 86_400)
}

impl Bench {
    fn small(&self) -> Result<PathBuf> {
        self.args.small.clone().map_or_else(|| self.made_up("small", 1_000_000_000), Ok)
    }

    fn large(&self) -> Result<PathBuf> {
        self.args.large.clone().map_or_else(|| self.made_up("large", 10_000_000_000), Ok)
    }

    fn made_up(&self, name: &str, bytes: u64) -> Result<PathBuf> {
        let folder = self.scratch.path().join(name);
        if !folder.exists() {
            corpus::many_sessions(&folder, bytes, long_ago())?;
        }
        Ok(folder)
    }

    pub fn rollouts(&self) -> &Path {
        &self.args.rollouts
    }

    pub fn empty(&self, name: &str) -> PathBuf {
        let folder = self.scratch.path().join(name);
        [&folder, &home_of(&folder)].into_iter().for_each(|folder| _ = fs::remove_dir_all(folder));
        folder
    }

    /// The first `report` on the small folder, in turns with a count of its lines and with ccusage.
    fn first_read(&self) -> Result<()> {
        let folder = self.small()?;
        self.report("small", &folder)?;
        let mut count_lines = Command::new("sh");
        count_lines.args(["-c", "find \"$0\" -type f -print0 | xargs -0 -P 2 -n 1000 wc -l"]).arg(&folder);
        let mut peer = self.args.peer.as_ref().map(|peer| {
            let mut command = Command::new(peer);
            command.env_clear().env("HOME", self.scratch.path()).env("CLAUDE_CONFIG_DIR", &folder);
            command.args(["claude", "daily", "--json", "--offline"]);
            command
        });
        let runs = medians(|| {
            let first = run(exporter(&folder, &self.empty("state")).arg("report"));
            [first, run(&mut count_lines)].into_iter().chain(peer.as_mut().map(run)).collect()
        })?;
        for (name, run) in ["first report", "wc -l, twice at once", "ccusage"].into_iter().zip(&runs) {
            run.print(name);
        }
        let store_share = size_of(&self.scratch.path().join("state")) as f64 / size_of(&folder) as f64;
        print_against("the store", 100.0 * store_share, 3.5, "% of the transcripts");
        print_against("first report", runs[0].peak_mib, 32.0, "MiB");
        print_against("first report", runs[0].seconds / runs[1].seconds, 3.0, "times wc -l");
        runs.get(2).inspect(|peer| print_against("first report", runs[0].seconds / peer.seconds, 0.33, "of ccusage"));
        Ok(())
    }

    fn report(&self, name: &str, folder: &Path) -> Result<()> {
        let runs = medians(|| {
            let state = self.empty("state");
            [&[][..], &[], &["--why"]]
                .iter()
                .map(|flags| run(exporter(folder, &state).arg("report").args(*flags)))
                .collect()
        })?;
        let (bytes, first, again) = (size_of(folder) as f64, runs[0], runs[1]);
        let (speed, store) = (bytes / 1e9 / first.seconds, size_of(&self.scratch.path().join("state")) as f64);
        println!("{name}, {:.2} GB:", bytes / 1e9);
        println!("  first report  {:.3} s  {:.0} MiB  {speed:.2} GB/s", first.seconds, first.peak_mib);
        println!("  report again  {:.3} s  {:.0} MiB", again.seconds, again.peak_mib);
        println!("  report --why  {:.3} s  {:.0} MiB", runs[2].seconds, runs[2].peak_mib);
        println!("  store         {:.1} MiB, {:.2}% of the transcripts", store / MIB, 100.0 * store / bytes);
        Ok(())
    }

    fn shapes(&self) -> Result<()> {
        let folder = self.empty("shape");
        corpus::one_file(&folder, 3_000_000_000, long_ago())?;
        self.report("one file", &folder)?;
        corpus::one_session(Writer::main(&self.empty("shape"), 1, long_ago())?, 1000, 20)?;
        self.report("one session of 1,000 agents", &folder)
    }

    fn idle(&self) -> Result<()> {
        const WATCHED: Duration = Duration::from_secs(240);
        let (folder, live, state) = (self.large()?, self.empty("live"), self.empty("state"));
        let mut main = corpus::one_session(Writer::main(&live, 1, long_ago())?, 0, 0)?;
        let began = Instant::now();
        let serve = Server::serve(&[&folder, &live], &state)?;
        println!("serve on the large folder: ready in {:.1} s", began.elapsed().as_secs_f64());
        thread::sleep(Duration::from_secs(15));
        let share = serve.load_over(WATCHED)?;
        println!("  idle          {share:.2}% of a core over {WATCHED:?}  {:.0} MiB", serve.resident_mib()?);
        scrapes(&serve, "a scrape", || Ok(()))?;
        scrapes(&serve, "after a call", || {
            main.time = clock::now();
            main.call().and_then(|()| main.flush()).map(|()| thread::sleep(Duration::from_millis(100)))
        })?;
        drop(serve);
        println!(
            "  store         {:.2}% of the transcripts, with the ledger",
            100.0 * size_of(&state) as f64 / size_of(&folder) as f64
        );
        Ok(())
    }

    /// Twenty agents take turns to write a call, beside `finished` others.
    fn live(&self, finished: u64) -> Result<()> {
        const CALLS: usize = 600;
        let folder = self.empty("live");
        let mut main =
            corpus::one_session(Writer::main(&folder, 1, clock::now() - Duration::from_secs(60))?, finished, 10)?;
        let mut agents = (finished..finished + 20).map(|number| main.spawn(number)).collect::<Result<Vec<_>, _>>()?;
        main.answer()?;
        agents.iter_mut().try_for_each(|agent| agent.call().and_then(|()| agent.flush()))?;
        let serve = Server::serve(&[&folder], &self.empty("state"))?;
        thread::sleep(Duration::from_secs(12));
        let mut write = |number: usize| {
            let agent = &mut agents[number % 20];
            agent.time = clock::now();
            agent.call().and_then(|()| agent.flush())
        };

        // Without scrapes, whose own cost would be counted too.
        let before = serve.cpu_seconds()?;
        for number in 0..CALLS {
            write(number)?;
            thread::sleep(Duration::from_millis(25));
        }
        let cost = (serve.cpu_seconds()? - before) / CALLS as f64;

        thread::sleep(Duration::from_secs(1));
        let (known, mut written, mut delays) =
            (serve.sum("claude_agent_calls_total")?, Vec::<Instant>::new(), Vec::new());
        while delays.len() < CALLS {
            if written.len() < CALLS && written.last().is_none_or(|last| last.elapsed() >= Duration::from_millis(25)) {
                write(written.len())?;
                written.push(Instant::now());
            }
            let seen = (serve.sum("claude_agent_calls_total")? - known) as usize;
            delays.extend(
                written[delays.len()..seen].iter().map(|time| time.elapsed().as_secs_f64() * 1e3).collect::<Vec<_>>(),
            );
            thread::sleep(Duration::from_millis(2));
        }
        println!("20 agents writing 40 calls a second beside {finished} finished ones:");
        println!(
            "  to /metrics   median {:.0} ms, p99 {:.0} ms",
            quantile(delays.clone(), 0.5),
            quantile(delays, 0.99)
        );
        println!("  a call costs  {:.2} ms of CPU", cost * 1e3);
        scrapes(&serve, "a scrape", || Ok(()))
    }

    /// A real Collector that takes spans and drops them.
    pub fn collector(&self) -> Result<Server> {
        let built = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/system/servers/build"))
            .arg("collector")
            .output()?;
        let (address, config) = (free_address()?, self.scratch.path().join("collector.yaml"));
        let pipeline =
            "{telemetry: {metrics: {level: none}}, pipelines: {traces: {receivers: [otlp], exporters: [nop]}}}";
        fs::write(
            &config,
            format!(
                "receivers: {{otlp: {{protocols: {{http: {{endpoint: '{address}'}}}}}}}}\nexporters: {{nop: {{}}}}\nservice: {pipeline}"
            ),
        )?;
        let mut command = Command::new(Path::new(String::from_utf8(built.stdout)?.trim()).join("collector"));
        Server::start(command.env_clear().arg("--config").arg(config), address, "/")
    }

    fn export(&self) -> Result<()> {
        let collector = self.collector()?;
        // Files that were only just written would be waited for.
        let folder = self.small()?;
        thread::sleep(Duration::from_secs(if self.args.small.is_none() { 10 } else { 0 }));
        let export = median(|| {
            run(exporter(&folder, &self.empty("state")).args(["export", "--otlp-endpoint", &collector.url("")]))
        })?;
        let spans = Server::serve(&[&folder], &self.scratch.path().join("state"))?
            .sum("claude_agent_exporter_spans_sent_total")?;
        println!("export of the small folder, with its first read: {spans} spans");
        println!("  {:.2} s  {:.0} spans a second  {:.0} MiB", export.seconds, spans / export.seconds, export.peak_mib);
        Ok(())
    }
}

fn scrapes(serve: &Server, name: &str, mut before_each: impl FnMut() -> io::Result<()>) -> Result<()> {
    let timed = |_| {
        before_each()?;
        serve.time_scrape().map(|time| time.as_secs_f64() * 1e3)
    };
    let times = (0..200).map(timed).collect::<Result<Vec<f64>>>()?;
    let series = serve.scrape()?.lines().filter(|line| !line.starts_with('#')).count();
    println!(
        "  {name:13} median {:.1} ms, p99 {:.1} ms, of {series} series",
        quantile(times.clone(), 0.5),
        quantile(times, 0.99)
    );
    Ok(())
}
