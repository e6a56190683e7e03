//! Opens the file, and lends out its connection.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
use tracedb_migrations::{APPLICATION_ID, FORMAT, READ_AS_IS_FORMAT};
use tracedb_model::{Error, ErrorKind, Result};

use crate::cache::Cache;
use crate::read::LastPages;

/// How long to wait for other writers. A `gc` or `merge` of a large store holds the lock longest.
const LOCK_WAIT: Duration = Duration::from_secs(600);

/// A store: one SQLite file of runs. Clones share a connection, and may be used from any thread.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    path: PathBuf,
    connection: Mutex<Connection>,
    cache: Cache,
    last_pages: LastPages,
    is_sealed: bool,
}

impl Shared {
    fn new(path: &Path, connection: Connection) -> Self {
        Self {
            path: path.to_owned(),
            connection: Mutex::new(connection),
            cache: Cache::default(),
            last_pages: LastPages::default(),
            is_sealed: false,
        }
    }
}

/// Trouble inside a transaction: SQLite's, which still lacks the file's name, or our own.
pub(crate) enum Trouble {
    Sqlite(rusqlite::Error),
    Ours(Error),
}

impl From<rusqlite::Error> for Trouble {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Ours(error)
    }
}

impl Trouble {
    fn in_file(self, path: &Path) -> Error {
        let error = match self {
            Self::Ours(error) => return error,
            Self::Sqlite(error) => error,
        };
        let path = path.display();
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => {
                Error::invalid(format!("{path} is not a tracedb store"))
            }
            // A wrong type or a missing table is damage too: no release writes one.
            None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::Unknown | ErrorCode::TooBig) => {
                Error::damaged(format!("{path} is damaged: {error}"))
            }
            Some(ErrorCode::SystemIoFailure) => {
                Error::io(path, format_args!("{error}: is the disk full, or failing?"))
            }
            Some(_) => Error::io(path, error),
        }
    }
}

impl Store {
    /// Opens a store that exists, also on a read-only medium.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if !path.exists() {
            return Err(Error::not_found(format!("there is no store at {}", path.display())));
        }
        Self::new(path, OpenFlags::empty())
    }

    /// Opens a store, and makes it first if there is none.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(path.as_ref(), OpenFlags::SQLITE_OPEN_CREATE)
    }

    /// Opens the store that was unpacked from `bundle`. It goes by that name, and takes no writes.
    pub fn open_sealed(path: &Path, bundle: &Path) -> Result<Self> {
        let open = || {
            let connection = configure(open_immutable(path)?)?;
            match read_header(&connection)? {
                (APPLICATION_ID, READ_AS_IS_FORMAT..=FORMAT, _) => Ok(connection),
                // One of another format is refused or migrated, as any store is.
                _ => connect(path, OpenFlags::empty()),
            }
        };
        let connection = open().map_err(|trouble| Error::damaged(trouble.in_file(bundle)))?;
        Ok(Self(Arc::new(Shared { is_sealed: true, ..Shared::new(bundle, connection) })))
    }

    /// Refuses a store that takes no writes.
    pub fn require_unsealed(&self) -> Result<()> {
        if self.0.is_sealed {
            return Err(Error::invalid(format!(
                "{0} is a sealed bundle, which is only read; `tracedb merge {0} --db NEW.db` copies its runs",
                self.path().display()
            )));
        }
        Ok(())
    }

    fn new(path: &Path, create: OpenFlags) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::invalid(format!("{} is a folder, not a store", path.display())));
        }
        let connection = connect(path, create).map_err(|trouble| trouble.in_file(path))?;
        Ok(Self(Arc::new(Shared::new(path, connection))))
    }

    /// Whether this file is a store, so that no output is written over it.
    pub fn is_at(path: &Path) -> bool {
        const APPLICATION_ID_AT: usize = 68;
        let mut header = [0; APPLICATION_ID_AT + size_of::<u32>()];
        path.is_file()
            && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
            && header.starts_with(b"SQLite format 3\0")
            && header.ends_with(&APPLICATION_ID.to_be_bytes())
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub(crate) fn cache(&self) -> &Cache {
        &self.0.cache
    }

    pub(crate) fn last_pages(&self) -> &LastPages {
        &self.0.last_pages
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn with<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Trouble>,
    ) -> Result<T> {
        let mut connection = self.0.connection.lock().expect("no panic holds the connection");
        work(&mut connection).map_err(|trouble| trouble.in_file(self.path()))
    }

    /// Does all of `work` or none of it, while no one else writes.
    pub(crate) fn transact<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Trouble>,
    ) -> Result<T> {
        self.require_unsealed()?;
        self.with(|connection| {
            let transaction = connection.transaction()?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
    }

    /// As [`Store::transact`], for work that writes a run. An older store gets today's format first.
    pub(crate) fn transact_run<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Trouble>,
    ) -> Result<T> {
        self.require_unsealed()?;
        self.with(|connection| {
            let format: u32 =
                connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
            if format != FORMAT {
                migrate(connection, self.path())?;
            }
            Ok(())
        })?;
        self.transact(work)
    }

    /// Makes all that is committed survive a power cut. A commit alone survives only a crash.
    pub fn sync(&self) -> Result<()> {
        self.with(|connection| Ok(connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?))
    }
}

fn connect(path: &Path, create: OpenFlags) -> Result<Connection, Trouble> {
    // An absolute path cannot be mistaken for `:memory:` or a `file:` address.
    let path = &std::path::absolute(path).map_err(|cause| Error::io(path.display(), cause))?;
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | create;
    let mut connection = configure(Connection::open_with_flags(path, flags)?)?;
    let header = match read_header(&connection) {
        Err(error) if cannot_write_beside(&error, path, create) => {
            connection = configure(open_immutable(path)?)?;
            read_header(&connection)?
        }
        header => header?,
    };
    let name = path.display();
    match header {
        (APPLICATION_ID, READ_AS_IS_FORMAT..=FORMAT, _) => {}
        (APPLICATION_ID, format, _) if format > FORMAT => {
            let cause = format!(
                "{name} has format {format}, from a newer tracedb; this one reads up to format {FORMAT}"
            );
            return Err(Error::invalid(cause).into());
        }
        (APPLICATION_ID, 1.., _) => migrate(&mut connection, path)?,
        (0, 0, 0) if !create.is_empty() => {
            start_file(&connection)?;
            migrate(&mut connection, path)?;
        }
        (0, 0, 0) => {
            return Err(Error::invalid(format!("{name} is empty, and not a tracedb store")).into());
        }
        _ => return Err(Error::invalid(format!("{name} is not a tracedb store")).into()),
    }
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    Ok(connection)
}

fn configure(mut connection: Connection) -> rusqlite::Result<Connection> {
    connection.busy_timeout(LOCK_WAIT)?;
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    // A stranger's store could hide endless or harmful SQL behind our tables' names.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    Ok(connection)
}

/// The application, the format and the number of tables, all of one moment.
fn read_header(connection: &Connection) -> rusqlite::Result<(u32, u32, u32)> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    let number = |row: &rusqlite::Row, index| row.get::<_, i64>(index).map(|number| number as u32);
    connection.query_row(query, [], |row| Ok((number(row, 0)?, number(row, 1)?, number(row, 2)?)))
}

/// A reader of a WAL file makes two files beside it. Where it cannot, and no log is waiting there,
/// the file itself is the whole store.
fn cannot_write_beside(error: &rusqlite::Error, path: &Path, create: OpenFlags) -> bool {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let is_refused = match error.sqlite_error_code() {
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => true,
        Some(ErrorCode::SystemIoFailure | ErrorCode::DiskFull) => create.is_empty(),
        _ => false,
    };
    is_refused && !std::fs::metadata(log).is_ok_and(|log| log.len() > 0)
}

fn open_immutable(path: &Path) -> rusqlite::Result<Connection> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let escaped: String = bytes.iter().map(|byte| format!("%{byte:02X}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)
}

fn start_file(connection: &Connection) -> rusqlite::Result<()> {
    let start = Instant::now();
    loop {
        // A change of journal does not wait for locks by itself.
        match connection
            .execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
        {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && start.elapsed() < LOCK_WAIT =>
            {
                std::thread::sleep(Duration::from_millis(2));
            }
            result => return result,
        }
    }
}

fn migrate(connection: &mut Connection, path: &Path) -> Result<()> {
    tracedb_migrations::migrate(connection).map_err(|cause| {
        Error::new(
            ErrorKind::Io,
            format!("{} cannot be brought to format {FORMAT}: {cause}", path.display()),
        )
    })
}
