//! What the machine tells of the code that it runs: footprints and single steps.

use tracedb_model::{
    Address, Assignment, CodePlace, Following, Footprint, Inspector, Provenance, RawStack, Symbols,
};

use super::DosMachine;
use crate::observe::{explain, frames, provenance};

impl DosMachine {
    pub(super) fn take_footprint(&mut self) -> Footprint {
        let here = self.pc.next_address();
        self.notes.ran.add(here);
        let ran = self.notes.ran.take();
        self.notes.ran.add(here);
        self.begin_epoch();
        // The memory counts every write, whether or not it changes anything.
        Footprint { rewritten: Some(Vec::new()), ran: Some(ran) }
    }

    /// Has all code noted again when it next runs.
    pub(super) fn begin_epoch(&mut self) {
        if !self.notes.begin_epoch() {
            self.forget_code();
        }
    }

    fn forget_code(&mut self) {
        let isolates_transfers = self.notes.following.calls;
        match &mut self.wide {
            Some(wide) => {
                wide.cache.forget_all(&mut self.pc.memory);
                wide.cache.isolates_transfers = isolates_transfers;
            }
            None => {
                self.cache.forget_all(&mut self.pc.memory);
                self.cache.isolates_transfers = isolates_transfers;
            }
        }
    }
}

impl Inspector for DosMachine {
    fn follow(&mut self, following: &Following) {
        let before = std::mem::replace(&mut self.notes.following, following.clone());
        if before.writes != following.writes {
            before.writes.iter().for_each(|range| self.pc.memory.log(range, false));
            following.writes.iter().for_each(|range| self.pc.memory.log(range, true));
        }
        self.pc.memory.logged.clear();
        if before.calls != following.calls {
            self.forget_code();
        }
        self.notes.update_attention();
    }

    fn instruction(&self, _: &Symbols) -> String {
        explain::next_instruction(&self.pc)
    }

    fn taken_interrupt(&self) -> Option<String> {
        let (_, number) = self.notes.interrupt.filter(|&(step, _)| step == self.pc.cpu.steps)?;
        Some(explain::interrupt_text(number))
    }

    fn raw_stack(&self) -> RawStack {
        frames::raw_stack(&self.pc)
    }

    fn assignment(&self, holder: &str) -> Assignment {
        match self.expression(holder) {
            Ok(holder) => provenance::assignment(&self.pc, &holder),
            Err(_) => {
                Assignment { is_certain: false, provenance: Provenance::Calculation(Vec::new()) }
            }
        }
    }

    fn code_place(&self, address: Address, symbols: &Symbols) -> CodePlace {
        explain::code_place(&self.pc, address.0, symbols)
    }
}
