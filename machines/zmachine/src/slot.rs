//! An instruction in the form that the inner loop runs.
//!
//! No operation asks what kind its operands are. Those from the stack are fetched by a slot of
//! their own, which comes first and puts them in spare variables.

use crate::following::Lines;
use crate::instruction::{Destination, FIRST_GLOBAL, Instruction, Operand, STACK};
use crate::opcodes::{Action, Op};
use crate::text::NEWLINE;

/// An index into the cache. Below `FIRST_CACHED` it names no lasting place.
pub type SlotId = u32;
pub const UNLINKED: SlotId = 0;
/// Targets of branches that return.
pub const RETURN_FALSE: SlotId = 1;
pub const RETURN_TRUE: SlotId = 2;
/// The slots before it take an instruction that is not cached, with its pops and its link.
pub const FIRST_CACHED: SlotId = 3;

/// The spare variable that takes an instruction's first operand from the stack. Others follow.
pub const FIRST_POPPED: usize = 256;
/// The story's variables and the spare ones, as a power of two that needs no check of bounds.
pub const VARIABLES: usize = 512;

/// An operand is `variables[variable] | constant`, where variable 0 always holds 0.
#[derive(Clone, Copy, Default)]
pub struct Source {
    pub constant: u16,
    pub variable: u16,
}

/// Where a result goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keeping {
    Local,
    /// On the stack, from which the next instruction takes it at once.
    ForNext,
    Elsewhere,
}

#[derive(Clone, Copy)]
#[repr(align(32))]
pub struct Slot {
    pub op: Op,
    pub source_count: u8,
    /// The variable that takes the result.
    pub store: u8,
    pub keeping: Keeping,
    /// The condition on which a branch is taken; for a call, whether its result is stored.
    pub flag: bool,
    pub sources: [Source; 4],
    pub address: u32,
    /// The place of `address` among [`Lines`].
    pub line: u16,
    pub target: SlotId,
}

impl Slot {
    pub fn bare(op: Op, address: usize) -> Self {
        Self {
            op,
            source_count: 0,
            store: STACK,
            keeping: Keeping::Elsewhere,
            flag: true,
            sources: [Source::default(); 4],
            address: address as u32,
            line: Lines::line_of(address),
            target: UNLINKED,
        }
    }

    /// The slot that pops the instruction's operands if it needs one, and its own slot.
    pub fn pair(instruction: &Instruction, address: usize) -> (Option<Self>, Self) {
        let Action::Common(op) = instruction.opcode.action else {
            return (None, Self::bare(Op::Rare, address));
        };
        let mut slot = Self::bare(op, address);
        let operands = match instruction.opcode.name {
            "rtrue" => &[Operand::Constant(1)],
            "ret_popped" | "pop" => &[Operand::Variable(STACK)],
            "new_line" => &[Operand::Constant(NEWLINE as u16)],
            _ => instruction.operands(),
        };
        let pops = slot.set_sources(operands);
        slot.store = instruction.tail.store.unwrap_or(STACK);
        slot.flag = match op {
            Op::Call => instruction.tail.store.is_some(),
            _ => instruction.tail.branch.is_none_or(|branch| branch.when),
        };
        if let Some(Destination::Return(value)) = instruction.destination() {
            slot.target = if value { RETURN_TRUE } else { RETURN_FALSE };
        }
        slot.simplify(operands);
        if (1..FIRST_GLOBAL).contains(&slot.store) {
            slot.keeping = Keeping::Local;
        }
        let popping = Self::bare(if pops == 1 { Op::PopOne } else { Op::PopMany }, address);
        ((pops > 0).then_some(Self { source_count: pops, ..popping }), slot)
    }

    /// Gives how many come from the stack. An operand beyond those that it takes stays there.
    fn set_sources(&mut self, operands: &[Operand]) -> u8 {
        let taken = match self.op {
            Op::EqualAny | Op::Call | Op::Nothing => 4,
            Op::StoreWord | Op::StoreByte | Op::PutProperty => 3,
            _ => 2,
        };
        let mut pops = 0;
        for (source, &operand) in self.sources[..taken].iter_mut().zip(operands) {
            match operand {
                Operand::Constant(constant) => source.constant = constant,
                Operand::Variable(STACK) => {
                    source.variable = FIRST_POPPED as u16 + u16::from(pops);
                    pops += 1;
                }
                Operand::Variable(variable) => source.variable = variable.into(),
            }
        }
        self.source_count = operands.len() as u8;
        pops
    }

    /// Chooses an operation that does the same with less work.
    fn simplify(&mut self, operands: &[Operand]) {
        match (self.op, operands) {
            (Op::Equal, [Operand::Variable(_)])
            | (Op::EqualAny, [Operand::Variable(_), Operand::Constant(_)]) => {
                self.op = Op::EqualConstant;
            }
            (Op::EqualAny, [_, _]) => self.op = Op::Equal,
            (Op::JumpBy, [Operand::Constant(_)]) => self.op = Op::Jump,
            (Op::Store, &[Operand::Constant(variable @ 1..=255), _]) => {
                self.op = Op::Move;
                self.store = variable as u8;
                self.sources[0] = self.sources[1];
            }
            (Op::Increment | Op::Decrement, &[Operand::Constant(variable @ 1..=255)]) => {
                self.op = if self.op == Op::Increment { Op::Add } else { Op::Subtract };
                self.store = variable as u8;
                self.sources[0] = Source { constant: 0, variable };
                self.sources[1] = Source { constant: 1, variable: 0 };
            }
            _ => {}
        }
    }
}
