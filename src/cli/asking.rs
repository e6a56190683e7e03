//! Commands that ask about one run's past: `get`, `history`, `why`, `trace`, `frame`, `dump`, `movie`,
//! `sound` and `search`.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tracedb_engine::render::TextTable;
use tracedb_engine::request::{Dump, Frame, Get, History, Movie, Search, Sound, Trace, Why};
use tracedb_model::{Error, Result, Value, counted};

use super::output::{note, print_bytes, print_json, print_json_list, with_stdout};
use super::{Context, Exit};

/// An answer whose bytes went to a file.
#[derive(Serialize)]
pub struct Written<'a, T> {
    #[serde(flatten)]
    pub answer: &'a T,
    pub file: String,
}

impl<'a, T> Written<'a, T> {
    pub fn to(file: &Path, answer: &'a T) -> Self {
        Self { answer, file: file.to_string_lossy().into_owned() }
    }
}

pub fn get(cx: &Context, request: Get) -> Result<Exit> {
    let reading = cx.call(request)?;
    match &reading.label {
        // A script gets the bare value, and a person the name beside it.
        Some(label) if std::io::stdout().is_terminal() => {
            cx.print(&reading, format_args!("{} ({label})", reading.value))?;
        }
        _ => cx.print(&reading, &reading.value)?,
    }
    Ok(Exit::Fine)
}

pub fn history(cx: &Context, mut request: History) -> Result<Exit> {
    if cx.json {
        print_json_list(|visit| cx.each(request, visit))?;
        return Ok(Exit::Fine);
    }
    request.with_text = true;
    with_stdout(|out| {
        let mut table = TextTable::new(out, &["step", "turn", "value"]);
        cx.each(request, &mut |change| {
            let text = change.text.unwrap_or_default();
            table.row(&[change.step.into(), change.turn.0.into(), text.into()])?;
            Ok(ControlFlow::Continue(()))
        })?;
        table.finish()
    })?;
    Ok(Exit::Fine)
}

pub fn why(cx: &Context, request: Why) -> Result<Exit> {
    let cause = cx.call(request)?;
    cx.print(&cause, &cause)?;
    Ok(Exit::Fine)
}

pub fn trace(cx: &Context, request: Trace) -> Result<Exit> {
    if cx.json {
        print_json_list(|visit| cx.each(request, visit))?;
        return Ok(Exit::Fine);
    }
    with_stdout(|out| {
        let mut table =
            TextTable::new(out, &["step", "place", "routine", "instruction", "changes"]);
        cx.each(request, &mut |traced| {
            let mut changes: Vec<String> = traced.changes.iter().map(ToString::to_string).collect();
            if traced.changes_left_out > 0 {
                changes.push(format!("and {} more", traced.changes_left_out));
            }
            let ran = traced.instruction;
            let texts =
                [ran.place, ran.routine.unwrap_or_default(), ran.instruction, changes.join(" ")];
            let row: Vec<Value> =
                [traced.step.into()].into_iter().chain(texts.map(Value::from)).collect();
            table.row(&row)?;
            Ok(ControlFlow::Continue(()))
        })?;
        table.finish()
    })?;
    Ok(Exit::Fine)
}

/// Write the screen at a position
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracedb frame game --at frame:3 -o shot.png
  tracedb frame game --at end --raw | sha256sum")]
#[command(group(clap::ArgGroup::new("form").required(true).multiple(true).args(["output", "raw"])))]
pub struct FrameArgs {
    #[command(flatten)]
    request: Frame,
    /// The file to write: a PNG, unless --raw is given
    #[arg(short, long, value_name = "FILE.png")]
    output: Option<PathBuf>,
    /// One colour index a pixel, or for text a character and an attribute byte a cell
    #[arg(long)]
    raw: bool,
}

pub fn frame(cx: &Context, args: FrameArgs) -> Result<Exit> {
    let screen = cx.call(args.request)?;
    let bytes = if args.raw { screen.frame.raw().to_vec() } else { screen.png()? };
    match &args.output {
        None => print_bytes(&bytes)?,
        Some(path) => {
            cx.engine.write_file(path, bytes)?;
            let text = format!("{}: {} x {}", path.display(), screen.width, screen.height);
            cx.print(&Written::to(path, &screen), text)?;
        }
    }
    Ok(Exit::Fine)
}

/// Write the raw bytes of a region of memory
#[derive(clap::Args)]
#[command(after_help = "\
With --json and no -o, it only describes the region, and names the others.
Examples:
  tracedb dump game --at turn:3 -o memory.bin
  tracedb dump game --at end | xxd | less")]
pub struct DumpArgs {
    #[command(flatten)]
    request: Dump,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn dump(cx: &Context, args: DumpArgs) -> Result<Exit> {
    let dumped = cx.call(args.request)?;
    match &args.output {
        Some(path) => {
            cx.engine.write_file(path, &dumped.bytes)?;
            let size = counted(dumped.size, "byte");
            let text = format!(
                "{}: {size} of `{}`, from address {:#x}",
                path.display(),
                dumped.region,
                dumped.address.0
            );
            cx.print(&Written::to(path, &dumped), text)?;
        }
        None if cx.json => print_json(&dumped)?,
        // A program's memory could drive the terminal.
        None if std::io::stdout().is_terminal() => {
            return Err(Error::invalid("a dump is binary: give -o FILE, or a pipe"));
        }
        None => print_bytes(&dumped.bytes)?,
    }
    Ok(Exit::Fine)
}

/// Write the keys that were held at each tick of a run, or of another tool's movie, as a movie
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tracedb movie played -o level-1.movie\n  tracedb movie any.bk2"
)]
pub struct MovieArgs {
    #[command(flatten)]
    request: Movie,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE.movie")]
    output: Option<PathBuf>,
}

pub fn movie(cx: &Context, args: MovieArgs) -> Result<Exit> {
    let made = cx.call(args.request)?;
    match &args.output {
        Some(path) => {
            cx.engine.write_file(path, &made.movie)?;
            let ticks = counted(made.ticks, "tick");
            let text = format!("{}: {ticks}, {}", path.display(), counted(made.changes, "change"));
            cx.print(&Written::to(path, &made), text)?;
        }
        None => cx.print(&made, &made.movie)?,
    }
    Ok(Exit::Fine)
}

pub fn sound(cx: &Context, request: Sound) -> Result<Exit> {
    let path = request.output.clone();
    let sounded = cx.call(request)?;
    let text = format!(
        "{}: {:.2} seconds; the run has {} tones or samples, and {} to the OPL",
        path.display(),
        sounded.seconds,
        if sounded.peak == 0 { "no" } else { "some" },
        counted(sounded.opl_writes, "write"),
    );
    cx.print(&Written::to(&path, &sounded), text)?;
    Ok(Exit::Fine)
}

pub fn search(cx: &Context, request: Search) -> Result<Exit> {
    let mut columns = vec!["place".to_owned()];
    for clue in &request.clues {
        columns.push(clue.split('=').next().unwrap_or_default().trim().to_owned());
    }
    columns.push("symbol".to_owned());
    let places = cx.call(request)?;
    let count = places.count + places.registers.len();
    let exit = Exit::fine_if(count > 0);
    if cx.json {
        print_json(&places)?;
        return Ok(exit);
    }
    let advice = if places.count > places.found.len() { ": add a clue to narrow them" } else { "" };
    with_stdout(|out| {
        let mut table = TextTable::new(out, &columns);
        for place in places.found {
            let mut row = vec![place.expression.into()];
            row.extend(place.values);
            row.push(place.symbol.unwrap_or_default().into());
            table.row(&row)?;
        }
        for register in places.registers {
            let mut row = vec![register.expression.into()];
            row.extend(register.values);
            row.push("".into());
            table.row(&row)?;
        }
        table.finish()
    })?;
    note(format_args!("found {}{advice}", counted(count, "place")));
    Ok(exit)
}
