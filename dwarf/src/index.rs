//! Finds variables, functions, types and constants by their names.

use std::fmt;
use std::path::Path;

use gimli::DwTag;
use rustc_hash::{FxHashMap, FxHashSet};
use tracedb_model::{Error, Result, some_of};

use crate::info::{Entry, EntryId, LINKS_MAX, flag};
use crate::{DebugInfo, Place, damaged};

const SCOPE_MARK: &str = "::";
/// Where compilers and package managers keep code that is not the program's own.
const LIBRARY_FOLDERS: [&str; 5] =
    ["/rustc/", "/rust/deps/", "/usr/include/", "/usr/lib/", "/.cargo/registry/"];

/// Whether a source file is of a library, and so seldom what its user means.
pub fn is_library_source(path: &str) -> bool {
    LIBRARY_FOLDERS.iter().any(|folder| path.contains(folder))
}

/// A name as a user gives it: `score`, `Game::score`, `update::calls` or `enemy.c::count`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// The end of the path of its source file.
    file: Option<String>,
    /// With as many of its scopes as were given.
    scoped: String,
}

impl Name {
    pub fn new(text: &str) -> Self {
        match text.split_once(SCOPE_MARK) {
            Some((file, scoped)) if file.contains('.') => {
                Self { file: Some(file.trim_matches('\'').to_owned()), scoped: scoped.to_owned() }
            }
            _ => Self { file: None, scoped: text.to_owned() },
        }
    }

    /// Without its file and its scopes.
    pub fn plain(&self) -> &str {
        let name = without_arguments(&self.scoped);
        name.rsplit(SCOPE_MARK).next().unwrap_or(name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{file}{SCOPE_MARK}{}", self.scoped),
            None => f.write_str(&self.scoped),
        }
    }
}

/// `step` for `step<int>`.
pub(crate) fn without_arguments(name: &str) -> &str {
    name.split('<').next().unwrap_or(name)
}

type ByName = FxHashMap<String, Vec<EntryId>>;

#[derive(Default)]
pub(crate) struct Index {
    /// Those that last as long as the program.
    pub variables: ByName,
    pub local_variables: FxHashSet<String>,
    /// Each function, and each copy of one that was inlined.
    pub functions: ByName,
    pub types: ByName,
    pub constants: ByName,
    /// The namespace, type or function around an entry.
    pub scopes: FxHashMap<EntryId, EntryId>,
}

/// An entry whose children are being read.
struct OpenScope {
    id: EntryId,
    depth: isize,
    is_function: bool,
}

fn is_function(tag: DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine)
}

fn is_named_type(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_structure_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
            | gimli::DW_TAG_typedef
    )
}

impl Index {
    pub fn of(info: &DebugInfo) -> Result<Self> {
        let mut index = Self::default();
        for (number, unit) in info.units.iter().enumerate() {
            let mut open: Vec<OpenScope> = Vec::new();
            let mut entries = unit.entries();
            while let Some(entry) = entries.next_dfs().map_err(damaged)? {
                while open.pop_if(|scope| scope.depth >= entry.depth()).is_some() {}
                let id = EntryId { unit: number, offset: entry.offset() };
                index.add(info, id, entry, open.last());
                let is_function = is_function(entry.tag());
                if is_function
                    || is_named_type(entry.tag())
                    || entry.tag() == gimli::DW_TAG_namespace
                {
                    open.push(OpenScope { id, depth: entry.depth(), is_function });
                }
            }
        }
        Ok(index)
    }

    fn add(&mut self, info: &DebugInfo, id: EntryId, entry: &Entry, scope: Option<&OpenScope>) {
        let is_declaration = flag(entry, gimli::DW_AT_declaration);
        let is_in_function = scope.is_some_and(|scope| scope.is_function);
        let own_name = || info.text(id.unit, entry.attr_value(gimli::DW_AT_name)?);
        let names = match entry.tag() {
            gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter if is_in_function => {
                let place = info.place_of(id, entry);
                if !matches!(place, Place::Address(_) | Place::Pieces(_) | Place::EachThread) {
                    self.local_variables.extend(own_name());
                    return;
                }
                Some(&mut self.variables)
            }
            gimli::DW_TAG_variable => Some(&mut self.variables),
            // Before DWARF 5, this is a static member of a class.
            gimli::DW_TAG_member if is_declaration => Some(&mut self.variables),
            gimli::DW_TAG_enumerator => Some(&mut self.constants),
            gimli::DW_TAG_namespace => None,
            tag if is_declaration && (is_function(tag) || is_named_type(tag)) => None,
            tag if is_function(tag) => Some(&mut self.functions),
            tag if is_named_type(tag) => Some(&mut self.types),
            _ => return,
        };
        if let Some(names) = names
            && let Some(name) = own_name().or_else(|| info.name(id))
        {
            names.entry(without_arguments(&name).to_owned()).or_default().push(id);
        }
        if let Some(scope) = scope {
            self.scopes.insert(id, scope.id);
        }
    }
}

impl DebugInfo {
    /// An entry's name after those of its scopes, such as `Game::update`.
    pub(crate) fn scoped_name(&self, id: EntryId) -> String {
        let outer = |&id: &EntryId| self.index.scopes.get(&self.origin(id)).copied();
        let scopes = std::iter::successors(Some(id), outer).take(LINKS_MAX);
        // Rust has scopes such as `{impl#0}`, which nobody would write.
        let mut names: Vec<_> = scopes
            .filter_map(|id| self.name(id))
            .filter(|name| !name.starts_with("{impl"))
            .collect();
        names.reverse();
        names.join(SCOPE_MARK)
    }

    /// The entries that `name` fits best: the program's own before a library's, and then a whole
    /// name before the end of one.
    pub(crate) fn best_matches(&self, among: &ByName, name: &Name) -> Vec<EntryId> {
        let wanted = name.scoped.trim_start_matches(SCOPE_MARK);
        let mut ranked = Vec::new();
        for &id in among.get(name.plain()).into_iter().flatten() {
            let scoped = self.scoped_name(id);
            let mut spellings = [scoped.as_str(), without_arguments(&scoped)].into_iter();
            let Some(outer) = spellings.find_map(|scoped| scoped.strip_suffix(wanted)) else {
                continue;
            };
            let (file, _) = self.declared_at(id);
            let is_in_file = name.file.as_ref().is_none_or(|end| Path::new(&file).ends_with(end));
            if is_in_file && (outer.is_empty() || outer.ends_with(SCOPE_MARK)) {
                ranked.push(((is_library_source(&file), !outer.is_empty()), id));
            }
        }
        let best = ranked.iter().map(|&(rank, _)| rank).min();
        ranked.into_iter().filter(|&(rank, _)| Some(rank) == best).map(|(_, id)| id).collect()
    }

    /// Says how to tell apart several things that have one name.
    pub(crate) fn ambiguous(&self, name: &Name, candidates: &[EntryId]) -> Error {
        let describe = |&id: &EntryId| {
            let (path, line) = self.declared_at(id);
            let file = Path::new(&path).file_name().unwrap_or_default().display();
            format!("`{file}{SCOPE_MARK}{}` (line {line})", self.scoped_name(id))
        };
        let candidates = some_of(candidates.iter().map(describe));
        Error::invalid(format!("`{name}` could be any of {candidates}: say which"))
    }

    /// The plain names of the variables that last as long as the program.
    pub fn variable_names(&self) -> impl Iterator<Item = &str> {
        self.index.variables.keys().map(String::as_str)
    }

    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.index.functions.keys().map(String::as_str)
    }

    pub fn type_names(&self) -> impl Iterator<Item = &str> {
        self.index.types.keys().map(String::as_str)
    }
}
