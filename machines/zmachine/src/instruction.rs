//! Decodes instructions and the headers of routines (sections 4 and 5 of the Standard).

use crate::opcodes::{Action, BRANCHES, Class, Op, Opcode, RareOp, STORES, TEXT};
use crate::story::word_at;
use crate::text::string_end;

pub const OPERANDS_MAX: usize = 8;
pub const LOCALS_MAX: usize = 15;
/// Variable 0 is the stack, then come the locals, then the globals.
pub const STACK: u8 = 0;
pub const FIRST_GLOBAL: u8 = 16;

/// Variables 0 to 15. The first is always 0, which stands in for the stack.
pub type Locals = [u16; LOCALS_MAX + 1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Constant(u16),
    Variable(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Return(bool),
    Address(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// The value of the condition on which the branch is taken.
    pub when: bool,
    pub to: Destination,
}

/// What follows the operands: where the result goes, and where control goes.
#[derive(Clone, Copy, Debug)]
pub struct Tail {
    /// Its first byte: the place that a save resumes at, or the string of a `print`.
    pub address: usize,
    pub store: Option<u8>,
    pub branch: Option<Branch>,
    /// The address of the next instruction.
    pub next: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    operands: [Operand; OPERANDS_MAX],
    operand_count: usize,
    pub tail: Tail,
}

struct Reader<'a> {
    memory: &'a [u8],
    address: usize,
}

impl Reader<'_> {
    fn byte(&mut self) -> Option<u8> {
        let byte = *self.memory.get(self.address)?;
        self.address += 1;
        Some(byte)
    }

    fn word(&mut self) -> Option<u16> {
        self.address += 2;
        word_at(self.memory, self.address - 2)
    }

    fn branch(&mut self) -> Option<Branch> {
        let first = self.byte()?;
        let offset = if first & 0x40 != 0 {
            i16::from(first & 0x3F)
        } else {
            i16::from_be_bytes([first, self.byte()?]) << 2 >> 2
        };
        let to = match offset {
            0 | 1 => Destination::Return(offset == 1),
            _ => Destination::Address(offset_from(self.address, offset)),
        };
        Some(Branch { when: first & 0x80 != 0, to })
    }
}

/// Where a jump of `offset` leads from the instruction before `next`. A place before the story
/// becomes one far beyond it.
pub fn offset_from(next: usize, offset: i16) -> usize {
    (next as u32).wrapping_add_signed(i32::from(offset) - 2) as usize
}

impl Tail {
    /// Reads the parts that `has` asks for.
    pub fn decode(memory: &[u8], address: usize, has: impl Fn(u8) -> bool) -> Option<Self> {
        let mut reader = Reader { memory, address };
        let store = if has(STORES) { Some(reader.byte()?) } else { None };
        let branch = if has(BRANCHES) { Some(reader.branch()?) } else { None };
        let next = if has(TEXT) { string_end(memory, address)? } else { reader.address };
        Some(Self { address, store, branch, next })
    }
}

impl Instruction {
    /// Bytes that are no instruction decode as one that faults.
    pub fn decode(memory: &[u8], version: u8, address: usize) -> Self {
        Self::decode_legal(memory, version, address).unwrap_or(Self {
            opcode: Opcode::ILLEGAL,
            operands: [Operand::Constant(0); OPERANDS_MAX],
            operand_count: 0,
            tail: Tail { address, store: None, branch: None, next: address },
        })
    }

    pub fn decode_legal(memory: &[u8], version: u8, address: usize) -> Option<Self> {
        const LARGE: u16 = 0;
        const SMALL: u16 = 1;
        const OMITTED: u16 = 3;
        let mut reader = Reader { memory, address };
        let first = reader.byte()?;
        let (class, number) = match first {
            0xBE if version >= 5 => (Class::Extended, reader.byte()?),
            0x00..=0x7F | 0xC0..=0xDF => (Class::Two, first & 0x1F),
            0x80..=0xAF => (Class::One, first & 0x0F),
            0xB0..=0xBF => (Class::Zero, first & 0x0F),
            0xE0..=0xFF => (Class::Variable, first & 0x1F),
        };
        let opcode = Opcode::find(version, class, number)?;
        // Two bits for each operand, from the top.
        let mut kinds = match (first, class) {
            (0x00..=0x7F, _) => {
                let kind = |bit: u8| SMALL + u16::from(first >> bit & 1);
                kind(6) << 14 | kind(5) << 12 | 0x0FFF
            }
            (_, Class::Zero | Class::One) => u16::from(first >> 4 & 3) << 14 | 0x3FFF,
            _ if opcode.action == Action::Rare(RareOp::LongCall) => reader.word()?,
            _ => u16::from_be_bytes([reader.byte()?, 0xFF]),
        };
        let mut operands = [Operand::Constant(0); OPERANDS_MAX];
        let mut operand_count = 0;
        while kinds >> 14 != OMITTED {
            operands[operand_count] = match kinds >> 14 {
                LARGE => Operand::Constant(reader.word()?),
                SMALL => Operand::Constant(reader.byte()?.into()),
                _ => Operand::Variable(reader.byte()?),
            };
            operand_count += 1;
            kinds = kinds << 2 | OMITTED;
        }
        let tail = Tail::decode(memory, reader.address, |part| opcode.has(part))?;
        Some(Self { opcode, operands, operand_count, tail })
    }

    pub fn operands(&self) -> &[Operand] {
        &self.operands[..self.operand_count]
    }

    /// The first operand, if it is a constant.
    pub fn constant(&self) -> Option<u16> {
        match self.operands().first()? {
            Operand::Constant(constant) => Some(*constant),
            Operand::Variable(_) => None,
        }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.opcode.action, Action::Common(Op::Call) | Action::Rare(RareOp::LongCall))
    }

    /// Where its branch or jump leads, if that is known before it runs.
    pub fn destination(&self) -> Option<Destination> {
        if self.opcode.action != Action::Common(Op::JumpBy) {
            return self.tail.branch.map(|branch| branch.to);
        }
        Some(Destination::Address(offset_from(self.tail.next, self.constant()? as i16)))
    }
}

/// What comes before a routine's code.
#[derive(Clone, Copy, Debug)]
pub struct RoutineHeader {
    pub address: u32,
    pub first_instruction: u32,
    pub local_count: u8,
    pub initial_locals: Locals,
}

impl RoutineHeader {
    pub fn decode(memory: &[u8], version: u8, address: usize) -> Option<Self> {
        let mut reader = Reader { memory, address };
        let local_count = reader.byte()?;
        let mut initial_locals = Locals::default();
        let used = initial_locals.get_mut(1..=usize::from(local_count))?;
        if version <= 4 {
            for local in used {
                *local = reader.word()?;
            }
        }
        let address = address as u32;
        let first_instruction = reader.address as u32;
        Some(Self { address, first_instruction, local_count, initial_locals })
    }
}
