//! Where the next step takes the bytes that it writes to a register or to memory.

use std::ops::Range;

use iced_x86::{
    Instruction, InstructionInfoFactory, MemorySize, Mnemonic, OpAccess, OpKind, Register as Named,
};
use tracedb_model::{Address, Assignment, Holder, Provenance};

use super::explain::{Next, decode};
use super::expression::{Dependence, Expression};
use super::operand::{Operand, form_of};
use super::registers::{Part, main_names};
use crate::cpu::{AX, BP, BX, CX, DF, DS, DX, ES, FS, GS, REGISTERS, Register, SP, SS, Site};
use crate::pc::Pc;

/// Registers have four bytes each from here on, past every place in memory.
const FIRST_REGISTER: u64 = 1 << 40;
/// A 386 takes a step for each so many elements of a string.
const ELEMENTS_MAX: u32 = 1 << 16;

/// Some bytes of a register, or of memory.
#[derive(Clone, Copy)]
enum Location {
    Register { number: u32, first: u32, count: u32 },
    Memory { site: Site, count: u32 },
}

/// What an instruction puts somewhere without working it out.
struct Move {
    to: Location,
    /// None for a constant. If it is shorter, it is repeated or widened.
    from: Option<Location>,
}

impl Location {
    fn whole(register: Register, count: u32) -> Self {
        Self::Register { number: register as u32, first: 0, count }
    }

    fn of_named(register: Named) -> Option<Self> {
        let number = register.number() as u32;
        Some(match register {
            _ if register.is_gpr8() => {
                Self::Register { number: number % 4, first: number / 4, count: 1 }
            }
            _ if register.is_gpr() => {
                Self::Register { number, first: 0, count: register.size() as u32 }
            }
            _ if register.is_segment_register() => {
                Self::Register { number: ES as u32 + number, first: 0, count: 2 }
            }
            _ => return None,
        })
    }

    fn of_operand(pc: &Pc, instruction: &Instruction, index: u32) -> Option<Self> {
        if instruction.op_kind(index) == OpKind::Register {
            return Self::of_named(instruction.op_register(index));
        }
        let (site, count) = Operand::of(pc, instruction, index)?.memory?;
        Some(Self::Memory { site, count })
    }

    fn count(self) -> u32 {
        let (Self::Register { count, .. } | Self::Memory { count, .. }) = self;
        count
    }

    fn part(self, offset: u32, count: u32) -> Self {
        match self {
            Self::Register { number, first, .. } => {
                Self::Register { number, first: first + offset, count }
            }
            Self::Memory { site, .. } => Self::Memory { site: site.plus(offset), count },
        }
    }

    /// A number that tells one of its bytes from all others.
    fn byte(self, pc: &Pc, offset: u32) -> Option<u64> {
        match self {
            Self::Register { number, first, .. } => {
                Some(FIRST_REGISTER + u64::from(4 * number + first + offset))
            }
            Self::Memory { site, .. } => {
                pc.cpu.place_of(&pc.memory, site.plus(offset)).map(u64::from)
            }
        }
    }

    /// The offsets of those of its bytes that are among `bytes`.
    fn overlap(self, pc: &Pc, bytes: &Range<u64>) -> Option<Range<u32>> {
        if matches!(self, Self::Memory { .. }) && bytes.start >= FIRST_REGISTER {
            return None;
        }
        let is_among =
            |offset: &u32| self.byte(pc, *offset).is_some_and(|byte| bytes.contains(&byte));
        let first = (0..self.count()).find(is_among)?;
        Some(first..first + (first..self.count()).take_while(is_among).count() as u32)
    }

    /// Bytes of a register that have no name are named by the whole of it.
    fn expression(self, pc: &Pc) -> String {
        match self {
            Self::Memory { site, count } => Operand::in_memory(pc, site, count).expression,
            Self::Register { number, first, count } => {
                let word = REGISTERS.get(number as usize).map(|(name, _)| *name);
                match (word, first, count) {
                    (Some(word), 0 | 1, 1) if number < 4 => {
                        format!("{}{}", &word[..1], ["L", "H"][first as usize])
                    }
                    (Some(word), ..) if first + count <= 2 => word.to_owned(),
                    _ => main_names(pc.is_386())[number as usize].to_owned(),
                }
            }
        }
    }
}

/// A place that is computed, or lies behind page tables, is named by where it is now.
pub(crate) fn holder(pc: &Pc, text: &str, expression: &Expression) -> Holder {
    let in_memory = || {
        let (form, count, place) = match expression {
            Expression::Memory(ty, place) => (ty.to_string(), ty.size(), place),
            Expression::Bytes(count, place) => (format!("bytes{count}"), *count, place),
            _ => return None,
        };
        let address = place.address(pc)?;
        let (places, _) = pc.places_of(&(address..address + count as u64));
        let start = u64::from(places.first()?.start);
        let end = start + count as u64;
        (u64::from(places.last()?.end) == end).then(|| Holder {
            expression: format!("{form}[{start:#x}]"),
            addresses: Some(Address(start)..Address(end)),
        })
    };
    in_memory().unwrap_or_else(|| Holder { expression: text.to_owned(), addresses: None })
}

/// The bytes of a holder, numbered as by [`Location::byte`].
fn bytes_of(pc: &Pc, holder: &Expression) -> Option<Range<u64>> {
    let register = match (holder, holder.dependence()) {
        (_, Dependence::Memory(addresses)) => return Some(addresses),
        (&Expression::Processor(Part::Word(register)), _) => Location::whole(register, 2),
        (&Expression::Processor(Part::Wide(register)), _) => Location::whole(register, 4),
        (&Expression::Processor(Part::Half(register, is_high)), _) => {
            Location::whole(register, 2).part(is_high.into(), 1)
        }
        _ => return None,
    };
    let first = register.byte(pc, 0)?;
    Some(first..first + u64::from(register.count()))
}

pub(crate) fn assignment(pc: &Pc, holder: &Expression) -> Assignment {
    let bytes = bytes_of(pc, holder);
    let doubtful = |provenance| Assignment { is_certain: false, provenance };
    match Next::of(pc) {
        Next::Service(number) => by_service(pc, number, bytes.as_ref()),
        Next::Interrupt(_) => doubtful(Provenance::Calculation(Vec::new())),
        Next::Idle => doubtful(FROM_OUTSIDE),
        Next::Instruction => {
            let instruction = decode(pc, pc.cpu.site());
            let Some(bytes) = bytes else { return doubtful(calculation(pc, &instruction)) };
            match by_instruction(pc, &instruction, &bytes) {
                Some(provenance) => Assignment { is_certain: true, provenance },
                None => doubtful(FROM_OUTSIDE),
            }
        }
    }
}

/// What changes a value that the processor leaves alone.
const FROM_OUTSIDE: Provenance = Provenance::Input("the script or a device");

fn by_service(pc: &Pc, number: u16, bytes: Option<&Range<u64>>) -> Assignment {
    let word = |register| Location::whole(register, 2);
    let (source, results) = match (number, pc.cpu.high(AX)) {
        (0x16, 0x00 | 0x10) => ("the keyboard", vec![word(AX)]),
        (0x21, 0x01 | 0x07 | 0x08) => ("the keyboard", vec![Location::whole(AX, 1)]),
        (0x09 | 0x16, _) | (0x21, 0x06 | 0x0A..=0x0C) => ("the keyboard", Vec::new()),
        (0x21, 0x3F) if pc.cpu[BX] == 0 => ("the keyboard", Vec::new()),
        (0x21, 0x14 | 0x21 | 0x27 | 0x3F | 0x4B) => ("a file", Vec::new()),
        (0x33, 0) if pc.cpu.low(AX) == 3 => ("the mouse", [BX, CX, DX].map(word).into()),
        (0x33 | 0x74, _) => ("the mouse", Vec::new()),
        (0x1A, 0x00 | 0x02 | 0x04) | (0x21, 0x2A | 0x2C) => {
            ("the clock", [CX, DX].map(word).into())
        }
        (0x08 | 0x1A, _) => ("the clock", Vec::new()),
        _ => ("DOS or the BIOS", Vec::new()),
    };
    let is_certain =
        bytes.is_some_and(|bytes| results.iter().any(|it| it.overlap(pc, bytes).is_some()));
    Assignment { is_certain, provenance: Provenance::Input(source) }
}

/// None if it does not write those bytes.
fn by_instruction(pc: &Pc, instruction: &Instruction, bytes: &Range<u64>) -> Option<Provenance> {
    use Mnemonic::*;
    for one in moves(pc, instruction).unwrap_or_default() {
        if let Some(offsets) = one.to.overlap(pc, bytes) {
            return Some(by_move(pc, instruction, &one, offsets, bytes));
        }
    }
    let is_write = |access| {
        !matches!(
            access,
            OpAccess::None | OpAccess::NoMemAccess | OpAccess::Read | OpAccess::CondRead
        )
    };
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(instruction);
    let writes = if bytes.start < FIRST_REGISTER {
        // An interrupt's pushes are not listed.
        matches!(instruction.mnemonic(), Int | Int3 | Into)
            || info.used_memory().iter().any(|used| is_write(used.access()))
    } else {
        let written = info.used_registers().iter().filter(|used| is_write(used.access()));
        written
            .filter_map(|used| Location::of_named(used.register()))
            .any(|it| it.overlap(pc, bytes).is_some())
    };
    match instruction.mnemonic() {
        _ if !writes => None,
        // They only set the flags.
        Or | And if has_one_register_twice(instruction) => None,
        In | Insb | Insw | Insd => Some(Provenance::Input("a port")),
        _ => Some(calculation(pc, instruction)),
    }
}

fn by_move(
    pc: &Pc,
    instruction: &Instruction,
    one: &Move,
    offsets: Range<u32>,
    bytes: &Range<u64>,
) -> Provenance {
    let Some(from) = one.from else {
        // A constant that only widens a value, as in MOV AH,0, is not where that value is from.
        let first = one.to.byte(pc, offsets.start).unwrap_or(bytes.start);
        let end = first + offsets.len() as u64;
        let rest = if bytes.start < first { bytes.start..first } else { end..bytes.end };
        return name_of_rest(pc, &rest).map_or(Provenance::Constant, Provenance::Copy);
    };
    let offsets = first_copied(pc, instruction, one.to, from, offsets);
    let is_filled =
        matches!(instruction.mnemonic(), Mnemonic::Stosb | Mnemonic::Stosw | Mnemonic::Stosd);
    let offset = if is_filled { offsets.start % from.count() } else { offsets.start };
    match from.count().saturating_sub(offset).min(offsets.len() as u32) {
        0 if instruction.mnemonic() == Mnemonic::Movzx => Provenance::Constant,
        0 => Provenance::Calculation(vec![from.expression(pc)]),
        count => Provenance::Copy(from.part(offset, count).expression(pc)),
    }
}

/// The offsets in `from` of the bytes that end up at `offsets` in `to`. A REP MOVS that runs on into
/// its own target, as a decompressor's does, repeats the bytes that lie between the two.
fn first_copied(
    pc: &Pc,
    instruction: &Instruction,
    to: Location,
    from: Location,
    offsets: Range<u32>,
) -> Range<u32> {
    let Location::Memory { site: target, count } = to else { return offsets };
    let Location::Memory { site: source, .. } = from else { return offsets };
    let is_backwards = pc.cpu.flags.controls(DF);
    let ahead = target.linear.wrapping_sub(source.linear);
    let period = if is_backwards { ahead.wrapping_neg() } else { ahead };
    let element_bytes = instruction.memory_size().size().max(1) as u32;
    if !(element_bytes..count).contains(&period) {
        return offsets;
    }
    let length = offsets.len() as u32;
    if is_backwards {
        let start = offsets.start + (count - 1 - offsets.start) / period * period;
        start..count.min(start + length)
    } else {
        let start = offsets.start % period;
        start..period.min(start + length)
    }
}

fn name_of_rest(pc: &Pc, bytes: &Range<u64>) -> Option<String> {
    let count = bytes.end.checked_sub(bytes.start).filter(|&count| count > 0)? as u32;
    let Some(place) = bytes.start.checked_sub(FIRST_REGISTER) else {
        return Some(format!("{}[{:#x}]", form_of(count), bytes.start));
    };
    let number = place as u32 / 4;
    let first = place as u32 % 4;
    let has_name = (first, count) == (0, 2) || first < 2 && count == 1 && number < 4;
    has_name.then(|| Location::Register { number, first, count }.expression(pc))
}

fn has_one_register_twice(instruction: &Instruction) -> bool {
    let are_registers = [0, 1].map(|index| instruction.op_kind(index)) == [OpKind::Register; 2];
    are_registers && instruction.op0_register() == instruction.op1_register()
}

/// What reads an operand as the instruction does.
fn operand_expression(pc: &Pc, instruction: &Instruction, index: u32) -> Option<String> {
    let location = Location::of_operand(pc, instruction, index)?;
    let expression = location.expression(pc);
    let Location::Memory { count, .. } = location else { return Some(expression) };
    let form = match instruction.memory_size() {
        MemorySize::Float32 => "f32".to_owned(),
        MemorySize::Float64 => "f64".to_owned(),
        other if other.size() > 4 => form_of(other.size() as u32),
        _ => return Some(expression),
    };
    Some(expression.replacen(&form_of(count), &form, 1))
}

fn calculation(pc: &Pc, instruction: &Instruction) -> Provenance {
    let is_read =
        |access| matches!(access, OpAccess::Read | OpAccess::ReadWrite | OpAccess::CondRead);
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(instruction);
    let named = (0..instruction.op_count()).filter(|&index| is_read(info.op_access(index)));
    let mut operands: Vec<String> =
        named.filter_map(|index| operand_expression(pc, instruction, index)).collect();
    let only_addresses = |register: Named| {
        instruction.mnemonic() != Mnemonic::Lea
            && [instruction.memory_base(), instruction.memory_index()].contains(&register)
    };
    for used in info.used_registers() {
        let name = format!("{:?}", used.register());
        if is_read(used.access())
            && (used.register().is_gpr() || used.register().is_st())
            && !only_addresses(used.register())
            && !operands.contains(&name)
        {
            operands.push(name);
        }
    }
    Provenance::Calculation(operands)
}

/// None if it has an operand that is neither a plain register, memory nor a constant.
fn moves(pc: &Pc, instruction: &Instruction) -> Option<Vec<Move>> {
    use Mnemonic::*;
    let operand = |index| Location::of_operand(pc, instruction, index);
    let copy = |to, from| Move { to, from: Some(from) };
    let constant = |to| Move { to, from: None };
    let from_operand = |to, index| match instruction.try_immediate(index) {
        Ok(_) => Some(constant(to)),
        Err(_) => Some(copy(to, operand(index)?)),
    };
    let size = instruction.stack_pointer_increment().unsigned_abs();
    let top = pc.cpu.stack_site();
    let popped = Location::Memory { site: top, count: size };
    let pushed = Location::Memory { site: top.minus(size), count: size };
    let word = super::frames::word_bytes(pc);
    // PUSHA leaves the last register lowest.
    let saved = |block: Location, index: u32| block.part((7 - index) * size / 8, size / 8);
    let general = |index: u32| Location::whole(REGISTERS[index as usize].1, size / 8);
    let has_no_registers =
        instruction.memory_base() == Named::None && instruction.memory_index() == Named::None;
    Some(match instruction.mnemonic() {
        Movsb | Movsw | Movsd | Stosb | Stosw | Stosd => {
            let strings = |location| whole_string(pc, instruction, location);
            vec![copy(strings(operand(0)?), strings(operand(1)?))]
        }
        Mov | Movzx | Movsx | Lodsb | Lodsw | Lodsd => vec![from_operand(operand(0)?, 1)?],
        Cbw => vec![copy(Location::whole(AX, 2), Location::whole(AX, 1))],
        Cwde => vec![copy(Location::whole(AX, 4), Location::whole(AX, 2))],
        Xlatb => vec![copy(Location::whole(AX, 1), operand(0)?)],
        Xchg => vec![copy(operand(0)?, operand(1)?), copy(operand(1)?, operand(0)?)],
        Xor | Sub if has_one_register_twice(instruction) => vec![constant(operand(0)?)],
        Lea if has_no_registers => vec![constant(operand(0)?)],
        Push => vec![from_operand(pushed, 0)?],
        Pop => vec![copy(operand(0)?, popped)],
        Call => vec![constant(pushed)],
        Pusha | Pushad => (0..8).map(|index| copy(saved(pushed, index), general(index))).collect(),
        Popa | Popad => {
            let restored = (0..8).filter(|&index| index != SP as u32);
            restored.map(|index| copy(general(index), saved(popped, index))).collect()
        }
        Enter => vec![copy(
            Location::Memory { site: top.minus(word), count: word },
            Location::whole(BP, word),
        )],
        Leave => {
            let frame = if top.is_32_bit { pc.cpu.wide(BP) } else { pc.cpu[BP].into() };
            vec![copy(
                Location::whole(BP, word),
                Location::Memory { site: top.at(frame), count: word },
            )]
        }
        load @ (Lds | Les | Lfs | Lgs | Lss) => {
            let segments = [(Lds, DS), (Les, ES), (Lfs, FS), (Lgs, GS), (Lss, SS)];
            let (_, segment) = segments.into_iter().find(|(known, _)| *known == load)?;
            let offset = operand(0)?;
            let pointer = operand(1)?;
            vec![
                copy(offset, pointer.part(0, offset.count())),
                copy(Location::whole(segment, 2), pointer.part(offset.count(), 2)),
            ]
        }
        _ => return None,
    })
}

/// All the elements that a string instruction goes through in this step, given the first.
fn whole_string(pc: &Pc, instruction: &Instruction, first: Location) -> Location {
    let Location::Memory { site, count: size } = first else { return first };
    if !instruction.has_rep_prefix() && !instruction.has_repne_prefix() {
        return first;
    }
    let is_wide = instruction.op0_kind() == OpKind::MemoryESEDI;
    let elements = if is_wide { pc.cpu.wide(CX).min(ELEMENTS_MAX) } else { pc.cpu[CX].into() };
    let is_backwards = pc.cpu.flags.controls(DF);
    let site = if is_backwards { site.minus(elements.saturating_sub(1) * size) } else { site };
    Location::Memory { site, count: elements * size }
}
