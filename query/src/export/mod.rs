//! Writes runs as a Parquet data set: `DIR/TABLE/run=NAME/data.parquet`. `docs/export.md` has the
//! schema.
//!
//! Reading order: `partition` (a run's folder), `table` (one file), then `changes` and `tables`
//! (their rows).

mod changes;
mod partition;
mod table;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64};

use schemars::JsonSchema;
use serde::Serialize;
use tracedb_model::{Error, Result};
use tracedb_store::Run;

use self::table::{FILE_NAME, Target};

/// A run is part of the data set once it is in the first, so that one comes last and goes first.
const TABLES: [&str; 6] = ["runs", "signals", "changes", "events", "turns", "writes"];

/// A folder that holds a data set, or is to.
pub struct Export<'a> {
    pub folder: &'a Path,
    /// Write a run again that the data set has already.
    pub replace: bool,
    /// Once this is set, the work ends with [`Error::interrupted`].
    pub interrupt: &'a AtomicBool,
    /// Is told of each batch of rows.
    pub on_rows: &'a (dyn Fn(u64) + Sync),
}

/// What became of one run.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Exported {
    pub name: String,
    /// The name of its folder in each table.
    pub partition: String,
    /// False if the data set had this very run already.
    pub written: bool,
    pub rows: u64,
    pub bytes: u64,
}

impl Export<'_> {
    /// Whether the run is still to be written. Another run under its name is an error.
    pub fn lacks(&self, run: &Run) -> Result<bool> {
        let file = self.place(TABLES[0], run).join(FILE_NAME);
        if !file.exists() {
            return Ok(true);
        }
        let name = run.name();
        let folder = self.folder.display();
        match tables::identity_in(&file) {
            Some((other, _)) if other != name => Err(Error::invalid(format!(
                "`{name}` and `{other}` would share a folder, since {folder} ignores letter case"
            ))),
            _ if self.replace => Ok(true),
            Some((_, digest)) if digest.is_some() && digest == run.info().digest => Ok(false),
            _ => Err(Error::invalid(format!(
                "{folder} has another run `{name}`: give --replace to write over it"
            ))),
        }
    }

    /// Adds a run. Readers see none of it until all of its files are whole.
    pub fn add(&self, run: &Run) -> Result<Exported> {
        let name = run.name().to_owned();
        let partition = partition::folder_name(run.name());
        if !self.lacks(run)? {
            return Ok(Exported { name, partition, written: false, rows: 0, bytes: 0 });
        }
        let failed = |cause| Error::io(self.folder.display(), cause);
        fs::create_dir_all(self.folder).map_err(failed)?;
        // Every engine passes over a name that begins with a dot.
        let staging =
            tempfile::Builder::new().prefix(".partial").tempdir_in(self.folder).map_err(failed)?;
        let bytes = AtomicU64::new(0);
        let rows = tables::write_all(
            run,
            &Target { export: self, folder: staging.path(), bytes: &bytes },
        )?;
        if self.lacks(run)? {
            self.publish(run, staging.path()).map_err(failed)?;
        }
        Ok(Exported { name, partition, written: true, rows, bytes: bytes.into_inner() })
    }

    fn publish(&self, run: &Run, staging: &Path) -> std::io::Result<()> {
        let old = self.place(TABLES[0], run).join(FILE_NAME);
        if old.exists() {
            fs::remove_file(old)?;
        }
        TABLES.iter().rev().try_for_each(|table| {
            let place = self.place(table, run);
            fs::create_dir_all(&place)?;
            fs::rename(staging.join(table), place.join(FILE_NAME))
        })
    }

    fn place(&self, table: &str, run: &Run) -> PathBuf {
        self.folder.join(table).join(partition::folder_name(run.name()))
    }
}
