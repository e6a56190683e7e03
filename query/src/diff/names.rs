//! Globs over the names of signals, kinds of event and fields.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tracedb_model::{Meaning, Reading, Symbols, Watch};
use wildmatch::WildMatch;

use super::Options;
use super::ledger::Why;
use super::pairing::FILES;
use super::pairing::files::path_in;
use super::rules::{RuleId, RuleKind};
use super::tally::Tally;

/// A glob that starts with this names no signal, even if one has its name.
pub const OF_RUN: &str = "run:";

/// A name with `*` and `?`. It also covers the parts of what it names: `player` covers
/// `player.room`, and `global` covers `global[3]`. `memory[FIRST..LAST]` covers those addresses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Glob {
    text: String,
    wild: Option<WildMatch>,
    addresses: Option<RangeInclusive<u64>>,
    /// What follows [`OF_RUN`], if it starts with that.
    of_run: Option<Box<Glob>>,
    /// Whether it names all that has its name. To narrow `--only` would compare less.
    is_wide: bool,
}

impl Glob {
    pub fn covers(&self, name: &str) -> bool {
        if let Some(own) = &self.addresses
            && let Some(named) = addresses_in(name)
        {
            return own.contains(named.start()) && own.contains(named.end());
        }
        match &self.wild {
            Some(wild) => beginnings(name).any(|beginning| wild.matches(beginning)),
            None => is_part_of(name, &self.text),
        }
    }

    pub fn covers_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.covers(name))
    }

    /// Whether it matches all of a name, and not just a whole that the name is a part of.
    pub fn matches(&self, name: &str) -> bool {
        self.wild.as_ref().map_or(self.text == name, |wild| wild.matches(name))
    }

    /// Whether it names `files[PATH]`. The extension of a path is no part of something.
    fn covers_file(&self, name: &str, takes_path_alone: bool) -> bool {
        let Some(path) = path_in(name) else { return false };
        self.matches(FILES)
            || (takes_path_alone || self.text.starts_with(FILES)) && self.matches(name)
            || takes_path_alone && self.matches(path)
    }

    pub fn has_wildcard(&self) -> bool {
        self.wild.is_some()
    }

    /// The glob without [`OF_RUN`].
    pub fn unmarked(&self) -> &Self {
        self.of_run.as_deref().unwrap_or(self)
    }

    /// Whether it was written for all of a register or a vector, and not for this part of it.
    pub fn is_for_whole(&self, whole: &str, part: &str) -> bool {
        self.text == whole || !self.covers(part) && self.covers(whole)
    }

    /// Whether it starts with a kind of event and a dot.
    pub fn is_within(&self, kind: &str) -> bool {
        self.text.strip_prefix(kind).is_some_and(|rest| rest.starts_with('.'))
    }

    /// Whether some `KIND.FIELD` could match it. `false` is sure.
    pub fn may_name_field_of(&self, kind: &str) -> bool {
        let fixed = &self.text[..self.text.find(['*', '?']).unwrap_or(self.text.len())];
        self.is_within(kind) || self.wild.is_some() && kind.starts_with(fixed)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl From<String> for Glob {
    fn from(text: String) -> Self {
        let wild = text.contains(['*', '?']).then(|| WildMatch::new(&text));
        let rest = text.strip_prefix(OF_RUN).filter(|rest| !rest.starts_with(OF_RUN));
        let of_run = rest.map(|rest| Box::new(Self::from(rest.to_owned())));
        Self { wild, addresses: addresses_in(&text), of_run, is_wide: false, text }
    }
}

/// Reads `memory[ADDRESS]` or `memory[FIRST..LAST]`. Only hexadecimal counts, since a log may have
/// an array of that name.
fn addresses_in(name: &str) -> Option<RangeInclusive<u64>> {
    let inside = name.strip_prefix("memory[")?.strip_suffix(']')?;
    let address = |text: &str| {
        let is_decimal = text.trim().parse::<u64>().is_ok();
        tracedb_model::image::banked_address(text).filter(|_| !is_decimal)
    };
    let (first, last) = inside.split_once("..").unwrap_or((inside, inside));
    Some(address(first)?..=address(last)?)
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.text
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Whether a name is `whole`, or that of one of its members or elements.
pub fn is_part_of(name: &str, whole: &str) -> bool {
    name.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The name, and each whole that it is a part of.
fn beginnings(name: &str) -> impl Iterator<Item = &str> {
    [name].into_iter().chain(name.rmatch_indices(['.', '[']).map(|(at, _)| &name[..at]))
}

/// The sorts of thing that may share a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    /// A signal or a symbol.
    Signal,
    /// A written file, as `files[PATH]`.
    File,
    /// Events, their fields, memory, and how a run ends.
    Other,
}

/// The globs of `--only`, `--ignore`, `--require` and the rules, as they apply to one sort of thing.
pub struct Filter<'a> {
    options: &'a Options,
    sort: Sort,
    /// The globs that name a signal, and so no other thing of that name.
    of_signals: BTreeSet<String>,
    only: Vec<Glob>,
    ignore: Vec<Glob>,
    require: Vec<Glob>,
}

impl<'a> Filter<'a> {
    /// The filter for signals.
    pub fn new(options: &'a Options) -> Self {
        Self::of(options, Sort::Signal, BTreeSet::new())
    }

    pub fn of(options: &'a Options, sort: Sort, of_signals: BTreeSet<String>) -> Self {
        let globs =
            |texts: &[String]| -> Vec<Glob> { texts.iter().cloned().map(Glob::from).collect() };
        let only = globs(&options.only).into_iter().map(|glob| Glob { is_wide: true, ..glob });
        Self {
            options,
            sort,
            of_signals,
            only: only.collect(),
            ignore: globs(&options.ignore),
            require: globs(&options.require),
        }
    }

    /// What a glob means for this sort of thing, if anything.
    pub fn meaning<'g>(&self, glob: &'g Glob) -> Option<&'g Glob> {
        match self.sort {
            Sort::Signal => Some(glob),
            _ if !glob.has_wildcard() && self.is_of_signals(glob) => None,
            _ => Some(glob.unmarked()),
        }
    }

    fn is_of_signals(&self, glob: &Glob) -> bool {
        !glob.is_wide && self.of_signals.contains(&glob.text)
    }

    /// Whether a glob names a thing of this sort that has these names.
    pub fn covers(&self, glob: &Glob, names: &[&str]) -> bool {
        let Some(meant) = self.meaning(glob) else { return false };
        match self.sort {
            Sort::File => {
                names.iter().any(|name| meant.covers_file(name, !self.is_of_signals(glob)))
            }
            _ => meant.covers_any(names),
        }
    }

    /// The globs that mean one thing where a name stands for several: all but those of `--only`.
    pub fn narrow_globs(&self) -> Vec<&Glob> {
        let rules = &self.options.rules;
        let mut globs: Vec<&Glob> = self.ignores().map(|(_, glob)| glob).collect();
        globs.extend(self.requirements().map(|(_, glob)| glob));
        globs.extend(rules.accept.iter().filter_map(|rule| rule.what.as_ref()));
        globs.extend(rules.map.iter().map(|rule| &rule.what));
        globs.extend(rules.mask.iter().map(|rule| &rule.what));
        globs.extend(rules.tolerance.iter().map(|rule| &rule.what));
        globs.sort_unstable_by(|one, other| one.text.cmp(&other.text));
        globs.dedup_by(|one, other| one.text == other.text);
        globs
    }

    /// Whether any glob may leave something out.
    pub fn has_globs(&self) -> bool {
        !self.only.is_empty() || self.ignores().next().is_some()
    }

    pub fn only(&self) -> impl Iterator<Item = (RuleId, &Glob)> {
        RuleKind::OnlyFlag.number(&self.only)
    }

    pub fn requirements(&self) -> impl Iterator<Item = (RuleId, &Glob)> {
        let rules = self.options.rules.require.iter().map(|rule| &rule.what);
        RuleKind::Require.number(rules).chain(RuleKind::RequireFlag.number(&self.require))
    }

    /// Whether a glob asks for something with these names to be compared.
    pub fn insists_on(&self, names: &[&str]) -> bool {
        self.only().chain(self.requirements()).any(|(_, glob)| glob.unmarked().covers_any(names))
    }

    /// Whether the globs leave something with these names to be compared.
    pub fn keeps(&self, names: &[&str]) -> bool {
        self.ignoring(names).next().is_none() && self.admits(names)
    }

    /// Why the globs leave out something that both runs have, if they do. Counts their matches.
    pub fn why_not(&self, names: &[&str], tally: &Tally) -> Option<Why> {
        tally.add_each(self.asking(names));
        self.why_not_lone(names, tally)
    }

    /// As [`Filter::why_not`], going by `--only` alone.
    pub fn why_not_asked(&self, names: &[&str], tally: &Tally) -> Option<Why> {
        let is_asked_for = tally.add_each(self.asking(names)) || self.only.is_empty();
        (!is_asked_for).then_some(Why::NotAskedFor)
    }

    /// As [`Filter::why_not`], for something that only one run has, which is no match for `--only`.
    pub fn why_not_lone(&self, names: &[&str], tally: &Tally) -> Option<Why> {
        if tally.add_each(self.ignoring(names)) {
            Some(Why::Ignored)
        } else if self.admits(names) {
            None
        } else {
            Some(Why::NotAskedFor)
        }
    }

    /// Whether the globs could leave out some fields of a kind that is compared.
    pub fn may_leave_out_field_of(&self, [left, right]: &[String; 2]) -> bool {
        let mut globs = self.ignores().filter_map(|(_, glob)| self.meaning(glob));
        !self.admits(&[left, right]) || globs.any(|glob| glob.may_name_field_of(left))
    }

    fn ignores(&self) -> impl Iterator<Item = (RuleId, &Glob)> {
        let rules = self.options.rules.ignore.iter().map(|rule| &rule.what);
        RuleKind::Ignore.number(rules).chain(RuleKind::IgnoreFlag.number(&self.ignore))
    }

    /// The rules that ignore something with these names.
    pub fn ignoring(&self, names: &[&str]) -> impl Iterator<Item = RuleId> {
        self.ignores().filter(move |(_, glob)| self.covers(glob, names)).map(|(id, _)| id)
    }

    /// The rule that ignores exactly this word, with no wildcard.
    pub fn naming(&self, word: &str) -> Option<RuleId> {
        let is_word = |glob: &Glob| self.meaning(glob).is_some_and(|meant| meant.text == word);
        self.ignores().find(|(_, glob)| is_word(glob)).map(|(id, _)| id)
    }

    /// The globs of `--only` that ask for something with these names.
    fn asking(&self, names: &[&str]) -> impl Iterator<Item = RuleId> {
        self.only().filter(move |(_, glob)| self.covers(glob, names)).map(|(id, _)| id)
    }

    pub fn admits(&self, names: &[&str]) -> bool {
        self.only.is_empty() || self.asking(names).next().is_some()
    }

    /// Whether `--only` admits a kind of event, or one of its fields.
    pub fn admits_part_of(&self, names: &[&str]) -> bool {
        let asks_part = |glob: &Glob| names.iter().any(|name| is_part_of(&glob.text, name));
        self.admits(names) || self.only.iter().filter_map(|glob| self.meaning(glob)).any(asks_part)
    }
}

/// The users' names for a machine's signals, found faster than [`Symbols::name_of`] finds one.
#[derive(Default)]
pub struct Aliases<'a>(FxHashMap<&'a str, &'a str>);

impl<'a> Aliases<'a> {
    pub fn add(&mut self, symbols: &'a Symbols) {
        for symbol in symbols.data() {
            if let Meaning::Expression(expression) = &symbol.meaning {
                self.0.entry(expression).or_insert(&symbol.name);
            }
        }
    }

    /// A watched symbol also goes by what it stands for, unless that is a route that no one writes.
    pub fn add_watches(&mut self, watches: &'a [Watch]) {
        for watch in watches.iter().filter(|watch| watch.name != watch.expression) {
            if !Reading::is_written_in(&watch.expression) {
                self.0.entry(&watch.name).or_insert(&watch.expression);
            }
        }
    }

    pub fn of(&self, name: &str) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        beginnings(name).find_map(|beginning| {
            self.0.get(beginning).map(|alias| format!("{alias}{}", &name[beginning.len()..]))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_are_plain_and_parts_are_covered() {
        let covers = |glob: &str, name| Glob::from(glob.to_owned()).covers(name);
        assert!(covers("global[12]", "global[12]") && !covers("global[12]", "global1"));
        assert!(covers("object[*]", "object[3].parent") && covers("object", "object[3].parent"));
        assert!(covers("*.parent", "object[3].parent") && !covers("*.parent", "object[3].child"));
        assert!(!covers("PC", "PCMEM"));
        let stack = "memory[0xDF00..0xDFFF]";
        assert!(covers(stack, "memory[0xdfff]") && !covers(stack, "memory[0xe000]"));
        assert!(covers("memory[02:D000]", "memory[0x2d000]") && !covers(stack, "memory"));
    }
}
