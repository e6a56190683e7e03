//! Blocks of decoded instructions, found by address and dropped when their bytes change.
//!
//! A block runs on through conditional jumps that are not taken, and follows near jumps and calls.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Processor;
use super::decode::decode;
use super::op::{Flow, Op};
use crate::memory::{ADDRESS_SPACE, Far, Memory};

const BLOCK_OPS_MAX: usize = 32;
/// Past this the cache starts again. At 32 bytes an op, it bounds the cache's memory.
const OPS_MAX: usize = 1 << 20;
/// Code is dropped in lines of this many bytes.
const LINE_BYTES: u32 = 64;

/// A block packed into one word, so that an untouched table costs no memory. 0 is no block.
#[derive(Clone, Copy)]
pub(super) struct Block(u64);

impl Block {
    fn new(first_op: usize, ops: usize, ip: u16, is_breakpoint: bool) -> Self {
        let first_op = first_op as u64;
        let ops = ops as u64;
        Self(first_op << 32 | u64::from(is_breakpoint) << 24 | ops << 16 | u64::from(ip))
    }

    /// One linear address has many forms, and ops hold offsets.
    #[inline(always)]
    fn starts_at(self, ip: u16) -> bool {
        self.0 != 0 && self.0 as u16 == ip
    }

    #[inline(always)]
    pub(super) fn is_breakpoint(self) -> bool {
        self.0 >> 24 & 1 != 0
    }
}

pub(crate) struct CodeCache {
    ops: Vec<Op>,
    blocks: Box<[u64; ADDRESS_SPACE as usize]>,
    /// For each line, the addresses of the blocks that have code in it.
    users: FxHashMap<u32, Vec<u32>>,
    breakpoints: FxHashSet<u32>,
    /// Finds further breakpoints by the code around them.
    recognise: fn(&Memory, u32) -> bool,
    /// Whether each call and return is a block of its own.
    pub(crate) isolates_transfers: bool,
}

impl CodeCache {
    pub(crate) fn new(recognise: fn(&Memory, u32) -> bool) -> Self {
        let blocks = vec![0; ADDRESS_SPACE as usize].into_boxed_slice();
        Self {
            ops: Vec::new(),
            blocks: blocks.try_into().expect("the length is right"),
            users: FxHashMap::default(),
            breakpoints: FxHashSet::default(),
            recognise,
            isolates_transfers: false,
        }
    }

    /// From now on a run stops when it comes to `address`.
    pub(crate) fn add_breakpoint(&mut self, memory: &mut Memory, address: u32) {
        if self.breakpoints.insert(address) {
            self.drop_line(memory, address / LINE_BYTES);
        }
    }

    #[inline(always)]
    pub(super) fn find(&mut self, memory: &mut Memory, at: Far, processor: Processor) -> Block {
        let block = Block(self.blocks[at.linear() as usize]);
        if block.starts_at(at.offset) { block } else { self.build(memory, at, processor) }
    }

    #[inline(always)]
    pub(super) fn ops(&self, block: Block, count_max: u64) -> &[Op] {
        let first = (block.0 >> 32) as usize;
        &self.ops[first..first + (block.0 >> 16 & 0xFF).min(count_max) as usize]
    }

    #[inline(always)]
    pub(super) fn drop_stale(&mut self, memory: &mut Memory) {
        while let Some(address) = memory.stale_code.pop() {
            self.drop_line(memory, address / LINE_BYTES);
        }
    }

    pub(crate) fn forget_all(&mut self, memory: &mut Memory) {
        let lines: Vec<u32> = self.users.keys().copied().collect();
        lines.into_iter().for_each(|line| self.drop_line(memory, line));
        self.ops.clear();
    }

    #[cold]
    fn drop_line(&mut self, memory: &mut Memory, line: u32) {
        if let Some(starts) = self.users.remove(&line) {
            starts.into_iter().for_each(|start| self.blocks[start as usize] = 0);
            memory.mark_code(line * LINE_BYTES..(line + 1) * LINE_BYTES, false);
        }
    }

    #[cold]
    fn build(&mut self, memory: &mut Memory, start: Far, processor: Processor) -> Block {
        if self.ops.len() > OPS_MAX {
            self.forget_all(memory);
        }
        let first_op = self.ops.len();
        let mut at = start;
        loop {
            let decoded = decode(memory, at, processor);
            let addresses = (0..decoded.length).map(|index| at.plus(index).linear());
            let is_volatile = addresses.clone().any(|address| memory.is_volatile(address));
            let is_alone =
                self.isolates_transfers && (is_volatile || decoded.op.role.is_transfer());
            if is_alone && self.ops.len() > first_op {
                break;
            }
            if is_volatile {
                self.add_user(at.linear(), start);
                self.ops.push(Op::new(at.offset, |_, _, _| Flow::Volatile));
                break;
            }
            for address in addresses {
                memory.mark_code(address..address + 1, true);
                self.add_user(address, start);
            }
            at.offset = decoded.op.next_ip;
            self.ops.push(decoded.op);
            let is_full = self.ops.len() - first_op == BLOCK_OPS_MAX;
            if decoded.ends_block || is_alone || is_full || self.is_breakpoint(memory, at) {
                break;
            }
        }
        let is_breakpoint = self.is_breakpoint(memory, start);
        let block = Block::new(first_op, self.ops.len() - first_op, start.offset, is_breakpoint);
        self.blocks[start.linear() as usize] = block.0;
        block
    }

    fn add_user(&mut self, address: u32, start: Far) {
        let starts = self.users.entry(address / LINE_BYTES).or_default();
        if !starts.iter().rev().any(|&known| known == start.linear()) {
            starts.push(start.linear());
        }
    }

    fn is_breakpoint(&self, memory: &Memory, at: Far) -> bool {
        self.breakpoints.contains(&at.linear()) || (self.recognise)(memory, at.linear())
    }
}
