//! The kinds of machine that one program has.

use std::sync::Arc;

use super::MachineKind;
use crate::{Error, Machine, Recipe, Result};

/// The names of the sources that are no machines.
const RESERVED_NAMES: [&str; 3] = ["process", "import", "help"];

/// A list of kinds, each with a name of its own. Clones share it.
#[derive(Clone)]
pub struct Machines(Arc<[MachineKind]>);

impl Machines {
    pub fn new(kinds: impl IntoIterator<Item = MachineKind>) -> Result<Self> {
        let kinds: Arc<[MachineKind]> = kinds.into_iter().collect();
        let mut taken = RESERVED_NAMES.to_vec();
        for name in kinds.iter().flat_map(names) {
            let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase())
                && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
            if !is_plain {
                return Err(Error::invalid(format!(
                    "`{name}` is no name for a machine: use small letters, digits and -"
                )));
            }
            if taken.contains(&name) {
                return Err(Error::invalid(format!("the machine's name `{name}` is taken")));
            }
            taken.push(name);
        }
        Ok(Self(kinds))
    }

    pub fn iter(&self) -> impl Iterator<Item = &MachineKind> {
        self.0.iter()
    }

    /// The kind that a user names, in any letter case.
    pub fn named(&self, name: &str) -> Result<&MachineKind> {
        self.iter().find(|kind| kind.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<&str> = self.iter().map(|kind| kind.name).collect();
            Error::invalid(format!(
                "`{name}` is no machine that tracedb runs itself: use {}",
                names.join(", ")
            ))
        })
    }

    /// The kind behind the name that a recipe or a run has.
    pub fn behind(&self, machine: &str) -> Result<&MachineKind> {
        self.iter().find(|kind| names(kind).any(|name| name == machine)).ok_or_else(|| {
            Error::invalid(format!("this build of tracedb has no machine `{machine}`"))
        })
    }

    /// Loads the machine that a recipe names, at step 0.
    pub fn load(&self, recipe: &Recipe) -> Result<Box<dyn Machine>> {
        self.behind(&recipe.machine)?.load_in(recipe, None)
    }
}

fn names(kind: &MachineKind) -> impl Iterator<Item = &'static str> {
    [kind.name].into_iter().chain(kind.other_names.iter().copied())
}
