//! Text that the page and the report share.

use tracedb_model::printable;
use tracedb_query::diff::Verdict;

const TEXT_CHARACTERS_MAX: usize = 4000;
const NAMES_MAX: usize = 12;

/// Text of a trace as it is shown: bounded, and with its control characters spelled out.
pub fn shown(text: &str) -> String {
    let end = text.char_indices().nth(TEXT_CHARACTERS_MAX).map(|(at, _)| at);
    shown_whole(&text[..end.unwrap_or(text.len())]) + if end.is_some() { "…" } else { "" }
}

pub fn shown_whole(text: &str) -> String {
    printable(&text.replace("\r\n", "\n")).into_owned()
}

/// `1,200`.
pub fn number(count: u64) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `1 turn`, `1,200 turns`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// The first line of `tracedb diff`, without the runs' names in front.
pub fn headline(verdict: &Verdict) -> String {
    let text = verdict.to_string();
    let line = text.lines().next().unwrap_or_default();
    let names = format!("{} and {} ", verdict.left.run, verdict.right.run);
    line.strip_prefix(&names).unwrap_or(line).to_owned()
}

/// What a verdict rests on, as terms and their lines.
pub fn grounds(verdict: &Verdict) -> Vec<(String, String)> {
    let (compared, unit) = (verdict.compared, verdict.align.to_string());
    let counts = [
        (compared.turns, "turn"),
        (compared.outputs, "output"),
        (compared.draws, "random draw"),
        (compared.frames, "frame"),
        (compared.events, "other event"),
        (compared.writes, "memory write"),
    ];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0);
    let mut counts: Vec<String> = counts.map(|(count, noun)| counted(count, noun)).collect();
    if compared.states > 0 {
        let (signals, states) =
            (counted(compared.signals, "signal"), counted(compared.states, &unit));
        counts.push(format!("{signals} at {states}"));
    }
    let reach = if verdict.complete { "" } else { ", up to the first difference" };
    let mut grounds = vec![(format!("Compared by {unit}{reach}"), counts.join(", "))];
    let mut add = |applies: bool, term: String, text: String| {
        grounds.extend(applies.then_some((term, text)));
    };
    add(verdict.exact, "Text".into(), "byte for byte".into());
    for side in [&verdict.left, &verdict.right] {
        let (run, signals, events) = (&side.run, &side.only_signals, &side.only_events);
        add(side.skipped > 0, format!("Skipped in {run}"), counted(side.skipped, &unit));
        add(!signals.is_empty(), format!("Signals only in {run}"), some_of(signals));
        add(!events.is_empty(), format!("Events only in {run}"), some_of(events));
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

fn some_of(names: &[String]) -> String {
    let listed = shown(&names[..names.len().min(NAMES_MAX)].join(", "));
    match names.len().saturating_sub(NAMES_MAX) {
        0 => listed,
        more => format!("{listed} and {} more", number(more as u64)),
    }
}
