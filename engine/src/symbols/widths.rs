//! Variables whose width no file gave.
//!
//! A list of labels has no types, so a variable is taken to reach the next label. With no label to
//! reach it is read as one byte, and may well have more.

use std::collections::{BTreeMap, BTreeSet};

use tracedb_model::{Loss, LossCause, Symbol, Symbols, Watch};

/// The machines whose own formats have no types.
const DOS: &str = "dos";
const CONSOLE: &str = "console";
const SUFFIX: &str = Loss::PAST_GUESSED_WIDTH;

/// The names of variables that are read as one byte for want of a width.
#[derive(Debug, Default)]
pub(crate) struct Guesses(BTreeSet<String>);

impl Guesses {
    /// Takes in a file's symbols, which replace earlier ones of their names.
    pub(super) fn add(&mut self, symbols: &Symbols, is_untyped: impl Fn(&str) -> bool) {
        let variables = symbols.data().map(|symbol| symbol.extent().start);
        let starts: BTreeSet<u64> =
            variables.chain(symbols.routines().map(|(address, _)| address)).collect();
        let is_open_ended = |symbol: &Symbol| {
            let extent = symbol.extent();
            extent.end - extent.start == 1 && !starts.contains(&extent.end)
        };
        for symbol in symbols.data() {
            if is_untyped(&symbol.name) && is_open_ended(symbol) {
                self.0.insert(symbol.name.clone());
            } else {
                self.0.remove(&symbol.name);
            }
        }
    }

    /// Those that a comparison may meet. A console's symbols are compared without being watched,
    /// and one with an underscore is a linker's, or has a twin without it.
    pub(crate) fn names(&self, machine: &str, watches: &[Watch]) -> Vec<&str> {
        let is_met = |name: &&str| {
            let is_watched = watches.iter().any(|watch| watch.name.eq_ignore_ascii_case(name));
            match machine {
                CONSOLE => is_watched || !name.starts_with('_'),
                DOS => is_watched,
                _ => false,
            }
        };
        self.0.iter().map(String::as_str).filter(is_met).collect()
    }

    /// The guesses that a run was recorded with.
    pub(crate) fn of_notes(notes: &BTreeMap<String, String>) -> Self {
        let losses = Loss::from_notes(notes);
        let names = losses.iter().filter_map(|loss| loss.what.strip_suffix(SUFFIX));
        Self(names.map(str::to_owned).collect())
    }

    /// Puts them among a run's losses, in place of earlier guesses, so that a comparison names them.
    pub(crate) fn add_to_notes(
        &self,
        machine: &str,
        watches: &[Watch],
        notes: &mut BTreeMap<String, String>,
    ) {
        let mut losses = Loss::from_notes(notes);
        losses.retain(|loss| !loss.what.ends_with(SUFFIX));
        for name in self.names(machine, watches) {
            let what = format!("{name}{SUFFIX}");
            losses.push(Loss { what, cause: LossCause::Dropped, count: 1, first_step: 0 });
        }
        notes.remove(Loss::NOTE);
        notes.extend(Loss::to_note(&losses));
    }
}
