//! All that is known about OpenAI's Codex. It calls each conversation, main or agent, a thread, and its transcript a
//! rollout.

mod layout;
mod line;
#[cfg(target_os = "linux")]
mod locks;
mod patch;
mod products;
mod rollout;
mod text;
mod titles;
mod tools;

use std::path::{Path, PathBuf};

pub use layout::default_folder;

use super::{
    Advice, DefinitionFiles, FileForm, FolderKind, Home, Parser, Source, SourceFile, Start, definitions::Format, json,
    name, text::LineText,
};
use crate::model::{
    fact::{self, CodingAgent},
    units::Key,
};

/// The roles that Codex brings along, and the threads that it starts by itself.
const BUILTIN_TYPES: [&str; 7] =
    [DEFAULT_TYPE, "explorer", "worker", "review", "guardian", "compact", "memory_consolidation"];
const DEFAULT_TYPE: &str = "default";
const ROLES: Format = Format {
    extension: "toml",
    name: |text| text.parse::<toml::Table>().ok()?.get("name")?.as_str().map(str::trim).map(name),
};

pub struct Codex;

impl Source for Codex {
    fn coding_agent(&self) -> CodingAgent {
        CodingAgent::Codex
    }

    fn name(&self) -> &'static str {
        "Codex"
    }

    fn flag(&self) -> &'static str {
        "--codex-dir"
    }

    fn homes(&self, named: &Path) -> Vec<PathBuf> {
        layout::home_at(named).into_iter().collect()
    }

    fn has_transcripts(&self, home: &Path) -> bool {
        layout::has_rollouts(home)
    }

    fn root(&self, home: &Path) -> PathBuf {
        home.to_owned()
    }

    fn folder_kind(&self, inner: &Path) -> Option<FolderKind> {
        layout::folder_kind(inner)
    }

    fn file_form(&self, inner: &Path) -> Option<FileForm> {
        match layout::thread_of(inner) {
            Some(_) => Some(FileForm::DependentLines),
            None => layout::is_titles(inner).then_some(FileForm::Lines),
        }
    }

    fn session_at<'p>(&self, inner: &'p Path) -> Option<&'p str> {
        layout::thread_of(inner)
    }

    fn parser_version(&self) -> u32 {
        // The parser's state holds facts, so it changes with their version too.
        1 + u32::from(fact::VERSION)
    }

    fn file_key(&self, inner: &Path) -> Key {
        Key::of(layout::unpacked_name(inner).unwrap_or_default())
    }

    fn parser(&self, file: SourceFile, start: Start) -> Option<Box<dyn Parser>> {
        Some(match layout::thread_of(file.inner) {
            Some(thread) => Box::new(rollout::Rollout::new(thread, file, start)),
            None => Box::new(titles::Titles::default()),
        })
    }

    fn line_text(&self, line: &[u8], _key: Key) -> Option<LineText> {
        text::line_text(line)
    }

    /// Elsewhere a lock cannot be seen without trying it.
    #[cfg(target_os = "linux")]
    fn processes(&self, home: &Path) -> Vec<crate::model::tree::Process> {
        locks::processes(home)
    }

    fn builtin_types(&self) -> &'static [&'static str] {
        &BUILTIN_TYPES
    }

    fn is_builtin_tool(&self, tool: &str) -> bool {
        tools::builtin_kind(tool).is_some()
    }

    fn user_agents(&self, home: &Path) -> DefinitionFiles {
        ROLES.in_folder(&home.join("agents"))
    }

    fn project_agents(&self, folder: &Path) -> DefinitionFiles {
        // A session in the home folder finds the user's own roles there.
        let own = Some(folder.join(".codex")).filter(|own| !layout::has_rollouts(own));
        own.map(|own| self.user_agents(&own)).unwrap_or_default()
    }

    /// No hook of Codex's ends an agent.
    fn session_variable(&self) -> &'static str {
        "CODEX_THREAD_ID"
    }

    fn can_be_stopped(&self) -> bool {
        false
    }

    fn advice(&self, change: Advice) -> Option<String> {
        Some(match change {
            Advice::HourCache { .. } | Advice::FiveMinuteCache { .. } | Advice::TurnOff(_) => return None,
            Advice::CompactAt(tokens) => {
                format!("Set model_auto_compact_token_limit = {tokens} in Codex's config.toml.")
            }
            Advice::FreshSession => "Type /new when you come back to a new task.".into(),
            Advice::LessSetup => "Shorten AGENTS.md, and turn off MCP servers and skills that you do not use.".into(),
            Advice::CheaperModel { of_agents: false, model } => {
                format!("Set model = \"{model}\" in Codex's config.toml, or choose it with /model.")
            }
            Advice::CheaperModel { of_agents: true, model } => {
                format!("Set model = \"{model}\" in the role's file in .codex/agents.")
            }
        })
    }
}

pub fn home(path: impl Into<PathBuf>) -> Home {
    Home { coding_agent: CodingAgent::Codex, path: path.into() }
}
