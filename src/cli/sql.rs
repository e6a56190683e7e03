//! `tracedb sql`.

use std::io::{BufWriter, IsTerminal, Write, read_to_string};
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use tracedb_model::text_reader;
use tracedb_query::sql::{Format, Limits, Sql};

use super::output::{create_file, note, with_stdout};
use super::{Context, Exit};

/// Query the runs in read-only SQLite
#[derive(clap::Args)]
#[command(after_help = "\
Tables:
  runs, signals, changes(run, signal, step, value), events(run, step, turn, kind, data),
  turns(run, turn, step, input, output), writes(run, step, address, old, new, pc)
Functions:
  value_at(run, signal, position), history(run, signal), diff(left, right)
Examples:
  tracedb sql \"select step, value from changes where run = 'original' and signal = 'score'\"
  tracedb sql \"select * from diff('original', 'remake')\" --format csv")]
pub struct Args {
    /// One SELECT, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// table, csv, json, arrow or parquet
    #[arg(long, value_name = "F")]
    format: Option<Format>,
    /// Write the result to a file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let query = match self.query.as_str() {
            "-" => read_to_string(text_reader(std::io::stdin())).context("standard input")?,
            _ => self.query,
        };
        let by_extension = || self.output.as_ref()?.extension()?.to_str()?.parse().ok();
        let format = self
            .format
            .or(cx.json.then_some(Format::Json))
            .or_else(by_extension)
            .unwrap_or_default();
        let sql = Sql::new(cx.store()?, &cx.query, Limits::default())?;
        // A wrong query must not cost the user the file that was there.
        sql.columns(&query)?;
        if let Some(path) = &self.output {
            let mut file = BufWriter::new(create_file(path)?);
            sql.write(&query, format, &mut file)?;
            file.flush().with_context(|| path.display().to_string())?;
        } else {
            let is_binary = matches!(format, Format::Arrow | Format::Parquet);
            ensure!(
                !is_binary || !std::io::stdout().is_terminal(),
                "that format is binary: give -o FILE, or a pipe"
            );
            with_stdout(|out| Ok(sql.write(&query, format, out)?))?;
        }
        sql.hint().inspect(|hint| note(format_args!("note: {hint}")));
        Ok(Exit::Fine)
    }
}
