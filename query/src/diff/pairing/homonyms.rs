//! Finds the globs that name both a signal and something else, such as `frame` or `end`.

use std::collections::BTreeSet;

use tracedb_model::{Depth, Meaning, Result, Source};

use super::{FILES, MEMORY, Pairing, TEXT};
use crate::diff::SIDES;
use crate::diff::differences::ending::{END, EXTRA, OUTCOME};
use crate::diff::names::{Glob, OF_RUN};
use crate::diff::tally::Tally;

/// Each of them is for the signal alone, and the reader is told how to name the other thing.
pub(super) fn find(pairing: &Pairing, tally: &Tally) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    let globs = pairing.signal_filter.narrow_globs();
    if globs.is_empty() {
        return Ok(found);
    }
    let mut words = vec![END, EXTRA, OUTCOME, TEXT, MEMORY, FILES];
    let mut paths: Vec<&str> = Vec::new();
    for run in pairing.runs {
        words.extend(run.event_counts().into_keys());
        paths.extend(run.written_files().unwrap_or_default().into_keys());
    }
    for glob in globs {
        let is_word = words.iter().any(|word| *word == glob.as_str());
        let is_part = words.iter().any(|word| glob.is_within(word));
        let path = paths.iter().find(|path| glob.matches(path) && !glob.matches(FILES));
        let may_be_path = glob.has_wildcard() && !paths.is_empty();
        if !(is_word || is_part || path.is_some() || may_be_path) || !names_signal(pairing, glob)? {
            continue;
        }
        found.insert(glob.as_str().to_owned());
        let other = match path {
            Some(path) => format!("`{FILES}[{path}]` names the file"),
            None if is_word => format!("`{OF_RUN}{glob}` names the rest"),
            None => continue,
        };
        tally.note(format!(
            "`{glob}` names a signal and something else, so rules take it for the signal; {other}."
        ));
    }
    Ok(found)
}

/// A machine's own signals do not count: where one has the name of an event, they tell of one thing.
fn names_signal(pairing: &Pairing, glob: &Glob) -> Result<bool> {
    for side in SIDES {
        let run = pairing.runs[side];
        let is_reported = pairing.source(side) != Source::Machine
            && pairing.rosters[side].names().any(|name| glob.covers(name));
        if is_reported || run.watches().iter().any(|watch| glob.covers(&watch.name)) {
            return Ok(true);
        }
        let has_memory = run.info().depth == Depth::Full || crate::holds_whole_memory(run)?;
        for symbol in pairing.symbols[side].data() {
            let is_stored = has_memory || matches!(symbol.meaning, Meaning::Expression(_));
            if is_stored && glob.covers(&symbol.name) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
