//! No run holds its written files yet.

use std::collections::BTreeMap;

use tracedb_model::{Error, Result};
use tracedb_store::{FileInfo, Run};

pub trait WrittenFiles {
    fn written_files(&self) -> Option<BTreeMap<&str, &FileInfo>> {
        None
    }

    fn written_file(&self, path: &str) -> Result<Vec<u8>> {
        Err(Error::not_found(path))
    }
}

impl WrittenFiles for Run {}
