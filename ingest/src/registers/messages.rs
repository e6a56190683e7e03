//! Tells an emulator's own messages from its states, whole or damaged, and keeps them as events.

use std::collections::{BTreeMap, HashSet};

use tracedb_model::{Error, Result, counted};

use super::pieces::{ADDRESS, Piece};
use super::survey::Sample;
use super::words::{is_hex, upper_case};
use crate::writer::Writer;

const KIND: &str = "message";
/// With more messages than this for each line of a state, a file is no log of registers.
pub(super) const MESSAGES_PER_STATE_MAX: usize = 4;

/// What a line of a record is known by.
pub(super) struct Marks {
    /// The named numbers and the address that most such lines have, or else their columns.
    labels: HashSet<String>,
    /// The words that most have before the first of those, such as a logger's tag.
    opening: Vec<String>,
}

impl Marks {
    pub(super) fn of(samples: &[&Sample<'_>]) -> Self {
        let usual = |wanted: fn(&Piece) -> bool| -> HashSet<String> {
            let pieces = samples.iter().flat_map(|sample| &sample.pieces);
            let counts = tally(pieces.filter(|piece| wanted(piece)).map(|piece| &piece.label));
            let usual = counts.into_iter().filter(|&(_, count)| 2 * count > samples.len());
            usual.map(|(label, _)| label.clone()).collect()
        };
        let mut labels = usual(|it| it.is_named() && it.is_number() || it.label == ADDRESS);
        if labels.is_empty() {
            labels = usual(Piece::is_number);
        }
        let mut marks = Self { labels, opening: Vec::new() };
        let openings = samples.iter().filter_map(|it| marks.opening_of(it.text, &it.pieces));
        let commonest = tally(openings).into_iter().max_by_key(|&(_, count)| count);
        marks.opening = commonest.map(|(opening, _)| opening).unwrap_or_default();
        marks
    }

    pub(super) fn are_several(&self) -> bool {
        self.labels.len() > 1
    }

    pub(super) fn count_in(&self, pieces: &[Piece]) -> usize {
        pieces.iter().filter(|piece| self.labels.contains(&piece.label)).count()
    }

    /// Whether a line has most of the marks, or starts as a state or a scrap of one does.
    pub(super) fn are_on(&self, line: &[u8], pieces: &[Piece]) -> bool {
        let count = self.count_in(pieces);
        count > 1 && 2 * count > self.labels.len()
            || self.opening_of(line, pieces).is_some_and(|it| it.is_empty() || it == self.opening)
    }

    /// None if the line has no mark. Times differ from line to line, and single letters and
    /// numbers may be what is left of a field, so they do not count.
    fn opening_of(&self, line: &[u8], pieces: &[Piece]) -> Option<Vec<String>> {
        let first = pieces.iter().find(|piece| self.labels.contains(&piece.label))?;
        let words = line[..first.span.start].split(|byte| !byte.is_ascii_alphanumeric());
        let words = words
            .filter(|word| word.len() > 1 && !is_hex(word) && !word.iter().any(u8::is_ascii_digit));
        Some(words.map(upper_case).filter(|word| *word != first.label).collect())
    }
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}

/// The messages of a log so far.
#[derive(Default)]
pub(super) struct Messages {
    count: u64,
    first_line: Option<u64>,
}

impl Messages {
    /// A message belongs to the step of the state above it.
    pub(super) fn keep(&mut self, line: &[u8], number: u64, writer: &mut Writer<'_>) {
        // Escapes keep two messages apart that differ only in bytes which are no UTF-8.
        let text = std::str::from_utf8(line)
            .map_or_else(|_| line.escape_ascii().to_string(), String::from);
        writer.trace.event(writer.trace.step, KIND, &[], |fields| {
            fields.put("text", &text);
        });
        self.count += 1;
        self.first_line.get_or_insert(number);
    }

    pub(super) fn finish(&self, lines_per_state: usize, writer: &mut Writer<'_>) -> Result<()> {
        let Some(first) = self.first_line else { return Ok(()) };
        let count = self.count;
        if count > writer.records * (lines_per_state * MESSAGES_PER_STATE_MAX) as u64 {
            return Err(Error::invalid(format!(
                "it is mostly no log of registers: it has {} and {}, from line {first} on \
                 (--skip-other-lines passes over such lines)",
                counted(writer.records, "state"),
                counted(count, "other line")
            )));
        }
        writer.warn(format!(
            "lines that are no states were kept as `{KIND}` events: {count}, from line {first} on"
        ));
        Ok(())
    }
}
