//! Finds the routine that holds an instruction, and the address of a variable.

use std::sync::Arc;

use tracedb_model::{Address, CodePlace, Machine, Playback, Result, Step, Symbols};
use tracedb_query::activity::Locator;
use tracedb_store::Run;

use crate::Replayer;

/// How far before a run's end the second look is taken.
const FIRST_STEPS_BACK: u64 = 1 << 10;

/// A machine that tells nothing of its code is taken to have each routine reach up to the next.
pub(crate) fn code_place(machine: &mut dyn Machine, address: u64, symbols: &Symbols) -> CodePlace {
    match machine.inspector() {
        Some(inspector) => inspector.code_place(Address(address), symbols),
        None => CodePlace {
            place: Address(address).to_string(),
            routine: symbols.routine_before(address).map(|(start, _)| Address(start)),
        },
    }
}

/// A run's last step, and then steps that are ever further before it. A program that has ended may
/// be gone by the last, as one is whose extender has taken its pages back.
fn steps_to_look_at(run: &Run) -> impl Iterator<Item = Step> + use<> {
    let last = run.last_step().0;
    let distances = std::iter::successors(Some(FIRST_STEPS_BACK), |far| far.checked_mul(2));
    let earlier = distances.map_while(move |distance| last.checked_sub(distance));
    std::iter::once(last).chain(earlier).map(Step)
}

fn has_byte(machine: &dyn Machine, address: u64) -> bool {
    let is_in_region = machine.regions().iter().any(|region| {
        address.checked_sub(region.start.0).is_some_and(|offset| offset < region.bytes.len() as u64)
    });
    let byte = Address(address)..Address(address.saturating_add(1));
    is_in_region || machine.mapped_bytes(&byte).is_some()
}

pub(crate) struct Places {
    replayer: Arc<Replayer>,
    run: Run,
    /// A machine in which routines are read, once one is asked for.
    with_code: Option<Playback>,
}

impl Places {
    pub(crate) fn new(replayer: Arc<Replayer>, run: &Run) -> Self {
        Self { replayer, run: run.clone(), with_code: None }
    }

    /// A late step at which the routines that have names are in memory, or else the last.
    fn step_with_code(&self) -> Result<Step> {
        // Addresses that may move are higher than all others.
        if let Some((highest, _)) = self.run.symbols()?.routines().last() {
            for step in steps_to_look_at(&self.run) {
                if self.replayer.inspect(&self.run, step, |it| Ok(has_byte(it, highest)))? {
                    return Ok(step);
                }
            }
        }
        Ok(self.run.last_step())
    }
}

impl Locator for Places {
    fn routine(&mut self, pc: u64) -> Result<Option<u64>> {
        let playback = match self.with_code.take() {
            Some(playback) => playback,
            None => self.replayer.seek(&self.run, self.step_with_code()?)?,
        };
        let playback = self.with_code.insert(playback);
        let place = code_place(&mut *playback.machine, pc, self.run.symbols()?);
        Ok(place.routine.map(|start| start.0))
    }

    fn address(&mut self, expression: &str) -> Result<Option<u64>> {
        for step in steps_to_look_at(&self.run) {
            let (value, holder) = self.replayer.inspect(&self.run, step, |machine| {
                Ok((machine.value(expression)?, machine.holder(expression)))
            })?;
            if value.is_known() || holder.addresses.is_some() {
                return Ok(holder.addresses.map(|addresses| addresses.start.0));
            }
        }
        Ok(None)
    }
}
