//! Finds where an extender has put a 32-bit program, without knowing the extender.
//!
//! When a program's file is opened, `linear` or `coff` makes a [`Plan`] of it. When the processor
//! then comes to 32-bit code that looks like the plan's entry, the program has been loaded. Its
//! own fixups say where each object went.

pub(crate) mod coff;
mod linear;
mod recognise;

use serde::{Deserialize, Serialize};

use crate::pc::Pc;
pub(crate) use linear::object_places;
pub(crate) use recognise::{names_32_bit_program, needs_386};

/// So many bytes at the entry tell a program from its extender.
const SIGNATURE_BYTES: usize = 16;
/// Programs that have started others.
const NESTED_MAX: usize = 16;

fn u16_at(file: &[u8], at: usize) -> Option<u16> {
    file.get(at..)?.first_chunk().map(|&bytes| u16::from_le_bytes(bytes))
}

fn u32_at(file: &[u8], at: usize) -> Option<u32> {
    file.get(at..)?.first_chunk().map(|&bytes| u32::from_le_bytes(bytes))
}

/// A fixup, which once it is applied gives away where its target lies.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Anchor {
    /// Objects count from 0 here.
    source_object: u16,
    source_offset: u32,
    target_object: u16,
    target_offset: u32,
    /// Whether it holds a distance, as that of a call does.
    is_relative: bool,
}

/// What a file says of its program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// None for a COFF program, whose addresses are offsets in its segment.
    entry_object: Option<u16>,
    entry_offset: u32,
    /// None for a byte that a fixup changes.
    signature: Vec<Option<u8>>,
    pub(crate) object_sizes: Vec<u32>,
    /// The source of each lies in the entry's object, or in the target of an earlier one.
    anchors: Vec<Anchor>,
}

impl Plan {
    pub(crate) fn of(file: &[u8]) -> Option<Self> {
        coff::plan(file).or_else(|| linear::plan(file))
    }

    pub(crate) fn is_coff(&self) -> bool {
        self.entry_object.is_none()
    }

    /// The program, if its first instruction is the next one.
    fn find(&self, pc: &Pc, process: u16) -> Option<Image> {
        let site = pc.cpu.site();
        let matches = |(index, wanted): (u32, &Option<u8>)| {
            wanted.is_none() || *wanted == pc.number_at(site.plus(index), 1).map(|byte| byte as u8)
        };
        if !(0..).zip(&self.signature).all(matches)
            || self.is_coff() && site.offset != self.entry_offset
        {
            return None;
        }
        let mut offsets = vec![None; self.object_sizes.len()];
        if let Some(entry_object) = self.entry_object {
            *offsets.get_mut(usize::from(entry_object))? =
                Some(site.offset.wrapping_sub(self.entry_offset));
        }
        for anchor in &self.anchors {
            let Some(&Some(source)) = offsets.get(usize::from(anchor.source_object)) else {
                continue;
            };
            let fixed = site.at(source.wrapping_add(anchor.source_offset));
            let origin = if anchor.is_relative { fixed.offset.wrapping_add(4) } else { 0 };
            let target = pc.number_at(fixed, 4).map(|value| value.wrapping_add(origin));
            *offsets.get_mut(usize::from(anchor.target_object))? =
                target.map(|target| target.wrapping_sub(anchor.target_offset));
        }
        let object =
            |(offset, &size): (Option<u32>, &u32)| offset.map(|offset| Object { offset, size });
        Some(Image {
            base: site.at(0).linear,
            objects: offsets.into_iter().zip(&self.object_sizes).map(object).collect(),
            directory: pc.cpu.system.is_paging().then_some(pc.cpu.system.cr3),
            selector: site.segment,
            process: Some(process),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Object {
    /// In the program's flat segment.
    pub(crate) offset: u32,
    pub(crate) size: u32,
}

/// A program in memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Image {
    /// The linear address that its pointers count from.
    pub(crate) base: u32,
    /// Those of an LE or LX program. One that no fixup leads to cannot be found.
    pub(crate) objects: Vec<Option<Object>>,
    /// Its page directory, if it runs with paging.
    pub(crate) directory: Option<u32>,
    /// That of its code.
    selector: u16,
    /// Its PSP, until it has ended.
    process: Option<u16>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Images {
    /// The last is the present one. It stays after its end, so that its variables can be read then.
    loaded: Vec<Image>,
    pub(crate) awaited: Option<Plan>,
}

impl Images {
    #[inline]
    pub(crate) fn present(&self) -> Option<&Image> {
        self.loaded.last()
    }

    /// Goes back to the program that started this process's, if there is one.
    pub(crate) fn end(&mut self, process: u16) {
        let Some(index) = self.loaded.iter().position(|it| it.process == Some(process)) else {
            return;
        };
        self.loaded[index].process = None;
        self.loaded.truncate(index.max(1));
    }
}

impl Pc {
    /// After a change to a 32-bit code segment. That may be the start of the awaited program, or a
    /// return to the present one, which its host may have moved to make it larger.
    pub(crate) fn look_for_image(&mut self, process: u16) {
        let site = self.cpu.site();
        let found = self.images.awaited.as_ref().and_then(|plan| plan.find(self, process));
        let Images { loaded, awaited } = &mut self.images;
        if let Some(image) = found {
            *awaited = None;
            loaded.retain(|earlier| earlier.process.is_some_and(|own| own != process));
            loaded.truncate(NESTED_MAX - 1);
            loaded.push(image);
        } else if let Some(image) = loaded.last_mut()
            && image.selector == site.segment
            && image.process == Some(process)
        {
            image.base = site.at(0).linear;
        }
    }
}
