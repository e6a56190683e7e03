//! Merges the differences of all sources into one order.

use std::collections::VecDeque;

use tracedb_model::{Result, Step, Value};

use super::align::{Aligner, Moment, Window};
use super::leniency::is_same;
use super::plan::{Plan, TEXT};
use super::resync::{self, Resync};
use super::rules::{Accept, RuleId, RuleKind};
use super::sources::dialogue::Dialogue;
use super::sources::events::EventSource;
use super::sources::signals::{self, Signals};
use super::sources::writes::Writes;
use super::sources::{Body, Found, Source, ending, spell};
use super::words::{join, words};
use super::{Align, Category, Compared, Difference, LEFT, SIDES, try_both};

/// After the runs were lined up again, the next slip may be near, and a long window wasted.
const FIRST_WINDOW_AFTER_RESYNC: u64 = 64;

pub struct Walk<'a> {
    plan: &'a Plan<'a>,
    pub aligner: Aligner<'a>,
    signals: Signals<'a>,
    others: Vec<Box<dyn Source<'a> + 'a>>,
    resync: Option<Resync>,
    window: Window,
    window_length: u64,
    /// The next difference of each source in the window. The last is that of the signals.
    heads: Vec<Option<Found>>,
    /// What follows the window: extra ticks, or how the runs end.
    after_window: VecDeque<Found>,
    has_ended: bool,
    has_compared_outcomes: bool,
    /// The rule that accepted each pair's last difference.
    accepted_pairs: Vec<Option<usize>>,
}

impl<'a> Walk<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Result<Self> {
        let resyncs = plan.options.all && !plan.options.keeps_alignment;
        let mut aligner = Aligner::new(plan)?;
        if plan.options.find_offset {
            aligner.start = resync::find_offset(plan, &mut aligner)?;
            aligner.next.ticks = aligner.start;
        }
        let mut others: Vec<Box<dyn Source>> = vec![Box::new(Dialogue::new(plan, &mut aligner)?)];
        for names in &plan.kinds {
            others.push(Box::new(EventSource::new(plan, names, &mut aligner)?));
        }
        if plan.compares_writes {
            others.push(Box::new(Writes::new(plan, &mut aligner)?));
        }
        Ok(Self {
            plan,
            aligner,
            signals: Signals::new(plan),
            others,
            resync: (resyncs && !plan.is_sampled()).then(Resync::default),
            window: Window::default(),
            window_length: u64::MAX,
            heads: Vec::new(),
            after_window: VecDeque::new(),
            has_ended: false,
            has_compared_outcomes: false,
            accepted_pairs: Vec::new(),
        })
    }

    pub fn next(&mut self) -> Result<Option<Found>> {
        loop {
            let found = match self.next_in_window()?.or_else(|| self.after_window.pop_front()) {
                None if self.has_ended => self.next_at_end()?,
                None => {
                    self.open_window()?;
                    continue;
                }
                found => found,
            };
            return found.map(|found| self.with_acceptance(found)).transpose();
        }
    }

    /// The next difference, if it is at this place. This never reads a further window.
    pub fn next_at(&mut self, place: u64) -> Result<Option<Found>> {
        if !self.heads.iter().flatten().any(|head| head.at.place == place) {
            return Ok(None);
        }
        self.next_in_window()?.map(|found| self.with_acceptance(found)).transpose()
    }

    fn next_in_window(&mut self) -> Result<Option<Found>> {
        let orders = self
            .heads
            .iter()
            .enumerate()
            .filter_map(|(index, head)| Some((head.as_ref()?.order(), index)));
        let Some((_, index)) = orders.min() else { return Ok(None) };
        let next = self.read_source(index)?;
        Ok(std::mem::replace(&mut self.heads[index], next))
    }

    fn read_source(&mut self, index: usize) -> Result<Option<Found>> {
        match self.others.get_mut(index) {
            Some(source) => source.next(&self.window, &mut self.aligner),
            None => self.signals.next(&self.window, &mut self.aligner),
        }
    }

    fn open_window(&mut self) -> Result<()> {
        let Some(window) = self.aligner.next_window(self.window_length)? else {
            self.has_ended = true;
            // With nothing in common, a difference in length would pass for a verdict.
            if self.plan.has_subject() || self.plan.runs.into_iter().any(ending::gave_up) {
                let missing = ending::missing(self.plan, &mut self.aligner)?;
                self.after_window
                    .extend(missing.map(|missing| Found::new(self.aligner.next, false, missing)));
            }
            return Ok(());
        };
        self.window = window;
        self.window_length = self.window_length.saturating_mul(4);
        self.signals.open(&self.window, &self.aligner)?;
        if let Some(resync) = &mut self.resync
            && let Some(slip) =
                resync.find(self.plan, &self.window, &self.signals, &mut self.aligner)?
        {
            self.window.cut(slip.from.place);
            self.signals.open(&self.window, &self.aligner)?;
            self.aligner.next = Moment { place: slip.from.place, ticks: slip.to };
            self.window_length = FIRST_WINDOW_AFTER_RESYNC;
            if !ending::is_waived(self.plan, ending::EXTRA) {
                let extra = ending::extra(self.plan, &mut self.aligner, slip.from.ticks, slip.to)?;
                self.after_window.push_back(Found::new(slip.from, true, extra));
            }
        }
        self.heads =
            (0..=self.others.len()).map(|index| self.read_source(index)).collect::<Result<_>>()?;
        Ok(())
    }

    fn next_at_end(&mut self) -> Result<Option<Found>> {
        for source in &mut self.others {
            if let Some(found) = source.next_at_end(&mut self.aligner)? {
                return Ok(Some(found));
            }
        }
        if std::mem::replace(&mut self.has_compared_outcomes, true) {
            return Ok(None);
        }
        let outcomes = ending::outcomes(self.plan, &self.aligner);
        Ok(outcomes.map(|outcomes| Found::new(self.aligner.next, false, outcomes)))
    }

    fn with_acceptance(&mut self, mut found: Found) -> Result<Found> {
        let rules = &self.plan.options.rules.accept;
        if rules.is_empty() {
            return Ok(found);
        }
        found.accepted_by = match found.body {
            Body::Signal { pair, .. } if !found.is_new => {
                return Ok(Found { accepted_by: self.accepted_pairs[pair], ..found });
            }
            Body::Signal { pair, .. } => {
                let difference = self.spell_out(&found)?;
                let find =
                    |names: &[&str]| rules.iter().position(|rule| rule.accepts(&difference, names));
                self.accepted_pairs.resize(self.plan.pairs.len(), None);
                self.accepted_pairs[pair] = self.plan.with_names(self.plan.pairs[pair].ids, find);
                self.accepted_pairs[pair]
            }
            Body::Other(ref difference) => {
                let alias =
                    if difference.category == Category::Text { TEXT } else { &difference.what };
                let is_final = |run: &&tracedb_store::Run| run.info().outcome.is_some();
                let may_be_accepted =
                    difference.category != Category::Ending || self.plan.runs.iter().all(is_final);
                let accepts = |rule: &Accept| rule.accepts(difference, &[&difference.what, alias]);
                rules.iter().position(accepts).filter(|_| may_be_accepted)
            }
        };
        found.accepted_by.inspect(|&rule| self.plan.matches.add(RuleId(RuleKind::Accept, rule), 1));
        Ok(found)
    }

    fn spell_out(&mut self, found: &Found) -> Result<Difference> {
        Ok(match &found.body {
            Body::Other(difference) => Difference::clone(difference),
            Body::Signal { pair, values } => signals::describe(self.plan, *pair, values)
                .at(self.aligner.steps(found.at.ticks)?, self.aligner.turns(found.at.ticks)?),
        })
    }

    /// The difference in full, with its lines and its turn's input.
    pub fn describe(&mut self, found: &Found) -> Result<Difference> {
        let difference = self.spell_out(found)?;
        let [left_line, right_line] = try_both(|side| {
            let (run, step) = (self.plan.runs[side], difference.steps()[side]);
            if step <= run.info().steps { run.source_line(Step(step)) } else { Ok(None) }
        })?;
        let input = self.aligner.clocks[LEFT].input(difference.turn)?;
        Ok(Difference {
            left_line,
            right_line,
            input: input.map(|input| spell(&input.payload)),
            ..difference
        })
    }

    /// What was compared in all, or up to and with the moment that the reader stopped at.
    pub fn compared(&mut self, stop: Option<Moment>) -> Result<Compared> {
        let mut compared = Compared::default();
        self.signals.count(stop, &mut self.aligner, &mut compared)?;
        for source in &mut self.others {
            source.count(stop, &mut self.aligner, &mut compared)?;
        }
        if self.plan.align == Align::Step {
            compared.steps =
                self.aligner.next.place.min(stop.map_or(u64::MAX, |stop| stop.place + 1));
        }
        Ok(compared)
    }

    /// Whether one run has more of a category than was compared, once the walk has ended.
    pub fn has_left_over(&self, category: Category) -> bool {
        self.others.iter().any(|source| source.left_over() == Some(category))
    }
}

impl Accept {
    fn accepts(&self, difference: &Difference, names: &[&str]) -> bool {
        let wanted = [&self.left, &self.right];
        let values = [&difference.left, &difference.right];
        let fits = |side: usize| match (wanted[side], values[side], &difference.passage) {
            (None, ..) => true,
            (Some(wanted), Value::Text(reply), Some(passage)) => {
                lies_within(&wanted.to_string(), reply, passage.ranges[side].clone())
            }
            (Some(wanted), value, _) => {
                is_same(wanted, value) || wanted.to_string() == value.to_string()
            }
        };
        self.what.as_ref().is_none_or(|what| what.covers_any(names))
            && self.key.as_ref().is_none_or(|key| *key == difference.key)
            && self.turn.is_none_or(|turn| turn == difference.turn)
            && self.step.is_none_or(|step| step == difference.left_step)
            && SIDES.map(fits) == [true; 2]
    }
}

/// Whether a passage of a reply lies within some occurrence of `phrase` there.
fn lies_within(phrase: &str, reply: &str, passage: std::ops::Range<usize>) -> bool {
    let phrase = join(&words(phrase.as_bytes(), false).collect::<Vec<_>>(), false);
    // An empty passage lies before the space that follows the word ahead of it.
    let slack = usize::from(passage.is_empty());
    let starts = passage.end.saturating_sub(phrase.len())..=passage.start + slack;
    starts.into_iter().any(|start| reply.get(start..).is_some_and(|rest| rest.starts_with(&phrase)))
}
