//! `tracedb sql`.

use std::io::{BufWriter, IsTerminal, Write, read_to_string};
use std::path::PathBuf;

use tracedb_engine::request::{Sql, TableFormat};
use tracedb_model::{Error, Result, text_reader};

use super::output::with_stdout;
use super::{Context, Exit};

/// Query the runs in read-only SQLite
#[derive(clap::Args)]
#[command(after_help = "\
Tables:
  runs, signals, changes(run, signal, step, value), events(run, step, turn, kind, data),
  turns(run, turn, step, input, output), ticks(run, tick, step, keys),
  writes(run, step, address, old, new, pc), steps(run, step, pc, instruction),
  calls(run, step, return_step, routine, caller)
Functions:
  value_at(run, signal, position), history(run, signal), diff(left, right),
  address_of(run, signal), routine_of(run, pc)
Examples:
  tracedb sql \"select step, value from changes where run = 'original' and signal = 'score'\"
  tracedb sql \"select * from diff('original', 'remake')\" --format csv")]
pub struct SqlArgs {
    /// One SELECT, or - to read it from standard input
    #[arg(allow_hyphen_values = true, value_name = "QUERY")]
    statement: String,
    /// table, csv, json, arrow or parquet
    #[arg(long, value_name = "F")]
    format: Option<TableFormat>,
    /// Write the result to a file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl SqlArgs {
    fn format(&self, cx: &Context) -> TableFormat {
        let by_extension = || self.output.as_ref()?.extension()?.to_str()?.parse().ok();
        match self.format {
            Some(format) => format,
            None if cx.json => TableFormat::Json,
            None => by_extension().unwrap_or_default(),
        }
    }
}

/// A terminal, on which rows must not run into the bar of progress.
struct Terminal<W, F> {
    out: W,
    clear_bar: F,
}

impl<W: Write, F: Fn()> Write for Terminal<W, F> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        (self.clear_bar)();
        self.out.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.out.flush()
    }
}

pub fn sql(cx: &Context, args: SqlArgs) -> Result<Exit> {
    let exit = write_rows(cx, args);
    cx.bar_clearer()();
    exit
}

fn write_rows(cx: &Context, args: SqlArgs) -> Result<Exit> {
    let format = args.format(cx);
    let request = Sql::new(match args.statement.as_str() {
        "-" => read_to_string(text_reader(std::io::stdin()))
            .map_err(|cause| Error::io("standard input", cause))?,
        _ => args.statement,
    });
    if let Some(path) = &args.output {
        let create = || cx.engine.create_file(path).map(BufWriter::new);
        let mut file = request.write(&cx.engine, &cx.control, format, create)?;
        file.flush().map_err(|cause| Error::io(path.display(), cause))?;
        return Ok(Exit::Fine);
    }
    let is_binary = matches!(format, TableFormat::Arrow | TableFormat::Parquet);
    if is_binary && std::io::stdout().is_terminal() {
        return Err(Error::invalid("that format is binary: give -o FILE, or a pipe"));
    }
    with_stdout(|out| {
        if std::io::stdout().is_terminal() {
            let terminal = Terminal { out, clear_bar: cx.bar_clearer() };
            return request.write(&cx.engine, &cx.control, format, || Ok(terminal)).map(drop);
        }
        request.write(&cx.engine, &cx.control, format, || Ok(out)).map(drop)
    })?;
    Ok(Exit::Fine)
}
