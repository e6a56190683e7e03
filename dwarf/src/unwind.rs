//! Finds a function's caller, by the tables that exceptions use. It knows x86-64.

use std::sync::Arc;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, ParsedEhFrameHdr, Register, RegisterRule,
    UnwindContext, UnwindSection,
};
use object::{Object, ObjectSection};

use crate::image::read_section;
use crate::{Image, Reader};

const STACK_POINTER: usize = 7;
/// In a caller, this is where its call returns to.
const INSTRUCTION_POINTER: usize = 16;

/// The general registers and then the instruction pointer, by their numbers in DWARF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers(pub [u64; INSTRUCTION_POINTER + 1]);

impl Registers {
    pub fn pc(&self) -> u64 {
        self.0[INSTRUCTION_POINTER]
    }

    pub fn set_pc(&mut self, pc: u64) {
        self.0[INSTRUCTION_POINTER] = pc;
    }

    pub fn stack_pointer(&self) -> u64 {
        self.0[STACK_POINTER]
    }
}

pub(crate) struct UnwindTables {
    frames: EhFrame<Reader>,
    /// A sorted index of them, which a static program may lack.
    header: Option<ParsedEhFrameHdr<Reader>>,
    bases: BaseAddresses,
}

impl UnwindTables {
    pub(crate) fn read(file: &object::File, bytes: &Arc<[u8]>) -> Option<Self> {
        let address = |name| file.section_by_name(name).map_or(0, |section| section.address());
        let bases = BaseAddresses::default()
            .set_eh_frame(address(".eh_frame"))
            .set_eh_frame_hdr(address(".eh_frame_hdr"))
            .set_text(address(".text"));
        let header = EhFrameHdr::from(read_section(file, bytes, ".eh_frame_hdr").ok()?);
        Some(Self {
            frames: EhFrame::from(read_section(file, bytes, ".eh_frame").ok()?),
            header: header.parse(&bases, 8).ok(),
            bases,
        })
    }
}

impl Image {
    /// The registers of the caller of the function that is about to run `address`. `word_at`
    /// reads 8 bytes of the program's memory.
    pub fn unwind(
        &self,
        address: u64,
        registers: &Registers,
        word_at: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Option<Registers> {
        let UnwindTables { frames, header, bases } = self.unwind_tables()?;
        let description = match header.as_ref().and_then(ParsedEhFrameHdr::table) {
            Some(table) => table.fde_for_address(frames, bases, address, EhFrame::cie_from_offset),
            None => frames.fde_for_address(bases, address, EhFrame::cie_from_offset),
        };
        let mut context = UnwindContext::new();
        let row = description.ok()?.unwind_info_for_address(frames, bases, &mut context, address);
        let row = row.ok()?;
        let CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
        let frame = registers.0.get(usize::from(register.0))?.wrapping_add_signed(*offset);
        let mut caller = *registers;
        caller.0[STACK_POINTER] = frame;
        caller.0[INSTRUCTION_POINTER] = 0;
        for (number, value) in (0..).zip(&mut caller.0) {
            match row.register(Register(number)) {
                Some(RegisterRule::Offset(offset)) => {
                    *value = word_at(frame.wrapping_add_signed(offset))?;
                }
                Some(RegisterRule::Register(other)) => {
                    *value = *registers.0.get(usize::from(other.0))?;
                }
                _ => {}
            }
        }
        (caller.pc() != 0).then_some(caller)
    }
}
