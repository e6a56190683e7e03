//! `tracedb demo`.

use tracedb_model::Result;

use super::{Context, Exit};
use crate::request::{Demo, Diff, Show};

const NEXT: [(&str, &str); 6] = [
    ("transcript demo-remake", "read what happened"),
    ("history demo-remake fuel", "every change of a value"),
    ("get demo-original lamp.parent --at turn:6", "any value at any moment"),
    ("diff demo-original demo-remake --all", "every difference, by cause"),
    ("sql \"select * from events where kind = 'random'\"", "all of it in SQL"),
    ("view demo-original demo-remake", "both runs side by side in a browser"),
];

pub fn demo(cx: &Context, request: Demo) -> Result<Exit> {
    let shown = cx.call_gently(request)?;
    let [original, remake] = &shown.runs;
    // Unlike the demo's own, this is the verdict that the printed command gives.
    let verdict = cx.call(Diff::new(original, remake))?;
    let tracedb = cx.own_command();
    let width = NEXT.iter().map(|(command, _)| command.len()).max().unwrap_or(0);
    let next = NEXT.map(|(command, purpose)| format!("  {tracedb} {command:width$}  # {purpose}"));
    let text = format!(
        "Recorded \"The Last Light\" and a remake of it on the same {turns} commands, into {db}.\n\
         A player sees nothing wrong until turn {seen_turn}:\n  {seen}\n\
         The stored state shows where they really part.\n\n\
         $ tracedb diff {original} {remake}\n{verdict}\n\n\
         $ tracedb why {remake} {signal} --at turn:{turn}\n{cause}\n\
         $ tracedb bisect {original} {remake}\n{bisection}\n\
         Try next:\n{next}",
        turns = cx.call(Show::new(original))?.summary.turns,
        db = cx.engine.path().display(),
        seen_turn = shown.first_seen.turn,
        seen = shown.first_seen.summary,
        signal = shown.why.signal,
        turn = shown.why.turn,
        cause = shown.why,
        bisection = shown.bisect,
        next = next.join("\n"),
    );
    cx.print(&shown, text)?;
    Ok(Exit::Fine)
}
