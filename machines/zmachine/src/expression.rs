//! What can be asked for by name: its place, its value, and how it is poked.

use std::ops::Range;

use tracedb_model::{
    ByteOrder, Error, MemoryType, Result, Signal, SignalType, Value, parse_number, split_subscript,
};

use crate::cpu::Cpu;
use crate::instruction::LOCALS_MAX;
use crate::objects::Relation;
use crate::state::{FRAMES_MAX, STACK_WORDS_MAX};
use crate::story::GLOBALS_MAX;

/// The set of labels that names objects.
pub const OBJECT_LABELS: &str = "object";
/// What versions 1 to 3 keep in their first three globals.
pub const STATUS_NAMES: [&str; 3] = ["location", "score", "moves"];

const OBJECT_PARTS: &str = ".parent, .sibling, .child, .attributes, .attribute[A] and .property[P]";

pub const FORMS: [&str; 22] = [
    "global[N]",
    "object[N].parent",
    "object[N].sibling",
    "object[N].child",
    "object[N].attributes",
    "object[N].attribute[A]",
    "object[N].property[P]",
    "object[N].property[P].bytes",
    "u8[ADDRESS]",
    "word[ADDRESS]",
    "i16[ADDRESS]",
    "textN[ADDRESS]",
    "u16le[ADDRESS]",
    "pc",
    "routine",
    "local[N]",
    "frame[N].local[N]",
    "stack[N]",
    "stack.depth",
    "stack.top",
    "calls",
    "random.state",
];

/// How the bytes of a [`Field`] are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Unsigned,
    /// An unsigned number that names an object.
    Object,
    /// An unsigned number that is best shown in hexadecimal.
    Flags,
    SignedWord,
    Bit {
        mask: u8,
    },
    Hexadecimal,
    Typed(MemoryType),
}

/// A value at a fixed address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub address: usize,
    pub bytes: usize,
    pub reading: Reading,
    /// The object that it belongs to.
    pub owner: Option<u16>,
}

/// A value that is not in the story's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    Pc,
    Routine,
    Calls,
    StackDepth,
    StackTop,
    RandomState,
    /// From 0, like the globals.
    Local(u8),
    /// A local of the routine that runs at this depth of calls.
    LocalOf(u16, u8),
    /// A value on the stack, counted from its bottom.
    Stacked(u16),
}

impl Register {
    pub const NAMED: [(&str, Self); 6] = [
        ("pc", Self::Pc),
        ("routine", Self::Routine),
        ("calls", Self::Calls),
        ("stack.depth", Self::StackDepth),
        ("stack.top", Self::StackTop),
        ("random.state", Self::RandomState),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Field(Field),
    Register(Register),
}

impl Field {
    pub fn range(&self) -> Range<usize> {
        self.address..self.address + self.bytes
    }

    /// The value, if it is a plain number: the quick way for what a run records by default.
    #[inline(always)]
    pub fn number(&self, memory: &[u8]) -> Option<i64> {
        let unsigned = || match memory[self.range()] {
            [high, low] => u16::from_be_bytes([high, low]).into(),
            ref bytes => bytes.iter().fold(0, |all, &byte| all << 8 | i64::from(byte)),
        };
        match self.reading {
            Reading::Unsigned | Reading::Object | Reading::Flags => Some(unsigned()),
            Reading::SignedWord => Some((unsigned() as i16).into()),
            Reading::Bit { .. } | Reading::Hexadecimal | Reading::Typed(_) => None,
        }
    }

    pub fn value(&self, memory: &[u8]) -> Value {
        let bytes = &memory[self.range()];
        match self.reading {
            Reading::Bit { mask } => (bytes[0] & mask != 0).into(),
            Reading::Hexadecimal => hex::encode(bytes).into(),
            Reading::Typed(ty) => ty.decode(bytes),
            _ => self.number(memory).map(Value::from).unwrap_or_default(),
        }
    }

    fn encode(&self, value: &Value, memory: &[u8]) -> Result<Vec<u8>> {
        let bytes = match (self.reading, value) {
            (Reading::Typed(ty), _) => return ty.encode(value),
            (Reading::Bit { mask }, Value::Bool(true) | Value::Int(1)) => {
                Some(vec![memory[self.address] | mask])
            }
            (Reading::Bit { mask }, Value::Bool(false) | Value::Int(0)) => {
                Some(vec![memory[self.address] & !mask])
            }
            (Reading::Bit { .. }, _) => None,
            (Reading::Hexadecimal, _) => hex::decode(value.to_string()).ok(),
            _ => fitting(value, 8 * self.bytes)
                .map(|bits| bits.to_be_bytes()[8 - self.bytes..].to_vec()),
        };
        let bytes = bytes.filter(|bytes| bytes.len() == self.bytes);
        bytes.ok_or_else(|| Error::invalid(format!("{value} does not fit")))
    }
}

/// The bits of an integer that fits, whether it is read as signed or as unsigned.
fn fitting(value: &Value, bits: usize) -> Option<u64> {
    value.as_int().filter(|int| (-(1 << (bits - 1))..1 << bits).contains(int)).map(|int| int as u64)
}

impl Place {
    /// The declaration of a signal that records this place, without its note.
    pub fn signal(&self, name: String) -> Signal {
        let unsigned = Signal::new(name, SignalType::Unsigned);
        match *self {
            Self::Register(Register::Pc | Register::Routine) => unsigned.hex(5),
            Self::Register(_) => unsigned,
            Self::Field(field) => match field.reading {
                Reading::Unsigned => unsigned,
                Reading::Object => unsigned.labels(OBJECT_LABELS),
                Reading::Flags => unsigned.hex(2 * field.bytes as u8),
                Reading::SignedWord => Signal { ty: SignalType::Signed, ..unsigned },
                Reading::Bit { .. } => Signal { ty: SignalType::Bool, ..unsigned },
                Reading::Hexadecimal => Signal { ty: SignalType::Text, ..unsigned },
                Reading::Typed(ty) => Signal { ty: ty.signal_type(), ..unsigned },
            },
        }
    }
}

impl Cpu {
    pub fn global_field(&self, index: usize, reading: Reading) -> Field {
        Field { address: self.story.global_address(index), bytes: 2, reading, owner: None }
    }

    /// The plainest name of a global.
    pub fn global_expression(&self, index: usize) -> String {
        match STATUS_NAMES.get(index) {
            Some(&name) if self.story.is_early() => name.to_owned(),
            _ => format!("global[{index}]"),
        }
    }

    /// One of [`STATUS_NAMES`].
    pub fn status_field(&self, index: usize) -> Field {
        self.global_field(index, [Reading::Object, Reading::SignedWord, Reading::Unsigned][index])
    }

    /// The field of an object that `member` names, such as `parent` or `property[18]`.
    pub fn object_field(&self, object: u16, member: &str) -> Option<Field> {
        let field =
            |address, bytes, reading| Field { address, bytes, reading, owner: Some(object) };
        let table = &self.objects;
        if let Some((_, relation)) = Relation::NAMED.iter().find(|(name, _)| *name == member) {
            let address = table.link_address(object, *relation).ok()?;
            return Some(field(address, table.link_bytes, Reading::Object));
        }
        if member == "attributes" {
            return Some(field(table.entry(object).ok()?, table.attribute_bytes, Reading::Flags));
        }
        let (kind, number, rest) = split_subscript(member)?;
        let number = u16::try_from(parse_number(number)?).ok()?;
        let is_property = (1..=table.property_max).contains(&number);
        match (kind, rest) {
            ("attribute", "") => {
                let (address, mask) = table.attribute_place(object, number).ok()?;
                Some(field(address, 1, Reading::Bit { mask }))
            }
            ("property", "" | ".bytes") if is_property => {
                let found = table.property_or_default(&self.story.bytes, object, number).ok()?;
                Some(match rest {
                    "" => field(found.address, found.length.min(2), Reading::Unsigned),
                    _ => field(found.address, found.length, Reading::Hexadecimal),
                })
            }
            _ => None,
        }
    }

    pub fn place(&self, expression: &str) -> Result<Place> {
        let text = expression.trim().to_ascii_lowercase();
        let unknown = |why: &str| Error::not_found(format!("`{expression}` is unknown: {why}"));
        if let Some((_, register)) = Register::NAMED.iter().find(|(name, _)| *name == text) {
            return Ok(Place::Register(*register));
        }
        let no_such_form = || unknown("the Z-machine has no such signal");
        let subscripted = split_subscript(&text)
            .and_then(|(name, number, rest)| Some((name, parse_number(number)?, rest)));
        let below = |number: u64, end: usize| {
            if number < end as u64 {
                Ok(number as usize)
            } else {
                Err(unknown(&format!("the numbers go from 0 to {}", end - 1)))
            }
        };
        let field = match (STATUS_NAMES.iter().position(|name| *name == text), subscripted) {
            (Some(index), _) if self.story.is_early() => self.status_field(index),
            (Some(_), _) => {
                return Err(unknown(
                    "only versions 1 to 3 have it; name its global in a symbol file",
                ));
            }
            (_, Some(("local", number, ""))) => {
                return Ok(Place::Register(Register::Local(below(number, LOCALS_MAX)? as u8)));
            }
            (_, Some(("frame", depth, member))) => {
                let local = member.strip_prefix('.').and_then(split_subscript);
                let Some(("local", number, "")) = local else { return Err(no_such_form()) };
                let index = below(parse_number(number).ok_or_else(no_such_form)?, LOCALS_MAX)?;
                return Ok(Place::Register(Register::LocalOf(
                    below(depth, FRAMES_MAX)? as u16,
                    index as u8,
                )));
            }
            (_, Some(("stack", slot, ""))) => {
                return Ok(Place::Register(
                    Register::Stacked(below(slot, STACK_WORDS_MAX)? as u16),
                ));
            }
            (_, Some(("global", number, ""))) => {
                self.global_field(below(number, GLOBALS_MAX)?, Reading::Unsigned)
            }
            (_, Some(("object", number, member))) => {
                let count = self.object_count();
                if !(1..=count.into()).contains(&number) {
                    return Err(unknown(&format!("the story has the objects 1 to {count}")));
                }
                let field =
                    member.strip_prefix('.').and_then(|it| self.object_field(number as u16, it));
                field.ok_or_else(|| unknown(&format!("an object has {OBJECT_PARTS}")))?
            }
            (_, Some((ty, address, ""))) => {
                let ty = MemoryType::parse(ty, ByteOrder::Big).ok_or_else(no_such_form)?;
                let address = address.min(u32::MAX.into()) as usize;
                Field { address, bytes: ty.size(), reading: Reading::Typed(ty), owner: None }
            }
            _ => return Err(no_such_form()),
        };
        if field.range().end > self.memory.len() {
            return Err(unknown(&format!("the story ends at {:#06x}", self.memory.len() - 1)));
        }
        Ok(Place::Field(field))
    }

    #[inline(always)]
    pub fn register(&self, register: Register) -> Option<i64> {
        Some(match register {
            Register::Pc => self.pc as i64,
            Register::Routine => self.frame().routine.into(),
            Register::Calls => self.frames.len() as i64 - 1,
            Register::StackDepth => self.own_stack().len() as i64,
            Register::StackTop => (*self.own_stack().last()?).into(),
            Register::RandomState => self.state.generator.state.into(),
            Register::Local(index) => self.variables[usize::from(index) + 1].into(),
            Register::LocalOf(depth, index) => self.local_of(depth.into(), index.into())?.into(),
            Register::Stacked(slot) => (*self.stack.get(usize::from(slot))?).into(),
        })
    }

    fn local_of(&self, depth: usize, index: usize) -> Option<u16> {
        match self.frames.get(depth..)? {
            [] => None,
            [_] => Some(self.variables[index + 1]),
            [_, called, ..] => Some(called.caller_locals[index + 1]),
        }
    }

    pub fn value_at(&self, place: Place) -> Value {
        match place {
            Place::Field(field) => field.value(&self.memory),
            Place::Register(register) => {
                self.register(register).map(Value::from).unwrap_or_default()
            }
        }
    }

    pub fn poke(&mut self, place: Place, value: &Value) -> Result<()> {
        let bits = |bits| {
            fitting(value, bits).ok_or_else(|| Error::invalid(format!("{value} does not fit")))
        };
        match place {
            Place::Field(field) if field.range().end > self.story.dynamic_bytes => {
                let last = self.story.dynamic_bytes - 1;
                return Err(Error::invalid(format!("only memory up to {last:#06x} can change")));
            }
            Place::Field(field) => {
                let bytes = field.encode(value, &self.memory)?;
                self.write_bytes(field.address, &bytes).map_err(Error::invalid)?;
            }
            Place::Register(Register::Local(index)) => {
                self.variables[usize::from(index) + 1] = bits(16)? as u16;
            }
            Place::Register(Register::StackTop) => {
                self.overwrite(0, bits(16)? as u16)
                    .map_err(|_| Error::invalid("the stack is empty"))?;
            }
            Place::Register(Register::RandomState) => self.state.generator.state = bits(32)? as u32,
            Place::Register(_) => {
                return Err(Error::invalid("it follows from the calls, and cannot be set"));
            }
        }
        Ok(())
    }
}
