//! Entering and leaving the handlers of interrupts and exceptions.

use super::fault::{Attempt, DOUBLE_FAULT, Fault, NOT_PRESENT, PAGE_FAULT, PROTECTION_FAULT};
use super::op::{Flow, Leave, Op};
use super::segment::{Descriptor, INTERRUPT_GATE, Segment, TASK_GATE, TRAP_GATE};
use super::tasks::Switch;
use super::transfer::require_own_flags;
use super::{ALL_FLAGS, NESTED_TASK, VIRTUAL_8086, mask_of};
use crate::cpu::{CS, Cpu, DS, Diversion, ES, Exit, FS, GS, IF, SP, SS, TF};
use crate::memory::Memory;

const OVERFLOW: u8 = 4;
// Bits of an error code.
const FROM_OUTSIDE: u16 = 1;
const NAMES_GATE: u16 = 2;

#[derive(Clone, Copy)]
struct Interrupt {
    vector: u8,
    /// Whether an instruction asked for it, which its gate must allow.
    is_asked_for: bool,
    error_code: Option<u16>,
    /// Where the interrupted code goes on.
    back: u32,
}

impl Cpu {
    /// Takes a device's interrupt. Says so if the processor cannot go on as usual.
    pub(crate) fn take_interrupt(&mut self, memory: &mut Memory, vector: u8) -> Option<Exit> {
        self.follow_segment_registers();
        self.is_halted = false;
        let interrupt = Interrupt { vector, is_asked_for: false, error_code: None, back: self.ip };
        let fault = self.enter_handler(memory, interrupt).err()?;
        self.raise(memory, from_outside(fault))
    }

    /// Enters the handler of an exception, which returns to EIP.
    #[cold]
    pub(super) fn raise(&mut self, memory: &mut Memory, first: Fault) -> Option<Exit> {
        let mut fault = first;
        let first_address = self.system.cr2;
        // Each further fault is graver than the last, so this ends.
        loop {
            let interrupt = Interrupt {
                vector: fault.vector(),
                is_asked_for: false,
                error_code: fault.pushed_code(),
                back: self.ip,
            };
            fault = match self.enter_handler(memory, interrupt) {
                Ok(()) => return (!self.system.is_protected()).then_some(Exit::Exception(first)),
                Err(_) if fault.vector() == DOUBLE_FAULT => {
                    self.system.cr2 = first_address;
                    return Some(Exit::Shutdown(first));
                }
                Err(next) if fault.doubles_with(next) => Fault::plain(DOUBLE_FAULT),
                Err(next) => from_outside(next),
            };
        }
    }

    fn enter_handler(&mut self, memory: &mut Memory, interrupt: Interrupt) -> Attempt {
        let diversion =
            Diversion { back: self.site_in(CS, interrupt.back), stack: self.stack_site() };
        self.follow_vector(memory, interrupt)?;
        self.system.diversion = Some(diversion);
        Ok(())
    }

    fn follow_vector(&mut self, memory: &mut Memory, interrupt: Interrupt) -> Attempt {
        let table = self.system.interrupt_table;
        let entry_bytes = if self.system.is_protected() { 8 } else { 4 };
        let offset = u32::from(interrupt.vector) * entry_bytes;
        let code = offset as u16 | NAMES_GATE;
        let wrong = Fault::new(PROTECTION_FAULT, code);
        wrong.unless(offset + entry_bytes - 1 <= table.limit.into())?;
        let address = table.base.wrapping_add(offset);
        if !self.system.is_protected() {
            return self.enter_real_handler(memory, address, interrupt.back);
        }
        let gate = self.descriptor_at(memory, address)?;
        let rights = gate.rights();
        let kind = rights.system_kind();
        wrong.unless(matches!(kind, Some(TASK_GATE | INTERRUPT_GATE | TRAP_GATE)))?;
        wrong.unless(!interrupt.is_asked_for || rights.ring() >= self.system.privilege)?;
        Fault::new(NOT_PRESENT, code).unless(rights.is_present())?;
        if kind != Some(TASK_GATE) {
            return self.enter_gate(memory, gate, interrupt);
        }
        self.switch_task(memory, gate.gate_selector(), Switch::Call, interrupt.back)?;
        if let Some(error_code) = interrupt.error_code {
            let mut stack = self.stack();
            stack.push(self, memory, self.system.task.rights.width(), error_code.into())?;
            self.set_stack(&stack);
        }
        Ok(())
    }

    fn enter_real_handler(&mut self, memory: &mut Memory, entry: u32, back: u32) -> Attempt {
        let handler = self.read_system(memory, entry, 4)?;
        let to = self.paragraph_destination((handler >> 16) as u16, handler & 0xFFFF)?;
        let mut stack = self.stack();
        for value in [self.eflags(), self.wide(CS), back] {
            stack.push(self, memory, 2, value)?;
        }
        self.flags.set_control(IF | TF, false);
        self.arrive(&to, &stack);
        Ok(())
    }

    fn enter_gate(
        &mut self,
        memory: &mut Memory,
        gate: Descriptor,
        interrupt: Interrupt,
    ) -> Attempt {
        let to = self.gate_destination(memory, gate)?;
        let from_virtual_8086 = self.system.is_virtual_8086();
        Fault::of(PROTECTION_FAULT, gate.gate_selector())
            .unless(!from_virtual_8086 || to.ring == 0)?;
        let width = gate.rights().width();
        let mut stack = self.stack();
        if to.ring < self.system.privilege {
            stack = self.inner_stack(memory, to.ring)?;
            let saved = [GS, FS, DS, ES, SS, SP];
            for &register in if from_virtual_8086 { &saved[..] } else { &saved[4..] } {
                stack.push(self, memory, width, self.wide(register))?;
            }
        }
        let frame = [self.eflags(), self.wide(CS), interrupt.back];
        for value in frame.into_iter().chain(interrupt.error_code.map(u32::from)) {
            stack.push(self, memory, width, value)?;
        }
        if from_virtual_8086 {
            for register in [ES, DS, FS, GS] {
                self.set_segment(register, Segment::null(0));
            }
        }
        let masks = gate.rights().system_kind() == Some(INTERRUPT_GATE);
        self.flags.set_control(if masks { TF | IF } else { TF }, false);
        self.system.flags &= !(NESTED_TASK | VIRTUAL_8086);
        self.arrive(&to, &stack);
        Ok(())
    }

    /// Ends an IRET whose flags have VM set.
    fn enter_virtual_8086(&mut self, memory: &mut Memory, [ip, code, flags]: [u32; 3]) -> Attempt {
        let mut stack = self.stack();
        stack.release(12);
        let pointer = stack.pop(self, memory, 4)?;
        let mut paragraphs = [0; 5];
        for paragraph in &mut paragraphs {
            *paragraph = stack.pop(self, memory, 4)? as u16;
        }
        self.set_eflags(flags, ALL_FLAGS);
        self.system.set_privilege(3);
        for (register, paragraph) in [SS, ES, DS, FS, GS].into_iter().zip(paragraphs) {
            self.set_paragraph(register, paragraph);
        }
        self.set_paragraph(CS, code as u16);
        self.set_wide(SP, pointer);
        self.ip = ip & 0xFFFF;
        Ok(())
    }
}

/// The error code of a fault says whether the program itself caused it.
fn from_outside(fault: Fault) -> Fault {
    if fault.vector() == PAGE_FAULT {
        fault
    } else {
        Fault::new(fault.vector(), fault.code() | FROM_OUTSIDE)
    }
}

/// INT, INT3, INTO and the undocumented INT1.
pub(super) fn interrupt(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    let vector = match op.opcode {
        0xCC => 3,
        0xCD => require_own_flags(cpu).map(|()| op.immediate as u8)?,
        0xCE if cpu.flags.overflow() => OVERFLOW,
        0xCE => return Ok(()),
        _ => 1,
    };
    let interrupt = Interrupt { vector, is_asked_for: true, error_code: None, back: op.next_ip };
    cpu.ip = op.ip;
    cpu.enter_handler(memory, interrupt).map_err(Leave::FaultHere)?;
    Err(Leave::Interrupt)
}

pub(super) fn return_from_interrupt(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    require_own_flags(cpu)?;
    let uses_descriptors = cpu.system.uses_descriptors();
    if uses_descriptors && cpu.system.flags & NESTED_TASK != 0 {
        let caller = cpu.read_system(memory, cpu.system.task.base, 2)? as u16;
        cpu.ip = op.ip;
        cpu.switch_task(memory, caller, Switch::Return, op.next_ip).map_err(Leave::FaultHere)?;
        return Err(Leave::Far);
    }
    let mut stack = cpu.stack();
    let mut frame = [0; 3];
    for value in &mut frame {
        *value = stack.pop(cpu, memory, op.width())?;
    }
    let [ip, code, flags] = frame;
    if uses_descriptors && cpu.system.privilege == 0 && flags & VIRTUAL_8086 != 0 {
        cpu.enter_virtual_8086(memory, frame)?;
        return Err(Leave::Far);
    }
    let changeable = cpu.changeable_flags() & mask_of(8 * op.width());
    let destination = cpu.return_destination(memory, code as u16, ip)?;
    cpu.finish_return(memory, &destination, stack, op)?;
    cpu.set_eflags(flags, changeable);
    Err(Leave::Far)
}
