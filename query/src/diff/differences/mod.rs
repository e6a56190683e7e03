//! The third stage: all that differs in the aligned windows, in one order.
//!
//! Each category has a source of its own, which gives its differences a window at a time and at
//! last accounts for what it read: `signals`, `dialogue` (with `reply` and `passages`), `events`
//! (with `seen`, `fields` and `wording`), `memory`, `writes`, `files` and `ending`. `stream` merges them,
//! `accept` applies the rules that accept a difference, and `describer` spells one out.

mod accept;
pub mod describer;
mod dialogue;
pub mod ending;
mod events;
mod fields;
mod files;
mod memory;
mod passages;
mod reply;
mod seen;
mod signals;
mod stream;
mod wording;
mod writes;

use std::collections::BTreeSet;

use tracedb_model::{Result, Value};

pub use self::accept::mirror_key;
pub use self::stream::Differences;
pub use self::writes::differing_bytes;
use super::alignment::clock::Clocks;
use super::alignment::window::{Moment, Window};
use super::alignment::windows::Reach;
use super::ledger::{Ledger, Why};
use super::{Both, Category, Compared, Difference};

/// A difference on its way to the reader.
#[derive(Debug)]
pub struct Found {
    pub at: Moment,
    /// Whether it lies between the moment before and `at`.
    pub is_early: bool,
    /// The last moment that it lasts to.
    pub last: Moment,
    /// Whether it lies beyond all moments that had been lined up when it was found.
    pub is_beyond: bool,
    /// A difference that goes on from the window before is not new.
    pub is_new: bool,
    /// The index of an `accept` rule.
    pub accepted_by: Option<usize>,
    pub body: Body,
    /// Further differences between the same two events. The next is told if this one is accepted.
    behind: Vec<Difference>,
}

#[derive(Debug)]
pub enum Body {
    /// These come in millions, so they are spelled out only on request.
    Signal {
        pair: usize,
        values: Both<Value>,
    },
    Other(Box<Difference>),
}

impl Found {
    fn new(at: Moment, is_early: bool, difference: Difference) -> Self {
        Self { is_early, ..Self::of(at, Body::Other(Box::new(difference))) }
    }

    fn of(at: Moment, body: Body) -> Self {
        Self {
            at,
            is_early: false,
            last: at,
            is_beyond: false,
            is_new: true,
            accepted_by: None,
            body,
            behind: Vec::new(),
        }
    }

    pub fn category(&self) -> Category {
        match &self.body {
            Body::Signal { .. } => Category::Signal,
            Body::Other(difference) => difference.category,
        }
    }

    /// Differences are given in the order of this.
    fn order(&self) -> (u64, bool, Category) {
        (self.at.place, !self.is_early, self.category())
    }
}

/// Where the reader of the differences left off.
#[derive(Clone, Copy)]
struct Halt {
    reach: Reach,
    /// The moment that it stopped at, unless it read to the end. A source may have gone beyond.
    stop: Option<Moment>,
}

impl Halt {
    /// Why the rest was not read.
    fn why(&self) -> Why {
        match self.stop {
            Some(_) => Why::AfterFirstDifference,
            None if self.reach.is_tail_unsampled => Why::UnsampledEnd,
            None => Why::AfterOtherEnd,
        }
    }

    /// How many moments were compared.
    fn places(&self) -> u64 {
        self.reach.end.place.min(self.stop.map_or(u64::MAX, |stop| stop.place + 1))
    }
}

/// What the sources have read, in sum.
#[derive(Default)]
pub struct Totals {
    pub compared: Compared,
    pub ledger: Ledger,
    /// How many steps each run has, on the common clock.
    pub steps: Both<u64>,
    /// The pairs, in order, that were unknown on both sides at every moment.
    pub never_known: Vec<usize>,
    /// As `KIND.FIELD`: those that the other run never has.
    pub lone_fields: Both<BTreeSet<String>>,
    /// Whether some draw had its value on one side alone.
    pub lacks_draw_values: bool,
    /// The categories of which one run has more than was compared.
    pub left_over: Vec<Category>,
}

trait Source<'a> {
    /// The next difference in the window, if there is one.
    fn next(&mut self, window: &Window, clocks: &mut Clocks<'a>) -> Result<Option<Found>>;

    /// The next difference after the last window.
    fn next_at_end(&mut self, _reach: Reach, _clocks: &mut Clocks<'a>) -> Result<Option<Found>> {
        Ok(None)
    }

    /// Accounts for all that the runs hold of its category.
    fn sum_up(&mut self, halt: Halt, clocks: &mut Clocks<'a>, totals: &mut Totals) -> Result<()>;
}

/// Bytes as text, with what is no UTF-8 spelled out, so that different bytes never look alike.
pub fn spell(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// The start of a text that may be long, for a summary or a key.
pub fn brief(text: &str) -> String {
    const CHARACTERS_MAX: usize = 120;
    match text.char_indices().nth(CHARACTERS_MAX) {
        Some((at, _)) => format!("{}…", &text[..at]),
        None => text.to_owned(),
    }
}

/// A value in a summary.
fn show(value: &Value) -> String {
    match value {
        Value::Text(text) => format!("{:?}", brief(text)),
        Value::Float(float) if float.is_nan() => format!("NaN ({:#x})", float.to_bits()),
        other => other.to_string(),
    }
}
