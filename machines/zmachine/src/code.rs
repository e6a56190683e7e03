//! The cache of decoded instructions.
//!
//! Code in static memory is decoded once, in straight stretches, so that what follows
//! slot N is in slot N + 1, and a branch learns its target's slot when it is first taken. Code in
//! dynamic memory may change, so each of its instructions is decoded anew, into scratch slots.

use rustc_hash::FxHashMap;

use crate::instruction::{Destination, Instruction, RoutineHeader, STACK};
use crate::opcodes::{FINAL, Op};
use crate::slot::{FIRST_CACHED, Keeping, Slot, SlotId, UNLINKED};
use crate::story::Story;

const SCRATCH: SlotId = 0;
/// Bounds the work of decoding ahead.
const STRETCH_MAX: usize = 256;

/// A routine that has been called.
pub struct Routine {
    pub header: RoutineHeader,
    pub entry: SlotId,
}

pub struct Code {
    pub slots: Vec<Slot>,
    /// For each slot, the address that its branch leads to, or else that of the next instruction.
    pub destinations: Vec<u32>,
    slot_by_address: FxHashMap<usize, SlotId>,
    routines: Vec<Routine>,
    /// For each packed address, its place in `routines` from 1, or 0.
    routine_by_packed: Vec<u16>,
    last_stop: SlotId,
    version: u8,
    cached_from: usize,
}

impl Code {
    /// Caches what lies at or above the address `cached_from`.
    pub fn new(story: &Story, cached_from: usize) -> Self {
        Self {
            slots: vec![Slot::bare(Op::Link, 0); FIRST_CACHED as usize],
            destinations: vec![0; FIRST_CACHED as usize],
            slot_by_address: FxHashMap::default(),
            routines: Vec::new(),
            routine_by_packed: vec![0; story.bytes.len().div_ceil(story.alignment())],
            last_stop: UNLINKED,
            version: story.version,
            cached_from,
        }
    }

    /// The slot of the instruction at `address`.
    #[inline]
    pub fn locate(&mut self, memory: &[u8], address: usize) -> SlotId {
        let is_here = self.last_stop >= FIRST_CACHED
            && self.slots[self.last_stop as usize].address as usize == address;
        if is_here { self.last_stop } else { self.search(memory, address) }
    }

    /// Notes where the inner loop has stopped, which saves a search if it goes on there.
    pub fn stop_at(&mut self, slot: SlotId) {
        self.last_stop = if self.slots[slot as usize].op == Op::Link { UNLINKED } else { slot };
    }

    #[inline(never)]
    fn search(&mut self, memory: &[u8], address: usize) -> SlotId {
        if address < self.cached_from {
            let instruction = Instruction::decode(memory, self.version, address);
            let next = instruction.tail.next;
            let link = (Slot::bare(Op::Link, next), next as u32);
            for (at, (slot, destination)) in
                slots_of(&instruction, address).chain([link]).enumerate()
            {
                self.slots[at] = slot;
                self.destinations[at] = destination;
            }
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
            slots_of(&instruction, address).for_each(|(slot, to)| self.push(slot, to));
            address = instruction.tail.next;
            if instruction.opcode.has(FINAL) || self.slot_by_address.contains_key(&address) {
                break;
            }
        }
        self.push(Slot::bare(Op::Link, address), address as u32);
        first
    }

    fn push(&mut self, slot: Slot, destination: u32) {
        if let Some(before) = self.slots.last_mut()
            && before.store == STACK
            && slot.op == Op::PopOne
        {
            before.keeping = Keeping::ForNext;
        }
        self.slots.push(slot);
        self.destinations.push(destination);
    }

    /// Finds the slot that the branch in slot `from` leads to, and remembers it if it lasts.
    #[cold]
    pub fn link(&mut self, memory: &[u8], from: SlotId) -> SlotId {
        let target = self.locate(memory, self.destinations[from as usize] as usize);
        if from >= FIRST_CACHED && target >= FIRST_CACHED {
            self.slots[from as usize].target = target;
        }
        target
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

/// An instruction's one or two slots, each with its destination.
fn slots_of(
    instruction: &Instruction,
    address: usize,
) -> impl Iterator<Item = (Slot, u32)> + use<> {
    let destination = match instruction.destination() {
        Some(Destination::Address(address)) => address,
        _ => instruction.tail.next,
    };
    let (popping, slot) = Slot::pair(instruction, address);
    popping.into_iter().chain([slot]).map(move |slot| (slot, destination as u32))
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
