//! A run's input, as it comes from the input log.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracedb_model::{Error, Input, Page, Result, Snapshot, paginate, state_bytes};

use crate::input_lines;

/// About ten million values.
const INPUT_BYTES_MAX: usize = 1 << 26;
/// State beyond this goes into pages, which snapshots can share.
const CORE_BYTES_MAX: usize = 4096;

/// A snapshot's core. Its pages are those of the input, and then the rest of the engine's state.
#[derive(Serialize, Deserialize)]
struct Core {
    is_closed: bool,
    text_page_count: usize,
    state_start: Vec<u8>,
}

/// An engine needs all of its input, with the `/` between rounds, before it takes a tick.
#[derive(Clone, Debug, Default)]
pub struct Tape {
    text: String,
    is_closed: bool,
    /// The pages of the last snapshot.
    text_pages: Vec<Page>,
    state_pages: Vec<Page>,
}

impl Tape {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the end of input has been given.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Takes any input but a poke. `values_read` have entered the program, and stay.
    pub fn give(&mut self, input: &Input, values_read: u64) -> Result<()> {
        match input {
            Input::Line(_) if self.is_closed => {
                return Err(Error::invalid("littleman takes no line after the end of its input"));
            }
            Input::Line(line) if self.text.len() + line.len() > INPUT_BYTES_MAX => {
                let limit = INPUT_BYTES_MAX >> 20;
                return Err(Error::limit(format!(
                    "the input is longer than the limit, {limit} MiB"
                )));
            }
            Input::Line(line) => self.text.extend([&String::from_utf8_lossy(line), "\n"]),
            Input::End => self.is_closed = true,
            Input::Reopen => {
                let mut wanted = values_read;
                let kept = input_lines(&self.text).take_while(|&word| {
                    let is_kept = wanted > 0;
                    wanted -= u64::from(is_kept && word != "/");
                    is_kept
                });
                self.text = kept.flat_map(|word| [word, "\n"]).collect();
                self.is_closed = false;
            }
            Input::Stop => {}
            Input::Preamble(_) => return Err(Error::invalid("littleman takes no preamble")),
            Input::Poke { .. } => return Err(Error::invalid("this engine takes no poke")),
        }
        self.text_pages.clear();
        Ok(())
    }

    /// A snapshot of the input and of an engine's `state`.
    pub fn snapshot(&mut self, state: &impl Serialize) -> Snapshot {
        if self.text_pages.is_empty() {
            self.text_pages = paginate(self.text.as_bytes(), &[]);
        }
        let state = state_bytes::encode(state);
        let (head, rest) = state.split_at(state.len().min(CORE_BYTES_MAX));
        self.state_pages = paginate(rest, &self.state_pages);
        Snapshot {
            core: state_bytes::encode(&Core {
                is_closed: self.is_closed,
                text_page_count: self.text_pages.len(),
                state_start: head.to_vec(),
            }),
            pages: self.text_pages.iter().chain(&self.state_pages).cloned().collect(),
            written: Vec::new(),
        }
    }

    /// The inverse of [`Tape::snapshot`].
    pub fn restore<T: DeserializeOwned>(snapshot: &Snapshot) -> Result<(Self, T)> {
        let Core { is_closed, text_page_count, state_start: mut state } =
            state_bytes::decode(&snapshot.core)?;
        let damaged = || Error::damaged("a snapshot's input cannot be read");
        let pages = snapshot.pages.to_vec();
        let (text_pages, state_pages) =
            pages.split_at_checked(text_page_count).ok_or_else(damaged)?;
        let text = String::from_utf8(text_pages.concat()).map_err(|_| damaged())?;
        state.extend(state_pages.concat());
        let tape = Self {
            text,
            is_closed,
            text_pages: text_pages.to_vec(),
            state_pages: state_pages.to_vec(),
        };
        Ok((tape, state_bytes::decode(&state)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shape_of_the_core_is_pinned() {
        tracedb_fuzzing::assert_shape::<Core>(include_str!("tape.shape"));
    }
}
