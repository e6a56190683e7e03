//! Runs decoded instructions as a chain, in which each jumps straight to the next, and the jump that
//! ends a block straight to the block that it led to last time.
//!
//! Every instruction has a general handler, which is right in all cases. A common one also has a
//! quick form, compiled for its kind of operands. Where an access to memory is not a plain one, the
//! quick form gives up before it has changed anything, and the general handler takes over.
//!
//! `O` is a processor's decoded instruction. Both processors run this way.

use std::marker::PhantomData;

use super::flag_use::FlagUse;
use super::{Cpu, Endings, Instruction, Passage, Site, Witness};
use crate::memory::Memory;

/// A chain returns after so many steps. Rust does not promise to turn its calls into jumps, and
/// without optimisation never does, so this bounds the stack. No block may be longer.
const STEPS_MAX: u64 = if cfg!(debug_assertions) { 128 } else { 2048 };
/// More steps than a chain ever has left.
const CLOSED: u16 = u16::MAX;

/// Runs an instruction and those after it, and gives the last that ran.
pub(super) type Link<O> = for<'a> fn(&mut Cpu, &mut Memory, Cursor<'a, O>) -> Cursor<'a, O>;

/// The ways to run an instruction in a chain.
pub(super) struct Forms<O> {
    pub(super) link: Link<O>,
    /// One that leaves the flags alone, for where nothing can see them.
    pub(super) flagless: Option<Link<O>>,
    pub(super) flags: FlagUse,
}

impl<O> Forms<O> {
    /// For an instruction that may read any flag, or leave its block.
    pub(super) fn only(link: Link<O>) -> Self {
        Self { link, flagless: None, flags: FlagUse::UNKNOWN }
    }
}

struct Node<O> {
    link: Link<O>,
    /// The distance in bytes to the node that it last jumped to, or else to a closed one.
    target: i32,
    /// If a jump may come here, the length of the block that starts here. Else [`CLOSED`].
    steps_needed: u16,
    /// How many instructions of its block have run once it has.
    ordinal: u8,
    /// Whether it stands after the last instruction of its block, and takes no step.
    is_ending: bool,
    op: O,
}

impl<O> Node<O> {
    /// The target that leads to no block: an ending itself, and for any other the next node.
    #[inline(always)]
    fn no_target(is_ending: bool) -> i32 {
        if is_ending { 0 } else { size_of::<Self>() as i32 }
    }
}

impl<O: Chained> From<&Node<O>> for Instruction {
    #[inline(always)]
    fn from(node: &Node<O>) -> Self {
        node.op.instruction()
    }
}

/// A node among [`Chains`]. It is a pointer, since a bound would cost a fifth of the speed.
pub(super) struct Cursor<'a, O>(*const Node<O>, PhantomData<&'a ()>);

impl<O> Clone for Cursor<'_, O> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O> Copy for Cursor<'_, O> {}

impl<'a, O: 'static> Cursor<'a, O> {
    #[inline(always)]
    fn node(self) -> &'a Node<O> {
        // SAFETY: a cursor starts at a node of a `Chains`, which it borrows. `go_on` moves it to the
        // next node, and the last node's link does not call that. `jump` moves it by a `target`,
        // which is `no_target` or was set by `Chains::join`. Nodes are only removed all at once.
        unsafe { &*self.0 }
    }

    #[inline(always)]
    pub(super) fn op(self) -> &'a O {
        &self.node().op
    }

    #[inline(always)]
    pub(super) fn go_on(self, cpu: &mut Cpu, memory: &mut Memory) -> Self {
        let next = Self(self.0.wrapping_add(1), PhantomData);
        (next.node().link)(cpu, memory, next)
    }

    /// After an instruction that has set IP. `is_next` says whether an instruction is the one there.
    #[inline(always)]
    pub(super) fn jump(
        self,
        cpu: &mut Cpu,
        memory: &mut Memory,
        is_next: impl FnOnce(&Cpu, &O) -> bool,
    ) -> Self {
        let next = Self(self.0.wrapping_byte_offset(self.node().target as isize), PhantomData);
        let steps_left = cpu.steps_left - u32::from(self.node().ordinal);
        if u32::from(next.node().steps_needed) > steps_left || !is_next(cpu, next.op()) {
            return self;
        }
        cpu.steps_left = steps_left;
        (next.node().link)(cpu, memory, next)
    }
}

/// What a processor's instruction must offer.
pub(super) trait Chained: Sized + 'static {
    /// What stands after it, if it is the last of its block.
    fn ending(&self) -> Self;
    /// Sets IP to where the block of this ending goes on.
    fn end(&self, cpu: &mut Cpu);
    /// Whether it lies at IP. It is known to be of the present code segment.
    fn is_at_ip(&self, cpu: &Cpu) -> bool;
    /// Whether it has led elsewhere than to where its block goes on.
    fn has_jumped(&self, cpu: &Cpu) -> bool;
    fn endings(&self) -> &Endings;
    fn instruction(&self) -> Instruction;
}

impl<O: Chained> Cursor<'_, O> {
    /// After an instruction that has set IP, and never sets CS.
    #[inline(always)]
    pub(super) fn jump_near(self, cpu: &mut Cpu, memory: &mut Memory) -> Self {
        self.jump(cpu, memory, |cpu, op| op.is_at_ip(cpu))
    }

    /// After a general handler, which ran in this code segment. A write that a replay follows is no
    /// reason to stop, once it has its step and its instruction.
    #[inline(always)]
    pub(super) fn must_stop(self, cpu: &Cpu, memory: &mut Memory, segment: u16) -> bool {
        if memory.needs_attention && !memory.logged.is_empty() {
            let step = cpu.steps - u64::from(cpu.steps_left) + u64::from(self.node().ordinal);
            memory.date_log(step, segment, self.op().instruction().ip);
        }
        memory.needs_attention
    }
}

fn end<'a, O: Chained>(cpu: &mut Cpu, memory: &mut Memory, cursor: Cursor<'a, O>) -> Cursor<'a, O> {
    cursor.op().end(cpu);
    cursor.jump_near(cpu, memory)
}

/// What the run loop adds to a [`Passage`].
pub(super) struct Scene {
    pub(super) segment: Site,
    pub(super) is_paging: bool,
    pub(super) is_settled: bool,
}

/// The instructions of all blocks. A block is known by the index of its first.
pub(super) struct Chains<O> {
    nodes: Vec<Node<O>>,
    /// The nodes that have a target. The witness has seen each of their jumps in this epoch.
    joined: Vec<u32>,
    epoch: u16,
}

impl<O: Chained> Chains<O> {
    pub(super) fn new() -> Self {
        Self { nodes: Vec::new(), joined: Vec::new(), epoch: 0 }
    }

    /// No jump leads to a block before it is opened.
    pub(super) fn add(&mut self, mut block: Vec<(O, Forms<O>)>) -> usize {
        assert!(block.len() as u64 <= STEPS_MAX);
        // From the end backwards: the flags that something may read before they are next written.
        let mut seen_flags = FlagUse::UNKNOWN.reads;
        for (_, forms) in block.iter_mut().rev() {
            if seen_flags & forms.flags.writes == 0 {
                forms.link = forms.flagless.unwrap_or(forms.link);
            }
            seen_flags = seen_flags & !forms.flags.writes | forms.flags.reads;
        }
        let node = |link, ordinal, is_ending, op| {
            let target = Node::<O>::no_target(is_ending);
            Node { link, target, steps_needed: CLOSED, ordinal, is_ending, op }
        };
        let (last, _) = block.last().expect("a block has an instruction");
        let ending = node(end::<O> as Link<O>, block.len() as u8, true, last.ending());
        let first = self.nodes.len();
        let numbered = block.into_iter().zip(1..);
        self.nodes
            .extend(numbered.map(|((op, forms), ordinal)| node(forms.link, ordinal, false, op)));
        self.nodes.push(ending);
        first
    }

    /// Puts another instruction in the place of one whose use of the flags was unknown.
    pub(super) fn replace(&mut self, index: usize, op: O, link: Link<O>) {
        let node = &mut self.nodes[index];
        assert!(!node.is_ending);
        node.op = op;
        node.link = link;
        node.target = Node::<O>::no_target(false);
    }

    /// Lets jumps lead to a block of so many instructions. Says whether it was closed.
    pub(super) fn open(&mut self, first: usize, length: u8) -> bool {
        std::mem::replace(&mut self.nodes[first].steps_needed, length.into()) == CLOSED
    }

    pub(super) fn close(&mut self, first: usize) {
        self.nodes[first].steps_needed = CLOSED;
    }

    /// Notes that the instruction at `from` has led to a block.
    #[inline(always)]
    pub(super) fn join(&mut self, from: usize, first: usize) {
        assert!(first < self.nodes.len());
        if self.joined.len() > self.nodes.len() {
            self.part_all();
        }
        let node = &mut self.nodes[from];
        if node.target == Node::<O>::no_target(node.is_ending) {
            self.joined.push(from as u32);
        }
        let distance = (first as isize - from as isize) * size_of::<Node<O>>() as isize;
        node.target = distance.try_into().expect("the caches start again long before 2 GB");
    }

    /// In a new epoch each jump comes back to the run loop once, so that the witness sees it.
    #[inline(always)]
    pub(super) fn follow_epoch(&mut self, epoch: u16) {
        if self.epoch != epoch {
            self.epoch = epoch;
            self.part_all();
        }
    }

    #[cold]
    fn part_all(&mut self) {
        for index in self.joined.drain(..) {
            let node = &mut self.nodes[index as usize];
            node.target = Node::<O>::no_target(node.is_ending);
        }
    }

    /// Shows the witness the block that has just run up to `last`, if there is news in that. Says
    /// whether `last` may be joined to the block that it has led to.
    #[inline(always)]
    pub(super) fn show(
        &self,
        last: usize,
        scene: Scene,
        cpu: &Cpu,
        memory: &mut Memory,
        witness: &mut impl Witness,
    ) -> bool {
        let node = &self.nodes[last];
        let has_jumped = node.op.has_jumped(cpu);
        let ending = node.op.endings().of(has_jumped);
        let is_new = ending.get() != self.epoch || cpu.system.must_decode_again();
        if is_new || memory.needs_attention || !memory.dates.is_empty() {
            let end = last + usize::from(!node.is_ending);
            let ops = &self.nodes[end - usize::from(node.ordinal)..end];
            let Scene { segment, is_paging, is_settled } = scene;
            let step = cpu.steps;
            let passage = Passage { ops, segment, is_paging, step, has_jumped, is_settled, ending };
            witness.see::<Node<O>>(cpu, memory, passage);
        }
        ending.get() == self.epoch && (has_jumped || node.is_ending)
    }

    #[inline(always)]
    pub(super) fn op(&self, index: usize) -> &O {
        &self.nodes[index].op
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn clear(&mut self) {
        self.nodes.clear();
        self.joined.clear();
    }

    /// Runs a block that ends by step `until`, and the open blocks that follow and do so too. Counts
    /// the steps, and gives the index of the last instruction.
    #[inline(always)]
    pub(super) fn run(
        &self,
        first: usize,
        cpu: &mut Cpu,
        memory: &mut Memory,
        until: u64,
    ) -> usize {
        let allowed = (until - cpu.steps).min(STEPS_MAX) as u32;
        cpu.steps += u64::from(allowed);
        cpu.steps_left = allowed;
        let nodes = self.nodes.as_ptr();
        let last =
            (self.nodes[first].link)(cpu, memory, Cursor(nodes.wrapping_add(first), PhantomData));
        cpu.steps -= u64::from(cpu.steps_left - u32::from(last.node().ordinal));
        (last.0.addr() - nodes.addr()) / size_of::<Node<O>>()
    }
}
