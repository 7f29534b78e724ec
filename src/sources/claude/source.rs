//! Claude Code as a [`Source`].

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Role, SessionPaths, definitions, folders, layout,
    lineage::is_session_id,
    processes, projects_in,
    transcript::{self, PARSER_VERSION},
};
use crate::{
    model::{
        fact::{Batch, CodingAgent, OfferKind, mcp_name},
        tree::Process,
        units::Key,
    },
    sources::{
        Advice, DefinitionFiles, FileForm, FolderKind, Home, Parser, SessionFiles, Source, SourceFile, Start,
        text::LineText,
    },
};

/// Claude Code compacts this many tokens before its window is full.
const COMPACTION_MARGIN: u32 = 33_000;

pub struct ClaudeCode;

impl Source for ClaudeCode {
    fn coding_agent(&self) -> CodingAgent {
        CodingAgent::ClaudeCode
    }

    fn name(&self) -> &'static str {
        "Claude Code"
    }

    fn flag(&self) -> &'static str {
        "--claude-dir"
    }

    fn homes(&self, named: &Path) -> Vec<PathBuf> {
        folders::homes_below(named, 5)
    }

    fn has_transcripts(&self, home: &Path) -> bool {
        fs::read_dir(projects_in(home)).is_ok_and(|mut projects| projects.next().is_some())
    }

    fn root(&self, home: &Path) -> PathBuf {
        projects_in(home)
    }

    fn folder_kind(&self, inner: &Path) -> Option<FolderKind> {
        layout::folder_kind(inner)
    }

    fn file_form(&self, inner: &Path) -> Option<FileForm> {
        Role::form(inner)
    }

    fn session_at<'p>(&self, inner: &'p Path) -> Option<&'p str> {
        layout::session_at(inner)
    }

    fn session_files(&self, transcript: &Path) -> Option<SessionFiles> {
        let session = SessionPaths::of_transcript(transcript)?;
        Some(SessionFiles { home: home(session.home()?), root: session.projects()?.into(), folder: session.folder() })
    }

    fn original_of(&self, transcript: &Path, original: &str) -> Option<PathBuf> {
        is_session_id(original).then(|| SessionPaths(transcript).sibling(original))
    }

    fn parser_version(&self) -> u32 {
        PARSER_VERSION
    }

    fn file_key(&self, inner: &Path) -> Key {
        Role::of(inner).map_or(Key::default(), |role| role.key())
    }

    fn parser(&self, file: SourceFile, start: Start) -> Option<Box<dyn Parser>> {
        Some(Box::new(transcript::Parser::new(Role::of(file.inner)?, file, start)))
    }

    fn document(&self, file: SourceFile, bytes: &[u8]) -> Option<Batch> {
        let name = file.inner.file_name()?.to_string_lossy();
        transcript::read_document(&Role::of(file.inner)?, &name, bytes, file.changed)
    }

    fn line_text(&self, line: &[u8], key: Key) -> Option<LineText> {
        transcript::line_text(line, key)
    }

    fn instructions(&self, lines: &mut dyn Iterator<Item = Vec<u8>>) -> Option<Key> {
        transcript::instructions(lines)
    }

    fn processes(&self, home: &Path) -> Vec<Process> {
        processes::processes(home)
    }

    fn builtin_types(&self) -> &'static [&'static str] {
        &definitions::BUILTIN_TYPES
    }

    /// Users add tools only through MCP.
    fn is_builtin_tool(&self, tool: &str) -> bool {
        mcp_name(tool).is_none()
    }

    fn user_agents(&self, home: &Path) -> DefinitionFiles {
        definitions::FORMAT.in_folder(&home.join("agents"))
    }

    fn project_agents(&self, folder: &Path) -> DefinitionFiles {
        // A session in the home folder finds the user's own definitions there.
        let own = Some(folder.join(".claude")).filter(|own| !projects_in(own).exists());
        own.map(|own| self.user_agents(&own)).unwrap_or_default()
    }

    fn session_variable(&self) -> &'static str {
        "CLAUDE_CODE_SESSION_ID"
    }

    fn can_be_stopped(&self) -> bool {
        true
    }

    fn advice(&self, change: Advice) -> Option<String> {
        let set_cache = |of_agents: bool, lifetime: &str| {
            let setting = if of_agents { "subagentPromptCacheTtl" } else { "promptCacheTtl" };
            format!("Set \"{setting}\": \"{lifetime}\" in Claude Code's settings.json.")
        };
        Some(match change {
            Advice::HourCache { of_agents } => set_cache(of_agents, "1h"),
            Advice::FiveMinuteCache { of_agents } => set_cache(of_agents, "5m"),
            Advice::FreshSession => "Type /clear when you come back to a new task.".into(),
            Advice::LessSetup => {
                "Shorten CLAUDE.md, and turn off MCP servers and skills that you do not use. /context shows their sizes."
                    .into()
            }
            Advice::TurnOff(OfferKind::Skill) => {
                "Set \"skillOverrides\": {\"NAME\": \"off\"} in Claude Code's settings.json, or disable a skill's plugin.".into()
            }
            Advice::TurnOff(OfferKind::McpServer) => "Type /mcp, and disable each.".into(),
            Advice::TurnOff(OfferKind::Agent) => "Move each out of .claude/agents, or disable its plugin.".into(),
            Advice::CompactAt(tokens) => {
                format!("Set \"autoCompactWindow\": {} in Claude Code's settings.json.", tokens + COMPACTION_MARGIN)
            }
            Advice::CheaperModel { of_agents: false, model } => format!("Type /model {model}, at the start of a session."),
            Advice::CheaperModel { of_agents: true, model } => format!(
                "Put `model: {model}` into the agent's definition, or set CLAUDE_CODE_SUBAGENT_MODEL for all agents."
            ),
        })
    }
}

pub fn home(path: impl Into<PathBuf>) -> Home {
    Home { coding_agent: CodingAgent::ClaudeCode, path: path.into() }
}

/// Claude Code's among these, for its hooks and its plugin.
pub fn own_homes(homes: &[Home]) -> Vec<PathBuf> {
    homes.iter().filter(|home| home.coding_agent == CodingAgent::ClaudeCode).map(|home| home.path.clone()).collect()
}
