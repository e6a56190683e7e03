//! DynamoRIO's drcov format, in its version 2, which the coverage plug-ins of disassemblers read.

use std::collections::BTreeMap;

use tracedb_model::{Error, Result};

use super::Program;

/// Some readers take a block's size as a signed number.
const BLOCK_BYTES_MAX: u16 = i16::MAX as u16;

/// The code of one program that has run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Module {
    name: String,
    /// The size of each block, by its address in a disassembler. None if that is not known.
    blocks: Option<BTreeMap<u32, u16>>,
}

impl Module {
    pub fn of(program: &Program) -> Self {
        let mut blocks = BTreeMap::<u32, u16>::new();
        for section in &program.sections {
            // Where the last block began, and where it may go on.
            let mut open: Option<(u32, u64)> = None;
            let own = program.code.range(section.start..section.end.max(section.start));
            for (&address, instruction) in own.filter(|(_, it)| it.has_run()) {
                let offset = section.loaded_at.saturating_add(address - section.start);
                let Ok(offset) = u32::try_from(offset) else { continue };
                let length = u16::from(instruction.length());
                let goes_on = |&(start, next): &(u32, u64)| {
                    next == address
                        && blocks[&start] <= BLOCK_BYTES_MAX - length
                        && !program.routines.contains_key(&address)
                };
                let (start, size) = match open.filter(goes_on) {
                    Some((start, _)) => (start, blocks[&start]),
                    None => (offset, 0),
                };
                blocks.insert(start, size + length);
                let next = address.saturating_add(length.into());
                open = instruction.ways().is_none().then_some((start, next));
            }
        }
        Self {
            name: program.file.clone(),
            blocks: (!program.sections.is_empty()).then_some(blocks),
        }
    }
}

/// Each module's base is 0, so an offset is the address that a disassembler shows.
pub(super) fn write(modules: &[Module]) -> Result<Vec<u8>> {
    let mut head = format!(
        "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count {}\n\
         Columns: id, base, end, entry, path\n",
        modules.len()
    );
    let mut entries = Vec::new();
    let mut count = 0;
    for (id, Module { name, blocks }) in (0..=u16::MAX).zip(modules) {
        let Some(blocks) = blocks else {
            return Err(Error::invalid(format!(
                "{name} has no place in drcov, which is for a DOS program's own file"
            )));
        };
        let end = blocks.last_key_value().map_or(0, |(&at, &size)| u64::from(at) + u64::from(size));
        // Readers cut the row at each comma.
        let name = name.replace(|letter: char| letter == ',' || letter.is_control(), "_");
        head += &format!("{id:3}, 0x00000000, {end:#010x}, 0x00000000, {name}\n");
        for (start, size) in blocks {
            entries.extend(
                start.to_le_bytes().into_iter().chain(size.to_le_bytes()).chain(id.to_le_bytes()),
            );
        }
        count += blocks.len();
    }
    head += &format!("BB Table: {count} bbs\n");
    Ok([head.into_bytes(), entries].concat())
}
