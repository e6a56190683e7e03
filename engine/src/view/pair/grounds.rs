//! What a verdict rests on and what it leaves out, as terms and their lines.

use tracedb_model::{counted, some_of, with_commas};
use tracedb_query::diff::{RuleUse, Side, SideName, Uncompared, Verdict};

use crate::view::shown;

pub fn grounds(verdict: &Verdict) -> Vec<(String, String)> {
    let unit = verdict.align.to_string();
    let reach = if verdict.complete { "" } else { ", up to the first difference" };
    let mut grounds = vec![(format!("Compared by {unit}{reach}"), shown(&verdict.coverage()))];
    if verdict.exact {
        grounds.push(("Text".into(), "byte for byte".into()));
    }
    for (name, side) in [(SideName::Left, &verdict.left), (SideName::Right, &verdict.right)] {
        let Side { run, skipped, .. } = side;
        if *skipped > 0 {
            grounds.push((format!("Skipped in {run}"), counted(*skipped, &unit)));
        }
        let left_out = verdict.uncompared.iter().filter(|entry| entry.side == name);
        grounds.push((format!("Not compared in {run}"), by_reason(left_out)));
    }
    let rules: Vec<String> = verdict.rules.iter().map(rule_line).collect();
    grounds.push(("Rules".into(), if rules.is_empty() { "none".into() } else { rules.join("\n") }));
    if verdict.accepted > 0 {
        grounds.push(("Accepted".into(), counted(verdict.accepted, "difference")));
    }
    grounds.push(("Asked for, and not compared".into(), shown(&verdict.unmet.join("\n"))));
    let hints = verdict.hints.iter().map(|hint| format!("{}\n{}", hint.text, hint.rule.trim_end()));
    grounds.push(("Rules that may help".into(), shown(&hints.collect::<Vec<_>>().join("\n"))));
    grounds.push(("Notes".into(), shown(&verdict.notes.join("\n"))));
    grounds.retain(|(_, text)| !text.is_empty());
    grounds
}

/// A line for each reason, those that a reader would not expect first.
fn by_reason<'a>(entries: impl Iterator<Item = &'a Uncompared>) -> String {
    let mut entries: Vec<&Uncompared> = entries.collect();
    entries.sort_by_key(|entry| (!entry.unexpected, &entry.reason));
    let name = |entry: &&Uncompared| match entry.count {
        1 => entry.what.clone(),
        count => format!("{} ({})", entry.what, with_commas(count)),
    };
    let line = |alike: &[&Uncompared]| {
        let names: Vec<String> = alike.iter().map(name).collect();
        shown(&format!("{}: {}", some_of(&names), alike[0].reason))
    };
    let lines = entries.chunk_by(|entry, next| entry.reason == next.reason).map(line);
    lines.collect::<Vec<_>>().join("\n")
}

fn rule_line(rule: &RuleUse) -> String {
    let reason = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{}{reason} (matched {})", rule.rule, counted(rule.matches, "time"))
}
