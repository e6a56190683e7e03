//! Results go to standard output; progress and advice to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
pub use tracedb_model::counted;
use tracedb_model::{Trace, printable};
use tracedb_recorder::Monitor;
use tracedb_store::Store;

/// What a shell reports for a command whose reader went away.
const PIPE_CLOSED: i32 = 141;
/// Work that ends sooner than this shows no bar.
const PROGRESS_DELAY: std::time::Duration = std::time::Duration::from_millis(300);

/// Standard output. When its reader goes away, as `head` does, the process ends without a word.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).inspect_err(exit_if_closed)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().inspect_err(exit_if_closed)
    }
}

fn exit_if_closed(error: &io::Error) {
    if error.kind() == io::ErrorKind::BrokenPipe {
        std::process::exit(PIPE_CLOSED);
    }
}

/// Lends buffered standard output, and flushes it.
pub fn with_stdout<T>(write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>) -> Result<T> {
    let mut out = BufWriter::with_capacity(1 << 16, Stdout);
    let written = write(&mut out)?;
    out.flush().context("standard output")?;
    Ok(written)
}

pub fn print_json(result: &impl Serialize) -> Result<()> {
    with_stdout(|out| {
        serde_json::to_writer_pretty(&mut *out, result)?;
        Ok(writeln!(out)?)
    })
}

/// Prints text, with one newline at its end and its control characters spelled out.
pub fn print_text(text: impl Display) -> Result<()> {
    let text = text.to_string();
    with_stdout(|out| Ok(writeln!(out, "{}", printable(text.strip_suffix('\n').unwrap_or(&text)))?))
}

/// A line on standard error.
pub fn note(text: impl Display) {
    // With standard error gone there is no one left to tell.
    drop(writeln!(io::stderr(), "{}", printable(&text.to_string())));
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    /// More than any program, symbol file or rules file; a device that never ends stops here.
    const FILE_BYTES_MAX: u64 = 128 << 20;
    let read = || {
        let mut bytes = Vec::new();
        io::Read::read_to_end(
            &mut io::Read::take(std::fs::File::open(path)?, FILE_BYTES_MAX + 1),
            &mut bytes,
        )?;
        anyhow::ensure!(
            bytes.len() as u64 <= FILE_BYTES_MAX,
            "the limit is {} MB",
            FILE_BYTES_MAX >> 20
        );
        Ok(bytes)
    };
    read().with_context(|| path.display().to_string())
}

/// Makes or empties a file for a result, unless it is a store.
pub fn create_file(path: &Path) -> Result<std::fs::File> {
    anyhow::ensure!(
        !Store::is_at(path),
        "{} is a store: give the result another name",
        path.display()
    );
    std::fs::File::create(path).with_context(|| path.display().to_string())
}

pub fn write_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    create_file(path)?.write_all(bytes.as_ref()).with_context(|| path.display().to_string())
}

/// Follows the steps of long work on a terminal, and lets Ctrl-C stop it.
pub struct Progress {
    on_trace: Box<dyn Fn(&Trace) + Sync>,
    interrupt: &'static AtomicBool,
}

impl Progress {
    pub fn new(
        doing: &'static str,
        total: Option<u64>,
        is_hidden: bool,
        interrupt: &'static AtomicBool,
    ) -> Self {
        let template = match total {
            Some(_) => "{msg} {wide_bar} step {human_pos} of {human_len}, {eta} left",
            None => "{spinner} {msg} step {human_pos}, {elapsed}",
        };
        let bar = if is_hidden {
            ProgressBar::hidden()
        } else {
            ProgressBar::new(total.unwrap_or(u64::MAX))
        };
        let style = ProgressStyle::with_template(template).expect("a valid template");
        let bar = bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
        let on_trace = move |trace: &Trace| {
            if !bar.is_hidden() && bar.elapsed() > PROGRESS_DELAY {
                bar.set_position(trace.step.0);
            }
        };
        Self { on_trace: Box::new(on_trace), interrupt }
    }

    pub fn monitor(&self) -> Monitor<'_> {
        Monitor { interrupt: Some(self.interrupt), on_trace: Some(&*self.on_trace) }
    }
}
