//! Checks the sizes that an FST file states, before the library believes them. It asks for as much
//! memory as each says, and a failure of that cannot be caught.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use tracedb_model::{Error, Result};

use super::fst::NAME;
use crate::guard::{Budget, broken};
use crate::limits;

// The kinds of block.
const CHANGES: u8 = 1;
const BLACKOUT: u8 = 2;
const GEOMETRY: u8 = 3;
const HIERARCHY: u8 = 4;
const ALIASED_CHANGES: u8 = 5;
const LZ4_HIERARCHY: u8 = 6;
const TWICE_LZ4_HIERARCHY: u8 = 7;
const SIGNED_ALIASED_CHANGES: u8 = 8;
pub(super) const WRAPPER: u8 = 254;
const UNFINISHED: u8 = 255;

/// The three numbers that end a block of changes, and describe its table of times.
const TIME_FACTS_BYTES: u64 = 24;

/// The file, out of its gzip wrapper if it has one, and at its start. Also whether it says that
/// dumping was turned off or on.
pub(super) fn checked(file: File, budget: Budget) -> Result<(File, bool)> {
    let mut sizes = Sizes { file: BufReader::new(file), budget, has_pauses: false };
    let mut length = budget.file_bytes;
    if sizes.byte()? == WRAPPER {
        sizes.long()?;
        length = sizes.long()?;
        budget.check(length)?;
        let mut unwrapped =
            tempfile::tempfile().map_err(|cause| Error::io("a temporary file", cause))?;
        let mut bytes = flate2::bufread::GzDecoder::new(sizes.file).take(length + 1);
        length = io::copy(&mut bytes, &mut unwrapped).map_err(|cause| broken(NAME, cause))?;
        sizes.file = BufReader::new(unwrapped);
    }
    sizes.check_blocks(length)?;
    let mut file = sizes.file.into_inner();
    file.rewind().map_err(|cause| Error::io("a temporary file", cause))?;
    Ok((file, sizes.has_pauses))
}

fn damaged() -> Error {
    broken(NAME, "it is damaged or cut short")
}

fn at_most(number: u64, most: u64) -> Result<u64> {
    if number <= most { Ok(number) } else { Err(damaged()) }
}

struct Sizes {
    file: BufReader<File>,
    budget: Budget,
    has_pauses: bool,
}

impl Sizes {
    fn go_to(&mut self, offset: u64) -> Result<()> {
        self.file.seek(SeekFrom::Start(offset)).map(drop).map_err(|_| damaged())
    }

    fn place(&mut self) -> Result<u64> {
        self.file.stream_position().map_err(|_| damaged())
    }

    fn byte(&mut self) -> Result<u8> {
        let mut byte = [0];
        self.file.read_exact(&mut byte).map_err(|_| damaged())?;
        Ok(byte[0])
    }

    fn long(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.file.read_exact(&mut bytes).map_err(|_| damaged())?;
        Ok(u64::from_be_bytes(bytes))
    }

    /// A number in groups of seven bits, and how many bytes it takes.
    fn varying(&mut self) -> Result<(u64, u64)> {
        let mut number = 0;
        for index in 0..9 {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7F) << (7 * index);
            if byte < 0x80 {
                return Ok((number, index + 1));
            }
        }
        Err(damaged())
    }

    fn unpacked(&self, size: u64) -> Result<u64> {
        self.budget.check(size).map(|()| size)
    }

    fn check_blocks(&mut self, file_bytes: u64) -> Result<()> {
        let mut start = 0;
        let mut has_names = false;
        while start < file_bytes {
            self.go_to(start)?;
            let kind = self.byte()?;
            let length = at_most(self.long()?, file_bytes - start - 1)?;
            let end = start + 1 + length;
            match kind {
                UNFINISHED if length == 0 => break,
                _ if length < 8 => return Err(damaged()),
                CHANGES | ALIASED_CHANGES | SIGNED_ALIASED_CHANGES => {
                    self.check_changes(kind, start, end)?;
                }
                BLACKOUT => self.has_pauses = at_most(self.varying()?.0, length)? > 0,
                GEOMETRY => {
                    at_most(24, length)?;
                    let size = self.long()?;
                    at_most(self.long()?, self.unpacked(size)?)?;
                }
                HIERARCHY | LZ4_HIERARCHY | TWICE_LZ4_HIERARCHY => {
                    has_names = true;
                    at_most(26, length)?;
                    let mut size = self.long()?;
                    if kind == TWICE_LZ4_HIERARCHY {
                        size = size.max(self.varying()?.0);
                    }
                    self.unpacked(size)?;
                }
                _ => {}
            }
            start = end;
        }
        let problem = "its simulator did not finish it, so the names of its signals are missing";
        if has_names { Ok(()) } else { Err(broken(NAME, problem)) }
    }

    fn check_changes(&mut self, kind: u8, start: u64, end: u64) -> Result<()> {
        // The first values follow the block's kind, length, two times and need of memory.
        self.go_to(start + 33)?;
        let (size, _) = self.varying()?;
        self.unpacked(size)?;
        let packed = at_most(self.varying()?.0, end - start)?;
        self.varying()?;
        let values_end = self.place()? + packed;
        self.go_to(values_end)?;
        let wire_count = at_most(self.varying()?.0, limits::SIGNALS as u64)?;
        let changes_start = self.place()?;

        let room = end.checked_sub(changes_start + TIME_FACTS_BYTES + 8).ok_or_else(damaged)?;
        self.go_to(end - TIME_FACTS_BYTES)?;
        let size = self.long()?;
        let packed_times = at_most(self.long()?, room)?;
        at_most(self.long()?, self.unpacked(size)?)?;

        let index_end = end - TIME_FACTS_BYTES - packed_times - 8;
        self.go_to(index_end)?;
        let index_bytes = at_most(self.long()?, room - packed_times)?;
        self.go_to(index_end - index_bytes)?;
        let mut total = 0_u64;
        for offset in self.offsets(kind, index_bytes, wire_count)? {
            at_most(offset, index_end - index_bytes - changes_start)?;
            self.go_to(changes_start + offset)?;
            total = total.saturating_add(self.varying()?.0);
        }
        self.unpacked(total).map(drop)
    }

    /// Reads a block's index: where the changes of each wire start, if it has any of its own.
    fn offsets(&mut self, kind: u8, index_bytes: u64, wire_count: u64) -> Result<Vec<u64>> {
        let mut offsets = Vec::new();
        let mut read = 0;
        let mut wires = 0;
        while read < index_bytes {
            let (entry, length) = self.varying()?;
            read += length;
            let is_signed = kind == SIGNED_ALIASED_CHANGES;
            let is_alias = is_signed && (entry >> (7 * length - 1) == 1 || entry == 1);
            if entry & 1 == 1 && !is_alias {
                offsets
                    .push(at_most(offsets.last().unwrap_or(&0) + (entry >> 1), u32::MAX.into())?);
            } else if entry == 0 && !is_signed {
                // The number of the wire whose changes this one shares.
                read += self.varying()?.1;
            }
            // An even entry counts wires that do not change.
            wires += if entry & 1 == 0 && entry > 0 { entry >> 1 } else { 1 };
            at_most(wires, wire_count)?;
        }
        Ok(offsets)
    }
}
