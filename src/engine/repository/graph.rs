//! A repository's recent commits: where each lies, and what their messages say of one another.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use derive_more::{From, Into};
use typed_index_collections::TiVec;

use super::git::Git;
use crate::model::{
    tree::Indexing,
    units::{Key, Map, Set, Time},
};

/// Where no remote says which branch is the default, the first of these that exists.
pub const USUAL_DEFAULTS: [&str; 4] = ["main", "master", "trunk", "develop"];

/// A commit's place in [`Graph::nodes`].
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, From, Into)]
pub struct NodeIndex(usize);

impl Indexing for NodeIndex {}

pub struct Graph<'l> {
    /// Oldest first.
    pub nodes: TiVec<NodeIndex, Node<'l>>,
    places: Map<&'l str, NodeIndex>,
    /// The reverts on the default branch, by the commit that they undo.
    reverts: Map<NodeIndex, Vec<NodeIndex>>,
}

pub struct Node<'l> {
    pub hash: &'l str,
    parents: &'l str,
    pub committed: Time,
    pub authored: Time,
    pub author: &'l str,
    message: &'l str,
    /// If it is on the default branch, the merge that brought it there, or else itself.
    pub landing: Option<NodeIndex>,
    pub is_on_a_branch: bool,
}

/// The hashes at the ends of a repository's branches.
pub struct Tips {
    /// The remote's, and the local one of that name, which can be ahead of it.
    default: Vec<String>,
    all: Vec<String>,
}

impl Tips {
    pub fn of(git: &Git) -> Result<Tips> {
        let format = "--format=%(refname) %(objectname) %(symref)";
        let listing = git.output(&["for-each-ref", format, "refs/heads", "refs/remotes"], "")?;
        let lines = listing.lines().filter_map(|line| line.split_once(' '));
        let refs: BTreeMap<&str, (&str, &str)> =
            lines.filter_map(|(name, rest)| Some((name, rest.split_once(' ')?))).collect();
        let said = refs.get("refs/remotes/origin/HEAD").into_iter().chain(refs.values()).map(|&(_, target)| target);
        let said = said.filter_map(|target| branch_of(target).filter(|_| target.starts_with("refs/remotes/")));
        let names: Set<&str> = refs.keys().filter_map(|name| branch_of(name)).collect();
        let only = names.iter().copied().filter(|_| names.len() == 1);
        let default = said.chain(USUAL_DEFAULTS).chain(only).find(|name| names.contains(name));
        let default =
            default.context("its repository has no default branch; `git remote set-head origin NAME` sets one")?;

        // Work in a detached worktree is on no branch, and still open.
        let worktrees = git.output(&["worktree", "list", "--porcelain"], "")?;
        let heads = worktrees.lines().filter_map(|line| line.strip_prefix("HEAD "));
        let heads = heads.filter(|hash| hash.bytes().any(|digit| digit != b'0'));
        let of_default = refs.iter().rev().filter(|(name, _)| branch_of(name) == Some(default));
        Ok(Tips {
            default: of_default.map(|(_, (hash, _))| hash.to_string()).collect(),
            all: refs.values().map(|&(hash, _)| hash).chain(heads).map(String::from).collect(),
        })
    }

    /// What [`Graph::new`] reads: all that the tips and `others` lead to, back to `since`.
    pub fn list<'h>(
        &'h self,
        git: &Git,
        others: impl Iterator<Item = &'h str>,
        since: Time,
        reflog: bool,
    ) -> Result<String> {
        let starts: String = self.all.iter().map(String::as_str).chain(others).flat_map(|hash| [hash, "\n"]).collect();
        let since = format!("--max-age={}", since.0.max(0) / 1000);
        let arguments = ["rev-list", "--stdin", &since, "--format=%P%x00%ct%x00%at%x00%ae%x00%B%x00", "--reflog"];
        git.output(&arguments[..arguments.len() - usize::from(!reflog)], &starts)
    }
}

/// `main` of `refs/heads/main` and of `refs/remotes/origin/main`.
fn branch_of(reference: &str) -> Option<&str> {
    reference.strip_prefix("refs/heads/").or_else(|| Some(reference.strip_prefix("refs/remotes/")?.split_once('/')?.1))
}

impl<'l> Graph<'l> {
    pub fn new(listing: &'l str, tips: &Tips) -> Graph<'l> {
        let mut fields = listing.split('\0');
        let mut nodes: TiVec<NodeIndex, Node> = std::iter::from_fn(|| Node::read(&mut fields)).collect();
        nodes.reverse();
        nodes.sort_by_key(|node| node.committed);
        let places = nodes.iter_enumerated().map(|(at, node)| (node.hash, at)).collect();
        let mut graph = Graph { nodes, places, reverts: Map::default() };
        for tip in &tips.default {
            let first_parents = std::iter::successors(graph.find(tip), |&at| graph.parents(at).next());
            for landing in first_parents.collect::<Vec<_>>().into_iter().rev() {
                graph.mark(landing, |node| node.landing.is_none() && node.landing.replace(landing).is_none());
            }
        }
        for tip in tips.all.iter().filter_map(|tip| graph.find(tip)).collect::<Vec<_>>() {
            graph.mark(tip, |node| !std::mem::replace(&mut node.is_on_a_branch, true));
        }
        graph.find_reverts();
        graph
    }

    pub fn find(&self, hash: &str) -> Option<NodeIndex> {
        self.places.get(hash).copied()
    }

    /// The place of the first commit from this time on.
    pub fn first_from(&self, time: Time) -> NodeIndex {
        self.nodes.partition_point(|node| node.committed < time)
    }

    /// A revert that was itself reverted has put the commit back.
    pub fn is_reverted(&self, at: NodeIndex) -> bool {
        self.reverts.get(&at).is_some_and(|reverts| reverts.iter().any(|&revert| !self.is_reverted(revert)))
    }

    fn parents(&self, at: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        self.nodes[at].parents.split(' ').filter_map(|hash| self.find(hash))
    }

    /// Visits a commit and its ancestors, as far as `is_new` holds.
    fn mark(&mut self, start: NodeIndex, mut is_new: impl FnMut(&mut Node) -> bool) {
        let mut pending = vec![start];
        while let Some(at) = pending.pop() {
            if is_new(&mut self.nodes[at]) {
                pending.extend(self.parents(at));
            }
        }
    }

    /// A forge's revert of a pull request names no hash, and quotes the title.
    fn find_reverts(&mut self) {
        let mut latest_with: Map<&str, NodeIndex> = Map::default();
        for (at, node) in self.nodes.iter_enumerated().filter(|(_, node)| node.landing.is_some()) {
            let title = without_number(node.subject());
            let hashes = node.message.split("This reverts commit ").skip(1);
            let hashes = hashes.filter_map(|rest| rest.split(|c: char| !c.is_ascii_hexdigit()).next());
            let mut undone: Vec<NodeIndex> = hashes.filter_map(|hash| self.places.get(hash).copied()).collect();
            if undone.is_empty() {
                let quoted = title.strip_prefix("Revert \"").and_then(|rest| rest.strip_suffix('"'));
                undone.extend(quoted.and_then(|quoted| latest_with.get(without_number(quoted))));
            }
            undone.into_iter().filter(|&one| one < at).for_each(|one| self.reverts.entry(one).or_default().push(at));
            latest_with.insert(title, at);
        }
    }
}

impl<'l> Node<'l> {
    fn read(fields: &mut impl Iterator<Item = &'l str>) -> Option<Node<'l>> {
        let (hash, parents) = fields.next()?.trim_start().strip_prefix("commit ")?.split_once('\n')?;
        let mut date = || fields.next().map(|seconds| Time(seconds.parse::<i64>().unwrap_or(0).saturating_mul(1000)));
        let (committed, authored) = (date()?, date()?);
        let (author, message) = (fields.next()?, fields.next()?);
        Some(Node { hash, parents, committed, authored, author, message, landing: None, is_on_a_branch: false })
    }

    pub fn subject(&self) -> &'l str {
        self.message.lines().next().unwrap_or_default().trim()
    }

    pub fn is_merge(&self) -> bool {
        self.parents.contains(' ')
    }

    /// The keys of its message's lines. A squash lists the subjects of the commits that it replaces.
    pub fn listed_subjects(&self) -> impl Iterator<Item = Key> {
        self.message.lines().map(|line| Key::of(without_number(line.trim().trim_start_matches("* "))))
    }

    /// The number of the pull request that it merges, as GitHub, GitLab and Bitbucket write it.
    pub fn pull_request(&self) -> Option<u32> {
        let after = |mark| Some(self.message.split_once(mark)?.1);
        let text = (self.subject().strip_suffix(')').and_then(|rest| Some(rest.rsplit_once(['(', ' '])?.1)))
            .and_then(|last| last.strip_prefix('#'))
            .or(self.subject().strip_prefix("Merge pull request #"))
            .or_else(|| Some(after("See merge request ")?.split_once('!')?.1))?;
        text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }
}

/// `Title` of `Title (#12)`.
fn without_number(subject: &str) -> &str {
    subject.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (#")).map_or(subject, |(title, _)| title)
}
