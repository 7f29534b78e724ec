//! Why a store cannot be used, and what to do about it.

use itertools::Itertools;
use rusqlite::ErrorCode;
use thiserror::Error;

use super::migrations::FORMAT;
use crate::base::descriptors;

/// The store cannot be used, and trying again will not help.
#[derive(Debug, Error)]
pub enum Refusal {
    #[error("the store is damaged: {0}")]
    Damaged(String),
    /// The format that a newer release gave it.
    #[error("a newer release wrote it (format {0}; this one knows up to {FORMAT})")]
    Newer(usize),
    /// A newer release wrote one of its records.
    #[error("a newer release wrote some of the store's records")]
    NewerRecord,
}

/// The store needs a migration, and a process of an older release still writes to it.
#[derive(Debug, Error)]
pub enum OlderWriter {
    /// With what it said of itself.
    #[error("a `serve` of an older release ({0}) is using it. Restart that `serve` with this release")]
    Serve(String),
    #[error("a command of an older release is writing to it. Try again once that has ended")]
    Command,
}

impl Refusal {
    pub fn is_cause_of(error: &anyhow::Error) -> bool {
        error.is::<Refusal>() || matches!(code(error), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
    }
}

/// An error with its causes and, if the store is one of them, what to do about it.
pub fn explain(error: &anyhow::Error) -> String {
    let causes = error.chain().filter(|cause| !cause.is::<rusqlite::ffi::Error>()).map(ToString::to_string);
    [&*causes.dedup().join(": ")].into_iter().chain(remedy(error)).join(". ")
}

fn remedy(error: &anyhow::Error) -> Option<&'static str> {
    use std::io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    let opening = error.chain().any(|cause| cause.to_string().starts_with("cannot open the store"));
    let io = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind).filter(|_| opening);
    Some(match (error.downcast_ref(), code(error), io) {
        (Some(Refusal::Newer(_) | Refusal::NewerRecord), ..) => {
            "It was left as it is. Upgrade claude-agent-exporter, or use another --state-dir"
        }
        _ if Refusal::is_cause_of(error) => {
            "The damaged store was left as it is. Restore store.sqlite from a backup, or move the state folder aside to start again from the transcripts that still exist"
        }
        _ if is_out_of_descriptors(error) => "There are too many open files. Raise the limit with `ulimit -n`",
        _ if is_disk_full(error) || matches!(io, Some(StorageFull | QuotaExceeded)) => {
            "Free some room on the disk that holds the state folder"
        }
        (_, Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen), _)
        | (.., Some(PermissionDenied | ReadOnlyFilesystem)) => {
            "Make the state folder writable, or use another --state-dir"
        }
        _ => return None,
    })
}

/// SQLite reports some writes to a full disk only as a failure of I/O.
pub fn is_disk_full(error: &anyhow::Error) -> bool {
    matches!(code(error), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}

fn is_out_of_descriptors(error: &anyhow::Error) -> bool {
    let may_hide_it =
        matches!(code(error), Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::SystemIoFailure));
    error.downcast_ref().is_some_and(descriptors::is_exhaustion) || (may_hide_it && descriptors::are_scarce())
}

fn code(error: &anyhow::Error) -> Option<ErrorCode> {
    error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()
}
