//! From a line of source to its code, and back.

use std::collections::BTreeMap;
use std::path::Path;

use gimli::ColumnType;
use tracedb_model::{Error, Result, some_of};

use crate::index::without_arguments;
use crate::info::{EntryId, flag};
use crate::variables::is_kept;
use crate::{DebugInfo, damaged};

/// One of the functions that an instruction is in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceFrame {
    /// Such as `update`.
    pub plain_name: Option<String>,
    /// Such as `Game::update`.
    pub scoped_name: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// A row of a line table that begins a statement.
struct Statement {
    path: String,
    line: u64,
    column: u64,
    address: u64,
    /// Whether its unit has exactly one row for each copy of a statement.
    is_exact: bool,
}

impl DebugInfo {
    /// The function that holds an instruction, and then those that it was inlined into.
    pub fn frames(&self, address: u64) -> Result<Vec<SourceFrame>> {
        let unit = self.unit_of_code(address);
        let mut found = self.lines.find_frames(address).skip_all_loads().map_err(damaged)?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next().map_err(damaged)? {
            let id = unit.zip(frame.dw_die_offset).map(|(unit, offset)| EntryId { unit, offset });
            let location = frame.location.as_ref();
            frames.push(SourceFrame {
                plain_name: id.and_then(|id| Some(without_arguments(&self.name(id)?).to_owned())),
                scoped_name: id.map(|id| self.scoped_name(id)),
                file: location.and_then(|location| location.file).map(str::to_owned),
                line: location.and_then(|location| location.line),
            });
        }
        Ok(frames)
    }

    fn unit_of_code(&self, address: u64) -> Option<usize> {
        let unit = self.lines.find_dwarf_and_unit(address).skip_all_loads()?;
        self.unit_at(unit.debug_info_offset()?)
    }

    /// The first line from `line` on that has code, and where each copy of its first statement
    /// begins. None if no source file's path ends in `file`.
    pub fn line(&self, file: &str, line: u64) -> Result<Option<(u64, Vec<u64>)>> {
        let end = file.trim_start_matches("./");
        let mut statements = self.statements(|path| Path::new(path).ends_with(end))?;
        let mut paths: Vec<_> = statements.iter().map(|statement| &statement.path).collect();
        paths.sort();
        paths.dedup_by_key(|path| Path::new(*path));
        match paths.len() {
            0 => return Ok(None),
            1 => {}
            _ => {
                let paths = some_of(paths);
                return Err(Error::invalid(format!("`{file}` could be any of {paths}: say which")));
            }
        }
        let lines = statements.iter().map(|statement| statement.line);
        let Some(line) = lines.filter(|&own| own >= line).min() else {
            return Err(Error::not_found(format!("{file} has no code at line {line} or after it")));
        };
        statements.retain(|statement| statement.line == line);
        let first_column = statements.iter().map(|statement| statement.column).min();
        let mut addresses = Vec::new();
        let mut first_in_function = BTreeMap::new();
        for statement in statements {
            if !statement.is_exact {
                let function = self.function_copies_at(statement.address)?;
                let first = first_in_function.entry(function).or_insert(statement.address);
                *first = statement.address.min(*first);
            } else if Some(statement.column) == first_column {
                addresses.push(statement.address);
            }
        }
        addresses.extend(first_in_function.into_values());
        addresses.sort_unstable();
        addresses.dedup();
        Ok(Some((line, addresses)))
    }

    /// The places where the function at `address` ends by jumping to another: an address within
    /// each jump, and the plain name of its target if that is known.
    pub fn tail_calls(&self, address: u64) -> Result<Vec<(u64, Option<String>)>> {
        let mut calls = Vec::new();
        let mut pending: Vec<_> = self.function_copies_at(address)?.pop().into_iter().collect();
        while let Some(scope) = pending.pop() {
            for (id, entry) in self.children(scope)? {
                let address_in = |name| {
                    self.dwarf.attr_address(&self.units[id.unit], entry.attr_value(name)?).ok()?
                };
                if flag(&entry, gimli::DW_AT_call_tail_call)
                    || flag(&entry, gimli::DW_AT_GNU_tail_call)
                {
                    let after =
                        address_in(gimli::DW_AT_call_return_pc).or(address_in(gimli::DW_AT_low_pc));
                    let within = after
                        .map(|after| after.wrapping_sub(1))
                        .or(address_in(gimli::DW_AT_call_pc));
                    let target = entry.attr_value(gimli::DW_AT_call_origin);
                    let target = target.and_then(|target| self.referred(id.unit, target));
                    calls.extend(within.map(|within| (within, self.name(target.unwrap_or(id)))));
                } else if entry.has_children() {
                    pending.push(id);
                }
            }
        }
        Ok(calls)
    }

    /// The entries of the functions at an address, from the innermost.
    fn function_copies_at(&self, address: u64) -> Result<Vec<EntryId>> {
        let Some(unit) = self.unit_of_code(address) else { return Ok(Vec::new()) };
        let mut frames = self.lines.find_frames(address).skip_all_loads().map_err(damaged)?;
        let mut entries = Vec::new();
        while let Some(frame) = frames.next().map_err(damaged)? {
            entries.extend(frame.dw_die_offset.map(|offset| EntryId { unit, offset }));
        }
        Ok(entries)
    }

    /// GCC marks each beginning of an inlined call as a statement at the function's name.
    pub(crate) fn inlined_beginnings(&self, function: EntryId) -> Result<Vec<u64>> {
        let (file, line) = self.declared_at(function);
        let column = self.inherited_number(function, gimli::DW_AT_decl_column);
        let mut statements = self.statements(|path| path == file)?;
        statements.retain(|it| it.is_exact && it.line == line && Some(it.column) == column);
        Ok(statements.into_iter().map(|statement| statement.address).collect())
    }

    fn statements(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        for (number, unit) in self.units.iter().enumerate() {
            let Some(program) = &unit.line_program else { continue };
            let files = 0..=program.header().file_names().len() as u64;
            let paths = files.filter_map(|file| Some((file, self.file_path(number, file)?)));
            let wanted: BTreeMap<_, _> = paths.filter(|(_, path)| is_wanted(path)).collect();
            if wanted.is_empty() {
                continue;
            }
            let is_exact = self.marks_statements(number);
            let mut sequence_start = None;
            let mut rows = program.clone().rows();
            while let Some((_, row)) = rows.next_row().map_err(damaged)? {
                let start = *sequence_start.get_or_insert(row.address());
                if row.end_sequence() {
                    sequence_start = None;
                } else if let (Some(path), Some(line)) = (wanted.get(&row.file_index()), row.line())
                    && row.is_stmt()
                    && is_kept(start)
                {
                    let column = match row.column() {
                        ColumnType::Column(column) => column.get(),
                        ColumnType::LeftEdge => 0,
                    };
                    statements.push(Statement {
                        path: path.clone(),
                        line: line.get(),
                        column,
                        address: row.address(),
                        is_exact,
                    });
                }
            }
        }
        Ok(statements)
    }

    /// When GCC optimises, it marks just the beginnings of statements. Otherwise one statement may
    /// have several rows.
    fn marks_statements(&self, unit: usize) -> bool {
        let root = EntryId { unit, offset: self.units[unit].root_offset() };
        let producer = self.inherited_text(root, gimli::DW_AT_producer).unwrap_or_default();
        let level = producer.split(' ').rfind(|flag| flag.starts_with("-O"));
        producer.starts_with("GNU ") && level.is_some_and(|level| level != "-O0")
    }
}
