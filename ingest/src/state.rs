//! Turns the values of emitted lines into signals, and notices those that a run cannot hold.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tracedb_model::{LossCause, Result, Trace, Value};

use crate::losses::{Latest, Losses};
use crate::names::Names;

/// Finding which keys an object lacks takes a look at each key that it has had. After so many
/// looks, only the object is named.
const LOOKS_MAX: u64 = 10_000_000;

/// The values of one line, under their dotted names.
#[derive(Debug, Default)]
pub(crate) struct Values {
    pub flat: Vec<(String, Value)>,
    /// Each key of the line that holds an object, and where in `flat` its members are.
    pub objects: Vec<(String, Range<usize>)>,
}

#[derive(Debug, Default)]
pub(crate) struct State {
    names: Names,
    latest: Latest,
    /// The signals with a dot in their names that have a value, in order.
    members: BTreeSet<String>,
    /// How many of those start with each first name.
    member_counts: FxHashMap<String, usize>,
    looks: u64,
    pub losses: Losses,
}

/// The names of the members of an object. In ASCII, `/` follows `.`.
fn members_of(object: &str) -> Range<String> {
    format!("{object}.")..format!("{object}/")
}

impl State {
    /// Sets the values at the trace's step.
    pub(crate) fn add(
        &mut self,
        Values { flat, objects }: Values,
        trace: &mut Trace,
    ) -> Result<()> {
        let mut are_repeats = Vec::with_capacity(flat.len());
        let mut known_names = Vec::with_capacity(flat.len());
        for (name, value) in flat {
            let is_known = value.is_known();
            if !is_known {
                // A null in place of an object.
                let members: Vec<String> = self.members.range(members_of(&name)).cloned().collect();
                for member in members {
                    self.set(&member, Value::Unknown, trace)?;
                }
            }
            are_repeats.push(self.set(&name, value, trace)?);
            known_names.push(is_known.then_some(name));
        }
        for (object, range) in objects {
            // An object that tells only what has changed is not empty, and repeats nothing.
            let seems_whole = range.is_empty() || are_repeats[range.clone()].contains(&true);
            self.check_object(&object, &known_names[range], seems_whole, trace);
        }
        Ok(())
    }

    /// Says whether the signal had this value already.
    fn set(&mut self, name: &str, value: Value, trace: &mut Trace) -> Result<bool> {
        let Some(id) = self.names.id_for(trace, name, &value)? else { return Ok(false) };
        let update = self.latest.update(id, trace.step, &value);
        if update.overwrites {
            self.losses.add(name, LossCause::Overwritten, trace.step);
        }
        if update.was_known != value.is_known()
            && let Some((object, _)) = name.split_once('.')
        {
            let count = self.member_counts.entry(object.to_owned()).or_default();
            if value.is_known() {
                self.members.insert(name.to_owned());
                *count += 1;
            } else {
                self.members.remove(name);
                *count -= 1;
            }
        }
        trace.set(trace.step, id, value);
        Ok(update.is_repeat)
    }

    /// Notes the members that have a value, and that an object has just come without.
    fn check_object(
        &mut self,
        object: &str,
        given: &[Option<String>],
        seems_whole: bool,
        trace: &Trace,
    ) {
        let count = self.member_counts.get(object).copied().unwrap_or(0);
        if count <= given.iter().flatten().count() {
            return;
        }
        if !seems_whole || self.looks > LOOKS_MAX {
            self.losses.add(object, LossCause::Omitted, trace.step);
            return;
        }
        self.looks += count as u64;
        let given: FxHashSet<&String> = given.iter().flatten().collect();
        for member in self.members.range(members_of(object)) {
            if !given.contains(member) {
                self.losses.add(member, LossCause::Vanished, trace.step);
            }
        }
    }
}
