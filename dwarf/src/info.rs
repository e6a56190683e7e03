//! The entries of a file's DWARF, and their attributes.

use std::sync::Arc;

use gimli::{AttributeValue, DwAt, Reader as _, UnitOffset, UnitType};
use rustc_hash::FxHashMap;
use tracedb_model::{Error, Result};

use crate::index::Index;
use crate::{ElfSymbol, Reader, damaged};

/// Damaged entries may refer to one another in a ring, so every chain is cut at this length.
pub(crate) const LINKS_MAX: usize = 64;

pub(crate) type Entry = gimli::DebuggingInformationEntry<Reader>;
pub(crate) type Unit = gimli::Unit<Reader>;

/// Where an entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EntryId {
    pub unit: usize,
    pub offset: UnitOffset,
}

/// The debug information of one file.
pub struct DebugInfo {
    pub(crate) dwarf: Arc<gimli::Dwarf<Reader>>,
    /// Those of `.debug_info` in order, and then those of `.debug_types`.
    pub(crate) units: Vec<Unit>,
    types_by_signature: FxHashMap<u64, EntryId>,
    pub(crate) index: Index,
    pub(crate) lines: addr2line::Context<Reader>,
    /// By address. A separate debug file has those that were stripped.
    pub(crate) symbols: Vec<ElfSymbol>,
}

impl DebugInfo {
    pub(crate) fn new(dwarf: gimli::Dwarf<Reader>, symbols: Vec<ElfSymbol>) -> Result<Self> {
        let mut units = Vec::new();
        let mut types_by_signature = FxHashMap::default();
        for header in dwarf.units().chain(dwarf.type_units()) {
            let header = header.map_err(damaged)?;
            if let UnitType::Type { type_signature, type_offset } = header.type_() {
                let id = EntryId { unit: units.len(), offset: type_offset };
                types_by_signature.insert(type_signature.0, id);
            }
            units.push(dwarf.unit(header).map_err(damaged)?);
        }
        if !units.is_empty() && units.iter().all(|unit| unit.dwo_id.is_some()) {
            return Err(Error::invalid(
                "its debug information is in .dwo files, which are not read: build it without \
                 -gsplit-dwarf",
            ));
        }
        let dwarf = Arc::new(dwarf);
        let lines = addr2line::Context::from_arc_dwarf(dwarf.clone()).map_err(damaged)?;
        let mut info =
            Self { dwarf, units, types_by_signature, index: Index::default(), lines, symbols };
        info.index = Index::of(&info)?;
        Ok(info)
    }

    pub(crate) fn entry(&self, id: EntryId) -> Result<Entry> {
        self.units[id.unit].entry(id.offset).map_err(damaged)
    }

    pub(crate) fn children(&self, id: EntryId) -> Result<Vec<(EntryId, Entry)>> {
        let mut tree = self.units[id.unit].entries_tree(Some(id.offset)).map_err(damaged)?;
        let mut nodes = tree.root().map_err(damaged)?.children();
        let mut children = Vec::new();
        while let Some(node) = nodes.next().map_err(damaged)? {
            let entry = node.entry().clone();
            children.push((EntryId { unit: id.unit, offset: entry.offset() }, entry));
        }
        Ok(children)
    }

    /// The unit that holds this place of `.debug_info`.
    pub(crate) fn unit_at(&self, offset: gimli::DebugInfoOffset) -> Option<usize> {
        let starts_before =
            |unit: &Unit| unit.debug_info_offset().is_some_and(|start| start <= offset);
        self.units.partition_point(starts_before).checked_sub(1)
    }

    /// The entry that an attribute's value, read in `unit`, refers to.
    pub(crate) fn referred(&self, unit: usize, value: AttributeValue<Reader>) -> Option<EntryId> {
        match value {
            AttributeValue::UnitRef(offset) => Some(EntryId { unit, offset }),
            AttributeValue::DebugInfoRef(offset) => {
                let unit = self.unit_at(offset)?;
                Some(EntryId { unit, offset: offset.to_unit_offset(&self.units[unit].header)? })
            }
            AttributeValue::DebugTypesRef(signature) => {
                self.types_by_signature.get(&signature.0).copied()
            }
            _ => None,
        }
    }

    /// An entry, then the one that it completes or is a copy of, and so on.
    fn with_origins(&self, id: EntryId) -> impl Iterator<Item = (EntryId, Entry)> {
        let read = |id: EntryId| Some((id, self.entry(id).ok()?));
        let origin = move |(id, entry): &(EntryId, Entry)| {
            let link = entry.attr_value(gimli::DW_AT_abstract_origin);
            let link = link.or_else(|| entry.attr_value(gimli::DW_AT_specification))?;
            read(self.referred(id.unit, link)?)
        };
        std::iter::successors(read(id), origin).take(LINKS_MAX)
    }

    /// The entry that first declared this thing.
    pub(crate) fn origin(&self, id: EntryId) -> EntryId {
        self.with_origins(id).last().map_or(id, |(origin, _)| origin)
    }

    /// An attribute of an entry or of its origins, and the unit in which it was read.
    pub(crate) fn inherited(
        &self,
        id: EntryId,
        name: DwAt,
    ) -> Option<(usize, AttributeValue<Reader>)> {
        self.with_origins(id).find_map(|(id, entry)| Some((id.unit, entry.attr_value(name)?)))
    }

    pub(crate) fn inherited_number(&self, id: EntryId, name: DwAt) -> Option<u64> {
        self.inherited(id, name)?.1.udata_value()
    }

    pub(crate) fn inherited_text(&self, id: EntryId, name: DwAt) -> Option<String> {
        let (unit, value) = self.inherited(id, name)?;
        self.text(unit, value)
    }

    pub(crate) fn text(&self, unit: usize, value: AttributeValue<Reader>) -> Option<String> {
        let bytes = self.dwarf.attr_string(&self.units[unit], value).ok()?;
        Some(bytes.to_string_lossy().ok()?.into_owned())
    }

    pub(crate) fn name(&self, id: EntryId) -> Option<String> {
        self.inherited_text(id, gimli::DW_AT_name)
    }

    /// The path of a file in a unit's line table.
    pub(crate) fn file_path(&self, unit: usize, file: u64) -> Option<String> {
        let header = self.units[unit].line_program.as_ref()?.header();
        let file = header.file(file)?;
        let mut path = std::path::PathBuf::new();
        if let Some(folder) = &self.units[unit].comp_dir {
            path.push(&*folder.to_string_lossy().ok()?);
        }
        if file.directory_index() != 0 {
            path.push(self.text(unit, file.directory(header)?)?);
        }
        path.push(self.text(unit, file.path_name())?);
        Some(path.to_string_lossy().into_owned())
    }

    /// The file and the line that declare an entry.
    pub(crate) fn declared_at(&self, id: EntryId) -> (String, u64) {
        let file = match self.inherited(id, gimli::DW_AT_decl_file) {
            Some((unit, AttributeValue::FileIndex(file))) => self.file_path(unit, file),
            _ => None,
        };
        let line = self.inherited_number(id, gimli::DW_AT_decl_line);
        (file.unwrap_or_default(), line.unwrap_or_default())
    }
}

pub(crate) fn number(entry: &Entry, name: DwAt) -> Option<u64> {
    entry.attr(name)?.udata_value()
}

pub(crate) fn flag(entry: &Entry, name: DwAt) -> bool {
    matches!(entry.attr_value(name), Some(AttributeValue::Flag(true)))
}
