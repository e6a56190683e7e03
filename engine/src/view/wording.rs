//! Text that the page and the report share.

use tracedb_model::{Result, Value, counted, printable, some_of};
use tracedb_query::Subject;
use tracedb_query::diff::Verdict;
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

/// The first line of `tracedb diff`, without the runs' names in front.
pub(super) fn headline(verdict: &Verdict) -> String {
    let text = verdict.to_string();
    let line = text.lines().next().unwrap_or_default();
    let names = format!("{} and {} ", verdict.left.run, verdict.right.run);
    line.strip_prefix(&names).unwrap_or(line).to_owned()
}

/// What a verdict rests on, as terms and their lines.
pub(super) fn grounds(verdict: &Verdict) -> Vec<(String, String)> {
    let unit = verdict.align.to_string();
    let reach = if verdict.complete { "" } else { ", up to the first difference" };
    let mut grounds = vec![(format!("Compared by {unit}{reach}"), verdict.counts())];
    let mut add = |applies: bool, term: String, text: String| {
        grounds.extend(applies.then_some((term, text)));
    };
    add(verdict.exact, "Text".into(), "byte for byte".into());
    for side in [&verdict.left, &verdict.right] {
        let (run, signals, events) = (&side.run, &side.only_signals, &side.only_events);
        add(side.skipped > 0, format!("Skipped in {run}"), counted(side.skipped, &unit));
        add(!signals.is_empty(), format!("Signals only in {run}"), shown(&some_of(signals)));
        add(!events.is_empty(), format!("Events only in {run}"), shown(&some_of(events)));
        let fields = &side.only_fields;
        add(!fields.is_empty(), format!("Fields only in {run}"), shown(&some_of(fields)));
    }
    let rules = verdict.rules.iter().map(|rule| {
        let reason = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{}{reason} (matched {})", rule.rule, counted(rule.matches, "time"))
    });
    let rules = rules.reduce(|lines, line| format!("{lines}\n{line}"));
    add(true, "Rules".into(), rules.unwrap_or_else(|| "none".into()));
    add(verdict.accepted > 0, "Accepted".into(), counted(verdict.accepted, "difference"));
    add(!verdict.notes.is_empty(), "Notes".into(), verdict.notes.join("\n"));
    grounds
}
