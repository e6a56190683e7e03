//! The files that a run starts with: a host's folder while recording, and a recipe afterwards.
//!
//! Each fact that the guest learns is kept under a key, and the guest is answered from those keys
//! alone. So a replay gives the same answers, and what the guest never asked about leaves no trace.
//!
//! | Key | Holds |
//! |---|---|
//! | `C:\DIR\NAME` | a file that it read |
//! | `size:C:\DIR\NAME` | the size, in decimal, of a file that it saw before it read it |
//! | `C:\DIR\` | nothing: the directory exists |

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracedb_model::{Error, Recipe, Result};

use super::names::{Padded, dos_name, join, matches, split};

/// The most that a guest may read, in all.
pub(crate) const READ_BYTES_MAX: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Found {
    Directory,
    File { size: u64 },
}

#[derive(Clone, Debug)]
struct HostEntry {
    path: PathBuf,
    found: Found,
}

/// A host's folder that serves as drive C. It is read as the guest asks, and never written.
#[derive(Clone, Debug)]
pub struct Root {
    path: PathBuf,
    hidden: Vec<PathBuf>,
    /// Each directory is listed once, so that the guest sees no change in the middle of a run.
    listings: BTreeMap<String, BTreeMap<String, HostEntry>>,
}

impl Root {
    pub fn new(path: &Path) -> Result<Self> {
        let full = path.canonicalize().map_err(|cause| Error::io(path.display(), cause))?;
        if !full.is_dir() {
            return Err(Error::invalid(format!("{}: the root must be a folder", path.display())));
        }
        Ok(Self { path: full, hidden: Vec::new(), listings: BTreeMap::new() })
    }

    /// Keeps a file from the guest, and all whose names are its name, a dash and more.
    pub fn hide(&mut self, path: &Path) {
        self.hidden.extend(path.canonicalize());
    }

    /// The guest's path for a host's file, if it is within the root.
    pub(crate) fn guest_path(&self, file: &Path) -> Option<String> {
        let full = file.canonicalize().ok()?;
        let names = full.strip_prefix(&self.path).ok()?.iter().map(|name| dos_name(name.to_str()?));
        Some(names.collect::<Option<Vec<_>>>()?.join("\\"))
    }

    fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| {
            let rest = path
                .as_os_str()
                .as_encoded_bytes()
                .strip_prefix(hidden.as_os_str().as_encoded_bytes());
            matches!(rest, Some([] | [b'-', ..]))
        })
    }

    fn listing(&mut self, directory: &str) -> &BTreeMap<String, HostEntry> {
        if !self.listings.contains_key(directory) {
            let path = match directory {
                "" => Some(self.path.clone()),
                _ => self.entry(directory).map(|entry| entry.path),
            };
            let listing = path.map(|path| self.list(&path)).unwrap_or_default();
            self.listings.insert(directory.to_owned(), listing);
        }
        &self.listings[directory]
    }

    fn list(&self, directory: &Path) -> BTreeMap<String, HostEntry> {
        let names = fs::read_dir(directory).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            names.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        // Of names that collide, the last stays: the shortest, and then the first in order.
        names.sort_by(|left, right| (right.len(), right).cmp(&(left.len(), left)));
        let entry = |name: String| {
            let path = directory.join(&name).canonicalize().ok()?;
            let metadata = fs::metadata(&path).ok()?;
            let is_visible = path.starts_with(&self.path) && !self.is_hidden(&path);
            let found = match metadata.is_dir() {
                true => Found::Directory,
                false => metadata.is_file().then_some(Found::File { size: metadata.len() })?,
            };
            Some((dos_name(&name).filter(|_| is_visible)?, HostEntry { path, found }))
        };
        names.into_iter().filter_map(entry).collect()
    }

    fn entry(&mut self, path: &str) -> Option<HostEntry> {
        let (directory, name) = split(path);
        self.listing(directory).get(name).cloned()
    }
}

#[derive(Debug)]
pub(crate) struct Folder {
    root: Option<Root>,
    /// A recipe's files.
    pub(crate) known: BTreeMap<String, Arc<[u8]>>,
    /// The guest's path for the program, which is there whatever the root holds.
    program: String,
}

impl Folder {
    pub(crate) fn new(
        root: Option<Root>,
        known: BTreeMap<String, Arc<[u8]>>,
        program: &str,
    ) -> Self {
        Self { root, known, program: program.to_owned() }
    }

    fn contents_key(&self, path: &str) -> String {
        if path == self.program { Recipe::PROGRAM.to_owned() } else { format!("C:\\{path}") }
    }

    fn recall(&self, path: &str) -> Option<Found> {
        let holds_program =
            self.program.strip_prefix(path).is_some_and(|rest| rest.starts_with('\\'));
        if path.is_empty() || holds_program || self.known.contains_key(&format!("C:\\{path}\\")) {
            return Some(Found::Directory);
        }
        let size = match self.known.get(&format!("size:C:\\{path}")) {
            Some(digits) => str::from_utf8(digits).ok()?.parse().ok()?,
            None => self.known.get(&self.contents_key(path))?.len() as u64,
        };
        Some(Found::File { size })
    }

    pub(super) fn find(&mut self, path: &str) -> Option<Found> {
        self.recall(path).or_else(|| {
            let found = self.root.as_mut()?.entry(path)?.found;
            let (key, value) = match found {
                Found::Directory => (format!("C:\\{path}\\"), String::new()),
                Found::File { size } => (format!("size:C:\\{path}"), size.to_string()),
            };
            self.known.insert(key, value.as_bytes().into());
            Some(found)
        })
    }

    /// Learns nothing of a file that is there, so that an earlier run's output changes no digest.
    pub(super) fn is_directory(&mut self, path: &str) -> bool {
        let on_host = self.root.as_mut().and_then(|root| root.entry(path));
        let is_file = on_host.is_some_and(|entry| entry.found != Found::Directory);
        !is_file && self.find(path) == Some(Found::Directory)
    }

    /// None if there is no such file, or it cannot be read, or it is past [`READ_BYTES_MAX`].
    pub(super) fn contents(&mut self, path: &str) -> Option<Arc<[u8]>> {
        let key = self.contents_key(path);
        if !self.known.contains_key(&key) {
            let entry = self.root.as_mut()?.entry(path)?;
            let held: u64 = self.known.values().map(|bytes| bytes.len() as u64).sum();
            if !matches!(entry.found, Found::File { size } if held + size <= READ_BYTES_MAX) {
                return None;
            }
            let bytes = fs::read(&entry.path).ok()?;
            if entry.found == (Found::File { size: bytes.len() as u64 }) {
                self.known.remove(&format!("size:{key}"));
            }
            self.known.insert(key.clone(), bytes.into());
        }
        self.known.get(&key).cloned()
    }

    /// The names in a directory that fit a pattern, in no order, and some more than once.
    pub(super) fn names(&mut self, directory: &str, pattern: &Padded) -> Vec<String> {
        let inside = join(directory, "");
        let paths = self
            .known
            .keys()
            .filter_map(|key| key.trim_start_matches("size:").strip_prefix("C:\\"));
        let known = (paths.chain([self.program.as_str()]))
            .filter_map(|path| path.strip_prefix(&inside)?.split('\\').next());
        let on_host = self.root.iter_mut().flat_map(|root| root.listing(directory).keys());
        known
            .chain(on_host.map(String::as_str))
            .filter(|name| matches(pattern, name))
            .map(str::to_owned)
            .collect()
    }
}
