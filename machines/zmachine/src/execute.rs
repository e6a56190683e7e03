//! The inner loop, which runs the common instructions from the cache.

use std::convert::Infallible;
use std::num::NonZeroU16;

use tracedb_model::{Depth, Step, kinds};

use crate::code::Code;
use crate::cpu::Cpu;
use crate::fault::{Fault, Faulty};
use crate::instruction::{RoutineHeader, STACK, offset_from};
use crate::objects::Relation;
use crate::opcodes::Op;
use crate::random::Generator;
use crate::slot::{
    FIRST_CACHED, FIRST_POPPED, Keeping, RETURN_TRUE, Slot, SlotId, UNLINKED, VARIABLES,
};
use crate::state::{Frame, STACK_WORDS_MAX};

/// What is left to do after an operation.
enum Then {
    GoOn,
    Keep(u16),
    Branch(bool),
    GoTo(SlotId),
    Return(u16),
}

/// Why the inner loop ends. It only reads the cache, which keeps it tight.
enum Exit {
    /// It has come to `pause_at`, or to a rare instruction.
    Stop,
    /// The jump or branch in the present slot has no slot to go to yet.
    Unlinked,
    /// Control has passed to this address.
    To(u32),
    /// The routine with this packed address has been entered, and is not cached.
    Entered(u16),
    Fault(Fault),
}

impl From<Fault> for Exit {
    #[cold]
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl Cpu {
    /// Runs from `pc` until `pause_at`, a rare instruction or a fault, and leaves `pc` there.
    pub fn run_common(&mut self, code: &mut Code) -> Faulty {
        let mut start = code.locate(&self.memory, self.pc);
        loop {
            let (at, exit) = if self.follower.is_on || self.marks.are_made() {
                self.run_cached::<true>(code, start)
            } else {
                self.run_cached::<false>(code, start)
            };
            self.pc = code.slots[at as usize].address as usize;
            start = match exit {
                Exit::Unlinked => code.link(&self.memory, at),
                Exit::To(address) => code.locate(&self.memory, address as usize),
                Exit::Entered(packed) => code.add_routine(&self.story, &self.memory, packed),
                Exit::Stop => {
                    code.stop_at(at);
                    return Ok(());
                }
                Exit::Fault(fault) => return Err(fault),
            };
        }
    }

    /// Gives the slot at which it ends, too. With `NOTING`, `pc` is right during each instruction,
    /// and steps and branches are noted for whoever wants them.
    #[inline(never)]
    fn run_cached<const NOTING: bool>(&mut self, code: &Code, start: SlotId) -> (SlotId, Exit) {
        let mut at = start as usize;
        let Err(exit) = self.run_slots::<NOTING>(code, &mut at);
        (at as SlotId, exit)
    }

    /// The operations stand in the loop itself, where each leads straight to what follows it.
    #[inline(always)]
    fn run_slots<const NOTING: bool>(
        &mut self,
        code: &Code,
        at: &mut usize,
    ) -> Result<Infallible, Exit> {
        use Then::{Branch, GoOn, GoTo, Keep, Return};
        let slots = code.slots.as_slice();
        // Counting in a copy saves waiting for memory at each step.
        let mut step = self.step;
        while step < self.pause_at {
            step += 1;
            self.step = step;
            let slot = &slots[*at];
            self.follower.ran.add_line(slot.line);
            if NOTING {
                self.pc = slot.address as usize;
                if self.follower.wants_steps
                    && !matches!(slot.op, Op::Link | Op::Rare | Op::PopOne | Op::PopMany)
                {
                    self.note_step(self.pc);
                }
            }
            // Each operation reads only the operands that it needs.
            let variables = &self.variables;
            let operand = |index: usize| {
                let source = slot.sources[index];
                variables[usize::from(source.variable) % VARIABLES] | source.constant
            };
            let a = || operand(0);
            let b = || operand(1);
            let word_address = || usize::from(a().wrapping_add(b().wrapping_mul(2)));
            let byte_address = || usize::from(a().wrapping_add(b()));
            let objects = &self.objects;
            let memory = &self.memory;
            let then = match slot.op {
                Op::PopOne => {
                    self.pop_operand(0)?;
                    step -= 1;
                    GoOn
                }
                Op::PopMany => {
                    (0..slot.source_count).try_for_each(|index| self.pop_operand(index))?;
                    step -= 1;
                    GoOn
                }
                Op::Link => {
                    step -= 1;
                    self.step = step;
                    GoTo(slot.target)
                }
                Op::Rare => {
                    step -= 1;
                    break;
                }

                Op::EqualConstant => {
                    let variable = usize::from(slot.sources[0].variable) % VARIABLES;
                    Branch(variables[variable] == slot.sources[1].constant)
                }
                Op::Equal => Branch(a() == b()),
                Op::EqualAny => {
                    let equals =
                        |index| (a() == operand(index)) & (index < slot.source_count.into());
                    Branch(equals(1) | equals(2) | equals(3))
                }
                Op::Less => Branch((a() as i16) < b() as i16),
                Op::Greater => Branch(a() as i16 > b() as i16),
                Op::DecrementCheck => Branch(b() as i16 > self.add_to(a() as u8, -1)?),
                Op::IncrementCheck => Branch((b() as i16) < self.add_to(a() as u8, 1)?),
                Op::IsChildOf if a() == 0 => {
                    return Err(Fault::ObjectZero { condition: b() == 0 }.into());
                }
                Op::IsChildOf => Branch(objects.link(memory, a(), Relation::Parent)? == b()),
                Op::TestBits => Branch(a() & b() == b()),
                Op::TestAttribute => Branch(objects.has_attribute(memory, a(), b())?),
                Op::GetSibling => Branch(self.follow_link(slot, a(), Relation::Sibling)?),
                Op::GetChild => Branch(self.follow_link(slot, a(), Relation::Child)?),
                Op::CheckArgumentCount => Branch(a() <= self.frame().argument_count.into()),
                Op::Always => Branch(true),
                Op::Jump => GoTo(slot.target),
                Op::JumpBy => {
                    let address = offset_from(code.destinations[*at] as usize, a() as i16);
                    return Err(Exit::To(address as u32));
                }
                Op::Call => {
                    *at = self.call(code, *at, a(), [b(), operand(2), operand(3)])?;
                    continue;
                }
                Op::Return => Return(a()),

                Op::Or => Keep(a() | b()),
                Op::And => Keep(a() & b()),
                Op::Not => Keep(!a()),
                Op::Add => Keep(a().wrapping_add(b())),
                Op::Subtract => Keep(a().wrapping_sub(b())),
                Op::Multiply => Keep(a().wrapping_mul(b())),
                Op::Divide | Op::Remainder if b() == 0 => return Err(Fault::DivisionByZero.into()),
                Op::Divide => Keep((a() as i16).wrapping_div(b() as i16) as u16),
                Op::Remainder => Keep((a() as i16).wrapping_rem(b() as i16) as u16),
                Op::LogicalShift => Keep(shift(a().into(), b() as i16)),
                Op::ArithmeticShift => Keep(shift((a() as i16).into(), b() as i16)),
                Op::Move => Keep(a()),
                Op::Load => Keep(self.peek(a() as u8)?),
                Op::LoadWord => Keep(self.word(word_address())?),
                Op::LoadByte => Keep(self.byte(byte_address())?.into()),
                Op::GetParent => Keep(objects.link(memory, a(), Relation::Parent)?),
                Op::GetProperty => Keep(objects.property_value(memory, a(), b())?),
                Op::GetPropertyAddress if a() > self.slips.last_with_properties => Keep(0),
                Op::GetPropertyAddress => {
                    Keep(objects.property(memory, a(), b())?.map_or(0, |it| it.address as u16))
                }
                Op::GetPropertyLength => Keep(objects.property_length(memory, a().into())? as u16),
                Op::GetNextProperty => Keep(objects.next_property(memory, a(), b())?),
                Op::Random => Keep(self.random(a() as i16)),

                Op::Increment => self.add_to(a() as u8, 1).map(|_| GoOn)?,
                Op::Decrement => self.add_to(a() as u8, -1).map(|_| GoOn)?,
                Op::Store => self.overwrite(a() as u8, b()).map(|()| GoOn)?,
                Op::Pull => self.pull(a() as u8).map(|()| GoOn)?,
                Op::StoreWord => self.write_word(word_address(), operand(2)).map(|()| GoOn)?,
                Op::StoreByte => {
                    self.write_byte(byte_address(), operand(2) as u8).map(|()| GoOn)?
                }
                Op::PutProperty => self.put_property(a(), b(), operand(2)).map(|()| GoOn)?,
                Op::SetAttribute => self.set_attribute(a(), b(), true).map(|()| GoOn)?,
                Op::ClearAttribute => self.set_attribute(a(), b(), false).map(|()| GoOn)?,
                Op::InsertObject => self.insert_object(a(), b()).map(|()| GoOn)?,
                Op::RemoveObject => self.remove_object(a()).map(|()| GoOn)?,

                Op::Print => self.print_string(slot.address as usize + 1).map(|()| GoOn)?,
                Op::PrintReturn => {
                    self.print_line(slot.address as usize + 1)?;
                    Return(1)
                }
                Op::PrintAddress => self.print_low_string(a().into()).map(|()| GoOn)?,
                Op::PrintPacked => {
                    self.print_string(self.story.unpack_string(a())).map(|()| GoOn)?
                }
                Op::PrintObject => self.print_object(a()).map(|()| GoOn)?,
                Op::PrintCharacter => self.print(&[a() as u8]).map(|()| GoOn)?,
                Op::PrintNumber => self.print_number(a() as i16).map(|()| GoOn)?,
                Op::Nothing => GoOn,
            };
            *at = match then {
                GoOn => *at + 1,
                Keep(value) => *at + self.keep(slot, value)?,
                GoTo(UNLINKED) => return Err(Exit::Unlinked),
                GoTo(target) => target as usize,
                Return(value) => self.return_with(slots, value)?,
                Branch(condition) => {
                    let is_taken = condition == slot.flag;
                    if NOTING {
                        self.marks.branch(slot.address, is_taken);
                    }
                    match slot.target {
                        _ if !is_taken => *at + 1,
                        FIRST_CACHED.. => slot.target as usize,
                        UNLINKED => return Err(Exit::Unlinked),
                        target => self.return_with(slots, (target == RETURN_TRUE).into())?,
                    }
                }
            };
        }
        self.step = step;
        Err(Exit::Stop)
    }

    /// If the stack is empty, the instruction has had its step.
    #[inline(always)]
    fn pop_operand(&mut self, index: u8) -> Faulty {
        let value = self.pop().inspect_err(|_| self.note_step(self.pc))?;
        self.variables[FIRST_POPPED + usize::from(index)] = value;
        Ok(())
    }

    /// Stores a result, and gives how many slots on the next one to run is.
    #[inline(always)]
    fn keep(&mut self, slot: &Slot, value: u16) -> Faulty<usize> {
        if slot.keeping == Keeping::Local {
            self.variables[usize::from(slot.store)] = value;
        } else if slot.keeping == Keeping::ForNext && self.hand_over(value) {
            return Ok(2);
        } else {
            self.store(slot.store, value)?;
        }
        Ok(1)
    }

    /// Does what a push and then [`Op::PopOne`] do, unless anyone could tell: by a pause between
    /// them, or by an overflow.
    #[inline(always)]
    fn hand_over(&mut self, value: u16) -> bool {
        self.variables[FIRST_POPPED] = value;
        self.step < self.pause_at && self.stack.len() < STACK_WORDS_MAX
    }

    /// Gives the slot to go on at.
    #[inline(always)]
    fn return_with(&mut self, slots: &[Slot], value: u16) -> Result<usize, Exit> {
        let back = self.drop_frame()?;
        let at = back.slot as usize;
        let is_cached = back.slot >= FIRST_CACHED;
        match back.result {
            Some(STACK) if is_cached && slots[at].op == Op::PopOne && self.hand_over(value) => {
                return Ok(at + 1);
            }
            Some(variable) => self.store(variable, value)?,
            None => {}
        }
        if is_cached { Ok(at) } else { Err(Exit::To(back.address)) }
    }

    fn pull(&mut self, variable: u8) -> Faulty {
        let value = self.pop()?;
        self.overwrite(variable, value)
    }

    #[inline(always)]
    fn add_to(&mut self, variable: u8, amount: i16) -> Faulty<i16> {
        let sum = self.peek(variable)?.wrapping_add_signed(amount);
        self.overwrite(variable, sum)?;
        Ok(sum as i16)
    }

    #[inline(always)]
    fn follow_link(&mut self, slot: &Slot, object: u16, relation: Relation) -> Faulty<bool> {
        let linked = self.objects.link(&self.memory, object, relation)?;
        self.store(slot.store, linked)?;
        Ok(linked != 0)
    }

    /// Runs the call in slot `at`, and gives the slot to go on at.
    #[inline(always)]
    fn call(
        &mut self,
        code: &Code,
        at: usize,
        packed: u16,
        arguments: [u16; 3],
    ) -> Result<usize, Exit> {
        let slot = &code.slots[at];
        let result = slot.flag.then_some(slot.store);
        if packed == 0 {
            if let Some(variable) = result {
                self.store(variable, 0)?;
            }
            return Ok(at + 1);
        }
        let frame = Frame {
            return_pc: code.slots[at + 1].address,
            return_slot: at as SlotId + 1,
            argument_count: slot.source_count - 1,
            result,
            ..Frame::default()
        };
        let Some(routine) = code.routine(packed) else {
            self.enter_uncached(packed, frame, &arguments)?;
            return Err(Exit::Entered(packed));
        };
        self.enter(&routine.header, frame, &arguments)?;
        Ok(routine.entry as usize)
    }

    /// Starts a routine, and gives the address of its first instruction.
    #[cold]
    pub fn enter_uncached(&mut self, packed: u16, frame: Frame, arguments: &[u16]) -> Faulty<u32> {
        let routine = RoutineHeader::decode(
            &self.memory,
            self.story.version,
            self.story.unpack_routine(packed),
        );
        let routine = routine.ok_or(Fault::NoRoutine)?;
        self.enter(&routine, frame, arguments)?;
        Ok(routine.first_instruction)
    }

    #[inline(never)]
    fn random(&mut self, range: i16) -> u16 {
        let Some(range) = u16::try_from(range).ok().and_then(NonZeroU16::new) else {
            match range {
                0 => self.reseed(),
                _ => self.state.generator = Generator::seeded_by_story(range.unsigned_abs()),
            }
            return 0;
        };
        let value = self.state.generator.draw(range);
        if self.observer.depth >= Depth::Signals {
            let caller = self.frame().routine;
            self.trace.event(Step(self.step), kinds::RANDOM, &[], |fields| {
                fields.put_int("range", range.get().into()).put_int("value", value.into());
                fields.put_int("caller", caller.into());
            });
        }
        value
    }
}

/// Shifts left by `places`, or right if that is negative.
fn shift(value: i32, places: i16) -> u16 {
    let distance = places.unsigned_abs().min(16);
    (if places < 0 { value >> distance } else { value << distance }) as u16
}
