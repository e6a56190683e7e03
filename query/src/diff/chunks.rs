//! The last few chunks of a run's signals, each column decoded once.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tracedb_model::{Result, SignalId, Step, Value};
use tracedb_store::{Chunk, Column, Run, Span};

/// The chunk that is being compared, and the next, into which a search may look ahead.
const HELD_MAX: usize = 2;

pub struct Chunks<'a> {
    run: &'a Run,
    held: RefCell<Vec<Rc<Decoded>>>,
}

/// A chunk that is read when its values are first asked for.
pub struct Decoded {
    run: Run,
    index: usize,
    pub span: Span,
    opened: OnceCell<Opened>,
}

struct Opened {
    chunk: Chunk,
    changing: FxHashMap<SignalId, OnceCell<Column>>,
    unchanging: Column,
}

impl<'a> Chunks<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, held: RefCell::default() }
    }

    /// The chunk that covers `step`, in a run that has signals. The last covers all later steps.
    pub fn at(&self, step: u64) -> Result<Rc<Decoded>> {
        let mut held = self.held.borrow_mut();
        let covers =
            |held: &&Rc<Decoded>| (held.span.first_step..=held.span.last_step).contains(&step);
        if let Some(decoded) = held.iter().find(covers) {
            return Ok(Rc::clone(decoded));
        }
        let last = self.run.chunk_count().saturating_sub(1);
        let index = self.run.chunk_at(Step(step))?.min(last);
        let mut span = self.run.chunk_span(index)?;
        if index == last {
            span.last_step = u64::MAX - 1;
        }
        let decoded =
            Rc::new(Decoded { run: self.run.clone(), index, span, opened: OnceCell::new() });
        if held.len() == HELD_MAX {
            held.remove(0);
        }
        held.push(Rc::clone(&decoded));
        Ok(decoded)
    }

    pub fn value_at(&self, signal: SignalId, step: u64) -> Result<Value> {
        let decoded = self.at(step)?;
        let series = decoded.series(signal)?;
        Ok(series.value(series.column.count_through(step)))
    }
}

impl Decoded {
    pub fn series(&self, signal: SignalId) -> Result<Series<'_>> {
        let Opened { chunk, changing, unchanging } = match self.opened.get() {
            Some(opened) => opened,
            None => {
                let chunk = self.run.chunk(self.index)?;
                let changing = chunk.changing().map(|id| (id, OnceCell::new())).collect();
                self.opened.get_or_init(|| Opened {
                    chunk,
                    changing,
                    unchanging: Column::default(),
                })
            }
        };
        let column = match changing.get(&signal).map(|cell| (cell, cell.get())) {
            None => unchanging,
            Some((_, Some(column))) => column,
            Some((cell, None)) => {
                let column = chunk.changes(signal)?;
                cell.get_or_init(|| column)
            }
        };
        Ok(Series { before: chunk.before(signal), column })
    }
}

/// One signal over one chunk.
pub struct Series<'a> {
    before: Value,
    pub column: &'a Column,
}

impl Series<'_> {
    /// The value after this many changes.
    #[inline]
    pub fn value(&self, changes: usize) -> Value {
        changes.checked_sub(1).map_or_else(|| self.before.clone(), |last| self.column.value(last))
    }
}
