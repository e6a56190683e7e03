//! What the main loop does for a 386 alone: it runs it, names its crashes, and follows its programs
//! as they move.

use serde::{Deserialize, Serialize};
use tracedb_model::{Outcome, Trace};

use super::DosMachine;
use crate::bios::data;
use crate::chipset::{Board, Chipset};
use crate::cpu::i386::BlockCache;
use crate::cpu::{Exit, Fault, Site, System, vector};
use crate::devices::Entry;
use crate::dos::extended::Extended;
use crate::image::{Images, Plan};
use crate::notes::{Notes, Noting};
use crate::observe::{basic, explain};
use crate::pc::Pc;
use crate::spaces::{Spot, View, is_in_rom, spell};

const COPROCESSOR_LINE: u8 = 13;
const DEBUG_TRAP: u8 = 1;

pub(super) struct Wide {
    pub(super) cache: BlockCache,
    chipset: Chipset,
    pub(super) extended: Extended,
    /// The one for which breakpoints and watches were last set.
    view: View,
    /// Whether that has changed since the last snapshot.
    pub(super) has_moved: bool,
}

/// What a snapshot has of a 386 beyond the core of version 1.
#[derive(Serialize, Deserialize)]
pub(super) struct WideState {
    system: System,
    is_a20_open: bool,
    chipset: Chipset,
    extended: Extended,
    images: Images,
}

impl Wide {
    /// Also tells the BIOS of the x87.
    pub(super) fn start(pc: &mut Pc) -> Self {
        const HAS_COPROCESSOR: u16 = 2;
        // PUSH AX; end the interrupt on both controllers; OUT F0h,AL; POP AX; INT 2; IRET
        const ON_FLOAT_ERROR: [u8; 13] =
            [0x50, 0xB0, 0x20, 0xE6, 0xA0, 0xE6, 0x20, 0xE6, 0xF0, 0x58, 0xCD, 0x02, 0xCF];
        pc.devices.pic.unmask(COPROCESSOR_LINE);
        let memory = &mut pc.memory;
        memory.write16(data::EQUIPMENT, memory.word(data::EQUIPMENT) | HAS_COPROCESSOR);
        memory.store(memory.far(vector(0x75)).linear(), &ON_FLOAT_ERROR);
        Self {
            cache: BlockCache::new(basic::ends_draw),
            chipset: Chipset::default(),
            extended: Extended::default(),
            view: View::default(),
            has_moved: false,
        }
    }

    pub(super) fn state(&self, pc: &Pc) -> WideState {
        WideState {
            system: pc.cpu.system.clone(),
            is_a20_open: pc.memory.is_a20_open(),
            chipset: self.chipset,
            extended: self.extended.clone(),
            images: pc.images.clone(),
        }
    }

    /// Says whether addresses lead elsewhere than before.
    pub(super) fn restore(&mut self, pc: &mut Pc, state: WideState) -> bool {
        pc.cpu.system = state.system;
        pc.cpu.system.follow_control_registers(&mut pc.memory);
        pc.memory.set_a20(state.is_a20_open);
        pc.images = state.images;
        self.chipset = state.chipset;
        self.extended = state.extended;
        self.has_moved = false;
        std::mem::replace(&mut self.view, pc.view()) != self.view
    }

    pub(super) fn run(
        &mut self,
        pc: &mut Pc,
        until: u64,
        stops_at_writes: bool,
        notes: &mut Notes,
        trace: &mut Trace,
    ) -> (Exit, Site) {
        let Pc { cpu, memory, devices, images, .. } = pc;
        let chipset = &mut self.chipset;
        let mut board = Board { chipset, devices, stops_at_writes, has_written: false };
        let mut noting = Noting { notes, images, trace, is_386: true };
        cpu.run_386(memory, &mut self.cache, &mut board, until, &mut noting)
    }
}

impl DosMachine {
    /// Sees to what only a 386 returns. `last` is the instruction that caused it.
    #[cold]
    pub(super) fn handle_exception(&mut self, exit: Exit, last: Site) {
        let is_trap = matches!(exit, Exit::Exception(fault) if fault.vector() == DEBUG_TRAP);
        self.ran_instruction &= is_trap || exit == Exit::FloatError;
        let pc = &mut self.pc;
        match exit {
            Exit::FloatError => pc.devices.pic.raise(COPROCESSOR_LINE),
            Exit::Exception(fault) if !is_trap && is_in_rom(pc.cpu.site()) => {
                pc.end(crash(pc, fault, last, "which has no handler"));
            }
            Exit::Shutdown(fault) => {
                pc.end(crash(pc, fault, last, "which no handler could take: a triple fault"));
            }
            _ => {}
        }
    }

    /// After a service, which may have opened a program's file or ended a process.
    pub(super) fn follow_programs(&mut self) {
        let mut opened = None;
        for entry in &self.pc.devices.journal.entries {
            match entry {
                Entry::Opened(path) => opened = Some(path.clone()),
                Entry::Exited(process) => self.pc.images.end(*process),
                _ => {}
            }
        }
        if let Some(path) = opened {
            self.await_program(&path);
        }
    }

    /// If the main program is a 32-bit one, addresses mean that one alone.
    fn await_program(&mut self, path: &str) {
        if let Some(plan) = self.layout.plan() {
            if path == self.layout.settings.program {
                self.pc.images.awaited = Some(plan.clone());
            }
        } else if let Some(file) = self.kernel().program_file(path) {
            self.pc.memory.moved_bytes += file.len() as u64;
            self.pc.images.awaited = Plan::of(&file).or(self.pc.images.awaited.take());
        }
    }

    /// After a slice that began in the code segment `before`. Says whether addresses have moved.
    #[inline]
    pub(super) fn follow_view(&mut self, before: u16) -> bool {
        let Some(wide) = &mut self.wide else { return false };
        let site = self.pc.cpu.site();
        if site.is_32_bit && site.segment != before {
            self.pc.look_for_image(self.software.dos.process());
        }
        if self.pc.has_view(&wide.view) {
            return false;
        }
        wide.view = self.pc.view();
        wide.has_moved = true;
        self.rearm();
        self.begin_epoch();
        true
    }
}

fn crash(pc: &Pc, fault: Fault, at: Site, sequel: &str) -> Outcome {
    let status = if fault.is_illegal_instruction() { "illegal-instruction" } else { "crash" };
    let mut cause = fault.to_string();
    if fault.is_page_fault() {
        cause += &format!(" at {}", spell(Spot::Linear(pc.cpu.system.cr2).address()));
    }
    let instruction = explain::disassemble(pc, at).0;
    Outcome::failure(
        status,
        format!("`{instruction}` at {} caused {cause}, {sequel}", pc.describe(at)),
    )
}
