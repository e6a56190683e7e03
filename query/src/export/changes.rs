//! The table `changes`. It is sorted by signal and then step, and each row says how long its value
//! lasts, so the statistics lead an engine to the one row group that has a value at a step.

use tracedb_model::{Result, SignalId, SignalType, Tag};
use tracedb_store::{Column, Run};

use super::table::{Cell, Columns, Kind, Table};
use crate::SignalSummary;

/// The store keeps all signals of some steps together, so it is read once for each batch of
/// signals. A batch has this many changes in memory; a busier signal goes alone, and is not held.
const HELD_CHANGES_MAX: u64 = 1 << 21;
/// Texts have any length, so a batch gives up this much room for each.
const TEXT_WEIGHT: u64 = 256;

/// A signal with this many changes shares no row group, so each of its groups has a narrow range of
/// steps.
const OWN_GROUP_CHANGES: u64 = 1 << 15;

pub const COLUMNS: &Columns = &[
    ("signal", Kind::Name),
    ("step", Kind::Count),
    ("last_step", Kind::Count),
    ("int_value", Kind::Int),
    ("large_value", Kind::Unsigned),
    ("float_value", Kind::Float),
    ("bool_value", Kind::Bool),
    ("text_value", Kind::Text),
];

pub fn write(run: &Run, signals: &[SignalSummary], table: &mut Table) -> Result<()> {
    let mut ids: Vec<SignalId> = run.catalog()?.ids().collect();
    ids.retain(|id| signals[id.index()].changes > 0);
    ids.sort_unstable_by_key(|id| &signals[id.index()].name);
    let weight = |id: &SignalId| match &signals[id.index()] {
        SignalSummary { ty: SignalType::Text | SignalType::Mixed, changes, .. } => {
            changes.saturating_mul(TEXT_WEIGHT)
        }
        number => number.changes,
    };
    let mut rest = &ids[..];
    while let [first, others @ ..] = rest {
        let mut held = 0_u64;
        let fits = |id: &&SignalId| {
            held = held.saturating_add(weight(id));
            held <= HELD_CHANGES_MAX
        };
        let (batch, later) = others.split_at(others.iter().take_while(fits).count());
        write_together(run, signals, *first, batch, table)?;
        rest = later;
    }
    Ok(())
}

/// Writes `first` as it is read, and holds the others until it is done.
fn write_together(
    run: &Run,
    signals: &[SignalSummary],
    first: SignalId,
    others: &[SignalId],
    table: &mut Table,
) -> Result<()> {
    let mut streamed = Rows::begin(&signals[first.index()], table)?;
    let mut held = vec![Vec::new(); others.len()];
    for index in 0..run.chunk_count() {
        let chunk = run.chunk(index)?;
        streamed.add(chunk.changes(first)?, table)?;
        for (columns, &id) in held.iter_mut().zip(others) {
            columns.extend(Some(chunk.changes(id)?).filter(|column| !column.is_empty()));
        }
    }
    streamed.end(run.info().steps, table)?;
    for (columns, id) in held.into_iter().zip(others) {
        let mut rows = Rows::begin(&signals[id.index()], table)?;
        columns.into_iter().try_for_each(|column| rows.add(column, table))?;
        rows.end(run.info().steps, table)?;
    }
    Ok(())
}

/// The rows of one signal.
struct Rows<'a> {
    signal: &'a SignalSummary,
    /// Its last value lasts until a change that is still to come.
    waiting: Option<Column>,
}

impl<'a> Rows<'a> {
    fn begin(signal: &'a SignalSummary, table: &mut Table) -> Result<Self> {
        let rows = Self { signal, waiting: None };
        rows.set_apart(table).map(|()| rows)
    }

    fn end(mut self, last_step: u64, table: &mut Table) -> Result<()> {
        self.write_waiting(last_step, table)?;
        self.set_apart(table)
    }

    fn set_apart(&self, table: &mut Table) -> Result<()> {
        if self.signal.changes < OWN_GROUP_CHANGES { Ok(()) } else { table.end_group() }
    }

    fn add(&mut self, column: Column, table: &mut Table) -> Result<()> {
        if let Some(&next_step) = column.steps.first() {
            self.write_waiting(next_step.saturating_sub(1), table)?;
            self.waiting = Some(column);
        }
        Ok(())
    }

    fn write_waiting(&mut self, last_step: u64, table: &mut Table) -> Result<()> {
        let Some(Column { steps, tags, bits, texts }) = self.waiting.take() else { return Ok(()) };
        for (at, (tag, bits)) in tags.into_iter().zip(bits).enumerate() {
            let mut row = [Cell::Null; COLUMNS.len()];
            row[0] = Cell::Text(&self.signal.name);
            row[1] = Cell::Integer(steps[at]);
            row[2] = Cell::Integer(steps.get(at + 1).map_or(last_step, |next| next - 1));
            match tag {
                Tag::Unknown => {}
                Tag::Int => row[3] = Cell::Integer(bits),
                Tag::Large => row[4] = Cell::Integer(bits),
                Tag::Float => row[5] = Cell::Float(f64::from_bits(bits)),
                Tag::Bool => row[6] = Cell::Bool(bits != 0),
                Tag::Text => row[7] = Cell::Text(&texts[bits as usize]),
            }
            table.push(&row)?;
        }
        Ok(())
    }
}
