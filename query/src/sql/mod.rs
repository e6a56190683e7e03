//! Read-only SQLite over a store's runs.
//!
//! The connection is an empty database in memory, so a query can reach no file, and not the store's
//! own schema either. `tables` gives the rows, `vtab` hands them to SQLite, `output` writes results.
//! `lookups` and `decoded` keep what a join or `value_at` would read again for each row.

mod activity;
mod columnar;
mod decoded;
mod lookups;
mod output;
mod tables;
mod vtab;

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clru::CLruCache;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::{ToSqlOutput, Value as SqlValue, ValueRef};
use tracedb_model::{Error, Position, Result, Step, Value};
use tracedb_store::{Run, Store};

use self::decoded::Decoded;
use self::lookups::Lookups;
pub use self::output::{Format, TextTable};
use crate::Query;

/// The longest text that a query may build.
const TEXT_BYTES_MAX: i32 = 1 << 27;
/// How many of SQLite's instructions pass between two looks at the clock.
const CHECK_EVERY_INSTRUCTIONS: i32 = 10_000;
/// Past this many, the run that was used least recently is closed.
const OPEN_RUNS_MAX: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// Is given each row, and says whether to go on.
pub type VisitRow<'a> = &'a mut dyn FnMut(&[Value]) -> Result<bool>;

/// Is told the step that a scan of a run has reached, and that run's last.
pub type OnProgress = Arc<dyn Fn(Step, Step) + Send + Sync>;

/// When a query is given up, and who follows it.
#[derive(Clone, Default)]
pub struct Limits {
    pub time: Option<Duration>,
    /// Once this is set, the query ends with [`Error::interrupted`].
    pub interrupt: Option<Arc<AtomicBool>>,
    pub on_progress: Option<OnProgress>,
}

/// A read-only SQL connection to a store.
pub struct Sql {
    connection: Connection,
    shared: Arc<Shared>,
}

/// What the tables and functions of one connection share.
struct Shared {
    store: Store,
    query: Query,
    limits: Limits,
    started: Mutex<Instant>,
    runs: Mutex<CLruCache<String, Run>>,
    places: Mutex<activity::Places>,
    decoded: Mutex<Decoded>,
    lookups: Mutex<Lookups>,
    /// SQLite passes on only an error's text, so the error itself waits here.
    failure: Mutex<Option<Error>>,
    hint: Mutex<Option<String>>,
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().expect("no panic holds it")
}

impl Shared {
    fn find_run(&self, name: &str) -> Result<Option<Run>> {
        let mut runs = lock(&self.runs);
        if let Some(run) = runs.get(name) {
            return Ok(Some(run.clone()));
        }
        let run = self.store.find_run(name)?;
        if let Some(run) = &run {
            runs.put(name.to_owned(), run.clone());
        }
        Ok(run)
    }

    fn run(&self, name: &str) -> Result<Run> {
        self.find_run(name)?.map_or_else(|| self.store.run(name), Ok)
    }

    fn check_limits(&self) -> Result<()> {
        if self.limits.interrupt.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            return Err(Error::interrupted());
        }
        match self.limits.time {
            Some(time) if lock(&self.started).elapsed() > time => Err(Error::limit(format!(
                "the query was stopped after {time:?}: narrow it with conditions on run, signal and step"
            ))),
            _ => Ok(()),
        }
    }

    fn pulse(&self, run: &Run, step: Step) -> Result<()> {
        if let Some(on_progress) = &self.limits.on_progress {
            on_progress(step, run.last_step());
        }
        self.check_limits()
    }

    fn fail(&self, error: Error) -> rusqlite::Error {
        let message = error.to_string();
        *lock(&self.failure) = Some(error);
        rusqlite::Error::ModuleError(message)
    }

    /// Keeps the first reason why a condition can match nothing.
    fn hint(&self, reason: impl FnOnce() -> Option<Error>) {
        let mut hint = lock(&self.hint);
        if hint.is_none() {
            *hint = reason().map(|error| error.to_string());
        }
    }

    fn value_at(&self, arguments: [ValueRef; 3]) -> Result<Value> {
        let [Value::Text(run), Value::Text(signal), position] = arguments.map(from_sql) else {
            let is_null = arguments.contains(&ValueRef::Null);
            let wrong =
                || Error::invalid("value_at takes a run's name, a signal's name and a position");
            return if is_null { Ok(Value::Unknown) } else { Err(wrong()) };
        };
        if !position.is_known() {
            return Ok(Value::Unknown);
        }
        self.check_limits()?;
        let run = self.run(&run)?;
        let position = match position.as_int().map(u64::try_from) {
            Some(Ok(step)) => Position::Step(step),
            _ => position.to_string().parse()?,
        };
        let at_hand = lock(&self.decoded).value(&run, &signal, run.step_of(&position)?)?;
        at_hand.map_or_else(|| self.query.value(&run, &signal, &position), Ok)
    }
}

impl Sql {
    pub fn new(store: &Store, query: &Query, limits: Limits) -> Result<Self> {
        let shared = Arc::new(Shared {
            store: store.clone(),
            query: query.clone(),
            limits,
            started: Mutex::new(Instant::now()),
            runs: Mutex::new(CLruCache::new(OPEN_RUNS_MAX)),
            places: Mutex::default(),
            decoded: Mutex::default(),
            lookups: Mutex::default(),
            failure: Mutex::default(),
            hint: Mutex::default(),
        });
        let connection = connect(&shared).map_err(|cause| Error::io("SQLite", cause))?;
        Ok(Self { connection, shared })
    }

    /// The names of a query's columns.
    pub fn columns(&self, query: &str) -> Result<Vec<String>> {
        Ok(self.prepare(query)?.column_names().map(str::to_owned).collect())
    }

    /// Visits each row until `visit` returns false. NULL is [`Value::Unknown`].
    pub fn for_each_row(&self, query: &str, visit: VisitRow) -> Result<()> {
        *lock(&self.shared.started) = Instant::now();
        *lock(&self.shared.places) = activity::Places::default();
        *lock(&self.shared.hint) = None;
        lock(&self.shared.runs).clear();
        *lock(&self.shared.decoded) = Decoded::default();
        *lock(&self.shared.lookups) = Lookups::default();
        let mut statement = self.prepare(query)?;
        let mut values = vec![Value::Unknown; statement.column_count()];
        let mut rows = statement.query([]).map_err(|error| self.explain(error))?;
        while let Some(row) = rows.next().map_err(|error| self.explain(error))? {
            for (index, value) in values.iter_mut().enumerate() {
                *value = from_sql(row.get_ref_unwrap(index));
            }
            if !visit(&values)? {
                break;
            }
        }
        Ok(())
    }

    /// Why the last query found no row in any table: it named a run or a signal that is not there.
    pub fn hint(&self) -> Option<String> {
        lock(&self.shared.hint).clone().filter(|hint| !hint.is_empty())
    }

    fn prepare(&self, query: &str) -> Result<rusqlite::Statement<'_>> {
        let statement = self.connection.prepare(query).map_err(|error| self.explain(error))?;
        if statement.readonly() && statement.column_count() > 0 {
            Ok(statement)
        } else {
            Err(read_only())
        }
    }

    fn explain(&self, error: rusqlite::Error) -> Error {
        if let Some(failure) =
            lock(&self.shared.failure).take().or(self.shared.check_limits().err())
        {
            return failure;
        }
        match error {
            rusqlite::Error::MultipleStatement => {
                Error::invalid("SQL: give one statement at a time")
            }
            _ if error.sqlite_error_code()
                == Some(rusqlite::ErrorCode::AuthorizationForStatementDenied) =>
            {
                read_only()
            }
            _ if error.to_string().contains("may not be modified") => read_only(),
            _ if error.to_string().contains("no such ") => {
                let tables: Vec<String> = tables::TABLES
                    .iter()
                    .map(|table| table.signature())
                    .chain(activity::signatures())
                    .collect();
                Error::invalid(format!("SQL: {error}\nThe tables are:\n  {}", tables.join("\n  ")))
            }
            _ => Error::invalid(format!("SQL: {error}")),
        }
    }
}

fn read_only() -> Error {
    Error::invalid("SQL here is read-only: give one SELECT")
}

fn connect(shared: &Arc<Shared>) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open_in_memory()?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, TEXT_BYTES_MAX)?;
    for table in &tables::TABLES {
        vtab::register(&connection, table, shared)?;
    }
    activity::register(&connection, shared)?;
    let ours = Arc::clone(shared);
    connection.create_scalar_function(
        "value_at",
        3,
        FunctionFlags::SQLITE_DETERMINISTIC,
        move |call| {
            let value = ours.value_at([0, 1, 2].map(|index| call.get_raw(index)));
            value.map(|value| ToSqlOutput::Owned(to_sql(value))).map_err(|error| ours.fail(error))
        },
    )?;
    let shared = Arc::clone(shared);
    connection
        .progress_handler(CHECK_EVERY_INSTRUCTIONS, Some(move || shared.check_limits().is_err()))?;
    connection.authorizer(Some(|context: AuthContext| match context.action {
        AuthAction::Pragma { pragma_name: "table_info" | "table_xinfo", .. } => {
            Authorization::Allow
        }
        AuthAction::Pragma { .. } | AuthAction::Attach { .. } => Authorization::Deny,
        _ => Authorization::Allow,
    }))?;
    Ok(connection)
}

/// What SQLite has no type for comes as text: an integer above 2^63-1, and NaN.
fn to_sql(value: Value) -> SqlValue {
    match value {
        Value::Unknown => SqlValue::Null,
        Value::Int(int) => {
            i64::try_from(int).map_or_else(|_| SqlValue::Text(int.to_string()), SqlValue::Integer)
        }
        Value::Float(float) if float.is_nan() => SqlValue::Text(value.to_string()),
        Value::Float(float) => SqlValue::Real(float),
        Value::Bool(flag) => SqlValue::Integer(flag.into()),
        Value::Text(text) => SqlValue::Text(text),
    }
}

fn from_sql(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Unknown,
        ValueRef::Integer(int) => int.into(),
        ValueRef::Real(float) => float.into(),
        ValueRef::Text(bytes) => String::from_utf8_lossy(bytes).into_owned().into(),
        ValueRef::Blob(bytes) => hex::encode(bytes).into(),
    }
}
