//! The last few chunks of a run's signals, each column decoded once, as the pairs read them.
//!
//! Steps here are those of the common clock: the run's own, times its scale.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tracedb_model::{Result, SignalId, Step, Value};
use tracedb_store::{Chunk, Column, Run, Span};

use crate::diff::pairing::Pairing;
use crate::diff::pairing::parts::{Part, Whole};

/// The chunk that is being compared, and the next, into which a search may look ahead.
const HELD_MAX: usize = 2;
/// Once so many columns of a chunk are kept, short ones are decoded again each time. Keeping one
/// takes several times the room of its changes.
const SHORT_COLUMNS_KEPT_MAX: usize = 1 << 15;
const SHORT_COLUMN_CHANGES: usize = 8;

pub struct Chunks<'a> {
    pairing: &'a Pairing<'a>,
    side: usize,
    held: RefCell<Vec<Rc<Decoded<'a>>>>,
}

/// A chunk that is read when its values are first asked for.
pub struct Decoded<'a> {
    pairing: &'a Pairing<'a>,
    side: usize,
    /// A run that stores no signal has no chunk.
    index: Option<usize>,
    pub span: Span,
    opened: OnceCell<Chunk>,
    columns: RefCell<FxHashMap<SignalId, Rc<Column>>>,
    unchanging: Rc<Column>,
    /// The parts that have been taken out, by pair.
    parts: RefCell<FxHashMap<usize, Series>>,
    /// Each value of the signal that was last taken apart. Its parts are read one after another.
    wholes: RefCell<Option<(SignalId, Vec<Whole>)>>,
}

/// One signal, or one part of a signal, over one chunk.
#[derive(Clone)]
pub struct Series {
    before: Value,
    pub column: Rc<Column>,
}

impl Series {
    /// The value after this many changes.
    #[inline]
    pub fn value(&self, changes: usize) -> Value {
        changes.checked_sub(1).map_or_else(|| self.before.clone(), |last| self.column.value(last))
    }

    /// The value at a step of its chunk, and the steps around that one which have it too.
    pub fn lull_at(&self, step: u64, chunk: &Span) -> (Value, Range<u64>) {
        let changes = &self.column.steps;
        let passed = self.column.count_through(step);
        let start = passed.checked_sub(1).map_or(chunk.first_step, |last| changes[last]);
        let end = changes.get(passed).copied().unwrap_or(chunk.last_step + 1);
        (self.value(passed), start..end)
    }
}

impl<'a> Chunks<'a> {
    pub fn new(pairing: &'a Pairing<'a>, side: usize) -> Self {
        Self { pairing, side, held: RefCell::default() }
    }

    /// The chunk that covers `step`. The last covers all later steps.
    pub fn at(&self, step: u64) -> Result<Rc<Decoded<'a>>> {
        let mut held = self.held.borrow_mut();
        let covers =
            |held: &&Rc<Decoded>| (held.span.first_step..=held.span.last_step).contains(&step);
        if let Some(decoded) = held.iter().find(covers) {
            return Ok(Rc::clone(decoded));
        }
        let (index, span) =
            locate(self.pairing.runs[self.side], self.pairing.scales[self.side], step)?;
        let decoded = Rc::new(Decoded {
            pairing: self.pairing,
            side: self.side,
            index,
            span,
            opened: OnceCell::new(),
            columns: RefCell::default(),
            unchanging: Rc::default(),
            parts: RefCell::default(),
            wholes: RefCell::default(),
        });
        if held.len() == HELD_MAX {
            held.remove(0);
        }
        held.push(Rc::clone(&decoded));
        Ok(decoded)
    }

    /// What a pair reads on this side at a step.
    pub fn value_at(&self, pair: usize, step: u64) -> Result<Value> {
        let series = self.at(step)?.of_pair(pair)?;
        Ok(series.value(series.column.count_through(step)))
    }
}

fn locate(run: &Run, scale: u64, step: u64) -> Result<(Option<usize>, Span)> {
    let endless = u64::MAX - 1;
    let Some(last) = run.chunk_count().checked_sub(1) else {
        return Ok((None, Span { last_step: endless, ..Span::default() }));
    };
    let index = run.chunk_at(Step(step / scale))?.min(last);
    let mut span = run.chunk_span(index)?;
    span.first_step *= scale;
    span.last_step = if index == last { endless } else { span.last_step * scale + (scale - 1) };
    Ok((Some(index), span))
}

impl Decoded<'_> {
    /// What a pair reads on this side.
    #[inline]
    pub fn of_pair(&self, index: usize) -> Result<Series> {
        let pair = &self.pairing.pairs()[index];
        match &pair.parts[self.side] {
            None => self.of_signal(pair.ids[self.side]),
            Some(part) => self.of_part(index, pair.ids[self.side], part),
        }
    }

    pub fn of_signal(&self, signal: SignalId) -> Result<Series> {
        let roster = &self.pairing.rosters[self.side];
        if let Some(column) = roster.held_column(self.pairing.runs[self.side], signal)? {
            return Ok(Series { before: Value::Unknown, column });
        }
        let is_stored = roster.stored(signal).is_some();
        let (Some(index), true) = (self.index, is_stored) else {
            return Ok(Series { before: Value::Unknown, column: Rc::clone(&self.unchanging) });
        };
        let chunk = self.open(index)?;
        Ok(Series { before: chunk.before(signal), column: self.column(chunk, signal)? })
    }

    fn open(&self, index: usize) -> Result<&Chunk> {
        if let Some(chunk) = self.opened.get() {
            return Ok(chunk);
        }
        let chunk = self.pairing.runs[self.side].chunk(index)?;
        Ok(self.opened.get_or_init(|| chunk))
    }

    fn column(&self, chunk: &Chunk, signal: SignalId) -> Result<Rc<Column>> {
        let mut columns = self.columns.borrow_mut();
        if let Some(column) = columns.get(&signal) {
            return Ok(Rc::clone(column));
        }
        let changes = chunk.changes(signal)?;
        let column = if changes.is_empty() {
            Rc::clone(&self.unchanging)
        } else {
            Rc::new(self.scaled(changes))
        };
        if columns.len() < SHORT_COLUMNS_KEPT_MAX || column.len() > SHORT_COLUMN_CHANGES {
            columns.insert(signal, Rc::clone(&column));
        }
        Ok(column)
    }

    fn scaled(&self, mut column: Column) -> Column {
        let scale = self.pairing.scales[self.side];
        if scale > 1 {
            column.steps.iter_mut().for_each(|step| *step *= scale);
        }
        column
    }

    fn of_part(&self, pair: usize, signal: SignalId, part: &Part) -> Result<Series> {
        if let Some(series) = self.parts.borrow().get(&pair) {
            return Ok(series.clone());
        }
        let whole = self.of_signal(signal)?;
        let mut wholes = self.wholes.borrow_mut();
        wholes.take_if(|(held, _)| *held != signal);
        let (_, values) = wholes.get_or_insert_with(|| {
            (signal, (0..=whole.column.len()).map(|changes| whole.value(changes).into()).collect())
        });
        let before = part.of(&values[0]);
        let mut last = before.clone();
        let mut column = Column::default();
        for (&step, whole) in whole.column.steps.iter().zip(&values[1..]) {
            let value = part.of(whole);
            if value != last {
                push(&mut column, step, &value);
                last = value;
            }
        }
        let series = Series { before, column: Rc::new(column) };
        self.parts.borrow_mut().insert(pair, series.clone());
        Ok(series)
    }
}

pub fn push(column: &mut Column, step: u64, value: &Value) {
    let (tag, mut bits) = value.pack();
    if let Value::Text(text) = value {
        bits = column.texts.len() as u64;
        column.texts.push(text.clone());
    }
    column.steps.push(step);
    column.tags.push(tag);
    column.bits.push(bits);
}
