//! An event that is being compared, and its fields by name.

use std::cell::{Cell, OnceCell};

use rustc_hash::FxHashMap;
use tracedb_model::{Event, Result, Value};

use super::fields::{CALLER, VALUE};

/// Among so few fields, a search is quicker than a table.
const SEARCHED_FIELDS_MAX: usize = 16;

/// An event and its place in its run.
pub struct Seen {
    pub index: u64,
    pub tick: u64,
    pub event: Event,
    fields: OnceCell<Vec<(String, Value)>>,
    /// The place after the field that was last found. Two events mostly have one order of fields.
    likely_place: Cell<usize>,
    places: OnceCell<FxHashMap<String, usize>>,
}

impl Seen {
    pub fn new(index: u64, tick: u64, event: Event) -> Self {
        Self {
            index,
            tick,
            event,
            fields: OnceCell::new(),
            likely_place: Cell::new(0),
            places: OnceCell::new(),
        }
    }

    /// With `caller` first and `value` last, since each follows from the one before.
    pub fn fields(&self) -> Result<&[(String, Value)]> {
        if let Some(fields) = self.fields.get() {
            return Ok(fields);
        }
        let fields = self.event.fields()?.into_iter();
        let mut fields: Vec<_> =
            fields.map(|(name, json)| (name, Value::from_json(&json))).collect();
        fields.sort_by_key(|(name, _)| (name != CALLER, name == VALUE));
        Ok(self.fields.get_or_init(|| fields))
    }

    pub fn field(&self, name: &str) -> Result<Option<&Value>> {
        let fields = self.fields()?;
        Ok(self.place_of(name)?.map(|place| &fields[place].1))
    }

    /// Where a field is among [`Seen::fields`].
    pub fn place_of(&self, name: &str) -> Result<Option<usize>> {
        let fields = self.fields()?;
        let names = || fields.iter().map(|(name, _)| name);
        let likely = self.likely_place.get();
        let place = if fields.get(likely).is_some_and(|(own, _)| own == name) {
            Some(likely)
        } else if fields.len() <= SEARCHED_FIELDS_MAX {
            names().position(|own| own == name)
        } else {
            self.places.get_or_init(|| names().cloned().zip(0..).collect()).get(name).copied()
        };
        if let Some(place) = place {
            self.likely_place.set((place + 1) % fields.len());
        }
        Ok(place)
    }
}
