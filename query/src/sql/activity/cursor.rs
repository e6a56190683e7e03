//! Gives SQLite the rows of one scan after another.

use std::cell::RefCell;
use std::ffi::c_int;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rusqlite::types::{Null, ToSqlOutput};
use rusqlite::vtab::{Context, Filters, VTabCursor, sqlite3_vtab_cursor};
use rustc_hash::FxHashMap;
use tracedb_model::{Depth, Error, Result, Source, Step, Value};
use tracedb_store::Run;

use super::plan::Conditions;
use super::{Column, Table};
use crate::activity::{Activity, Backwards, Batch, Need, Scanner, Stored, Wanted};
use crate::holds_whole_memory;
use crate::sql::{Shared, lock, to_sql};

#[repr(C)]
pub(super) struct Cursor {
    base: sqlite3_vtab_cursor,
    /// The present row's place in the batch, and how many that has. They are equal at the end.
    at: usize,
    count: usize,
    batch: Batch,
    /// How many rows of this run came before the batch.
    passed: u64,
    table: &'static Table,
    shared: Arc<Shared>,
    conditions: Option<Conditions>,
    runs_left: std::vec::IntoIter<String>,
    /// It stays after its scan, since a join's next one is likely to be near.
    scan: Option<Scan>,
    is_scanning: bool,
    twins: RefCell<Twins>,
}

struct Scan {
    run: Run,
    need: Need,
    is_backwards: bool,
    scanner: Box<dyn Scanner>,
}

/// Counts the rows of one step that are equal in all else.
#[derive(Default)]
struct Twins {
    step: u64,
    /// By a row's hash: the place of the last such row in its scan, and how many came before.
    seen: FxHashMap<u64, (u64, u64)>,
}

impl Cursor {
    pub(super) fn new(table: &'static Table, shared: Arc<Shared>) -> Self {
        Self {
            base: sqlite3_vtab_cursor::default(),
            at: 0,
            count: 0,
            batch: Batch::Count(0),
            passed: 0,
            table,
            shared,
            conditions: None,
            runs_left: Vec::new().into_iter(),
            scan: None,
            is_scanning: false,
            twins: RefCell::default(),
        }
    }

    /// Goes to the next batch that has a row, if there is one.
    #[cold]
    fn refill(&mut self) -> rusqlite::Result<()> {
        self.passed += self.count as u64;
        self.at = 0;
        self.count = 0;
        self.find_rows().map_err(|error| self.shared.fail(error))
    }

    fn find_rows(&mut self) -> Result<()> {
        loop {
            self.shared.check_limits()?;
            if let Some(Scan { run, scanner, .. }) = self.scan.as_mut().filter(|_| self.is_scanning)
            {
                let shared = &self.shared;
                let Some(batch) = scanner.next(&|step: Step| shared.pulse(run, step))? else {
                    self.is_scanning = false;
                    continue;
                };
                self.count = batch.count();
                self.batch = batch;
                if self.count > 0 {
                    *lock(&self.shared.hint) = Some(String::new());
                    return Ok(());
                }
            } else if let Some(name) = self.runs_left.next() {
                self.start_run(&name)?;
            } else {
                return Ok(());
            }
        }
    }

    fn start_run(&mut self, name: &str) -> Result<()> {
        let (Some(run), Some(conditions)) = (self.shared.find_run(name)?, &self.conditions) else {
            self.shared.hint(|| self.shared.store.run(name).err());
            return Ok(());
        };
        let wanted = conditions.wanted(self.table, &run)?;
        let need = wanted.need;
        let is_backwards = conditions.is_backwards;
        let fits = |scan: &Scan| {
            scan.run.name() == name && scan.need == need && scan.is_backwards == is_backwards
        };
        if !self.scan.as_ref().is_some_and(fits) {
            // Its machines and threads go before those of the next come.
            self.scan = None;
            let Some(mut scanner) = self.scanner(&run, &wanted)? else { return Ok(()) };
            if is_backwards {
                scanner = Box::new(Backwards::new(scanner, run.last_step()));
            }
            self.scan = Some(Scan { run, need, is_backwards, scanner });
        }
        if let Some(scan) = &mut self.scan {
            scan.scanner.start(wanted);
            self.is_scanning = true;
            self.passed = 0;
            self.twins.take();
        }
        Ok(())
    }

    /// None for a run that has no such rows.
    fn scanner(&self, run: &Run, wanted: &Wanted) -> Result<Option<Box<dyn Scanner>>> {
        let name = run.name();
        let table = self.table.name;
        let is_full = run.info().depth == Depth::Full;
        let stored = || Ok(Some(Box::new(Stored::new(run.clone())) as Box<dyn Scanner>));
        if wanted.activity == Activity::Writes && (is_full || run.write_count() > 0) {
            return stored();
        }
        if run.info().profile.source() != Source::Machine || holds_whole_memory(run)? {
            let cause =
                format!("`{name}` has no {table}: tracedb did not run its instructions itself");
            self.shared.hint(|| Some(Error::not_found(cause)));
            return Ok(None);
        }
        let replayed = self.shared.query.replay_of(run).and_then(|replay| replay.scanner(run));
        let has_pc = is_full && run.catalog()?.find("pc").is_some();
        match replayed {
            Ok(scanner) => Ok(Some(scanner)),
            Err(_) if wanted.activity == Activity::Steps && wanted.need != Need::All && has_pc => {
                stored()
            }
            Err(error) => Err(error.at(format_args!("`{name}` did not store its {table}"))),
        }
    }

    fn step(&self) -> u64 {
        self.batch.step(self.at)
    }

    #[inline]
    fn number(&self, column: Column) -> Option<u64> {
        match (&self.batch, column) {
            (_, Column::Step) => Some(self.step()),
            (Batch::Writes(writes), Column::Address) => Some(writes[self.at].address),
            (Batch::Writes(writes), Column::Old) => Some(writes[self.at].old),
            (Batch::Writes(writes), Column::New) => Some(writes[self.at].new),
            (Batch::Writes(writes), Column::Pc) => Some(writes[self.at].pc),
            (Batch::Steps(steps), Column::Pc) => steps[self.at].pc,
            (Batch::Calls(calls), Column::ReturnStep) => calls[self.at].return_step,
            (Batch::Calls(calls), Column::Called) => Some(calls[self.at].routine),
            (Batch::Calls(calls), Column::Pc) => Some(calls[self.at].from),
            _ => None,
        }
    }

    /// Gives the routine at an address by its name if it has one.
    fn set_routine(
        &self,
        context: &mut Context,
        run: &Run,
        address: Option<u64>,
    ) -> rusqlite::Result<()> {
        let symbols = run.symbols().map_err(|error| self.shared.fail(error))?;
        match address.and_then(|address| symbols.routine_at(address)) {
            Some(name) => context.set_result(name),
            None => set_number(context, address),
        }
    }
}

#[inline]
fn set_number(context: &mut Context, number: Option<u64>) -> rusqlite::Result<()> {
    match number.map(|number| (number, i64::try_from(number))) {
        Some((_, Ok(int))) => context.set_result(int),
        Some((large, _)) => context.set_result(ToSqlOutput::Owned(to_sql(Value::from(large)))),
        None => context.set_result(Null),
    }
}

// SAFETY: the struct is `repr(C)`, and starts with SQLite's base.
unsafe impl VTabCursor for Cursor {
    fn filter(
        &mut self,
        number: c_int,
        plan: Option<&str>,
        arguments: &Filters<'_>,
    ) -> rusqlite::Result<()> {
        let conditions = Conditions::read(self.table, number, plan.unwrap_or_default(), arguments)?;
        let runs = conditions.runs(|| self.shared.store.run_names());
        self.runs_left = runs.map_err(|error| self.shared.fail(error))?.into_iter();
        self.conditions = Some(conditions);
        self.is_scanning = false;
        self.refill()
    }

    #[inline]
    fn next(&mut self) -> rusqlite::Result<()> {
        self.at += 1;
        if self.at < self.count { Ok(()) } else { self.refill() }
    }

    #[inline]
    fn eof(&self) -> bool {
        self.at >= self.count
    }

    fn column(&self, context: &mut Context, index: c_int) -> rusqlite::Result<()> {
        let (Some(column), Some(Scan { run, .. })) = (self.table.column(index), &self.scan) else {
            return context.set_result(Null);
        };
        match (column, &self.batch) {
            (Column::Run, _) => context.set_result(run.name()),
            (Column::Instruction, Batch::Steps(steps)) => {
                context.set_result(&*steps[self.at].instruction)
            }
            (Column::Called, _) => self.set_routine(context, run, self.number(column)),
            (Column::Within, batch) => {
                let pc = self.number(Column::Pc);
                let routine = pc.map(|pc| lock(&self.shared.places).routine(&self.shared, run, pc));
                let routine =
                    routine.transpose().map_err(|error| self.shared.fail(error))?.flatten();
                // A call from no known routine is still told from others by its place.
                let place = pc.filter(|_| matches!(batch, Batch::Calls(_)));
                self.set_routine(context, run, routine.or(place))
            }
            _ => set_number(context, self.number(column)),
        }
    }

    /// SQLite drops the repeats among the scans of an `OR` by this, so a row must have the same
    /// number in every scan. Equal rows meet the same conditions, so each scan sees all or none.
    fn rowid(&self) -> rusqlite::Result<i64> {
        let place = self.passed + self.at as u64;
        let mut hasher = DefaultHasher::new();
        self.scan.as_ref().map(|scan| scan.run.name()).hash(&mut hasher);
        if let Batch::Count(_) = self.batch {
            // Such a scan has every row of its run.
            place.hash(&mut hasher);
            return Ok(hasher.finish() as i64);
        }
        let columns =
            [Column::Step, Column::Address, Column::Old, Column::New, Column::Pc, Column::Called];
        columns.map(|column| self.number(column)).hash(&mut hasher);
        let mut twins = self.twins.borrow_mut();
        if twins.step != self.step() {
            twins.step = self.step();
            twins.seen.clear();
        }
        let (last_place, earlier) = twins.seen.entry(hasher.finish()).or_insert((place, 0));
        *earlier += u64::from(std::mem::replace(last_place, place) != place);
        earlier.hash(&mut hasher);
        Ok(hasher.finish() as i64)
    }
}
