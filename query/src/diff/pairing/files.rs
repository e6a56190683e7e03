//! Pairs the files that two programs wrote, by their paths.

use std::collections::BTreeSet;

use tracedb_model::Source;

use super::{FILES, Pairing};
use crate::diff::SIDES;
use crate::diff::ledger::{Item, Omission, Why};
use crate::diff::tally::Tally;

#[derive(Default)]
pub struct FilePairs<'a> {
    /// The paths that are compared. One run at least wrote each.
    pub paths: Vec<&'a str>,
    pub omissions: Vec<Omission>,
}

/// What globs and differences call a file. A glob may also give its path alone.
pub fn name_of(path: &str) -> String {
    format!("{FILES}[{path}]")
}

/// The inverse of [`name_of`].
pub fn path_in(name: &str) -> Option<&str> {
    name.strip_prefix(FILES)?.strip_prefix('[')?.strip_suffix(']')
}

pub(super) fn pair<'a>(pairing: &Pairing<'a>, tally: &Tally) -> FilePairs<'a> {
    let written = pairing.runs.map(|run| run.written_files());
    let are_known = written.iter().all(Option::is_some) && !pairing.is_first_edition();
    let paths: BTreeSet<&str> =
        written.iter().flatten().flat_map(|files| files.keys().copied()).collect();
    let has_program = SIDES.into_iter().any(|side| pairing.source(side) == Source::Program);
    let mut found = FilePairs::default();
    for path in paths {
        let name = name_of(path);
        let is_lone = written.iter().flatten().any(|files| !files.contains_key(path));
        // An outside program may keep a log of its own, or have another name for its saves.
        let why = if are_known && is_lone && has_program {
            pairing.file_filter.why_not_lone(&[&name], tally).or(Some(Why::NoPartner))
        } else if are_known {
            pairing.file_filter.why_not(&[&name], tally)
        } else if pairing.file_filter.keeps(&[&name]) {
            Some(Why::NotStored)
        } else {
            Some(Why::Ignored)
        };
        let Some(why) = why else {
            found.paths.push(path);
            continue;
        };
        for side in SIDES {
            if written[side].as_ref().is_some_and(|files| files.contains_key(path)) {
                found.omissions.push(Omission::new(side, Item::File, &name, 1, why));
            }
        }
    }
    found
}
