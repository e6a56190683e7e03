//! The coverage of the program's own code, for a report and for a search.

use std::ops::Range;

use tracedb_model::play::{Passage, Way};
use tracedb_model::{CodeMap, Section, Symbols};

use super::DosMachine;
use crate::dos::executable::Executable;
use crate::dos::names::is_batch_name;
use crate::image::object_places;
use crate::memory::ADDRESS_SPACE;
use crate::observe::IDA_SEGMENT;
use crate::observe::code_map::{Bounds, map_code};
use crate::spaces::Spot;

/// Where the ROMs of the cards begin. That of the BIOS follows.
const FIRST_ROM: u64 = 0xC_0000;
const COM_SEGMENT_BYTES: u64 = 1 << 16;
/// How far a search counts the passes of a branch. A 32-bit game has too many for that.
const COUNT_MAX: u8 = 4;

impl DosMachine {
    /// Starts to note which instructions run and which ways branches go, and forgets what was noted.
    pub(super) fn start_reaching(&mut self) {
        self.notes.reached = Some(Box::default());
        self.notes.update_attention();
        self.begin_epoch();
    }

    /// Tells the program's code from that of the BIOS, of DOS, of drivers and of an extender.
    fn own_code(&self) -> impl Fn(u64) -> bool + use<> {
        let is_32_bit = self.layout.plan().is_some();
        let settings = &self.layout.settings;
        let first = if is_batch_name(&settings.program) { 0 } else { 16 * u64::from(settings.psp) };
        move |address| match Spot::of(address) {
            Some(Spot::InObject(..) | Spot::Flat(_)) => true,
            _ if is_32_bit => false,
            _ => (first..FIRST_ROM).contains(&address) || address >= ADDRESS_SPACE.into(),
        }
    }

    /// Where the program's file lies, and where IDA and Ghidra put it.
    fn sections(&self) -> Vec<Section> {
        let layout = &self.layout;
        let section = |Range { start, end }, loaded_at| Section { start, end, loaded_at };
        if is_batch_name(&layout.settings.program) {
            return Vec::new();
        }
        let Some(plan) = layout.plan() else {
            let start = 16 * u64::from(layout.image());
            let paragraphs = Executable::least_paragraphs(&layout.program);
            let size = if layout.is_exe() { 16 * u64::from(paragraphs) } else { COM_SEGMENT_BYTES };
            return vec![section(start..start + size, 16 * u64::from(IDA_SEGMENT))];
        };
        if plan.is_coff() {
            return vec![section(Spot::Flat(0).address()..Spot::Flat(u32::MAX).address(), 0)];
        }
        let object = |(number, (base, size)): (u16, (u32, u32))| {
            let [start, end] = [0, size].map(|offset| Spot::InObject(number, offset).address());
            section(start..end, base.into())
        };
        (1..).zip(object_places(&layout.program).unwrap_or_default()).map(object).collect()
    }

    pub(super) fn map_code(&self, symbols: &Symbols) -> CodeMap {
        let Some(reached) = self.notes.reached.as_deref() else { return CodeMap::default() };
        let sections = self.sections();
        let bounds = Bounds { is_own: &self.own_code(), sections: &sections };
        let map = map_code(&self.pc, reached, symbols, &bounds);
        CodeMap { sections, ..map }
    }

    pub(super) fn take_reached(&mut self, passage: &mut Passage) {
        let is_own = self.own_code();
        passage.is_unportable = std::mem::take(&mut self.folder.has_guessed);
        let Some(reached) = &mut self.notes.reached else { return };
        for (address, it) in reached.instructions().filter(|&(address, _)| is_own(address)) {
            let way = |is_taken: bool| {
                let count = it.counts[usize::from(is_taken)].max(1);
                (Way::of_branch(address, is_taken), count.into())
            };
            passage.ways.extend(it.was_taken.then(|| way(true)));
            passage.ways.extend(it.fell_through.then(|| way(false)));
            if !it.was_taken && !it.fell_through {
                passage.ways.push((Way::of_code(address), 1));
            }
        }
        // The order of a hash table depends on what it once held.
        passage.ways.sort_unstable_by_key(|(way, _)| way.0);
        reached.clear();
        reached.count_max = if self.wide.is_some() { 0 } else { COUNT_MAX };
        self.begin_epoch();
    }
}
