//! The only folders that the server reads.

use std::fmt;
use std::path::{Path, PathBuf};

use tracedb_model::{Error, Result};

/// More than any program, symbol file or rules file.
const FILE_BYTES_MAX: u64 = 128 << 20;

/// Folders by their real paths.
#[derive(Clone, Debug)]
pub struct Folders(Vec<PathBuf>);

impl Folders {
    pub fn new(paths: &[PathBuf]) -> Result<Self> {
        let real = |path: &PathBuf| match path.canonicalize() {
            Ok(real) if real.is_dir() => Ok(real),
            Ok(_) => Err(Error::io(path.display(), "it is no folder")),
            Err(cause) => Err(Error::io(path.display(), cause)),
        };
        paths.iter().map(real).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn all(&self) -> &[PathBuf] {
        &self.0
    }

    /// The real path, with links followed. A relative one is tried in each folder in turn. What
    /// lies outside gets the same error as what is missing, so that nothing is learnt of it.
    pub(crate) fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let mut reals = self.0.iter().filter_map(|folder| folder.join(path).canonicalize().ok());
        reals.find(|real| self.0.iter().any(|folder| real.starts_with(folder))).ok_or_else(|| {
            Error::not_found(format!(
                "there is no `{}` in the folders that this server may read ({self}): `files` lists them",
                path.display()
            ))
        })
    }

    pub(crate) fn folder(&self, path: &Path) -> Result<PathBuf> {
        let real = Some(self.resolve(path)?).filter(|real| real.is_dir());
        real.ok_or_else(|| Error::invalid(format!("`{}` is a file, not a folder", path.display())))
    }

    pub(crate) fn file(&self, path: &Path) -> Result<PathBuf> {
        let real = Some(self.resolve(path)?).filter(|real| real.is_file());
        let name = path.display();
        real.ok_or_else(|| Error::invalid(format!("`{name}` is no file: `files` lists a folder")))
    }

    /// The contents of a file in one of the folders.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let (real, name) = (self.file(path)?, path.display());
        let metadata = real.metadata().map_err(|cause| Error::io(&name, cause))?;
        if metadata.len() > FILE_BYTES_MAX {
            return Err(Error::limit(format!("{name}: the limit is {} MB", FILE_BYTES_MAX >> 20)));
        }
        std::fs::read(real).map_err(|cause| Error::io(name, cause))
    }
}

impl fmt::Display for Folders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.0.iter().map(|folder| folder.to_string_lossy()).collect();
        f.write_str(&names.join(", "))
    }
}
