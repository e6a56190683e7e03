//! The lines that a recording is given: a file's, or those that a person types.

use std::io::{BufReader, IsTerminal};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use anyhow::Result;
use tracedb_model::{Input, InputSource, text_reader};
use tracedb_recorder::Lines;

use crate::cli::Context;

const INTERRUPT_POLL: Duration = Duration::from_millis(50);

pub type LineSource = Box<dyn Iterator<Item = tracedb_model::Result<Vec<u8>>> + Send>;

/// Whether a person types the lines of `--input`, which is standard input if it is `-` or absent.
pub fn is_typed(cx: &Context, input: Option<&Path>) -> bool {
    is_stdin(input) && !cx.is_batch && std::io::stdin().is_terminal()
}

fn is_stdin(input: Option<&Path>) -> bool {
    input.is_none_or(|path| path == "-")
}

/// The lines of `--input`. Ctrl-C at the keyboard ends them, so the run is complete.
pub fn lines(cx: &Context, input: Option<&Path>) -> Result<LineSource> {
    match input {
        Some(path) if !is_stdin(input) => return Ok(Box::new(Lines::open(path)?)),
        _ if cx.is_batch => return Ok(Box::new(std::iter::empty())),
        _ => {}
    }
    let (is_typed, interrupt) = (is_typed(cx, input), cx.interrupt());
    let (sender, lines) = sync_channel(1024);
    // A read cannot be interrupted, so another thread waits in it.
    std::thread::spawn(move || {
        // Looking for a byte order mark would wait for three bytes, and a person may type two.
        let mut lines = match is_typed {
            true => Lines::new(BufReader::new(std::io::stdin()), "standard input"),
            false => Lines::new(BufReader::new(text_reader(std::io::stdin())), "standard input"),
        };
        lines.try_for_each(|line| sender.send(line))
    });
    Ok(Box::new(std::iter::from_fn(move || {
        loop {
            match lines.recv_timeout(INTERRUPT_POLL) {
                Err(RecvTimeoutError::Timeout) if !interrupt.load(Ordering::Relaxed) => {}
                Err(RecvTimeoutError::Timeout) if !is_typed => {
                    return Some(Err(tracedb_model::Error::interrupted()));
                }
                line => return line.ok(),
            }
        }
    })))
}

/// What a machine is given when it asks: the lines of `--preamble`, then those of `--input`.
pub fn asked(cx: &Context, preamble: Option<&Path>, input: Option<&Path>) -> Result<InputSource> {
    let preamble = preamble
        .map(Lines::open)
        .transpose()?
        .into_iter()
        .flatten()
        .map(|line| line.map(Input::Preamble));
    let inputs = preamble.chain(lines(cx, input)?.map(|line| line.map(Input::Line)));
    Ok(InputSource { inputs: Box::new(inputs), interactive: is_stdin(input) && !cx.is_batch })
}
