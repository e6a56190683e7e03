//! The layout for many short runs: `DIR/TABLE/pack=ID/data.parquet`, where `run` is a column.
//!
//! In the other layout a run takes six folders and six files, each of at least a block of the disk.
//! No engine reads both layouts as one table, so a data set has one or the other.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tracedb_model::{Error, Result};
use tracedb_store::Run;

use super::table::FILE_NAME;
use super::tables::{self, Layout};
use super::{Export, Exported, TABLES};

const PREFIX: &str = "pack=";
/// Enough that the files' footers count for little, and few enough to keep every core busy.
const RUNS_PER_PACK: usize = 250;
const ID_DIGITS: usize = 16;

/// Opens a run of the store by its name.
pub type OpenRun<'a> = &'a (dyn Fn(&str) -> Result<Run> + Sync);

/// What the footer of a pack's file in `runs` says, as far as an export needs it.
#[derive(Deserialize)]
struct Contents {
    runs: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    name: String,
    digest: Option<String>,
}

impl Export<'_> {
    /// Whether runs are to go into packs: where they are asked for, or the data set has some.
    pub fn has_packs(&self, are_asked_for: bool) -> Result<bool> {
        let folders = self.folders()?;
        let has = |prefix: &str| folders.iter().any(|(name, _)| name.starts_with(prefix));
        let has_packs = are_asked_for || has(PREFIX);
        if has_packs && has("run=") {
            return Err(Error::invalid(format!(
                "{} has a folder for each run, so it cannot take packs: export to a new folder",
                self.folder.display()
            )));
        }
        Ok(has_packs)
    }

    /// Adds runs in packs. A name that is taken is refused before anything is written.
    pub fn add_in_packs(&self, names: &[String], open: OpenRun) -> Result<Vec<Exported>> {
        let packed = self.packed_runs()?;
        let mut exported = Vec::new();
        let mut lacking = Vec::new();
        for name in names {
            match packed.get(name) {
                None => lacking.push(name.as_str()),
                Some((partition, digest))
                    if digest.is_some() && *digest == open(name)?.info().digest =>
                {
                    exported.push(Exported::passed_over(name, partition));
                }
                Some(_) => {
                    return Err(Error::invalid(format!(
                        "{} has another run `{name}`, and a pack is never written over: export to a new folder",
                        self.folder.display()
                    )));
                }
            }
        }
        let packs = lacking.par_chunks(RUNS_PER_PACK).map(|names| self.add_pack(names, open));
        exported.extend(packs.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        let places: BTreeMap<&String, usize> = names.iter().zip(0..).collect();
        exported.sort_by_cached_key(|run| places[&run.name]);
        Ok(exported)
    }

    fn add_pack(&self, names: &[&str], open: OpenRun) -> Result<Vec<Exported>> {
        // Exports of other runs, which may be copied into this folder, come to other names.
        let hash = Sha256::digest(serde_json::json!(names).to_string());
        let partition = format!("{PREFIX}{:.ID_DIGITS$}", hex::encode(hash));
        let staged = self.stage(Layout::Packs, names.iter().map(|name| open(name)))?;
        self.publish(&partition, &staged)?;
        // The shares add up to the pack's size.
        let count = names.len() as u64;
        let describe = |((name, &rows), place): ((&&str, &u64), u64)| Exported {
            name: (*name).to_owned(),
            partition: partition.clone(),
            written: true,
            rows,
            bytes: (staged.bytes + place) / count,
        };
        Ok(names.iter().zip(&staged.rows).zip(0..).map(describe).collect())
    }

    /// The pack and the digest of each run that the data set has, by its name.
    fn packed_runs(&self) -> Result<BTreeMap<String, (String, Option<String>)>> {
        let mut runs = BTreeMap::new();
        for (partition, file) in self.folders()? {
            if !partition.starts_with(PREFIX) || !file.exists() {
                continue;
            }
            let unreadable =
                || Error::damaged("it is not as `tracedb export` wrote it").at(file.display());
            let contents: Contents = tables::footer_in(&file).ok_or_else(unreadable)?;
            for Member { name, digest } in contents.runs {
                runs.insert(name, (partition.clone(), digest));
            }
        }
        Ok(runs)
    }

    /// The name of each folder of the table `runs`, and the file that belongs in it.
    fn folders(&self) -> Result<Vec<(String, PathBuf)>> {
        let table = self.folder.join(TABLES[0]);
        if !table.is_dir() {
            return Ok(Vec::new());
        }
        let failed = |cause| Error::io(table.display(), cause);
        let mut folders = Vec::new();
        for entry in table.read_dir().map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            folders.push((name, entry.path().join(FILE_NAME)));
        }
        Ok(folders)
    }
}
