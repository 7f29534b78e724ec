//! Asks the local repositories what became of commits and pull requests. It only reads, and uses no network.

mod git;
mod graph;
mod rewrites;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::Result;
use git::Git;
pub use graph::USUAL_DEFAULTS;
use graph::{Graph, NodeIndex, Tips};
use itertools::Itertools;
use rewrites::Original;

use crate::model::{
    tree::{Commit, IndexRange},
    units::{Key, Map, Set, Time, named},
};

/// History is read this far back beyond the oldest commit, since git's dates need not be in order.
const MARGIN: Duration = Duration::from_secs(30 * 24 * 60 * 60);

named!(
    /// What became of some work.
    #[derive(Default)]
    Fate {
        /// It is on the default branch, perhaps after a squash or a rebase.
        Merged = "merged",
        /// It reached the default branch, and a revert there has undone it.
        Reverted = "reverted",
        /// It is on another branch.
        Open = "open",
        /// No branch has it or its changes.
        Gone = "gone",
        /// The repository or the commit in it cannot be found, or nothing shows whether the work led to a commit.
        #[default]
        Unknown = "unknown",
        /// The work led to no commit.
        NoCommit = "no_commit",
        /// The remainder, of whose calls nothing is known.
        Unattributed = "unattributed",
    }
);

pub struct Question<'a> {
    /// Without one, the question is about the pull request alone.
    pub commit: Option<&'a Commit>,
    /// The number of the pull request that the work was for.
    pub pull_request: Option<u32>,
    /// The session's working directory.
    pub directory: Option<&'a str>,
    /// When the work was done.
    pub time: Time,
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub fate: Fate,
    pub subject: Option<String>,
    /// The hash that it has now, after a squash or a rebase.
    pub rewritten_as: Option<String>,
    /// The number of the pull request that merged it, where a message on the default branch says.
    pub pull_request: Option<u32>,
    pub why_unknown: Option<String>,
}

/// One answer for each question.
pub fn ask(questions: &[Question]) -> Vec<Answer> {
    each_repository(questions, |git, questions| {
        let (tips, known) = (Tips::of(git)?, resolve(git, questions)?);
        let hashes = || known.iter().map(|known| known.as_ref().map(|known| &*known.hash));
        let dates =
            known.iter().flatten().map(|known| known.date).chain(questions.iter().map(|question| question.time));
        let lacks_one =
            questions.iter().zip(&known).any(|(question, known)| question.commit.is_some() && known.is_none());
        let listing = tips.list(git, hashes().flatten(), dates.min().unwrap_or_default() - MARGIN, lacks_one)?;
        let graph = Graph::new(&listing, &tips);
        let nodes = hashes().map(|hash| graph.find(hash?)).collect();
        answer_from(git, &graph, questions, nodes)
    })
}

/// The same with nothing but the commits' subjects, which needs no walk through history.
pub fn subjects(questions: &[Question]) -> Vec<Answer> {
    each_repository(questions, |git, questions| {
        let subjects = resolve(git, questions)?.into_iter().map(|known| known.map(|known| known.subject));
        Ok(subjects.map(|subject| Answer { subject, ..Answer::default() }).collect())
    })
}

fn each_repository(questions: &[Question], ask: impl Fn(&Git, &[&Question]) -> Result<Vec<Answer>>) -> Vec<Answer> {
    let unknown = |why: String| Answer { why_unknown: Some(why), ..Answer::default() };
    let mut answers = vec![unknown("its session names no folder".into()); questions.len()];
    let (mut opened, mut repositories) = (Map::default(), BTreeMap::<PathBuf, (Git, Vec<usize>)>::new());
    for (at, question) in questions.iter().enumerate() {
        let own = question.commit.and_then(|commit| commit.directory.as_deref());
        for directory in own.into_iter().chain(question.directory) {
            match opened.entry(directory).or_insert_with(|| Git::holding(directory)) {
                Ok(git) => {
                    let repository = repositories.entry(git.common_directory.clone());
                    repository.or_insert_with(|| (git.clone(), Vec::new())).1.push(at);
                    break;
                }
                Err(failure) => answers[at] = unknown(failure.to_string()),
            }
        }
    }
    for (git, places) in repositories.into_values() {
        let found = ask(&git, &places.iter().map(|&at| &questions[at]).collect::<Vec<_>>());
        let found = found.unwrap_or_else(|failure| vec![unknown(failure.to_string()); places.len()]);
        places.into_iter().zip(found).for_each(|(at, answer)| answers[at] = answer);
    }
    answers
}

/// A commit that the repository has, on a branch or not.
#[derive(Clone)]
struct Known {
    hash: String,
    date: Time,
    subject: String,
}

fn resolve(git: &Git, questions: &[&Question]) -> Result<Vec<Option<Known>>> {
    let printed = || questions.iter().map(|question| question.commit.and_then(Commit::hash));
    let names: String = printed().map(|hash| format!("{}^{{commit}}\n", hash.unwrap_or("."))).collect();
    let found = git.output(&["cat-file", "--batch-check=%(objectname)"], &names)?;
    let hashes: String = found.lines().filter(|line| !line.contains(' ')).flat_map(|hash| [hash, "\n"]).collect();
    let listing = git.output(&["rev-list", "--stdin", "--no-walk", "--format=%H %at %s"], &hashes)?;
    let known = listing.lines().filter_map(|line| {
        let (hash, (seconds, subject)) =
            line.split_once(' ').and_then(|(hash, rest)| Some((hash, rest.split_once(' ')?)))?;
        let date = Time(seconds.parse::<i64>().ok()?.saturating_mul(1000));
        Some((hash, Known { hash: hash.into(), date, subject: subject.into() }))
    });
    let known: Map<&str, Known> = known.collect();
    Ok(found.lines().map(|hash| known.get(hash).cloned()).collect())
}

/// `nodes` are the questions' commits, as far as their hashes have led to them.
fn answer_from(
    git: &Git,
    graph: &Graph,
    questions: &[&Question],
    mut nodes: Vec<Option<NodeIndex>>,
) -> Result<Vec<Answer>> {
    find_without_hash(graph, questions, &mut nodes);
    let landings = graph.nodes.iter_enumerated().filter(|&(at, node)| node.landing == Some(at));
    let merges: Map<u32, NodeIndex> = landings.filter_map(|(at, node)| Some((node.pull_request()?, at))).collect();
    let merge_of = |question: &Question| merges.get(&question.pull_request?).copied();

    let originals = questions.iter().zip(&nodes).filter_map(|(question, node)| {
        let node = node.filter(|&node| graph.nodes[node].landing.is_none())?;
        Some(Original { node, branch: question.commit?.branch.as_deref(), merged_in: merge_of(question) })
    });
    let originals = originals.unique_by(|one| one.node).sorted_by_key(|one| one.node).collect_vec();
    let rewritten = if originals.is_empty() { Vec::new() } else { rewrites::find(git, graph, &originals)? };
    let rewritten: Map<NodeIndex, NodeIndex> =
        originals.iter().zip(rewritten).filter_map(|(original, new)| Some((original.node, new?))).collect();

    let answers = questions.iter().zip(nodes).map(|(question, node)| {
        let Some(old) = node.or(merge_of(question).filter(|_| question.commit.is_none())) else {
            return Answer { why_unknown: Some("its repository does not have it".into()), ..Answer::default() };
        };
        let is_better = |&new: &NodeIndex| graph.nodes[new].landing.is_some() || !graph.nodes[old].is_on_a_branch;
        let now = rewritten.get(&old).copied().filter(is_better).unwrap_or(old);
        let node = &graph.nodes[now];
        Answer {
            fate: match node.landing {
                Some(landing) if [old, now, landing].into_iter().any(|at| graph.is_reverted(at)) => Fate::Reverted,
                Some(_) => Fate::Merged,
                None if node.is_on_a_branch => Fate::Open,
                None => Fate::Gone,
            },
            subject: Some(graph.nodes[old].subject().into()),
            rewritten_as: (now != old).then(|| node.hash.into()),
            pull_request: node.landing.and_then(|landing| graph.nodes[landing].pull_request().or(node.pull_request())),
            why_unknown: None,
        }
    });
    Ok(answers.collect())
}

/// A quiet commit has printed no hash, and git prunes a commit some weeks after it has left its branch. Such a commit
/// is the one with its date and subject, or else lies in the only commit of the default branch that lists its subject.
fn find_without_hash(graph: &Graph, questions: &[&Question], nodes: &mut [Option<NodeIndex>]) {
    let mut taken: Set<NodeIndex> = nodes.iter().flatten().copied().collect();
    let lacking = questions.iter().zip(nodes).filter(|(_, node)| node.is_none());
    let lacking: Vec<_> = lacking.filter_map(|(question, node)| Some((question.commit?, node))).collect();
    let mut mentions: Map<Key, Vec<NodeIndex>> =
        lacking.iter().filter_map(|(commit, _)| Some((commit.subject?, Vec::new()))).collect();
    for (at, node) in graph.nodes.iter_enumerated().take(if mentions.is_empty() { 0 } else { usize::MAX }) {
        node.listed_subjects().for_each(|key| mentions.get_mut(&key).into_iter().for_each(|nodes| nodes.push(at)));
    }
    for (commit, node) in lacking {
        let first = graph.first_from(commit.start - Duration::from_secs(1));
        let during = (first..graph.nodes.next_key()).each().take_while(|&at| graph.nodes[at].committed <= commit.end);
        let mentioning = commit.subject.map_or(&[][..], |subject| &mentions[&subject]).iter().copied();
        let is_dated = |&at: &NodeIndex| {
            !taken.contains(&at)
                && [graph.nodes[at].committed, graph.nodes[at].authored].iter().any(|&date| commit.was_made_at(date))
        };
        let landed = mentioning.clone().filter(|&at| at >= first && graph.nodes[at].landing.is_some());
        *node = (mentioning.clone().find(is_dated))
            .or_else(|| during.filter(is_dated).filter(|_| commit.hash().is_none()).exactly_one().ok())
            .inspect(|&at| _ = taken.insert(at))
            .or_else(|| landed.exactly_one().ok());
    }
}
