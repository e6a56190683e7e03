//! The hardware as a whole, as the BIOS and DOS services see it.

use std::cell::RefCell;

use tracedb_model::Outcome;

use crate::bios::Recognised;
use crate::cpu::{AX, CF, Cpu, Processor, SP, SS};
use crate::devices::{Devices, Entry, Missing, Screen};
use crate::image::Images;
use crate::memory::{Far, Memory};

pub(crate) struct Pc {
    pub(crate) cpu: Cpu,
    pub(crate) memory: Memory,
    pub(crate) devices: Devices,
    /// The 32-bit programs in memory.
    pub(crate) images: Images,
    pub(crate) recognised: RefCell<Recognised>,
}

/// How a service left things.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Reply {
    Done,
    /// It runs again after the next interrupt.
    AwaitsKey,
    AwaitsTime,
    /// It knows no such AH, and has changed nothing.
    NoFunction,
    /// It knows no such AX.
    NoSubfunction,
}

impl Pc {
    /// Version 1 of the machine must go on doing what it did, so that its runs replay.
    pub(crate) fn is_version_1(&self) -> bool {
        self.devices.is_version_1
    }

    /// Whether the present service has used up the run's limit on work.
    pub(crate) fn is_overworked(&self) -> bool {
        self.cpu.repeats_left.saturating_sub_unsigned(self.memory.moved_bytes) < 0
            && !self.is_version_1()
    }

    pub(crate) fn is_386(&self) -> bool {
        self.cpu.processor == Processor::I386
    }

    pub(crate) fn screen(&self) -> Screen<'_> {
        Screen::new(&self.devices, &self.memory)
    }

    /// Where the present service returns to.
    pub(crate) fn caller(&self) -> Far {
        self.memory.far(self.cpu.far(SS, SP))
    }

    /// Sets a flag in the word that the present service's IRET restores.
    pub(crate) fn return_flag(&mut self, flag: u16, is_set: bool) {
        let at = self.cpu.far(SS, SP).plus(4);
        let flags = self.memory.word(at) & !flag;
        self.memory.write16(at, if is_set { flags | flag } else { flags });
    }

    /// Returns a status the BIOS's way: in AH, with CF set unless it is 0.
    pub(crate) fn return_status(&mut self, status: u8) {
        self.cpu.set_high(AX, status);
        self.return_flag(CF, status != 0);
    }

    pub(crate) fn note(&mut self, entry: Entry) {
        self.devices.journal.add(entry);
    }

    pub(crate) fn lacks(&mut self, what: Missing) {
        self.devices.journal.lacks(what, self.cpu.steps);
    }

    pub(crate) fn end(&mut self, outcome: Outcome) {
        self.devices.journal.end(outcome);
    }
}
