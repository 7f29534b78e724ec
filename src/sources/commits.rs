//! Finds git's commits and new pull requests in a shell command and in its output, whichever coding agent ran it.

use std::path::Path;

use crate::model::{
    fact::{Aim, CommitCommand, Evidence, PrintedCommit},
    text::clipped,
    units::{Key, Str, Time},
};

const VERBS: [&str; 3] = ["commit", "cherry-pick", "revert"];
const NOT_COMMITTING: [&str; 5] = ["--dry-run", "--no-commit", "--abort", "--quit", "--help"];
/// The commands of GitHub and GitLab that open a pull request, each with what its address has before the number.
const OPENERS: [([&str; 3], &str); 2] =
    [(["gh", "pr", "create"], "/pull/"), (["glab", "mr", "create"], "/-/merge_requests/")];
/// Of one tool call.
const MOST_COMMITS: usize = 1000;

/// A quick test, which also works on text that is still escaped as JSON.
pub fn may_produce(command: &str) -> bool {
    (command.contains("git") && VERBS.iter().any(|verb| command.contains(verb))) || command.contains("r create")
}

/// A quick test of a command's output, escaped or not, for a pull request's address, or a hash and the `] ` behind it.
pub fn may_show_product(output: &str) -> bool {
    let bytes = output.as_bytes();
    OPENERS.iter().any(|(_, mark)| output.contains(mark))
        || memchr::memchr_iter(b']', bytes).any(|at| {
            bytes.get(at + 1) == Some(&b' ')
                && bytes[..at].last_chunk::<4>().is_some_and(|end| end.iter().all(u8::is_ascii_hexdigit))
        })
}

/// `directory` is where the command line begins.
pub fn aim(line: &str, directory: Option<&str>) -> Option<Aim> {
    let (line, documents) = without_here_documents(line);
    let steps = steps(&line);
    let mut triples = steps.iter().flat_map(|step| step.words.windows(3));
    let opens_pull_request = triples.any(|words| OPENERS.iter().any(|(opener, _)| words == opener));
    let commits = commands(&steps, documents, directory);
    (opens_pull_request || !commits.is_empty()).then_some(Aim::Git { commits, opens_pull_request })
}

/// `commits` are those that the output is known to show.
pub fn evidence(commits: Vec<PrintedCommit>, output: &str) -> Option<Evidence> {
    let mut pull_requests = output.lines().filter_map(pull_request_at);
    let pull_request = pull_requests.next().filter(|first| pull_requests.all(|other| other == *first));
    (pull_request.is_some() || !commits.is_empty()).then_some(Evidence::Git { commits, pull_request })
}

/// `acme/shop#12`, from a line that is nothing but its address.
fn pull_request_at(line: &str) -> Option<Str> {
    let (_host, path) = line.trim().strip_prefix("https://")?.split_once('/')?;
    let (repository, number) = OPENERS.iter().find_map(|(_, mark)| path.rsplit_once(mark))?;
    let number: u32 = number.parse().ok().filter(|_| !repository.contains(' '))?;
    Some(format!("{}#{number}", clipped(repository, 200)).into())
}

/// The steps that commit. `documents` are the first lines of the here-documents.
fn commands(steps: &[Step], documents: Vec<&str>, directory: Option<&str>) -> Vec<CommitCommand> {
    let mut documents = documents.into_iter();
    let (mut directory, mut found) = (directory.map(Str::from), Vec::new());
    let chain_start = steps.iter().rposition(|step| !step.needs_previous).unwrap_or(0);
    for (at, Step { words, .. }) in steps.iter().enumerate() {
        let mut words = words.iter().map(String::as_str);
        let document = words.clone().any(|word| word.contains("<<")).then(|| documents.next()).flatten();
        if let ["cd", target] = words.clone().collect::<Vec<_>>()[..] {
            directory = entered(directory, target);
        }
        if !words.any(|word| word == "git" || word.ends_with("/git")) {
            continue;
        }
        let mut own_directory = directory.clone();
        let verb = loop {
            match words.next() {
                Some("-C") => own_directory = entered(own_directory, words.next().unwrap_or_default()),
                Some("-c") => _ = words.next(),
                Some(option) if option.starts_with('-') => {}
                verb => break verb.unwrap_or_default(),
            }
        };
        let arguments: Vec<&str> = words.collect();
        if !VERBS.contains(&verb) || arguments.iter().any(|word| NOT_COMMITTING.contains(word)) {
            continue;
        }
        let message = arguments.iter().skip_while(|word| !has_flag(word, 'm', "--message")).nth(1);
        let subject = document.or(message.copied()).and_then(|message| message.trim().lines().next());
        found.push(CommitCommand {
            directory: own_directory,
            amends: arguments.contains(&"--amend"),
            subject: subject.map(|subject| Key::of(subject.trim())),
            is_quiet: arguments.iter().any(|word| has_flag(word, 'q', "--quiet") || word.starts_with(">/dev/null")),
            is_needed: at >= chain_start && !steps[chain_start].is_alternative,
        });
    }
    found.truncate(MOST_COMMITS);
    found
}

/// Each `[BRANCH HASH] SUBJECT` in a command's output.
pub fn printed(output: &str) -> Vec<PrintedCommit> {
    let mut found: Vec<PrintedCommit> = Vec::new();
    for line in output.lines() {
        match (line.strip_prefix(" Date: "), found.last_mut()) {
            (Some(date), Some(commit)) => commit.authored = commit.authored.or(git_date(date)),
            _ => found.extend(summary_line(line)),
        }
    }
    found.truncate(MOST_COMMITS);
    found
}

/// Between the branch and the hash can stand `(root-commit)`, in the user's language.
fn summary_line(line: &str) -> Option<PrintedCommit> {
    let (head, subject) = line.strip_prefix('[')?.split_once("] ")?;
    let (branch, hash) = head.rsplit_once(' ')?;
    let branch = branch.split_once(" (").map_or(branch, |(branch, _)| branch);
    let is_hash = (4..=64).contains(&hash.len()) && hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    // Only a detached HEAD has a space in its name.
    let is_branch = !branch.contains(' ');
    (is_hash && (is_branch || branch.contains("HEAD"))).then(|| PrintedCommit {
        hash: hash.into(),
        branch: is_branch.then(|| clipped(branch, 256).into()),
        subject: Some(Key::of(subject.trim())),
        ..PrintedCommit::default()
    })
}

fn git_date(text: &str) -> Option<Time> {
    Some(jiff::fmt::strtime::parse("%a %b %d %T %Y %z", text.trim()).ok()?.to_timestamp().ok()?.into())
}

/// A short flag can stand among others, as in `-qam`.
fn has_flag(word: &str, short: char, long: &str) -> bool {
    let letters = word.strip_prefix('-').filter(|letters| letters.bytes().all(|byte| byte.is_ascii_alphabetic()));
    word == long || letters.is_some_and(|letters| letters.contains(short))
}

/// What only the shell could expand leaves the directory as it is.
fn entered(directory: Option<Str>, target: &str) -> Option<Str> {
    if target.contains(['$', '~', '`']) {
        return directory;
    }
    let path = Path::new(directory.as_deref().unwrap_or_default()).join(target);
    Some(clipped(&path.to_string_lossy(), 4096).into())
}

/// The line without the bodies of its here-documents, and the first line of each body.
fn without_here_documents(text: &str) -> (String, Vec<&str>) {
    let (mut rest, mut first_lines, mut lines) = (String::new(), Vec::new(), text.lines());
    while let Some(line) = lines.next() {
        rest.extend([line, "\n"]);
        let after = line.split_once("<<").map(|(_, after)| after.trim_start_matches(['-', ' ', '\'', '"']));
        let end = after.and_then(|after| after.split(|c: char| !c.is_alphanumeric() && c != '_').next());
        if let Some(end) = end.filter(|end| end.starts_with(char::is_alphabetic)) {
            first_lines
                .push(lines.by_ref().take_while(|line| line.trim() != end).reduce(|first, _| first).unwrap_or(""));
        }
    }
    (rest, first_lines)
}

/// One simple command.
#[derive(Default)]
struct Step {
    words: Vec<String>,
    /// It stands behind `&&`.
    needs_previous: bool,
    /// It stands behind `||`, so the line can succeed without it.
    is_alternative: bool,
}

/// Splits as a shell would, near enough for the lines that a model writes.
fn steps(line: &str) -> Vec<Step> {
    let (mut steps, mut step, mut word, mut quote) = (Vec::new(), Step::default(), String::new(), None);
    let mut characters = line.chars().peekable();
    while let Some(c) = characters.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '\\') => word.extend(characters.next().filter(|&escaped| escaped != '\n')),
            (None, '\'' | '"') => quote = Some(c),
            (None, '&') if word.ends_with('>') => word.push(c),
            (None, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')') => {
                step.words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
                if !matches!(c, ' ' | '\t') && !step.words.is_empty() {
                    let doubled = characters.next_if_eq(&c);
                    let (needs_previous, is_alternative) = (doubled == Some('&'), doubled == Some('|'));
                    steps
                        .push(std::mem::replace(&mut step, Step { words: Vec::new(), needs_previous, is_alternative }));
                }
            }
            _ => word.push(c),
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(line: &str, directory: Option<&str>) -> Vec<CommitCommand> {
        if let Some(Aim::Git { commits, .. }) = aim(line, directory) { commits } else { Vec::new() }
    }

    #[test]
    fn a_command_that_only_mentions_a_commit_makes_none() {
        for line in
            ["git log | grep commit", "echo 'git commit -m x'", "git commit --dry-run", "cat <<E\ngit commit\nE"]
        {
            assert_eq!(commands(line, None), [], "{line}");
        }
    }

    #[test]
    fn a_commit_is_found_with_its_directory_and_subject() {
        let line = "cd ../api && git -c a=b -C 'my lib' commit -m \"$(cat <<'EOF'\nDon't \"--amend\"\n\nBody\nEOF\n)\"";
        let directory = Some(Path::new("/shop").join("../api").join("my lib").to_str().unwrap().into());
        let subject = Some(Key::of("Don't \"--amend\""));
        assert_eq!(
            commands(line, Some("/shop")),
            [CommitCommand { directory, amends: false, subject, is_quiet: false, is_needed: true }]
        );
        assert!(commands("git add . && git commit --amend --no-edit", None)[0].amends);
    }

    #[test]
    fn a_quiet_commit_counts_only_where_success_proves_it() {
        let is_quiet = |line| commands(line, None).iter().all(|one| one.is_quiet && one.is_needed);
        assert!(is_quiet("git add .; git commit -qm x 2>&1 && git log -1"));
        for line in
            ["git commit -qm x; git log", "git commit -qm x || true", "true || git commit -q", "git commit -m q"]
        {
            assert!(!is_quiet(line), "{line}");
        }
    }

    #[test]
    fn gits_summary_is_read_in_each_of_its_forms() {
        let output = "[main (root-commit) 6ee5692] one\r\n[detached HEAD 0a1b2c3] two\n Date: Sat Jan 2 11:53:45 2027 +0100\n\
                      [2027-01-02 12:00] log\n[INFO worker 1234] log\n quoted [main 1234567] three";
        let found = printed(output);
        let names: Vec<_> = found.iter().map(|commit| (&*commit.hash, commit.branch.as_deref())).collect();
        assert_eq!(names, [("6ee5692", Some("main")), ("0a1b2c3", None)]);
        assert_eq!(found[1].authored.unwrap().to_string(), "2027-01-02T10:53:45.000Z");
    }
}
