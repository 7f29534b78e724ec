//! The name of a repository, which is the same for all its clones: the address of its `origin`.

use std::path::{Path, PathBuf};

use super::{git_root, outside_worktree, without_git_suffix};
use crate::{
    base::read_head,
    model::{
        tree::path_parts,
        units::{Key, Str},
    },
    sources::name,
};

const LARGEST_FILE: u64 = 1 << 20;

/// Of the repository that the directory lies in. `None` if there is none, or it has no `origin`.
pub fn repository(directory: &str) -> Option<Str> {
    let config = text_of(&common_folder(git_root(Path::new(outside_worktree(directory)))?).join("config"))?;
    repository_at(origin_in(&config)?)
}

/// A worktree's or a submodule's `.git` is a file that leads to git's folder. A worktree's leads on to the main one.
fn common_folder(root: &Path) -> PathBuf {
    let own = root.join(".git");
    let own = text_of(&own).and_then(|text| Some(root.join(text.strip_prefix("gitdir:")?.trim()))).unwrap_or(own);
    text_of(&own.join("commondir")).map_or(own.clone(), |common| own.join(common.trim()))
}

fn text_of(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&read_head(file, LARGEST_FILE)?).into_owned())
}

/// The first `url` of `[remote "origin"]`, which is the one that git fetches from.
fn origin_in(config: &str) -> Option<&str> {
    let mut is_origin = false;
    config.trim_start_matches('\u{feff}').lines().map(str::trim).find_map(|line| {
        if let Some(heading) = line.strip_prefix('[') {
            let (section, remote) = heading.split_once('"').unwrap_or_default();
            is_origin = section.trim().eq_ignore_ascii_case("remote") && remote.starts_with("origin\"");
        }
        let (_, value) = line.split_once('=').filter(|(key, _)| is_origin && key.trim().eq_ignore_ascii_case("url"))?;
        match value.trim().strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => value.split(['#', ';']).next().map(str::trim),
        }
    })
}

/// Such as `github.com/acme/shop`, whatever the protocol, the credentials, the port and the case.
pub fn repository_at(url: &str) -> Option<Str> {
    let Some((server, path)) = server_and_path(url) else {
        // A folder's path can hold a person's name, so only a hash tells two of the same name apart.
        let parts: Vec<&str> = path_parts(url.trim_start_matches("file://")).filter(|&part| part != ".git").collect();
        let (folder, above) = parts.split_last()?;
        let folder = without_git_suffix(folder);
        return Some(name(&format!("{folder}-{:08x}", Key::of(above.join("/")).with(folder).0 >> 32)));
    };
    let (host, port) = server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, ""));
    // What stands where the port should is a password, whose `@` a `#` or `?` in it has cut off.
    if path.is_empty() || !port.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let path = path.split(['?', '#']).next()?.trim_end_matches('/');
    // Azure DevOps and Bitbucket Server put these parts into the address of one protocol only.
    let is_of_protocol = |&(place, part): &(usize, &str)| matches!((place, part), (0, "v3" | "scm") | (_, "_git"));
    let parts = path_parts(without_git_suffix(path)).enumerate().filter(|part| !is_of_protocol(part));
    let parts: Vec<&str> = [host.trim_start_matches("ssh.")].into_iter().chain(parts.map(|(_, part)| part)).collect();
    Some(name(&parts.join("/").to_lowercase()))
}

/// `None` for a folder on this machine.
fn server_and_path(url: &str) -> Option<(&str, &str)> {
    // Up to the last `@`, since a password that was pasted in can hold any character.
    let after_credentials = |rest: &str| rest.split('?').next().and_then(|rest| rest.rfind('@')).map_or(0, |at| at + 1);
    match url.split_once("://") {
        Some(("file", _)) => None,
        Some((_, rest)) => {
            let address = &rest[after_credentials(rest)..];
            Some(address.split_at(address.find('/').unwrap_or(address.len())))
        }
        // As in `git@github.com:acme/shop`. A single letter is a drive.
        None => url[after_credentials(url)..].split_once(':').filter(|(host, _)| host.len() > 1 && !host.contains('/')),
    }
}
