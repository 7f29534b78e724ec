//! The first `report` on Codex's files.

use std::{fs, io, path::Path, process::Command};

use anyhow::{Result, ensure};

use crate::{cases::Bench, measure::*};

const BYTES: usize = 1_000_000_000;

impl Bench {
    /// On copies of all the rollouts below `recordings`, in turns with ccusage.
    pub fn codex(&self, recordings: &Path, peer: Option<&Path>) -> Result<()> {
        let (folder, no_transcripts) = (self.empty("codex"), self.empty("claude"));
        fs::create_dir_all(no_transcripts.join("projects"))?;
        copy_with_fresh_ids(recordings, &folder, BYTES)?;
        let mut peer = peer.map(Command::new);
        if let Some(command) = &mut peer {
            command.env_clear().env("HOME", &no_transcripts).env("CODEX_HOME", &folder);
            command.args(["codex", "daily", "--json", "--offline"]);
        }
        let runs = medians(|| {
            let first =
                run(exporter(&no_transcripts, &self.empty("state")).arg("--codex-dir").arg(&folder).arg("report"));
            [first].into_iter().chain(peer.as_mut().map(run)).collect()
        })?;
        println!("Codex, {:.2} GB:", size_of(&folder) as f64 / 1e9);
        for (name, run) in ["first report", "ccusage"].into_iter().zip(&runs) {
            run.print(name);
        }
        print_against("first report", runs[0].peak_mib, 40.0, "MiB");
        runs.get(1).inspect(|peer| print_against("first report", runs[0].seconds / peer.seconds, 0.5, "of ccusage"));
        Ok(())
    }
}

/// Until the folder holds at least `wanted` bytes.
pub fn copy_with_fresh_ids(recordings: &Path, folder: &Path, wanted: usize) -> Result<()> {
    let rollouts = rollouts_below(recordings)?;
    let bytes: usize = rollouts.iter().map(|(_, text)| text.len()).sum();
    ensure!(bytes > 0, "{} holds no rollout", recordings.display());
    for copy in 0..wanted.div_ceil(bytes) {
        let day = folder.join(format!("sessions/2027/01/{:02}", 1 + copy % 28));
        fs::create_dir_all(&day)?;
        for (name, text) in &rollouts {
            fs::write(day.join(String::from_utf8(with_fresh_ids(name, copy))?), with_fresh_ids(text, copy))?;
        }
    }
    Ok(())
}

/// The name and the text of each.
fn rollouts_below(folder: &Path) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if path.is_dir() {
            found.extend(rollouts_below(&path)?);
        } else if name.starts_with("rollout-") && name.ends_with(".jsonl") {
            found.push((name.as_bytes().to_vec(), fs::read(&path)?));
        }
    }
    Ok(found)
}

/// An id ends in 12 hex digits or more. It keeps its length, since a fork names a position in its original.
fn with_fresh_ids(text: &[u8], copy: usize) -> Vec<u8> {
    let (mut text, ending) = (text.to_vec(), format!("{copy:05x}"));
    let is_id = |run: &&mut [u8]| run.len() >= 12 && run.iter().any(u8::is_ascii_alphabetic);
    for id in text.split_mut(|byte| !byte.is_ascii_hexdigit()).filter(is_id) {
        let start = id.len() - ending.len();
        id[start..].copy_from_slice(ending.as_bytes());
    }
    text
}
