//! One virtual table for all of ours: it passes a query's conditions to the table's scan.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int};
use std::ops::RangeInclusive;
use std::sync::Arc;

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use rusqlite::vtab::{
    Context, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConnection, VTabCursor,
    sqlite3_vtab, sqlite3_vtab_cursor,
};
use tracedb_model::{Result, Value};

use super::lookups::Found;
use super::{Shared, to_sql};

/// What a scan can do with a condition on a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// Equal to a name.
    Name,
    /// Equal to a name, in a column that has no declared type.
    Label,
    /// Equal to, above or below a number.
    Number,
    /// An argument of a table function.
    Argument,
    /// Another name for a column, which `*` leaves out.
    Alias,
}

pub enum Cell {
    Value(Value),
    /// A name that many rows share.
    Name(Arc<str>),
}

impl<T: Into<Value>> From<T> for Cell {
    fn from(value: T) -> Self {
        Self::Value(value.into())
    }
}

pub type Rows = Box<dyn Iterator<Item = Result<Vec<Cell>>>>;

pub struct Table {
    pub name: &'static str,
    pub columns: &'static [(&'static str, Role)],
    /// May give more rows than the conditions allow, which SQLite tests again, but for the names
    /// in `run` and `signal`.
    pub scan: fn(&Arc<Shared>, &Conditions) -> Result<Rows>,
}

impl Table {
    pub fn signature(&self) -> String {
        let names = |wanted: fn(Role) -> bool| {
            let columns = self.columns.iter().filter(|(_, role)| wanted(*role));
            columns.map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
        };
        let columns = names(|role| !matches!(role, Role::Argument | Role::Alias));
        match names(|role| role == Role::Argument).as_str() {
            "" => format!("{}({columns})", self.name),
            arguments => format!("{}({arguments}), which gives {columns}", self.name),
        }
    }
}

/// The conditions of one scan, by column.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Conditions {
    names: Vec<(&'static str, String)>,
    /// The names that are compared with a number, which several may equal.
    numbered: Vec<&'static str>,
    pub(super) ranges: Vec<(&'static str, RangeInclusive<u64>)>,
}

impl Conditions {
    pub fn name(&self, column: &str) -> Option<&str> {
        self.names.iter().find(|(known, _)| *known == column).map(|(_, name)| name.as_str())
    }

    pub fn is_numbered(&self, column: &str) -> bool {
        self.numbered.contains(&column)
    }

    pub fn range(&self, column: &str) -> RangeInclusive<u64> {
        let ranges = self.ranges.iter().filter(|(known, _)| *known == column);
        ranges.fold(0..=u64::MAX, |all, (_, range)| {
            *all.start().max(range.start())..=*all.end().min(range.end())
        })
    }
}

const EQUAL: char = '=';
const ABOVE: char = '>';
const BELOW: char = '<';

pub fn register(
    connection: &Connection,
    table: &'static Table,
    shared: &Arc<Shared>,
) -> rusqlite::Result<()> {
    const MODULE: Module<VirtualTable> = Module::eponymous_only_module();
    connection.create_module(table.name, &MODULE, Some((table, Arc::clone(shared))))
}

#[repr(C)]
struct VirtualTable {
    base: sqlite3_vtab,
    table: &'static Table,
    shared: Arc<Shared>,
}

// SAFETY: the struct is `repr(C)`, and starts with SQLite's base.
unsafe impl<'vtab> VTab<'vtab> for VirtualTable {
    type Aux = (&'static Table, Arc<Shared>);
    type Cursor = Cursor;

    fn connect(
        _: &mut VTabConnection,
        aux: Option<&Self::Aux>,
        _module: &[u8],
        _database: &[u8],
        _table: &[u8],
        _arguments: &[&[u8]],
    ) -> rusqlite::Result<(Cow<'static, CStr>, Self)> {
        let (table, shared) = aux.expect("registered with its table").clone();
        let declare = |(name, role): &(&str, Role)| match role {
            Role::Plain | Role::Label => format!("\"{name}\""),
            Role::Name => format!("\"{name}\" TEXT"),
            Role::Number => format!("\"{name}\" INTEGER"),
            Role::Argument | Role::Alias => format!("\"{name}\" TEXT HIDDEN"),
        };
        let columns: Vec<String> = table.columns.iter().map(declare).collect();
        let schema = CString::new(format!("CREATE TABLE x({})", columns.join(", ")))?;
        Ok((schema.into(), Self { base: sqlite3_vtab::default(), table, shared }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> rusqlite::Result<bool> {
        use IndexConstraintOp::*;
        let mut used = Vec::new();
        let mut rows = 1e9;
        let mut lacking = Vec::new();
        for (index, constraint) in info.constraints().enumerate() {
            let Some(&(_, role)) = self.table.columns.get(constraint.column() as usize) else {
                continue;
            };
            let (operator, share) = match (role, constraint.operator()) {
                (
                    Role::Name | Role::Label | Role::Alias | Role::Argument,
                    SQLITE_INDEX_CONSTRAINT_EQ,
                ) if info.collation(index)? == "BINARY" => (EQUAL, 0.01),
                // A look-up may decode a chunk, so it is worth less than it narrows.
                (Role::Number, SQLITE_INDEX_CONSTRAINT_EQ) => (EQUAL, 0.1),
                (Role::Number, SQLITE_INDEX_CONSTRAINT_GT | SQLITE_INDEX_CONSTRAINT_GE) => {
                    (ABOVE, 0.5)
                }
                (Role::Number, SQLITE_INDEX_CONSTRAINT_LT | SQLITE_INDEX_CONSTRAINT_LE) => {
                    (BELOW, 0.5)
                }
                _ => continue,
            };
            if constraint.is_usable() {
                used.push((index, constraint.column(), operator));
                rows *= share;
            } else if role == Role::Argument {
                lacking.push(constraint.column());
            }
        }
        if lacking.iter().any(|column| used.iter().all(|(_, known, _)| known != column)) {
            return Ok(false);
        }
        let mut plan = String::new();
        for (argument, &(index, column, operator)) in used.iter().enumerate() {
            // A scan goes by the first name that it is given for a column.
            let is_met = matches!(
                self.table.columns[column as usize],
                ("run" | "signal", Role::Name)
            ) && used[..argument].iter().all(|&(_, earlier, _)| earlier != column)
                && matches!(info.rhs_value(index)?, Some(ValueRef::Text(name)) if str::from_utf8(name).is_ok());
            let mut usage = info.constraint_usage(index);
            usage.set_argv_index(argument as c_int + 1);
            usage.set_omit(is_met);
            plan.extend([char::from(b'a' + column as u8), operator]);
        }
        // Within one run, every table with a step is scanned in its order.
        let name_of =
            |column: c_int| self.table.columns.get(column as usize).map(|(name, _)| *name);
        let is_one_run = used.iter().any(|&(_, column, _)| name_of(column) == Some("run"));
        let by_step = info
            .order_bys()
            .all(|by| name_of(by.column()) == Some("step") && !by.is_order_by_desc());
        if is_one_run && by_step && info.num_of_order_by() == 1 {
            info.set_order_by_consumed(true);
            info.set_idx_num(BY_STEP);
        }
        info.set_idx_str(&plan);
        info.set_estimated_rows(rows as i64 + 1);
        info.set_estimated_cost(rows + 1.0);
        Ok(true)
    }

    fn open(&mut self) -> rusqlite::Result<Cursor> {
        Ok(Cursor {
            base: sqlite3_vtab_cursor::default(),
            table: self.table,
            shared: Arc::clone(&self.shared),
            rows: Box::new(std::iter::empty()),
            row: None,
            found: None,
        })
    }
}

#[repr(C)]
struct Cursor {
    base: sqlite3_vtab_cursor,
    table: &'static Table,
    shared: Arc<Shared>,
    rows: Rows,
    row: Option<Vec<Cell>>,
    /// Stands in for `rows` and `row`.
    found: Option<Found>,
}

/// The number of a plan that has promised its rows in the order of their steps.
const BY_STEP: c_int = 1;

/// Whether SQLite could take a text for a number, and so find it equal to another text.
fn may_be_number(text: &[u8]) -> bool {
    text.contains(&0) || String::from_utf8_lossy(text).trim().parse::<f64>().is_ok()
}

impl Cursor {
    fn cells(&self) -> Option<&[Cell]> {
        self.found.as_ref().map_or(self.row.as_deref(), Found::row)
    }

    fn scan(&mut self, conditions: Conditions, order: c_int) -> Result<()> {
        self.shared.check_limits()?;
        match super::lock(&self.shared.lookups).find(&self.shared, self.table, conditions) {
            Ok(found) => self.found = Some(found),
            Err(conditions) => {
                let mut rows = (self.table.scan)(&self.shared, &conditions)?;
                if conditions.is_numbered("run") && order == BY_STEP {
                    rows = self.sorted_by_step(rows)?;
                }
                self.row = rows.next().transpose()?;
                self.rows = rows;
            }
        }
        Ok(())
    }

    fn sorted_by_step(&self, rows: Rows) -> Result<Rows> {
        let column = self.table.columns.iter().position(|(name, _)| *name == "step");
        let checked = rows.map(|row| self.shared.check_limits().and(row));
        let mut rows = checked.collect::<Result<Vec<_>>>()?;
        rows.sort_by_key(|row| match row.get(column?)? {
            Cell::Value(step) => step.as_int(),
            Cell::Name(_) => None,
        });
        Ok(Box::new(rows.into_iter().map(Ok)))
    }
}

// SAFETY: the struct is `repr(C)`, and starts with SQLite's base.
unsafe impl VTabCursor for Cursor {
    fn filter(
        &mut self,
        order: c_int,
        plan: Option<&str>,
        arguments: &Filters<'_>,
    ) -> rusqlite::Result<()> {
        self.found = None;
        let mut conditions = Conditions::default();
        for (&[column, operator], argument) in
            plan.unwrap_or_default().as_bytes().as_chunks().0.iter().zip(arguments.iter())
        {
            let (name, role) = self.table.columns[usize::from(column - b'a')];
            match (role, argument) {
                (_, ValueRef::Null) => {
                    self.row = None;
                    return Ok(());
                }
                (Role::Number, ValueRef::Integer(number)) => {
                    let number = number.max(0) as u64;
                    let range = match char::from(operator) {
                        ABOVE => number..=u64::MAX,
                        BELOW => 0..=number,
                        _ => number..=number,
                    };
                    conditions.ranges.push((name, range));
                }
                (Role::Number, _) => {}
                // SQLite may compare a name with a number as a number, so that 7 finds `007`.
                (Role::Name | Role::Alias, ValueRef::Integer(_) | ValueRef::Real(_)) => {
                    conditions.numbered.push(name);
                }
                (_, ValueRef::Text(text)) if role != Role::Label || !may_be_number(text) => {
                    conditions.names.push((name, String::from_utf8_lossy(text).into_owned()));
                }
                (Role::Label, _) => {}
                (_, other) => conditions.names.push((name, super::from_sql(other).to_string())),
            }
        }
        self.scan(conditions, order).map_err(|error| self.shared.fail(error))?;
        if !self.eof() {
            *super::lock(&self.shared.hint) = Some(String::new());
        }
        Ok(())
    }

    fn next(&mut self) -> rusqlite::Result<()> {
        match &mut self.found {
            Some(found) => found.pass_row(),
            None => {
                self.row = self.rows.next().transpose().map_err(|error| self.shared.fail(error))?
            }
        }
        Ok(())
    }

    fn eof(&self) -> bool {
        self.cells().is_none()
    }

    fn column(&self, context: &mut Context, index: c_int) -> rusqlite::Result<()> {
        match self.cells().and_then(|row| row.get(index as usize)) {
            Some(Cell::Name(name)) => context.set_result(&**name),
            Some(Cell::Value(Value::Text(text))) => context.set_result(text),
            Some(Cell::Value(value)) => context.set_result(to_sql(value.clone())),
            None => context.set_result(rusqlite::types::Null),
        }
    }

    /// SQLite drops the repeats among the scans of an `OR` by this, so a row must have the same
    /// number in every scan.
    fn rowid(&self) -> rusqlite::Result<i64> {
        use std::hash::{DefaultHasher, Hash, Hasher};
        let mut hasher = DefaultHasher::new();
        for cell in self.cells().into_iter().flatten() {
            match cell {
                Cell::Value(value) => value.hash(&mut hasher),
                Cell::Name(name) => name.hash(&mut hasher),
            }
        }
        Ok(hasher.finish() as i64)
    }
}
