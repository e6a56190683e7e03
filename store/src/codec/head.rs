//! The head of a chunk of signals: every value before it, and where its body has each column.

use std::ops::Range;

use tracedb_model::{Result, SignalId, Value};

use super::column::Column;
use super::head_columns::HeadColumns;
use super::wire::{Put, Reader, malformed};

/// The most steps that a chunk with a bit for each step may cover.
pub const DENSE_STEPS_MAX: u64 = 1 << 20;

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

impl Head {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.number(self.first_step);
        out.number(self.last_step - self.first_step);
        out.number(self.before.tags.len() as u64);
        for (&tag, &bits) in self.before.tags.iter().zip(&self.before.bits) {
            out.packed(tag, bits, &self.before.texts);
        }
        out.number(self.parts.len() as u64);
        self.parts.iter().for_each(|&length| out.number(length as u64));
        out.number(self.columns.iter().len() as u64);
        let mut next_signal = 0;
        for column in self.columns.iter() {
            out.number(
                (column.signal.0 - std::mem::replace(&mut next_signal, column.signal.0 + 1)).into(),
            );
            out.number(column.count as u64);
            column.extremes.iter().for_each(|value| out.value(value));
            out.number(column.part as u64);
            out.number(match &column.encoding {
                Encoding::Dense => 0,
                Encoding::Key => 1,
                Encoding::Grouped => 2,
                Encoding::Sparse(bytes) => 3 + bytes.len() as u64,
            });
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader(bytes);
        let first_step = reader.number()?;
        let last_step = first_step.checked_add(reader.number()?).ok_or_else(malformed)?;
        let mut head = Self { first_step, last_step, ..Self::default() };
        let signals = reader.count()?;
        for _ in 0..signals.min(crate::SIGNALS_MAX) {
            let (tag, bits) = reader.packed(&mut head.before.texts)?;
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
