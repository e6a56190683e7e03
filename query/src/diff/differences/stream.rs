//! Merges the differences of all sources into one order.

use std::collections::VecDeque;

use tracedb_model::Result;

use super::accept::Acceptance;
use super::describer::Describer;
use super::dialogue::Dialogue;
use super::ending::{self, Outcomes};
use super::events::EventSource;
use super::files::Files;
use super::memory::Memory;
use super::signals::Signals;
use super::writes::Writes;
use super::{Body, Found, Halt, Source, Totals};
use crate::diff::alignment::last_pass::LastPass;
use crate::diff::alignment::states::Scan;
use crate::diff::alignment::window::{Moment, Window};
use crate::diff::alignment::windows::{Aligned, Windows};
use crate::diff::ledger::Item;
use crate::diff::pairing::{MEMORY, Pairing};
use crate::diff::tally::Tally;
use crate::diff::{Align, SIDES};

pub struct Differences<'a> {
    pub pairing: &'a Pairing<'a>,
    pub tally: &'a Tally,
    pub windows: Windows<'a>,
    window: Window,
    signals: Signals<'a>,
    others: Vec<Box<dyn Source<'a> + 'a>>,
    /// The next difference of each source in the window. The last is that of the signals.
    heads: Vec<Option<Found>>,
    /// What an accepted difference hid.
    uncovered: Option<Found>,
    /// What follows the window: extra ticks, or those of the longer run.
    after_window: VecDeque<Found>,
    has_ended: bool,
    acceptance: Acceptance,
}

impl<'a> Differences<'a> {
    pub fn new(
        pairing: &'a Pairing<'a>,
        tally: &'a Tally,
        mut windows: Windows<'a>,
    ) -> Result<Self> {
        let clocks = &mut windows.clocks;
        let mut others: Vec<Box<dyn Source>> =
            vec![Box::new(Dialogue::new(pairing, tally, clocks)?)];
        for names in &pairing.kinds.pairs {
            others.push(Box::new(EventSource::new(pairing, tally, names, clocks)?));
        }
        if pairing.writes_left_out.is_none() {
            others.push(Box::new(Writes::new(pairing, tally, clocks)?));
        }
        if pairing.memory.is_compared() {
            others.push(Box::new(Memory::new(pairing, tally)?));
        }
        others.push(Box::new(Files::new(pairing)));
        others.push(Box::new(Outcomes::new(pairing, tally)));
        Ok(Self {
            pairing,
            tally,
            windows,
            window: Window::default(),
            signals: Signals::new(pairing),
            others,
            heads: Vec::new(),
            uncovered: None,
            after_window: VecDeque::new(),
            has_ended: false,
            acceptance: Acceptance::default(),
        })
    }

    pub fn describer(&mut self) -> Describer<'_, 'a> {
        let reach = self.windows.reach();
        Describer { pairing: self.pairing, clocks: &mut self.windows.clocks, reach }
    }

    /// How the states of the present window compare.
    pub fn scan(&self) -> &Scan<'a> {
        &self.signals.scan
    }

    pub fn next(&mut self) -> Result<Option<Found>> {
        loop {
            let mut found = self.next_in_window()?.or_else(|| self.after_window.pop_front());
            if found.is_none() && !self.has_ended {
                self.open_window()?;
                continue;
            }
            if found.is_none() {
                found = self.next_at_end()?;
            }
            return self.judge(found);
        }
    }

    /// The next difference, if it is at this place. This never reads a further window.
    pub fn next_at(&mut self, place: u64) -> Result<Option<Found>> {
        let mut waiting = self.heads.iter().flatten().chain(&self.uncovered);
        if !waiting.any(|head| head.at.place == place) {
            return Ok(None);
        }
        let found = self.next_in_window()?;
        self.judge(found)
    }

    fn next_in_window(&mut self) -> Result<Option<Found>> {
        if self.uncovered.is_some() {
            return Ok(self.uncovered.take());
        }
        let heads = self.heads.iter().enumerate();
        let orders = heads.filter_map(|(index, head)| Some((head.as_ref()?.order(), index)));
        let Some((_, index)) = orders.min() else { return Ok(None) };
        let next = self.read_source(index)?;
        Ok(std::mem::replace(&mut self.heads[index], next))
    }

    fn read_source(&mut self, index: usize) -> Result<Option<Found>> {
        match self.others.get_mut(index) {
            Some(source) => source.next(&self.window, &mut self.windows.clocks),
            None => self.signals.next(&self.window, &mut self.windows.clocks),
        }
    }

    fn open_window(&mut self) -> Result<()> {
        let Some(Aligned { window, scan, slip }) = self.windows.next()? else {
            self.has_ended = true;
            // With nothing in common, a difference in length would pass for a verdict.
            if self.pairing.has_subject() || self.pairing.has_given_up() {
                let tally = self.tally;
                let end = self.windows.reach().end;
                let missing = ending::missing(&mut self.describer(), tally)?;
                self.after_window.extend(missing.map(|missing| Found::new(end, false, missing)));
            }
            return Ok(());
        };
        for &(rule, count) in &scan.excused {
            self.tally.add(rule, count);
        }
        self.window = window;
        self.signals.open(scan);
        if let Some(slip) = slip
            && !ending::is_waived(self.pairing, self.tally, ending::EXTRA)
        {
            let extra = ending::extra(&mut self.describer(), slip)?;
            self.after_window.push_back(Found::new(slip.from, true, extra));
        }
        self.heads =
            (0..=self.others.len()).map(|index| self.read_source(index)).collect::<Result<_>>()?;
        Ok(())
    }

    fn next_at_end(&mut self) -> Result<Option<Found>> {
        let reach = self.windows.reach();
        for source in &mut self.others {
            if let Some(found) = source.next_at_end(reach, &mut self.windows.clocks)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Finds out whether a rule accepts a difference.
    fn judge(&mut self, found: Option<Found>) -> Result<Option<Found>> {
        let Some(mut found) = found else { return Ok(None) };
        let reach = self.windows.reach();
        found.is_beyond = found.at == reach.end;
        if self.pairing.options.rules.accept.is_empty() {
            return Ok(Some(found));
        }
        let mut describer =
            Describer { pairing: self.pairing, clocks: &mut self.windows.clocks, reach };
        found.accepted_by = self.acceptance.rule_for(&found, &mut describer, self.tally)?;
        if found.accepted_by.is_some() && !found.behind.is_empty() {
            let mut behind = std::mem::take(&mut found.behind);
            let body = Body::Other(Box::new(behind.remove(0)));
            self.uncovered =
                Some(Found { is_early: found.is_early, behind, ..Found::of(found.at, body) });
        }
        Ok(Some(found))
    }

    /// What was compared and what was not: in all, or up to and with the moment `stop`.
    pub fn totals(&mut self, stop: Option<Moment>) -> Result<Totals> {
        let pairing = self.pairing;
        let halt = Halt { reach: self.windows.reach(), stop };
        let mut totals = Totals::default();
        totals.steps = self.windows.account(stop, halt.why(), &mut totals.ledger);
        if pairing.unit == Align::Step {
            totals.compared.steps = halt.places();
        }
        // Where no moment was lined up, the signals are not to blame.
        if stop.is_none() && halt.places() > 0 {
            totals.never_known.clone_from(&self.windows.never_known);
            if halt.reach.left_over == [0; 2] {
                totals.ledger.enter(&LastPass::of(pairing)?.omissions(&totals.never_known));
            }
            self.windows.account_for_blind_spots(&mut totals.ledger);
        }
        self.signals.sum_up(halt, &mut self.windows.clocks, &mut totals)?;
        totals.ledger.enter(&pairing.kinds.omissions);
        totals.ledger.enter(&pairing.memory.omissions);
        for source in &mut self.others {
            source.sum_up(halt, &mut self.windows.clocks, &mut totals)?;
        }
        if let Some(why) = pairing.writes_left_out {
            for side in SIDES {
                totals.ledger.leave_out(
                    side,
                    Item::Write,
                    MEMORY,
                    pairing.runs[side].write_count(),
                    why,
                );
            }
        }
        Ok(totals)
    }
}
