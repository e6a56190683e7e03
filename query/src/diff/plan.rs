//! What two runs have in common, and so what there is to compare.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use tracedb_model::{Depth, Error, Recipe, Result, SignalId, Symbols, kinds, near_names, some_of};
use tracedb_store::{Catalog, Run};

use super::leniency::Leniency;
use super::names::{Aliases, Filter};
use super::rules::{Matches, RuleId, RuleKind};
use super::{Align, Both, Compared, LEFT, Options, RIGHT, SIDES, try_both};

const NEVER_COMPARED: [&str; 3] = [kinds::STDERR, kinds::SAMPLE, kinds::PREAMBLE];
/// The families whose sources choose what they report.
pub const PROCESS: &str = "process";
const IMPORT: &str = "import";
pub const MEMORY: &str = "memory";
/// Rules may call the `output` events so.
pub const TEXT: &str = "text";

/// A signal of the left, and the right's signal that it is compared with.
pub struct Pair<'a> {
    pub ids: Both<SignalId>,
    pub leniency: Leniency<'a>,
}

pub struct Plan<'a> {
    pub runs: Both<&'a Run>,
    pub options: &'a Options,
    pub catalogs: Both<&'a Catalog>,
    pub symbols: Both<&'a Symbols>,
    pub filter: Filter<'a>,
    aliases: Aliases<'a>,
    pub align: Align,
    pub pairs: Vec<Pair<'a>>,
    /// Whether chunks with one hash are sure to hold no difference.
    pub trusts_hashes: bool,
    /// Each side's name for the kinds of event that are compared one by one.
    pub kinds: Vec<Both<String>>,
    pub compares_inputs: bool,
    pub compares_text: bool,
    pub compares_writes: bool,
    pub only_signals: Both<Vec<String>>,
    pub only_events: Both<Vec<String>>,
    /// As `KIND.FIELD`, found while events are compared.
    pub only_fields: RefCell<Both<BTreeSet<String>>>,
    /// Whether some draw had its value on one side alone.
    pub lacks_draw_values: Cell<bool>,
    pub matches: Matches,
    notes: RefCell<Vec<String>>,
}

impl<'a> Plan<'a> {
    pub fn new(runs: Both<&'a Run>, options: &'a Options) -> Result<Self> {
        options.rules.check()?;
        let mut symbols = try_both(|side| runs[side].symbols())?;
        let program = |run: &'a Run| run.files().remove(Recipe::PROGRAM);
        if let Some(bare) = symbols.iter().position(|symbols| symbols.is_empty())
            && program(runs[bare]).is_some_and(|own| Some(own) == program(runs[1 - bare]))
        {
            symbols[bare] = symbols[1 - bare];
        }
        let mut aliases = Aliases::default();
        symbols.into_iter().for_each(|symbols| aliases.add(symbols));
        aliases.add_watches(runs[LEFT].watches());
        let mut plan = Self {
            runs,
            options,
            catalogs: try_both(|side| runs[side].catalog())?,
            symbols,
            filter: Filter::new(options),
            aliases,
            align: Align::Step,
            pairs: Vec::new(),
            trusts_hashes: true,
            kinds: Vec::new(),
            compares_inputs: false,
            compares_text: false,
            compares_writes: false,
            only_signals: Both::default(),
            only_events: Both::default(),
            only_fields: RefCell::default(),
            lacks_draw_values: Cell::new(false),
            matches: Matches::new(options),
            notes: RefCell::default(),
        };
        plan.pair_signals();
        plan.pair_kinds();
        let is_full = runs.iter().all(|run| run.info().depth == Depth::Full);
        let has_writes = runs.map(|run| run.write_count() > 0);
        plan.compares_writes = is_full
            && (has_writes == [true; 2] || has_writes.contains(&true) && plan.is_one_machine())
            && plan.takes(&[MEMORY]);
        plan.align = match options.align.as_ref().or(options.rules.align.as_ref()) {
            Some(align) => align.clone(),
            None => plan.natural_alignment()?,
        };
        plan.check_globs()?;
        Ok(plan)
    }

    pub fn is_sampled(&self) -> bool {
        self.runs.iter().any(|run| run.info().profile.sampled)
    }

    pub fn is_exact(&self) -> bool {
        self.options.exact || self.options.rules.exact
    }

    pub fn is_one_family(&self) -> bool {
        self.family(LEFT) == self.family(RIGHT)
    }

    fn family(&self, side: usize) -> &str {
        &self.runs[side].info().profile.family
    }

    /// Whether both runs would record the same things, if they did the same.
    fn is_one_machine(&self) -> bool {
        let [left, right] = self.runs.map(Run::info);
        (&left.machine, left.depth) == (&right.machine, right.depth)
            && !self.is_sampled()
            && ![PROCESS, IMPORT].contains(&self.family(LEFT))
    }

    pub fn name(&self, side: usize) -> &str {
        self.runs[side].name()
    }

    pub fn note(&self, note: String) {
        let mut notes = self.notes.borrow_mut();
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.borrow().clone()
    }

    /// The left's name of a pair, which differences carry.
    pub fn pair_name(&self, pair: usize) -> &'a str {
        &self.catalogs[LEFT].signal(self.pairs[pair].ids[LEFT]).name
    }

    /// Calls `use_names` with every name that rules may call two signals by.
    pub fn with_names<T>(&self, ids: Both<SignalId>, use_names: impl FnOnce(&[&str]) -> T) -> T {
        let [left, right] = SIDES.map(|side| self.catalogs[side].signal(ids[side]).name.as_str());
        match self.aliases.of(left) {
            None if left == right => use_names(&[left]),
            None => use_names(&[left, right]),
            Some(alias) => use_names(&[left, right, &alias]),
        }
    }

    /// A stored signal by its own name or a symbol's.
    pub fn find_signal(&self, side: usize, name: &str) -> Option<SignalId> {
        let catalog = self.catalogs[side];
        catalog.find(name).or_else(|| catalog.find(&self.symbols[side].expression(name)?))
    }

    /// Whether the globs leave something with these names to be compared. Counts their matches.
    pub fn takes(&self, names: &[&str]) -> bool {
        let count = |id| self.matches.add(id, 1);
        self.filter.asking(names).for_each(count);
        self.filter.ignoring(names).map(count).count() == 0 && self.filter.admits(names)
    }

    /// The right's name for one of the left's, if a rule gives one.
    pub fn renamed(&self, name: &str) -> Option<(RuleId, String)> {
        let mut rules = RuleKind::Rename.number(&self.options.rules.rename);
        rules.find_map(|(id, rule)| Some((id, rule.apply(name)?)))
    }

    fn pair_signals(&mut self) {
        let mut is_paired = self.catalogs.map(|catalog| vec![false; catalog.signals().len()]);
        let name = |side: usize, id| self.catalogs[side].signal(id).name.as_str();
        let mut found = Vec::with_capacity(is_paired[LEFT].len());
        let mut renamed_to = vec![false; is_paired[RIGHT].len()];
        let mut add = |ids: Both<SignalId>, is_paired: &mut Both<Vec<bool>>| {
            SIDES.into_iter().for_each(|side| is_paired[side][ids[side].index()] = true);
            found.push(ids);
        };
        for left in self.catalogs[LEFT].ids().filter(|_| !self.options.rules.rename.is_empty()) {
            let by_alias = || self.renamed(&self.aliases.of(name(LEFT, left))?);
            if let Some((rule, other)) = self.renamed(name(LEFT, left)).or_else(by_alias)
                && let Some(right) = self.find_signal(RIGHT, &other)
            {
                self.matches.add(rule, 1);
                renamed_to[right.index()] = true;
                add([left, right], &mut is_paired);
            }
        }
        for left in self.catalogs[LEFT].ids() {
            let right = self.catalogs[RIGHT].find(name(LEFT, left));
            if let Some(right) = right.filter(|right| !renamed_to[right.index()])
                && !is_paired[LEFT][left.index()]
            {
                add([left, right], &mut is_paired);
            }
        }
        // One side's signal may be a symbol's name for a signal of the other.
        for side in SIDES.into_iter().filter(|&side| !self.symbols[1 - side].is_empty()) {
            for own in self.catalogs[side].ids() {
                if !is_paired[side][own.index()]
                    && self.catalogs[1 - side].find(name(side, own)).is_none()
                    && let Some(other) = self.find_signal(1 - side, name(side, own))
                {
                    add(if side == LEFT { [own, other] } else { [other, own] }, &mut is_paired);
                }
            }
        }
        found.sort_unstable();
        // A watched symbol for a stored signal would tell each of its differences a second time.
        let twins = self.runs[LEFT].watches().iter().filter_map(|watch| {
            let ids =
                |name| Some([self.catalogs[LEFT].find(name)?, self.catalogs[RIGHT].find(name)?]);
            let is_twin = watch.name != watch.expression
                && self.aliases.of(&watch.expression).as_ref() == Some(&watch.name)
                && self.runs[RIGHT].watches().contains(watch)
                && found.binary_search(&ids(&watch.expression)?).is_ok();
            ids(&watch.name).filter(|_| is_twin)
        });
        let twins: BTreeSet<_> = twins.collect();
        found.retain(|ids| !twins.contains(ids));

        let (options, rules) = (self.options, &self.options.rules);
        let globs = [options.only.len(), options.ignore.len(), rules.ignore.len()];
        let lenient = [rules.map.len(), rules.mask.len(), rules.tolerance.len()];
        let has_rules = globs.into_iter().chain(lenient).any(|count| count > 0);
        for ids in found {
            let by_rules = |names: &[&str]| self.takes(names).then(|| Leniency::of(rules, names));
            let leniency =
                if has_rules { self.with_names(ids, by_rules) } else { Some(Leniency::default()) };
            if let Some(leniency) = leniency {
                self.trusts_hashes &=
                    leniency.keeps_equals() && name(LEFT, ids[LEFT]) == name(RIGHT, ids[RIGHT]);
                self.pairs.push(Pair { ids, leniency });
            }
        }
        self.only_signals = SIDES.map(|side| {
            let lone = self.catalogs[side].ids().filter(|id| !is_paired[side][id.index()]);
            let lone = lone.map(|id| name(side, id));
            lone.filter(|name| self.lists_lone(&[name])).map(str::to_owned).collect()
        });
    }

    /// Whether to mention something that only one side has.
    fn lists_lone(&self, names: &[&str]) -> bool {
        let ignoring = self.filter.ignoring(names).map(|id| self.matches.add(id, 1));
        ignoring.count() == 0 && self.filter.admits(names)
    }

    fn pair_kinds(&mut self) {
        let [left, mut right] = self.runs.map(|run| {
            let counts = run.event_counts().into_iter();
            let compared =
                counts.filter(|(kind, count)| *count > 0 && !NEVER_COMPARED.contains(kind));
            compared.map(|(kind, _)| kind).collect::<Vec<_>>()
        });
        let mut lone = Both::<Vec<&str>>::default();
        for kind in left {
            let renamed = self.renamed(kind).filter(|(_, other)| right.contains(&other.as_str()));
            let other = renamed.as_ref().map_or(kind, |(_, other)| other);
            match right.iter().position(|kind| *kind == other) {
                Some(at) => self.add_kind([kind, right.remove(at)]),
                None => lone[LEFT].push(kind),
            }
            renamed.into_iter().for_each(|(rule, _)| self.matches.add(rule, 1));
        }
        lone[RIGHT] = right;
        for side in SIDES {
            for kind in std::mem::take(&mut lone[side]) {
                if self.is_lack_telling(kind) {
                    self.add_kind([kind; 2]);
                } else if self.lists_lone(&[kind]) {
                    self.only_events[side].push(kind.to_owned());
                }
            }
        }
    }

    /// Whether a run with no event of this kind did none, rather than recorded none.
    fn is_lack_telling(&self, kind: &str) -> bool {
        match kind {
            kinds::OUTPUT => self.is_one_family() && self.family(LEFT) != IMPORT,
            kinds::RANDOM | kinds::WARNING => self.is_one_machine(),
            _ => false,
        }
    }

    fn add_kind(&mut self, kinds: Both<&str>) {
        let names = if kinds[LEFT] == kinds::OUTPUT { [kinds::OUTPUT, TEXT] } else { kinds };
        let is_ignored = self.filter.ignoring(&names).next().is_some();
        if !self.takes(&names) && (is_ignored || !self.filter.admits_part_of(&names)) {
            return;
        }
        let outputs_values = self.runs.iter().all(|run| run.info().profile.outputs_values);
        match kinds {
            [kinds::INPUT, kinds::INPUT] => self.compares_inputs = true,
            [kinds::OUTPUT, kinds::OUTPUT] if !outputs_values => self.compares_text = true,
            _ => self.kinds.push(kinds.map(str::to_owned)),
        }
    }

    fn natural_alignment(&self) -> Result<Align> {
        let infos = self.runs.map(Run::info);
        let preambles = try_both(|side| {
            let lines = self.runs[side].events(kinds::PREAMBLE).iter_from(0);
            lines.map(|line| Ok(line?.payload)).collect::<Result<Vec<_>>>()
        })?;
        let steps_are_turns = |side: usize| {
            [PROCESS, IMPORT].contains(&self.family(side))
                && infos[side].turns > 0
                && infos[side].steps == infos[side].turns
        };
        // A log of steps with no turns in it could only be compared at its very end.
        let is_log_of_steps = |side: usize| {
            self.family(side) == IMPORT
                && infos[side].turns == 0
                && (infos[1 - side].turns == 0 || infos[1 - side].depth == Depth::Full)
        };
        // Pictures with no turns between them can be lined up only with other pictures.
        let is_album = |side: usize| {
            [PROCESS, IMPORT].contains(&self.family(side))
                && infos[side].turns == 0
                && self.runs.iter().all(|run| !run.events(kinds::FRAME).is_empty())
        };
        if !self.is_one_family() && SIDES.into_iter().any(is_album) {
            return Ok(Align::Event(kinds::FRAME.to_owned()));
        }
        let is_by_step = if self.is_one_family() {
            preambles[LEFT] == preambles[RIGHT] && !SIDES.into_iter().any(steps_are_turns)
        } else {
            SIDES.into_iter().any(is_log_of_steps)
        };
        Ok(if is_by_step { Align::Step } else { Align::Turn })
    }

    fn check_globs(&self) -> Result<()> {
        for (id, glob) in RuleKind::OnlyFlag.number(&self.options.only) {
            let names_field = |kinds: &Both<String>| glob.starts_with(&format!("{}.", kinds[LEFT]));
            if self.matches.of(id) == 0 && !self.kinds.iter().any(names_field) {
                let cause = format!("--only {glob} names nothing that both runs have");
                return Err(Error::not_found(cause + &self.near(glob)));
            }
        }
        Ok(())
    }

    /// "; did you mean …?" among all that either run has.
    pub fn near(&self, name: &str) -> String {
        let signals = self.catalogs.iter().flat_map(|catalog| catalog.signals());
        let kinds = self.runs.into_iter().flat_map(|run| run.event_counts().into_keys());
        let names = signals.map(|signal| signal.name.as_str()).chain(kinds);
        near_names(name, names.filter(|other| *other != name))
    }

    pub fn has_subject(&self) -> bool {
        !self.pairs.is_empty()
            || !self.kinds.is_empty()
            || self.compares_text
            || self.compares_writes
            || self.is_about_inputs()
    }

    /// Equal inputs say nothing about two programs, unless they are what the user asks about.
    fn is_about_inputs(&self) -> bool {
        self.compares_inputs && !self.options.only.is_empty()
    }

    /// Comparing nothing is trouble, never "equal".
    pub fn require_some(&self, compared: &Compared) -> Result<()> {
        let Compared { outputs, states, draws, frames, events, writes, .. } = *compared;
        if self.is_about_inputs() || [outputs, states, draws, frames, events, writes] != [0; 6] {
            return Ok(());
        }
        let has = |side: usize| {
            let names = [&self.only_signals[side][..], &self.only_events[side]].concat();
            (!names.is_empty())
                .then(|| format!("; only `{}` has {}", self.name(side), some_of(&names)))
        };
        let [left, right] = SIDES.map(|side| self.name(side));
        let hints: String = SIDES.into_iter().filter_map(has).collect();
        Err(Error::invalid(format!(
            "nothing to compare: `{left}` and `{right}` have no text, signal or event in common \
             that is not ignored, skipped or dropped{hints}"
        )))
    }
}
