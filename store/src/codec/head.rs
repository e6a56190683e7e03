//! The head of a chunk of signals: every value before it, and where its body has each column.

use std::ops::Range;

use tracedb_model::{Result, SignalId, Tag, Value};

use super::column::Column;
use super::head_columns::HeadColumns;
use super::wire::{Put, Reader, malformed};

/// The most steps that a chunk with a bit for each step may cover.
pub const DENSE_STEPS_MAX: u64 = 1 << 20;
/// In place of a value's tag: the value is the next text of the blobs that follow the body.
const LINKED_TEXT: u8 = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// These bytes of a part that several columns share.
    Sparse(Range<usize>),
    Dense,
    /// The program counter that the grouped columns are sorted by.
    Key,
    Grouped,
}

#[derive(Clone, Debug)]
pub struct ColumnHead {
    pub signal: SignalId,
    pub count: usize,
    pub extremes: [Value; 2],
    pub part: usize,
    pub encoding: Encoding,
}

#[derive(Debug, Default)]
pub struct Head {
    pub first_step: u64,
    pub last_step: u64,
    /// The tags, bits and texts of each signal's value before the first step.
    pub before: Column,
    /// The length of each packed part of the body.
    pub parts: Vec<usize>,
    pub columns: HeadColumns,
}

/// Spells a head as its pieces come, since there may be a million of them.
#[derive(Default)]
pub struct HeadBuilder {
    values: Vec<u8>,
    value_count: u64,
    columns: Vec<u8>,
    column_count: u64,
    next_signal: u32,
}

impl HeadBuilder {
    /// Adds the next signal's value before the first step.
    pub fn add_value(&mut self, tag: Tag, bits: u64, texts: &[String]) {
        self.values.packed(tag, bits, texts);
        self.value_count += 1;
    }

    /// The same, for a text that is in a linked blob.
    pub fn add_linked_text(&mut self) {
        self.values.push(LINKED_TEXT);
        self.value_count += 1;
    }

    /// Columns come in order of signal.
    pub fn add_column(&mut self, column: &ColumnHead) {
        let out = &mut self.columns;
        out.number((column.signal.0 - self.next_signal).into());
        out.number(column.count as u64);
        column.extremes.iter().for_each(|value| out.value(value));
        out.number(column.part as u64);
        out.number(match &column.encoding {
            Encoding::Dense => 0,
            Encoding::Key => 1,
            Encoding::Grouped => 2,
            Encoding::Sparse(bytes) => 3 + bytes.len() as u64,
        });
        self.next_signal = column.signal.0 + 1;
        self.column_count += 1;
    }

    /// `parts` are those of the body.
    pub fn finish(self, first_step: u64, last_step: u64, parts: &[Vec<u8>]) -> Vec<u8> {
        let mut out = Vec::new();
        out.numbers([first_step, last_step - first_step, self.value_count]);
        out.extend(self.values);
        out.number(parts.len() as u64);
        parts.iter().for_each(|part| out.number(part.len() as u64));
        out.number(self.column_count);
        out.extend(self.columns);
        out
    }
}

impl Head {
    /// `linked` is the content of the blobs that follow the body, one after the other.
    pub fn decode(bytes: &[u8], linked: &[u8]) -> Result<Self> {
        let mut linked = Reader(linked);
        let mut reader = Reader(bytes);
        let first_step = reader.number()?;
        let last_step = first_step.checked_add(reader.number()?).ok_or_else(malformed)?;
        let mut head = Self { first_step, last_step, ..Self::default() };
        let signals = reader.count()?;
        for _ in 0..signals.min(crate::SIGNALS_MAX) {
            let texts = &mut head.before.texts;
            let (tag, bits) = if reader.0.first() == Some(&LINKED_TEXT) {
                reader.byte()?;
                texts.push(linked.text()?.to_owned());
                (Tag::Text, texts.len() as u64 - 1)
            } else {
                reader.packed(texts)?
            };
            head.before.tags.push(tag);
            head.before.bits.push(bits);
        }
        for _ in 0..reader.count()?.min(signals) {
            head.parts.push(reader.number()? as u32 as usize);
        }
        let (mut next_signal, mut part_used) = (0_u64, vec![0_usize; head.parts.len()]);
        let columns = reader.count()?;
        head.columns = HeadColumns::with_capacity(columns.min(head.before.tags.len()));
        for _ in 0..columns {
            let signal = next_signal.saturating_add(reader.number()?);
            let count = reader.number()? as usize;
            let extremes = [reader.value()?, reader.value()?];
            let part = reader.number()? as usize;
            let used = part_used.get_mut(part).ok_or_else(malformed)?;
            let encoding = match reader.number()? {
                0..=2 if last_step - first_step >= DENSE_STEPS_MAX => return Err(malformed()),
                0 => Encoding::Dense,
                1 => Encoding::Key,
                2 => Encoding::Grouped,
                length => {
                    let end = used.saturating_add(length as usize - 3);
                    Encoding::Sparse(std::mem::replace(used, end)..end)
                }
            };
            if signal >= head.before.tags.len() as u64 {
                return Err(malformed());
            }
            next_signal = signal + 1;
            head.columns.push(ColumnHead {
                signal: SignalId(signal as u32),
                count,
                extremes,
                part,
                encoding,
            });
        }
        Ok(head)
    }

    pub fn column(&self, signal: SignalId) -> Option<ColumnHead> {
        self.columns.find(signal)
    }

    /// For a chunk that has dense columns.
    pub fn steps(&self) -> usize {
        (self.last_step - self.first_step + 1) as usize
    }
}
