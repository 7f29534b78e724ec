//! Finds what a rebase, an amend or a squash has made of a commit. Git keeps no link, so the changed lines decide.

use std::cmp::Reverse;

use anyhow::Result;

use super::{
    git::Git,
    graph::{Graph, NodeIndex},
};
use crate::model::units::{Key, Map, Set};

/// So many commits are compared on no other ground than that they came soon after one of those asked about.
const NEIGHBOURS: usize = 8000;
/// A subject such as "Fix the tests" can stand in many messages.
const MOST_MENTIONS: usize = 20;

/// A commit that is not on the default branch.
pub struct Original<'a> {
    pub node: NodeIndex,
    pub branch: Option<&'a str>,
    /// The commit that merged the pull request which it was made for.
    pub merged_in: Option<NodeIndex>,
}

/// A line that was added to or removed from a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Change {
    line: Key,
    is_added: bool,
}

/// For each original, the commit that holds its changes now. `originals` are oldest first.
pub fn find(git: &Git, graph: &Graph, originals: &[Original]) -> Result<Vec<Option<NodeIndex>>> {
    let own: Set<NodeIndex> = originals.iter().map(|original| original.node).collect();
    let mut candidates = candidates(graph, originals);
    candidates.extend(&own);
    let paths = paths(git, graph, &candidates)?;
    let touched: Set<&Key> = own.iter().filter_map(|node| paths.get(node)).flatten().collect();
    candidates.retain(|node| paths.get(node).is_some_and(|paths| paths.iter().any(|path| touched.contains(path))));
    let changes = changes(git, graph, &candidates)?;
    let changes_of = |original: &Original| changes.get(&original.node).into_iter().flatten();

    let mut holders: Map<Change, Vec<NodeIndex>> =
        originals.iter().flat_map(changes_of).map(|&change| (change, Vec::new())).collect();
    for (&node, changes) in changes.iter().filter(|&(&node, _)| graph.nodes[node].is_on_a_branch) {
        changes.iter().for_each(|change| holders.get_mut(change).into_iter().for_each(|holders| holders.push(node)));
    }
    let on_branch: Set<(Option<&str>, Change)> =
        originals.iter().flat_map(|one| changes_of(one).map(|&change| (one.branch, change))).collect();

    let (mut found, mut later_on_branch) = (vec![None; originals.len()], Map::default());
    for (at, original) in originals.iter().enumerate().rev() {
        // A squash holds nothing of a line that one commit of its branch adds and another removes.
        let lasts = |change: &&Change| {
            !on_branch.contains(&(original.branch, Change { is_added: !change.is_added, ..**change }))
        };
        let (lasting, mut shared) = (changes_of(original).filter(lasts).count(), Map::<NodeIndex, usize>::default());
        for change in changes_of(original) {
            holders[change]
                .iter()
                .for_each(|&holder| *shared.entry(holder).or_default() += usize::from(lasts(&change)));
        }
        let old = &graph.nodes[original.node];
        let fitting = shared.into_iter().filter(|&(node, lines)| {
            let new = &graph.nodes[node];
            let is_rebased = (new.authored, new.author, new.subject()) == (old.authored, old.author, old.subject());
            node != original.node && new.committed >= old.authored && (is_rebased || 2 * lines > lasting)
        });
        let best = fitting.max_by_key(|&(node, lines)| (graph.nodes[node].landing.is_some(), lines, Reverse(node)));
        let inherited = later_on_branch.get(&original.branch).copied().flatten().filter(|_| lasting == 0);
        found[at] = best.map(|(node, _)| node).or(inherited);
        later_on_branch.insert(original.branch, found[at]);
    }
    Ok(found)
}

/// The commits that are worth comparing: those that their date, message or pull request points to, and the next few.
fn candidates(graph: &Graph, originals: &[Original]) -> Set<NodeIndex> {
    let olds = || originals.iter().map(|original| &graph.nodes[original.node]);
    let dates: Set<_> = olds().map(|old| (old.authored, old.author, old.subject())).collect();
    let mut mentions: Map<Key, Vec<NodeIndex>> = olds().map(|old| (Key::of(old.subject()), Vec::new())).collect();
    let mut by_author: Map<&str, Vec<NodeIndex>> = olds().map(|old| (old.author, Vec::new())).collect();
    let (mut found, mut landed): (Set<_>, Vec<_>) =
        (originals.iter().filter_map(|one| one.merged_in).collect(), vec![]);
    for (at, node) in graph.nodes.iter_enumerated().filter(|(_, node)| node.is_on_a_branch && !node.is_merge()) {
        // An amend keeps the author's date, and on an open branch it may well change the subject.
        let is_alike = dates.contains(&(node.authored, node.author, node.subject()));
        found.extend((is_alike || node.landing.is_none() && node.authored != node.committed).then_some(at));
        node.listed_subjects().for_each(|key| mentions.get_mut(&key).into_iter().for_each(|nodes| nodes.push(at)));
        by_author.get_mut(node.author).into_iter().for_each(|nodes| nodes.push(at));
        landed.extend(node.landing.map(|_| at));
    }
    let each = (NEIGHBOURS / 2 / originals.len().max(1)).max(2);
    for old in olds() {
        let first = graph.first_from(old.committed);
        let lists =
            [(&mentions[&Key::of(old.subject())], MOST_MENTIONS), (&by_author[old.author], each), (&landed, each)];
        for (nodes, most) in lists {
            found.extend(nodes[nodes.partition_point(|&node| node < first)..].iter().take(most));
        }
    }
    found
}

fn paths(git: &Git, graph: &Graph, nodes: &Set<NodeIndex>) -> Result<Map<NodeIndex, Vec<Key>>> {
    let mut paths: Map<NodeIndex, Vec<Key>> = Map::default();
    diff(git, graph, nodes, &["--raw"], |node, line| {
        paths.entry(node).or_default().extend(line.split(|&byte| byte == b'\t').nth(1).map(Key::of));
    })?;
    Ok(paths)
}

/// Without the lines that have no letter or digit, which any two commits share.
fn changes(git: &Git, graph: &Graph, nodes: &Set<NodeIndex>) -> Result<Map<NodeIndex, Set<Change>>> {
    let mut changes: Map<NodeIndex, Set<Change>> = Map::default();
    let is_in_a_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let (mut file, mut blobs, mut is_in_hunk) = (Key::default(), Key::default(), false);
    diff(git, graph, nodes, &["--unified=0", "--full-index"], |node, line| {
        let mut add = |line, is_added| _ = changes.entry(node).or_default().insert(Change { line, is_added });
        match line {
            [b'@', ..] => is_in_hunk = true,
            [sign @ (b'+' | b'-'), text @ ..] if is_in_hunk && text.iter().any(is_in_a_word) => {
                add(file.with(text.trim_ascii()), *sign == b'+');
            }
            _ if line.starts_with(b"diff ") => (file, is_in_hunk) = (Key::of(line), false),
            _ if line.starts_with(b"index ") => blobs = Key::of(line),
            _ if line.starts_with(b"Binary ") => add(blobs, true),
            _ => {}
        }
    })?;
    Ok(changes)
}

/// Gives `take` each line of each commit's difference from its parent.
fn diff(
    git: &Git,
    graph: &Graph,
    nodes: &Set<NodeIndex>,
    form: &[&str],
    mut take: impl FnMut(NodeIndex, &[u8]),
) -> Result<()> {
    // Neighbours in time share their objects, which git then finds in its cache.
    let mut nodes: Vec<NodeIndex> = nodes.iter().copied().collect();
    nodes.sort_unstable_by_key(|&node| Reverse(node));
    let input: String = nodes.iter().flat_map(|&node| [graph.nodes[node].hash, "\n"]).collect();
    let arguments = [&["diff-tree", "--stdin", "-r", "--root", "--no-renames", "--no-ext-diff", "--no-textconv"], form];
    let mut current = NodeIndex::default();
    git.each_line(&arguments.concat(), &input, |line| {
        match str::from_utf8(line).ok().and_then(|line| graph.find(line)) {
            Some(node) => current = node,
            None => take(current, line),
        }
    })
}
