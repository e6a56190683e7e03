//! Writes a new case where its set will find it.

use std::io::Write;
use std::path::{Path, PathBuf};

use tracedb_explorer::Form;
use tracedb_model::{Error, Movie, Result};

use crate::basis::Plan;
use crate::finding::is_glob;
use crate::suite::Set;

/// The name of a new case is this, a dash and a number.
pub const STEM: &str = "found";

/// A path that one of the set's patterns matches, and that is read in the right form.
fn path_in(set: &Set, name: &str, form: Form) -> Option<PathBuf> {
    set.cases.patterns.iter().find_map(|pattern| {
        let pattern = pattern.replace("**/", "");
        let (before, after) = pattern.split_once('*')?;
        let extension =
            if after.is_empty() { format!(".{}", form.extension()) } else { String::new() };
        let path = format!("{before}{name}{after}{extension}");
        let is_readable = Movie::is_named(Path::new(&path)) == (form == Form::Movie);
        (is_readable && !is_glob(&path) && !after.contains('/')).then(|| path.into())
    })
}

/// The first set that would take a new case in, with nothing asserted of it; or else the first.
pub fn choose_set<'a>(plan: &Plan, sets: &[&'a Set], form: Form) -> &'a Set {
    let suite = &plan.sources.suite;
    let name = format!("{STEM}-1");
    let takes_it = |set: &&&Set| {
        path_in(set, &name, form).is_some()
            && suite.exclusion(&set.name, &name).is_none()
            && !suite.expectations.iter().any(|(cases, _)| cases.has(&set.name, &name))
    };
    sets.iter().find(takes_it).unwrap_or(&sets[0])
}

/// Gives the file's path from the suite's folder, and whether the set takes it in. It replaces no file.
pub fn write(plan: &Plan, set: &Set, form: Form, text: &[u8]) -> Result<(PathBuf, bool)> {
    let mut number = 0;
    loop {
        number += 1;
        let name = format!("{STEM}-{number}");
        let in_set = path_in(set, &name, form);
        let is_in_set = in_set.is_some();
        let path = in_set.unwrap_or_else(|| format!("{name}.{}", form.extension()).into());
        match std::fs::File::create_new(plan.folder().join(&path)) {
            Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => {}
            file => {
                let written = file.and_then(|mut file| file.write_all(text));
                written.map_err(|cause| Error::io(path.display(), cause))?;
                return Ok((path, is_in_set));
            }
        }
    }
}
