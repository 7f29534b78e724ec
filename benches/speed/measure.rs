//! Runs programs and reads their time and memory from the system.

use std::{
    env, fs, io,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub const MIB: f64 = (1 << 20) as f64;

#[derive(Clone, Copy)]
pub struct Run {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

/// The exporter, with a scratch home and no inherited variable. `EXPORTER_BIN` names another build to measure.
pub fn exporter_at(home: &Path) -> Command {
    let mut command =
        Command::new(env::var_os("EXPORTER_BIN").unwrap_or(env!("CARGO_BIN_EXE_claude-agent-exporter").into()));
    command.env_clear().env("HOME", home);
    command
}

pub fn exporter(claude_dir: &Path, state_dir: &Path) -> Command {
    let mut command = exporter_at(&home_of(state_dir));
    command.arg("--claude-dir").arg(claude_dir).arg("--state-dir").arg(state_dir);
    command
}

pub fn configure(home: &Path, config: &str) -> io::Result<()> {
    let settings = home.join(".config/claude-agent-exporter");
    fs::create_dir_all(&settings).and_then(|()| fs::write(settings.join("config.toml"), config))
}

/// The costliest value of a key of `--by`, without those such as `(main)`.
pub fn costliest(exporter: &mut Command, key: &str) -> Result<Option<String>> {
    let output = exporter.args(["report", "--by", key, "--sort", "cost", "--json", "--table", "groups"]).output()?;
    let report: Value = serde_json::from_slice(&output.stdout)?;
    let mut values = report["groups"].as_array().into_iter().flatten().filter_map(|row| row["key"].as_str());
    Ok(values.find(|value| !value.starts_with('(')).map(String::from))
}

impl Run {
    pub fn print(&self, name: &str) {
        println!("  {name:21} {:.3} s  {:.3} s of CPU  {:.0} MiB", self.seconds, self.cpu_seconds, self.peak_mib);
    }
}

pub fn home_of(state_dir: &Path) -> PathBuf {
    state_dir.with_extension("home")
}

pub fn run(command: &mut Command) -> Result<Run> {
    let (run, has_succeeded) = run_to_any_end(command)?;
    ensure!(has_succeeded, "{command:?} failed");
    Ok(run)
}

/// Also says whether it has succeeded.
pub fn run_to_any_end(command: &mut Command) -> Result<(Run, bool)> {
    forget_own_peak()?;
    let began = Instant::now();
    let pid = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.id();
    // SAFETY: `rusage` is plain data, both pointers are to live values, and the child is ours and not yet waited for.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        libc::wait4(pid.cast_signed(), &mut status, 0, &mut usage);
        (status, usage)
    };
    let cpu_seconds =
        [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum();
    let peak_mib = usage.ru_maxrss as f64 / 1024.0;
    Ok((Run { seconds: began.elapsed().as_secs_f64(), cpu_seconds, peak_mib }, status == 0))
}

/// A child's peak memory starts at its parent's, which an earlier case may have raised.
fn forget_own_peak() -> io::Result<()> {
    claude_agent_exporter::base::memory::release();
    fs::write("/proc/self/clear_refs", "5")
}

/// The median time and the highest peak of five runs, after one that warms the page cache.
pub fn median(mut once: impl FnMut() -> Result<Run>) -> Result<Run> {
    medians(|| Ok(vec![once()?])).map(|runs| runs[0])
}

/// The same for several programs that take turns, so that a slow moment of the machine hits them all.
pub fn medians(mut once_each: impl FnMut() -> Result<Vec<Run>>) -> Result<Vec<Run>> {
    let programs = once_each()?.len();
    let laps = (0..5).map(|_| once_each()).collect::<Result<Vec<_>>>()?;
    let of = |program: usize| Run {
        seconds: quantile(laps.iter().map(|lap| lap[program].seconds).collect(), 0.5),
        cpu_seconds: quantile(laps.iter().map(|lap| lap[program].cpu_seconds).collect(), 0.5),
        peak_mib: laps.iter().map(|lap| lap[program].peak_mib).fold(0.0, f64::max),
    };
    Ok((0..programs).map(of).collect())
}

/// Prints a figure beside the most that it should be.
pub fn print_against(name: &str, figure: f64, target: f64, unit: &str) {
    let verdict = if figure <= target { "met" } else { "MISSED" };
    println!("  {name:38} {figure:8.2} {unit}  (target {}: {verdict})", (target * 100.0).round() / 100.0);
}

pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

pub fn size_of(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size_of(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

/// Of all its threads, also those that have ended.
pub fn cpu_seconds_of(process: &Child) -> Result<f64> {
    // SAFETY: `timespec` is plain data, and both pointers are to live values.
    let time = unsafe {
        let (mut clock, mut time) = (0, std::mem::zeroed::<libc::timespec>());
        let has_clock = libc::clock_getcpuclockid(process.id().cast_signed(), &mut clock) == 0;
        (has_clock && libc::clock_gettime(clock, &mut time) == 0).then_some(time)
    };
    time.map(|time| time.tv_sec as f64 + time.tv_nsec as f64 / 1e9).context("the process has ended")
}

pub fn free_address() -> Result<String> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string())
}

/// A server, ended when dropped.
pub struct Server {
    child: Child,
    address: String,
    http: ureq::Agent,
}

impl Server {
    /// Returns once `path` answers.
    pub fn start(command: &mut Command, address: String, path: &str) -> Result<Server> {
        let http = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let mut server = Server { child: command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?, address, http };
        while !server.http.get(server.url(path)).call().is_ok_and(|answer| answer.status() != 503) {
            ensure!(server.child.try_wait()?.is_none(), "{command:?} ended");
            thread::sleep(Duration::from_millis(20));
        }
        Ok(server)
    }

    pub fn serve(claude_dirs: &[&Path], state_dir: &Path) -> Result<Server> {
        let (address, mut command) = (free_address()?, exporter(claude_dirs[0], state_dir));
        command.args(claude_dirs[1..].iter().flat_map(|&folder| [Path::new("--claude-dir"), folder]));
        Server::start(command.args(["--web.listen-address", &address]), address, "/-/ready")
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn scrape(&self) -> Result<String> {
        Ok(String::from_utf8(
            self.http.get(self.url("/metrics")).call()?.body_mut().with_config().limit(u64::MAX).read_to_vec()?,
        )?)
    }

    /// Asks for gzip as Prometheus does, and drops the bytes: decoding them is the client's work.
    pub fn time_scrape(&self) -> Result<Duration> {
        let began = Instant::now();
        let answer = self.http.get(self.url("/metrics")).header("accept-encoding", "gzip").call()?;
        ensure!(answer.status() == 200, "a scrape failed");
        io::copy(&mut answer.into_body().as_reader(), &mut io::sink())?;
        Ok(began.elapsed())
    }

    /// The sum of a metric's series.
    pub fn sum(&self, name: &str) -> Result<f64> {
        let scrape = self.scrape()?;
        Ok(scrape
            .lines()
            .filter(|line| line.starts_with(name))
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .sum())
    }

    pub fn cpu_seconds(&self) -> Result<f64> {
        cpu_seconds_of(&self.child)
    }

    /// The share of one core, in percent, that it takes over this time.
    pub fn load_over(&self, time: Duration) -> Result<f64> {
        let before = self.cpu_seconds()?;
        thread::sleep(time);
        Ok(100.0 * (self.cpu_seconds()? - before) / time.as_secs_f64())
    }

    /// The milliseconds of CPU that it takes while `work` runs.
    pub fn cost_of<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<f64> {
        let before = self.cpu_seconds()?;
        work()?;
        Ok((self.cpu_seconds()? - before) * 1e3)
    }

    pub fn resident_mib(&self) -> Result<f64> {
        self.memory_mib("VmRSS:")
    }

    /// The most that it has had in memory while `work` ran.
    pub fn peak_mib_of(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        fs::write(format!("/proc/{}/clear_refs", self.child.id()), "5")?;
        work().and_then(|()| self.memory_mib("VmHWM:"))
    }

    fn memory_mib(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib =
            status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
        Ok(kib.with_context(|| format!("no {field}"))? / 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
