//! The operands of an instruction, as expressions.

use iced_x86::{Instruction, OpKind};
use tracedb_model::{Symbols, Value};

use super::expression::{Dependence, Expression};
use super::registers::Part;
use crate::cpu::{CS, DS, ES, FS, GS, SS, Site};
use crate::pc::Pc;
use crate::spaces::spell;

/// A register or some bytes of memory that an instruction names.
pub(super) struct Operand {
    pub(super) expression: String,
    /// Where it is, and its bytes, if it is in memory.
    pub(super) memory: Option<(Site, u32)>,
}

/// What reads so many bytes.
pub(super) fn form_of(bytes: u32) -> String {
    if bytes <= 4 { format!("u{}", 8 * bytes) } else { format!("bytes{bytes}") }
}

impl Operand {
    pub(super) fn in_memory(pc: &Pc, site: Site, bytes: u32) -> Self {
        let address = pc.address_of(site);
        let place = if site.is_protected { spell(address) } else { site.to_string() };
        Self { expression: format!("{}[{place}]", form_of(bytes)), memory: Some((site, bytes)) }
    }

    pub(super) fn of(pc: &Pc, instruction: &Instruction, index: u32) -> Option<Self> {
        use iced_x86::Register as Named;
        let value = |register: Named| {
            let part = Part::named(&format!("{register:?}"), pc.is_386());
            part.and_then(|part| part.value(pc).as_int()).unwrap_or(0) as u32
        };
        let segment = [ES, CS, SS, DS, FS, GS].get(instruction.memory_segment().number()).copied();
        let (segment, offset) = match instruction.op_kind(index) {
            OpKind::Register => {
                let expression = format!("{:?}", instruction.op_register(index));
                return Some(Self { expression, memory: None });
            }
            OpKind::Memory => {
                let [base, index] = [instruction.memory_base(), instruction.memory_index()];
                let scaled = value(index).wrapping_mul(instruction.memory_index_scale());
                let sum = instruction
                    .memory_displacement32()
                    .wrapping_add(value(base))
                    .wrapping_add(scaled);
                let is_narrow = base.is_gpr16() || index.is_gpr16();
                (segment?, if is_narrow { sum & 0xFFFF } else { sum })
            }
            OpKind::MemorySegSI => (segment?, value(Named::SI)),
            OpKind::MemorySegESI => (segment?, value(Named::ESI)),
            OpKind::MemoryESDI => (ES, value(Named::DI)),
            OpKind::MemoryESEDI => (ES, value(Named::EDI)),
            _ => return None,
        };
        let bytes = match instruction.memory_size().size() {
            1 => 1,
            4 if pc.is_386() => 4,
            _ => 2,
        };
        Some(Self::in_memory(pc, pc.cpu.site_in(segment, offset), bytes))
    }

    pub(super) fn is(&self, pc: &Pc, wanted: &Expression) -> bool {
        let places = |addresses| pc.places_of(&addresses).0;
        match (wanted.dependence(), self.memory) {
            (Dependence::Memory(addresses), Some((site, _))) => {
                let first = pc.plain_address_of(site);
                let own = places(first..first + 1);
                places(addresses).iter().any(|it| own.iter().any(|own| it.contains(&own.start)))
            }
            _ => {
                Part::named(&self.expression, pc.is_386()).map(Expression::Processor).as_ref()
                    == Some(wanted)
            }
        }
    }

    /// Under its symbol's name if it has one.
    pub(super) fn named_value(self, pc: &Pc, symbols: &Symbols) -> Option<(String, Value)> {
        let Some((site, bytes)) = self.memory else {
            let value = Part::named(&self.expression, pc.is_386())?.value(pc);
            return Some((self.expression, value));
        };
        let name =
            symbols.name_at(pc.address_of(site)).or_else(|| symbols.name_at(site.linear.into()));
        Some((name.unwrap_or(self.expression), pc.number_at(site, bytes)?.into()))
    }
}
