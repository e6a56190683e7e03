//! Commands that ask about one run's past: `get`, `history`, `why`, `frame` and `search`.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;
use tracedb_model::{Position, Value};
use tracedb_query::sql::TextTable;
use tracedb_query::{Subject, png_bytes};
use tracedb_replayer::Clue;

use super::output::{counted, note, print_json, with_stdout, write_file};
use super::{Context, Exit};

/// Print a signal's value at a position
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tracedb get original score --at turn:200\n  tracedb get original 'u16[0x23AE]' --at 150000"
)]
pub struct Get {
    run: String,
    /// A signal, a symbol, or an expression of the run's machine
    signal: String,
    /// A step, turn:K, EVENT:K or end
    #[arg(long, value_name = "POS", default_value = "end")]
    at: Position,
}

impl Get {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let run = cx.run(&self.run)?;
        let value = cx.query.value(&run, &self.signal, &self.at)?;
        let stored = Subject::find(&run, &self.signal)?.stored;
        let label = stored
            .and_then(|id| run.catalog().ok()?.label(id, &value))
            .filter(|label| !label.is_empty());
        if cx.json {
            let step = Value::from(run.step_of(&self.at)?);
            print_json(
                &json!({ "run": self.run, "signal": self.signal, "step": step, "value": value, "label": label }),
            )?;
        } else {
            // A script gets the bare value, and a person the name beside it.
            match label.filter(|_| std::io::stdout().is_terminal()) {
                Some(label) => cx.print(&(), format_args!("{value} ({label})"))?,
                None => cx.print(&(), &value)?,
            }
        }
        Ok(Exit::Fine)
    }
}

/// List each change of a signal
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracedb history original location --from turn:10 --to turn:20")]
pub struct History {
    run: String,
    /// A signal, a symbol, or an expression of the run's machine
    signal: String,
    /// The first step to list
    #[arg(long, value_name = "POS", default_value = "0")]
    from: Position,
    /// The last step to list
    #[arg(long, value_name = "POS", default_value = "end")]
    to: Position,
}

impl History {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let run = cx.run(&self.run)?;
        let (first, last) = (run.step_of(&self.from)?, run.step_of(&self.to)?);
        ensure!(first <= last, "--from is step {first}, which is after --to, step {last}");
        let (subject, catalog, mut turn_ends) =
            (Subject::find(&run, &self.signal)?, run.catalog()?, run.turn_ends());
        if subject.stored.is_some() && run.info().profile.sampled {
            note(
                "this run is sampled, so these are the changes from sample to sample; `tracedb deepen` stores every step",
            );
        }
        let label = |value: &Value| subject.stored.and_then(|id| catalog.label(id, value));
        let mut for_each_change =
            |visit: &mut dyn FnMut(u64, u64, Value) -> tracedb_model::Result<()>| {
                cx.query.history(&run, &self.signal, first..=last, &mut |step, value| {
                    visit(step.0, turn_ends.count_before(step)?, value).map(ControlFlow::Continue)
                })
            };
        with_stdout(|out| {
            if cx.json {
                let mut opening = "[";
                for_each_change(&mut |step, turn, value| {
                    let change = json!({ "step": Value::from(step), "turn": turn, "value": value, "label": label(&value) });
                    let written = write!(out, "{}\n{change}", std::mem::replace(&mut opening, ","));
                    written.map_err(|cause| tracedb_model::Error::io("standard output", cause))
                })?;
                writeln!(out, "{}", if opening == "[" { "[]" } else { "\n]" })?;
            } else {
                let mut table = TextTable::new(out, &["step", "turn", "value"]);
                for_each_change(&mut |step, turn, value| {
                    table.row(&[step.into(), turn.into(), subject.describe(&run, &value)?.into()])
                })?;
                table.finish()?;
            }
            Ok(Exit::Fine)
        })
    }
}

/// Name the write that gave a signal its value
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracedb why remake score --at turn:14")]
pub struct Why {
    run: String,
    /// A signal, a symbol, or an expression of the run's machine
    signal: String,
    /// A step, turn:K, EVENT:K or end
    #[arg(long, value_name = "POS", default_value = "end")]
    at: Position,
}

impl Why {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let cause = cx.replayer.why(&cx.query, &cx.run(&self.run)?, &self.signal, &self.at)?;
        cx.print(&cause, &cause).map(|()| Exit::Fine)
    }
}

/// Write the screen at a position
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tracedb frame game --at frame:3 -o shot.png\n  tracedb frame game --at end --raw | sha256sum"
)]
#[command(group(clap::ArgGroup::new("form").required(true).multiple(true).args(["output", "raw"])))]
pub struct Frame {
    run: String,
    /// A step, turn:K, EVENT:K or end
    #[arg(long, value_name = "POS", default_value = "end")]
    at: Position,
    /// The file to write: a PNG, unless --raw is given
    #[arg(short, long, value_name = "FILE.png")]
    output: Option<PathBuf>,
    /// One colour index a pixel, or for text a character and an attribute byte a cell
    #[arg(long)]
    raw: bool,
}

impl Frame {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let frame = cx.query.frame(&cx.run(&self.run)?, &self.at)?;
        let bytes = if self.raw { frame.raw().to_vec() } else { png_bytes(&frame)? };
        match &self.output {
            None => with_stdout(|out| Ok(out.write_all(&bytes)?))?,
            Some(path) => {
                write_file(path, bytes)?;
                let written = json!({ "file": path, "width": frame.width, "height": frame.height });
                cx.print(
                    &written,
                    format_args!("{}: {} x {}", path.display(), frame.width, frame.height),
                )?;
            }
        }
        Ok(Exit::Fine)
    }
}

/// Find where a program keeps a value, from what it was at some positions
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tracedb search game frame:1=25000 frame:2=22800\n  tracedb search game turn:3=any turn:4=fell turn:5=same --type u8"
)]
pub struct Search {
    run: String,
    /// The value there, or how it compares with the clue before: changed, same, rose, fell or any
    #[arg(value_name = "POS=VALUE", required = true)]
    clues: Vec<Clue>,
    /// The types to try, such as u16 or mbf32 [default: those that can hold the values]
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,
    /// How many places to list
    #[arg(long, value_name = "N", default_value_t = 40)]
    limit: usize,
}

impl Search {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        ensure!(cx.query.replays(), "memory is not stored, so a search needs a replay");
        let run = cx.run(&self.run)?;
        let search = cx.replayer.search(&run, &self.clues, &self.types)?;
        let (count, found) = (search.count(), search.found(self.limit));
        if cx.json {
            print_json(&json!({ "count": count, "found": found }))?;
        } else {
            let positions = self.clues.iter().map(|clue| clue.at.to_string());
            let columns: Vec<String> = ["place".to_owned()]
                .into_iter()
                .chain(positions)
                .chain(["symbol".to_owned()])
                .collect();
            with_stdout(|out| {
                let mut table = TextTable::new(out, &columns);
                for place in found {
                    let symbol = run.symbols()?.name_at(place.address).unwrap_or_default();
                    table.row(
                        &[vec![place.expression.into()], place.values, vec![symbol.into()]]
                            .concat(),
                    )?;
                }
                Ok(table.finish()?)
            })?;
            let advice = if count > self.limit { ": add a clue to narrow them" } else { "" };
            note(format_args!("found {}{advice}", counted(count as u64, "place")));
        }
        Ok(Exit::fine_if(count > 0))
    }
}
