//! The inner loop, which runs the common instructions from the cache.

use std::num::NonZeroU16;

use tracedb_model::{Depth, kinds};

use crate::code::{Code, FIRST_CACHED, RETURN_TRUE, Slot, SlotId, Source, UNLINKED};
use crate::cpu::Cpu;
use crate::fault::{Fault, Faulty};
use crate::instruction::offset_from;
use crate::objects::Relation;
use crate::opcodes::Op;
use crate::random::Generator;
use crate::state::Frame;

/// Where control goes after an instruction.
enum Flow {
    Next,
    /// The instruction's condition, which its branch compares with.
    Branch(bool),
    Return(u16),
    Goto(SlotId),
}

impl Cpu {
    /// Runs from `pc` until `pause_at`, a rare instruction or a fault, and leaves `pc` there.
    pub fn run_common(&mut self, code: &mut Code) -> Faulty {
        let mut at = code.locate(&self.memory, self.pc);
        let result = self.run_slots(code, &mut at);
        self.pc = code.slots[at as usize].address as usize;
        result
    }

    #[inline(always)]
    fn run_slots(&mut self, code: &mut Code, at: &mut SlotId) -> Faulty {
        let mut step = self.step;
        while step < self.pause_at {
            step += 1;
            self.step = step;
            let slot = &code.slots[*at as usize];
            let (a, b) = (self.fetch(slot.sources[0])?, self.fetch(slot.sources[1])?);
            let flow = match slot.op {
                Op::Rare => {
                    self.step -= 1;
                    break;
                }
                Op::Link => {
                    step -= 1;
                    self.step = step;
                    *at = if slot.target == UNLINKED {
                        code.link(&self.memory, *at)
                    } else {
                        slot.target
                    };
                    continue;
                }
                _ => self.execute(code, *at, a, b)?,
            };
            let result = match flow {
                Flow::Next => {
                    *at += 1;
                    continue;
                }
                Flow::Goto(target) => {
                    *at = target;
                    continue;
                }
                Flow::Return(value) => value,
                Flow::Branch(condition) => {
                    let slot = &code.slots[*at as usize];
                    let is_taken = condition == slot.flag;
                    self.marks.branch(slot.address, is_taken);
                    *at = match slot.target {
                        _ if !is_taken => *at + 1,
                        FIRST_CACHED.. => slot.target,
                        UNLINKED => code.link(&self.memory, *at),
                        target => self.return_to_caller(code, (target == RETURN_TRUE).into())?,
                    };
                    continue;
                }
            };
            *at = self.return_to_caller(code, result)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn fetch(&mut self, source: Source) -> Faulty<u16> {
        if source.pops {
            return self.pop();
        }
        Ok(self.variables[usize::from(source.variable)] | source.constant)
    }

    /// Does what the instruction in slot `at` does, given its first two operands.
    #[inline(always)]
    fn execute(&mut self, code: &mut Code, at: SlotId, a: u16, b: u16) -> Faulty<Flow> {
        let slot = &code.slots[at as usize];
        let (signed_a, signed_b) = (a as i16, b as i16);
        let branch = |condition| Ok(Flow::Branch(condition));
        let next = |done: Faulty| done.map(|()| Flow::Next);
        let word_address = usize::from(a.wrapping_add(b.wrapping_mul(2)));
        let byte_address = usize::from(a.wrapping_add(b));
        let value = match slot.op {
            Op::Equal => return branch(a == b),
            Op::EqualAny => {
                let (c, d) = (self.fetch(slot.sources[2])?, self.fetch(slot.sources[3])?);
                let count = slot.source_count;
                return branch(
                    (a == b) & (count > 1) | (a == c) & (count > 2) | (a == d) & (count > 3),
                );
            }
            Op::Less => return branch(signed_a < signed_b),
            Op::Greater => return branch(signed_a > signed_b),
            Op::DecrementCheck => return branch(self.add_to(a as u8, -1)? < signed_b),
            Op::IncrementCheck => return branch(self.add_to(a as u8, 1)? > signed_b),
            Op::IsChildOf if a == 0 => return Err(Fault::ObjectZero { condition: b == 0 }),
            Op::IsChildOf => {
                return branch(self.objects.link(&self.memory, a, Relation::Parent)? == b);
            }
            Op::TestBits => return branch(a & b == b),
            Op::TestAttribute => return branch(self.objects.has_attribute(&self.memory, a, b)?),
            Op::GetSibling => return self.follow_link(slot, a, Relation::Sibling),
            Op::GetChild => return self.follow_link(slot, a, Relation::Child),
            Op::CheckArgumentCount => return branch(a <= self.frame().argument_count.into()),
            Op::Always => return branch(true),
            Op::Jump if slot.target == UNLINKED => {
                return Ok(Flow::Goto(code.link(&self.memory, at)));
            }
            Op::Jump => return Ok(Flow::Goto(slot.target)),
            Op::JumpBy => {
                let address = offset_from(slot.destination as usize, signed_a);
                return Ok(Flow::Goto(code.locate(&self.memory, address)));
            }
            Op::Call => return self.call(code, at, a, b),
            Op::Return => return Ok(Flow::Return(a)),

            Op::Or => a | b,
            Op::And => a & b,
            Op::Not => !a,
            Op::Add => a.wrapping_add(b),
            Op::Subtract => a.wrapping_sub(b),
            Op::Multiply => a.wrapping_mul(b),
            Op::Divide | Op::Remainder if b == 0 => return Err(Fault::DivisionByZero),
            Op::Divide => signed_a.wrapping_div(signed_b) as u16,
            Op::Remainder => signed_a.wrapping_rem(signed_b) as u16,
            Op::LogicalShift => shift(a.into(), signed_b),
            Op::ArithmeticShift => shift(signed_a.into(), signed_b),
            Op::Move => a,
            Op::Load => self.peek(a as u8)?,
            Op::LoadWord => self.word(word_address)?,
            Op::LoadByte => self.byte(byte_address)?.into(),
            Op::GetParent => self.objects.link(&self.memory, a, Relation::Parent)?,
            Op::GetProperty => self.objects.property_value(&self.memory, a, b)?,
            Op::GetPropertyAddress => {
                self.objects.property(&self.memory, a, b)?.map_or(0, |found| found.address as u16)
            }
            Op::GetPropertyLength => self.objects.property_length(&self.memory, a.into())? as u16,
            Op::GetNextProperty => self.objects.next_property(&self.memory, a, b)?,
            Op::Random => self.random(signed_a),

            Op::Increment => return next(self.add_to(a as u8, 1).map(drop)),
            Op::Decrement => return next(self.add_to(a as u8, -1).map(drop)),
            Op::Store => return next(self.overwrite(a as u8, b)),
            Op::Pull => return next(self.pop().and_then(|value| self.overwrite(a as u8, value))),
            Op::StoreWord => {
                let value = self.fetch(slot.sources[2])?;
                return next(self.write_word(word_address, value));
            }
            Op::StoreByte => {
                let value = self.fetch(slot.sources[2])?;
                return next(self.write_byte(byte_address, value as u8));
            }
            Op::PutProperty => {
                let value = self.fetch(slot.sources[2])?;
                return next(self.put_property(a, b, value));
            }
            Op::SetAttribute => return next(self.set_attribute(a, b, true)),
            Op::ClearAttribute => return next(self.set_attribute(a, b, false)),
            Op::InsertObject => return next(self.insert_object(a, b)),
            Op::RemoveObject => return next(self.remove_object(a)),

            Op::Print => return next(self.print_string(slot.address as usize + 1)),
            Op::PrintReturn => {
                return self.print_line(slot.address as usize + 1).map(|()| Flow::Return(1));
            }
            Op::PrintAddress => return next(self.print_string(a.into())),
            Op::PrintPacked => return next(self.print_string(self.story.unpack(a))),
            Op::PrintObject => return next(self.print_object(a)),
            Op::PrintCharacter => return next(self.print(&[a as u8])),
            Op::PrintNumber => return next(self.print_number(signed_a)),
            Op::Nothing => {
                self.fetch(slot.sources[2])?;
                return next(self.fetch(slot.sources[3]).map(drop));
            }
            Op::Rare | Op::Link => return Ok(Flow::Next),
        };
        next(self.store(slot.store, value))
    }

    #[inline(always)]
    fn add_to(&mut self, variable: u8, amount: i16) -> Faulty<i16> {
        let sum = self.peek(variable)?.wrapping_add_signed(amount);
        self.overwrite(variable, sum)?;
        Ok(sum as i16)
    }

    #[inline(always)]
    fn follow_link(&mut self, slot: &Slot, object: u16, relation: Relation) -> Faulty<Flow> {
        let linked = self.objects.link(&self.memory, object, relation)?;
        self.store(slot.store, linked)?;
        Ok(Flow::Branch(linked != 0))
    }

    #[inline(always)]
    fn call(&mut self, code: &mut Code, at: SlotId, packed: u16, first: u16) -> Faulty<Flow> {
        let slot = &code.slots[at as usize];
        let arguments = [first, self.fetch(slot.sources[2])?, self.fetch(slot.sources[3])?];
        let result = slot.flag.then_some(slot.store);
        if packed == 0 {
            result.map(|variable| self.store(variable, 0)).transpose()?;
            return Ok(Flow::Next);
        }
        let frame = Frame {
            return_pc: slot.destination,
            return_slot: at + 1,
            argument_count: slot.source_count - 1,
            result,
            ..Frame::default()
        };
        let routine = code.routine(&self.story, &self.memory, packed)?;
        self.enter(&routine.header, frame, &arguments)?;
        Ok(Flow::Goto(routine.entry))
    }

    #[inline(always)]
    fn return_to_caller(&mut self, code: &mut Code, value: u16) -> Faulty<SlotId> {
        Ok(match self.leave(value)? {
            (_, slot @ FIRST_CACHED..) => slot,
            (address, _) => code.locate(&self.memory, address as usize),
        })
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
            self.trace.event(self.step, kinds::RANDOM, &[], |fields| {
                fields.put("range", range).put("value", value).put("caller", caller);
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
