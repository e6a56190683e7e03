//! The cache of decoded instructions.
//!
//! Code in static memory is decoded once, in straight stretches, so that what follows
//! slot N is in slot N + 1, and a branch learns its target's slot when it first runs. Code in
//! dynamic memory may change, so each of its instructions is decoded anew, into scratch slots.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::calls::PreparedCall;
use crate::following::Lines;
use crate::form::Conditions;
use crate::instruction::{Destination, Instruction, RoutineHeader};
use crate::linking::{SEQUENCE_MAX, links_of};
use crate::opcodes::{FINAL, Op};
use crate::slot::{FIRST_CACHED, Kind, Slot, SlotId, Target};
use crate::story::Story;

const SCRATCH: SlotId = 0;
/// Bounds the work of decoding ahead, and the steps that a chain takes without counting.
pub const STRETCH_MAX: u8 = 48;

/// A routine that has been called.
pub struct Routine {
    pub header: RoutineHeader,
    pub entry: SlotId,
}

pub struct Code {
    slots: Vec<Slot>,
    /// For each slot, the address that its branch leads to, or else that of the next instruction.
    destinations: Vec<u32>,
    slot_by_address: FxHashMap<usize, SlotId>,
    routines: Vec<Routine>,
    /// For each packed address, its place in `routines` from 1, or 0.
    routine_by_packed: Vec<u16>,
    calls: Vec<PreparedCall>,
    /// The slot that the machine was last known to be at.
    last_stop: SlotId,
    /// The rare instruction that was decoded last, and its address if that is in static memory.
    rare: Instruction,
    rare_address: Option<usize>,
    version: u8,
    cached_from: usize,
    /// What the slots' links were chosen for.
    conditions: Conditions,
}

impl Code {
    /// Caches what lies at or above the address `cached_from`.
    pub fn new(story: &Story, cached_from: usize) -> Self {
        Self {
            slots: (0..FIRST_CACHED).map(|id| Slot::link_to(0).with_id(id)).collect(),
            destinations: vec![0; FIRST_CACHED as usize],
            slot_by_address: FxHashMap::default(),
            routines: Vec::new(),
            routine_by_packed: vec![0; story.bytes.len().div_ceil(story.alignment())],
            calls: Vec::new(),
            last_stop: SCRATCH,
            rare: Instruction::decode(&[], story.version, 0),
            rare_address: None,
            version: story.version,
            cached_from,
            conditions: Conditions::default(),
        }
    }

    #[inline(always)]
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    #[inline(always)]
    pub fn slot(&self, id: SlotId) -> &Slot {
        &self.slots[id as usize]
    }

    /// The slot of the instruction at `address`.
    #[inline]
    pub fn locate(&mut self, memory: &[u8], address: usize) -> SlotId {
        // After a rare instruction, the machine is mostly one slot further on.
        let near = [self.last_stop, self.last_stop + 1].into_iter().find(|&id| {
            let is_here = |slot: &Slot| slot.address as usize == address && slot.op != Op::Link;
            id >= FIRST_CACHED && self.slots.get(id as usize).is_some_and(is_here)
        });
        self.last_stop = near.unwrap_or_else(|| self.search(memory, address));
        self.last_stop
    }

    /// Decodes an instruction that its slot does not describe. A story waits at one `read` turn
    /// after turn, so the last is kept.
    #[inline]
    pub fn decode_rare(&mut self, memory: &[u8], address: usize) -> &Instruction {
        if self.rare_address != Some(address) {
            self.rare = Instruction::decode(memory, self.version, address);
            self.rare_address = (address >= self.cached_from).then_some(address);
        }
        &self.rare
    }

    /// What [`Self::decode_rare`] gave last.
    pub fn rare(&self) -> &Instruction {
        &self.rare
    }

    /// Notes where the inner loop has stopped, which saves a search if it goes on there.
    pub fn stop_at(&mut self, slot: SlotId) {
        self.last_stop = slot;
    }

    #[inline(never)]
    fn search(&mut self, memory: &[u8], address: usize) -> SlotId {
        if address < self.cached_from {
            let instruction = Instruction::decode(memory, self.version, address);
            self.slots[SCRATCH as usize] = Slot::new(&instruction, address);
            self.destinations[SCRATCH as usize] = destination_of(&instruction) as u32;
            self.slots[SCRATCH as usize + 1] =
                Slot::link_to(instruction.tail.next).with_id(SCRATCH + 1);
            self.destinations[SCRATCH as usize + 1] = instruction.tail.next as u32;
            return SCRATCH;
        }
        match self.slot_by_address.get(&address) {
            Some(&slot) => slot,
            None => self.decode_stretch(memory, address),
        }
    }

    #[cold]
    fn decode_stretch(&mut self, memory: &[u8], mut address: usize) -> SlotId {
        let first = self.slots.len() as SlotId;
        for _ in 0..STRETCH_MAX {
            let instruction = Instruction::decode(memory, self.version, address);
            self.slot_by_address.insert(address, self.slots.len() as SlotId);
            self.push(first, Slot::new(&instruction, address), destination_of(&instruction));
            address = instruction.tail.next;
            if instruction.opcode.has(FINAL) || self.slot_by_address.contains_key(&address) {
                break;
            }
        }
        self.push(first, Slot::link_to(address), address);
        self.choose_links(first as usize..self.slots.len());
        first
    }

    /// Adds to the stretch that starts at slot `first`.
    fn push(&mut self, first: SlotId, mut slot: Slot, destination: usize) {
        slot.id = self.slots.len() as SlotId;
        slot.ordinal = (slot.id - first) as u8;
        self.slots.push(slot);
        self.destinations.push(destination as u32);
    }

    /// The slot that the branch, jump or link in slot `from` leads to.
    #[inline(always)]
    pub fn follow(&mut self, memory: &[u8], from: SlotId) -> SlotId {
        self.link(memory, from);
        let slot = self.slot(from);
        match slot.target {
            Target::Linked => slot.target_id(),
            _ => self.locate(memory, self.destinations[from as usize] as usize),
        }
    }

    /// Tells slot `from` its target's slot, if both last.
    #[inline(always)]
    pub fn link(&mut self, memory: &[u8], from: SlotId) {
        if self.slot(from).target != Target::Unlinked || from < FIRST_CACHED {
            return;
        }
        let destination = self.destinations[from as usize] as usize;
        if destination >= self.cached_from {
            let target = self.search(memory, destination);
            self.join(from, target);
        }
    }

    /// Prepares the call in slot `from`, if it always calls one cached routine, which has a local
    /// for each argument.
    pub fn link_call(&mut self, from: SlotId) {
        let slot = self.slot(from);
        let callee = slot.sources[0];
        let argument_count = slot.source_count - 1;
        if from >= FIRST_CACHED
            && callee.kind == Kind::Constant
            && slot.target == Target::None
            && let Some(&Routine { header, entry }) = self.routine(callee.constant)
            && argument_count <= header.local_count
        {
            let frame = slot.frame_of_call(self.slot(from + 1), argument_count);
            self.slots[from as usize].call = self.calls.len() as u32;
            self.calls.push(PreparedCall::new(&header, frame));
            self.join(from, entry);
        }
    }

    #[cold]
    fn join(&mut self, from: SlotId, to: SlotId) {
        let skipped = self.slot(to).ordinal;
        let slot = &mut self.slots[from as usize];
        let taken = slot.ordinal + u8::from(slot.op != Op::Link);
        slot.target = Target::Linked;
        // A story has too few addresses for this to overflow.
        slot.distance = (to as i32 - from as i32) * size_of::<Slot>() as i32;
        slot.toll = taken as i8 - skipped as i8;
        let end = from as usize + 1;
        self.choose_links(end.saturating_sub(SEQUENCE_MAX).max(FIRST_CACHED as usize)..end);
    }

    #[inline(always)]
    pub fn set_conditions(&mut self, conditions: Conditions) {
        if self.conditions != conditions {
            self.conditions = conditions;
            self.choose_links(FIRST_CACHED as usize..self.slots.len());
        }
    }

    #[cold]
    fn choose_links(&mut self, ids: Range<usize>) {
        for id in ids {
            self.slots[id].links = links_of(&self.slots[id..], &self.conditions);
        }
    }

    /// Moves to `ran` what chains have run.
    pub fn take_marks(&mut self, ran: &mut Lines) {
        for slot in &mut self.slots {
            // A chain passes a link even where it has no step left for what follows.
            let has_run = slot.take_mark() & (slot.op != Op::Link);
            ran.add_if(has_run, slot.address as usize);
        }
    }

    /// For a call that is linked.
    #[inline(always)]
    pub fn prepared_call(&self, slot: &Slot) -> Option<&PreparedCall> {
        self.calls.get(slot.call as usize)
    }

    #[inline(always)]
    pub fn routine(&self, packed: u16) -> Option<&Routine> {
        let place = *self.routine_by_packed.get(usize::from(packed))?;
        self.routines.get(usize::from(place).wrapping_sub(1))
    }

    /// Gives the slot of the first instruction of a routine that has just been entered.
    #[cold]
    pub fn add_routine(&mut self, story: &Story, memory: &[u8], packed: u16) -> SlotId {
        let address = story.unpack_routine(packed);
        let header = RoutineHeader::decode(memory, self.version, address).expect("it was entered");
        let entry = self.locate(memory, header.first_instruction as usize);
        if address >= self.cached_from {
            self.routines.push(Routine { header, entry });
            self.routine_by_packed[usize::from(packed)] = self.routines.len() as u16;
        }
        entry
    }
}

fn destination_of(instruction: &Instruction) -> usize {
    match instruction.destination() {
        Some(Destination::Address(address)) => address,
        _ => instruction.tail.next,
    }
}

#[cfg(test)]
mod tests {
    use tracedb_model::testing::play;
    use tracedb_model::{Depth, Machine, Recipe};

    use super::*;
    use crate::machine::ZMachine;
    use crate::{CaseGenerator, NAME, Settings};

    fn recipe(story: Vec<u8>) -> Recipe {
        let mut recipe =
            Recipe::new(NAME, &Settings { turn_limit: 200_000, ..Settings::default() });
        recipe.files.insert(Recipe::PROGRAM.to_owned(), story.into());
        recipe
    }

    /// A machine that decodes every instruction anew records what the cached one does.
    fn compare_with_uncached(recipe: &Recipe, lines: &[String]) {
        let lines: Vec<_> = lines.iter().map(String::as_str).collect();
        let [cached, plain] = [true, false].map(|caches| {
            let mut machine = ZMachine::new(recipe).unwrap();
            if !caches {
                machine.code = Code::new(&machine.cpu.story, usize::MAX);
            }
            let (recorded, outcome) = play(&mut machine, Depth::Signals, &lines).unwrap();
            (recorded.changes, recorded.events, outcome, machine.snapshot())
        });
        assert!(cached == plain);
    }

    fn generated_lines(recipe: &Recipe, turns: usize) -> Vec<String> {
        CaseGenerator::new(recipe, &[], 1).unwrap().generate(turns).lines
    }

    #[test]
    fn the_cache_changes_nothing_even_in_damaged_code() {
        let story = include_bytes!("../../../examples/demo/original.z3").to_vec();
        let first_pc = usize::from(u16::from_be_bytes([story[6], story[7]]));
        let lines = generated_lines(&recipe(story.clone()), 60);
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut story = story.clone();
            story[first_pc + rng.usize(..1500)] = rng.u8(..);
            compare_with_uncached(&recipe(story), &lines);
        }
    }

    #[test]
    #[ignore = "needs corpus/zmachine"]
    fn the_cache_changes_nothing_in_real_stories() {
        let corpus = std::env::var("TRACEDB_CORPUS").expect("TRACEDB_CORPUS names the corpus");
        for name in ["zork1.z3", "curses.z3", "advent.z5"] {
            let recipe = recipe(std::fs::read(format!("{corpus}/zmachine/{name}")).unwrap());
            compare_with_uncached(&recipe, &generated_lines(&recipe, 300));
        }
    }
}
