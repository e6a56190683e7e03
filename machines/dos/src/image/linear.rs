//! The LE and LX formats.

use super::{Anchor, Plan, SIGNATURE_BYTES, u16_at, u32_at};

const OBJECTS_MAX: usize = 127;
const PAGE_BYTES: u32 = 4096;
const OBJECT_ENTRY_BYTES: usize = 24;
/// A file has one header, or a few where an extender is bound in.
const CANDIDATES_MAX: usize = 16;

// Fields of the header.
const ENTRY_OBJECT: usize = 0x18;
const ENTRY_OFFSET: usize = 0x1C;
const PAGE_SIZE: usize = 0x28;
const PAGE_SHIFT: usize = 0x2C;
const OBJECT_TABLE: usize = 0x40;
const OBJECT_COUNT: usize = 0x44;
const PAGE_MAP: usize = 0x48;
const FIXUP_PAGES: usize = 0x68;
const FIXUP_RECORDS: usize = 0x6C;
const DATA_PAGES: usize = 0x80;

// Kinds of fixup.
const SELECTOR: u8 = 2;
const OFFSET_32: u8 = 7;
const RELATIVE_32: u8 = 8;
/// The most bytes that one changes.
const FIXUP_BYTES_MAX: u32 = 6;

struct Object {
    size: u32,
    /// Where the linker meant it to be.
    base: u32,
    /// From 0.
    first_page: usize,
    page_count: usize,
}

struct Fixup {
    kind: u8,
    anchor: Anchor,
}

struct Reader<'a> {
    file: &'a [u8],
    /// Where the LE header is.
    header: usize,
}

pub(super) fn plan(file: &[u8]) -> Option<Plan> {
    readers(file).find_map(|reader| reader.plan())
}

/// The address that the linker meant for each object, and its size.
pub(crate) fn object_places(file: &[u8]) -> Option<Vec<(u32, u32)>> {
    let objects = readers(file).find(|reader| reader.plan().is_some())?.objects()?;
    Some(objects.iter().map(|object| (object.base, object.size)).collect())
}

fn readers(file: &[u8]) -> impl Iterator<Item = Reader<'_>> {
    // The signature is followed by zeros for the byte order and the format's level.
    let headers = [b"LE\0\0\0\0\0\0", b"LX\0\0\0\0\0\0"]
        .into_iter()
        .flat_map(move |signature| memchr::memmem::find_iter(file, signature).take(CANDIDATES_MAX));
    headers.map(move |header| Reader { file, header })
}

impl Reader<'_> {
    fn field(&self, offset: usize) -> Option<usize> {
        u32_at(self.file, self.header.checked_add(offset)?).map(|value| value as usize)
    }

    /// The start of the stub that points to the header. An extender may be bound in before it.
    fn stub(&self) -> Option<usize> {
        let points_here = |&start: &usize| {
            u32_at(self.file, start + 0x3C)
                .is_some_and(|offset| start + offset as usize == self.header)
        };
        let stub = memchr::memmem::rfind_iter(&self.file[..self.header], b"MZ").find(points_here);
        stub.or((self.header == 0).then_some(0))
    }

    fn objects(&self) -> Option<Vec<Object>> {
        let count = self.field(OBJECT_COUNT).filter(|count| (1..=OBJECTS_MAX).contains(count))?;
        let table = self.field(OBJECT_TABLE)?;
        let object = |index: usize| {
            let entry = table + index * OBJECT_ENTRY_BYTES;
            Some(Object {
                size: self.field(entry)? as u32,
                base: self.field(entry + 4)? as u32,
                first_page: self.field(entry + 12)?.saturating_sub(1),
                page_count: self.field(entry + 16)?,
            })
        };
        (0..count).map(object).collect()
    }

    /// Where a page's bytes are in the file.
    fn page_start(&self, page: usize) -> Option<usize> {
        let map = self.field(PAGE_MAP)?;
        let distance = if self.file[self.header + 1] == b'X' {
            self.field(map + 8 * page)?.checked_shl(self.field(PAGE_SHIFT)? as u32)?
        } else {
            let number = (self.field(map + 4 * page)? as u32).swap_bytes() >> 8;
            (number as usize).checked_sub(1)? * PAGE_BYTES as usize
        };
        (self.stub()? + self.field(DATA_PAGES)?).checked_add(distance)
    }

    fn plan(&self) -> Option<Plan> {
        self.field(PAGE_SIZE).filter(|&size| size == PAGE_BYTES as usize)?;
        let objects = self.objects()?;
        let entry_object = self.field(ENTRY_OBJECT)?.checked_sub(1)?;
        let entry_offset = self.field(ENTRY_OFFSET)? as u32;
        let entry_page =
            objects.get(entry_object)?.first_page + (entry_offset / PAGE_BYTES) as usize;
        let within = (entry_offset % PAGE_BYTES) as usize;
        let code = self.file.get(self.page_start(entry_page)?.checked_add(within)?..)?;
        let length = SIGNATURE_BYTES.min(PAGE_BYTES as usize - within);
        let mut signature: Vec<_> = code.get(..length)?.iter().copied().map(Some).collect();

        let mut anchors: Vec<Anchor> = Vec::new();
        let mut found = vec![entry_object as u16];
        let mut visited = 0;
        // A file cannot have more fixups than bytes, whatever its tables claim.
        let mut budget = self.file.len();
        while let Some(&source) = found.get(visited) {
            visited += 1;
            for Fixup { kind, anchor } in
                self.fixups(source, &objects[usize::from(source)], &mut budget)
            {
                if usize::from(source) == entry_object {
                    let first = anchor.source_offset.wrapping_sub(entry_offset);
                    for index in (0..FIXUP_BYTES_MAX).map(|index| first.wrapping_add(index)) {
                        signature.get_mut(index as usize).map(Option::take);
                    }
                }
                let target = anchor.target_object;
                let is_new = usize::from(target) < objects.len() && !found.contains(&target);
                if is_new && matches!(kind, OFFSET_32 | RELATIVE_32) {
                    found.push(target);
                    anchors.push(anchor);
                }
            }
        }
        Some(Plan {
            entry_object: Some(entry_object as u16),
            entry_offset,
            signature,
            object_sizes: objects.iter().map(|object| object.size).collect(),
            anchors,
        })
    }

    /// Those in an object that lead to an object of the same file.
    fn fixups(&self, number: u16, object: &Object, budget: &mut usize) -> Vec<Fixup> {
        let mut fixups = Vec::new();
        for index in 0..object.page_count {
            let Some(mut records) = self.records_of(object.first_page + index) else { break };
            let Some(left) = budget.checked_sub(records.len() + 1) else { break };
            *budget = left;
            let page_offset = (index as u32).wrapping_mul(PAGE_BYTES);
            while read_record(&mut records, number, page_offset, &mut fixups).is_some() {}
        }
        fixups
    }

    fn records_of(&self, page: usize) -> Option<&[u8]> {
        let entry = self.field(FIXUP_PAGES)? + 4 * page;
        let records = self.file.get(self.header + self.field(FIXUP_RECORDS)?..)?;
        records.get(self.field(entry)?..self.field(entry + 4)?)
    }
}

/// Takes a number of so many bytes from the front.
fn take(bytes: &mut &[u8], count: usize) -> Option<u32> {
    let taken = bytes.split_off(..count)?;
    match count {
        1 => Some(taken[0].into()),
        2 => u16_at(taken, 0).map(u32::from),
        _ => u32_at(taken, 0),
    }
}

/// None at the end, and at a record for an import, which DOS programs do not have.
fn read_record(
    records: &mut &[u8],
    source_object: u16,
    page_offset: u32,
    fixups: &mut Vec<Fixup>,
) -> Option<()> {
    let source = take(records, 1)? as u8;
    let flags = take(records, 1).filter(|flags| flags & 3 == 0)?;
    let kind = source & 15;
    let has_list = source & 0x20 != 0;
    let count_or_offset = take(records, if has_list { 1 } else { 2 })?;
    let target_object =
        (take(records, if flags & 0x40 == 0 { 1 } else { 2 })? as u16).wrapping_sub(1);
    let target_offset = match kind {
        SELECTOR => 0,
        _ => take(records, if flags & 0x10 == 0 { 2 } else { 4 })?,
    };
    for _ in 0..if has_list { count_or_offset } else { 1 } {
        let offset = if has_list { take(records, 2)? } else { count_or_offset };
        // One that began on the page before has a negative offset.
        let source_offset = page_offset.wrapping_add_signed((offset as i16).into());
        let is_relative = kind == RELATIVE_32;
        let anchor =
            Anchor { source_object, source_offset, target_object, target_offset, is_relative };
        fixups.push(Fixup { kind, anchor });
    }
    Some(())
}
