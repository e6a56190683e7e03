//! Enters routines and leaves them.

use crate::cpu::Cpu;
use crate::fault::{Fault, Faulty};
use crate::instruction::{Destination, LOCALS_MAX, Locals, RoutineHeader, Tail};
use crate::slot::SlotId;
use crate::state::{Calls, FRAMES_MAX, Frame};

/// The size of dfrotz 2.54's stack, and what a call takes of it beside the locals.
const FROTZ_STACK_WORDS: usize = 1024;
const FROTZ_FRAME_WORDS: usize = 4;

/// Where a routine returns to, and the variable there that takes its result.
pub struct WayBack {
    pub address: u32,
    pub slot: SlotId,
    pub result: Option<u8>,
}

/// A call's frame as far as it is known beforehand. Its `caller_locals` hold the routine's own.
pub struct PreparedCall(Frame);

impl PreparedCall {
    /// `frame` says how the routine returns and how many arguments it has.
    pub fn new(routine: &RoutineHeader, frame: Frame) -> Self {
        Self(Frame {
            caller_locals: routine.initial_locals,
            routine: routine.address,
            local_count: routine.local_count,
            ..frame
        })
    }

    #[inline(always)]
    pub fn routine(&self) -> u32 {
        self.0.routine
    }
}

impl Cpu {
    #[inline(always)]
    fn locals(&mut self) -> &mut Locals {
        self.variables.first_chunk_mut().expect("the locals are among the variables")
    }

    #[inline(always)]
    pub fn frame(&self) -> &Frame {
        self.frames.last().expect("the main routine never returns")
    }

    /// Starts a routine. `frame` says how it returns and how many arguments it has.
    #[inline(always)]
    pub fn enter(&mut self, routine: &RoutineHeader, frame: Frame, arguments: &[u16]) -> Faulty {
        if self.is_deep() {
            self.check_depth(routine)?;
        }
        self.push_frame(routine, frame, arguments);
        self.marks.routine(routine.address);
        if self.follower.wants_calls {
            self.note_call();
        }
        Ok(())
    }

    /// Whether another call might overflow dfrotz's stack.
    #[inline(always)]
    pub fn is_deep(&self) -> bool {
        self.stack.len() + self.frames.len() * (FROTZ_FRAME_WORDS + LOCALS_MAX) > FROTZ_STACK_WORDS
    }

    /// The part of [`Self::enter`] that checks nothing and tells no one.
    #[inline(always)]
    pub fn push_frame(&mut self, routine: &RoutineHeader, frame: Frame, arguments: &[u16]) {
        self.stack_base = self.stack.len();
        let caller_locals = *self.locals();
        self.frames.push(Frame {
            caller_locals,
            routine: routine.address,
            stack_base: self.stack_base as u16,
            local_count: routine.local_count,
            ..frame
        });
        *self.locals() = routine.initial_locals;
        let count = frame.argument_count.min(routine.local_count);
        for (at, &argument) in arguments.iter().enumerate() {
            if at < count.into() {
                self.variables[at + 1] = argument;
            }
        }
    }

    /// The same for a routine that has a local for each of the arguments.
    #[inline(always)]
    pub fn push_prepared(&mut self, PreparedCall(prepared): &PreparedCall, arguments: &[u16]) {
        let frame = self.frames.push_mut(*prepared);
        self.stack_base = self.stack.len();
        frame.stack_base = self.stack_base as u16;
        frame.caller_locals.copy_from_slice(&self.variables[..=LOCALS_MAX]);
        *self.locals() = prepared.caller_locals;
        for (at, &argument) in arguments.iter().enumerate() {
            self.variables[at + 1] = argument;
        }
    }

    /// Warns at the call that overflows dfrotz's stack, and faults at the one that overflows ours.
    #[cold]
    fn check_depth(&mut self, routine: &RoutineHeader) -> Faulty {
        let words = |local_count: u8| FROTZ_FRAME_WORDS + usize::from(local_count);
        let called = self.frames[1..].iter().take(FROTZ_STACK_WORDS / FROTZ_FRAME_WORDS + 1);
        let used = self.stack.len() + called.map(|frame| words(frame.local_count)).sum::<usize>();
        if (used..used + words(routine.local_count)).contains(&FROTZ_STACK_WORDS) {
            self.warn(routine.address as usize, "the stack has outgrown dfrotz's");
        }
        if self.frames.len() < FRAMES_MAX { Ok(()) } else { Err(Fault::StackOverflow) }
    }

    /// Returns `value` from the innermost routine, and gives the address to go on at.
    pub fn leave(&mut self, value: u16) -> Faulty<u32> {
        if self.frames.len() == 1 {
            return Err(Fault::ReturnFromMain);
        }
        if self.follower.wants_calls {
            self.note_return();
        }
        let WayBack { address, result, .. } = self.pop_frame();
        if let Some(variable) = result {
            self.store(variable, value)?;
        }
        Ok(address)
    }

    /// The part of [`Self::leave`] that checks nothing, tells no one and stores no result.
    #[inline(always)]
    pub fn pop_frame(&mut self) -> WayBack {
        let [.., caller, frame] = self.frames.as_slice() else { unreachable!("it was called") };
        let Frame { return_pc, return_slot, stack_base, result, .. } = *frame;
        self.stack_base = caller.stack_base.into();
        self.variables[..=LOCALS_MAX].copy_from_slice(&frame.caller_locals);
        self.frames.pop();
        self.stack.truncate(stack_base.into());
        WayBack { address: return_pc, slot: return_slot, result }
    }

    /// Ends an instruction outside the inner loop: stores `value` and branches as `tail` says.
    pub fn finish(&mut self, tail: &Tail, value: u16, condition: bool) -> Faulty {
        if let Some(variable) = tail.store {
            self.store(variable, value)?;
        }
        let taken = tail.branch.filter(|branch| branch.when == condition);
        if tail.branch.is_some() {
            self.marks.branch(self.pc as u32, taken.is_some());
        }
        self.pc = match taken.map(|branch| branch.to) {
            None => tail.next,
            Some(Destination::Address(address)) => address,
            Some(Destination::Return(value)) => self.leave(value.into())? as usize,
        };
        Ok(())
    }

    pub fn calls(&self) -> Calls {
        let locals = std::array::from_fn(|variable| self.variables[variable]);
        Calls { frames: self.frames.clone(), locals, stack: self.stack.clone() }
    }

    /// `calls` must be sound.
    pub fn set_calls(&mut self, calls: Calls) {
        *self.locals() = calls.locals;
        self.frames = calls.frames;
        self.stack = calls.stack;
        self.stack_base = self.frame().stack_base.into();
    }
}
