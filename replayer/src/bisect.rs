//! Finds the first instruction at which two runs differ, however little they stored.

use std::fmt;

use rayon::prelude::*;
use serde::Serialize;
use tracedb_model::{Depth, ErrorKind, Result, Step, Symbols, Value, kinds, printable};
use tracedb_query::diff::{Align, Options, Verdict, diff};
use tracedb_recorder::Monitor;
use tracedb_store::{Run, RunStatus};

use crate::lockstep::{Mismatch, Parting};
use crate::{Instruction, Replayer};

const MISMATCHES_SHOWN_MAX: usize = 16;

/// How a bisection came to its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// Nothing could be replayed, so this is the answer of `diff`.
    Stored,
    /// Only the intervals that snapshots or stored signals point to were replayed.
    Narrowed,
    /// Every interval was replayed, up to the difference.
    Thorough,
}

/// How much a bisection compared.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Effort {
    /// Pairs of snapshots, by their hashes.
    pub snapshots: u64,
    pub replayed_intervals: u64,
    pub replayed_steps: u64,
    /// The steps that both runs have.
    pub steps: u64,
}

/// The first step after which two runs differ.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FirstStep {
    pub left_step: u64,
    pub right_step: u64,
    pub turn: u64,
    /// The first of `differences`.
    #[serde(flatten)]
    pub mismatch: Mismatch,
    /// Each register, signal, write and event that differs at this step.
    pub differences: Vec<Mismatch>,
    /// What each side ran at this step.
    pub left_instruction: Option<Instruction>,
    pub right_instruction: Option<Instruction>,
}

/// The answer of [`Replayer::bisect`].
#[derive(Clone, Debug, Serialize)]
pub struct Bisection {
    pub equal: bool,
    pub first: Option<FirstStep>,
    pub compared: Effort,
    pub method: Method,
    pub notes: Vec<String>,
    /// What `diff` says of the stored runs, if they stored anything to compare.
    pub stored: Option<Verdict>,
    #[serde(skip)]
    names: [String; 2],
}

/// The steps after `after`, up to and with `through`.
#[derive(Clone, Copy)]
struct Interval {
    after: u64,
    through: u64,
    /// Whether the states at its end, or what is stored in it, are not known to be equal.
    is_suspect: bool,
}

impl Replayer {
    /// Narrows by snapshots and stored signals, then replays both sides at the full depth. With
    /// `thorough` it replays every interval, and so also finds a difference that healed.
    pub fn bisect(
        &self,
        runs: [&Run; 2],
        options: &Options,
        thorough: bool,
        monitor: Monitor,
    ) -> Result<Bisection> {
        let options = Options { all: false, each_category: false, ..options.clone() };
        let stored = diff(runs[0], runs[1], &options);
        if let Some(reason) = self.why_not_in_step(runs, &options, stored.as_ref().ok()) {
            return Ok(Bisection::from_stored(runs, stored?, &reason));
        }
        // Runs of the depth `inputs` may have stored nothing to compare, and can still be replayed.
        let may_store_nothing = runs.iter().any(|run| run.info().depth == Depth::Inputs);
        let is_in_step = options.skip_left + options.skip_right == 0
            && options.align.as_ref().is_none_or(|align| *align == Align::Step);
        let stored = match stored {
            Err(error) if error.kind() == ErrorKind::Invalid && may_store_nothing && is_in_step => {
                None
            }
            stored => Some(stored?),
        };
        let mut effort =
            Effort { steps: runs[0].info().steps.min(runs[1].info().steps), ..Effort::default() };
        let mut notes = Vec::new();
        let intervals = intervals(runs, stored.as_ref(), &mut effort, &mut notes)?;
        let mut symbols = runs[1].symbols()?.clone();
        symbols.extend(runs[0].symbols()?.clone());
        let ignores = |name: &str| options.ignores(name, &symbols);
        let unused = options
            .rules
            .list()
            .into_iter()
            .map(|used| used.rule)
            .filter(|rule| !rule.starts_with("ignore"));
        notes.extend(unused.map(|rule| {
            format!("Replays are compared exactly, so this rule was not applied to them: {rule}.")
        }));
        let replay = |interval: &Interval| {
            monitor.reached(Step(interval.after))?;
            self.lockstep(runs, interval.after, interval.through, &ignores)
        };

        let chosen: Vec<usize> =
            (0..intervals.len()).filter(|&at| thorough || intervals[at].is_suspect).collect();
        let find = |&at: &usize| replay(&intervals[at]).transpose().map(|parting| (at, parting));
        // A sampled machine reaches a step only from the start, so it goes through in order.
        let found = match thorough && runs.iter().all(|run| !run.info().profile.sampled) {
            true => chosen.par_iter().by_exponential_blocks().find_map_first(find),
            false => chosen.iter().find_map(find),
        };
        let mut replayed: Vec<usize> = chosen
            .into_iter()
            .filter(|at| found.as_ref().is_none_or(|(last, _)| at <= last))
            .collect();
        let mut parting = None;
        if let Some((mut at, found)) = found {
            let mut found = found?;
            // What is not stored may have differed before the interval began.
            while at > 0 && found.step == intervals[at].after {
                at -= 1;
                replayed.push(at);
                let Some(earlier) = replay(&intervals[at])? else { break };
                found = earlier;
            }
            parting = Some(found);
        }
        let last_step =
            parting.as_ref().map_or(effort.steps, |parting| parting.step.min(effort.steps));
        effort.replayed_intervals = replayed.len() as u64;
        effort.replayed_steps = replayed
            .iter()
            .map(|&at| intervals[at].through.min(last_step).saturating_sub(intervals[at].after))
            .sum();

        let first = match (parting, stored.as_ref().and_then(stored_first)) {
            (Some(parting), _) => Some(self.describe(runs, &symbols, parting)?),
            (None, Some(stored_first)) => {
                notes.push("The replays agree, so the difference is in what was stored: see `tracedb replay`.".to_owned());
                Some(stored_first)
            }
            (None, None) => None,
        };
        if !thorough
            && replayed.len()
                < intervals.iter().take_while(|interval| interval.after < last_step.max(1)).count()
        {
            notes.push("A difference that healed within an interval that was not replayed may have been missed: --thorough replays them all.".to_owned());
        }
        let method = if thorough { Method::Thorough } else { Method::Narrowed };
        let names = runs.map(|run| run.name().to_owned());
        Ok(Bisection {
            equal: first.is_none(),
            first,
            compared: effort,
            method,
            notes,
            stored,
            names,
        })
    }

    /// Why the two cannot be replayed step for step, if they cannot.
    fn why_not_in_step(
        &self,
        runs: [&Run; 2],
        options: &Options,
        stored: Option<&Verdict>,
    ) -> Option<String> {
        let of_run = |run: &&Run| match run.info().status {
            RunStatus::Incomplete => Some(format!("`{}` is incomplete", run.name())),
            RunStatus::Complete => {
                self.obstacle(run).map(|obstacle| format!("`{}`: {obstacle}", run.name()))
            }
        };
        let is_shifted = |verdict: &Verdict| {
            verdict.align != Align::Step || verdict.left.skipped + verdict.right.skipped > 0
        };
        let drops = !options.drop_left.is_empty() || !options.drop_right.is_empty();
        let is_one_family = runs[0].info().profile.family == runs[1].info().profile.family;
        let shifted = (!is_one_family || drops || stored.is_some_and(is_shifted))
            .then(|| "the runs are not aligned step for step".to_owned());
        runs.iter().find_map(of_run).or(shifted)
    }

    fn describe(
        &self,
        runs: [&Run; 2],
        symbols: &Symbols,
        Parting { step, mut mismatches }: Parting,
    ) -> Result<FirstStep> {
        let what = mismatches[0].what.clone();
        let instruction = |run: &Run| match step.checked_sub(1).filter(|_| step <= run.info().steps)
        {
            Some(before) => self.inspect(run, Step(before), |machine| {
                Ok(Some(machine.explain(&what, run.symbols()?).into()))
            }),
            None => Ok(None),
        };
        let catalog = runs[0].catalog()?;
        for mismatch in &mut mismatches {
            let values = [&mismatch.left, &mismatch.right];
            mismatch.described = (catalog.find(&mismatch.what))
                .filter(|&id| catalog.signal(id).labels.is_some())
                .map(|id| values.map(|value| catalog.describe(id, value)));
            mismatch.symbol =
                symbols.name_of(&mismatch.what).filter(|symbol| *symbol != mismatch.what);
        }
        Ok(FirstStep {
            left_step: step,
            right_step: step,
            turn: runs[0].turn_at(Step(step))?.0,
            mismatch: mismatches[0].clone(),
            differences: mismatches,
            left_instruction: instruction(runs[0])?,
            right_instruction: instruction(runs[1])?,
        })
    }
}

/// Cuts the common steps at the snapshots, or for a sampled run at the samples.
fn intervals(
    runs: [&Run; 2],
    stored: Option<&Verdict>,
    effort: &mut Effort,
    notes: &mut Vec<String>,
) -> Result<Vec<Interval>> {
    let [left, right] = runs;
    let (mut ends, end) = (Vec::new(), effort.steps);
    if let Some(sampled) = runs.iter().find(|run| run.info().profile.sampled) {
        for sample in sampled.events(kinds::SAMPLE).iter_from(0) {
            ends.push((sample?.step.0, false));
        }
    } else {
        let has_like_states = (&left.info().machine, left.info().profile.version)
            == (&right.info().machine, right.info().profile.version);
        for index in 0..left.snapshot_count() {
            let (step, state) = left.snapshot_mark(index)?;
            let theirs =
                right.snapshot_before(step)?.map(|index| right.snapshot_mark(index)).transpose()?;
            let theirs = theirs.filter(|&(their_step, _)| has_like_states && their_step == step);
            effort.snapshots += u64::from(theirs.is_some());
            ends.push((step.0, theirs.is_some_and(|(_, theirs)| theirs != state)));
        }
        if let Some((step, _)) = ends.iter().find(|(_, differs)| *differs) {
            notes.push(format!("The first snapshots that differ are those of step {step}."));
        }
    }
    ends.retain(|&(step, _)| (1..end).contains(&step));
    // No snapshot vouches for the last interval. One step past the end shows the endings.
    ends.push((end + 1, !runs.iter().any(|run| run.info().profile.sampled)));
    let stored_steps = stored
        .and_then(|verdict| verdict.first.as_ref())
        .map(|first| [first.left_step, first.right_step]);
    let mut after = 0;
    let interval = |(through, differs): (u64, bool)| {
        let after = std::mem::replace(&mut after, through);
        let holds = |[left, right]: [u64; 2]| {
            left.min(right) <= through && (left.max(right) > after || after == 0)
        };
        Interval { after, through, is_suspect: differs || stored_steps.is_some_and(holds) }
    };
    Ok(ends.into_iter().map(interval).collect())
}

fn stored_first(verdict: &Verdict) -> Option<FirstStep> {
    let first = verdict.first.as_ref()?;
    let mismatches = [first].into_iter().chain(&verdict.also);
    let differences: Vec<_> = mismatches
        .map(|found| Mismatch::new(&found.what, found.left.clone(), found.right.clone()))
        .collect();
    Some(FirstStep {
        left_step: first.left_step,
        right_step: first.right_step,
        turn: first.turn,
        mismatch: differences[0].clone(),
        differences,
        left_instruction: None,
        right_instruction: None,
    })
}

impl Bisection {
    fn from_stored(runs: [&Run; 2], stored: Verdict, reason: &str) -> Self {
        Self {
            equal: stored.equal,
            first: stored_first(&stored),
            compared: Effort { steps: stored.compared.states, ..Effort::default() },
            method: Method::Stored,
            notes: vec![format!(
                "This is the stored answer, which misses what was not stored: {reason}."
            )],
            stored: Some(stored),
            names: runs.map(|run| run.name().to_owned()),
        }
    }

    fn write_first(&self, first: &FirstStep, f: &mut impl fmt::Write) -> fmt::Result {
        let [left, right] = &self.names;
        writeln!(
            f,
            "`{left}` and `{right}` first differ at step {}, in turn {}",
            first.left_step, first.turn
        )?;
        let width = left.chars().count().max(right.chars().count());
        for (name, instruction) in
            [(left, &first.left_instruction), (right, &first.right_instruction)]
        {
            instruction
                .iter()
                .try_for_each(|instruction| writeln!(f, "  {name:width$}  {instruction}"))?;
        }
        writeln!(f, "after which")?;
        for Mismatch { what, symbol, left: ours, right: theirs, described } in
            first.differences.iter().take(MISMATCHES_SHOWN_MAX)
        {
            let symbol = symbol.as_ref().map(|symbol| format!(" ({symbol})")).unwrap_or_default();
            let show = |value: &Value| match value {
                Value::Int(int) if what == "pc" => format!("{int:#x}"),
                _ => value.to_string().replace('\n', "\\n"),
            };
            let [ours, theirs] = described.clone().unwrap_or_else(|| [ours, theirs].map(show));
            writeln!(f, "  {what}{symbol} is {ours} in `{left}` and {theirs} in `{right}`")?;
        }
        match first.differences.len().saturating_sub(MISMATCHES_SHOWN_MAX) {
            0 => Ok(()),
            more => writeln!(f, "  and {more} more"),
        }
    }
}

impl fmt::Display for Bisection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use fmt::Write;
        let mut text = String::new();
        match (&self.stored, &self.first) {
            (Some(stored), _) if self.method == Method::Stored => writeln!(text, "{stored}")?,
            (_, Some(first)) => self.write_first(first, &mut text)?,
            (_, None) => writeln!(text, "`{}` and `{}` are equal", self.names[0], self.names[1])?,
        }
        if self.method != Method::Stored {
            let Effort { snapshots, replayed_intervals, replayed_steps, steps } = self.compared;
            let method = if self.method == Method::Thorough { "Thorough" } else { "Narrowed" };
            writeln!(
                text,
                "\n{method}: snapshots compared: {snapshots}; intervals replayed: {replayed_intervals}, with {replayed_steps} of {steps} steps."
            )?;
        }
        self.notes.iter().try_for_each(|note| writeln!(text, "{note}"))?;
        f.write_str(&printable(&text))
    }
}
