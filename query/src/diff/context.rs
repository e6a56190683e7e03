//! What helps a reader to understand the first difference.

use tracedb_model::{Result, Value, counted, with_commas};

use super::alignment::clock::Clocks;
use super::alignment::resync;
use super::alignment::window::Moment;
use super::differences::brief;
use super::pairing::Pairing;
use super::pairing::signals::Pair;
use super::tally::Tally;
use super::{Align, Category, Difference, LEFT, RIGHT, SIDES, SideName};

const ROWS_BEFORE: usize = 3;
/// Runs with no more signals than this show them all, as a line of their log does.
const COLUMNS_MAX: usize = 16;
const DIFFERING_COLUMNS_MAX: usize = 6;
const CELL_CHARACTERS_MAX: usize = 24;

/// The left's last few states before `at`, then both runs' at it, under a row of names. It is empty
/// unless some pairs differ there.
pub fn table(
    pairing: &Pairing,
    clocks: &mut Clocks,
    at: Moment,
    differing: &[usize],
) -> Result<Vec<Vec<String>>> {
    if differing.is_empty() {
        return Ok(Vec::new());
    }
    let columns = columns(pairing, differing);
    let mut header = vec![String::new(), pairing.unit.to_string()];
    for &column in &columns {
        let name = pairing.pairs()[column].name();
        header.push(pairing.symbol_for(name).unwrap_or_else(|| name.to_owned()));
    }
    let mut earlier = Vec::new();
    let mut tick = at.ticks[LEFT];
    while earlier.len() < ROWS_BEFORE && tick > clocks.start[LEFT] && !pairing.is_sampled() {
        tick -= 1;
        if pairing.unit == Align::Step {
            tick = last_change(clocks, &columns, tick)?.max(clocks.start[LEFT]);
        }
        earlier.push((LEFT, tick));
    }
    let mut rows = vec![header];
    for (side, tick) in earlier.into_iter().rev().chain(SIDES.map(|side| (side, at.ticks[side]))) {
        let clock = &mut clocks[side];
        let run = if tick < at.ticks[side] { "" } else { pairing.name(side) };
        let number = match pairing.unit {
            Align::Step => with_commas(clock.step(tick)?),
            _ if clock.is_after_marks(tick) => "end".to_owned(),
            _ => with_commas(tick),
        };
        let mut row = vec![run.to_owned(), number];
        let step = clock.chunk_step(tick)?;
        for &column in &columns {
            row.push(cell(pairing, &pairing.pairs()[column], clock.chunks.value_at(column, step)?));
        }
        rows.push(row);
    }
    Ok(rows)
}

/// The pairs that the table shows. A value that has two names is shown under the better one.
fn columns(pairing: &Pairing, differing: &[usize]) -> Vec<usize> {
    let pairs = pairing.pairs();
    let shows_all = pairs.len() <= COLUMNS_MAX;
    let is_wanted = |column: &usize| !pairs[*column].is_surplus() || differing.contains(column);
    let all: Vec<usize> =
        if shows_all { (0..pairs.len()).filter(is_wanted).collect() } else { differing.into() };
    let is_shown = |name: &str| all.iter().any(|&column| pairs[column].name() == name);
    let once = all.iter().copied().filter(|&column| !pairs[column].twin_of.is_some_and(is_shown));
    once.take(if shows_all { COLUMNS_MAX } else { DIFFERING_COLUMNS_MAX }).collect()
}

fn cell(pairing: &Pairing, pair: &Pair, value: Value) -> String {
    let whole_sides = SIDES.into_iter().filter(|&side| pair.parts[side].is_none());
    let digits = whole_sides.map(|side| pairing.rosters[side].hex_digits(pair.ids[side])).max();
    let text = match (value, usize::from(digits.unwrap_or(0))) {
        (Value::Int(int @ 0..), digits @ 1..) => format!("{int:0digits$X}"),
        (Value::Unknown, _) => "?".to_owned(),
        (value, _) => brief(&value.to_string()),
    };
    match text.char_indices().nth(CELL_CHARACTERS_MAX) {
        Some((at, _)) => format!("{}…", &text[..at]),
        None => text,
    }
}

/// The step since which the left's signals have been as they are at `step`, within its chunk.
fn last_change(clocks: &Clocks, pairs: &[usize], step: u64) -> Result<u64> {
    let chunk = clocks[LEFT].chunks.at(step)?;
    let mut latest = chunk.span.first_step;
    for &pair in pairs {
        let column = chunk.of_pair(pair)?.column;
        if let Some(&changed) = column.steps[..column.count_through(step)].last() {
            latest = latest.max(changed);
        }
    }
    Ok(latest)
}

/// Notes it if the first difference looks like a slip in time.
pub fn suggest_alignment(
    pairing: &Pairing,
    tally: &Tally,
    clocks: &mut Clocks,
    at: Moment,
    differences: &[Difference],
) -> Result<()> {
    let telling = if pairing.unit == Align::Turn { Category::Input } else { Category::Signal };
    let is_told = differences.iter().any(|difference| difference.category == telling);
    if !is_told || pairing.is_sampled() || clocks[LEFT].is_after_marks(at.ticks[LEFT]) {
        return Ok(());
    }
    let Some(counts) = resync::slip_nearby(pairing, clocks, at)? else { return Ok(()) };
    let longer = if counts[LEFT] > counts[RIGHT] { LEFT } else { RIGHT };
    let surplus = counts[longer] - counts[1 - longer];
    let remedy = match at.place {
        0 => format!(
            "try --skip-{} {} or --find-offset",
            SideName::of(longer),
            clocks.skipped(longer) + surplus
        ),
        _ => "--all lines them up again and goes on".to_owned(),
    };
    let surplus = counted(surplus, &pairing.unit.noun());
    tally
        .note(format!("{} seems to have {surplus} too many here; {remedy}.", pairing.name(longer)));
    Ok(())
}
