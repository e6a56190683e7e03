//! The SQL that reads and writes rows, each checked against its hash.

use std::sync::Arc;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Row, params};
use tracedb_model::{Error, Result, near_names};

use crate::blob::{self, Blob};
use crate::cache::Cache;
use crate::database::Trouble;
use crate::manifest::Manifest;
use crate::{Hash, RunInfo, Store, stored};

/// A blob as the table holds it.
pub(crate) struct PackedBlob {
    pub links: Vec<u8>,
    pub data: Vec<u8>,
}

impl PackedBlob {
    pub fn unpack(&self, hash: Hash) -> Result<Blob> {
        let blob =
            Blob { links: blob::split_links(&self.links)?, content: blob::unpack(&self.data)? };
        if blob.hash() == hash {
            Ok(blob)
        } else {
            Err(Error::damaged("it does not match its hash"))
        }
    }
}

pub(crate) fn select_blob(
    connection: &Connection,
    hash: Hash,
) -> rusqlite::Result<Option<PackedBlob>> {
    let mut select = connection.prepare_cached("SELECT links, data FROM blobs WHERE hash = ?")?;
    select
        .query_row([hash.0], |row| Ok(PackedBlob { links: row.get(0)?, data: row.get(1)? }))
        .optional()
}

pub(crate) fn has_blob(connection: &Connection, hash: Hash) -> rusqlite::Result<bool> {
    connection.prepare_cached("SELECT 1 FROM blobs WHERE hash = ?")?.exists([hash.0])
}

/// Replaces what is there, which mends a damaged copy.
pub(crate) fn insert_blob(
    connection: &Connection,
    hash: Hash,
    blob: &PackedBlob,
) -> rusqlite::Result<()> {
    let insert = "INSERT OR REPLACE INTO blobs (hash, links, data) VALUES (?, ?, ?)";
    connection.prepare_cached(insert)?.execute(params![hash.0, blob.links, blob.data]).map(drop)
}

/// A run as the table holds it.
pub(crate) struct PackedRun {
    name: String,
    summary: String,
    manifest_hash: Hash,
    manifest: Vec<u8>,
}

fn checksum(name: &[u8], summary: &[u8], manifest_hash: &[u8]) -> Hash {
    blake3::hash(&[manifest_hash, name, b"\0", summary].concat()).into()
}

impl PackedRun {
    pub fn new(info: &RunInfo, manifest: &Manifest) -> Self {
        let manifest = blob::pack(&stored::manifest::encode(manifest));
        Self {
            name: info.name.clone(),
            summary: stored::summary::encode(info),
            manifest_hash: blake3::hash(&manifest).into(),
            manifest,
        }
    }

    fn checksum(&self) -> Hash {
        checksum(self.name.as_bytes(), self.summary.as_bytes(), &self.manifest_hash.0)
    }

    pub fn insert(&self, connection: &Connection) -> rusqlite::Result<i64> {
        let insert = "INSERT INTO runs (name, summary, manifest_hash, checksum, manifest) VALUES (?, ?, ?, ?, ?)";
        let values = params![
            self.name,
            self.summary,
            self.manifest_hash.0,
            self.checksum().0,
            self.manifest
        ];
        let id = connection.prepare_cached(insert)?.insert(values)?;
        connection
            .prepare_cached("INSERT OR IGNORE INTO roster VALUES (?)")?
            .execute([&self.name])?;
        Ok(id)
    }

    /// Whether row `id` was still there, under the same name.
    pub fn update(&self, connection: &Connection, id: i64) -> rusqlite::Result<bool> {
        let update = "UPDATE runs SET summary = ?, manifest_hash = ?, checksum = ?, manifest = ? WHERE id = ? AND name = ?";
        let values = params![
            self.summary,
            self.manifest_hash.0,
            self.checksum().0,
            self.manifest,
            id,
            self.name
        ];
        Ok(connection.prepare_cached(update)?.execute(values)? == 1)
    }
}

pub(crate) fn has_run(connection: &Connection, name: &str) -> rusqlite::Result<bool> {
    let select =
        "SELECT 1 FROM runs WHERE name = ?1 UNION ALL SELECT 1 FROM roster WHERE name = ?1";
    connection.prepare_cached(select)?.exists([name])
}

pub(crate) fn has_run_id(connection: &Connection, id: i64) -> rusqlite::Result<bool> {
    connection.prepare_cached("SELECT 1 FROM runs WHERE id = ?")?.exists([id])
}

/// Whether there was such a run.
pub(crate) fn delete_run(connection: &Connection, name: &str) -> rusqlite::Result<bool> {
    let rows = connection.execute("DELETE FROM runs WHERE name = ?", [name])?;
    Ok(rows + connection.execute("DELETE FROM roster WHERE name = ?", [name])? > 0)
}

/// The name of every run, also of one whose row is lost, oldest first.
pub(crate) fn select_names(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    let select = "SELECT name FROM (SELECT name, id FROM runs UNION ALL
                  SELECT name, NULL FROM roster WHERE name NOT IN (SELECT name FROM runs)) ORDER BY id";
    let name = |row: &Row| Ok(String::from_utf8_lossy(bytes(row, 0)?).into_owned());
    connection.prepare_cached(select)?.query_map([], name)?.collect()
}

fn bytes<'a>(row: &'a Row, column: usize) -> rusqlite::Result<&'a [u8]> {
    Ok(match row.get_ref(column)? {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes,
        _ => &[],
    })
}

fn damaged_run(name: &str, cause: &str) -> Error {
    Error::damaged(format!("run `{name}` is damaged: {cause}"))
}

/// Reads the columns name, summary, manifest_hash and checksum.
fn read_summary(row: &Row) -> Result<RunInfo, Trouble> {
    let name = bytes(row, 0)?;
    let summary = bytes(row, 1)?;
    let is_whole = checksum(name, summary, bytes(row, 2)?).0 == bytes(row, 3)?;
    match stored::summary::decode(summary) {
        Some(info) if is_whole && info.name.as_bytes() == name => Ok(info),
        _ => {
            let name = String::from_utf8_lossy(name);
            Err(damaged_run(&name, "its row does not match its checksum").into())
        }
    }
}

pub(crate) fn select_run(
    connection: &Connection,
    cache: &Cache,
    name: &str,
) -> Result<Option<(i64, RunInfo, Arc<Manifest>)>, Trouble> {
    let select =
        "SELECT name, summary, manifest_hash, checksum, manifest, id FROM runs WHERE name = ?";
    let mut select = connection.prepare_cached(select)?;
    let mut rows = select.query([name])?;
    let Some(row) = rows.next()? else {
        let is_lost = has_run(connection, name)?;
        return if is_lost {
            Err(damaged_run(name, "its row is missing").into())
        } else {
            Ok(None)
        };
    };
    let info = read_summary(row)?;
    let manifest = bytes(row, 4)?;
    let hash = Hash::from(blake3::hash(manifest));
    if info.name != name || hash.0 != bytes(row, 2)? {
        return Err(damaged_run(name, "its manifest does not match its hash").into());
    }
    let decode = || {
        let manifest = blob::unpack(manifest)?;
        Ok((stored::manifest::decode(&manifest)?, manifest.len()))
    };
    Ok(Some((row.get(5)?, info, cache.get(hash, decode)?)))
}

impl Store {
    /// Every run, oldest first. This reads no chunk.
    pub fn runs(&self) -> Result<Vec<RunInfo>> {
        self.with(|connection| {
            let reading =
                connection.transaction_with_behavior(rusqlite::TransactionBehavior::Deferred)?;
            let mut select = reading
                .prepare("SELECT name, summary, manifest_hash, checksum FROM runs ORDER BY id")?;
            let runs: Vec<RunInfo> =
                select.query_and_then([], read_summary)?.collect::<Result<_, _>>()?;
            let listed: rustc_hash::FxHashSet<&str> =
                runs.iter().map(|run| run.name.as_str()).collect();
            let mut roster = reading.prepare("SELECT name FROM roster")?;
            for name in roster.query_map([], |row| row.get::<_, String>(0))? {
                let name = name?;
                if !listed.contains(name.as_str()) {
                    return Err(damaged_run(&name, "its row is missing").into());
                }
            }
            Ok(runs)
        })
    }

    /// The name of every run, damaged ones too.
    pub fn run_names(&self) -> Result<Vec<String>> {
        self.with(|connection| Ok(select_names(connection)?))
    }

    pub(crate) fn unknown_run(&self, name: &str) -> Error {
        let names = self.run_names().unwrap_or_default();
        let near = near_names(name, names.iter().map(String::as_str));
        Error::not_found(format!("{} has no run `{name}`{near}", self.path().display()))
    }

    /// A blob as it is stored, and unpacked, once it has matched its hash.
    pub(crate) fn verified_blob(&self, hash: Hash) -> Result<(PackedBlob, Blob)> {
        let packed = self.with(|connection| Ok(select_blob(connection, hash)?))?;
        let unpack = |packed: PackedBlob| packed.unpack(hash).map(|blob| (packed, blob));
        let blob = packed.ok_or_else(|| Error::damaged("it is missing")).and_then(unpack);
        blob.map_err(|error| error.at(format_args!("blob {:.12}", hash.to_string())))
    }
}
