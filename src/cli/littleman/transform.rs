//! `tracedb littleman transform`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use tracedb_littleman::{Grid, Transform, Transformed};

use super::flags::{read_program, read_stdin};
use crate::cli::output::{note, print_json, print_text, with_stdout, write_file};
use crate::cli::{Context, Exit};

/// Turn or mirror a program: its walls, pipes and arrows
#[derive(clap::Args)]
pub struct Args {
    /// flip-x (flip-h), flip-y (flip-v), rot90 (rot90cw), rot180, rot270 (rot90ccw), transpose or
    /// anti-transpose
    kind: Transform,
    /// The program [default: standard input]
    #[arg(value_name = "IN")]
    input: Option<PathBuf>,
    /// Where the result goes [default: standard output]
    #[arg(value_name = "OUT")]
    output: Option<PathBuf>,
    /// Also turn - and | inside rooms, where they are instructions
    #[arg(long)]
    raw: bool,
}

impl Args {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let file = |path: Option<PathBuf>| path.filter(|path| *path != *"-");
        let grid = match file(self.input) {
            Some(path) => read_program(&path)?.1,
            None => Grid::read(&read_stdin()?)?,
        };
        let Transformed { text, warnings } = self.kind.apply(&grid, self.raw)?;
        match file(self.output) {
            Some(path) => write_file(&path, &text)?,
            None if cx.json => {}
            None if std::io::stdout().is_terminal() => print_text(&text)?,
            None => with_stdout(|out| Ok(out.write_all(text.as_bytes())?))?,
        }
        if cx.json {
            print_json(&json!({"program": text, "warnings": warnings}))?;
        } else {
            warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
        }
        Ok(Exit::Fine)
    }
}
