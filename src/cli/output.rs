//! Results go to standard output; progress and advice to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;

use serde::Serialize;
use tracedb_model::{Error, Result, printable};

/// What a shell reports for a command whose reader went away.
const PIPE_CLOSED: i32 = 141;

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

pub fn unwritten(cause: impl Display) -> Error {
    Error::io("standard output", cause)
}

/// Lends buffered standard output, and flushes it.
pub fn with_stdout<T>(write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>) -> Result<T> {
    let mut out = BufWriter::with_capacity(1 << 16, Stdout);
    let written = write(&mut out)?;
    out.flush().map_err(unwritten)?;
    Ok(written)
}

pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    with_stdout(|out| out.write_all(bytes).map_err(unwritten))
}

pub fn print_json(answer: &impl Serialize) -> Result<()> {
    with_stdout(|out| {
        serde_json::to_writer_pretty(&mut *out, answer).map_err(unwritten)?;
        writeln!(out).map_err(unwritten)
    })
}

/// Prints the items that `produce` gives as a JSON list, one to a line, as they come.
pub fn print_json_list<T: Serialize>(
    produce: impl FnOnce(&mut dyn FnMut(T) -> Result<ControlFlow<()>>) -> Result<()>,
) -> Result<()> {
    with_stdout(|out| {
        let mut is_empty = true;
        produce(&mut |item| {
            out.write_all(if is_empty { b"[\n" } else { b",\n" }).map_err(unwritten)?;
            is_empty = false;
            serde_json::to_writer(&mut *out, &item).map_err(unwritten)?;
            Ok(ControlFlow::Continue(()))
        })?;
        writeln!(out, "{}", if is_empty { "[]" } else { "\n]" }).map_err(unwritten)
    })
}

/// Prints text, with one newline at its end and its control characters spelled out.
pub fn print_text(text: impl Display) -> Result<()> {
    let text = text.to_string();
    let text = printable(text.strip_suffix('\n').unwrap_or(&text));
    with_stdout(|out| writeln!(out, "{text}").map_err(unwritten))
}

/// Shows what a running program prints.
pub fn echo(bytes: &[u8]) {
    // The run matters more than its echo.
    drop(Stdout.write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes()));
    drop(Stdout.flush());
}

/// A line on standard error.
pub fn note(text: impl Display) {
    // With standard error gone there is no one left to tell.
    drop(writeln!(io::stderr(), "{}", printable(&text.to_string())));
}
