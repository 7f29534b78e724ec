//! What the money produced: commits and pull requests, and what the repositories say became of them.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Bill, Selection, Timestamp, Usd};
use crate::{
    engine::{
        history::{Share, Spender, Summary},
        repository::{self, Answer, Fate, Question},
    },
    model::{
        fact::Lines,
        units::{Map, Money, Set, Str},
    },
};

#[derive(Serialize, JsonSchema)]
pub struct Outcomes<'s> {
    /// They add up to the whole bill.
    pub fates: Vec<FateRow>,
    pub unit_costs: Vec<UnitCost>,
    /// The costliest first.
    pub pull_requests: Vec<PullRequestRow>,
    /// The latest first.
    pub commits: Vec<CommitRow<'s>>,
    /// The costliest first. They add up to the bill without the remainder, as the models do.
    pub agent_type_outcomes: Vec<LinesRow>,
    pub model_outcomes: Vec<LinesRow>,
    #[serde(skip)]
    fates_by_commit: Map<CommitKey<'s>, Fate>,
}

/// The project, and the commit's id.
type CommitKey<'s> = (&'s str, &'s str);

/// What some calls cost and changed.
#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Effort {
    /// By the editing tools. A line that is changed twice counts twice.
    pub lines: Lines,
    #[serde(flatten)]
    pub bill: Bill,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct FateRow {
    pub fate: Fate,
    pub commits: u64,
    #[serde(flatten)]
    pub effort: Effort,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct UnitCost {
    /// `commit`, `merged_commit` or `merged_pull_request`.
    pub unit: &'static str,
    pub count: u64,
    /// Of the calls that led to each.
    pub median_usd: Usd,
    pub mean_usd: Usd,
    /// The whole bill, divided by the count.
    pub overall_usd: Usd,
    /// The cost of one of them is known to be too low.
    pub incomplete: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct PullRequestRow {
    /// As a session linked it, or else the project and the number in the message of its merge.
    pub pull_request: String,
    pub fate: Fate,
    pub commits: u64,
    #[serde(flatten)]
    pub effort: Effort,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct CommitRow<'s> {
    /// Its hash after its last amend. One whose hash was not seen has `quiet-` and a key.
    pub commit: &'s str,
    pub project: &'s str,
    pub branch: Option<&'s str>,
    /// The id of the session that made it.
    pub session: &'s str,
    pub time: Timestamp,
    pub fate: Fate,
    /// Null in what `report` writes for programs, since messages stay on the machine.
    pub subject: Option<String>,
    /// The commit that holds its changes after a squash or a rebase.
    pub rewritten_as: Option<String>,
    pub pull_request: Option<String>,
    pub why_unknown: Option<String>,
    #[serde(flatten)]
    pub effort: Effort,
}

/// The lines of an agent type, a model or a version of a definition.
#[derive(Default, Serialize, JsonSchema)]
pub struct LinesRow {
    pub key: String,
    #[serde(flatten)]
    pub effort: Effort,
    /// The added and removed lines together, by the fate of the commit that they led to.
    pub lines_by_fate: BTreeMap<Fate, u64>,
}

impl<'s> Outcomes<'s> {
    pub fn of(selection: &'s Selection) -> Outcomes<'s> {
        let (sessions, mut linked) = (&selection.sessions[..], Links::default());
        shares(sessions).for_each(|(session, share)| linked.add(session, share));
        let efforts = efforts_by(sessions, commit_of);
        let made =
            efforts.iter().filter_map(|(&key, &effort)| Some((key, selection.commits.get(key.0, key.1)?, effort)));
        let made: Vec<_> = made.collect();

        let about_commits =
            made.iter().map(|(key, last, _)| last.question(linked.commits.get(key).and_then(|name| number(name))));
        let mut answers = repository::ask(&about_commits.chain(linked.questions()).collect::<Vec<_>>());
        let fates = answers.split_off(made.len()).into_iter().map(|answer| answer.fate);
        let merged: Map<&str, Fate> = linked.sessions.keys().copied().zip(fates).collect();
        let commits = made.iter().zip(answers).map(|(&(key, last, effort), answer)| {
            let Answer { fate, subject, rewritten_as, pull_request, why_unknown } = answer;
            CommitRow {
                commit: key.1,
                project: key.0,
                branch: last.commit.branch.as_deref(),
                session: &last.session,
                time: Timestamp(last.commit.start),
                fate,
                subject,
                rewritten_as,
                pull_request: linked.name(key, pull_request),
                why_unknown,
                effort,
            }
        });
        let commits = commits.sorted_by_key(|row| Reverse(row.time)).collect_vec();

        let pull_requests = pull_requests(sessions, &commits, &merged);
        let mut outcomes = Outcomes {
            fates_by_commit: commits.iter().map(|row| ((row.project, row.commit), row.fate)).collect(),
            unit_costs: unit_costs(&commits, &pull_requests, selection.bill()),
            commits,
            pull_requests,
            fates: Vec::new(),
            agent_type_outcomes: Vec::new(),
            model_outcomes: Vec::new(),
        };
        let fates = efforts_by(sessions, |session, share| Some(outcomes.fate_of(session, share))).into_iter();
        let count = |fate| outcomes.commits.iter().filter(|row| row.fate == fate).count() as u64;
        outcomes.fates = fates.map(|(fate, effort)| FateRow { fate, commits: count(fate), effort }).collect();
        outcomes.agent_type_outcomes = outcomes.lines_by(sessions, |share| Some(&share.agent_type));
        outcomes.model_outcomes = outcomes.lines_by(sessions, |share| Some(&share.model));
        outcomes
    }

    /// The costliest first. A share without a key is left out, and so is the remainder.
    pub fn lines_by<'k>(&self, sessions: &'k [Summary], key: impl Fn(&'k Share) -> Option<&'k Str>) -> Vec<LinesRow> {
        let mut rows: BTreeMap<&Str, LinesRow> = BTreeMap::new();
        for (session, share) in shares(sessions).filter(|(_, share)| share.spender() != Spender::Remainder) {
            if let Some(key) = key(share) {
                let row = rows.entry(key).or_insert_with(|| LinesRow::new(key));
                row.effort.add(session, share);
                *row.lines_by_fate.entry(self.fate_of(session, share)).or_default() += share.lines.changed();
            }
        }
        rows.into_values().sorted_by_key(|row| Reverse(row.effort.bill.total())).collect()
    }

    fn fate_of(&self, session: &Summary, share: &Share) -> Fate {
        match commit_of(session, share) {
            _ if share.spender() == Spender::Remainder => Fate::Unattributed,
            Some(commit) => self.fates_by_commit.get(&commit).copied().unwrap_or_default(),
            None => Fate::NoCommit,
        }
    }
}

impl Effort {
    fn add(&mut self, session: &Summary, share: &Share) {
        self.lines += share.lines;
        self.bill += Bill::of_share(session, share).apart_from_remainder();
    }
}

impl LinesRow {
    pub fn new(key: &str) -> LinesRow {
        let fates = Fate::ALL.iter().filter(|&&fate| fate != Fate::Unattributed);
        LinesRow { key: key.into(), effort: Effort::default(), lines_by_fate: fates.map(|&fate| (fate, 0)).collect() }
    }
}

/// The pull requests that the sessions have linked.
#[derive(Default)]
struct Links<'s> {
    /// Each with a session that worked towards it.
    sessions: BTreeMap<&'s str, &'s Summary>,
    commits: Map<CommitKey<'s>, &'s str>,
    /// By project and number.
    names: Map<(&'s str, u32), &'s str>,
}

impl<'s> Links<'s> {
    fn add(&mut self, session: &'s Summary, share: &'s Share) {
        let Some(name) = share.pull_request.as_deref() else { return };
        self.sessions.entry(name).or_insert(session);
        self.commits.extend(commit_of(session, share).map(|commit| (commit, name)));
        self.names.extend(number(name).map(|number| ((&*session.project, number), name)));
    }

    fn questions(&self) -> impl Iterator<Item = Question<'s>> {
        self.sessions.iter().map(|(name, session)| Question {
            commit: None,
            pull_request: number(name),
            directory: session.directory.as_deref(),
            time: session.start,
        })
    }

    /// The repository knows best which pull request has merged a commit.
    fn name(&self, commit: CommitKey, merged_by: Option<u32>) -> Option<String> {
        let Some(number) = merged_by else { return self.commits.get(&commit).map(|&name| name.into()) };
        Some(self.names.get(&(commit.0, number)).map_or_else(|| format!("{}#{number}", commit.0), |&name| name.into()))
    }
}

/// One whose merge the repository does not name has the best fate among its commits.
fn pull_requests(sessions: &[Summary], commits: &[CommitRow], merged: &Map<&str, Fate>) -> Vec<PullRequestRow> {
    let by_commit: Map<CommitKey, &CommitRow> = commits.iter().map(|row| ((row.project, row.commit), row)).collect();
    let mut rows: BTreeMap<&str, (Effort, Set<CommitKey>)> = BTreeMap::new();
    for (session, share) in shares(sessions) {
        let commit =
            commit_of(session, share).and_then(|key| Some((key, by_commit.get(&key)?.pull_request.as_deref()?)));
        if let Some(name) = commit.map(|(_, name)| name).or(share.pull_request.as_deref()) {
            let (effort, own) = rows.entry(name).or_default();
            effort.add(session, share);
            own.extend(commit.map(|(key, _)| key));
        }
    }
    let rows = rows.into_iter().map(|(name, (effort, own))| {
        let fate = merged.get(name).copied().filter(|&fate| fate != Fate::Unknown);
        let fate = fate.or(own.iter().map(|commit| by_commit[commit].fate).min()).unwrap_or_default();
        PullRequestRow { pull_request: name.into(), fate, commits: own.len() as u64, effort }
    });
    rows.sorted_by_key(|row| Reverse(row.effort.bill.total())).collect()
}

fn unit_costs(commits: &[CommitRow], pull_requests: &[PullRequestRow], whole: Bill) -> Vec<UnitCost> {
    let merged = pull_requests.iter().filter(|row| row.fate == Fate::Merged);
    let units: [(_, Vec<Bill>); 3] = [
        ("merged_pull_request", merged.map(|row| row.effort.bill).collect()),
        ("merged_commit", commits.iter().filter(|row| row.fate == Fate::Merged).map(|row| row.effort.bill).collect()),
        ("commit", commits.iter().map(|row| row.effort.bill).collect()),
    ];
    let rows = units.into_iter().filter(|(_, bills)| !bills.is_empty()).map(|(unit, mut bills)| {
        bills.sort_by_key(Bill::total);
        let (count, sum) = (bills.len(), bills.iter().copied().sum::<Bill>());
        let each = |bill: Bill| Usd(Money(bill.total().0 / count as u64));
        UnitCost {
            unit,
            count: count as u64,
            median_usd: Usd(Money(bills[(count - 1) / 2].total().0.midpoint(bills[count / 2].total().0))),
            mean_usd: each(sum),
            overall_usd: each(whole),
            incomplete: sum.incomplete,
        }
    });
    rows.collect()
}

fn shares(sessions: &[Summary]) -> impl Iterator<Item = (&Summary, &Share)> {
    sessions.iter().flat_map(|session| session.shares.iter().map(move |share| (session, share)))
}

fn efforts_by<'s, K: Ord>(
    sessions: &'s [Summary],
    key: impl Fn(&'s Summary, &'s Share) -> Option<K>,
) -> BTreeMap<K, Effort> {
    let mut sums: BTreeMap<K, Effort> = BTreeMap::new();
    for (session, share) in shares(sessions) {
        key(session, share).into_iter().for_each(|key| sums.entry(key).or_default().add(session, share));
    }
    sums
}

fn commit_of<'s>(session: &'s Summary, share: &'s Share) -> Option<CommitKey<'s>> {
    Some((&session.project, share.commit.as_ref()?))
}

/// 12 of `acme/shop#12`.
pub(super) fn number(pull_request: &str) -> Option<u32> {
    pull_request.rsplit_once('#')?.1.parse().ok()
}
