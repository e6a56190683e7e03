//! Spells out a difference that has been found, with its place in both runs.

use tracedb_model::{Result, Step};

use super::fields::KEYS;
use super::{Body, Found, signals, spell};
use crate::diff::alignment::clock::Clocks;
use crate::diff::alignment::windows::Reach;
use crate::diff::pairing::Pairing;
use crate::diff::{Category, Difference, LEFT, try_both};

/// How a movie says that nothing is held.
const NO_KEYS: &str = "-";

/// What a later stage may read of the earlier ones.
pub struct Describer<'d, 'a> {
    pub pairing: &'a Pairing<'a>,
    pub clocks: &'d mut Clocks<'a>,
    pub reach: Reach,
}

impl Describer<'_, '_> {
    /// The difference, without what only a reader needs.
    pub(super) fn bare(&mut self, found: &Found) -> Result<Difference> {
        Ok(match &found.body {
            Body::Other(difference) => Difference::clone(difference),
            Body::Signal { pair, values } => {
                let steps = self.clocks.steps(found.at.ticks)?;
                let turns = self.clocks.turns(found.at.ticks)?;
                signals::describe(self.pairing, *pair, values).at(steps, turns)
            }
        })
    }

    /// The difference in full, with its lines and its turn's input.
    pub fn describe(&mut self, found: &Found) -> Result<Difference> {
        let difference = self.bare(found)?;
        let [left_line, right_line] = try_both(|side| {
            let run = self.pairing.runs[side];
            let step = difference.steps()[side];
            if step <= run.info().steps { run.source_line(Step(step)) } else { Ok(None) }
        })?;
        let input = self.clocks[LEFT].input(difference.turn)?;
        let input = input.map(|input| spell(&input.payload));
        let mut difference =
            Difference { left_line, right_line, input, moment: found.at, ..difference };
        if self.pairing.unit.is_tick() {
            self.add_tick(&mut difference, found.at.ticks[LEFT])?;
        }
        Ok(difference)
    }

    fn add_tick(&mut self, difference: &mut Difference, tick: u64) -> Result<()> {
        let clock = &mut self.clocks[LEFT];
        // Where the left ends first, this is the first tick that it lacks.
        if clock.is_after_marks(tick) && difference.category != Category::Missing {
            return Ok(());
        }
        difference.tick = Some(tick);
        if tick > 1 && difference.category != Category::Input {
            let fields = clock.mark(tick - 1)?.fields()?;
            let keys = fields.get(KEYS).and_then(|keys| keys.as_str());
            difference.keys = keys.filter(|keys| *keys != NO_KEYS).map(str::to_owned);
        }
        Ok(())
    }
}
