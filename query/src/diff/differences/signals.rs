//! Tells the disagreements of a window's states as differences.

use tracedb_model::{Loss, LossCause, Result, Source as RunSource, Value};

use super::{Body, Found, Halt, Source, Totals, show};
use crate::diff::alignment::clock::Clocks;
use crate::diff::alignment::states::Scan;
use crate::diff::alignment::window::Window;
use crate::diff::ledger::{Item, Ledger, Why};
use crate::diff::pairing::Pairing;
use crate::diff::pairing::signals::Pair;
use crate::diff::{Align, Both, Category, Difference, LEFT, RIGHT, SIDES};

pub struct Signals<'a> {
    pairing: &'a Pairing<'a>,
    pub scan: Scan<'a>,
    /// How many of the scan's disagreements have been told.
    given: usize,
    /// The end and the values of each pair's last disagreement. It is empty until there is one.
    latest: Vec<Option<(u64, Both<Value>)>>,
}

impl<'a> Signals<'a> {
    pub fn new(pairing: &'a Pairing<'a>) -> Self {
        Self { pairing, scan: Scan::default(), given: 0, latest: Vec::new() }
    }

    pub fn open(&mut self, scan: Scan<'a>) {
        self.scan = scan;
        self.given = 0;
    }

    fn account(&self, side: usize, ledger: &mut Ledger) {
        let signals = &self.pairing.signals;
        ledger.compare(side, Item::Signal, signals.compared[side]);
        if self.pairing.why_lone(side) == Why::OnlyMachine {
            ledger.enter_machine_signals(side, &signals.lone[side]);
        } else {
            for name in &signals.lone[side] {
                let is_unwatched = signals.unwatched[1 - side].iter().any(|other| other == name);
                let why = if is_unwatched { Why::NotWatched } else { Why::NoPartner };
                ledger.leave_out(side, Item::Signal, name, 1, why);
            }
        }
        // What the source reported and the run does not hold.
        let info = self.pairing.runs[side].info();
        // Within a turn or a tick, only the last value is meant to count.
        let has_rounds = match self.pairing.unit {
            Align::Event(_) => self.pairing.is_by_game_tick(),
            _ => info.turns > 0 || info.profile.aligns_by_tick,
        };
        let other = self.pairing.runs[1 - side].info();
        let other_losses = Loss::from_notes(&other.notes);
        let is_against_machine = other.profile.source() == RunSource::Machine;
        for Loss { what, count, cause, .. } in Loss::from_notes(&info.notes) {
            let is_shared = other_losses.iter().any(|it| it.what == what && it.count == count);
            let why = match cause {
                LossCause::Overwritten if !has_rounds => Why::LastStateOnly,
                LossCause::Omitted if !is_shared && !is_against_machine => Why::OmittedByOne,
                cause => Why::Lost(cause),
            };
            if self.pairing.filter.ignoring(&[&what]).next().is_none() {
                ledger.leave_out(side, Item::Detail, &what, count, why);
            }
        }
    }
}

impl<'a> Source<'a> for Signals<'a> {
    fn next(&mut self, window: &Window, _: &mut Clocks<'a>) -> Result<Option<Found>> {
        let Some(disagreement) = self.scan.disagreements.get(self.given) else { return Ok(None) };
        self.given += 1;
        let pair = disagreement.pair as usize;
        let values = self.scan.values(disagreement)?;
        self.latest.resize(self.pairing.pairs().len(), None);
        let earlier = self.latest[pair].replace((disagreement.end, values.clone()));
        let goes_on =
            earlier.is_some_and(|(end, held)| end == disagreement.place && held == values);
        Ok(Some(Found {
            last: window.moment(disagreement.end - 1),
            is_new: !goes_on,
            ..Found::of(window.moment(disagreement.place), Body::Signal { pair, values })
        }))
    }

    fn sum_up(&mut self, halt: Halt, _: &mut Clocks<'a>, totals: &mut Totals) -> Result<()> {
        let pairs = self.pairing.pairs();
        totals.compared.signals = pairs.iter().filter(|pair| !pair.is_surplus()).count() as u64;
        if !pairs.is_empty() {
            // The runs' ends are no aligning event.
            totals.compared.states = halt.places().min(halt.reach.tail.unwrap_or(u64::MAX));
        }
        totals.ledger.enter(&self.pairing.signals.omissions);
        for side in SIDES {
            self.account(side, &mut totals.ledger);
        }
        Ok(())
    }
}

/// A difference of signals, with no position yet.
pub fn describe(pairing: &Pairing, pair: usize, values: &Both<Value>) -> Difference {
    let pair = &pairing.pairs()[pair];
    let [left, right] = SIDES.map(|side| show_value(pairing, pair, side, &values[side]));
    let title = title(pairing, pair);
    let summary =
        format!("{title}: {left} in {}, {right} in {}", pairing.name(LEFT), pairing.name(RIGHT));
    let is_renamed = pair.names[RIGHT] != pair.name();
    Difference {
        right_what: is_renamed.then(|| pair.names[RIGHT].to_owned()),
        twin_of: pair.twin_of.map(str::to_owned),
        ..Difference::new(Category::Signal, pair.name(), values.clone()).saying(summary)
    }
}

/// A pair's name, and in brackets its other names and what it belongs to.
fn title(pairing: &Pairing, pair: &Pair) -> String {
    let name = pair.name();
    if pair.is_surplus() {
        return format!("{name}, beyond its last element");
    }
    let declared =
        SIDES.into_iter().filter_map(|side| pairing.rosters[side].stored(pair.ids[side]));
    let note = declared.filter_map(|signal| signal.note.as_deref()).next();
    pairing.with_names(pair.names, |names| {
        let mut names: Vec<&str> = names.iter().copied().chain(note).collect();
        names.dedup();
        names.retain(|name| !name.is_empty());
        // An object's name adds nothing to a symbol that starts with it.
        names.dedup_by(|note, alias| {
            alias.strip_prefix(*note).is_some_and(|rest| rest.starts_with('.'))
        });
        if pairing.is_first_edition() {
            return with_others(name, names.get(1..).unwrap_or_default());
        }
        let shown = pairing.symbol_for(name).unwrap_or_else(|| name.to_owned());
        names.retain(|other| *other != shown);
        with_others(&shown, &names)
    })
}

fn with_others(name: &str, others: &[&str]) -> String {
    if others.is_empty() { name.to_owned() } else { format!("{name} ({})", others.join(", ")) }
}

/// A value as its own run shows it or, if that is bare, as the other would.
fn show_value(pairing: &Pairing, pair: &Pair, side: usize, value: &Value) -> String {
    let whole_sides = [side, 1 - side].into_iter().filter(|&side| pair.parts[side].is_none());
    let mut described =
        whole_sides.map(|side| pairing.rosters[side].describe(pair.ids[side], value));
    let bare = value.to_string();
    described.find(|described| *described != bare).unwrap_or_else(|| show(value))
}
