//! Commands that say what a store holds: `runs`, `show`, `signals` and `transcript`.

use std::fmt::Write as _;

use anyhow::Result;
use serde_json::json;
use tracedb_model::{Position, Recipe, Step, Turn, Value, kinds, printable};
use tracedb_query::sql::TextTable;
use tracedb_query::{events_in_order, signal_summaries};
use tracedb_store::{Run, RunInfo};
use wildmatch::WildMatch;

use super::output::{counted, print_json, print_text, with_stdout};
use super::record::key_and_value;
use super::{Context, Exit};

const DIGEST_DIGITS_LISTED: usize = 12;

/// A run as `--json` gives it.
pub fn summary(run: &RunInfo) -> serde_json::Value {
    json!({
        "name": run.name,
        "machine": run.machine,
        "machine_version": run.profile.version,
        "status": run.status,
        "steps": Value::from(run.steps),
        "turns": run.turns,
        "digest": run.digest,
        "outcome": run.outcome,
        "depth": run.depth,
        "sampled": run.profile.sampled,
        "tags": run.tags,
        "notes": run.notes,
        "fork_of": run.fork_of,
        "withheld": run.withheld,
    })
}

/// List the runs of the store
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tracedb runs\n  tracedb runs 'zork/*' --tag side=remake")]
pub struct Runs {
    /// Only runs whose name fits; * stands for any text
    #[arg(value_name = "GLOB")]
    pattern: Option<String>,
    /// Only runs with this tag; may be given again
    #[arg(long, value_name = "K=V", value_parser = key_and_value)]
    tag: Vec<(String, String)>,
}

impl Runs {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let pattern = WildMatch::new(self.pattern.as_deref().unwrap_or("*"));
        let mut runs = cx.store()?.runs()?;
        runs.retain(|run| {
            pattern.matches(&run.name)
                && self.tag.iter().all(|(key, value)| run.tags.get(key) == Some(value))
        });
        if cx.json {
            return print_json(&runs.iter().map(summary).collect::<Vec<_>>()).map(|()| Exit::Fine);
        }
        with_stdout(|out| {
            let mut table = TextTable::new(
                out,
                &["name", "machine", "outcome", "steps", "turns", "digest", "tags"],
            );
            for run in &runs {
                table.row(&[
                    run.name.as_str().into(),
                    run.machine.as_str().into(),
                    run.outcome
                        .as_ref()
                        .map_or(run.status.name(), |outcome| &outcome.status)
                        .into(),
                    run.steps.into(),
                    run.turns.into(),
                    format!("{:.DIGEST_DIGITS_LISTED$}", run.digest.as_deref().unwrap_or_default())
                        .into(),
                    pairs(&run.tags).into(),
                ])?;
            }
            Ok(table.finish().map(|()| Exit::Fine)?)
        })
    }
}

fn pairs<K: std::fmt::Display, V: std::fmt::Display>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> String {
    pairs.into_iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
}

/// Describe one run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracedb show original --json")]
pub struct Show {
    run: String,
}

impl Show {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let run = cx.run(&self.run)?;
        let mut details = summary(run.info());
        details["settings"] = run.settings()?.into();
        details["files"] = json!(run.files());
        details["signals"] = run.catalog()?.signals().len().into();
        details["events"] = json!(run.event_counts());
        details["writes"] = run.write_count().into();
        details["snapshots"] = run.snapshot_count().into();
        details["symbols"] = run.symbols()?.len().into();
        cx.print(&details, describe(&run)?).map(|()| Exit::Fine)
    }
}

fn describe(run: &Run) -> Result<String> {
    const SETTINGS_CHARACTERS_MAX: usize = 400;
    let (info, mut text) = (run.info(), String::new());
    let mut line = |label: &str, value: String| match value.is_empty() {
        true => Ok(()),
        false => writeln!(text, "{label:<10} {}", value.replace('\n', "\\n")),
    };
    line("name", info.name.clone())?;
    line("machine", format!("{} (version {})", info.machine, info.profile.version))?;
    line("status", info.status.name().to_owned())?;
    line("outcome", info.outcome.as_ref().map(ToString::to_string).unwrap_or_default())?;
    line("steps", info.steps.to_string())?;
    line("turns", info.turns.to_string())?;
    line("digest", info.digest.clone().unwrap_or_default())?;
    line("tags", pairs(&info.tags))?;
    line(
        "fork of",
        info.fork_of
            .as_ref()
            .map(|fork| format!("{} at step {}", fork.run, fork.step))
            .unwrap_or_default(),
    )?;
    line(
        "depth",
        format!("{}{}", info.depth, if info.profile.sampled { ", sampled" } else { "" }),
    )?;
    let counts = [
        (run.catalog()?.signals().len() as u64, "signal"),
        (run.write_count(), "write"),
        (run.snapshot_count() as u64, "snapshot"),
        (run.symbols()?.len() as u64, "symbol"),
    ];
    let counts =
        counts.iter().filter(|(count, _)| *count > 0).map(|&(count, noun)| counted(count, noun));
    line("holds", counts.collect::<Vec<_>>().join(", "))?;
    line("events", pairs(run.event_counts()))?;
    let settings = pairs(run.settings()?.into_iter().filter(|(_, value)| !value.is_null()));
    let ellipsis = if settings.chars().count() > SETTINGS_CHARACTERS_MAX {
        "… (--json has all)"
    } else {
        ""
    };
    line("settings", format!("{settings:.SETTINGS_CHARACTERS_MAX$}{ellipsis}"))?;
    for (key, note) in &info.notes {
        line(key, note.clone())?;
    }
    // What has no bytes, or is a size, is only a fact about the program's folder.
    let is_listed =
        |key: &str, bytes| key == Recipe::PROGRAM || bytes > 0 && !key.starts_with("size:");
    for (key, file) in run.files().into_iter().filter(|(key, file)| is_listed(key, file.bytes)) {
        let withheld = if info.withheld { ", withheld" } else { "" };
        line(
            "sha256",
            format!("{}  {key} ({}{withheld})", file.sha256, counted(file.bytes, "byte")),
        )?;
    }
    Ok(text)
}

/// List the signals that a run stored
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tracedb signals original\n  tracedb signals original 'object*.parent' --changed"
)]
pub struct Signals {
    run: String,
    /// Only signals whose name, symbol or note fits; * stands for any text
    #[arg(value_name = "GLOB")]
    pattern: Option<String>,
    /// Only signals that have had more than one value
    #[arg(long)]
    changed: bool,
}

impl Signals {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let pattern = WildMatch::new_case_insensitive(self.pattern.as_deref().unwrap_or("*"));
        let mut signals = signal_summaries(&cx.run(&self.run)?)?;
        signals.retain(|signal| {
            let mut names = [&signal.name].into_iter().chain(&signal.symbol).chain(&signal.note);
            names.any(|name| pattern.matches(name)) && (signal.changes > 1 || !self.changed)
        });
        if cx.json {
            return print_json(&signals).map(|()| Exit::Fine);
        }
        with_stdout(|out| {
            let mut table = TextTable::new(out, &["signal", "type", "changes", "last", "about"]);
            for signal in signals {
                let label = signal
                    .last_label
                    .filter(|label| !label.is_empty())
                    .map(|label| format!(" ({label})"));
                let last = format!("{}{}", signal.last, label.unwrap_or_default());
                let about =
                    signal.symbol.into_iter().chain(signal.note).collect::<Vec<_>>().join(": ");
                table.row(&[
                    signal.name.into(),
                    signal.ty.name().into(),
                    signal.changes.into(),
                    last.into(),
                    about.into(),
                ])?;
            }
            Ok(table.finish().map(|()| Exit::Fine)?)
        })
    }
}

/// Print a run's inputs and output
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tracedb transcript original --from turn:10 --to turn:12\n  tracedb transcript original --raw > out.txt"
)]
pub struct Transcript {
    run: String,
    /// Exactly the bytes that the program wrote to standard output
    #[arg(long)]
    raw: bool,
    /// What it wrote to standard error instead
    #[arg(long)]
    stderr: bool,
    /// Start with the turn that holds this position
    #[arg(long, value_name = "POS")]
    from: Option<Position>,
    /// End with the turn that holds this position
    #[arg(long, value_name = "POS")]
    to: Option<Position>,
}

impl Transcript {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let run = cx.run(&self.run)?;
        let turn_of = |position: &Position| match position {
            Position::Turn(turn) => run.turn_end(Turn(*turn)).map(|_| *turn),
            Position::End => Ok(run.info().turns),
            _ => Ok(run.turn_at(run.step_of(position)?)?.0),
        };
        let turns = self.from.as_ref().map_or(Ok(0), turn_of)?
            ..=turn_of(&self.to.unwrap_or(Position::End))?;
        if cx.json && !self.raw && !self.stderr {
            let listed = tracedb_query::turns(&run, Turn(*turns.start()))?.take(turns.count());
            return print_json(&listed.collect::<Result<Vec<_>, _>>()?).map(|()| Exit::Fine);
        }
        let kinds = if self.stderr {
            vec![kinds::STDERR]
        } else if self.raw {
            vec![kinds::OUTPUT]
        } else {
            vec![kinds::OUTPUT, kinds::INPUT, kinds::PREAMBLE]
        };
        let first_step =
            turns.start().checked_sub(1).map_or(Ok(Step::ZERO), |turn| run.turn_end(Turn(turn)))?;
        // A machine that puts out values reads them too, and would mix the two up.
        let input_mark = if run.info().profile.outputs_values { "< " } else { "" };
        let is_line_ended = with_stdout(|out| {
            let mut is_line_ended = true;
            for event in events_in_order(&run, kinds, first_step)? {
                let (kind, event) = event?;
                if event.turn > Turn(*turns.end()) {
                    break;
                } else if event.turn < Turn(*turns.start())
                    || event.payload.is_empty() && kind == kinds::OUTPUT
                {
                    continue;
                } else if self.raw {
                    out.write_all(&event.payload)?;
                    continue;
                }
                let text = String::from_utf8_lossy(&event.payload).replace("\r\n", "\n");
                let is_input = ![kinds::OUTPUT, kinds::STDERR].contains(&kind);
                let text = if is_input { format!("{input_mark}{text}\n") } else { text };
                out.write_all(printable(&text).as_bytes())?;
                is_line_ended = text.ends_with('\n');
            }
            Ok(is_line_ended)
        })?;
        if !is_line_ended {
            print_text("")?;
        }
        Ok(Exit::Fine)
    }
}
