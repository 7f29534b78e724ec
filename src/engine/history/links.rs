//! The pull request of each branch, so that it also gets the work of sessions that did not link it.

use super::{Share, Summary};
use crate::{
    engine::repository::USUAL_DEFAULTS,
    model::{
        tree::UNKNOWN,
        units::{Key, Map, Set, Str},
    },
};

/// By repository, or by project where that is not known, and then by branch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BranchLinks(Map<Str, Map<Str, Str>>);

/// Each repository or project, branch and pull request that a session has linked.
#[derive(Default)]
pub(super) struct Linked(Set<(Str, Str, Str)>);

impl Linked {
    pub fn add(&mut self, session: &Summary) {
        let own = session.pull_requests.iter().filter(|(name, branch)| {
            let is_shared = *branch == "HEAD" || USUAL_DEFAULTS.contains(&&**branch);
            let is_own = session.repository.as_ref().is_none_or(|repository| is_in(name, repository));
            !is_shared && is_own && place(session) != UNKNOWN
        });
        self.0.extend(own.map(|(name, branch)| (place(session).clone(), branch.clone(), name.clone())));
    }
}

/// Keeps a link only if its branch has no other pull request, and its pull request no other branch.
impl From<Linked> for BranchLinks {
    fn from(Linked(all): Linked) -> BranchLinks {
        let (mut of_branch, mut of_name) = (Map::<_, usize>::default(), Map::<_, usize>::default());
        for (place, branch, name) in &all {
            *of_branch.entry((place, branch)).or_default() += 1;
            *of_name.entry(name).or_default() += 1;
        }
        let mut links = BranchLinks::default();
        for (place, branch, name) in &all {
            if of_branch[&(place, branch)] == 1 && of_name[name] == 1 {
                links.0.entry(place.clone()).or_default().insert(branch.clone(), name.clone());
            }
        }
        links
    }
}

impl BranchLinks {
    pub fn get(&self, place: &str, branch: &str) -> Option<&Str> {
        self.0.get(place)?.get(branch)
    }

    pub fn fingerprint(&self) -> Key {
        let all = self.0.iter().flat_map(|(place, by_branch)| by_branch.iter().map(move |link| (place, link)));
        Key(all.fold(0, |sum, (place, (branch, name))| sum ^ Key::of(place).with(branch).with(name).0))
    }

    pub fn fill_in(&self, session: &mut Summary) {
        self.give_to(&place(session).clone(), &mut session.shares);
    }

    /// Gives each share without a pull request that of its branch.
    pub fn give_to<'s>(&self, place: &str, shares: impl IntoIterator<Item = &'s mut Share>) {
        let Some(by_branch) = self.0.get(place) else { return };
        for share in shares.into_iter().filter(|share| share.pull_request.is_none()) {
            share.pull_request = share.branch.as_ref().and_then(|branch| by_branch.get(branch.as_str())).cloned();
        }
    }
}

fn place(session: &Summary) -> &Str {
    session.repository.as_ref().unwrap_or(&session.project)
}

/// Only the last parts are compared, since a fork has another owner than the repository that gets its pull request.
fn is_in(pull_request: &str, repository: &str) -> bool {
    let own = pull_request.rsplit_once('#').and_then(|(path, _)| path.rsplit('/').next());
    own.zip(repository.rsplit('/').next()).is_some_and(|(own, name)| own.eq_ignore_ascii_case(name))
}
