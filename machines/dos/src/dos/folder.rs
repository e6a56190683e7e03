//! The files that a run starts with: a host's folder while recording, and a recipe afterwards.
//!
//! Each fact that the guest learns is kept under a key, and the guest is answered from those keys
//! alone. So a replay gives the same answers, and what the guest never asked about leaves no trace.
//!
//! | Key | Holds |
//! |---|---|
//! | `C:\DIR\NAME` | a file that it read |
//! | `size:C:\DIR\NAME` | the size, in decimal, of a file that it saw before it read it |
//! | `C:\DIR\` | nothing: the directory exists. `C:\` says that the run had a root |
//! | `none:C:\DIR\NAME` | nothing: it asked, and there is no such thing |
//!
//! The keys of a CD have `D:\` in place of `C:\`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracedb_model::{Error, GuestFolder, Recipe, Result};

use super::names::{CD_ROOT, Padded, dos_name, full_path, is_on_cd, join, matches, split};

const ROOT_KEY: &str = "C:\\";
const CD_KEY: &str = "D:\\";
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

/// A host's folder that serves as a drive. It is read as the guest asks, and never written.
#[derive(Clone, Debug)]
pub struct Root {
    path: PathBuf,
    hidden: Vec<PathBuf>,
    /// Each directory is listed once, so that the guest sees no change in the middle of a run.
    listings: BTreeMap<String, BTreeMap<String, HostEntry>>,
}

/// Whether two paths are hard links of one file.
#[cfg(unix)]
fn is_same_file(left: &Path, right: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(left).is_some_and(|left| Some(left) == identity(right))
}

#[cfg(not(unix))]
fn is_same_file(_: &Path, _: &Path) -> bool {
    false
}

impl Root {
    pub fn new(path: &Path) -> Result<Self> {
        let full = path.canonicalize().map_err(|cause| Error::io(path.display(), cause))?;
        if !full.is_dir() {
            return Err(Error::invalid(format!("{}: the root must be a folder", path.display())));
        }
        Ok(Self { path: full, hidden: Vec::new(), listings: BTreeMap::new() })
    }

    pub(crate) fn of(folder: &GuestFolder) -> Result<Self> {
        let mut root = Self::new(&folder.path)?;
        root.hide(&folder.hidden);
        Ok(root)
    }

    /// Keeps a file from the guest, and all whose names are its name, a dash and more.
    pub fn hide(&mut self, path: &Path) {
        // The file may not be there yet.
        let planned = || {
            let full = std::path::absolute(path).ok()?;
            Some(full.parent()?.canonicalize().ok()?.join(full.file_name()?))
        };
        self.hidden.extend(path.canonicalize().ok().or_else(planned));
    }

    /// The guest's path for a host's file, if it is within the root.
    pub(crate) fn guest_path(&self, file: &Path) -> Option<String> {
        let full = file.canonicalize().ok()?;
        let names = full.strip_prefix(&self.path).ok()?.iter().map(|name| dos_name(name.to_str()?));
        Some(names.collect::<Option<Vec<_>>>()?.join("\\"))
    }

    /// Whether each fact that a run learned of its root is true of this one. A run with a CD
    /// depends on a second folder, so no root vouches for it.
    pub(crate) fn agrees_with(&mut self, recipe: &Recipe) -> bool {
        recipe.files.iter().all(|(key, held)| {
            let Some((sort, path)) = key.split_once(ROOT_KEY) else { return key != CD_KEY };
            if path.is_empty() {
                return true;
            }
            let Some(entry) = self.entry(path.trim_end_matches('\\')) else {
                return sort == "none:";
            };
            match (sort, entry.found) {
                ("", Found::Directory) => path.ends_with('\\'),
                ("", Found::File { size }) => {
                    !path.ends_with('\\')
                        && size == held.len() as u64
                        && fs::read(&entry.path).is_ok_and(|bytes| bytes == **held)
                }
                ("size:", Found::File { size }) => size.to_string().as_bytes() == &**held,
                _ => false,
            }
        })
    }

    /// The paths of the files in the first so many directories, from the top down.
    pub(crate) fn files_below(&mut self, directories_max: usize) -> Vec<String> {
        let mut directories = vec![String::new()];
        let mut files = Vec::new();
        for index in 0..directories_max {
            let Some(directory) = directories.get(index).cloned() else { break };
            for (name, entry) in self.listing(&directory) {
                let path = if directory.is_empty() {
                    name.clone()
                } else {
                    format!("{directory}\\{name}")
                };
                match entry.found {
                    Found::Directory => directories.push(path),
                    Found::File { size } if size <= READ_BYTES_MAX => files.push(path),
                    Found::File { .. } => {}
                }
            }
        }
        files
    }

    /// For the host's own use: the run does not learn of it.
    pub(crate) fn read(&mut self, path: &str) -> Option<Vec<u8>> {
        fs::read(self.entry(path)?.path).ok()
    }

    fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| {
            let rest = path
                .as_os_str()
                .as_encoded_bytes()
                .strip_prefix(hidden.as_os_str().as_encoded_bytes());
            matches!(rest, Some([] | [b'-', ..])) || is_same_file(path, hidden)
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
            if !is_visible {
                return None;
            }
            let found = if metadata.is_dir() {
                Found::Directory
            } else if metadata.is_file() {
                Found::File { size: metadata.len() }
            } else {
                return None;
            };
            Some((dos_name(&name)?, HostEntry { path, found }))
        };
        names.into_iter().filter_map(entry).collect()
    }

    fn entry(&mut self, path: &str) -> Option<HostEntry> {
        let (directory, name) = split(path);
        self.listing(directory).get(name).cloned()
    }
}

/// The host's folders for drive C and for the CD. A replay has neither.
#[derive(Debug, Default)]
pub(crate) struct Roots {
    pub(crate) root: Option<Root>,
    pub(crate) cd: Option<Root>,
}

#[derive(Debug)]
pub(crate) struct Folder {
    root: Option<Root>,
    cd: Option<Root>,
    /// A recipe's files.
    pub(crate) known: BTreeMap<String, Arc<[u8]>>,
    /// The guest's path for the program, which is there whatever the root holds.
    program: String,
    /// Set when the guest is told that a file is missing which the root may have had.
    pub(crate) has_guessed: bool,
}

impl Folder {
    pub(crate) fn new(
        Roots { root, cd }: Roots,
        mut known: BTreeMap<String, Arc<[u8]>>,
        program: &str,
    ) -> Self {
        if root.is_some() {
            known.insert(ROOT_KEY.to_owned(), Arc::default());
        }
        if cd.is_some() {
            known.insert(CD_KEY.to_owned(), Arc::default());
        }
        Self { root, cd, known, program: program.to_owned(), has_guessed: false }
    }

    /// Answers from `root` whatever the recipe does not hold.
    pub(crate) fn attach(&mut self, root: Root) {
        self.root = Some(root);
    }

    fn contents_key(&self, path: &str) -> String {
        if path == self.program { Recipe::PROGRAM.to_owned() } else { full_path(path) }
    }

    fn recall(&self, path: &str) -> Option<Found> {
        let holds_program =
            self.program.strip_prefix(path).is_some_and(|rest| rest.starts_with('\\'));
        let key = full_path(path);
        let is_root = matches!(path, "" | CD_ROOT);
        if is_root || holds_program || self.known.contains_key(&format!("{key}\\")) {
            return Some(Found::Directory);
        }
        let size = match self.known.get(&format!("size:{key}")) {
            Some(digits) => str::from_utf8(digits).ok()?.parse().ok()?,
            None => self.known.get(&self.contents_key(path))?.len() as u64,
        };
        Some(Found::File { size })
    }

    fn is_absent(&self, path: &str) -> bool {
        self.known.contains_key(&format!("none:{}", full_path(path)))
    }

    /// None if there is no root to ask, or the guest has been told that there is no such thing.
    fn ask_host(&mut self, path: &str) -> Option<Option<HostEntry>> {
        if self.is_absent(path) {
            return None;
        }
        self.root_of(path).map(|(root, path)| root.entry(path))
    }

    /// The folder that a path is in, and the path within it.
    fn root_of<'p>(&mut self, path: &'p str) -> Option<(&mut Root, &'p str)> {
        match path.strip_prefix(CD_ROOT) {
            Some(rest) => Some((self.cd.as_mut()?, rest.trim_start_matches('\\'))),
            None => Some((self.root.as_mut()?, path)),
        }
    }

    /// For what was not found: whether the root may have had it, as when a fork asks for something new.
    pub(super) fn is_in_doubt(&self, path: &str) -> bool {
        let (root, key) = if is_on_cd(path) { (&self.cd, CD_KEY) } else { (&self.root, ROOT_KEY) };
        root.is_none() && self.known.contains_key(key) && !self.is_absent(path)
    }

    pub(super) fn find(&mut self, path: &str) -> Option<Found> {
        self.recall(path).or_else(|| {
            let found = self.ask_host(path)?.map(|entry| entry.found);
            let full = full_path(path);
            let (key, value) = match found {
                Some(Found::Directory) => (format!("{full}\\"), String::new()),
                Some(Found::File { size }) => (format!("size:{full}"), size.to_string()),
                None => (format!("none:{full}"), String::new()),
            };
            self.known.insert(key, value.as_bytes().into());
            found
        })
    }

    /// Learns nothing of a file that is there, so that an earlier run's output changes no digest.
    pub(super) fn is_directory(&mut self, path: &str) -> bool {
        let on_host = self.ask_host(path).flatten().map(|entry| entry.found);
        let found =
            if on_host == Some(Found::Directory) { self.find(path) } else { self.recall(path) };
        found == Some(Found::Directory)
    }

    /// None if there is no such file, or it cannot be read, or it is past [`READ_BYTES_MAX`].
    pub(super) fn contents(&mut self, path: &str) -> Option<Arc<[u8]>> {
        let key = self.contents_key(path);
        if !self.known.contains_key(&key) {
            self.has_guessed |= self.is_in_doubt(path);
            let entry = self.ask_host(path)??;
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
        let inside = full_path(&join(directory, ""));
        let program = full_path(&self.program);
        let keys = self.known.keys().map(|key| key.trim_start_matches("size:"));
        let known = (keys.chain([program.as_str()]))
            .filter_map(|path| path.strip_prefix(&inside)?.split('\\').next());
        let fits = |name: &str| matches(pattern, name);
        let mut names: Vec<String> = known.filter(|name| fits(name)).map(str::to_owned).collect();
        if let Some((root, directory)) = self.root_of(directory) {
            names.extend(root.listing(directory).keys().filter(|name| fits(name)).cloned());
        }
        names
    }
}
