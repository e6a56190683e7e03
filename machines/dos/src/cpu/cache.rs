//! Blocks of decoded instructions, found by address and dropped when their bytes change.
//!
//! A block runs on through conditional jumps that are not taken, and follows near jumps and calls.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Processor;
use super::chain::{Chains, Forms};
use super::decode::decode;
use super::op::{Flow, Op};
use super::quick::general;
use crate::memory::{ADDRESS_SPACE, Far, Memory};

const BLOCK_OPS_MAX: usize = 32;
/// Past this the cache starts again. At 56 bytes an op, it bounds the cache's memory.
const OPS_MAX: usize = 1 << 19;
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

    #[inline(always)]
    pub(super) fn first_op(self) -> usize {
        (self.0 >> 32) as usize
    }

    #[inline(always)]
    pub(super) fn op_count(self) -> u8 {
        (self.0 >> 16) as u8
    }

    /// The indices of its ops, and no more than `count_max`.
    #[inline(always)]
    pub(super) fn ops(self, count_max: u64) -> Range<usize> {
        self.first_op()..self.first_op() + count_max.min(self.op_count().into()) as usize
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
    pub(super) chains: Chains<Op>,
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
            chains: Chains::new(),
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

    /// As [`CodeCache::find`], and any op with index `last` jumps straight there from now on.
    #[inline(always)]
    pub(super) fn find_after(
        &mut self,
        last: Option<usize>,
        memory: &mut Memory,
        at: Far,
        processor: Processor,
    ) -> Block {
        let block = Block(self.blocks[at.linear() as usize]);
        if !block.starts_at(at.offset) {
            return self.build(memory, at, processor);
        }
        if let Some(last) = last {
            self.chains.join(last, block.first_op());
        }
        block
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
        self.chains.clear();
    }

    #[cold]
    fn drop_line(&mut self, memory: &mut Memory, line: u32) {
        if let Some(starts) = self.users.remove(&line) {
            starts.into_iter().for_each(|start| self.drop_block(start));
            memory.mark_code(line * LINE_BYTES..(line + 1) * LINE_BYTES, false);
        }
    }

    fn drop_block(&mut self, start: u32) {
        let block = Block(std::mem::take(&mut self.blocks[start as usize]));
        if block.0 != 0 {
            self.chains.close(block.first_op());
        }
    }

    #[cold]
    fn build(&mut self, memory: &mut Memory, start: Far, processor: Processor) -> Block {
        if self.chains.len() > OPS_MAX {
            self.forget_all(memory);
        }
        // The same address may have had a block under another segment.
        self.drop_block(start.linear());
        let mut ops = Vec::with_capacity(BLOCK_OPS_MAX);
        let mut at = start;
        loop {
            let decoded = decode(memory, at, processor);
            let addresses = (0..decoded.length).map(|index| at.plus(index).linear());
            let is_volatile = addresses.clone().any(|address| memory.is_volatile(address));
            let is_alone =
                self.isolates_transfers && (is_volatile || decoded.op.role.is_transfer());
            if is_alone && !ops.is_empty() {
                break;
            }
            if is_volatile {
                self.add_user(at.linear(), start);
                ops.push((Op::new(at, |_, _, _| Flow::Volatile), Forms::only(general)));
                break;
            }
            for address in addresses {
                memory.mark_code(address..address + 1, true);
                self.add_user(address, start);
            }
            at.offset = decoded.op.next_ip;
            ops.push((decoded.op, decoded.forms));
            let is_full = ops.len() == BLOCK_OPS_MAX;
            if decoded.ends_block || is_alone || is_full || self.is_breakpoint(memory, at) {
                break;
            }
        }
        let is_breakpoint = self.is_breakpoint(memory, start);
        let op_count = ops.len();
        let block = Block::new(self.chains.add(ops), op_count, start.offset, is_breakpoint);
        if !is_breakpoint {
            self.chains.open(block.first_op(), block.op_count());
        }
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
