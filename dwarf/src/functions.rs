//! Where a function begins, in each copy that the compiler has made of it.

use std::ops::Range;

use tracedb_model::Result;

use crate::info::{Entry, EntryId, LINKS_MAX};
use crate::variables::is_kept;
use crate::{DebugInfo, Name, Type, damaged};

/// One copy of a function.
#[derive(Clone, Debug)]
pub struct Instance {
    /// Of its first instruction.
    pub address: u64,
    pub arrival: Arrival,
    pub result: Type,
    pub(crate) entry: EntryId,
}

/// How a program gets to an [`Instance`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// By a call. A copy that the compiler has rebuilt for its callers may return nothing.
    Called { code: Vec<Range<u64>>, keeps_result: bool },
    /// Its code lies within that of this function, which is given by its plain name.
    Inlined { caller: String },
}

impl DebugInfo {
    /// The places where a call of the function begins. There are none if it was optimised away.
    /// It is an error if the name fits several functions.
    pub fn function(&self, name: &Name) -> Result<Option<Vec<Instance>>> {
        let entries = self.best_matches(&self.index.functions, name);
        let Some(&first) = entries.first() else { return Ok(None) };
        let mut instances = Vec::new();
        let mut second_halves = Vec::new();
        for id in entries {
            let Some(instance) = self.instance(id)? else { continue };
            if self.is_second_half(&instance) {
                second_halves.push(instance.address);
            } else {
                instances.push(instance);
            }
        }
        let mut functions: Vec<_> = instances.iter().map(|instance| instance.entry).collect();
        functions.sort_by_cached_key(|&id| self.declared_at(id));
        functions.dedup_by_key(|id| self.declared_at(*id));
        if functions.len() > 1 {
            return Err(self.ambiguous(name, &functions));
        }
        for address in self.inlined_beginnings(functions.pop().unwrap_or(first))? {
            let is_known = instances.iter().any(|instance| instance.address == address);
            if !is_known && !second_halves.contains(&address) {
                let copy = self.unlisted_copy(address, &instances)?;
                instances.extend(copy);
            }
        }
        instances.sort_by_key(|instance| instance.address);
        Ok(Some(instances))
    }

    fn instance(&self, id: EntryId) -> Result<Option<Instance>> {
        let entry = self.entry(id)?;
        let code = self.code_of(id, &entry)?;
        let stated = entry.attr_value(gimli::DW_AT_entry_pc);
        let stated =
            stated.and_then(|value| self.dwarf.attr_address(&self.units[id.unit], value).ok()?);
        let address = stated.or(code.first().map(|range| range.start));
        let Some(address) = address.filter(|&address| is_kept(address)) else { return Ok(None) };
        let arrival = if entry.tag() == gimli::DW_TAG_inlined_subroutine {
            let caller = self.index.scopes.get(&id).and_then(|&caller| self.name(caller));
            Arrival::Inlined { caller: caller.unwrap_or_default() }
        } else {
            Arrival::Called { code, keeps_result: !self.has_symbol_with(address, ".isra") }
        };
        Ok(Some(Instance { address, arrival, result: self.type_of(id), entry: id }))
    }

    pub(crate) fn code_of(&self, id: EntryId, entry: &Entry) -> Result<Vec<Range<u64>>> {
        let ranges = self.dwarf.die_ranges(&self.units[id.unit], entry).map_err(damaged)?;
        ranges.map(|range| range.map(|range| range.begin..range.end).map_err(damaged)).collect()
    }

    fn has_symbol_with(&self, address: u64, mark: &str) -> bool {
        let first = self.symbols.partition_point(|symbol| symbol.address < address);
        let mut here = self.symbols[first..].iter().take_while(|symbol| symbol.address == address);
        here.any(|symbol| symbol.name.contains(mark))
    }

    /// GCC may split a function after its first test, and describes the rest as the function once
    /// more. That half is a symbol `NAME.part.0`, or is inlined "at" the function's own name.
    fn is_second_half(&self, instance: &Instance) -> bool {
        let id = instance.entry;
        if matches!(instance.arrival, Arrival::Called { .. }) {
            return self.has_symbol_with(instance.address, ".part.");
        }
        let number = |name| self.inherited_number(id, name);
        let around = std::iter::successors(Some(id), |id| self.index.scopes.get(id).copied());
        let mut around = around.skip(1).take(LINKS_MAX);
        around.any(|outer| self.origin(outer) == self.origin(id))
            && number(gimli::DW_AT_call_line) == number(gimli::DW_AT_decl_line)
            && number(gimli::DW_AT_call_column) == number(gimli::DW_AT_decl_column)
    }

    /// Where a loop was unrolled or peeled, one entry stands for several copies of an inlined call.
    fn unlisted_copy(&self, address: u64, listed: &[Instance]) -> Result<Option<Instance>> {
        let inlined = listed.iter().filter(|it| matches!(it.arrival, Arrival::Inlined { .. }));
        // The copy belongs to the call whose code is nearest.
        let mut nearest: Option<(u64, &Instance)> = None;
        for instance in inlined {
            let code = self.code_of(instance.entry, &self.entry(instance.entry)?)?;
            let edges = code.iter().flat_map(|range| [range.start, range.end]);
            let distance = edges.map(|edge| edge.abs_diff(address)).min().unwrap_or(u64::MAX);
            if nearest.is_none_or(|(least, _)| distance < least) {
                nearest = Some((distance, instance));
            }
        }
        Ok(nearest.map(|(_, instance)| Instance { address, ..instance.clone() }))
    }
}
