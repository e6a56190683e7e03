//! The cache of where properties lie, which spares quick forms the walk through an object's table.
//!
//! It holds no values. A change to any byte that led a walk on its way empties it.

use crate::cpu::Cpu;
use crate::notes::Cache;

/// Each of the 255 objects and 31 properties of an early story has a place of its own.
const PLACES: usize = 1 << 13;

/// Where an object's property lies, or else the default.
#[derive(Clone, Copy)]
struct Found {
    object: u16,
    number: u16,
    address: u16,
    is_default: bool,
    is_byte: bool,
}

pub struct Properties {
    found: Box<[Option<Found>; PLACES]>,
    /// The places that are taken, so that emptying costs no more than filling did.
    taken: Vec<usize>,
}

/// Stories ask many objects for one property, so those lie together.
#[inline(always)]
fn place_of(object: u16, number: u16) -> usize {
    (usize::from(number) * 256 + usize::from(object)) % PLACES
}

impl Properties {
    pub fn new() -> Self {
        let found = vec![None; PLACES].try_into().ok().expect("the length is right");
        Self { found, taken: Vec::new() }
    }

    #[inline(always)]
    fn get(&self, object: u16, number: u16) -> Option<&Found> {
        let found = self.found[place_of(object, number)].as_ref()?;
        (found.object == object && found.number == number).then_some(found)
    }

    fn insert(&mut self, found: Found) {
        let place = place_of(found.object, found.number);
        if self.found[place].replace(found).is_none() {
            self.taken.push(place);
        }
    }

    pub fn clear(&mut self) {
        for place in self.taken.drain(..) {
            self.found[place] = None;
        }
    }
}

impl Cpu {
    /// What `get_prop` gives, if the property's place is known.
    #[inline(always)]
    pub fn known_property_value(&self, object: u16, number: u16) -> Option<u16> {
        let found = self.properties.get(object, number)?;
        let address = usize::from(found.address);
        if found.is_byte { self.byte(address).ok().map(u16::from) } else { self.word(address).ok() }
    }

    /// The same for `get_prop_addr`.
    #[inline(always)]
    pub fn known_property_address(&self, object: u16, number: u16) -> Option<u16> {
        let found = self.properties.get(object, number)?;
        Some(if found.is_default { 0 } else { found.address })
    }

    /// Makes the property's place known, unless there is anything unusual about it.
    #[inline(never)]
    pub fn learn_property(&mut self, object: u16, number: u16) {
        if object > self.slips.last_with_properties || self.properties.get(object, number).is_some()
        {
            return;
        }
        let note = |bytes| self.notes.watch_for(Cache::Properties, bytes);
        let Ok(reached) = self.objects.seek_property_noting(&self.memory, object, number, note)
        else {
            return;
        };
        let is_default = reached.number != number;
        let property = if is_default { self.objects.default_property(number) } else { reached };
        if let Ok(address) = property.address.try_into() {
            let is_byte = property.length == 1;
            self.properties.insert(Found { object, number, address, is_default, is_byte });
        }
    }
}
