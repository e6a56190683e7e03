//! The functions `routine_of` and `address_of`, which lead from addresses to names and back.

use std::sync::Arc;

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ToSqlOutput;
use rustc_hash::FxHashMap;
use tracedb_model::{Error, ErrorKind, Result, Source, Value};
use tracedb_store::Run;

use crate::activity::Locator;
use crate::sql::{Shared, from_sql, lock, to_sql};
use crate::{Subject, holds_whole_memory, unknown_signal};

/// Past this many, what is known of routines or of names is forgotten.
const KNOWN_MAX: usize = 1 << 20;

/// What one query has learnt of places.
#[derive(Default)]
pub(in crate::sql) struct Places {
    /// That of the run that was last asked about.
    locator: Option<(String, Box<dyn Locator>)>,
    /// By run and `pc`.
    routines: FxHashMap<String, FxHashMap<u64, Option<u64>>>,
    known: usize,
    /// By run and name.
    addresses: FxHashMap<(String, String), u64>,
}

impl Places {
    fn locator(&mut self, shared: &Shared, run: &Run) -> Result<&mut dyn Locator> {
        let name = run.name();
        let kept = match self.locator.take() {
            Some(kept) if kept.0 == name => kept,
            _ => {
                let needed = |error: Error| {
                    error.at(format_args!("only its machine knows the places of `{name}`"))
                };
                (name.to_owned(), shared.query.replay_of(run).map_err(needed)?.locator(run)?)
            }
        };
        Ok(&mut *self.locator.insert(kept).1)
    }

    /// The address of the routine that holds an instruction.
    pub(super) fn routine(&mut self, shared: &Shared, run: &Run, pc: u64) -> Result<Option<u64>> {
        if let Some(&known) = self.routines.get(run.name()).and_then(|known| known.get(&pc)) {
            return Ok(known);
        }
        let routine = if run.info().profile.source() != Source::Machine || holds_whole_memory(run)?
        {
            run.symbols()?.routine_before(pc).map(|(start, _)| start)
        } else {
            self.locator(shared, run)?.routine(pc)?
        };
        self.known += 1;
        if self.known.is_multiple_of(KNOWN_MAX) {
            self.routines.clear();
        }
        self.routines.entry(run.name().to_owned()).or_default().insert(pc, routine);
        Ok(routine)
    }
}

fn routine_of(shared: &Shared, run: &Run, pc: &Value) -> Result<Value> {
    let pc = pc.as_int().and_then(|pc| u64::try_from(pc).ok());
    let pc = pc.ok_or_else(|| Error::invalid("routine_of takes a run's name and an address"))?;
    let Some(start) = lock(&shared.places).routine(shared, run, pc)? else {
        return Ok(Value::Unknown);
    };
    Ok(run.symbols()?.routine_at(start).map_or_else(|| start.into(), Value::from))
}

fn address_of(shared: &Shared, run: &Run, name: &Value) -> Result<Value> {
    let mut places = lock(&shared.places);
    let key = (run.name().to_owned(), name.to_string());
    if let Some(&known) = places.addresses.get(&key) {
        return Ok(known.into());
    }
    let address = find_address(places.locator(shared, run)?, run, &key.1)?;
    if places.addresses.len() == KNOWN_MAX {
        places.addresses.clear();
    }
    places.addresses.insert(key, address);
    Ok(address.into())
}

fn find_address(locator: &mut dyn Locator, run: &Run, name: &str) -> Result<u64> {
    match locator.address(&Subject::find(run, name)?.expression) {
        Ok(Some(address)) => Ok(address),
        Ok(None) => Err(Error::invalid(format!("`{name}` has no address in `{}`", run.name()))),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let routine = run.symbols()?.routines().find(|(_, known)| *known == name);
            routine.map(|(start, _)| start).ok_or_else(|| unknown_signal(run, name, ""))
        }
        Err(error) => Err(error),
    }
}

pub(super) fn register(connection: &Connection, shared: &Arc<Shared>) -> rusqlite::Result<()> {
    type Function = fn(&Shared, &Run, &Value) -> Result<Value>;
    for (name, function) in [("routine_of", routine_of as Function), ("address_of", address_of)] {
        let shared = Arc::clone(shared);
        connection.create_scalar_function(
            name,
            2,
            FunctionFlags::SQLITE_DETERMINISTIC,
            move |call| {
                let [run, argument] = [0, 1].map(|index| from_sql(call.get_raw(index)));
                if !run.is_known() || !argument.is_known() {
                    return Ok(ToSqlOutput::Owned(to_sql(Value::Unknown)));
                }
                let value =
                    shared.run(&run.to_string()).and_then(|run| function(&shared, &run, &argument));
                value
                    .map(|value| ToSqlOutput::Owned(to_sql(value)))
                    .map_err(|error| shared.fail(error))
            },
        )?;
    }
    Ok(())
}
