//! How a 386's instructions take part in a chain.
//!
//! A quick form is the general handler, compiled for its kind of operands. When a chain returns, EIP
//! is set, unless its last instruction has put something in `System::left`.

use super::op::{Flow, Leave, Op};
use crate::cpu::chain::{self, Chained};
use crate::cpu::{CS, Cpu, Endings, Instruction};
use crate::memory::Memory;

pub(super) type Link = chain::Link<Op>;
pub(super) type Forms = chain::Forms<Op>;
pub(super) type Cursor<'a> = chain::Cursor<'a, Op>;

impl Chained for Op {
    fn ending(&self) -> Self {
        Self { next_ip: self.next_ip, ..Self::new(self.ip, self.run) }
    }

    #[inline(always)]
    fn end(&self, cpu: &mut Cpu) {
        cpu.ip = self.next_ip;
    }

    #[inline(always)]
    fn is_at_ip(&self, cpu: &Cpu) -> bool {
        self.ip == cpu.ip
    }

    #[inline(always)]
    fn has_jumped(&self, cpu: &Cpu) -> bool {
        cpu.ip != self.next_ip
    }

    #[inline(always)]
    fn endings(&self) -> &Endings {
        &self.endings
    }

    #[inline(always)]
    fn instruction(&self) -> Instruction {
        Instruction { ip: self.ip, length: self.length, role: self.role }
    }
}

/// After a quick form.
#[inline(always)]
pub(super) fn follow<'a>(
    flow: Flow,
    cpu: &mut Cpu,
    memory: &mut Memory,
    cursor: Cursor<'a>,
) -> Cursor<'a> {
    match flow {
        Ok(()) => cursor.go_on(cpu, memory),
        Err(Leave::Jump) => cursor.jump_near(cpu, memory),
        Err(_) => general(cpu, memory, cursor),
    }
}

/// The link of an instruction that has no quick form, or whose quick form gave up.
#[inline(never)]
pub(super) fn general<'a>(cpu: &mut Cpu, memory: &mut Memory, cursor: Cursor<'a>) -> Cursor<'a> {
    let op = cursor.op();
    match (op.run)(cpu, memory, op) {
        // It touched code, a page table, or something watched.
        Ok(()) if cursor.must_stop(cpu, memory, cpu[CS]) => cpu.ip = op.next_ip,
        Ok(()) => return cursor.go_on(cpu, memory),
        Err(Leave::Jump) if cursor.must_stop(cpu, memory, cpu[CS]) => {}
        Err(Leave::Jump) => return cursor.jump_near(cpu, memory),
        Err(leave) => cpu.system.left = Some(leave),
    }
    cursor
}

/// The link for the quick form of a handler.
macro_rules! quick {
    ($handler:expr) => {{
        let link: $crate::cpu::i386::links::Link = |cpu, memory, cursor| {
            let flow = $handler(cpu, memory, cursor.op());
            $crate::cpu::i386::links::follow(flow, cpu, memory, cursor)
        };
        link
    }};
}
pub(super) use quick;
