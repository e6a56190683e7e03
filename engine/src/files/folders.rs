//! The only folders that a confined engine reads.

use std::fmt;
use std::path::{Path, PathBuf};

use tracedb_model::{Error, Result};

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

    pub fn all(&self) -> &[PathBuf] {
        &self.0
    }

    /// The real path, with links followed. A relative one is tried in each folder in turn. What
    /// lies outside gets the same error as what is missing, so that nothing is learnt of it.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let mut reals = self.0.iter().filter_map(|folder| folder.join(path).canonicalize().ok());
        reals.find(|real| self.0.iter().any(|folder| real.starts_with(folder))).ok_or_else(|| {
            Error::not_found(format!(
                "there is no `{}` in the folders that this server may read ({self}): `files` lists them",
                path.display()
            ))
        })
    }

    pub fn folder(&self, path: &Path) -> Result<PathBuf> {
        let real = self.resolve(path)?;
        if !real.is_dir() {
            return Err(Error::invalid(format!("`{}` is a file, not a folder", path.display())));
        }
        Ok(real)
    }

    /// A plain file: a pipe or a device could hold the server up for ever.
    pub(super) fn file(&self, path: &Path) -> Result<PathBuf> {
        let real = self.resolve(path)?;
        if !real.is_file() {
            let name = path.display();
            return Err(Error::invalid(format!("`{name}` is no file: `files` lists a folder")));
        }
        Ok(real)
    }
}

impl fmt::Display for Folders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.0.iter().map(|folder| folder.to_string_lossy()).collect();
        f.write_str(&names.join(", "))
    }
}
