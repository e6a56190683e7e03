//! The loop that runs blocks, and the instructions that reach outside the processor.

use std::ops::{ControlFlow, Range};

use super::cache::{Block, BlockCache, Context};
use super::fault::{Attempt, DEBUG, Fault};
use super::mask_of;
use super::op::{Flow, Leave, Op, Repeat};
use crate::cpu::chain::Scene;
use crate::cpu::{AX, CS, Cpu, DI, DX, ES, Exit, IF, Ports, SI, Site, TF, Witness};
use crate::memory::Memory;

/// The bit of DR6 that says that TF caused the trap.
const WAS_SINGLE_STEP: u32 = 1 << 14;

impl Cpu {
    /// Runs at least one instruction, and none past step `until`. Also returns where the last was.
    pub(crate) fn run_386(
        &mut self,
        memory: &mut Memory,
        cache: &mut BlockCache,
        ports: &mut impl Ports,
        until: u64,
        witness: &mut impl Witness,
    ) -> (Exit, Site) {
        self.follow_segment_registers();
        let traps = self.flags.controls(TF);
        let mut until = if self.takes_one_step(ports) { self.steps + 1 } else { until };
        let first_step = self.steps;
        cache.drop_stale(memory);
        memory.needs_attention = false;
        let mut last = self.site();
        loop {
            let context = Context::of(self);
            let recent = cache.recent(context, self.ip);
            let is_breakpoint = match recent {
                Some(block) => block.is_breakpoint,
                None => cache.is_breakpoint(memory, context, self.ip),
            };
            if is_breakpoint && self.steps > first_step {
                return (Exit::Paused, last);
            }
            let segment = self.site();
            let mut last_ip = self.ip;
            let outcome = match recent.map_or_else(|| cache.find(self, memory), Ok) {
                Ok(block) => {
                    // Fetching may have marked a page as accessed, which belongs to this step.
                    let end = if memory.needs_attention { self.steps + 1 } else { until };
                    let last_op = self.run_blocks(memory, cache, block, end, witness);
                    last_ip = cache.op(last_op).ip;
                    match self.system.left.take() {
                        None => self.after(memory, ports, Ok(()), traps),
                        Some(leave) => {
                            self.finish_op(memory, cache, ports, (last_op, leave), traps)
                        }
                    }
                }
                Err(fault) => {
                    self.steps += 1;
                    self.after(memory, ports, Err(Leave::FaultHere(fault)), traps)
                }
            };
            last = segment.moved_to(last_ip);
            if let ControlFlow::Break(exit) = outcome {
                return (exit, last);
            }
            until = until.min(ports.deadline());
            // The machine looks there for a program that has started or moved.
            let has_come_to_32_bit_code =
                self[CS] != segment.segment && Context::of(self).is_32_bit();
            if self.steps >= until || memory.needs_attention || has_come_to_32_bit_code {
                return (Exit::Paused, last);
            }
        }
    }

    /// Runs `block`, and the recent blocks that near jumps lead to. Gives the index of the last op.
    #[inline(always)]
    fn run_blocks(
        &mut self,
        memory: &mut Memory,
        cache: &mut BlockCache,
        mut block: Block,
        until: u64,
        witness: &mut impl Witness,
    ) -> usize {
        let context = Context::of(self);
        // The last op may change all three.
        let segment = self.site();
        let is_paging = self.system.is_paging();
        let traps = self.flags.controls(TF);
        cache.chains.follow_epoch(witness.epoch());
        let direct_below = if self.system.is_paging() { 0 } else { memory.direct_below() };
        self.system.follow_direct_memory(direct_below);
        memory.follow_video_card();
        loop {
            let first = block.first_op as usize;
            let last = match until - self.steps {
                steps_left if steps_left >= block.op_count.into() => {
                    cache.chains.run(first, self, memory, until)
                }
                steps_left => self.run_some(memory, cache, first..first + steps_left as usize),
            };
            let is_settled = self.system.left.is_none() && !traps;
            let scene = Scene { segment, is_paging, is_settled };
            let may_join = cache.chains.show(last, scene, self, memory, witness);
            if self.steps >= until || self.system.left.is_some() || memory.needs_attention {
                return last;
            }
            match cache.recent(context, self.ip) {
                Some(next) if !next.is_breakpoint => block = next,
                _ => return last,
            }
            if may_join {
                cache.chains.join(last, block.first_op as usize);
            }
        }
    }

    /// As a chain, but by the general handlers, so that it can stop within a block.
    #[inline(never)]
    fn run_some(&mut self, memory: &mut Memory, cache: &BlockCache, ops: Range<usize>) -> usize {
        let last = ops.end - 1;
        for index in ops {
            let op = cache.op(index);
            self.steps += 1;
            match (op.run)(self, memory, op) {
                Ok(()) if memory.needs_attention || index == last => self.ip = op.next_ip,
                Ok(()) => continue,
                Err(Leave::Jump) => {}
                Err(leave) => self.system.left = Some(leave),
            }
            return index;
        }
        last
    }

    /// Does what an op left to the loop.
    fn finish_op(
        &mut self,
        memory: &mut Memory,
        cache: &mut BlockCache,
        ports: &mut impl Ports,
        (index, leave): (usize, Leave),
        traps: bool,
    ) -> ControlFlow<Exit> {
        if leave != Leave::Undecoded {
            return self.settle(memory, ports, cache.op(index), Err(leave), traps);
        }
        self.ip = cache.op(index).ip;
        match cache.decode_again(self, memory, index) {
            Ok(op) => {
                let flow = (op.run)(self, memory, &op);
                self.settle(memory, ports, &op, flow, traps)
            }
            Err(fault) => self.after(memory, ports, Err(Leave::FaultHere(fault)), traps),
        }
    }

    /// Does the part of an op that needs the devices, and sets EIP.
    fn settle(
        &mut self,
        memory: &mut Memory,
        ports: &mut impl Ports,
        op: &Op,
        mut flow: Flow,
        traps: bool,
    ) -> ControlFlow<Exit> {
        if flow == Err(Leave::Port) {
            flow = self.use_ports(memory, ports, op);
        }
        if flow == Err(Leave::Clock) {
            self.set_wide(AX, self.steps as u32);
            self.set_wide(DX, (self.steps >> 32) as u32);
        }
        match flow {
            Err(Leave::Jump | Leave::Far | Leave::Interrupt | Leave::FaultHere(_)) => {}
            Err(Leave::Fault(_) | Leave::Unfinished) => self.ip = op.ip,
            _ => self.ip = op.next_ip,
        }
        if flow == Err(Leave::Service) {
            return ControlFlow::Break(Exit::Service(op.immediate as u16));
        }
        self.after(memory, ports, flow, traps)
    }

    /// Takes any exception of the last instruction, and says whether the run is to end.
    #[inline]
    fn after(
        &mut self,
        memory: &mut Memory,
        ports: &impl Ports,
        flow: Flow,
        traps: bool,
    ) -> ControlFlow<Exit> {
        let mut exit = None;
        match flow {
            Err(Leave::Fault(fault) | Leave::FaultHere(fault)) => {
                exit = self.raise(memory, fault).or(Some(Exit::Unfinished));
            }
            Err(Leave::Unfinished) if self.repeats_left >= 0 => exit = Some(Exit::Unfinished),
            Err(Leave::Shadow) => self.shadow_step = self.steps,
            Err(Leave::Interrupt) => {}
            Err(Leave::Halt) if !traps => {
                self.is_halted = true;
                exit = Some(Exit::Paused);
            }
            Err(Leave::FloatError) => exit = Some(Exit::FloatError),
            _ if traps => {
                self.system.debug_registers[6] |= WAS_SINGLE_STEP;
                exit = self.raise(memory, Fault::plain(DEBUG));
            }
            _ => {}
        }
        let is_due = self.flags.controls(IF) && ports.requests_interrupt();
        match exit {
            Some(exit) => ControlFlow::Break(exit),
            None if self.repeats_left < 0 => ControlFlow::Break(Exit::OutOfRepeats),
            None if is_due || self.flags.controls(TF) || ports.needs_attention() => {
                ControlFlow::Break(Exit::Paused)
            }
            None => ControlFlow::Continue(()),
        }
    }

    /// IN, OUT, INS and OUTS. A wider value is its bytes, at neighbouring ports.
    fn use_ports(&mut self, memory: &mut Memory, ports: &mut impl Ports, op: &Op) -> Flow {
        let bytes = if op.opcode & 1 == 0 { 1 } else { op.width() };
        let port = if op.opcode & 8 == 0 { op.immediate as u16 } else { self[DX] };
        self.check_ports(memory, port, bytes)?;
        let is_string = op.opcode < 0xE0;
        let is_output = op.opcode & 2 != 0;
        let mut element = |cpu: &mut Self| -> Attempt {
            let now = cpu.steps;
            let all_ports = (0..bytes).map(|index| (port.wrapping_add(index as u16), 8 * index));
            if is_output {
                let mut value = cpu.wide(AX);
                if is_string {
                    value =
                        cpu.load_bytes(memory, op.segment, cpu.wide(SI) & op.address_mask, bytes)?;
                    cpu.move_on(op, SI, bytes);
                }
                all_ports.for_each(|(port, shift)| {
                    ports.write(memory, port, (value >> shift) as u8, now)
                });
                return Ok(());
            }
            let target = cpu.wide(DI) & op.address_mask;
            if is_string {
                cpu.check_write(memory, ES as u8, target, bytes)?;
            }
            let value = all_ports
                .map(|(port, shift)| u32::from(ports.read(memory, port, now)) << shift)
                .sum();
            if is_string {
                cpu.store_bytes(memory, ES as u8, target, bytes, value)?;
                cpu.move_on(op, DI, bytes);
            } else {
                cpu.set_masked(AX, mask_of(8 * bytes), value);
            }
            Ok(())
        };
        if !is_string || op.repeat == Repeat::Once {
            return Ok(element(self)?);
        }
        self.repeat(op, |cpu, _| {
            // A port costs far more than memory does.
            cpu.repeats_left = cpu.repeats_left.saturating_sub(64);
            element(cpu).map(|()| Some(1))
        })
    }
}
