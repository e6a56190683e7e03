//! The files that a verdict rests on: the suite, its cases, and what it names or freezes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{Error, Result, near_names};
use tracedb_store::Store;

use crate::files::{hash_file, read_file, sha256};
use crate::suite::{Globs, Set, Side, Suite, check_name};

const SUITE_BYTES_MAX: u64 = 16 << 20;
const CASE_BYTES_MAX: u64 = 32 << 20;
const ALL_CASES_BYTES_MAX: usize = 200 << 20;
pub const CASES_MAX: usize = 100_000;

/// As in a shell, `*` passes over hidden files and stays in its folder.
const AS_A_SHELL: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// One input file of a set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Case {
    pub set: String,
    /// The file's name without its extension, or its path where that would name two cases.
    pub name: String,
    /// From the suite's folder.
    pub file: String,
    pub sha256: String,
}

impl Case {
    /// `SET/NAME`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.set, self.name)
    }
}

/// The SHA-256 of files, by their path from the suite's folder.
pub type Hashes = BTreeMap<String, String>;

/// Hashes and names alone, so it is the same on any host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Basis {
    pub name: String,
    pub suite_sha256: String,
    pub frozen: Hashes,
    /// The files that the sides' words name.
    pub named: Hashes,
    /// The excluded ones too.
    pub cases: Vec<Case>,
}

/// A suite with its cases.
pub struct Sources {
    pub suite: Suite,
    pub basis: Basis,
    /// The cases and the list of implemented routines, by SHA-256.
    pub texts: BTreeMap<String, Arc<[u8]>>,
}

impl Sources {
    pub fn text(&self, sha256: &str) -> Result<&Arc<[u8]>> {
        self.texts.get(sha256).ok_or_else(|| Error::damaged("a file of the suite is missing"))
    }

    /// The cases that are not excluded.
    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        let is_included = |case: &&Case| self.suite.exclusion(&case.set, &case.name).is_none();
        self.basis.cases.iter().filter(is_included)
    }

    pub fn implemented(&self) -> Result<Option<&Arc<[u8]>>> {
        let hash = |(path, _): &(String, _)| self.basis.named.get(path).map_or("", String::as_str);
        self.suite.implemented.as_ref().map(hash).map(|hash| self.text(hash)).transpose()
    }

    /// Refuses an empty set, and a pattern that was meant for a case that is not there.
    pub fn check(&self) -> Result<()> {
        let cases = &self.basis.cases;
        for Set { name, cases: globs, .. } in &self.suite.sets {
            if !self.cases().any(|case| case.set == *name) {
                return Err(globs.place.error("the set is empty: it has no case to verify"));
            }
            let is_listed = |pattern: &str| {
                let path = slashed(Path::new(pattern));
                cases.iter().any(|case| case.set == *name && case.file == path)
            };
            let mut plain = globs.patterns.iter().filter(|pattern| !is_glob(pattern));
            if let Some(missing) = plain.find(|pattern| !is_listed(pattern)) {
                return Err(globs.place.error(format_args!("{missing} is not among its cases")));
            }
        }
        for (selection, _) in &self.suite.expectations {
            if !cases.iter().any(|case| selection.has(&case.set, &case.name)) {
                let ids: Vec<String> = cases.iter().map(Case::id).collect();
                let near = near_names(&selection.to_string(), ids.iter().map(String::as_str));
                return Err(selection.place.error(format_args!("no case is {selection}{near}")));
            }
        }
        Ok(())
    }
}

/// A suite as it is on disk now: read, with its cases found and its files hashed.
pub struct Plan {
    pub(crate) sources: Sources,
    /// As the user gave it.
    shown_path: PathBuf,
    path: PathBuf,
    folder: PathBuf,
}

impl Plan {
    pub fn read(path: &Path) -> Result<Self> {
        let absolute =
            std::path::absolute(path).map_err(|cause| Error::io(path.display(), cause))?;
        let folder = absolute.parent().unwrap_or(&absolute).to_owned();
        let sources = read_sources(&absolute, &folder).map_err(|error| error.at(path.display()))?;
        Ok(Self { sources, shown_path: path.to_owned(), path: absolute, folder })
    }

    /// Where the suite's relative paths start.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn in_file(&self, error: Error) -> Error {
        error.at(self.shown_path.display())
    }

    /// Hashes everything again, and names what is not as it was.
    pub(crate) fn changes(&self) -> Vec<String> {
        let Sources { suite, basis, .. } = &self.sources;
        let cases = basis.cases.iter().map(|case| (&case.file, &case.sha256));
        let suite_file = self.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let known: BTreeMap<&String, &String> = (basis.frozen.iter().chain(&basis.named))
            .chain(cases)
            .chain([(&suite_file, &basis.suite_sha256)])
            .collect();
        let is_same = |path: &str, hash: &str| {
            let path = self.folder.join(path);
            path.is_file() && hash_file(&path).is_ok_and(|(now, _)| now == hash)
        };
        let changed = known.iter().filter(|(path, hash)| !is_same(path, hash));
        let mut changed: BTreeSet<String> = changed.map(|(path, _)| (*path).clone()).collect();
        let frozen = suite.freeze.iter().map(|globs| find(&self.folder, globs, true));
        let cases = suite.sets.iter().map(|set| find(&self.folder, &set.cases, false));
        let found = frozen.chain(cases).flatten().flatten();
        changed.extend(found.filter(|path| !known.contains_key(path)));
        changed.into_iter().collect()
    }

    /// A side's words for a program that works in another folder.
    pub(crate) fn absolute_words(&self, side: &Side) -> Vec<String> {
        let program = side.words.iter().position(|word| word == "--").map(|at| at + 1);
        let absolute = |(at, word): (usize, &String)| {
            let (flag, path) = split_path(word);
            let found = self.folder.join(path);
            // A folder called `node` does not stand in for the program of that name.
            let is_path = if Some(at) == program { found.is_file() } else { found.exists() };
            match at > 0 && !path.is_empty() && is_path {
                true => format!("{flag}{}", found.display()),
                false => word.clone(),
            }
        };
        side.words.iter().enumerate().map(absolute).collect()
    }
}

/// What comes before the part of a word that may be a path, and that part.
fn split_path(word: &str) -> (&str, &str) {
    let has_path = |&(name, value): &(&str, &str)| {
        name.starts_with('-') || value.starts_with("./") || value.starts_with("../")
    };
    let at = word.split_once('=').filter(has_path).map_or(0, |(name, _)| name.len() + 1);
    word.split_at(at)
}

/// The parts of a side's words that may name files.
pub fn paths_in(side: &Side) -> impl Iterator<Item = &str> {
    side.words.iter().skip(1).map(|word| split_path(word).1)
}

fn read_sources(path: &Path, folder: &Path) -> Result<Sources> {
    let suite = Suite::parse(read_file(path, SUITE_BYTES_MAX)?.into())?;
    let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let name = suite.name.clone().unwrap_or_else(stem);
    check_name(&name).map_err(|error| error.at("the suite needs a `name`"))?;
    let hash = |path: &str| match hash_file(&folder.join(path)) {
        Ok((hash, _)) => Ok((path.to_owned(), hash)),
        Err(cause) => Err(Error::io(path, cause)),
    };
    let frozen = suite.freeze.as_ref().map(|globs| find(folder, globs, true)).transpose()?;
    let frozen = frozen.iter().flatten().map(|path| hash(path)).collect::<Result<_>>()?;
    let named: BTreeSet<&str> = suite.sides().flat_map(paths_in).collect();
    let named = named.into_iter().filter(|path| folder.join(path).is_file());
    let mut named: Hashes = named.map(hash).collect::<Result<_>>()?;

    let (mut texts, mut total_bytes) = (BTreeMap::new(), 0);
    let mut keep = |file: &str| {
        let text = read_file(&folder.join(file), CASE_BYTES_MAX).map_err(|error| error.at(file))?;
        total_bytes += text.len();
        if total_bytes > ALL_CASES_BYTES_MAX {
            let most = ALL_CASES_BYTES_MAX >> 20;
            return Err(Error::limit(format!("the cases may have {most} MiB in all")));
        }
        let hash = sha256(&text);
        texts.insert(hash.clone(), Arc::from(text));
        Ok(hash)
    };
    if let Some((path, place)) = &suite.implemented {
        named.insert(path.clone(), keep(path).map_err(|error| place.error(error))?);
    }
    let mut cases = Vec::new();
    for set in &suite.sets {
        let files = find(folder, &set.cases, false)?;
        if cases.len() + files.len() > CASES_MAX {
            return Err(set.cases.place.error(format_args!("a suite may have {CASES_MAX} cases")));
        }
        for (name, file) in case_names(&files).into_iter().zip(&files) {
            let sha256 = keep(file).map_err(|error| set.cases.place.error(error))?;
            cases.push(Case { set: set.name.clone(), name, file: file.clone(), sha256 });
        }
    }
    let basis = Basis { name, suite_sha256: sha256(&suite.bytes), frozen, named, cases };
    let sources = Sources { suite, basis, texts };
    sources.check().map(|()| sources)
}

fn case_names(files: &BTreeSet<String>) -> Vec<String> {
    let stem = |file| Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    let stems: Vec<String> = files.iter().map(|file| stem(file).into_owned()).collect();
    let are_distinct = stems.iter().collect::<BTreeSet<_>>().len() == stems.len();
    if are_distinct { stems } else { files.iter().cloned().collect() }
}

fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// The files that the patterns name. A pattern that names none is an error.
fn find(folder: &Path, globs: &Globs, opens_folders: bool) -> Result<BTreeSet<String>> {
    let mut files = BTreeSet::new();
    for pattern in &globs.patterns {
        let wrong =
            |cause: &dyn std::fmt::Display| globs.place.error(format!("{pattern}: {cause}"));
        let plain = folder.join(pattern);
        let base = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()));
        let full = match plain.is_dir() {
            true if opens_folders => base.join(glob::Pattern::escape(pattern)).join("**/*"),
            true => return Err(wrong(&"it is a folder; add /* to name its files")),
            false if plain.is_file() => base.join(glob::Pattern::escape(pattern)),
            false => base.join(pattern),
        };
        let paths = glob::glob_with(&full.to_string_lossy(), AS_A_SHELL);
        let mut has_matched = false;
        for path in paths.map_err(|cause| wrong(&cause.msg))? {
            let path = path.map_err(|cause| wrong(&cause))?;
            if path.is_file() && (plain.is_file() || !opens_folders || !is_by_product(&path)) {
                let file = slashed(path.strip_prefix(folder).unwrap_or(&path));
                if file.contains(char::is_control) {
                    return Err(wrong(&format_args!("{file:?} has a control character")));
                }
                // A file that the suite names by its absolute path keeps that name.
                let is_absolute = Path::new(pattern).is_absolute();
                files.insert(if is_absolute { slashed(&path) } else { file });
                has_matched = true;
            }
        }
        if !has_matched {
            let what = if opens_folders { "" } else { ", and an empty set proves nothing" };
            return Err(wrong(&format_args!("no such file{what}")));
        }
    }
    Ok(files)
}

/// Whether running a suite may write this file among the frozen ones.
fn is_by_product(path: &Path) -> bool {
    let name = path.to_string_lossy();
    let is_beside_store = name.ends_with("-wal") || name.ends_with("-shm");
    // A store with a log is open, and closing another handle on it would drop our locks.
    let is_store = || Path::new(&format!("{name}-wal")).exists() || Store::is_at(path);
    path.parent().is_some_and(|folder| folder.ends_with("__pycache__"))
        || is_beside_store
        || is_store()
}

/// A path with `/` between its parts and no `./`, as on any host.
fn slashed(path: &Path) -> String {
    let plain: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    plain.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
