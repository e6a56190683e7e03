//! Finds the runs of a data set: each in a folder of its own, or many in one pack.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tracedb_model::{Error, Result};

use super::ExportedRun;
use super::rows::{self, Row, Rows};
use crate::guard::guarded;

const RUN_FORMAT: u64 = 1;
const PACK_FORMAT: u64 = 2;
const PACK_PREFIX: &str = "pack=";
const FILE_NAME: &str = "data.parquet";
const DETAILS_KEY: &str = "tracedb.run";
const CHECKSUM_KEY: &str = "tracedb.sha256";

/// Where the rows of one exported run are.
#[derive(Clone, Debug, Default)]
pub struct Partition {
    data_set: PathBuf,
    folder: PathBuf,
    /// None if the run has the folder to itself.
    member: Option<Member>,
}

/// One run of a pack.
#[derive(Clone, Debug)]
struct Member {
    place: usize,
    details_sha256: String,
    /// By table.
    rows: BTreeMap<String, Range<usize>>,
}

/// What every footer has.
#[derive(Deserialize)]
struct Files {
    tables: BTreeMap<String, TableFile>,
}

#[derive(Deserialize)]
struct TableFile {
    sha256: String,
}

/// What the footer of a pack has besides. Its runs' rows follow each other in every table.
#[derive(Deserialize)]
struct Pack {
    runs: Vec<PackedRun>,
}

#[derive(Deserialize)]
struct PackedRun {
    details_sha256: String,
    rows: BTreeMap<String, usize>,
}

impl Partition {
    /// Every run of a data set, or those whose folder in any table this is.
    pub fn all_in(path: &Path) -> Result<Vec<Self>> {
        let failed = |cause| Error::io(path.display(), cause);
        let mut folders = Vec::new();
        if path.join("runs").is_dir() {
            for entry in path.join("runs").read_dir().map_err(failed)? {
                let folder = entry.map_err(failed)?.file_name().into();
                folders.push(Self { data_set: path.to_owned(), folder, member: None });
            }
        } else if let [own, _, data_set, ..] =
            path.canonicalize().map_err(failed)?.ancestors().collect::<Vec<_>>()[..]
        {
            let folder = own.file_name().unwrap_or_default().into();
            folders.push(Self { data_set: data_set.to_owned(), folder, member: None });
        }
        folders.retain(|partition| partition.file("runs").is_file());
        folders.sort_by(|one, other| one.folder.cmp(&other.folder));
        let mut found = Vec::new();
        for folder in folders {
            if folder.is_pack() {
                found.extend(folder.members()?);
            } else {
                found.push(folder);
            }
        }
        if found.is_empty() {
            let cause = "it is a folder, but no data set of `tracedb export`, nor a run of one";
            return Err(Error::invalid(cause).at(path.display()));
        }
        Ok(found)
    }

    fn is_pack(&self) -> bool {
        self.folder.to_string_lossy().starts_with(PACK_PREFIX)
    }

    fn members(&self) -> Result<Vec<Self>> {
        let mut ends = BTreeMap::<String, usize>::new();
        let mut members = Vec::new();
        for (place, run) in self.footer::<Pack>()?.runs.into_iter().enumerate() {
            let mut rows = BTreeMap::new();
            for (table, count) in run.rows {
                let end = ends.entry(table.clone()).or_default();
                let start = *end;
                *end = start.saturating_add(count);
                rows.insert(table, start..*end);
            }
            let member = Member { place, details_sha256: run.details_sha256, rows };
            members.push(Self { member: Some(member), ..self.clone() });
        }
        Ok(members)
    }

    pub fn open(&self) -> Result<ExportedRun> {
        let run = match &self.member {
            None => self.footer()?,
            Some(member) => self.details_of(member)?,
        };
        Ok(ExportedRun { partition: self.clone(), ..run })
    }

    /// Checks that each file is there, and as it was written. A pack's first run does so for all.
    pub fn verify(&self) -> Result<()> {
        if self.member.as_ref().is_some_and(|member| member.place > 0) {
            return Ok(());
        }
        for (table, TableFile { sha256 }) in self.footer::<Files>()?.tables {
            let path = self.file(&table);
            if rows::sha256(&path).map_err(|cause| Error::io(path.display(), cause))? != sha256 {
                return Err(changed().at(path.display()));
            }
        }
        Ok(())
    }

    /// What `read` makes of each of the run's rows in a table.
    pub(super) fn rows<T>(
        &self,
        table: &str,
        read: impl Fn(&Row) -> Result<T> + 'static,
    ) -> Result<Rows<T>> {
        let part = |member: &Member| member.rows.get(table).cloned().unwrap_or_default();
        Rows::open(self.file(table), self.member.as_ref().map(part), read)
    }

    fn file(&self, table: &str) -> PathBuf {
        self.data_set.join(table).join(&self.folder).join(FILE_NAME)
    }

    fn details_of(&self, member: &Member) -> Result<ExportedRun> {
        let path = self.file("runs");
        let row = member.place..member.place + 1;
        let read = |row: &Row| row.name("details").map(str::to_owned);
        let details = Rows::open(path.clone(), Some(row), read)?.next().transpose()?;
        let details = details.filter(|details| sha256_of(details) == member.details_sha256);
        let run = serde_json::from_str(&details.ok_or_else(|| changed().at(path.display()))?);
        run.map_err(|cause| Error::invalid(cause).at(path.display()))
    }

    /// The footer of the file in `runs`.
    fn footer<T: DeserializeOwned>(&self) -> Result<T> {
        let path = self.file("runs");
        let file = File::open(&path).map_err(|cause| Error::io(path.display(), cause))?;
        let format = if self.is_pack() { PACK_FORMAT } else { RUN_FORMAT };
        read_footer(file, format).map_err(|error| error.at(path.display()))
    }
}

fn read_footer<T: DeserializeOwned>(file: File, wanted_format: u64) -> Result<T> {
    let reader = guarded("Parquet", || ParquetRecordBatchReaderBuilder::try_new(file))?;
    let footer = reader.metadata().file_metadata().key_value_metadata();
    let entry = |key: &str| footer?.iter().find(|entry| entry.key == key)?.value.as_ref();
    let details = entry(DETAILS_KEY)
        .filter(|details| entry(CHECKSUM_KEY) == Some(&sha256_of(details)))
        .ok_or_else(changed)?;
    let details: serde_json::Value = serde_json::from_str(details).map_err(Error::invalid)?;
    let format = &details["format"];
    if *format != wanted_format {
        return Err(Error::invalid(format!(
            "it has format {format}, and in such a folder this tracedb reads format {wanted_format}"
        )));
    }
    serde_json::from_value(details).map_err(Error::invalid)
}

fn sha256_of(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn changed() -> Error {
    Error::damaged("it is not as `tracedb export` wrote it; import an edited table as one file")
}
