//! Text that the page and the report share.

use tracedb_model::{Result, Value, printable};
use tracedb_query::Subject;
use tracedb_store::Run;

const TEXT_CHARACTERS_MAX: usize = 4000;

/// Text of a trace as it is shown: bounded, and with its control characters spelled out.
pub fn shown(text: &str) -> String {
    match text.char_indices().nth(TEXT_CHARACTERS_MAX) {
        Some((end, _)) => shown_whole(&text[..end]) + "…",
        None => shown_whole(text),
    }
}

pub fn shown_whole(text: &str) -> String {
    printable(&text.replace("\r\n", "\n")).into_owned()
}

/// Whether `text` has every word of a search, in any letter case.
pub fn has_words(text: &str, find: &str) -> bool {
    let text = text.to_lowercase();
    find.split_whitespace().all(|word| text.contains(&word.to_lowercase()))
}

/// A value of a signal, with an object's name or in hexadecimal too.
pub(super) fn described(run: &Run, name: &str, value: &Value) -> Result<String> {
    Ok(shown(&Subject::find(run, name)?.describe(run, value)?))
}
