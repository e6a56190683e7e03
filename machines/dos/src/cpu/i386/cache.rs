//! Blocks of decoded instructions, found by address and dropped when their bytes change.
//!
//! A block runs on through conditional jumps that are not taken, and follows near jumps and calls.
//! It stays within one page, so that decoding ahead touches no page that the program has not.

use rustc_hash::{FxHashMap, FxHashSet};

use super::decode::{Decoded, Setting, decode};
use super::fault::{Attempt, Fault};
use super::links::{Forms, general};
use super::op::{Leave, Op};
use crate::cpu::chain::Chains;
use crate::cpu::{CS, Cpu, Role};
use crate::memory::{ADDRESS_SPACE, Memory, PAGE_MASK, PAGE_SIZE, ROM};

const BLOCK_OPS_MAX: usize = 64;
/// A block of so many ops ends where it runs into the next stretch of [`JOINING_BYTES`]. So the ways
/// into a long run of code soon join, and the host's cache holds one copy of it.
const JOINING_OPS: usize = 16;
const JOINING_BYTES: u32 = 128;
/// Past this the cache starts again. At 64 bytes an op, it bounds the cache's memory.
const OPS_MAX: usize = 1 << 19;
/// Code is dropped in lines of this many bytes.
const LINE_BYTES: u32 = 64;
const RECENT_BLOCKS: usize = 1 << 13;

/// The code segment and the mode, which with EIP decide what runs.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Context {
    base: u32,
    limit: u32,
    /// The mode of translation, a bit that is always set, one for 32-bit code and one for selectors.
    traits: u32,
}

impl Context {
    #[inline(always)]
    pub(super) fn of(cpu: &Cpu) -> Self {
        let code = cpu.system.segment(CS as u8);
        let selects = u32::from(cpu.system.uses_descriptors());
        let traits = cpu.system.mode as u32 | selects << 2 | 2 | u32::from(code.is_big());
        Self { base: code.base, limit: code.limit, traits }
    }

    #[inline(always)]
    pub(super) fn linear(self, ip: u32) -> u32 {
        self.base.wrapping_add(ip)
    }

    pub(super) fn is_32_bit(self) -> bool {
        self.traits & 1 != 0
    }

    fn setting(self, ip: u32, place: u32) -> Setting {
        Setting {
            ip,
            is_32_bit: self.is_32_bit(),
            is_in_rom: (ROM..ADDRESS_SPACE).contains(&place),
        }
    }

    fn holds(self, ip: u32, length: u32) -> bool {
        u64::from(ip) + u64::from(length) <= u64::from(self.limit) + 1
    }
}

/// What a block was decoded for, and from where.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    context: Context,
    ip: u32,
    place: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    pub(super) first_op: u32,
    pub(super) op_count: u8,
    pub(super) is_breakpoint: bool,
}

/// A block that is found without translating its address. The default one matches no context.
#[derive(Clone, Copy, Default)]
struct Recent {
    ip: u32,
    context: Context,
    block: Block,
}

pub(crate) struct BlockCache {
    pub(super) chains: Chains<Op>,
    blocks: FxHashMap<Key, Block>,
    recent: Box<[Recent; RECENT_BLOCKS]>,
    /// The first ops of the blocks that jumps lead straight to, since they have been recent ones.
    opened: Vec<u32>,
    /// For each line, the blocks that have code in it.
    users: FxHashMap<u32, FxHashSet<Key>>,
    /// Linear addresses.
    breakpoints: FxHashSet<u32>,
    /// Finds further breakpoints in real-mode code, by the code around them.
    recognise: fn(&Memory, u32) -> bool,
    /// Whether each call and return is a block of its own.
    pub(crate) isolates_transfers: bool,
}

#[inline(always)]
fn slot(linear: u32) -> usize {
    linear as usize % RECENT_BLOCKS
}

impl BlockCache {
    pub(crate) fn new(recognise: fn(&Memory, u32) -> bool) -> Self {
        let recent = vec![Recent::default(); RECENT_BLOCKS].into_boxed_slice();
        Self {
            chains: Chains::new(),
            blocks: FxHashMap::default(),
            recent: recent.try_into().unwrap_or_else(|_| unreachable!("the length is right")),
            opened: Vec::new(),
            users: FxHashMap::default(),
            breakpoints: FxHashSet::default(),
            recognise,
            isolates_transfers: false,
        }
    }

    /// From now on a run stops when it comes to this linear address.
    pub(crate) fn add_breakpoint(&mut self, linear: u32) {
        if self.breakpoints.insert(linear) {
            self.blocks
                .retain(|key, _| key.context.linear(key.ip) / PAGE_SIZE != linear / PAGE_SIZE);
            self.forget_recent();
        }
    }

    /// From now on each block is found by translating its address, before it is a recent one again.
    #[cold]
    fn forget_recent(&mut self) {
        self.recent.fill(Recent::default());
        self.opened.drain(..).for_each(|first| self.chains.close(first as usize));
    }

    pub(super) fn is_breakpoint(&self, memory: &Memory, context: Context, ip: u32) -> bool {
        let linear = context.linear(ip);
        let is_real = !context.is_32_bit() && linear < ADDRESS_SPACE;
        self.breakpoints.contains(&linear) || is_real && (self.recognise)(memory, linear)
    }

    #[inline(always)]
    pub(super) fn recent(&self, context: Context, ip: u32) -> Option<Block> {
        let recent = &self.recent[slot(context.linear(ip))];
        (recent.ip == ip && recent.context == context).then_some(recent.block)
    }

    pub(super) fn op(&self, index: usize) -> &Op {
        self.chains.op(index)
    }

    /// Drops what the memory's changes have made wrong.
    #[inline]
    pub(super) fn drop_stale(&mut self, memory: &mut Memory) {
        while let Some(place) = memory.stale_code.pop() {
            self.drop_line(memory, place / LINE_BYTES);
        }
        if memory.take_were_translations_forgotten() {
            self.forget_recent();
        }
    }

    pub(crate) fn forget_all(&mut self, memory: &mut Memory) {
        let lines: Vec<u32> = self.users.keys().copied().collect();
        lines.into_iter().for_each(|line| self.drop_line(memory, line));
        self.opened.clear();
        self.chains.clear();
    }

    #[cold]
    fn drop_line(&mut self, memory: &mut Memory, line: u32) {
        for key in self.users.remove(&line).unwrap_or_default() {
            if let Some(block) = self.blocks.remove(&key) {
                self.chains.close(block.first_op as usize);
            }
            self.recent[slot(key.context.linear(key.ip))] = Recent::default();
        }
        memory.mark_code(line * LINE_BYTES..(line + 1) * LINE_BYTES, false);
    }

    /// The block at CS:EIP, which is then a recent one. Fetching its first byte may fault.
    #[inline(never)]
    pub(super) fn find(&mut self, cpu: &mut Cpu, memory: &mut Memory) -> Attempt<Block> {
        let context = Context::of(cpu);
        let ip = cpu.ip;
        Fault::PROTECTION.unless(context.holds(ip, 1))?;
        // Where nothing answers, the processor reads all ones, which is no instruction.
        let place = cpu.translate(memory, context.linear(ip), cpu.system.mode, false)?;
        let key = Key { context, ip, place: place.ok_or(Fault::ILLEGAL)? };
        self.drop_stale(memory);
        let block = match self.blocks.get(&key) {
            Some(&block) => block,
            None => self.build(memory, key),
        };
        self.recent[slot(context.linear(ip))] = Recent { ip, context, block };
        if !block.is_breakpoint && self.chains.open(block.first_op as usize, block.op_count) {
            self.opened.push(block.first_op);
        }
        Ok(block)
    }

    #[cold]
    fn build(&mut self, memory: &mut Memory, key: Key) -> Block {
        if self.chains.len() > OPS_MAX {
            self.forget_all(memory);
        }
        let Key { context, mut ip, .. } = key;
        let page = context.linear(ip) / PAGE_SIZE;
        let mut ops = Vec::new();
        loop {
            let place = key.place & !PAGE_MASK | context.linear(ip) & PAGE_MASK;
            let decoded = decode(&memory.code_at(place), context.setting(ip, place));
            let is_volatile =
                (place..place + decoded.length).any(|place| memory.is_volatile(place));
            let is_cut = (place & PAGE_MASK) + decoded.length > PAGE_SIZE
                || !context.holds(ip, decoded.length);
            let is_alone =
                self.isolates_transfers && (is_volatile || is_cut || decoded.op.role.is_transfer());
            if is_alone && !ops.is_empty() {
                break;
            }
            self.add_user(place, key);
            if is_cut {
                ops.push((Op::new(ip, |_, _, _| Err(Leave::Undecoded)), Forms::only(general)));
                break;
            }
            let stretch = ip / JOINING_BYTES;
            ip = decoded.op.next_ip;
            let ends_block = decoded.ends_block || is_alone;
            ops.push(self.keep(memory, decoded, place, key));
            let may_join = ops.len() >= JOINING_OPS && ip / JOINING_BYTES != stretch;
            let is_full = ops.len() == BLOCK_OPS_MAX || may_join;
            let leaves_page = context.linear(ip) / PAGE_SIZE != page;
            if ends_block || is_full || leaves_page || self.is_breakpoint(memory, context, ip) {
                break;
            }
        }
        let block = Block {
            op_count: ops.len() as u8,
            first_op: self.chains.add(ops) as u32,
            is_breakpoint: self.is_breakpoint(memory, context, key.ip),
        };
        self.blocks.insert(key, block);
        block
    }

    /// Sees to it that an instruction of the block `key` never runs once its bytes have changed.
    fn keep(&mut self, memory: &mut Memory, decoded: Decoded, place: u32, key: Key) -> (Op, Forms) {
        let end = place + decoded.length;
        let first_volatile = (place..end).find(|&place| memory.is_volatile(place));
        let (steady_end, kept) = match (first_volatile, decoded.kind_with_immediate) {
            (None, _) => (end, (decoded.op, decoded.forms)),
            (Some(volatile), Some(kind)) if volatile >= end - 4 => {
                (end - 4, decoded.with_patched_immediate(kind, end - 4))
            }
            _ => return self.guard(decoded, memory, place, key.context),
        };
        self.add_user(steady_end - 1, key);
        memory.mark_code(place..steady_end, true);
        kept
    }

    fn guard(
        &self,
        decoded: Decoded,
        memory: &Memory,
        place: u32,
        context: Context,
    ) -> (Op, Forms) {
        // A witness takes the op for what has run, so it would miss a return, or see a branch taken.
        let is_unwitnessed = !self.isolates_transfers && decoded.op.role == Role::Plain;
        decoded.with_guard(memory, place, context.is_32_bit() && is_unwitnessed)
    }

    fn add_user(&mut self, place: u32, key: Key) {
        self.users.entry(place / LINE_BYTES).or_default().insert(key);
    }

    /// Decodes the instruction at CS:EIP, for which the op with this index could not stand.
    #[inline(never)]
    pub(super) fn decode_again(
        &mut self,
        cpu: &mut Cpu,
        memory: &mut Memory,
        index: usize,
    ) -> Attempt<Op> {
        let context = Context::of(cpu);
        let old = self.op(index);
        let Some(guard) = &old.guard else { return fetch(cpu, memory) };
        let place = guard.place;
        let setting = context.setting(cpu.ip, place);
        let decoded = decode(&memory.code_at(place), setting);
        if (place & PAGE_MASK) + decoded.length > PAGE_SIZE
            || !context.holds(cpu.ip, decoded.length)
        {
            return fetch(cpu, memory);
        }
        // A return that is patched into unrolled code is soon gone again, so it changes no block.
        if decoded.ends_block {
            return Ok(decoded.op);
        }
        if !guard.ends_block && decoded.op.next_ip == old.next_ip {
            let (op, forms) = self.guard(decoded, memory, place, context);
            self.chains.replace(index, op, forms.link);
        } else {
            self.drop_line(memory, place / LINE_BYTES);
        }
        Ok(decode(&memory.code_at(place), setting).op)
    }
}

/// Decodes the instruction at CS:EIP, which may reach into a second page or past its segment.
fn fetch(cpu: &mut Cpu, memory: &mut Memory) -> Attempt<Op> {
    let context = Context::of(cpu);
    let linear = context.linear(cpu.ip);
    let mode = cpu.system.mode;
    let in_page = PAGE_SIZE - (linear & PAGE_MASK);
    let place = cpu.translate(memory, linear, mode, false)?.ok_or(Fault::ILLEGAL)?;
    let setting = context.setting(cpu.ip, place);
    let mut bytes = memory.code_at(place);
    let mut decoded = decode(&bytes, setting);
    if decoded.length > in_page && context.holds(cpu.ip, in_page + 1) {
        let next = cpu.translate(memory, linear.wrapping_add(in_page), mode, false)?;
        let rest = memory.code_at(next.ok_or(Fault::ILLEGAL)?);
        let (_, missing) = bytes.split_at_mut(in_page as usize);
        missing.copy_from_slice(&rest[..missing.len()]);
        decoded = decode(&bytes, setting);
    }
    Fault::PROTECTION.unless(context.holds(cpu.ip, decoded.length))?;
    Ok(decoded.op)
}
