//! Finds a program's routines, and the code that has not run, by following its jumps and calls from
//! the code that has and from its symbols. It reads memory as it is at the end of the run.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, OpKind, Register};
use tracedb_model::{CodeMap, KnownInstruction, Section, Symbols};

use crate::memory::{ADDRESS_SPACE, Far};
use crate::notes::Reached;
use crate::pc::Pc;
use crate::spaces::{moves, spell};

const INSTRUCTION_BYTES_MAX: usize = 15;
/// For 16-bit code whose segment is not known: from here no short way wraps around.
const MIDDLE_OFFSET: u32 = 0x8000;
const EXIT_FUNCTION: u8 = 0x4C;

/// What counts as the program's code.
pub(crate) struct Bounds<'a> {
    pub(crate) is_own: &'a dyn Fn(u64) -> bool,
    /// If there are any, code that has not run is sought only in these.
    pub(crate) sections: &'a [Section],
}

/// An instruction's address, and what it takes to decode it.
#[derive(Clone, Copy)]
struct Lead {
    address: u64,
    offset: u32,
    is_32_bit: bool,
}

impl Lead {
    /// The same segment, at another offset.
    fn at(self, offset: u32) -> Self {
        let address = self.address.wrapping_sub(self.offset.into()).wrapping_add(offset.into());
        Self { address, offset, ..self }
    }
}

struct Mapper<'a> {
    pc: &'a Pc,
    bounds: &'a Bounds<'a>,
    instructions: BTreeMap<u64, KnownInstruction>,
    called: BTreeSet<u64>,
    /// Where a jump leads, or an instruction goes on.
    led_to: BTreeSet<u64>,
    /// Those that have run.
    computed_jumps: BTreeSet<u64>,
    leads: Vec<Lead>,
}

pub(crate) fn map_code(pc: &Pc, reached: &Reached, symbols: &Symbols, bounds: &Bounds) -> CodeMap {
    let mut ran: Vec<_> = reached.instructions().filter(|(at, _)| (bounds.is_own)(*at)).collect();
    ran.sort_unstable_by_key(|&(address, _)| address);
    let instructions = ran.iter().map(|&(address, it)| {
        let known = KnownInstruction {
            length: it.length.clamp(1, INSTRUCTION_BYTES_MAX as u8),
            has_run: true,
            is_branch: it.was_taken || it.fell_through,
            was_taken: it.was_taken,
            fell_through: it.fell_through,
        };
        (address, known)
    });
    let mut mapper = Mapper {
        pc,
        bounds,
        instructions: instructions.collect(),
        called: BTreeSet::new(),
        led_to: BTreeSet::new(),
        computed_jumps: BTreeSet::new(),
        leads: Vec::new(),
    };
    for (address, it) in ran {
        let lead = Lead { address, offset: it.offset, is_32_bit: it.is_32_bit };
        match mapper.decode(lead).filter(|now| now.len() == usize::from(it.length)) {
            Some(instruction) => mapper.follow(lead, &instruction, true),
            // Other code has taken its place since.
            None => _ = mapper.led_to.insert(address + u64::from(it.length)),
        }
    }
    mapper.descend();
    let named = || symbols.routines().map(|(at, _)| at).filter(|&at| (bounds.is_own)(at));
    for address in named() {
        let is_32_bit = moves(address);
        let offset = if is_32_bit { address as u32 } else { MIDDLE_OFFSET };
        mapper.leads.push(Lead { address, offset, is_32_bit });
        mapper.descend();
    }
    let entries = mapper.entries(named().collect());
    CodeMap {
        entries: entries.into_iter().map(|address| (address, spell(address))).collect(),
        instructions: mapper.instructions,
        sections: Vec::new(),
    }
}

impl Mapper<'_> {
    fn decode(&self, lead: Lead) -> Option<Instruction> {
        let mut lengths = (1..=INSTRUCTION_BYTES_MAX).rev();
        let bytes = lengths.find_map(|length| self.pc.read(lead.address, length))?;
        let bits = if lead.is_32_bit { 32 } else { 16 };
        let decoded =
            Decoder::with_ip(bits, &bytes, lead.offset.into(), DecoderOptions::NONE).decode();
        // Zeros decode, and are no code.
        (!decoded.is_invalid() && !bytes.starts_with(&[0, 0])).then_some(decoded)
    }

    /// Notes where an instruction may lead.
    fn follow(&mut self, lead: Lead, instruction: &Instruction, has_run: bool) {
        let next = lead.at(instruction.next_ip32());
        let flow = instruction.flow_control();
        if let Some(target) = target_of(lead, instruction) {
            let sort = if flow == FlowControl::Call { &mut self.called } else { &mut self.led_to };
            sort.insert(target.address);
            self.leads.push(target);
        }
        let goes_on = match flow {
            FlowControl::Next | FlowControl::ConditionalBranch => true,
            // What follows one that never came back may be data.
            FlowControl::Call | FlowControl::IndirectCall | FlowControl::Interrupt if has_run => {
                self.instructions.get(&next.address).is_some_and(|next| next.has_run)
            }
            FlowControl::Call | FlowControl::IndirectCall => true,
            FlowControl::Interrupt => !self.is_exit(lead, instruction),
            FlowControl::IndirectBranch if has_run => {
                self.computed_jumps.insert(lead.address);
                false
            }
            _ => false,
        };
        if goes_on {
            self.led_to.insert(next.address);
            self.leads.push(next);
        }
    }

    /// Whether it is INT 20h, or INT 21h straight after the number of the function that exits.
    fn is_exit(&self, lead: Lead, interrupt: &Instruction) -> bool {
        let before =
            self.instructions.range(..lead.address).next_back().and_then(|(_, it)| {
                self.decode(lead.at(lead.offset.wrapping_sub(it.length.into())))
            });
        let function = before.and_then(|before| match (before.code(), before.op0_register()) {
            (Code::Mov_r8_imm8, Register::AH) => Some(before.immediate8()),
            (Code::Mov_r16_imm16 | Code::Mov_r32_imm32, Register::AX | Register::EAX) => {
                Some((before.immediate(1) >> 8) as u8)
            }
            _ => None,
        });
        let number = interrupt.immediate8();
        number == 0x20 || number == 0x21 && function == Some(EXIT_FUNCTION)
    }

    /// Adds the code that the leads lead to.
    fn descend(&mut self) {
        while let Some(lead) = self.leads.pop() {
            let Lead { address, .. } = lead;
            let Bounds { is_own, sections } = self.bounds;
            let is_within = |section: &Section| (section.start..section.end).contains(&address);
            let is_sought =
                is_own(address) && (sections.is_empty() || sections.iter().any(is_within));
            if !is_sought || self.instructions.contains_key(&address) {
                continue;
            }
            let Some(instruction) = self.decode(lead) else { continue };
            let last_before_end =
                self.instructions.range(..address + instruction.len() as u64).next_back();
            if last_before_end.is_some_and(|(at, it)| at + u64::from(it.length) > address) {
                continue;
            }
            let known = KnownInstruction {
                length: instruction.len() as u8,
                is_branch: instruction.flow_control() == FlowControl::ConditionalBranch,
                ..KnownInstruction::default()
            };
            self.instructions.insert(address, known);
            self.follow(lead, &instruction, false);
        }
    }

    /// A routine begins where a symbol says, where a call leads, and at code that nothing visible
    /// leads to, such as an interrupt's handler. After a computed jump, such code is one of its cases.
    fn entries(&self, mut entries: BTreeSet<u64>) -> BTreeSet<u64> {
        entries.extend(self.called.iter().filter(|at| self.instructions.contains_key(at)));
        for &address in self.instructions.keys() {
            let last =
                entries.range(..=address).next_back().filter(|&last| last >> 32 == address >> 32);
            let is_within = last.is_some_and(|&last| {
                self.led_to.contains(&address)
                    || self.computed_jumps.range(last..address).next().is_some()
            });
            if !is_within {
                entries.insert(address);
            }
        }
        entries
    }
}

/// Where a jump or a call leads, if its own bytes say so.
fn target_of(lead: Lead, instruction: &Instruction) -> Option<Lead> {
    match instruction.op0_kind() {
        OpKind::NearBranch16 | OpKind::NearBranch32 => {
            Some(lead.at(instruction.near_branch_target() as u32))
        }
        OpKind::FarBranch16 if lead.address < ADDRESS_SPACE.into() && !lead.is_32_bit => {
            let far = Far::new(instruction.far_branch_selector(), instruction.far_branch16());
            Some(Lead { address: far.linear().into(), offset: far.offset.into(), ..lead })
        }
        _ => None,
    }
}
