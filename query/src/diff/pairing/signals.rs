//! Pairs the signals of two runs: by a rule, by name, by a symbol, and then by shape.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tracedb_model::{Depth, Meaning, SignalId, SignalType, Source, shell_word, some_of};

use super::parts::Part;
use super::{Pairing, shapes};
use crate::diff::ledger::{Item, Omission, Why};
use crate::diff::leniency::Leniency;
use crate::diff::names::is_part_of;
use crate::diff::tally::Tally;
use crate::diff::{Both, LEFT, RIGHT, SIDES, in_order};

/// What makes two signals a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PairedBy {
    Name,
    /// A `rename` rule.
    Rename,
    /// One's name is a symbol for the other.
    Symbol,
    /// The names differ only in letter case.
    Case,
    /// One is a part of the other: an element of a list, a bit of a vector, half of a register.
    Part,
}

/// A signal of the left, and the right's signal that it is compared with.
pub struct Pair<'a> {
    pub ids: Both<SignalId>,
    pub names: Both<&'a str>,
    /// The part of each signal that is compared, if not all of it is.
    pub parts: Both<Option<Box<Part>>>,
    pub by: PairedBy,
    /// Few pairs have a rule, and there may be a million pairs.
    leniency: Option<Box<Leniency<'a>>>,
    /// The name of another pair that holds the same value under a better name.
    pub twin_of: Option<&'a str>,
}

impl<'a> Pair<'a> {
    #[inline]
    pub fn leniency(&self) -> &Leniency<'a> {
        self.leniency.as_deref().unwrap_or(&Leniency::NONE)
    }

    /// Whether it only checks that a list has no more elements than the other run.
    pub fn is_surplus(&self) -> bool {
        self.parts.iter().all(Option::is_some)
    }

    /// The name that differences carry: the left's, unless the right's says which part is meant.
    pub fn name(&self) -> &'a str {
        let is_right_finer = self.parts[LEFT].is_some() && self.parts[RIGHT].is_none();
        self.names[if is_right_finer { RIGHT } else { LEFT }]
    }
}

/// Where a pair is some bits of a signal: the names of the whole and the part, and its lowest bit.
pub fn bits_of<'a>(pairing: &Pairing, pair: &Pair<'a>) -> Option<(&'a str, &'a str, u32)> {
    let side = SIDES.into_iter().find(|&side| pair.parts[side].is_some())?;
    let [whole, part] = [pair.names[side], pair.names[1 - side]];
    let catalog = pairing.runs[side].catalog().ok()?;
    let is_list = catalog.signal(catalog.find(whole)?).ty == SignalType::Text;
    let shift = match pair.parts[side].as_deref()? {
        Part::Bits { shift, .. } => *shift,
        Part::Element { bit, .. } if !is_list => (*bit)?,
        _ => return None,
    };
    Some((whole, part, shift))
}

/// Gives the doubt that a rule for all of a signal raises, if the pair is some bits of it.
fn fit_rules_to_part(pairing: &Pairing, pair: &mut Pair) -> Option<String> {
    let (whole, part, shift) = bits_of(pairing, pair)?;
    let unfit = pair.leniency.as_mut()?.fit_to_bits(whole, part, shift)?;
    let rule = unfit.in_words(pairing.options).rule;
    Some(format!(
        "`{rule}` cannot apply to `{whole}`, which is compared in parts; give a rule for `{part}`"
    ))
}

#[derive(Default)]
pub struct SignalPairs<'a> {
    pub pairs: Vec<Pair<'a>>,
    /// Whether chunks with one hash are sure to hold no difference.
    pub trusts_hashes: bool,
    /// How many of each run's stored signals are in a pair.
    pub compared: Both<u64>,
    /// The signals that have no partner, apart from those that a glob leaves out.
    pub lone: Both<Vec<&'a str>>,
    /// For each run, the other's lone signals for which it has a symbol.
    pub unwatched: Both<Vec<String>>,
    /// All else that is left out.
    pub omissions: Vec<Omission>,
    /// Why the runs cannot be called equal, even if all pairs agree, and what settles it.
    pub doubts: Vec<String>,
}

/// The pairs found so far.
pub(super) struct Matcher<'p, 'a> {
    pub pairing: &'p Pairing<'a>,
    is_paired: Both<Vec<bool>>,
    pub found: SignalPairs<'a>,
}

pub(super) fn pair<'a>(pairing: &Pairing<'a>, tally: &Tally) -> SignalPairs<'a> {
    let is_paired = pairing.rosters.each_ref().map(|roster| vec![false; roster.len()]);
    let mut matcher = Matcher { pairing, is_paired, found: SignalPairs::default() };
    matcher
        .found
        .pairs
        .reserve_exact(pairing.rosters[LEFT].len().min(pairing.rosters[RIGHT].len()));
    matcher.by_rules(tally);
    matcher.by_name();
    matcher.by_symbols();
    if !pairing.is_first_edition() {
        matcher.by_case();
        shapes::pair(&mut matcher);
    }
    matcher.finish(tally)
}

impl<'a> Matcher<'_, 'a> {
    pub fn name(&self, side: usize, id: SignalId) -> &'a str {
        self.pairing.rosters[side].name(id)
    }

    pub fn add(&mut self, ids: Both<SignalId>, parts: Both<Option<Part>>, by: PairedBy) {
        for side in SIDES {
            self.is_paired[side][ids[side].index()] = true;
        }
        self.found.pairs.push(Pair {
            ids,
            names: SIDES.map(|side| self.name(side, ids[side])),
            parts: parts.map(|part| part.map(Box::new)),
            by,
            leniency: None,
            twin_of: None,
        });
    }

    fn is_lone(&self, side: usize, id: SignalId) -> bool {
        !self.is_paired[side][id.index()]
    }

    fn lone_ids(&self, side: usize) -> impl Iterator<Item = SignalId> {
        self.pairing.rosters[side].ids().filter(move |&id| self.is_lone(side, id))
    }

    /// Each side's lone signals by their names in lower case, if both sides have any.
    pub fn lone_by_lower_case(&self) -> Option<Both<FxHashMap<String, Vec<SignalId>>>> {
        if SIDES.into_iter().any(|side| self.lone_ids(side).next().is_none()) {
            return None;
        }
        Some(SIDES.map(|side| {
            let mut by_name: FxHashMap<String, Vec<SignalId>> = FxHashMap::default();
            for id in self.lone_ids(side) {
                by_name.entry(self.name(side, id).to_lowercase()).or_default().push(id);
            }
            by_name
        }))
    }

    fn by_rules(&mut self, tally: &Tally) {
        let pairing = self.pairing;
        if pairing.options.rules.rename.is_empty() {
            return;
        }
        for left in pairing.rosters[LEFT].ids() {
            let name = self.name(LEFT, left);
            let by_alias = || pairing.renamed(&pairing.aliases.of(name)?);
            if let Some((rule, other)) = pairing.renamed(name).or_else(by_alias)
                && let Some(right) = pairing.find_signal(RIGHT, &other)
            {
                tally.add(rule, 1);
                self.add([left, right], [None, None], PairedBy::Rename);
            }
        }
    }

    fn by_name(&mut self) {
        for left in self.pairing.rosters[LEFT].ids() {
            if let Some(right) = self.pairing.rosters[RIGHT].find(self.name(LEFT, left))
                && self.is_lone(LEFT, left)
                && self.is_lone(RIGHT, right)
            {
                self.add([left, right], [None, None], PairedBy::Name);
            }
        }
    }

    /// One side's signal may be a symbol's name for a signal of the other.
    fn by_symbols(&mut self) {
        let pairing = self.pairing;
        for side in SIDES {
            if pairing.symbols[1 - side].is_empty() {
                continue;
            }
            for own in pairing.rosters[side].ids() {
                let name = self.name(side, own);
                if self.is_lone(side, own)
                    && pairing.rosters[1 - side].find(name).is_none()
                    && let Some(other) = pairing.find_signal(1 - side, name)
                {
                    self.add(in_order(side, own, other), [None, None], PairedBy::Symbol);
                }
            }
        }
    }

    fn by_case(&mut self) {
        let Some([left, right]) = self.lone_by_lower_case() else { return };
        let mut alike: Vec<Both<&Vec<SignalId>>> =
            left.iter().filter_map(|(name, ids)| Some([ids, right.get(name)?])).collect();
        alike.sort_unstable();
        for ids in alike {
            let ids = SIDES.map(|side| self.not_left_out(side, ids[side]));
            match ids.each_ref().map(Vec::as_slice) {
                [&[left], &[right]] => self.add([left, right], [None, None], PairedBy::Case),
                [[], _] | [_, []] => {}
                _ => self.doubt_case(&ids),
            }
        }
    }

    /// One signal is always kept, so that a glob for its partner's name covers it too.
    fn not_left_out(&self, side: usize, ids: &[SignalId]) -> Vec<SignalId> {
        let is_kept = |id: &SignalId| self.pairing.signal_filter.keeps(&[self.name(side, *id)]);
        ids.iter().copied().filter(|id| ids.len() == 1 || is_kept(id)).collect()
    }

    fn doubt_case(&mut self, ids: &Both<Vec<SignalId>>) {
        let names =
            SIDES.map(|side| ids[side].iter().map(|&id| self.name(side, id)).collect::<Vec<_>>());
        self.found.doubts.push(format!(
            "{} of `{}` and {} of `{}` differ only in letter case, in more than one way; pair them \
             with a rule such as rename = [{{ left = {:?}, right = {:?} }}]",
            some_of(&names[LEFT]),
            self.pairing.name(LEFT),
            some_of(&names[RIGHT]),
            self.pairing.name(RIGHT),
            names[LEFT][0],
            names[RIGHT][0],
        ));
    }

    /// A watched symbol for a stored signal would tell each of its differences a second time.
    fn watched_twins(&self) -> BTreeSet<Both<SignalId>> {
        let pairing = self.pairing;
        let ids =
            |name| Some([pairing.rosters[LEFT].find(name)?, pairing.rosters[RIGHT].find(name)?]);
        let is_pair = |ids| self.found.pairs.binary_search_by_key(&ids, |pair| pair.ids).is_ok();
        let mut twins = BTreeSet::new();
        for watch in pairing.runs[LEFT].watches() {
            if watch.name != watch.expression
                && pairing.aliases.of(&watch.expression).as_ref() == Some(&watch.name)
                && pairing.runs[RIGHT].watches().contains(watch)
                && ids(&watch.expression).is_some_and(is_pair)
            {
                twins.extend(ids(&watch.name));
            }
        }
        twins
    }

    /// Applies the globs and rules, and settles the fate of every signal.
    fn finish(mut self, tally: &Tally) -> SignalPairs<'a> {
        let pairing = self.pairing;
        let rosters = &pairing.rosters;
        // A sort would take room for half of them.
        if !self.found.pairs.is_sorted_by_key(|pair| pair.ids) {
            self.found.pairs.sort_by_key(|pair| pair.ids);
        }
        let twins = self.watched_twins();
        let has_rules = pairing.signal_filter.has_globs() || pairing.options.rules.has_leniency();
        let mut is_compared = rosters.each_ref().map(|roster| vec![false; roster.len()]);
        let mut reasons = rosters.each_ref().map(|roster| vec![None; roster.len()]);
        self.found.pairs.retain_mut(|pair| {
            let is_stored = |side: usize| rosters[side].stored(pair.ids[side]).is_some();
            let is_held = |side: usize| rosters[side].is_held(pair.ids[side]);
            if !SIDES.into_iter().any(|side| is_stored(side) || is_held(side)) {
                return false;
            }
            let mut why = None;
            if twins.contains(&pair.ids) {
                why = Some(Why::Twin);
            } else if has_rules {
                pairing.with_names(pair.names, |names| {
                    why = pairing.signal_filter.why_not(names, tally);
                    let leniency =
                        Leniency::of(&pairing.options.rules, &pairing.signal_filter, names);
                    pair.leniency = leniency.has_rules().then(|| Box::new(leniency));
                });
                self.found.doubts.extend(fit_rules_to_part(pairing, pair));
            }
            for side in SIDES {
                if matches!(pair.parts[side].as_deref(), Some(Part::Nothing)) {
                    continue;
                }
                is_compared[side][pair.ids[side].index()] |= why.is_none();
                reasons[side][pair.ids[side].index()] = why;
            }
            why.is_none()
        });
        self.found.trusts_hashes = pairing.scales == [1; 2]
            && !rosters.iter().any(|roster| roster.has_held())
            && self.found.pairs.iter().all(|pair| {
                pair.leniency().keeps_equals() && pair.names[LEFT] == pair.names[RIGHT]
            });
        for side in SIDES {
            for id in rosters[side].ids().take(rosters[side].stored_len()) {
                if is_compared[side][id.index()] {
                    self.found.compared[side] += 1;
                    continue;
                }
                let name = self.name(side, id);
                let why = reasons[side][id.index()];
                match why.or_else(|| pairing.signal_filter.why_not_lone(&[name], tally)) {
                    Some(why) => {
                        self.found.omissions.push(Omission::new(side, Item::Signal, name, 1, why))
                    }
                    None => self.found.lone[side].push(name),
                }
            }
        }
        if !pairing.is_first_edition() {
            self.doubt_unwatched();
            self.find_twins(&is_compared[LEFT]);
        }
        self.found
    }

    /// A machine may hold one value under two names, and says so in a note; a symbol may too.
    fn find_twins(&mut self, is_compared: &[bool]) {
        let pairing = self.pairing;
        let roster = &pairing.rosters[LEFT];
        for pair in &mut self.found.pairs {
            // The note of `object[3].parent` is the name of the object, which is no twin.
            if !pair.names[LEFT].ends_with(']') {
                continue;
            }
            let note = roster.stored(pair.ids[LEFT]).and_then(|signal| signal.note.as_deref());
            let by_alias = || roster.find(&pairing.aliases.of(pair.names[LEFT])?);
            let twin = note.and_then(|note| roster.find(note)).or_else(by_alias);
            let twin = twin.filter(|&twin| twin != pair.ids[LEFT] && is_compared[twin.index()]);
            pair.twin_of = twin.map(|twin| roster.name(twin));
        }
    }

    /// A remake or a log may report what the machine has a symbol for, and did not store.
    fn doubt_unwatched(&mut self) {
        let pairing = self.pairing;
        for machine in SIDES {
            let reporter = 1 - machine;
            if pairing.source(reporter) == Source::Machine || pairing.symbols[machine].is_empty() {
                continue;
            }
            let lone = self.found.lone[reporter].iter();
            let names: Vec<String> = lone
                .filter(|name| is_unwatched(pairing, machine, name))
                .map(|&name| name.to_owned())
                .collect();
            if names.is_empty() {
                continue;
            }
            let run = pairing.name(machine);
            let watches: String =
                names.iter().map(|name| format!(" --watch {}", shell_word(name))).collect();
            self.found.doubts.push(format!(
                "`{}` reports {}, which `{run}` has symbols for and did not store; compare with the \
                 copy that `tracedb deepen {} --name {}{watches}` makes, or leave them out with --ignore",
                pairing.name(reporter),
                some_of(&names),
                shell_word(run),
                shell_word(&format!("{run}-watched")),
            ));
            self.found.unwatched[machine] = names;
        }
    }
}

/// Whether a machine's symbols give a value to a name that it has no signal for.
fn is_unwatched(pairing: &Pairing, machine: usize, name: &str) -> bool {
    let symbols = pairing.symbols[machine];
    let lower_name = name.to_lowercase();
    let stores_signals = pairing.runs[machine].info().depth >= Depth::Signals;
    symbols.data().any(|symbol| {
        let is_exact = symbol.name.eq_ignore_ascii_case(name);
        if !is_exact && !is_part_of(&lower_name, &symbol.name.to_lowercase()) {
            return false;
        }
        match &symbol.meaning {
            Meaning::Memory { .. } | Meaning::Structured(_) => {
                is_exact || symbols.expression(name).is_some()
            }
            // If `lamp` stands for an object, neither it nor a `lamp.colour` need be a value.
            Meaning::Expression(start) if is_exact => {
                !pairing.rosters[machine].names().any(|stored| is_part_of(stored, start))
            }
            Meaning::Expression(_) => !stores_signals,
            Meaning::Routine { .. } => false,
        }
    })
}
