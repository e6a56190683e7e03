//! The object tree and its properties (section 12 of the Standard).

use std::ops::Range;

use crate::cpu::Cpu;
use crate::fault::{Fault, Faulty};
use crate::story::{Story, word_at};

const OBJECT_ZERO: Fault = Fault::ObjectZero { condition: false };
/// More than any object can have. It ends a walk through what is no property table.
const PROPERTIES_MAX: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Parent,
    Sibling,
    Child,
}

impl Relation {
    pub const NAMED: [(&str, Self); 3] =
        [("parent", Self::Parent), ("sibling", Self::Sibling), ("child", Self::Child)];
}

/// One entry of a property table. The end of the table has the number 0.
#[derive(Clone, Copy, Debug)]
pub struct Property {
    pub number: u16,
    pub address: usize,
    pub length: usize,
}

/// The shape of a story's object table. It reads any image of that story's memory.
#[derive(Clone, Copy)]
pub struct ObjectTable {
    defaults: usize,
    first_entry: usize,
    entry_bytes: usize,
    pub attribute_bytes: usize,
    /// The size of an object's number: 1 up to version 3, and later 2.
    pub link_bytes: usize,
    number_max: u16,
    pub property_max: u16,
}

#[inline(always)]
fn byte_at(memory: &[u8], address: usize) -> Faulty<u8> {
    memory.get(address).copied().ok_or(Fault::ReadBeyondStory)
}

#[inline(always)]
fn byte_or_word_at(memory: &[u8], address: usize, bytes: usize) -> Faulty<u16> {
    match bytes {
        1 => byte_at(memory, address).map(u16::from),
        _ => word_at(memory, address).ok_or(Fault::ReadBeyondStory),
    }
}

fn name_in(memory: &[u8], property_table: usize) -> Faulty<Option<usize>> {
    Ok((byte_at(memory, property_table)? != 0).then_some(property_table + 1))
}

impl ObjectTable {
    pub fn new(story: &Story) -> Self {
        let (property_max, attribute_bytes, link_bytes, number_max) =
            if story.is_early() { (31, 4, 1, 255) } else { (63, 6, 2, u16::MAX) };
        Self {
            defaults: story.objects,
            first_entry: story.objects + 2 * usize::from(property_max),
            entry_bytes: attribute_bytes + 3 * link_bytes + 2,
            attribute_bytes,
            link_bytes,
            number_max,
            property_max,
        }
    }

    /// No field holds the count: the entries end where the first property table starts.
    pub fn count(&self, story: &Story) -> u16 {
        let mut end = story.dynamic_bytes;
        let is_object = |&object: &u16| {
            let entry_end = self.first_entry + usize::from(object) * self.entry_bytes;
            let table = self.property_table(&story.bytes, object).unwrap_or(0);
            end = end.min(if table >= self.first_entry { table } else { end });
            table != 0 && entry_end <= end
        };
        (1..=self.number_max).take_while(is_object).count() as u16
    }

    #[inline(always)]
    pub fn entry(&self, object: u16) -> Faulty<usize> {
        let index = object.wrapping_sub(1);
        if index >= self.number_max {
            return Err(if object == 0 { OBJECT_ZERO } else { Fault::IllegalObject });
        }
        Ok(self.first_entry + usize::from(index) * self.entry_bytes)
    }

    #[inline(always)]
    pub fn link_address(&self, object: u16, relation: Relation) -> Faulty<usize> {
        Ok(self.entry(object)? + self.attribute_bytes + relation as usize * self.link_bytes)
    }

    #[inline(always)]
    pub fn link(&self, memory: &[u8], object: u16, relation: Relation) -> Faulty<u16> {
        byte_or_word_at(memory, self.link_address(object, relation)?, self.link_bytes)
    }

    /// The address of the attribute's byte, and its mask.
    #[inline(always)]
    pub fn attribute_place(&self, object: u16, attribute: u16) -> Faulty<(usize, u8)> {
        let byte = usize::from(attribute / 8);
        if byte >= self.attribute_bytes {
            return Err(Fault::IllegalAttribute);
        }
        Ok((self.entry(object)? + byte, 0x80 >> (attribute % 8)))
    }

    #[inline(always)]
    pub fn has_attribute(&self, memory: &[u8], object: u16, attribute: u16) -> Faulty<bool> {
        let (address, mask) = self.attribute_place(object, attribute)?;
        Ok(byte_at(memory, address)? & mask != 0)
    }

    #[inline(always)]
    fn property_table(&self, memory: &[u8], object: u16) -> Faulty<usize> {
        byte_or_word_at(memory, self.entry(object)? + self.entry_bytes - 2, 2).map(usize::from)
    }

    /// The address of the object's short name, unless it has none.
    pub fn name_address(&self, memory: &[u8], object: u16) -> Faulty<Option<usize>> {
        name_in(memory, self.property_table(memory, object)?)
    }

    /// What the bytes before the first entry give, if they are read as the entry of object 0.
    pub fn stray_name_address(&self, memory: &[u8]) -> Faulty<Option<usize>> {
        name_in(memory, byte_or_word_at(memory, self.first_entry - 2, 2)?.into())
    }

    /// The object's short name as the story file has it.
    pub fn name(&self, story: &Story, object: u16) -> Option<String> {
        const NAME_CHARACTERS_MAX: usize = 200;
        let address = self.name_address(&story.bytes, object).ok()??;
        let name = story.charset.string_at(&story.bytes, address);
        (!name.is_empty()).then(|| name.chars().take(NAME_CHARACTERS_MAX).collect())
    }

    #[inline(always)]
    fn property_at(&self, memory: &[u8], header: usize) -> Faulty<Property> {
        let first = byte_at(memory, header)?;
        let (number, address) = match (self.link_bytes, first & 0x80) {
            (1, _) => (first & 0x1F, header + 1),
            (_, 0) => (first & 0x3F, header + 1),
            _ => (first & 0x3F, header + 2),
        };
        let length = self.property_length(memory, address)?;
        Ok(Property { number: number.into(), address, length })
    }

    /// The length of the property whose data starts at `address`.
    #[inline(always)]
    pub fn property_length(&self, memory: &[u8], address: usize) -> Faulty<usize> {
        let Some(before) = address.checked_sub(1) else { return Ok(0) };
        let size = usize::from(byte_at(memory, before)?);
        Ok(match (self.link_bytes, size & 0x80, size & 0x3F) {
            (1, _, _) => (size >> 5) + 1,
            (_, 0, _) => (size >> 6) + 1,
            (_, _, 0) => 64,
            (_, _, length) => length,
        })
    }

    /// The first property numbered `number` or less. Tables are in falling order.
    #[inline(always)]
    fn seek_property(&self, memory: &[u8], object: u16, number: u16) -> Faulty<Property> {
        self.seek_property_noting(memory, object, number, |_| {})
    }

    /// The same, and `note` is told the bytes that the answer depends on.
    #[inline(always)]
    pub fn seek_property_noting(
        &self,
        memory: &[u8],
        object: u16,
        number: u16,
        mut note: impl FnMut(Range<usize>),
    ) -> Faulty<Property> {
        let table = self.property_table(memory, object)?;
        let entry_end = self.entry(object)? + self.entry_bytes;
        note(entry_end - 2..entry_end);
        note(table..table + 1);
        let mut header = table + 1 + 2 * usize::from(byte_at(memory, table)?);
        for _ in 0..PROPERTIES_MAX {
            let property = self.property_at(memory, header)?;
            note(header..property.address);
            if property.number <= number {
                return Ok(property);
            }
            header = property.address + property.length;
        }
        Err(Fault::NoSuchProperty)
    }

    #[inline(always)]
    pub fn property(&self, memory: &[u8], object: u16, number: u16) -> Faulty<Option<Property>> {
        let property = self.seek_property(memory, object, number)?;
        Ok((property.number == number).then_some(property))
    }

    /// Where `get_prop` reads: the object's own property, or else the default.
    #[inline(always)]
    pub fn property_or_default(&self, memory: &[u8], object: u16, number: u16) -> Faulty<Property> {
        Ok(self.property(memory, object, number)?.unwrap_or(self.default_property(number)))
    }

    #[inline(always)]
    pub fn default_property(&self, number: u16) -> Property {
        Property { number, address: (self.defaults + 2 * usize::from(number)) - 2, length: 2 }
    }

    #[inline(always)]
    pub fn property_value(&self, memory: &[u8], object: u16, number: u16) -> Faulty<u16> {
        let property = self.property_or_default(memory, object, number)?;
        byte_or_word_at(memory, property.address, property.length)
    }

    pub fn next_property(&self, memory: &[u8], object: u16, number: u16) -> Faulty<u16> {
        if number == 0 {
            return Ok(self.seek_property(memory, object, u16::MAX)?.number);
        }
        let property = self.property(memory, object, number)?.ok_or(Fault::NoSuchProperty)?;
        Ok(self.property_at(memory, property.address + property.length)?.number)
    }

    /// The children of an object, eldest first. It ends even where the tree has a cycle.
    pub fn children(self, memory: &[u8], parent: u16) -> impl Iterator<Item = u16> {
        let follow = move |object, relation| {
            self.link(memory, object, relation).ok().filter(|&linked| linked != 0)
        };
        let eldest = follow(parent, Relation::Child);
        std::iter::successors(eldest, move |&child| follow(child, Relation::Sibling))
            .take(self.number_max.into())
    }
}

impl Cpu {
    fn write_byte_or_word(&mut self, address: usize, bytes: usize, value: u16) -> Faulty {
        match bytes {
            1 => self.write_byte(address, value as u8),
            _ => self.write_word(address, value),
        }
    }

    fn set_link(&mut self, object: u16, relation: Relation, to: u16) -> Faulty {
        let address = self.objects.link_address(object, relation)?;
        self.write_byte_or_word(address, self.objects.link_bytes, to)
    }

    /// The address of the attribute's byte and what that becomes, unless the story's slip is forgiven.
    #[inline(always)]
    pub fn with_attribute(
        &self,
        object: u16,
        attribute: u16,
        is_set: bool,
    ) -> Faulty<Option<(usize, u8)>> {
        if self.slips.idle_attribute == Some(attribute) {
            return Ok(None);
        }
        let (address, mask) = self.objects.attribute_place(object, attribute)?;
        let others = self.byte(address)? & !mask;
        Ok(Some((address, if is_set { others | mask } else { others })))
    }

    pub fn set_attribute(&mut self, object: u16, attribute: u16, is_set: bool) -> Faulty {
        let write = self.with_attribute(object, attribute, is_set)?;
        write.map_or(Ok(()), |(address, byte)| self.write_byte(address, byte))
    }

    pub fn put_property(&mut self, object: u16, number: u16, value: u16) -> Faulty {
        let property = self.objects.property(&self.memory, object, number)?;
        let property = property.ok_or(Fault::NoSuchProperty)?;
        self.write_byte_or_word(property.address, property.length, value)
    }

    /// Closes the gap among the object's siblings, and leaves its own links as they are.
    fn detach(&mut self, object: u16) -> Faulty {
        let parent = self.objects.link(&self.memory, object, Relation::Parent)?;
        if parent == 0 {
            return Ok(());
        }
        let younger = self.objects.link(&self.memory, object, Relation::Sibling)?;
        let mut holder = (parent, Relation::Child);
        let mut children = self.objects.children(&self.memory, parent);
        loop {
            match children.next().ok_or(Fault::BrokenTree)? {
                child if child == object => break,
                elder => holder = (elder, Relation::Sibling),
            }
        }
        drop(children);
        self.set_link(holder.0, holder.1, younger)
    }

    pub fn remove_object(&mut self, object: u16) -> Faulty {
        if self.objects.link(&self.memory, object, Relation::Parent)? == 0 {
            return Ok(());
        }
        self.detach(object)?;
        self.set_link(object, Relation::Parent, 0)?;
        self.set_link(object, Relation::Sibling, 0)
    }

    pub fn insert_object(&mut self, object: u16, parent: u16) -> Faulty {
        self.objects.entry(object).and(self.objects.entry(parent))?;
        self.detach(object)?;
        let eldest = self.objects.link(&self.memory, parent, Relation::Child)?;
        self.set_link(object, Relation::Parent, parent)?;
        self.set_link(object, Relation::Sibling, eldest)?;
        self.set_link(parent, Relation::Child, object)
    }
}
