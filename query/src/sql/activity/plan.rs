//! From a query's conditions to the rows that are wanted.
//!
//! A condition is narrowed only where its value's type leaves no doubt, and SQLite tests it again
//! unless that was known beforehand. So it means what it would on a plain table.

use std::ffi::c_int;

use rusqlite::fallible_streaming_iterator::FallibleStreamingIterator;
use rusqlite::types::ValueRef;
use rusqlite::vtab::{Filters, IndexConstraintOp, IndexInfo};
use tracedb_model::{Result, Value};
use tracedb_store::Run;

use super::{Column, Table};
use crate::activity::{Need, Spans, Wanted};
use crate::sql::from_sql;

/// A plan's number is its place here, plus [`BACKWARDS`] if its rows are to come last first.
const NEEDS: [Need; 3] = [Need::Count, Need::Numbers, Need::All];
const BACKWARDS: c_int = 4;
/// What SQLite is told of all runs. It is more than of any other table, so a join scans that first.
const ALL_ROWS: f64 = 1e11;

// A plan's text has a column's letter and one of these for each condition.
const EQUAL: u8 = b'=';
const AMONG: u8 = b'i';
const ABOVE: u8 = b'>';
const FROM: u8 = b'[';
const BELOW: u8 = b'<';
const UP_TO: u8 = b']';

fn operator_of(operator: &IndexConstraintOp) -> Option<u8> {
    use IndexConstraintOp::*;
    Some(match operator {
        SQLITE_INDEX_CONSTRAINT_EQ => EQUAL,
        SQLITE_INDEX_CONSTRAINT_GT => ABOVE,
        SQLITE_INDEX_CONSTRAINT_GE => FROM,
        SQLITE_INDEX_CONSTRAINT_LT => BELOW,
        SQLITE_INDEX_CONSTRAINT_LE => UP_TO,
        _ => return None,
    })
}

/// The shares of the rows and of the work that a condition leaves. None if it is of no use.
fn shares(column: Column, operator: u8) -> Option<[f64; 2]> {
    Some(match (column, operator) {
        (Column::Run, EQUAL) => [0.01; 2],
        (Column::Step, EQUAL) => [1e-6; 2],
        (Column::Step, _) => [0.1; 2],
        // Many intervals may have to be replayed for a few rows.
        (Column::Address | Column::Pc | Column::Called | Column::Within, EQUAL) => [0.001, 0.3],
        (Column::Address | Column::Pc | Column::Called, _) => [0.3, 0.7],
        _ => return None,
    })
}

pub(super) fn choose(table: &Table, info: &mut IndexInfo) -> rusqlite::Result<()> {
    let usable = info.constraints().enumerate().filter(|(_, constraint)| constraint.is_usable());
    let usable: Vec<_> = usable
        .filter_map(|(index, it)| Some((index, it.column(), operator_of(&it.operator())?)))
        .collect();
    let mut plan = String::new();
    let mut rows = ALL_ROWS;
    let mut cost = ALL_ROWS;
    let mut is_one_run = false;
    for (index, number, mut operator) in usable {
        let Some(column) = table.column(number) else { continue };
        let Some([of_rows, of_work]) = shares(column, operator) else { continue };
        if info.collation(index)? != "BINARY" {
            continue;
        }
        let is_exact = matches!(
            (column, info.rhs_value(index)?),
            (Column::Run, Some(ValueRef::Text(_)))
                | (Column::Step | Column::Address, Some(ValueRef::Integer(_)))
        );
        // A whole list is taken at once, so that no interval is replayed twice.
        if column != Column::Run && info.is_in_constraint(index)? {
            info.set_in_constraint(index, true)?;
            operator = AMONG;
        }
        plan.extend([b'a' + number as u8, operator].map(char::from));
        let mut usage = info.constraint_usage(index);
        usage.set_argv_index((plan.len() / 2) as c_int);
        usage.set_omit(is_exact);
        is_one_run |= column == Column::Run && is_exact;
        rows *= of_rows;
        cost *= of_work;
    }
    let is_by_step = is_one_run
        && info.num_of_order_by() == 1
        && info.order_bys().all(|by| table.column(by.column()) == Some(Column::Step));
    let is_backwards = is_by_step && info.order_bys().all(|by| by.is_order_by_desc());
    info.set_order_by_consumed(is_by_step);
    let used = (0..table.columns.len()).filter(|index| info.col_used() >> index & 1 != 0);
    let need = used.filter_map(|index| table.column(index)).map(|column| match column {
        Column::Run => 0,
        Column::Instruction | Column::ReturnStep => 2,
        _ => 1,
    });
    let need = need.max().unwrap_or(0);
    info.set_idx_num(if is_backwards { need.max(1) + BACKWARDS } else { need });
    info.set_idx_str(&plan);
    info.set_estimated_rows(rows as i64 + 1);
    info.set_estimated_cost(cost + 1.0);
    Ok(())
}

/// The conditions of one scan.
pub(super) struct Conditions {
    need: Need,
    pub(super) is_backwards: bool,
    list: Vec<Condition>,
}

struct Condition {
    column: Column,
    operator: u8,
    /// Any one of them will do.
    values: Vec<Value>,
}

impl Conditions {
    pub(super) fn read(
        table: &Table,
        number: c_int,
        plan: &str,
        arguments: &Filters<'_>,
    ) -> rusqlite::Result<Self> {
        let mut list = Vec::new();
        let pairs = plan.as_bytes().as_chunks().0.iter();
        for (index, (&[letter, operator], argument)) in pairs.zip(arguments.iter()).enumerate() {
            let mut values = Vec::new();
            if operator == AMONG {
                let mut listed = arguments.in_values(index)?;
                while let Some(value) = listed.next()? {
                    values.push(from_sql(value.into()));
                }
            } else {
                values.push(from_sql(argument));
            }
            values.retain(Value::is_known);
            list.extend(table.column(letter - b'a').map(|column| Condition {
                column,
                operator,
                values,
            }));
        }
        let need = NEEDS[(number % BACKWARDS) as usize];
        Ok(Self { need, is_backwards: number >= BACKWARDS, list })
    }

    /// The names of the runs to scan. `all` gives every name.
    pub(super) fn runs(&self, all: impl FnOnce() -> Result<Vec<String>>) -> Result<Vec<String>> {
        if self.list.iter().any(|condition| condition.values.is_empty()) {
            return Ok(Vec::new());
        }
        let on_run = self.list.iter().filter(|condition| condition.column == Column::Run);
        let mut names = None;
        let mut is_numbered = false;
        for value in on_run.flat_map(|condition| &condition.values) {
            match value {
                Value::Text(name) => {
                    names.get_or_insert_with(|| vec![name.clone()]).retain(|known| known == name);
                }
                // SQLite may compare a name with a number as a number, so that 7 finds `007`.
                _ => is_numbered = true,
            }
        }
        let mut names = names.map_or_else(all, Ok)?;
        names.retain(|name| !is_numbered || name.trim().parse::<f64>().is_ok());
        Ok(names)
    }

    pub(super) fn wanted(&self, table: &Table, run: &Run) -> Result<Wanted> {
        let mut wanted = Wanted::all(table.activity, self.need);
        for Condition { column, operator, values } in &self.list {
            let mut ranges = Vec::new();
            for value in values {
                let spans = match (column, value) {
                    (Column::Called | Column::Within, Value::Text(name))
                        if matches!(*operator, EQUAL | AMONG) =>
                    {
                        routines_named(run, name, *column == Column::Within)?
                    }
                    // An address stands for a routine only where it has no name, and names sort last.
                    (Column::Called, _) if matches!(*operator, ABOVE | FROM) => Spans::all(),
                    (Column::Within, _) => Spans::all(),
                    _ => numbers(*operator, value),
                };
                ranges.extend_from_slice(spans.ranges());
            }
            let narrowed = match column {
                Column::Step => &mut wanted.steps,
                Column::Address => &mut wanted.addresses,
                Column::Pc | Column::Within => &mut wanted.pcs,
                Column::Called => &mut wanted.routines,
                _ => continue,
            };
            narrowed.narrow(&ranges.into_iter().collect());
        }
        Ok(wanted)
    }
}

/// The addresses of the routines with this name, or else all from each up to the next routine.
fn routines_named(run: &Run, name: &str, is_whole: bool) -> Result<Spans> {
    let symbols = run.symbols()?;
    let ends = symbols.routines().skip(1).map(|(next, _)| next - 1).chain([u64::MAX]);
    let named = symbols.routines().zip(ends).filter(|((_, known), _)| *known == name);
    Ok(named.map(|((start, _), end)| start..=if is_whole { end } else { start }).collect())
}

/// Exactly the numbers that meet a comparison with an integer, and at least those for anything else.
fn numbers(operator: u8, value: &Value) -> Spans {
    let (floor, ceiling) = match *value {
        Value::Int(int) => (int, int),
        Value::Float(float) => (float.floor() as i128, float.ceil() as i128),
        _ => return Spans::all(),
    };
    // What is above 2^63-1 is text to SQLite, and so above every number.
    let past_numbers = i128::from(i64::MAX) + 1;
    let (least, most) = match operator {
        ABOVE => (floor.saturating_add(1).min(past_numbers), i128::MAX),
        FROM => (ceiling.min(past_numbers), i128::MAX),
        BELOW => (0, ceiling.saturating_sub(1)),
        UP_TO => (0, floor),
        _ => (ceiling, floor),
    };
    let edge = |number: i128| number.clamp(0, u64::MAX.into()) as u64;
    if most < 0 { Spans::none() } else { (edge(least)..=edge(most)).into() }
}
