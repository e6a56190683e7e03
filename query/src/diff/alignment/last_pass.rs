//! Which signals have a value from after a game's last tick.
//!
//! A machine has its whole state at its end. A traced program is read as it exits, which gives most
//! of it. Any other program has only what it reports.

use tracedb_model::{Result, Source, Step, kinds};

use super::chunks::Chunks;
use crate::diff::differences::ending::{END, STOPPED};
use crate::diff::ledger::{Item, Omission, Why};
use crate::diff::pairing::Pairing;
use crate::diff::{SIDES, try_both};
use crate::last_change;

/// What the ledger calls all that follows a game's last tick.
const LAST_PASS: &str = "last pass";
/// The setting of an outside program that was traced.
const TRACED: &str = "native";
/// The outcomes of an outside program that the recorder did not end.
const OWN_ENDS: [&str; 3] = ["exit", "early-exit", "crash"];

/// What the ends of two runs cannot show.
#[derive(Default)]
pub struct LastPass {
    /// By pair. It is empty if the ends show all.
    is_unread: Vec<bool>,
    omissions: Vec<(Option<usize>, Omission)>,
}

impl LastPass {
    pub fn of(pairing: &Pairing) -> Result<Self> {
        let mut last_pass = Self::default();
        let pairs = pairing.pairs();
        if pairs.is_empty() || pairing.is_first_edition() || pairing.filter.naming(END).is_some() {
            return Ok(last_pass);
        }
        let are_traced = try_both(|side| is_traced(pairing, side))?;
        for side in SIDES {
            let run = pairing.runs[side];
            let status = run.info().outcome.as_ref().map(|outcome| outcome.status.as_str());
            let Some(status) = status.filter(|&status| status != STOPPED) else { continue };
            if are_traced[side] && OWN_ENDS.contains(&status) {
                last_pass.add_unknown(pairing, side)?;
                continue;
            }
            let lacks_state = if are_traced[side] {
                true
            } else if !pairing.is_by_game_tick() {
                false
            } else if pairing.source(side) == Source::Machine {
                !run.is_sampled_at(run.last_step())?
            } else {
                // Two that both report for themselves would both report a change.
                let other_has_end =
                    are_traced[1 - side] || pairing.source(1 - side) == Source::Machine;
                other_has_end && !changes_after_last_tick(pairing, side)?
            };
            if lacks_state {
                last_pass.is_unread = vec![true; pairs.len()];
                let omission = Omission::new(side, Item::Detail, LAST_PASS, 1, Why::NoLastState);
                last_pass.omissions.push((None, omission));
            }
        }
        Ok(last_pass)
    }

    fn add_unknown(&mut self, pairing: &Pairing, side: usize) -> Result<()> {
        let chunks = Chunks::new(pairing, side);
        let end = pairing.runs[side].info().steps;
        self.is_unread.resize(pairing.pairs().len(), false);
        for (index, pair) in pairing.pairs().iter().enumerate() {
            if !pair.is_surplus() && !chunks.value_at(index, end)?.is_known() {
                self.is_unread[index] = true;
                let what = pair.names[side];
                let omission = Omission::new(side, Item::Detail, what, 1, Why::UnknownAtEnd);
                self.omissions.push((Some(index), omission));
            }
        }
        Ok(())
    }

    /// Whether a pair is passed over where the runs' ends are compared.
    pub fn is_unread(&self, pair: usize) -> bool {
        self.is_unread.get(pair) == Some(&true)
    }

    /// What is left out. Pairs that are `never_known`, which are in order, have a reason already.
    pub fn omissions(self, never_known: &[usize]) -> Vec<Omission> {
        let is_named = |pair: usize| never_known.binary_search(&pair).is_ok();
        let omissions = self.omissions.into_iter().filter(|(pair, _)| !pair.is_some_and(is_named));
        omissions.map(|(_, omission)| omission).collect()
    }
}

/// Whether a side is an outside program whose memory was read.
pub fn is_traced(pairing: &Pairing, side: usize) -> Result<bool> {
    let is_program = pairing.source(side) == Source::Program;
    Ok(is_program && pairing.runs[side].settings()?.contains_key(TRACED))
}

fn changes_after_last_tick(pairing: &Pairing, side: usize) -> Result<bool> {
    let run = pairing.runs[side];
    let mut ticks = run.events(kinds::TICK);
    let last_tick: Step = ticks.step(ticks.len() - 1)?;
    let roster = &pairing.rosters[side];
    for id in roster.ids().take(roster.stored_len()) {
        if last_change(run, id, run.last_step())? > Some(last_tick) {
            return Ok(true);
        }
    }
    Ok(false)
}
