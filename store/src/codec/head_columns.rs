//! What a head says of each column, packed small, since a chunk may have a million.

use tracedb_model::{SignalId, Tag, Value};

use super::head::{ColumnHead, Encoding};

/// By signal.
#[derive(Debug, Default)]
pub struct HeadColumns(Vec<Packed>);

#[derive(Debug)]
struct Packed {
    signal: SignalId,
    count: u32,
    part: u32,
    form: Form,
    extreme_tags: [Tag; 2],
    extreme_bits: [u64; 2],
    /// The start and the end of a sparse column in its part.
    bytes: [u32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Sparse,
    Dense,
    Key,
    Grouped,
}

/// No blob holds so much, so a greater number is as wrong when it has been cut down.
fn narrow(number: usize) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

impl Packed {
    fn of(column: ColumnHead) -> Self {
        let (form, bytes) = match column.encoding {
            Encoding::Sparse(bytes) => (Form::Sparse, bytes),
            Encoding::Dense => (Form::Dense, 0..0),
            Encoding::Key => (Form::Key, 0..0),
            Encoding::Grouped => (Form::Grouped, 0..0),
        };
        let extremes = column.extremes.map(|value| match value {
            Value::Text(_) => Value::Unknown.pack(),
            number => number.pack(),
        });
        Self {
            signal: column.signal,
            count: narrow(column.count),
            part: narrow(column.part),
            form,
            extreme_tags: extremes.map(|(tag, _)| tag),
            extreme_bits: extremes.map(|(_, bits)| bits),
            bytes: [bytes.start, bytes.end].map(narrow),
        }
    }

    #[inline]
    fn unpack(&self) -> ColumnHead {
        let extreme =
            |end: usize| Value::unpack(self.extreme_tags[end], self.extreme_bits[end], &[]);
        ColumnHead {
            signal: self.signal,
            count: self.count as usize,
            extremes: [extreme(0), extreme(1)],
            part: self.part as usize,
            encoding: match self.form {
                Form::Sparse => Encoding::Sparse(self.bytes[0] as usize..self.bytes[1] as usize),
                Form::Dense => Encoding::Dense,
                Form::Key => Encoding::Key,
                Form::Grouped => Encoding::Grouped,
            },
        }
    }
}

impl HeadColumns {
    pub fn with_capacity(count: usize) -> Self {
        Self(Vec::with_capacity(count))
    }

    pub fn push(&mut self, column: ColumnHead) {
        self.0.push(Packed::of(column));
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = ColumnHead> {
        self.0.iter().map(Packed::unpack)
    }

    pub fn find(&self, signal: SignalId) -> Option<ColumnHead> {
        // Where every signal up to it changes, its place is its id.
        let place = match self.0.get(signal.index()) {
            Some(column) if column.signal == signal => signal.index(),
            _ => self.0.binary_search_by_key(&signal, |column| column.signal).ok()?,
        };
        Some(self.0[place].unpack())
    }

    /// The program counter that the grouped columns are sorted by.
    pub fn key(&self) -> Option<ColumnHead> {
        self.0.iter().find(|column| column.form == Form::Key).map(Packed::unpack)
    }
}
