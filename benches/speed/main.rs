//! Speed and memory of the built binary: `cargo bench --bench speed -- --help`. It reads both from Linux's `/proc`.

#[cfg(target_os = "linux")]
mod cases;
#[cfg(target_os = "linux")]
mod codex;
#[cfg(target_os = "linux")]
mod corpus;
#[cfg(target_os = "linux")]
mod measure;
#[cfg(target_os = "linux")]
mod outcomes;
#[cfg(target_os = "linux")]
mod reports;
#[cfg(target_os = "linux")]
mod scale;
#[cfg(target_os = "linux")]
mod viewers;
#[cfg(target_os = "linux")]
mod wide;

fn main() -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    return cases::main();
    #[cfg(not(target_os = "linux"))]
    anyhow::bail!("this benchmark runs on Linux only")
}
