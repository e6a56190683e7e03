//! The loop that runs blocks, and the instructions that reach outside the processor.

use super::cache::Block;
use super::chain::Scene;
use super::decode::decode;
use super::op::{Flow, Op, Repeat};
use super::{AX, CX, CodeCache, Cpu, DI, DX, ES, Fault, IF, SI, TF, Witness};
use crate::memory::{Far, Memory};

const SINGLE_STEP: u8 = 1;

/// What is behind the I/O ports. `now` is the step that reads or writes.
pub(crate) trait Ports {
    fn read(&mut self, memory: &mut Memory, port: u16, now: u64) -> u8;
    fn write(&mut self, memory: &mut Memory, port: u16, byte: u8, now: u64);
    /// Whether the processor should stop, since the last access had consequences.
    fn needs_attention(&self) -> bool;
    fn requests_interrupt(&self) -> bool;
    /// No device acts before this step.
    fn deadline(&self) -> u64 {
        u64::MAX
    }
}

/// Why [`Cpu::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// It came to the step, a breakpoint, a watched write, or something for the devices to see to.
    Paused,
    /// The last instruction asks for the ROM service with this number.
    Service(u16),
    /// The last instruction was for a coprocessor, and did nothing.
    Coprocessor,
    OutOfRepeats,
    /// The last instruction of a 386 faulted or is a REP with more to do, so it will start again.
    Unfinished,
    /// The x87 of a 386 met an exception that is not masked.
    FloatError,
    /// A 386 in real mode has entered the handler of this exception.
    Exception(Fault),
    /// A 386 could not enter the handler of this exception, nor that of the double fault.
    Shutdown(Fault),
}

impl Cpu {
    /// Whether a trap, or an interrupt that waits only for a shadow to pass, is due after one instruction.
    #[inline]
    pub(crate) fn takes_one_step(&self, ports: &impl Ports) -> bool {
        self.flags.controls(TF) || self.flags.controls(IF) && ports.requests_interrupt()
    }

    /// Runs at least one instruction, and none past step `until`. Also returns where the last was.
    #[inline]
    pub(crate) fn run(
        &mut self,
        memory: &mut Memory,
        cache: &mut CodeCache,
        ports: &mut impl Ports,
        until: u64,
        witness: &mut impl Witness,
    ) -> (Exit, Far) {
        cache.chains.follow_epoch(witness.epoch());
        let traps = self.flags.controls(TF);
        let until = if self.takes_one_step(ports) { self.steps + 1 } else { until };
        cache.drop_stale(memory);
        memory.needs_attention = false;
        let mut block = cache.find(memory, self.place(), self.processor);
        loop {
            let index = if until - self.steps >= block.op_count().into() {
                cache.chains.run(block.first_op(), self, memory, until)
            } else {
                self.run_part(memory, cache, block, until)
            };
            let op = cache.chains.op(index);
            let flow = std::mem::take(&mut self.flow);
            let last = op.place();
            let is_settled = matches!(flow, Flow::Next | Flow::Jump) && !traps;
            let scene = Scene { segment: last.into(), is_paging: false, is_settled };
            let may_join = cache.chains.show(index, scene, self, memory, witness);
            if !is_settled && let Some(exit) = self.finish(memory, ports, op, flow, traps) {
                return (exit, last);
            }
            if self.steps >= until || memory.needs_attention {
                return (Exit::Paused, last);
            }
            let joined = (may_join && is_settled).then_some(index);
            block = cache.find_after(joined, memory, self.place(), self.processor);
            if block.is_breakpoint() {
                return (Exit::Paused, last);
            }
        }
    }

    /// As a chain, but by the general handlers, so that it can stop within a block.
    #[inline(never)]
    fn run_part(
        &mut self,
        memory: &mut Memory,
        cache: &CodeCache,
        block: Block,
        until: u64,
    ) -> usize {
        let mut last = block.first_op();
        for index in block.ops(until - self.steps) {
            last = index;
            let op = cache.chains.op(index);
            self.ip = op.next_ip.into();
            self.flow = (op.run)(self, memory, op);
            self.steps += 1;
            if self.flow != Flow::Next {
                break;
            }
        }
        last
    }

    /// As [`Cpu::run`], but a watched write is no reason to stop: `see` is shown each instruction
    /// that another follows, with its place, and says whether to go on. It stands for the witness.
    /// It is not for a processor that [`Cpu::takes_one_step`].
    #[inline]
    pub(crate) fn run_seen(
        &mut self,
        memory: &mut Memory,
        cache: &mut CodeCache,
        ports: &mut impl Ports,
        until: u64,
        mut see: impl FnMut(&Self, &mut Memory, Far) -> bool,
    ) -> (Exit, Far) {
        cache.drop_stale(memory);
        let mut block = cache.find(memory, self.place(), self.processor);
        loop {
            let mut last = Far::default();
            for index in block.ops(until - self.steps) {
                let op = cache.chains.op(index);
                last = op.place();
                self.ip = op.next_ip.into();
                memory.needs_attention = false;
                let flow = (op.run)(self, memory, op);
                self.steps += 1;
                if !matches!(flow, Flow::Next | Flow::Jump) {
                    let exit = self.finish(memory, ports, op, flow, false);
                    return (exit.unwrap_or(Exit::Paused), last);
                }
                if self.steps >= until || !memory.stale_code.is_empty() || !see(self, memory, last)
                {
                    return (Exit::Paused, last);
                }
                if flow == Flow::Jump {
                    break;
                }
            }
            block = cache.find(memory, self.place(), self.processor);
            if block.is_breakpoint() {
                return (Exit::Paused, last);
            }
        }
    }

    /// Does what an instruction left to the loop.
    #[inline(never)]
    fn finish(
        &mut self,
        memory: &mut Memory,
        ports: &mut impl Ports,
        op: &Op,
        flow: Flow,
        traps: bool,
    ) -> Option<Exit> {
        let exit = match flow {
            Flow::Next | Flow::Jump => None,
            Flow::Interrupt => return None,
            Flow::Volatile => {
                let op = decode(memory, self.place(), self.processor).op;
                self.ip = op.next_ip.into();
                let flow = (op.run)(self, memory, &op);
                return self.finish(memory, ports, &op, flow, traps);
            }
            Flow::Shadow => {
                self.shadow_step = self.steps;
                return ports.requests_interrupt().then_some(Exit::Paused);
            }
            Flow::Flags => {
                (self.flags.controls(TF) || ports.requests_interrupt()).then_some(Exit::Paused)
            }
            Flow::Port => self.use_port(memory, ports, op),
            Flow::Halt => {
                self.is_halted = true;
                Some(Exit::Paused)
            }
            Flow::Service => return Some(Exit::Service(op.immediate)),
            Flow::Coprocessor => Some(Exit::Coprocessor),
            Flow::OutOfRepeats => Some(Exit::OutOfRepeats),
        };
        if traps {
            self.interrupt(memory, SINGLE_STEP);
        }
        exit
    }

    /// IN, OUT, INS and OUTS. A word is two bytes, at neighbouring ports.
    fn use_port(&mut self, memory: &mut Memory, ports: &mut impl Ports, op: &Op) -> Option<Exit> {
        self.last_port_step = self.steps;
        let is_string = op.opcode < 0xE0;
        let is_output = op.opcode & 2 != 0;
        let width = 1 + u16::from(op.opcode & 1);
        let first_port = if op.opcode & 8 == 0 { op.immediate } else { self[DX] };
        let before = (ports.deadline(), ports.requests_interrupt());
        let mut count = 1;
        if is_string && op.repeat != Repeat::Once {
            count = std::mem::take(&mut self[CX]);
            // A port costs far more than memory does.
            self.repeats_left = self.repeats_left.saturating_sub(64 * i64::from(count));
        }
        for _ in 0..count {
            let element = is_string.then(|| {
                if is_output {
                    self.advance(op.segment, SI, width)
                } else {
                    self.advance(ES, DI, width)
                }
            });
            for half in 0..width {
                let port = first_port.wrapping_add(half);
                let register = AX as u8 + 4 * half as u8;
                if is_output {
                    let byte = element
                        .map_or(self.get::<8>(register) as u8, |at| memory.read8(at.plus(half)));
                    ports.write(memory, port, byte, self.steps);
                } else {
                    let byte = ports.read(memory, port, self.steps);
                    match element {
                        Some(at) => memory.write8(at.plus(half), byte),
                        None => self.put::<8>(register, byte.into()),
                    }
                }
            }
        }
        if self.repeats_left < 0 {
            return Some(Exit::OutOfRepeats);
        }
        // A read can make an interrupt due, too.
        let has_stirred = before != (ports.deadline(), ports.requests_interrupt());
        (is_output || has_stirred || ports.needs_attention()).then_some(Exit::Paused)
    }
}
