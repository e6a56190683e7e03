//! Compares how two runs end: their lengths and their outcomes.

use tracedb_model::{Result, Value};
use tracedb_store::Run;

use crate::diff::align::Aligner;
use crate::diff::plan::{PROCESS, Plan};
use crate::diff::{Align, Both, Category, Difference, LEFT, RIGHT, SIDES, try_both};
use tracedb_model::counted;

/// These two are ignored only by name, since `--only` and `*` are about what runs contain.
pub const END: &str = "end";
const OUTCOME: &str = "outcome";
pub const EXTRA: &str = "extra";

/// Whether the options ignore a difference that `what` names.
pub fn is_waived(plan: &Plan, what: &str) -> bool {
    plan.filter.naming(what).inspect(|&rule| plan.matches.add(rule, 1)).is_some()
}

/// Whether a run broke off, which may be why it has nothing to compare.
pub fn gave_up(run: &Run) -> bool {
    let outcome = run.info().outcome.as_ref();
    outcome.is_some_and(|outcome| outcome.failed || outcome.status == "early-exit")
}

/// The ticks that one run has after the other's last.
pub fn missing(plan: &Plan, aligner: &mut Aligner) -> Result<Option<Difference>> {
    let left_over = aligner.left_over();
    let Some(longer) = SIDES.into_iter().find(|&side| left_over[side] > 0) else { return Ok(None) };
    if is_waived(plan, END) {
        return Ok(None);
    }
    let (ticks, shorter) = (aligner.next.ticks, 1 - longer);
    let lasts = SIDES.map(|side| aligner.clocks[side].ticks.end - 1);
    let steps = try_both(|side| aligner.clocks[side].first_step(ticks[side]))?;
    let (unit, last) = (plan.align.noun(), tracedb_model::with_commas(lasts[shorter]));
    let mut summary = format!(
        "{} ends after {unit} {last}; {} goes on for {}, to {}",
        plan.name(shorter),
        plan.name(longer),
        counted(left_over[longer], &unit),
        tracedb_model::with_commas(lasts[longer]),
    );
    if let Some(outcome) = &plan.runs[shorter].info().outcome
        && (outcome.failed || plan.align == Align::Turn)
    {
        summary += &format!(". The outcome of {} is {outcome}", plan.name(shorter));
    }
    let difference = Difference::new(Category::Missing, END, lasts.map(Value::from));
    let difference = difference.because(["of left", "of right"][shorter]).saying(summary);
    Ok(Some(difference.at(steps, aligner.turns(ticks)?)))
}

/// Ticks that one run has, or each has, between two stretches that agree.
pub fn extra(
    plan: &Plan,
    aligner: &mut Aligner,
    from: Both<u64>,
    to: Both<u64>,
) -> Result<Difference> {
    let counts = aligner.distances(from, to)?;
    let longer = if counts[LEFT] > counts[RIGHT] { LEFT } else { RIGHT };
    let [more, fewer] = [longer, 1 - longer].map(|side| counted(counts[side], &plan.align.noun()));
    let summary = match counts[1 - longer] {
        0 => format!("{} has {more} that {} lacks", plan.name(longer), plan.name(1 - longer)),
        _ => {
            format!("{} has {more} where {} has {fewer}", plan.name(longer), plan.name(1 - longer))
        }
    };
    let steps = try_both(|side| aligner.clocks[side].first_step(from[side]))?;
    let difference = Difference::new(Category::Missing, EXTRA, counts.map(Value::from));
    let difference = difference.because(["on the left", "on the right"][longer]);
    Ok(difference.saying(summary + "; then they agree again").at(steps, aligner.turns(from)?))
}

pub fn outcomes(plan: &Plan, aligner: &Aligner) -> Option<Difference> {
    let infos = plan.runs.map(Run::info);
    let outcomes = infos.map(|info| info.outcome.as_ref());
    let is_equal = match outcomes {
        [Some(left), Some(right)] => {
            // A message may name a step or a turn, and each machine has its own words.
            let is_worded_alike = infos[LEFT].machine == infos[RIGHT].machine
                && !plan.is_sampled()
                && aligner.left_over() == [0; 2]
                && (infos[LEFT].steps, infos[LEFT].turns)
                    == (infos[RIGHT].steps, infos[RIGHT].turns);
            // Whether an outside program was stopped at its last prompt is the recorder's choice.
            let is_process = infos[LEFT].profile.family == PROCESS;
            let was_stopped =
                is_process && [left, right].iter().any(|it| it.status == "end-of-input");
            let is_equal = left.failed == right.failed
                && (!plan.is_one_family() || was_stopped || left.status == right.status)
                && (!is_worded_alike
                    || is_process && !left.failed
                    || left.message == right.message);
            is_equal || is_waived(plan, OUTCOME)
        }
        _ => false,
    };
    if is_equal {
        return None;
    }
    let status = |side: usize| outcomes[side].map_or("incomplete", |outcome| &outcome.status);
    let [left, right] = SIDES.map(|side| match outcomes[side] {
        Some(outcome) => format!("{} ends with {outcome}", plan.name(side)),
        None => format!("{} is incomplete", plan.name(side)),
    });
    let values = SIDES.map(|side| match outcomes[side] {
        Some(outcome) if status(LEFT) == status(RIGHT) => outcome.to_string().into(),
        _ => status(side).into(),
    });
    let difference = Difference::new(Category::Ending, OUTCOME, values)
        .because(&format!("{} or {}", status(LEFT), status(RIGHT)))
        .saying(format!("{left}; {right}"));
    Some(difference.at(infos.map(|info| info.steps), infos.map(|info| info.turns)))
}
