//! The whole machine as a [`Snapshot`].
//!
//! The pages are dynamic memory, then the undo levels, then one for each saved file.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use tracedb_model::{Error, Page, Pages, Result, Snapshot, paginate, state_bytes};

use crate::cpu::Cpu;
use crate::files::Undo;
use crate::keyboard::Keyboard;
use crate::observer::Observer;
use crate::state::{Calls, State};
use crate::story::header;
use crate::windows::Windows;

/// A step count that leaves room to count on.
const STEP_MAX: u64 = 1 << 62;

/// Stored runs restore from these fields in their order, and from those of [`Undo`], and their
/// hashes cover them. `core.shape` pins them all.
#[derive(Serialize, Deserialize)]
struct Core<S> {
    step: u64,
    pc: u32,
    calls: Calls,
    state: S,
    file_names: Vec<String>,
}

/// What follows the core, unless it is all empty, as it always is for version 1 of the machine.
/// `additions.shape` pins it.
type Additions = (Keyboard, Option<Windows>);

fn decode_core(bytes: &[u8]) -> Result<Core<State>> {
    state_bytes::decode(bytes).or_else(|_| {
        let (mut core, (keyboard, windows)): (Core<State>, Additions) = state_bytes::decode(bytes)?;
        core.state.keyboard = keyboard;
        core.state.windows = windows;
        Ok(core)
    })
}

fn malformed() -> Error {
    Error::damaged("the snapshot is not one of this story")
}

/// A snapshot's core, the pages before its files, and the files.
type Parts = (Core<State>, Vec<Page>, BTreeMap<String, Page>);

fn take_apart(snapshot: &Snapshot) -> Result<Parts> {
    let mut core = decode_core(&snapshot.core)?;
    let first_file = snapshot.pages.len().checked_sub(core.file_names.len());
    let mut others = snapshot.pages.to_vec();
    let files = others.split_off(first_file.ok_or_else(malformed)?);
    let files = core.file_names.drain(..).zip(files).collect();
    Ok((core, others, files))
}

/// The files that a Z-machine held at a snapshot, by the names that the player gave. A saved game
/// is in the Quetzal format, which other interpreters restore.
pub fn saved_files(snapshot: &Snapshot) -> Result<BTreeMap<String, Page>> {
    Ok(take_apart(snapshot)?.2)
}

impl Cpu {
    /// Unchanged pages of memory are shared with `previous`, which then holds the new ones.
    pub fn snapshot(&mut self, previous: &mut Vec<Page>) -> Snapshot {
        let files = &self.state.files;
        let mut core = state_bytes::encode(&Core {
            step: self.step,
            pc: self.pc as u32,
            calls: self.calls(),
            state: &self.state,
            file_names: files.contents.keys().cloned().collect(),
        });
        let State { keyboard, windows, .. } = &self.state;
        if *keyboard != Keyboard::default() || windows.is_some() {
            core.extend(state_bytes::encode(&(keyboard, windows)));
        }
        let mut memory = self.dynamic_memory().to_vec();
        self.toggle_identity(&mut memory);
        *previous = paginate(&memory, previous);
        let mut pages: Pages = previous.iter().cloned().collect();
        pages.push(state_bytes::encode(&files.undo).into());
        pages.extend(files.contents.values().cloned());
        Snapshot { core, pages, written: self.notes.take_changed() }
    }

    /// Blanks the header's release, serial number and checksum, or puts them back. Two builds of a
    /// story then have equal snapshots for as long as they behave alike.
    fn toggle_identity(&self, memory: &mut [u8]) {
        for address in header::IDENTITY.into_iter().flatten() {
            memory[address] ^= self.story.bytes[address];
        }
    }

    pub fn restore_snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        let (mut core, pages, contents) = take_apart(snapshot)?;
        let (undo, memory) = pages.split_last().ok_or_else(malformed)?;
        let undo: VecDeque<Undo> = state_bytes::decode(undo)?;
        let mut memory = memory.concat();
        let are_sound = core.calls.are_sound() && undo.iter().all(|level| level.calls.are_sound());
        if memory.len() != self.story.dynamic_bytes || core.step > STEP_MAX || !are_sound {
            return Err(malformed());
        }
        self.toggle_identity(&mut memory);
        core.state.files.contents = contents;
        core.state.files.undo = undo;
        self.observer = Observer::default();
        self.notes.forget_changes();
        self.put_back(Moment {
            step: core.step,
            pc: core.pc as usize,
            memory,
            calls: core.calls,
            state: core.state,
        });
        Ok(())
    }

    pub fn moment(&self) -> Moment {
        let memory = self.dynamic_memory().to_vec();
        Moment {
            step: self.step,
            pc: self.pc,
            memory,
            calls: self.calls(),
            state: self.state.clone(),
        }
    }

    /// Goes back to `moment`, and records nothing of it.
    pub fn put_back(&mut self, moment: Moment) {
        self.empty_caches(self.notes.outdated_by(&self.memory, &moment.memory));
        self.memory[..moment.memory.len()].copy_from_slice(&moment.memory);
        self.copy_globals();
        self.set_calls(moment.calls);
        self.step = moment.step;
        self.pc = moment.pc;
        self.state = moment.state;
    }
}

/// A copy of the whole machine that is quick to make, and is never stored.
#[derive(Clone)]
pub struct Moment {
    step: u64,
    pc: usize,
    memory: Vec<u8>,
    calls: Calls,
    state: State,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shape_of_the_core_is_pinned() {
        tracedb_fuzzing::assert_shape::<(Core<State>, VecDeque<Undo>)>(include_str!("core.shape"));
        tracedb_fuzzing::assert_shape::<Additions>(include_str!("additions.shape"));
    }
}
