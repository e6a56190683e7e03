//! Chooses the bytes of memory that two runs are compared in, where one holds all of its memory.

use std::ops::Range;

use tracedb_model::{Meaning, Recipe, Result, Step, Symbol};

use super::{MEMORY, Pairing};
use crate::diff::ledger::{Item, Omission, Why};
use crate::diff::names::{Filter, Glob};
use crate::diff::tally::Tally;
use crate::diff::{Both, LEFT, RIGHT, SIDES, try_both};
use crate::memory::HeldMemory;

/// What `ignore` calls the bytes that both runs still hold as they did at step 0.
pub const INITIAL: &str = "memory.initial";
/// Bytes that no symbol names are grouped in ranges of this size.
pub const PAGE_BYTES: u64 = 256;

/// Bytes in a row, within one page, that are compared and whose differences have one cause.
pub struct Span<'a> {
    pub addresses: Range<u64>,
    pub symbol: Option<&'a Symbol>,
}

#[derive(Default)]
pub struct MemoryPair<'a> {
    /// The kinds of event that each run's memory is made of, and that are no events here.
    pub kinds: Both<Vec<&'static str>>,
    /// By address. There are none if memory is not compared.
    pub spans: Vec<Span<'a>>,
    pub omissions: Vec<Omission>,
    /// Those that name bytes of memory.
    symbols: Vec<&'a Symbol>,
}

/// What becomes of one byte that both runs have.
#[derive(Clone, Copy, Default)]
struct Fate {
    /// The index of the symbol that its differences are grouped by.
    symbol: Option<u32>,
    is_ignored: bool,
    is_asked_for: bool,
}

/// What globs and differences call a byte.
pub fn name_of(address: u64) -> String {
    format!("{MEMORY}[{address:#06x}]")
}

pub fn name_of_range(addresses: &Range<u64>) -> String {
    format!("{MEMORY}[{:#06x}..{:#06x}]", addresses.start, addresses.end - 1)
}

pub(super) fn pair<'a>(pairing: &Pairing<'a>, tally: &Tally) -> Result<MemoryPair<'a>> {
    let mut found = MemoryPair::default();
    let are_whole = try_both(|side| crate::holds_whole_memory(pairing.runs[side]))?;
    if are_whole == [false; 2] {
        return Ok(found);
    }
    let memories = try_both(|side| HeldMemory::of(pairing.runs[side]))?;
    let [Some(mut left), Some(mut right)] = memories else {
        let side = if are_whole[LEFT] { LEFT } else { RIGHT };
        found.kinds[side] = vec![MEMORY];
        let why = pairing.filter.why_not_lone(&[MEMORY], tally);
        found.leave_all_out(pairing, why.unwrap_or_else(|| pairing.why_lone(side)));
        return Ok(found);
    };
    found.kinds = [left.kinds(), right.kinds()];
    if tally.add_each(pairing.filter.ignoring(&[MEMORY])) {
        found.leave_all_out(pairing, Why::Ignored);
    } else if are_other_programs(pairing) && !is_insisted_on(pairing) {
        let is_admitted = pairing.filter.admits(&[MEMORY]);
        found
            .leave_all_out(pairing, if is_admitted { Why::OtherProgram } else { Why::NotAskedFor });
    } else {
        let extents = [extents(pairing, LEFT, &mut left)?, extents(pairing, RIGHT, &mut right)?];
        found.choose(pairing, tally, &extents);
    }
    Ok(found)
}

/// Two programs keep their variables in different places.
fn are_other_programs(pairing: &Pairing) -> bool {
    let programs = pairing.runs.map(|run| run.files().remove(Recipe::PROGRAM));
    matches!(programs, [Some(left), Some(right)] if left != right)
}

fn is_insisted_on(pairing: &Pairing) -> bool {
    let mut globs = pairing.filter.only().chain(pairing.filter.requirements());
    globs.any(|(_, glob)| crate::diff::names::is_part_of(glob.unmarked().as_str(), MEMORY))
}

/// The addresses that a side knows by its end.
fn extents(pairing: &Pairing, side: usize, memory: &mut HeldMemory) -> Result<Vec<Range<u64>>> {
    memory.go_to(if memory.is_whole() { Step::ZERO } else { pairing.runs[side].last_step() })?;
    Ok(memory.with_regions(|regions| {
        regions.iter().map(|it| it.start.0..it.start.0 + it.bytes.len() as u64).collect()
    }))
}

/// Cuts some sorted ranges into the parts that others have too, and the rest.
fn divide(own: &[Range<u64>], others: &[Range<u64>]) -> (Vec<Range<u64>>, Vec<Range<u64>>) {
    let mut common = Vec::new();
    let mut lone = Vec::new();
    for range in own {
        let mut next = range.start;
        let first = others.partition_point(|other| other.end <= range.start);
        for other in others[first..].iter().take_while(|other| other.start < range.end) {
            lone.push(next..other.start.max(next));
            common.push(other.start.max(next)..other.end.min(range.end));
            next = other.end.min(range.end);
        }
        lone.push(next..range.end);
    }
    lone.retain(|range| !range.is_empty());
    (common, lone)
}

fn overlap(one: &Range<u64>, other: &Range<u64>) -> Range<u64> {
    one.start.max(other.start)..one.end.min(other.end)
}

impl<'a> MemoryPair<'a> {
    pub fn is_compared(&self) -> bool {
        !self.spans.is_empty()
    }

    /// Whether a glob names any byte that is compared.
    pub fn has(&self, filter: &Filter, glob: &Glob) -> bool {
        let is_in_span = |span: &Span| {
            span.addresses.clone().any(|address| filter.covers(glob, &[&name_of(address)]))
                || self.symbols.iter().any(|symbol| {
                    let mut addresses = overlap(&symbol.extent(), &span.addresses);
                    addresses.any(|it| symbol.part_at(it).is_some_and(|name| glob.covers(&name)))
                })
        };
        self.spans.iter().any(is_in_span)
    }

    fn leave_all_out(&mut self, pairing: &Pairing, why: Why) {
        self.omissions.clear();
        for side in SIDES {
            for kind in &self.kinds[side] {
                let count = pairing.runs[side].events(kind).len();
                self.omissions.push(Omission::new(side, Item::Event, kind, count, why));
            }
        }
    }

    fn choose(&mut self, pairing: &Pairing<'a>, tally: &Tally, extents: &Both<Vec<Range<u64>>>) {
        let symbols = pairing.symbols.into_iter().flat_map(|symbols| symbols.data());
        self.symbols = symbols.filter(|symbol| !symbol.extent().is_empty()).collect();
        // One with a structure says more than a name from a linker's list.
        self.symbols.sort_by_key(|symbol| !matches!(symbol.meaning, Meaning::Structured(_)));

        let (common, _) = divide(&extents[LEFT], &extents[RIGHT]);
        let mut ignored = 0;
        let mut unasked = 0;
        for range in &common {
            let fates = self.fates(pairing, tally, range);
            for (fate, address) in fates.into_iter().zip(range.clone()) {
                if fate.is_ignored {
                    ignored += 1;
                } else if !fate.is_asked_for {
                    unasked += 1;
                } else {
                    self.add(address, fate, address == range.start);
                }
            }
        }
        if !self.is_compared() {
            let by_globs = if ignored > 0 { Why::Ignored } else { Why::NotAskedFor };
            return self
                .leave_all_out(pairing, if common.is_empty() { Why::NoPartner } else { by_globs });
        }
        for side in SIDES {
            let mut leave_out = |what: &str, count, why| {
                self.omissions.push(Omission::new(side, Item::Detail, what, count, why));
            };
            leave_out(MEMORY, ignored, Why::Ignored);
            leave_out(MEMORY, unasked, Why::NotAskedFor);
            for range in divide(&extents[side], &extents[1 - side]).1 {
                let names = [name_of(range.start), name_of(range.end - 1)];
                let [first, last] = names.map(|name| pairing.filter.why_not_lone(&[&name], tally));
                let by_globs = first.filter(|_| first == last);
                let why = by_globs.unwrap_or_else(|| pairing.why_lone(side));
                leave_out(&name_of_range(&range), range.end - range.start, why);
            }
        }
    }

    /// Applies the symbols and the globs to each byte of a range.
    fn fates(&self, pairing: &Pairing, tally: &Tally, range: &Range<u64>) -> Vec<Fate> {
        let filter = &pairing.filter;
        let has_globs = filter.has_globs();
        let usual = Fate { is_asked_for: filter.admits(&[MEMORY]), ..Fate::default() };
        let mut fates = vec![usual; (range.end - range.start) as usize];
        let judge = |fate: &mut Fate, filter: &Filter, name: &str| {
            fate.is_ignored = fate.is_ignored || tally.add_each(filter.ignoring(&[name]));
            fate.is_asked_for |= filter.why_not_asked(&[name], tally).is_none();
        };
        if has_globs {
            for (fate, address) in fates.iter_mut().zip(range.clone()) {
                judge(fate, filter, &name_of(address));
            }
        }
        for (symbol, index) in self.symbols.iter().zip(0..) {
            for address in overlap(&symbol.extent(), range) {
                let Some(name) = symbol.part_at(address) else { continue };
                let fate = &mut fates[(address - range.start) as usize];
                fate.symbol.get_or_insert(index);
                if has_globs {
                    judge(fate, &pairing.signal_filter, &name);
                }
            }
        }
        fates
    }

    fn add(&mut self, address: u64, fate: Fate, starts_region: bool) {
        let symbol = fate.symbol.map(|index| self.symbols[index as usize]);
        let may_join = !starts_region && !address.is_multiple_of(PAGE_BYTES);
        let name = |symbol: Option<&'a Symbol>| symbol.map(|symbol| &symbol.name);
        match self.spans.last_mut() {
            Some(last)
                if may_join
                    && last.addresses.end == address
                    && name(last.symbol) == name(symbol) =>
            {
                last.addresses.end += 1;
            }
            _ => self.spans.push(Span { addresses: address..address + 1, symbol }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_cut_into_the_common_and_the_lone() {
        let (common, lone) = divide(&[0..10, 20..30, 40..50], &[2..4, 8..22, 50..60]);
        assert_eq!(common, [2..4, 8..10, 20..22]);
        assert_eq!(lone, [0..2, 4..8, 22..30, 40..50]);
    }
}
