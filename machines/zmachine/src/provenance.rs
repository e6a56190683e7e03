//! Where the next instruction takes the values that it stores.

use tracedb_model::{Address, Assignment, Holder, Provenance};

use crate::cpu::Cpu;
use crate::expression::{Field, Place, Reading, Register};
use crate::instruction::{Destination, FIRST_GLOBAL, Instruction, LOCALS_MAX, Operand, STACK};
use crate::objects::Relation;
use crate::opcodes::{Action, Op, RareOp};

/// The next instruction, with what it will find.
struct Next<'a> {
    cpu: &'a Cpu,
    instruction: Instruction,
    /// Those that it lacks are 0.
    values: [u16; 4],
    /// The number of its frame.
    depth: usize,
    /// The stack's height once it has its operands.
    height: usize,
}

fn bytes_at(address: usize, bytes: usize) -> Place {
    Place::Field(Field { address, bytes, reading: Reading::Unsigned, owner: None })
}

fn overlap(one: Place, other: Place) -> bool {
    match (one, other) {
        (Place::Field(one), Place::Field(other)) => {
            one.address < other.range().end && other.address < one.range().end
        }
        _ => one == other,
    }
}

impl Cpu {
    /// A local or the stack's top belongs to the routine that runs now.
    pub fn holder(&self, expression: &str) -> Holder {
        let mut holder = Holder { expression: expression.to_owned(), addresses: None };
        match self.place(expression) {
            Ok(Place::Register(Register::Local(index))) => {
                holder.expression = format!("frame[{}].local[{index}]", self.frames.len() - 1);
            }
            Ok(Place::Register(Register::StackTop)) if !self.own_stack().is_empty() => {
                holder.expression = format!("stack[{}]", self.stack.len() - 1);
            }
            // A write to an attribute's byte may be for another attribute.
            Ok(Place::Field(field)) if !matches!(field.reading, Reading::Bit { .. }) => {
                let range = field.range();
                holder.addresses = Some(Address(range.start as u64)..Address(range.end as u64));
            }
            _ => {}
        }
        holder
    }

    pub fn assignment_of(&self, holder: &str) -> Assignment {
        let doubtful = |provenance| Assignment { is_certain: false, provenance };
        let Ok(holder) = self.place(holder) else {
            return doubtful(Provenance::Calculation(Vec::new()));
        };
        if self.state.files.dialog.is_some() {
            return doubtful(Provenance::Input("a saved file"));
        }
        let next = Next::of(self);
        match next.stores(holder).into_iter().find(|(place, _)| overlap(*place, holder)) {
            Some((_, provenance)) => Assignment { is_certain: true, provenance },
            None => doubtful(next.otherwise()),
        }
    }
}

impl<'a> Next<'a> {
    fn of(cpu: &'a Cpu) -> Self {
        let instruction = Instruction::decode(&cpu.memory, cpu.story.version, cpu.pc);
        let given = cpu.operand_values(&instruction);
        let mut next = Self {
            cpu,
            instruction,
            values: std::array::from_fn(|index| given.get(index).copied().unwrap_or(0)),
            depth: cpu.frames.len() - 1,
            height: 0,
        };
        next.height = next.height_after(given.len());
        next
    }

    /// The stack's height once so many operands have been fetched.
    fn height_after(&self, operands: usize) -> usize {
        let fetched = self.instruction.operands().iter().take(operands);
        self.cpu
            .stack
            .len()
            .saturating_sub(fetched.filter(|it| **it == Operand::Variable(STACK)).count())
    }

    /// `slot` is where the stack is meant.
    fn place(&self, variable: u8, depth: usize, slot: usize) -> Place {
        match variable {
            STACK => Place::Register(Register::Stacked(slot as u16)),
            1..FIRST_GLOBAL => Place::Register(Register::LocalOf(depth as u16, variable - 1)),
            _ => bytes_at(self.cpu.story.global_address((variable - FIRST_GLOBAL).into()), 2),
        }
    }

    /// A variable of this routine, whose stack has this height.
    fn expression(&self, variable: u8, height: usize) -> String {
        match variable {
            STACK => format!("stack[{}]", height.saturating_sub(1)),
            1..FIRST_GLOBAL => format!("frame[{}].local[{}]", self.depth, variable - 1),
            _ => self.cpu.global_expression((variable - FIRST_GLOBAL).into()),
        }
    }

    fn operand_expression(&self, index: usize) -> Option<String> {
        match *self.instruction.operands().get(index)? {
            Operand::Variable(variable) => {
                Some(self.expression(variable, self.height_after(index)))
            }
            Operand::Constant(_) => None,
        }
    }

    fn operand(&self, index: usize) -> Provenance {
        self.operand_expression(index).map_or(Provenance::Constant, Provenance::Copy)
    }

    fn calculation(&self) -> Provenance {
        let count = self.instruction.operands().len();
        Provenance::Calculation(
            (0..count).filter_map(|index| self.operand_expression(index)).collect(),
        )
    }

    fn copy_of(&self, expression: String) -> Provenance {
        if self.cpu.place(&expression).is_ok() {
            Provenance::Copy(expression)
        } else {
            self.calculation()
        }
    }

    /// For whatever it changes that [`Next::stores`] does not list.
    fn otherwise(&self) -> Provenance {
        match self.instruction.opcode.action {
            Action::Rare(RareOp::Read | RareOp::ReadCharacter) => Provenance::Input("the player"),
            Action::Rare(RareOp::RestoreUndo) => Provenance::Input("the state that undo kept"),
            Action::Rare(RareOp::Restart) => Provenance::Constant,
            _ => self.calculation(),
        }
    }

    /// The places that it is sure to write. Of a table, that is only the part in `holder`.
    fn stores(&self, holder: Place) -> Vec<(Place, Provenance)> {
        let mut stores = match self.instruction.opcode.action {
            _ if self.instruction.is_call() && self.values[0] != 0 => return self.arguments(),
            Action::Common(op) => self.common_stores(op, holder),
            Action::Rare(RareOp::CopyTable) => Vec::from_iter(self.copied_part(holder)),
            Action::Rare(RareOp::Throw) => {
                let frame = usize::from(self.values[1])
                    - usize::from(self.cpu.story.version == 6 && self.values[1] > 0);
                return Vec::from_iter(self.returned(frame, self.operand(0)));
            }
            Action::Rare(_) => Vec::new(),
        };
        if let Some(variable) = self.instruction.tail.store {
            stores.push((self.place(variable, self.depth, self.height), self.result()));
        }
        if let Some(branch) = self.instruction.tail.branch
            && matches!(branch.to, Destination::Return(_))
            && self.condition() == Some(branch.when)
        {
            stores.extend(self.returned(self.depth, Provenance::Constant));
        }
        stores
    }

    fn arguments(&self) -> Vec<(Place, Provenance)> {
        let local =
            |index: usize| Place::Register(Register::LocalOf(self.depth as u16 + 1, index as u8));
        (0..LOCALS_MAX).map(|index| (local(index), self.operand(index + 1))).collect()
    }

    /// Where a return from this frame leaves its value.
    fn returned(&self, depth: usize, value: Provenance) -> Option<(Place, Provenance)> {
        let frame = self.cpu.frames.get(depth)?;
        Some((self.place(frame.result?, depth.checked_sub(1)?, frame.stack_base.into()), value))
    }

    /// What it gives to the variable that takes its result.
    fn result(&self) -> Provenance {
        let [a, b, ..] = self.values;
        let Action::Common(op) = self.instruction.opcode.action else { return self.otherwise() };
        match op {
            Op::Call => Provenance::Constant,
            Op::Random => Provenance::Input("the interpreter's random numbers"),
            Op::Load => Provenance::Copy(self.expression(a as u8, self.height)),
            Op::LoadWord => {
                self.copy_of(format!("word[{:#06x}]", a.wrapping_add(b.wrapping_mul(2))))
            }
            Op::LoadByte => self.copy_of(format!("u8[{:#06x}]", a.wrapping_add(b))),
            Op::GetProperty => self.property(a, b).map_or_else(
                || self.calculation(),
                |field| {
                    let ty = if field.bytes == 1 { "u8" } else { "word" };
                    let named = format!("object[{a}].property[{b}]");
                    let is_same =
                        self.cpu.place(&named).is_ok_and(|it| overlap(it, Place::Field(field)));
                    self.copy_of(if is_same {
                        named
                    } else {
                        format!("{ty}[{:#06x}]", field.address)
                    })
                },
            ),
            Op::GetParent => self.copy_of(format!("object[{a}].parent")),
            Op::GetSibling => self.copy_of(format!("object[{a}].sibling")),
            Op::GetChild => self.copy_of(format!("object[{a}].child")),
            _ => self.calculation(),
        }
    }

    fn property(&self, object: u16, number: u16) -> Option<Field> {
        let found = self.cpu.objects.property_or_default(&self.cpu.memory, object, number).ok()?;
        let bytes = found.length.min(2);
        Some(Field { address: found.address, bytes, reading: Reading::Unsigned, owner: None })
    }

    /// All but its result.
    fn common_stores(&self, op: Op, holder: Place) -> Vec<(Place, Provenance)> {
        let [a, b, ..] = self.values;
        let named = |slot: usize| self.place(a as u8, self.depth, slot);
        let top = self.height.saturating_sub(1);
        let parent = || self.cpu.object_field(a, "parent").map(Place::Field);
        let store = match op {
            Op::Return if self.instruction.opcode.name == "ret_popped" => {
                self.returned(self.depth, Provenance::Copy(self.expression(STACK, self.height)))
            }
            Op::Return | Op::PrintReturn => self.returned(self.depth, self.operand(0)),
            Op::Move => Some((self.place(STACK, self.depth, self.height), self.operand(0))),
            Op::Store => Some((named(top), self.operand(1))),
            Op::Pull => Some((
                named(top.saturating_sub(1)),
                Provenance::Copy(self.expression(STACK, self.height)),
            )),
            Op::Increment | Op::Decrement | Op::IncrementCheck | Op::DecrementCheck => Some((
                named(top),
                Provenance::Calculation(vec![self.expression(a as u8, self.height)]),
            )),
            Op::StoreWord => {
                Some((bytes_at(a.wrapping_add(b.wrapping_mul(2)).into(), 2), self.operand(2)))
            }
            Op::StoreByte => Some((bytes_at(a.wrapping_add(b).into(), 1), self.operand(2))),
            Op::PutProperty => {
                self.property(a, b).map(|field| (Place::Field(field), self.operand(2)))
            }
            Op::InsertObject => parent().map(|place| (place, self.operand(1))),
            Op::RemoveObject => parent().map(|place| (place, Provenance::Constant)),
            Op::SetAttribute | Op::ClearAttribute => {
                let attribute =
                    self.cpu.object_field(a, &format!("attribute[{b}]")).map(Place::Field);
                attribute
                    .filter(|&place| place == holder)
                    .map(|place| (place, Provenance::Constant))
            }
            _ => None,
        };
        Vec::from_iter(store)
    }

    fn copied_part(&self, holder: Place) -> Option<(Place, Provenance)> {
        let Place::Field(field) = holder else { return None };
        let [from, to, size, _] = self.values.map(usize::from);
        let count = usize::from((size as i16).unsigned_abs());
        if to == 0 {
            return Some((bytes_at(from, count), Provenance::Constant));
        }
        let first = field.address.max(to);
        let ty = if field.range().end.min(to + count) >= first + 2 { "word" } else { "u8" };
        Some((bytes_at(to, count), self.copy_of(format!("{ty}[{:#06x}]", from + first - to))))
    }

    /// What its branch tests, if that can be told beforehand.
    fn condition(&self) -> Option<bool> {
        let Action::Common(op) = self.instruction.opcode.action else { return None };
        let Cpu { objects, memory, .. } = self.cpu;
        let [a, b, ..] = self.values;
        let count = self.instruction.operands().len().clamp(1, self.values.len());
        let variable = || self.cpu.peek(a as u8).ok().map(|value| value as i16);
        Some(match op {
            Op::Equal => a == b,
            Op::EqualAny => self.values[1..count].contains(&a),
            Op::Less => (a as i16) < b as i16,
            Op::Greater => a as i16 > b as i16,
            Op::IncrementCheck => variable()?.wrapping_add(1) > b as i16,
            Op::DecrementCheck => variable()?.wrapping_sub(1) < b as i16,
            Op::TestBits => a & b == b,
            Op::TestAttribute => objects.has_attribute(memory, a, b).ok()?,
            Op::IsChildOf => objects.link(memory, a, Relation::Parent).ok()? == b,
            Op::GetSibling => objects.link(memory, a, Relation::Sibling).ok()? != 0,
            Op::GetChild => objects.link(memory, a, Relation::Child).ok()? != 0,
            Op::CheckArgumentCount => a <= self.cpu.frame().argument_count.into(),
            _ => return None,
        })
    }
}
