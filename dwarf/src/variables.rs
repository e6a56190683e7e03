//! Where the variables are that last as long as the program.

use gimli::{AttributeValue, Expression, Operation};
use tracedb_model::Result;

use crate::info::{Entry, EntryId, flag};
use crate::types::integer;
use crate::{DebugInfo, Name, Reader, Type};

#[derive(Clone, Debug)]
pub struct Variable {
    pub ty: Type,
    pub place: Place,
    /// Its name for the linker, if other files can see it.
    pub link_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Address(u64),
    /// The compiler has split it up.
    Pieces(Vec<Piece>),
    /// It never changes, so only the debug information has its bytes.
    Constant(Vec<u8>),
    /// It is only declared here.
    Elsewhere,
    EachThread,
    OptimisedAway,
}

/// The next bytes of a variable. They have no address if they were optimised away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub bytes: u64,
    pub address: Option<u64>,
}

impl DebugInfo {
    /// A global or static variable. It is an error if the name fits several.
    pub fn variable(&self, name: &Name) -> Result<Option<Variable>> {
        let mut found = Vec::new();
        for id in self.best_matches(&self.index.variables, name) {
            found.push((id, self.place_of(id, &self.entry(id)?)));
        }
        // One variable may have many entries: the one that says most comes first, and stays.
        found.sort_by_key(|(_, place)| match place {
            Place::Elsewhere => 2,
            Place::OptimisedAway => 1,
            _ => 0,
        });
        let mut distinct: Vec<(EntryId, Place)> = Vec::new();
        for (id, place) in found {
            let is_same = |(known, known_place): &(EntryId, Place)| {
                self.is_one_variable(*known, id)
                    && (place == *known_place || !matches!(place, Place::Address(_)))
            };
            if !distinct.iter().any(is_same) {
                distinct.push((id, place));
            }
        }
        // As in C, a plain name is the global one, wherever a file has no static of its own.
        let is_global = |id: EntryId| self.is_external(id) && self.scoped_name(id) == name.plain();
        if distinct.iter().any(|&(id, _)| is_global(id)) {
            distinct.retain(|&(id, _)| is_global(id));
        }
        if distinct.len() > 1 {
            let candidates: Vec<_> = distinct.into_iter().map(|(id, _)| id).collect();
            return Err(self.ambiguous(name, &candidates));
        }
        let Some((id, place)) = distinct.pop() else { return Ok(None) };
        let mut link_name = None;
        if self.is_external(id) {
            link_name =
                self.inherited_text(id, gimli::DW_AT_linkage_name).or_else(|| self.name(id));
        }
        Ok(Some(Variable { ty: self.type_of(id), place, link_name }))
    }

    /// Whether some function has a variable of this name that has no lasting place.
    pub fn has_local_variable(&self, name: &Name) -> bool {
        self.index.local_variables.contains(name.plain())
    }

    fn is_external(&self, id: EntryId) -> bool {
        self.inherited(id, gimli::DW_AT_external).is_some()
    }

    fn is_one_variable(&self, left: EntryId, right: EntryId) -> bool {
        self.scoped_name(left) == self.scoped_name(right)
            && (self.is_external(left) && self.is_external(right)
                || self.declared_at(left) == self.declared_at(right))
    }

    pub(crate) fn place_of(&self, id: EntryId, entry: &Entry) -> Place {
        if let Some(AttributeValue::Exprloc(expression)) = entry.attr_value(gimli::DW_AT_location) {
            return self.lasting_place(id, expression).unwrap_or(Place::OptimisedAway);
        }
        match entry.attr_value(gimli::DW_AT_const_value) {
            Some(AttributeValue::Block(bytes)) => Place::Constant(bytes.to_vec()),
            Some(value) => match integer(value) {
                Some(integer) => Place::Constant(integer.to_le_bytes().to_vec()),
                None => Place::OptimisedAway,
            },
            None if flag(entry, gimli::DW_AT_declaration) => Place::Elsewhere,
            None => Place::OptimisedAway,
        }
    }

    /// None if the expression needs a running function, or computes a value.
    fn lasting_place(&self, id: EntryId, expression: Expression<Reader>) -> Option<Place> {
        let unit = &self.units[id.unit];
        let mut operations = expression.operations(unit.encoding());
        let mut address = None;
        let mut pieces = Vec::new();
        while let Some(operation) = operations.next().ok()? {
            match operation {
                Operation::Address { address: start } => address = Some(start),
                Operation::AddressIndex { index } => address = self.dwarf.address(unit, index).ok(),
                Operation::PlusConstant { value } => address = address?.checked_add(value),
                Operation::Piece { size_in_bits, bit_offset: None } => {
                    let address = address.take().filter(|&address| is_kept(address));
                    pieces.push(Piece { bytes: size_in_bits / 8, address });
                }
                // The offset of a thread's own variable comes first.
                Operation::UnsignedConstant { .. } | Operation::ConstantIndex { .. } => {
                    let is_of_thread = matches!(operations.next(), Ok(Some(Operation::TLS)));
                    return is_of_thread.then_some(Place::EachThread);
                }
                _ => return None,
            }
        }
        if pieces.iter().any(|piece| piece.address.is_some()) {
            return Some(Place::Pieces(pieces));
        }
        address.filter(|&address| is_kept(address)).map(Place::Address)
    }
}

/// A linker leaves one of these addresses to what it has dropped.
pub(crate) fn is_kept(address: u64) -> bool {
    (2..u64::MAX - 1).contains(&address)
}
