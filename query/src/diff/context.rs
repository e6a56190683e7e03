//! What helps a reader to understand the first difference.

use tracedb_model::{Result, Value};

use super::align::{Aligner, Moment};
use super::plan::Plan;
use super::sources::brief;
use super::{Align, Category, Difference, LEFT, RIGHT, SIDES, resync};

const ROWS_BEFORE: usize = 3;
/// Runs with no more signals than this show them all, as a line of their log does.
const COLUMNS_MAX: usize = 16;
const DIFFERING_COLUMNS_MAX: usize = 6;
const CELL_CHARACTERS_MAX: usize = 24;

/// The left's last few states before `at`, then both runs' at it, under a row of names.
pub fn table(
    plan: &Plan,
    aligner: &mut Aligner,
    at: Moment,
    differing: &[usize],
) -> Result<Vec<Vec<String>>> {
    let pairs: Vec<usize> = match plan.pairs.len() {
        count @ ..=COLUMNS_MAX => (0..count).collect(),
        _ => differing.iter().copied().take(DIFFERING_COLUMNS_MAX).collect(),
    };
    let names = pairs.iter().map(|&pair| plan.pair_name(pair).to_owned());
    let mut rows = vec![[String::new(), plan.align.to_string()].into_iter().chain(names).collect()];
    let mut earlier = Vec::new();
    let mut tick = at.ticks[LEFT];
    while earlier.len() < ROWS_BEFORE && tick > aligner.start[LEFT] && !plan.is_sampled() {
        tick -= 1;
        if plan.align == Align::Step {
            tick = last_change(plan, aligner, &pairs, tick)?.max(aligner.start[LEFT]);
        }
        earlier.push((LEFT, tick));
    }
    let earlier = earlier.into_iter().rev();
    for (side, tick) in earlier.chain(SIDES.map(|side| (side, at.ticks[side]))) {
        let is_earlier = tick < at.ticks[side];
        let mut row = vec![
            if is_earlier { "" } else { plan.name(side) }.to_owned(),
            tracedb_model::with_commas(tick),
        ];
        let clock = &mut aligner.clocks[side];
        let step = clock.step(tick)?;
        for &pair in &pairs {
            let ids = plan.pairs[pair].ids;
            let digits = SIDES.map(|side| plan.catalogs[side].signal(ids[side]).hex_digits);
            let cell = match (
                clock.chunks.value_at(ids[side], step)?,
                digits[LEFT].max(digits[RIGHT]).into(),
            ) {
                (Value::Int(int @ 0..), digits @ 1..) => format!("{int:0digits$X}"),
                (Value::Unknown, _) => "?".to_owned(),
                (value, _) => brief(&value.to_string()),
            };
            row.push(match cell.char_indices().nth(CELL_CHARACTERS_MAX) {
                Some((at, _)) => format!("{}…", &cell[..at]),
                None => cell,
            });
        }
        rows.push(row);
    }
    Ok(rows)
}

/// The step since which the left's signals have been as they are at `step`, within its chunk.
fn last_change(plan: &Plan, aligner: &Aligner, pairs: &[usize], step: u64) -> Result<u64> {
    let chunk = aligner.clocks[LEFT].chunks.at(step)?;
    pairs.iter().try_fold(chunk.span.first_step, |latest, &pair| {
        let column = chunk.series(plan.pairs[pair].ids[LEFT])?.column;
        let changed = column.steps[..column.count_through(step)].last();
        Ok(changed.map_or(latest, |&step| step.max(latest)))
    })
}

/// Notes it if the first difference looks like a slip in time.
pub fn suggest_alignment(
    plan: &Plan,
    aligner: &mut Aligner,
    at: Moment,
    differences: &[Difference],
) -> Result<()> {
    let telling = if plan.align == Align::Turn { Category::Input } else { Category::Signal };
    if plan.is_sampled() || !differences.iter().any(|difference| difference.category == telling) {
        return Ok(());
    }
    let Some(counts) = resync::slip_nearby(plan, aligner, at)? else { return Ok(()) };
    let longer = if counts[LEFT] > counts[RIGHT] { LEFT } else { RIGHT };
    let surplus = counts[longer] - counts[1 - longer];
    let remedy = match at.place {
        0 => {
            let skipped = aligner.start[longer] - aligner.clocks[longer].ticks.start;
            format!(
                "try --skip-{} {} or --find-offset",
                ["left", "right"][longer],
                skipped + surplus
            )
        }
        _ => "--all lines them up again and goes on".to_owned(),
    };
    let (name, surplus) = (plan.name(longer), tracedb_model::counted(surplus, &plan.align.noun()));
    plan.note(format!("{name} seems to have {surplus} too many here; {remedy}."));
    Ok(())
}
