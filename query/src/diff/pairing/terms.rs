//! The unit in which two runs are aligned, and how their clocks relate.

use tracedb_model::{Depth, Error, Recipe, Result, Source, kinds};
use tracedb_store::Run;

use crate::diff::{Align, Both, Edition, LEFT, Options, RIGHT, SIDES, try_both};

/// The units of a waveform's timescale, each a thousand times the one before.
const TIME_UNITS: [&str; 8] = ["zs", "as", "fs", "ps", "ns", "us", "ms", "s"];

pub fn is_one_family([left, right]: Both<&Run>) -> bool {
    left.info().profile.family == right.info().profile.family
}

/// Whether both runs have the ticks of a game, and not merely events of that name.
pub fn have_ticks(runs: Both<&Run>) -> bool {
    runs.iter().any(|run| run.info().profile.aligns_by_tick)
        && runs.iter().all(|run| !run.events(kinds::TICK).is_empty())
}

/// The unit that the options choose, or else the one that suits the runs.
pub fn unit(runs: Both<&Run>, options: &Options) -> Result<Align> {
    if let Some(unit) = options.chosen_unit() {
        return Ok(unit.clone());
    }
    if have_ticks(runs) {
        return Ok(Align::Event(kinds::TICK.to_owned()));
    }
    let infos = runs.map(Run::info);
    let source = |side: usize| infos[side].profile.source();
    if is_one_family(runs) {
        let preambles = try_both(|side| {
            let lines = runs[side].events(kinds::PREAMBLE).iter_from(0);
            lines.map(|line| Ok(line?.payload)).collect::<Result<Vec<_>>>()
        })?;
        let steps_are_turns = |side: usize| {
            let info = infos[side];
            source(side) != Source::Machine && info.turns > 0 && info.steps == info.turns
        };
        let is_in_step =
            preambles[LEFT] == preambles[RIGHT] && !SIDES.into_iter().any(steps_are_turns);
        return Ok(if is_in_step { Align::Step } else { Align::Turn });
    }
    // Pictures with no turns between them can be lined up only with other pictures.
    let is_album = |side: usize| source(side) != Source::Machine && infos[side].turns == 0;
    let have_frames = runs.iter().all(|run| !run.events(kinds::FRAME).is_empty());
    if have_frames && SIDES.into_iter().any(is_album) {
        return Ok(Align::Event(kinds::FRAME.to_owned()));
    }
    // A log of steps with no turns in it could only be compared at its very end.
    let is_log_of_steps = |side: usize| {
        let other = infos[1 - side];
        source(side) == Source::Log
            && infos[side].turns == 0
            && (other.turns == 0 || other.depth == Depth::Full)
    };
    Ok(if SIDES.into_iter().any(is_log_of_steps) { Align::Step } else { Align::Turn })
}

/// How many ticks of a common clock each run's step lasts.
pub fn scales(runs: Both<&Run>, options: &Options, unit: &Align) -> Result<Both<u64>> {
    let written = runs.map(|run| run.info().notes.get(Recipe::TIMESCALE));
    let [Some(left), Some(right)] = written else { return Ok([1; 2]) };
    if left == right || *unit != Align::Step || options.edition == Edition::First {
        return Ok([1; 2]);
    }
    let trouble = |cause: &str| {
        let names = runs.map(Run::name);
        Error::invalid(format!(
            "`{}` counts time in {left} and `{}` in {right}, {cause}",
            names[LEFT], names[RIGHT]
        ))
    };
    let lengths = try_both(|side| {
        let length = zeptoseconds([left, right][side]);
        length.ok_or_else(|| trouble("and one of those is no length of time such as 10ns"))
    })?;
    let common = greatest_common_divisor(lengths[LEFT], lengths[RIGHT]);
    try_both(|side| {
        let scale = lengths[side] / common;
        let ticks = scale.checked_mul(u128::from(runs[side].info().steps) + 1);
        if ticks.is_none_or(|ticks| ticks > i64::MAX as u128) {
            return Err(trouble("and in the finer unit one of them lasts too long to count"));
        }
        Ok(scale as u64)
    })
}

fn zeptoseconds(timescale: &str) -> Option<u128> {
    let (number, unit) = timescale.split_at(timescale.find(char::is_alphabetic)?);
    let power = TIME_UNITS.iter().position(|known| known.eq_ignore_ascii_case(unit))?;
    let number: u64 = number.trim_end_matches(".0").parse().ok().filter(|&number| number > 0)?;
    u128::from(number).checked_mul(1000_u128.pow(power as u32))
}

fn greatest_common_divisor(one: u128, other: u128) -> u128 {
    if other == 0 { one } else { greatest_common_divisor(other, one % other) }
}
