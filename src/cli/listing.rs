//! Commands that say what a store holds: `runs`, `show`, `signals` and `transcript`.

use std::fmt::Display;
use std::ops::ControlFlow;

use tracedb_engine::answer::RunDetails;
use tracedb_engine::render::TextTable;
use tracedb_engine::request::{Printed, Runs, Show, Signals, Stream, Transcript};
use tracedb_model::{Recipe, Result, counted, printable};

use super::output::{print_json, print_json_list, unwritten, with_stdout};
use super::{Context, Exit};

const DIGEST_DIGITS_LISTED: usize = 12;
const SETTINGS_CHARACTERS_MAX: usize = 400;

pub fn runs(cx: &Context, request: Runs) -> Result<Exit> {
    let runs = cx.call(request)?;
    if cx.json {
        print_json(&runs)?;
        return Ok(Exit::Fine);
    }
    with_stdout(|out| {
        let columns = ["name", "machine", "outcome", "steps", "turns", "digest", "tags"];
        let mut table = TextTable::new(out, &columns);
        for run in &runs {
            let outcome = run.outcome.as_ref().map_or(run.status.name(), |end| &end.status);
            let digest = run.digest.as_deref().unwrap_or_default();
            table.row(&[
                run.name.as_str().into(),
                run.machine.as_str().into(),
                outcome.into(),
                run.steps.into(),
                run.turns.into(),
                format!("{digest:.DIGEST_DIGITS_LISTED$}").into(),
                pairs(&run.tags).into(),
            ])?;
        }
        table.finish()
    })?;
    Ok(Exit::Fine)
}

fn pairs<K: Display, V: Display>(pairs: impl IntoIterator<Item = (K, V)>) -> String {
    pairs.into_iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
}

pub fn show(cx: &Context, request: Show) -> Result<Exit> {
    let details = cx.call(request)?;
    let mut text = String::new();
    for (label, value) in facts(&details).into_iter().filter(|(_, value)| !value.is_empty()) {
        text += &format!("{label:<10} {}\n", value.replace('\n', "\\n"));
    }
    cx.print(&details, text)?;
    Ok(Exit::Fine)
}

fn facts(details: &RunDetails) -> Vec<(&str, String)> {
    let run = &details.summary;
    let fork = run.fork_of.as_ref().map(|fork| format!("{} at step {}", fork.run, fork.step));
    let mut facts = vec![
        ("name", run.name.clone()),
        ("machine", format!("{} (version {})", run.machine, run.machine_version)),
        ("status", run.status.name().to_owned()),
        ("outcome", run.outcome.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("steps", run.steps.to_string()),
        ("turns", run.turns.to_string()),
        ("ticks", if details.ticks > 0 { details.ticks.to_string() } else { String::new() }),
        ("digest", run.digest.clone().unwrap_or_default()),
        ("tags", pairs(&run.tags)),
        ("fork of", fork.unwrap_or_default()),
        ("depth", format!("{}{}", run.depth, if run.sampled { ", sampled" } else { "" })),
        ("holds", holdings(details)),
        ("events", pairs(&details.events)),
        ("settings", brief_settings(details)),
    ];
    facts.extend(run.notes.iter().map(|(key, note)| (key.as_str(), note.clone())));
    for (key, file) in &details.files {
        // What has no bytes, or is a size, is only a fact about the program's folder.
        if key == Recipe::PROGRAM || file.bytes > 0 && !key.starts_with("size:") {
            let size = counted(file.bytes, "byte");
            let withheld = if run.withheld { ", withheld" } else { "" };
            facts.push(("sha256", format!("{}  {key} ({size}{withheld})", file.sha256)));
        }
    }
    facts
}

fn holdings(details: &RunDetails) -> String {
    let counts = [
        (details.signals as u64, "signal"),
        (details.writes, "write"),
        (details.snapshots as u64, "snapshot"),
        (details.symbols as u64, "symbol"),
    ];
    let held = counts.into_iter().filter(|&(count, _)| count > 0);
    held.map(|(count, noun)| counted(count, noun)).collect::<Vec<_>>().join(", ")
}

fn brief_settings(details: &RunDetails) -> String {
    let all = pairs(details.settings.iter().filter(|(_, value)| !value.is_null()));
    if all.chars().count() <= SETTINGS_CHARACTERS_MAX {
        return all;
    }
    format!("{all:.SETTINGS_CHARACTERS_MAX$}… (--json has all)")
}

pub fn signals(cx: &Context, request: Signals) -> Result<Exit> {
    let signals = cx.call(request)?;
    if cx.json {
        print_json(&signals)?;
        return Ok(Exit::Fine);
    }
    with_stdout(|out| {
        let mut table = TextTable::new(out, &["signal", "type", "changes", "last", "about"]);
        for signal in signals {
            let last = match signal.last_label.filter(|label| !label.is_empty()) {
                Some(label) => format!("{} ({label})", signal.last),
                None => signal.last.to_string(),
            };
            let about: Vec<String> = signal.symbol.into_iter().chain(signal.note).collect();
            table.row(&[
                signal.name.into(),
                signal.ty.name().into(),
                signal.changes.into(),
                last.into(),
                about.join(": ").into(),
            ])?;
        }
        table.finish()
    })?;
    Ok(Exit::Fine)
}

/// Print a run's inputs and output
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracedb transcript original --from turn:10 --to turn:12
  tracedb transcript original --raw > out.txt")]
pub struct TranscriptArgs {
    #[command(flatten)]
    request: Transcript,
    /// Exactly the bytes that the program wrote to standard output
    #[arg(long)]
    raw: bool,
    /// What it wrote to standard error instead
    #[arg(long)]
    stderr: bool,
}

pub fn transcript(cx: &Context, args: TranscriptArgs) -> Result<Exit> {
    let stream = if args.stderr {
        Stream::Errors
    } else if args.raw {
        Stream::Output
    } else if cx.json {
        print_json_list(|visit| cx.each(args.request, visit))?;
        return Ok(Exit::Fine);
    } else {
        Stream::Dialogue
    };
    let mut request = Printed::new(args.request.run, stream);
    request.from = args.request.from;
    request.to = args.request.to;
    with_stdout(|out| {
        let mut is_line_ended = true;
        cx.each(request, &mut |bytes| {
            if args.raw {
                out.write_all(&bytes).map_err(unwritten)?;
            } else {
                let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
                out.write_all(printable(&text).as_bytes()).map_err(unwritten)?;
                is_line_ended = text.ends_with('\n');
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if is_line_ended { Ok(()) } else { writeln!(out).map_err(unwritten) }
    })?;
    Ok(Exit::Fine)
}
