//! The tables `writes`, `steps` and `calls`, which may have billions of rows.
//!
//! They have a virtual table of their own, whose cursor only counts through a batch. `plan` turns
//! conditions into what is wanted, `cursor` gives the rows, and `places` names their routines.

mod cursor;
mod places;
mod plan;

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use rusqlite::Connection;
use rusqlite::vtab::{IndexInfo, Module, VTab, VTabConnection, sqlite3_vtab};

use self::cursor::Cursor;
pub(super) use self::places::Places;
use super::Shared;
use crate::activity::Activity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Column {
    Run,
    Step,
    Address,
    Old,
    New,
    Pc,
    Instruction,
    ReturnStep,
    /// The routine that is called.
    Called,
    /// The routine that holds the instruction.
    Within,
}

struct Table {
    name: &'static str,
    activity: Activity,
    /// Each one's name, and the rest of its declaration.
    columns: &'static [(&'static str, &'static str, Column)],
}

const RUN: (&str, &str, Column) = ("run", "TEXT", Column::Run);
const STEP: (&str, &str, Column) = ("step", "INTEGER", Column::Step);
const HIDDEN: &str = "HIDDEN";

#[rustfmt::skip]
static TABLES: [Table; 3] = [
    Table { name: "writes", activity: Activity::Writes, columns: &[
        RUN, STEP, ("address", "", Column::Address), ("old", "", Column::Old), ("new", "", Column::New),
        ("pc", "", Column::Pc),
    ] },
    Table { name: "steps", activity: Activity::Steps, columns: &[
        RUN, STEP, ("pc", "", Column::Pc), ("instruction", "", Column::Instruction),
        ("routine", HIDDEN, Column::Within),
    ] },
    Table { name: "calls", activity: Activity::Calls, columns: &[
        RUN, STEP, ("return_step", "INTEGER", Column::ReturnStep), ("routine", "", Column::Called),
        ("caller", "", Column::Within),
    ] },
];

impl Table {
    fn column(&self, index: impl TryInto<usize>) -> Option<Column> {
        Some(self.columns.get(index.try_into().ok()?)?.2)
    }
}

/// Such as `writes(run, step, …)`.
pub(super) fn signatures() -> impl Iterator<Item = String> {
    TABLES.iter().map(|table| {
        let shown = table.columns.iter().filter(|(_, declared, _)| *declared != HIDDEN);
        let names: Vec<&str> = shown.map(|(name, ..)| *name).collect();
        format!("{}({})", table.name, names.join(", "))
    })
}

pub(super) fn register(connection: &Connection, shared: &Arc<Shared>) -> rusqlite::Result<()> {
    const MODULE: Module<VirtualTable> = Module::eponymous_only_module();
    for table in &TABLES {
        connection.create_module(table.name, &MODULE, Some((table, Arc::clone(shared))))?;
    }
    places::register(connection, shared)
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
        let columns =
            table.columns.iter().map(|(name, declared, _)| format!("\"{name}\" {declared}"));
        let schema = format!("CREATE TABLE x({})", columns.collect::<Vec<_>>().join(", "));
        Ok((CString::new(schema)?.into(), Self { base: sqlite3_vtab::default(), table, shared }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> rusqlite::Result<bool> {
        plan::choose(self.table, info).map(|()| true)
    }

    fn open(&mut self) -> rusqlite::Result<Cursor> {
        Ok(Cursor::new(self.table, Arc::clone(&self.shared)))
    }
}
