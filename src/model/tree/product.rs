//! What one tool call has produced.

use serde::{Deserialize, Serialize};

use super::{
    Tool,
    transcript::{CallRecord, ResultRecord, ToolRecord},
};
use crate::model::{
    fact::{Aim, CommitCommand, Effect, Evidence, Lines, PrintedCommit},
    units::{Key, Str, Time},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Product {
    Lines(Lines),
    Commits(Vec<Commit>),
    /// Nothing shows whether it has committed.
    PerhapsCommits,
}

/// A commit that succeeded. An amend is one too: a selection joins it with the commit that it replaces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    /// Its hash as git printed it. A commit whose output was not seen has `quiet-` and a key.
    pub id: Str,
    pub branch: Option<Str>,
    /// Where its command ran.
    pub directory: Option<Str>,
    /// Of its tool call.
    pub start: Time,
    pub end: Time,
    pub amends: bool,
    /// Of its message's first line.
    pub subject: Option<Key>,
    /// For an amend, when the commit that it replaces was made.
    pub authored: Option<Time>,
}

/// What is known of how a command line ended.
pub(super) struct Exit<'a> {
    pub time: Time,
    pub has_succeeded: bool,
    /// `None` if its output was not seen.
    pub printed: Option<&'a [PrintedCommit]>,
}

impl Product {
    pub(super) fn of(tool: &ToolRecord, result: &ResultRecord, call: &CallRecord) -> Option<Product> {
        let evidence = result.evidence.as_deref();
        match (tool.aim.as_deref(), result.effect.as_deref()) {
            (_, Some(effect)) if effect.is_denial() && evidence.is_none() => None,
            (Some(Aim::Edit(_)), _) if result.failed => None,
            (Some(Aim::Edit(aimed)), _) => {
                Some(Product::Lines(if let Some(Evidence::Edited(lines)) = evidence { *lines } else { *aimed }))
            }
            (Some(Aim::Unknown), _) => Some(Product::PerhapsCommits),
            (_, Some(Effect::Backgrounded { .. })) => tool.commit_commands().first().map(|_| Product::PerhapsCommits),
            _ => {
                let printed = if let Some(Evidence::Git { commits, .. }) = evidence { &commits[..] } else { &[] };
                let exit = Exit { time: result.time, has_succeeded: !result.failed, printed: Some(printed) };
                Product::of_command(tool, call, exit)
            }
        }
    }

    pub(super) fn of_command(tool: &ToolRecord, call: &CallRecord, exit: Exit) -> Option<Product> {
        let commit = |command: Option<&CommitCommand>, printed: &PrintedCommit| Commit {
            id: printed.hash.clone(),
            branch: printed.branch.clone().or(call.branch.as_deref().map(Str::from)),
            directory: command.and_then(|command| command.directory.clone()),
            start: tool.start,
            end: exit.time.max(tool.start),
            amends: command.map(|command| command.amends).or(printed.amends).unwrap_or(false),
            subject: printed.subject.or(command.and_then(|command| command.subject)),
            authored: printed.authored,
        };
        let (commands, printed) = (tool.commit_commands(), exit.printed.unwrap_or_default());
        if commands.is_empty() {
            let is_vouched_for = printed.iter().any(|one| one.amends.is_some());
            return is_vouched_for.then(|| Product::Commits(printed.iter().map(|one| commit(None, one)).collect()));
        }
        // A command line can fail after its commit has succeeded. In a loop, one command makes several.
        if !printed.is_empty() {
            let each = commands.iter().filter(|command| !command.is_quiet).chain(commands.last().into_iter().cycle());
            return Some(Product::Commits(printed.iter().zip(each).map(|(one, by)| commit(Some(by), one)).collect()));
        }
        let unseen = || commands.iter().filter(|command| command.is_quiet || exit.printed.is_none());
        let unnamed = |(command, number)| {
            let hash = format!("{}{:.8}", Commit::QUIET, tool.key.and(number).to_string()).into();
            commit(Some(command), &PrintedCommit { hash, ..PrintedCommit::default() })
        };
        let proven: Vec<Commit> =
            unseen().filter(|command| exit.has_succeeded && command.is_needed).zip(0..).map(unnamed).collect();
        if proven.is_empty() {
            // A pipe can cut git's line from the output.
            return (exit.has_succeeded || unseen().count() > 0).then_some(Product::PerhapsCommits);
        }
        Some(Product::Commits(proven))
    }
}

impl ToolRecord {
    pub(super) fn commit_commands(&self) -> &[CommitCommand] {
        if let Some(Aim::Git { commits, .. }) = self.aim.as_deref() { commits } else { &[] }
    }

    /// The pull request that it has opened, or has found open already.
    pub(super) fn pull_request(&self) -> Option<&Str> {
        match (self.aim.as_deref()?, self.result.as_ref()?.evidence.as_deref()?) {
            (Aim::Git { opens_pull_request: true, .. }, Evidence::Git { pull_request, .. }) => pull_request.as_ref(),
            _ => None,
        }
    }
}

impl Commit {
    const QUIET: &str = "quiet-";

    pub fn hash(&self) -> Option<&str> {
        self.id.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(&self.id)
    }

    /// Whether git can have written this date during its tool call. Git's dates are whole seconds.
    pub fn was_made_at(&self, date: Time) -> bool {
        (self.start.0 - 999..=self.end.0).contains(&date.0)
    }
}

impl Tool {
    pub fn lines(&self) -> Lines {
        if let Some(Product::Lines(lines)) = self.product.as_deref() { *lines } else { Lines::default() }
    }

    pub fn commits(&self) -> &[Commit] {
        if let Some(Product::Commits(commits)) = self.product.as_deref() { commits } else { &[] }
    }
}
