//! Runs the quick forms.
//!
//! All of this is inlined where the form is a constant, so that only what that form does is left.

use crate::chain::{Chain, Then, define_link};
use crate::execute::word_address;
use crate::form::{Branching, Form, Keeping};
use crate::instruction::{FIRST_GLOBAL, STACK};
use crate::opcodes::Op;
use crate::slot::{FIRST_CACHED, Kind, Target};
use crate::state::Frame;
use crate::story::HEADER_BYTES;

define_link! {
    /// Ends an instruction whose result is held, and goes to a global that someone must be told of.
    fn store_global(chain) {
        let step = chain.step();
        let is_done = chain.cpu.change_lone_global(chain.slot().store, chain.held, step);
        chain.go(if is_done { Then::Next } else { Then::PassTo(store_global_aloud) })
    }
}

define_link! {
    /// The same where that is more than the global's own signal.
    fn store_global_aloud(mut chain) {
        let variable = chain.slot().store;
        let value = chain.held;
        chain.up_to_date(|cpu| cpu.write_global(variable, value));
        chain.go(Then::Next)
    }
}

define_link! {
    /// Runs a `storeb` or a `storew` that someone must be told of.
    fn write_aloud(mut chain) {
        let [table, index, value] = [0, 1, 2].map(|at| chain.any_operand(at, true));
        let is_word = chain.slot().op == Op::StoreWord;
        let address = if is_word { word_address(table, index) } else { table.wrapping_add(index) };
        let address = usize::from(address);
        // A write to the header can start a transcript, which stops the inner loop.
        if address < HEADER_BYTES || address + usize::from(is_word) >= chain.cpu.story.dynamic_bytes {
            return chain.go(Then::GiveUp);
        }
        chain.up_to_date(|cpu| {
            let written = match is_word {
                true => cpu.write_word(address, value),
                false => cpu.write_byte(address, value as u8),
            };
            written.expect("it is in dynamic memory");
        });
        chain.go(Then::Next)
    }
}

define_link! {
    /// Runs a `set_attr` or a `clear_attr` that someone must be told of, in dynamic memory.
    fn set_attribute_aloud(mut chain) {
        let [object, attribute] = [0, 1].map(|at| chain.any_operand(at, true));
        let is_set = chain.slot().op == Op::SetAttribute;
        chain.up_to_date(|cpu| {
            cpu.set_attribute(object, attribute, is_set).expect("its byte can be written");
        });
        chain.go(Then::Next)
    }
}

define_link! {
    /// Returns the held value from a routine that [can return](Chain::can_return).
    fn return_held(mut chain) {
        let then = chain.return_with(chain.held);
        chain.go(then)
    }
}

define_link! {
    /// Returns the held value from a routine whose result goes to a global, or else gives up.
    fn return_to_global(mut chain) {
        let result = chain.returning_frame().and_then(|frame| frame.result);
        let Some(global) = result.filter(|&variable| chain.cpu.is_writable_global(variable)) else {
            return chain.go(Then::GiveUp);
        };
        chain.assign(global, Keeping::Global, chain.held);
        let back = chain.cpu.pop_frame();
        chain.move_to(back.slot);
        chain.go(Then::Enter)
    }
}

impl Chain<'_> {
    /// Runs the present slot, whose form this is.
    // Without optimisation, each of the many links would keep a whole copy.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn run(&mut self, form: &Form) -> Then {
        self.slot().mark_as_run();
        let then = match *form {
            Form::Jump => Some(Then::Jump),
            Form::Call { arguments, is_linked: true, pops, covers } => {
                self.call_linked(arguments, pops, covers)
            }
            Form::Call { arguments, pops, covers, .. } => self.call(arguments, pops, covers),
            Form::Return(a) if self.can_return() => Some(self.return_with(self.operand(0, a))),
            Form::Return(a) => {
                self.held = self.operand(0, a);
                Some(Then::PassTo(return_to_global))
            }
            Form::Write(op, [a, b, c]) => {
                let values = [self.operand(0, a), self.operand(1, b), self.operand(2, c)];
                let is_done = self.write(op == Op::StoreWord, values);
                Some(if is_done { Then::Next } else { Then::PassTo(write_aloud) })
            }
            Form::Attribute(op, [a, b]) => {
                self.set_attribute(self.operand(0, a), self.operand(1, b), op == Op::SetAttribute)
            }
            Form::Compute(op, [a, b], keeping) => {
                self.compute(op, self.operand(0, a), self.operand(1, b), keeping)
            }
            Form::Test(op, [a, b], branching) => self.test(op, [a, b], branching),
            Form::EqualAny { count, pops, branching } => self.equal_any(count, pops, branching),
            Form::Count(op, limit, keeping, branching) => self.count(op, limit, keeping, branching),
            Form::Walk(op, a, keeping, branching) => self.walk(op, a, keeping, branching),
            Form::Print(op) => self.print(op),
            Form::Copy(load, counting) => self.copy(load, counting),
        };
        then.unwrap_or(Then::GiveUp)
    }

    #[inline(always)]
    fn operand(&self, index: usize, kind: Kind) -> u16 {
        let source = &self.slot().sources[index];
        match kind {
            Kind::Constant => source.constant,
            Kind::Variable => self.cpu.variables[usize::from(source.variable)],
            Kind::Stack => self.held,
        }
    }

    /// For instructions with too many operands to compile a form for each kind.
    #[inline(always)]
    fn any_operand(&self, index: usize, pops: bool) -> u16 {
        let source = self.slot().sources[index];
        let value = source.value(&self.cpu.variables);
        if pops && source.kind == Kind::Stack { self.held } else { value }
    }

    #[inline(always)]
    fn compute(&mut self, op: Op, a: u16, b: u16, keeping: Keeping) -> Option<Then> {
        let value = match op {
            Op::GetProperty => self.cpu.known_property_value(a, b)?,
            Op::GetPropertyAddress => self.cpu.known_property_address(a, b)?,
            _ => self.cpu.compute(op, a, b).ok()?,
        };
        let variable = self.slot().store;
        self.held = value;
        Some(match keeping {
            Keeping::Pushed => Then::NextHolding,
            Keeping::Local => {
                self.cpu.variables[usize::from(variable)] = value;
                Then::Next
            }
            Keeping::Global if self.cpu.rewrite_global(variable, value) => Then::Next,
            Keeping::Global => Then::PassTo(store_global),
        })
    }

    /// Says whether it could write quietly.
    #[inline(always)]
    fn write(&mut self, is_word: bool, [table, index, value]: [u16; 3]) -> bool {
        if is_word {
            self.cpu.write_quietly(word_address(table, index), value.to_be_bytes())
        } else {
            self.cpu.write_quietly(table.wrapping_add(index), [value as u8])
        }
    }

    #[inline(always)]
    fn set_attribute(&mut self, object: u16, attribute: u16, is_set: bool) -> Option<Then> {
        let (address, byte) = self.cpu.with_attribute(object, attribute, is_set).ok()??;
        if address >= self.cpu.story.dynamic_bytes {
            return None;
        }
        let is_done = self.cpu.write_quietly(address as u16, [byte]);
        Some(if is_done { Then::Next } else { Then::PassTo(set_attribute_aloud) })
    }

    #[inline(always)]
    fn test(&mut self, op: Op, [a, b]: [Kind; 2], branching: Branching) -> Option<Then> {
        let condition = self.cpu.test(op, self.operand(0, a), self.operand(1, b)).ok()?;
        self.branch(condition, branching)
    }

    #[inline(always)]
    fn equal_any(&mut self, count: u8, pops: bool, branching: Branching) -> Option<Then> {
        let wanted = self.any_operand(0, pops);
        let mut condition = false;
        for index in 1..count.into() {
            condition |= self.any_operand(index, pops) == wanted;
        }
        self.branch(condition, branching)
    }

    #[inline(always)]
    fn count(
        &mut self,
        op: Op,
        limit: Kind,
        keeping: Keeping,
        branching: Branching,
    ) -> Option<Then> {
        let variable = self.operand(0, Kind::Constant) as u8;
        let old = self.cpu.variables[usize::from(variable)];
        let (new, has_passed) = count(op, old, self.operand(1, limit));
        let then = self.branch(has_passed, branching)?;
        self.assign(variable, keeping, new);
        Some(then)
    }

    #[inline(always)]
    fn walk(&mut self, op: Op, a: Kind, keeping: Keeping, branching: Branching) -> Option<Then> {
        let object = self.operand(0, a);
        let linked = self.cpu.objects.link(&self.cpu.memory, object, op.relation()).ok()?;
        let then = self.branch(linked != 0, branching)?;
        self.assign(self.slot().store, keeping, linked);
        Some(then)
    }

    /// Stores a result that cannot be held, since a branch or a return follows.
    #[inline(always)]
    fn assign(&mut self, variable: u8, keeping: Keeping, value: u16) {
        match keeping {
            Keeping::Pushed => self.cpu.stack.push(value),
            Keeping::Local => self.cpu.variables[usize::from(variable)] = value,
            Keeping::Global => {
                let step = self.step();
                let is_done = self.cpu.rewrite_global(variable, value)
                    || self.cpu.change_lone_global(variable, value, step);
                if !is_done {
                    self.up_to_date(|cpu| cpu.write_global(variable, value));
                }
            }
        }
    }

    #[inline(always)]
    fn print(&mut self, op: Op) -> Option<Then> {
        let operand = self.any_operand(0, true);
        let after_opcode = self.slot().address as usize + 1;
        let cpu = &mut *self.cpu;
        let is_done = match op {
            Op::Print => cpu.show_known_string(after_opcode),
            Op::PrintPacked => cpu.show_known_string(cpu.story.unpack_string(operand)),
            Op::PrintObject => cpu.show_known_name(operand),
            _ => cpu.show_character(operand as u8),
        };
        is_done.then_some(Then::Next)
    }

    /// Decides where control goes. It changes only the marks of coverage and the held value.
    #[inline(always)]
    fn branch(&mut self, condition: bool, branching: Branching) -> Option<Then> {
        let slot = self.slot();
        let is_taken = condition == branching.when;
        let returns = is_taken && branching.returns;
        if returns && !self.can_return() {
            return None;
        }
        if branching.covers && !self.cpu.marks.repeat_branch(slot.address, is_taken) {
            return None;
        }
        if returns {
            self.held = (slot.target == Target::Return(true)).into();
            return Some(Then::PassTo(return_held));
        }
        Some(if is_taken { Then::Jump } else { Then::Next })
    }

    /// Runs whole passes of the loop while they are plain and lead back, and then its first slot.
    #[inline(always)]
    fn copy(&mut self, load: Op, counting: Op) -> Option<Then> {
        const PASS_STEPS: i32 = 3;
        let store_slot = self.at.next().slot();
        let count_slot = self.at.next().next().slot();
        let variables = &self.cpu.variables;
        let from = self.slot().sources[0].value(variables);
        let to = store_slot.sources[0].value(variables);
        let limit = count_slot.sources[1].value(variables);
        let local = usize::from(self.slot().sources[1].variable);
        let mut index = variables[local];
        let spare_steps = self.spare_steps;
        if load == Op::LoadByte {
            let passes = passes_left(counting, index, limit).min(spare_steps / PASS_STEPS);
            let is_rising = counting == Op::IncrementCheck;
            let next = index.wrapping_add(if is_rising { passes } else { -passes } as u16);
            let lowest = if is_rising { index } else { next.wrapping_add(1) };
            let [from, to] = [from, to].map(|table| table.wrapping_add(lowest));
            if passes > 0 && self.cpu.copy_quietly(from, to, passes as usize) {
                index = next;
                self.spare_steps -= passes * PASS_STEPS;
            }
        }
        while self.spare_steps >= PASS_STEPS
            && let (next, false) = count(counting, index, limit)
            && let Ok(value) = self.cpu.compute(load, from, index)
            && self.write(load == Op::LoadWord, [to, index, value])
        {
            index = next;
            self.spare_steps -= PASS_STEPS;
        }
        if self.spare_steps < spare_steps {
            store_slot.mark_as_run();
            count_slot.mark_as_run();
        }
        self.cpu.variables[local] = index;
        self.compute(load, from, index, Keeping::Pushed)
    }

    #[inline(always)]
    fn call_linked(&mut self, count: u8, pops: bool, covers: bool) -> Option<Then> {
        let call = self.code.prepared_call(self.slot())?;
        self.admit_call(call.routine(), covers)?;
        let arguments = self.arguments(pops);
        self.cpu.push_prepared(call, &arguments[..count.into()]);
        Some(Then::Jump)
    }

    #[inline(always)]
    fn call(&mut self, count: u8, pops: bool, covers: bool) -> Option<Then> {
        let packed = self.any_operand(0, pops);
        if packed == 0 {
            return self.call_nothing();
        }
        let routine = self.code.routine(packed).filter(|_| self.may_go_anywhere())?;
        self.admit_call(routine.header.address, covers)?;
        let arguments = self.arguments(pops);
        let frame = self.slot().frame_of_call(self.at.next().slot(), count);
        self.cpu.push_frame(&routine.header, frame, &arguments[..count.into()]);
        self.move_to(routine.entry);
        Some(Then::Enter)
    }

    /// Marks the call for coverage, unless it is one for the plain step.
    #[inline(always)]
    fn admit_call(&mut self, routine: u32, covers: bool) -> Option<()> {
        // Growing the frames here would cost every call its registers.
        let is_full = self.cpu.frames.len() == self.cpu.frames.capacity();
        if is_full || self.cpu.is_deep() || self.cpu.follower.wants_calls {
            return None;
        }
        (!covers || self.cpu.marks.repeat_routine(routine)).then_some(())
    }

    #[inline(always)]
    fn arguments(&self, pops: bool) -> [u16; 3] {
        [self.any_operand(1, pops), self.any_operand(2, pops), self.any_operand(3, pops)]
    }

    /// A call of address 0 gives 0.
    #[inline(always)]
    fn call_nothing(&mut self) -> Option<Then> {
        let slot = self.slot();
        match Keeping::of(slot.store) {
            _ if !slot.flag => Some(Then::Next),
            Keeping::Global => None,
            keeping => self.compute(Op::Move, 0, 0, keeping),
        }
    }

    /// The routine's frame, if it returns to a cached slot and no one follows that.
    #[inline(always)]
    fn returning_frame(&self) -> Option<&Frame> {
        let [.., _, frame] = self.cpu.frames.as_slice() else { return None };
        let is_usual = frame.return_slot >= FIRST_CACHED
            && self.may_go_anywhere()
            && !self.cpu.follower.wants_calls;
        is_usual.then_some(frame)
    }

    /// Whether it does that, and its result goes to no global.
    #[inline(always)]
    fn can_return(&self) -> bool {
        let frame = self.returning_frame();
        frame.is_some_and(|frame| frame.result.is_none_or(|variable| variable < FIRST_GLOBAL))
    }

    #[inline(always)]
    fn return_with(&mut self, value: u16) -> Then {
        let back = self.cpu.pop_frame();
        self.move_to(back.slot);
        self.held = value;
        match back.result {
            Some(STACK) => return Then::EnterHolding,
            Some(local) => self.cpu.variables[usize::from(local)] = value,
            None => {}
        }
        Then::Enter
    }
}

/// How many times at least a loop that ends with `inc_chk` or `dec_chk` leads back, if positive.
#[inline(always)]
fn passes_left(op: Op, index: u16, limit: u16) -> i32 {
    let rise = i32::from(limit as i16) - i32::from(index as i16);
    if op == Op::IncrementCheck { rise } else { -rise }
}

/// What `inc_chk` or `dec_chk` makes of a variable, and whether that is past the limit.
#[inline(always)]
fn count(op: Op, old: u16, limit: u16) -> (u16, bool) {
    if op == Op::IncrementCheck {
        let new = old.wrapping_add(1);
        (new, new as i16 > limit as i16)
    } else {
        let new = old.wrapping_sub(1);
        (new, (new as i16) < limit as i16)
    }
}
