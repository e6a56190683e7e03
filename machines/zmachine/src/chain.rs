//! Runs cached instructions as a chain, in which each jumps straight to the next.
//!
//! The links of a chain are quick forms. A form that meets anything unusual, such as a fault, gives
//! up before it has changed anything. The chain then ends, and `execute` takes the step.
//!
//! A value that an instruction pushes is *held* in a register, since the next one mostly pops it. So
//! each slot has two ways in: one for when all of the stack is in place, and one for when its top is
//! held.
//!
//! Steps are counted only where control jumps. A chain goes on from there only if it has steps enough
//! for the longest stretch, so the last few before a stop are left to `execute`.

use std::marker::PhantomData;

use crate::code::{Code, STRETCH_MAX};
use crate::cpu::Cpu;
use crate::slot::{Slot, SlotId};
use crate::state::STACK_WORDS_MAX;

/// A chain ends after so many steps. Rust does not promise to turn its calls into jumps, and without
/// optimisation never does, so this bounds the host's stack.
const STEPS_MAX: usize = if cfg!(debug_assertions) { 128 } else { 1024 };

/// A slot of a [`Code`]. It is a pointer, which spares each step a check of bounds.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(*const Slot, PhantomData<&'a Code>);

/// Runs a slot and those after it. It takes a [`Chain`] in parts, so that each stays in a register.
pub type Link = for<'a> fn(&'a mut Cpu, &'a Code, Cursor<'a>, i32, u16) -> End<'a>;

/// The first slot that has not run, and [`Chain::spare_steps`] there.
pub struct End<'a>(Cursor<'a>, i32);

/// What each link hands to the next.
pub struct Chain<'a> {
    /// Its `pc` is stale, and its `step` stands still until the chain ends.
    pub cpu: &'a mut Cpu,
    pub code: &'a Code,
    pub at: Cursor<'a>,
    /// The steps that would be left after the present stretch, if that were as long as any can be.
    pub spare_steps: i32,
    /// The top of the stack, in a slot that [holds](Links::holds) it.
    pub held: u16,
}

/// Defines a function that is a [`Link`]. Being out of line, it keeps the forms that lead to it small.
macro_rules! define_link {
    ($(#[$doc:meta])* fn $name:ident($chain:pat) $body:block) => {
        $(#[$doc])*
        #[inline(never)]
        fn $name<'a>(
            cpu: &'a mut $crate::cpu::Cpu,
            code: &'a $crate::code::Code,
            at: $crate::chain::Cursor<'a>,
            spare_steps: i32,
            held: u16,
        ) -> $crate::chain::End<'a> {
            let $chain = Chain { cpu, code, at, spare_steps, held };
            $body
        }
    };
}
pub(crate) use define_link;

/// What a chain does after a form.
#[derive(Clone, Copy)]
pub enum Then {
    Next,
    /// The form has pushed the held value.
    NextHolding,
    /// To the slot's target, which is linked.
    Jump,
    /// The form has [moved](Chain::move_to) to the slot that runs next.
    Enter,
    EnterHolding,
    /// The rest of the instruction is out of line.
    PassTo(Link),
    GiveUp,
}

/// The two ways into a slot.
#[derive(Clone, Copy)]
pub struct Links {
    plain: Link,
    holding: Link,
}

impl Links {
    /// For a slot that has no quick form.
    pub const NONE: Self = Self { plain: end, holding: push_first };

    /// For a form that takes its one operand from the stack as the held value.
    pub fn holds(form: Link) -> Self {
        Self { plain: pop_first, holding: form }
    }

    /// For a form that pops nothing.
    pub fn pops_nothing(form: Link) -> Self {
        Self { plain: form, holding: push_first }
    }
}

define_link! {
    fn end(chain) {
        chain.end()
    }
}

define_link! {
    fn push_first(chain) {
        chain.cpu.stack.push(chain.held);
        chain.enter()
    }
}

define_link! {
    fn pop_first(mut chain) {
        match chain.cpu.pop() {
            Ok(value) => {
                chain.held = value;
                chain.enter_holding()
            }
            Err(_) => chain.end(),
        }
    }
}

define_link! {
    #[cold]
    fn give_up(chain) {
        if chain.slot().pops() > 0 {
            chain.cpu.stack.push(chain.held);
        }
        chain.end()
    }
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn new(code: &'a Code, id: SlotId) -> Self {
        let slots = code.slots();
        assert!((id as usize) < slots.len());
        Self(slots.as_ptr().wrapping_add(id as usize), PhantomData)
    }

    #[inline(always)]
    pub fn slot(self) -> &'a Slot {
        // SAFETY: a cursor starts at a slot of a `Code`, which it borrows, and which never removes
        // one. Only an instruction's form moves it to the `next` slot, and every stretch ends with
        // a slot that is no instruction. `target` moves it by a distance that is 0, or that
        // `Code` has measured between two slots.
        unsafe { &*self.0 }
    }

    #[inline(always)]
    pub fn next(self) -> Self {
        Self(self.0.wrapping_add(1), PhantomData)
    }

    #[inline(always)]
    fn target(self) -> Self {
        Self(self.0.wrapping_byte_offset(self.slot().distance as isize), PhantomData)
    }
}

impl<'a> Chain<'a> {
    #[inline(always)]
    pub fn slot(&self) -> &'a Slot {
        self.at.slot()
    }

    /// Moves to the slot after the present one, which is an instruction's.
    #[inline(always)]
    pub fn step_over(&mut self) -> &mut Self {
        self.at = self.at.next();
        self
    }

    /// The number of the step that the present slot takes.
    #[inline(always)]
    pub fn step(&self) -> u64 {
        steps_before(self.cpu.step, self.slot(), self.spare_steps) + 1
    }

    /// Does `work` with the step and the `pc` that the present slot has outside a chain.
    #[inline(always)]
    pub fn up_to_date(&mut self, work: impl FnOnce(&mut Cpu)) {
        let standing_step = self.cpu.step;
        self.cpu.step = self.step();
        self.cpu.pc = self.slot().address as usize;
        work(self.cpu);
        self.cpu.step = standing_step;
    }

    #[inline(always)]
    pub fn go(mut self, then: Then) -> End<'a> {
        match then {
            Then::Next => {
                self.step_over();
                self.enter()
            }
            Then::NextHolding => {
                self.step_over();
                self.enter_holding()
            }
            Then::Jump => self.jump(),
            Then::Enter => self.enter(),
            Then::EnterHolding => self.enter_holding(),
            Then::PassTo(link) => self.pass_to(link),
            Then::GiveUp => self.pass_to(give_up),
        }
    }

    #[inline(always)]
    fn jump(self) -> End<'a> {
        let spare_steps = self.spare_steps - i32::from(self.slot().toll);
        let chain = Self { at: self.at.target(), spare_steps, ..self };
        if spare_steps < 0 { chain.pass_to(end) } else { chain.enter() }
    }

    /// Whether there are steps enough to go on at any slot after the present one.
    #[inline(always)]
    pub fn may_go_anywhere(&self) -> bool {
        self.spare_steps > self.slot().ordinal.into()
    }

    /// After a step that [may go anywhere](Self::may_go_anywhere).
    #[inline(always)]
    pub fn move_to(&mut self, id: SlotId) {
        let at = Cursor::new(self.code, id);
        let toll = i32::from(self.slot().ordinal) + 1 - i32::from(at.slot().ordinal);
        self.spare_steps -= toll;
        self.at = at;
    }

    #[inline(always)]
    fn pass_to(self, link: Link) -> End<'a> {
        link(self.cpu, self.code, self.at, self.spare_steps, self.held)
    }

    /// Runs the present slot.
    #[inline(always)]
    fn enter(self) -> End<'a> {
        let link = self.slot().links.plain;
        self.pass_to(link)
    }

    /// Runs the present slot as if the held value had been pushed.
    #[inline(always)]
    fn enter_holding(self) -> End<'a> {
        let link = self.slot().links.holding;
        self.pass_to(link)
    }

    #[inline(always)]
    fn end(self) -> End<'a> {
        End(self.at, self.spare_steps)
    }
}

/// How many steps the machine has taken when a chain comes to `slot`.
#[inline(always)]
fn steps_before(standing_step: u64, slot: &Slot, spare_steps: i32) -> u64 {
    standing_step.wrapping_add_signed(i64::from(slot.ordinal) - i64::from(spare_steps))
}

/// Takes the steps that quick forms can from slot `start` on, and gives the slot that comes next.
#[inline(always)]
pub fn run(cpu: &mut Cpu, code: &Code, start: SlotId) -> SlotId {
    if cpu.follower.wants_steps {
        return run_noting_steps(cpu, code, start);
    }
    spare_steps(cpu).map_or(start, |spare| run_with(cpu, code, start, spare))
}

/// A chain that is short of steps ends at its first jump, so it has run slots that lie in a row.
#[inline(never)]
fn run_noting_steps(cpu: &mut Cpu, code: &Code, mut start: SlotId) -> SlotId {
    const SHORT_OF_STEPS: i32 = -2 * STRETCH_MAX as i32;
    while spare_steps(cpu).is_some() {
        let step = cpu.step;
        let next = run_with(cpu, code, start, SHORT_OF_STEPS);
        for slot in &code.slots()[start as usize..][..(cpu.step - step) as usize] {
            cpu.trace.pcs.push(slot.address.into());
        }
        start = next;
        if cpu.step == step {
            break;
        }
    }
    start
}

/// How many steps a chain may take beyond those of the longest stretch, if it may take those.
#[inline(always)]
fn spare_steps(cpu: &Cpu) -> Option<i32> {
    // A step adds one word to the stack at most, so no form need look out for an overflow.
    let room = STACK_WORDS_MAX.saturating_sub(cpu.stack.len());
    let steps = cpu.pause_at.saturating_sub(cpu.step).min(room.min(STEPS_MAX) as u64);
    steps.checked_sub(STRETCH_MAX.into()).map(|spare| spare as i32)
}

#[inline(always)]
fn run_with(cpu: &mut Cpu, code: &Code, start: SlotId, spare: i32) -> SlotId {
    cpu.step = cpu.step.wrapping_add_signed(spare.into());
    let at = Cursor::new(code, start);
    let spare_steps = spare + i32::from(at.slot().ordinal);
    let End(at, spare_steps) = Chain { cpu, code, at, spare_steps, held: 0 }.enter();
    let next = at.slot().id;
    cpu.step = steps_before(cpu.step, code.slot(next), spare_steps);
    next
}
