//! One comparison for each category. Each gives its differences in order, a window at a time.

pub mod dialogue;
pub mod ending;
pub mod events;
mod fields;
mod passages;
pub mod signals;
pub mod writes;

use tracedb_model::{Result, Value};

use super::align::{Aligner, Moment, Window};
use super::{Both, Category, Compared, Difference};

/// A difference on its way to the reader.
#[derive(Debug)]
pub struct Found {
    pub at: Moment,
    /// Whether it lies between the moment before and `at`.
    pub is_early: bool,
    /// The last moment that it lasts to.
    pub last: Moment,
    /// A difference that goes on from the window before is not new.
    pub is_new: bool,
    /// The index of an `accept` rule.
    pub accepted_by: Option<usize>,
    pub body: Body,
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
    pub fn new(at: Moment, is_early: bool, difference: Difference) -> Self {
        let body = Body::Other(Box::new(difference));
        Self { at, is_early, last: at, is_new: true, accepted_by: None, body }
    }

    pub fn category(&self) -> Category {
        match &self.body {
            Body::Signal { .. } => Category::Signal,
            Body::Other(difference) => difference.category,
        }
    }

    /// Differences are given in the order of this.
    pub fn order(&self) -> (u64, bool, Category) {
        (self.at.place, !self.is_early, self.category())
    }
}

pub trait Source<'a> {
    /// The next difference in the window, if there is one.
    fn next(&mut self, window: &Window, aligner: &mut Aligner<'a>) -> Result<Option<Found>>;

    /// The next difference after the last window.
    fn next_at_end(&mut self, _aligner: &mut Aligner<'a>) -> Result<Option<Found>> {
        Ok(None)
    }

    /// Adds what was compared, which may have gone beyond the moment that the reader stopped at.
    fn count(
        &mut self,
        stop: Option<Moment>,
        aligner: &mut Aligner<'a>,
        to: &mut Compared,
    ) -> Result<()>;

    /// The category of which one run has more than was compared.
    fn left_over(&self) -> Option<Category> {
        None
    }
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
pub fn show(value: &Value) -> String {
    match value {
        Value::Text(text) => format!("{:?}", brief(text)),
        Value::Float(float) if float.is_nan() => format!("NaN ({:#x})", float.to_bits()),
        other => other.to_string(),
    }
}
