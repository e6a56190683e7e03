//! What is noted of the code as it runs. None of it is part of the machine's state.
//!
//! `ran` is always kept, for the footprint of each interval. `reached` is coverage. `calls` and this
//! file put each step, write and call into the trace, while those are followed.

mod calls;
mod ran;
mod reached;

use tracedb_model::{Following, MemoryWrite, Trace};

use crate::cpu::{Cpu, Endings, Instruction, Passage, Role, Site, Witness};
use crate::image::Images;
use crate::memory::{Far, Memory, Written};
use crate::pc::Pc;
use crate::spaces::address_under;
use calls::Ending;
use ran::Ran;
pub(crate) use reached::Reached;

pub(crate) struct Notes {
    /// See [`Witness`]. It is never 0, which new ops have.
    epoch: u16,
    pub(crate) ran: Ran,
    pub(crate) reached: Option<Box<Reached>>,
    pub(crate) following: Following,
    /// Whether anything but `ran` is noted.
    pub(crate) is_attentive: bool,
    /// The last step that took a device's interrupt, and its number.
    pub(crate) interrupt: Option<(u64, u8)>,
    /// The last step that has its entry in `pcs`.
    listed_step: u64,
    /// The top of the stack before the present block, while calls are followed.
    stack: Site,
    /// The slice's last instruction, if its effects came after the witness saw it.
    unsettled: Option<Ending>,
}

impl Default for Notes {
    fn default() -> Self {
        Self {
            epoch: 1,
            ran: Ran::default(),
            reached: None,
            following: Following::default(),
            is_attentive: false,
            interrupt: None,
            listed_step: 0,
            stack: Site::default(),
            unsettled: None,
        }
    }
}

impl Notes {
    /// Makes every block's ending new again. False if the epochs are used up and start again, in
    /// which case the caller must drop all ops.
    #[must_use]
    pub(crate) fn begin_epoch(&mut self) -> bool {
        self.epoch = self.epoch % (Endings::NEVER - 1) + 1;
        self.epoch > 1
    }

    pub(crate) fn update_attention(&mut self) {
        self.is_attentive = self.reached.is_some() || self.following != Following::default();
    }

    /// Only while it is attentive.
    pub(crate) fn begin_slice(&mut self, cpu: &mut Cpu) {
        self.listed_step = cpu.steps;
        cpu.system.diversion = None;
        if self.following.calls {
            self.stack = cpu.stack_site();
        }
    }

    /// Only while it is attentive. `last` is the address of the slice's last instruction.
    pub(crate) fn end_slice(&mut self, pc: &mut Pc, last: u64, trace: &mut Trace) {
        let step = pc.cpu.steps;
        list_writes(&mut pc.memory, step, last, trace);
        if self.following.steps {
            trace.pcs.extend((self.listed_step..step).map(|_| last));
        }
        let unsettled = self.unsettled.take();
        if let (Some(reached), Some(ending)) = (&mut self.reached, &unsettled) {
            // A trap has gone on to its handler.
            let landed = pc.cpu.system.diversion.map_or(pc.cpu.ip, |trap| trap.back.offset);
            let has_jumped = landed != ending.next().offset;
            reached.add(ending.address, ending.instruction, ending.site.is_32_bit, has_jumped);
        }
        if self.following.calls {
            calls::end_slice(pc, unsettled, last, trace);
        }
    }
}

/// Moves the logged writes to the trace.
#[inline(always)]
pub(crate) fn list_writes(memory: &mut Memory, step: u64, pc: u64, trace: &mut Trace) {
    for &Written { address, bytes, old, new } in &memory.logged {
        trace.writes.push(MemoryWrite { step, address: address.into(), old, new, pc, bytes });
    }
    memory.logged.clear();
}

/// The notes, with what they need during a slice.
pub(crate) struct Noting<'a> {
    pub(crate) notes: &'a mut Notes,
    pub(crate) images: &'a Images,
    pub(crate) trace: &'a mut Trace,
    pub(crate) is_386: bool,
}

impl Noting<'_> {
    #[inline(always)]
    fn address<Op>(&self, memory: &Memory, passage: &Passage<'_, Op>, ip: u32) -> u64 {
        address_under(self.images, memory, passage.is_paging, self.site(passage, ip))
    }

    #[inline(always)]
    fn site<Op>(&self, passage: &Passage<'_, Op>, ip: u32) -> Site {
        // Only the older chips wrap at a megabyte.
        if self.is_386 { passage.segment.moved_to(ip) } else { passage.segment.at(ip) }
    }

    /// Moves to the trace the writes that the chain has run on from. On the older chips it may have
    /// changed its code segment since.
    fn list_dated<Op>(&mut self, memory: &mut Memory, passage: &Passage<'_, Op>) {
        memory.take_dated(|memory, date, writes| {
            let pc = match self.is_386 {
                true => self.address(memory, passage, date.ip),
                false => Far::new(date.segment, date.ip as u16).linear().into(),
            };
            let step = date.step;
            for &Written { address, bytes, old, new } in writes {
                let address = address.into();
                self.trace.writes.push(MemoryWrite { step, address, old, new, pc, bytes });
            }
        });
    }

    #[cold]
    fn see_first<Op>(&mut self, cpu: &Cpu, memory: &Memory, passage: &Passage<'_, Op>)
    where
        for<'a> &'a Op: Into<Instruction>,
    {
        let mut is_known = true;
        let mut is_counting = false;
        for (count, op) in (1..).zip(passage.ops) {
            let instruction: Instruction = op.into();
            let address = self.address(memory, passage, instruction.ip);
            self.notes.ran.add(address);
            if let Some(reached) = &mut self.notes.reached {
                let is_last = count == passage.ops.len();
                is_known = instruction.role != Role::Unknown && !cpu.system.must_decode_again();
                if !is_last || passage.is_settled {
                    let has_jumped = is_last && passage.has_jumped;
                    is_counting |=
                        reached.add(address, instruction, passage.segment.is_32_bit, has_jumped);
                }
            }
        }
        if is_known && !is_counting {
            passage.ending.set(self.notes.epoch);
        }
    }

    /// Stops the loop, so that the end of the slice shows what the last instruction did.
    #[cold]
    fn leave_unsettled(&mut self, cpu: &Cpu, memory: &mut Memory, mut ending: Ending) {
        if ending.instruction.role == Role::Unknown || cpu.system.must_decode_again() {
            ending.instruction = cpu.instruction_at(memory, ending.site);
        }
        self.notes.unsettled = Some(ending);
        memory.needs_attention = true;
    }
}

impl Witness for Noting<'_> {
    #[inline(always)]
    fn epoch(&self) -> u16 {
        let Following { steps, calls, .. } = self.notes.following;
        if steps || calls { Endings::NEVER } else { self.notes.epoch }
    }

    #[inline(never)]
    fn see<Op>(&mut self, cpu: &Cpu, memory: &mut Memory, passage: Passage<'_, Op>)
    where
        for<'a> &'a Op: Into<Instruction>,
    {
        if passage.ending.get() != self.notes.epoch {
            self.see_first(cpu, memory, &passage);
        }
        if !memory.dates.is_empty() {
            self.list_dated(memory, &passage);
            memory.needs_attention |= self.trace.is_full();
        }
        let Some(last) = passage.ops.last().filter(|_| self.notes.is_attentive) else { return };
        if self.notes.following.steps {
            for op in passage.ops {
                let address = self.address(memory, &passage, op.into().ip);
                self.trace.pcs.push(address);
            }
            self.notes.listed_step = passage.step;
        }
        let instruction: Instruction = last.into();
        let address = self.address(memory, &passage, instruction.ip);
        let site = self.site(&passage, instruction.ip);
        let ending = |stack| Ending { instruction, site, address, stack };
        if !passage.is_settled {
            return self.leave_unsettled(cpu, memory, ending(self.notes.stack));
        }
        if self.notes.following.calls {
            let stack = std::mem::replace(&mut self.notes.stack, cpu.stack_site());
            calls::see(cpu, memory, self.images, ending(stack), passage.step, self.trace);
        }
        if !memory.logged.is_empty() {
            list_writes(memory, passage.step, address, self.trace);
            memory.needs_attention = memory.has_more_than_log() || self.trace.is_full();
        }
    }
}
