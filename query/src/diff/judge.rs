//! Walks two runs as far as the options ask, and sums up.

use tracedb_model::Result;

use super::align::Moment;
use super::groups::Grouper;
use super::plan::Plan;
use super::rules::RuleKind;
use super::sources::ending::EXTRA;
use super::sources::{Body, Found};
use super::walk::Walk;
use super::{
    Agreement, Align, Category, Difference, LEFT, Options, RIGHT, SIDES, Side, Verdict, context,
};

/// The most differences that are listed beside the first.
const ALSO_MAX: usize = 100;

/// The first difference, and the others at its moment.
#[derive(Default)]
struct Start {
    at: Option<Moment>,
    differences: Vec<Difference>,
    pairs: Vec<usize>,
}

impl Start {
    fn add(&mut self, found: &Found, plan: &Plan, walk: &mut Walk) -> Result<()> {
        // A watched symbol may stand for a signal that is listed already.
        let repeats = |pair: usize| {
            plan.with_names(plan.pairs[pair].ids, |names| {
                self.pairs.iter().any(|&listed| names.contains(&plan.pair_name(listed)))
            })
        };
        if matches!(found.body, Body::Signal { pair, .. } if self.at == Some(found.at) && repeats(pair))
        {
            return Ok(());
        }
        if self.at.get_or_insert(found.at).place == found.at.place
            && self.differences.len() <= ALSO_MAX
        {
            self.differences.push(walk.describe(found)?);
            if let Body::Signal { pair, .. } = found.body {
                self.pairs.push(pair);
            }
        }
        Ok(())
    }
}

pub fn judge(plan: &Plan) -> Result<Verdict> {
    let options = plan.options;
    let goes_on = options.all || options.each_category;
    let (mut start, mut accepted) = (Start::default(), 0);
    let mut first_of_each: Vec<Difference> = Vec::new();
    let mut grouper = options.all.then(Grouper::default);
    let mut walk = Walk::new(plan)?;
    loop {
        let found = match start.at.filter(|_| !goes_on) {
            Some(at) => walk.next_at(at.place)?,
            None => walk.next()?,
        };
        let Some(found) = found else { break };
        if found.accepted_by.is_some() {
            accepted += u64::from(found.is_new);
            continue;
        }
        start.add(&found, plan, &mut walk)?;
        if goes_on && !first_of_each.iter().any(|first| first.category == found.category()) {
            first_of_each.push(walk.describe(&found)?);
        }
        if let Some(grouper) = &mut grouper {
            grouper.add(found, &mut walk)?;
        }
    }
    let complete = goes_on || start.at.is_none();
    let compared = walk.compared(start.at.filter(|_| !complete))?;
    if start.at.is_none() {
        plan.require_some(&compared)?;
    }
    let (groups, apart, parting) = match grouper {
        Some(grouper) => grouper
            .finish(&mut walk)
            .map(|(groups, apart, parting)| (groups, Some(apart), parting))?,
        None => Default::default(),
    };

    let differs =
        |category| first_of_each.iter().chain(&start.differences).any(|it| it.category == category);
    let agrees = |category, count: u64, has_left_over: bool| {
        let is_cut_short = has_left_over
            && (differs(Category::Missing)
                || category == Category::Text && differs(Category::Input));
        match differs(category) || is_cut_short {
            true => Some(false),
            false => (complete && count > 0).then_some(true),
        }
    };
    let agrees = Agreement {
        text: agrees(Category::Text, compared.outputs, walk.has_left_over(Category::Text)),
        state: agrees(Category::Signal, compared.states, compared.signals > 0),
        draws: agrees(Category::Draw, compared.draws, walk.has_left_over(Category::Draw))
            .filter(|&agrees| !agrees || !plan.lacks_draw_values.get()),
    };
    let [left, right] = SIDES.map(|side| Side {
        run: plan.name(side).to_owned(),
        steps: plan.runs[side].info().steps,
        turns: plan.runs[side].info().turns,
        skipped: walk.aligner.start[side] - walk.aligner.clocks[side].ticks.start,
        only_signals: plan.only_signals[side].clone(),
        only_events: plan.only_events[side].clone(),
        only_fields: plan.only_fields.borrow()[side].iter().cloned().collect(),
    });
    let rules = plan.matches.list(options);
    let mut context = Vec::new();
    if let Some(at) = start.at.filter(|_| !start.pairs.is_empty() && !goes_on) {
        context = context::table(plan, &mut walk.aligner, at, &start.pairs)?;
    }
    if let Some(at) = start.at.filter(|_| !goes_on) {
        context::suggest_alignment(plan, &mut walk.aligner, at, &start.differences)?;
    }
    add_notes(plan, start.at.is_some());
    // The first difference is the same with `all` as without, where no steps count as extra.
    if start
        .differences
        .first()
        .is_some_and(|first| first.category == Category::Missing && first.what == EXTRA)
    {
        let options = Options { all: false, each_category: false, ..options.clone() };
        let plain = judge(&Plan::new(plan.runs, &options)?)?;
        if let Some(first) = plain.first {
            start.differences = [first].into_iter().chain(plain.also).collect();
        }
    }
    let mut differences = start.differences.into_iter();
    Ok(Verdict {
        equal: start.at.is_none(),
        first: differences.next(),
        compared,
        also: differences.collect(),
        first_of_each,
        agrees,
        accepted,
        groups,
        apart,
        parting,
        align: plan.align.clone(),
        exact: plan.is_exact(),
        sampled: plan.is_sampled(),
        complete,
        left,
        right,
        rules,
        notes: plan.notes(),
        context,
    })
}

fn add_notes(plan: &Plan, has_differed: bool) {
    let infos = plan.runs.map(|run| run.info());
    for info in infos.iter().filter(|info| info.profile.sampled) {
        plan.note(format!(
            "{} is sampled: a difference that healed between two samples may have been missed.",
            info.name
        ));
    }
    for (id, glob) in RuleKind::IgnoreFlag.number(&plan.options.ignore) {
        let near = if plan.matches.of(id) == 0 { plan.near(glob) } else { String::new() };
        if !near.is_empty() {
            plan.note(format!("--ignore {glob} names nothing{near}"));
        }
    }
    let is_chosen = plan.options.align.is_some() || plan.options.rules.align.is_some();
    if !is_chosen
        && plan.align == Align::Turn
        && infos.map(|info| info.turns) == [0; 2]
        && !plan.pairs.is_empty()
    {
        plan.note("Neither run has turns, so only their last states were compared; --align step, frame or another kind of event compares more.".to_owned());
    }
    let has_turns = infos[LEFT].turns.min(infos[RIGHT].turns) > 0;
    if has_differed
        && !is_chosen
        && plan.align == Align::Step
        && has_turns
        && infos[LEFT].steps != infos[RIGHT].steps
    {
        plan.note("The runs take different numbers of steps; --align turn compares them at each turn's end.".to_owned());
    }
}
