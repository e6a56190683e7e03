//! Judges one case from its runs. `verify` records them as they are asked for, and `audit` looks
//! them up, so both reach a verdict in the same way.

use serde::{Deserialize, Serialize};
use tracedb_model::{Error, ErrorKind, Outcome, Result, counted};
use tracedb_query::diff::{self, Agreement, Category, Compared, Difference, diff};
use tracedb_store::Run;

use crate::basis::{Case, Sources};
use crate::side::Side;
use crate::suite::Suite;
use crate::verdict::{CaseRun, CaseVerdict, OneSided, Status};

pub const ORIGINAL: &str = "original";
pub const REMAKE: &str = "remake";
const IGNORE_OUTCOME: &str = "ignore outcome";

/// One run that a case needs.
pub struct Wanted<'a> {
    pub case: &'a Case,
    pub side: &'a Side,
    /// As in [`CaseRun::side`].
    pub label: &'a str,
    pub name: &'a str,
}

/// What the comparisons of many cases add up to, beside their verdicts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// For each of the suite's rules.
    pub matches: Vec<u64>,
    pub one_sided: [OneSided; 2],
    pub sampled: u64,
}

impl Usage {
    pub fn join(&mut self, other: Self) {
        self.add_matches(other.matches.into_iter());
        self.sampled = self.sampled.saturating_add(other.sampled);
        for (ours, theirs) in self.one_sided.iter_mut().zip(other.one_sided) {
            ours.signals.extend(theirs.signals);
            ours.events.extend(theirs.events);
            ours.fields.extend(theirs.fields);
        }
    }

    fn add_matches(&mut self, matches: impl ExactSizeIterator<Item = u64>) {
        self.matches.resize(self.matches.len().max(matches.len()), 0);
        self.matches.iter_mut().zip(matches).for_each(|(sum, n)| *sum = sum.saturating_add(n));
    }
}

/// Adds up comparisons.
#[derive(Default)]
pub struct UsageCounter {
    pub usage: Usage,
    /// Case after case has the same thousand signals on one side, and need not add them again.
    last_signals: [Vec<String>; 2],
}

impl UsageCounter {
    pub fn add(&mut self, comparison: diff::Verdict) {
        self.usage.add_matches(comparison.rules.iter().map(|rule| rule.matches));
        self.usage.sampled += u64::from(comparison.sampled);
        let sides = [comparison.left, comparison.right].into_iter().zip(&mut self.last_signals);
        for ((side, last), known) in sides.zip(&mut self.usage.one_sided) {
            known.events.extend(side.only_events);
            known.fields.extend(side.only_fields);
            if side.only_signals != *last {
                known.signals.extend(side.only_signals.iter().cloned());
                *last = side.only_signals;
            }
        }
    }
}

/// A case's verdict, and the comparison that decided it.
pub type Judged = (CaseVerdict, Option<diff::Verdict>);

/// Only an interruption is an error: other trouble is the case's verdict.
pub fn judge(
    sources: &Sources,
    case: &Case,
    repeat: u32,
    provide: &mut dyn FnMut(&Wanted) -> Result<Run>,
) -> Result<Judged> {
    let mut judge = Judge { sources, suite: &sources.suite, case, provide, runs: Vec::new() };
    let attempt = match judge.decide(repeat) {
        Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
        Err(error) => Attempt::new(Status::Trouble, Some(error.to_string())),
        Ok(attempt) => attempt,
    };
    let Attempt { status, reason, turn, agrees, assertions, lenient, comparison } = attempt;
    let verdict = CaseVerdict {
        case: case.clone(),
        status,
        reason,
        turn,
        agrees,
        compared: comparison.as_ref().map_or_else(Compared::default, |it| it.compared),
        accepted: comparison.as_ref().map_or(0, |it| it.accepted),
        lenient,
        assertions,
        runs: judge.runs,
    };
    Ok((verdict, comparison))
}

/// What one pair of runs shows.
struct Attempt {
    status: Status,
    reason: Option<String>,
    turn: Option<u64>,
    agrees: Agreement,
    assertions: u64,
    lenient: Option<usize>,
    comparison: Option<diff::Verdict>,
}

impl Attempt {
    fn new(status: Status, reason: Option<String>) -> Self {
        let (turn, agrees, assertions, lenient, comparison) = Default::default();
        Self { status, reason, turn, agrees, assertions, lenient, comparison }
    }

    fn becomes(&mut self, status: Status, reason: String) {
        (self.status, self.reason) = (status, Some(reason));
    }

    /// Takes in that a side went wrong, which fails the case unless a rule excuses it.
    fn meets(&mut self, crash: String, only_one_failed: bool) {
        let equal = self.comparison.as_mut().filter(|comparison| comparison.equal);
        let is_excused = equal.is_some_and(|comparison| {
            let rule = comparison.rules.iter_mut().find(|it| it.rule == IGNORE_OUTCOME);
            // Unequal outcomes are a difference, so equal runs show that some rule excused them.
            rule.map(|rule| rule.matches = rule.matches.max(1)).is_some() || only_one_failed
        });
        if is_excused {
            return self.becomes(Status::Excepted, format!("{crash}, which a rule excuses"));
        }
        let first = self.comparison.as_ref().and_then(|comparison| comparison.first.as_ref());
        let more = match first.filter(|first| first.category != Category::Ending) {
            Some(first) => format!("; first difference {}", describe(first)),
            None if crash.contains("after the end of input") => {
                "; --keep-input-open stops it at its last prompt".to_owned()
            }
            None => String::new(),
        };
        self.becomes(Status::Crashed, crash + &more);
    }
}

struct Judge<'a> {
    sources: &'a Sources,
    suite: &'a Suite,
    case: &'a Case,
    provide: &'a mut dyn FnMut(&Wanted) -> Result<Run>,
    runs: Vec<CaseRun>,
}

impl Judge<'_> {
    fn run(&mut self, side: &Side, label: &str) -> Result<Run> {
        let name = format!("{}/{}/{label}", self.sources.basis.name, self.case.id());
        let wanted = Wanted { case: self.case, side, label, name: &name };
        let run = (self.provide)(&wanted).map_err(|error| error.at(format_args!("the {label}")))?;
        run.require_complete()?;
        let digest = run.info().digest.clone().unwrap_or_default();
        self.runs.push(CaseRun { side: label.to_owned(), name, digest });
        Ok(run)
    }

    fn decide(&mut self, repeat: u32) -> Result<Attempt> {
        let (suite, case) = (self.suite, self.case);
        let set = suite.set(&case.set)?;
        let original = set.original.as_ref().map(|side| self.run(side, ORIGINAL)).transpose()?;
        let remake = self.run(&set.remake, REMAKE)?;
        let mut strict = self.attempt(original.as_ref(), &remake)?;

        for number in 2..=repeat {
            let again = self.run(&set.remake, &format!("{REMAKE}-repeat-{number}"))?;
            if let Some(how) = self.instability(&remake, &again)? {
                let reason = format!("the remake is not deterministic: recordings 1 and {number}");
                strict.becomes(Status::Unstable, format!("{reason} differ {how}"));
                return Ok(strict);
            }
        }
        if strict.status.passes() {
            return Ok(strict);
        }
        for (number, lenient) in (1..).zip(&suite.lenient) {
            if !lenient.cases.has(&case.set, &case.name) {
                continue;
            }
            let mut other = |side: Option<&Side>, label: &str| {
                side.map(|side| self.run(side, &format!("{label}-lenient-{number}"))).transpose()
            };
            let other_original = other(lenient.original.as_deref(), ORIGINAL)?;
            let other_remake = other(lenient.remake.as_deref(), REMAKE)?;
            let mut attempt = self.attempt(
                other_original.as_ref().or(original.as_ref()),
                other_remake.as_ref().unwrap_or(&remake),
            )?;
            if attempt.status.passes() {
                let reason = format!("matches only in lenient mode {number}: {}", lenient.reason);
                attempt.becomes(Status::Excepted, reason);
                let (turn, agrees) = (strict.turn, strict.agrees);
                return Ok(Attempt { turn, agrees, lenient: Some(number), ..attempt });
            }
        }
        if let (Some(reason), 2..) = (&mut strict.reason, repeat) {
            reason.push_str(&format!(" (alike in all {repeat} recordings)"));
        }
        Ok(strict)
    }

    fn attempt(&self, original: Option<&Run>, remake: &Run) -> Result<Attempt> {
        let crash = crash(original, remake);
        let mut attempt = match original.map(|original| self.compare(original, remake)) {
            None => Attempt::new(Status::Asserted, None),
            // A side that died before its first word leaves nothing to compare.
            Some(Err(error)) if crash.is_some() && error.kind() == ErrorKind::Invalid => {
                Attempt::new(Status::Crashed, None)
            }
            Some(attempt) => attempt?,
        };
        if let Some(crash) = crash {
            let one_failed = original.and_then(failure).is_some() != failure(remake).is_some();
            attempt.meets(crash, one_failed);
        } else if let (Status::Exact, Some(ending)) = (attempt.status, failure(remake)) {
            let alike = format!("both sides ended in {}", ending.status);
            if remake.info().steps == 0 {
                return Err(Error::invalid(format!("nothing ran: {alike}: {}", ending.message)));
            }
            attempt.reason = Some(alike);
        }
        for (cases, expectation) in &self.suite.expectations {
            if cases.has(&self.case.set, &self.case.name) {
                attempt.assertions += expectation.assertions();
                if attempt.status.passes()
                    && let Some(failure) = expectation.failure(remake)?
                {
                    attempt.becomes(Status::Differs, failure);
                }
            }
        }
        if attempt.status == Status::Asserted && attempt.assertions == 0 {
            return Err(Error::invalid("nothing to compare: it has no original and no [[expect]]"));
        }
        Ok(attempt)
    }

    fn compare(&self, original: &Run, remake: &Run) -> Result<Attempt> {
        let comparison = diff(original, remake, &self.suite.compare)?;
        let mut attempt =
            Attempt { agrees: comparison.agrees, ..Attempt::new(Status::Exact, None) };
        if comparison.accepted > 0 {
            let strictly = diff(original, remake, &self.suite.compare_strictly)?;
            let first = strictly.first.as_ref().map(describe).unwrap_or_default();
            let accepted = counted(comparison.accepted, "accepted difference");
            attempt.becomes(Status::Excepted, format!("{accepted}, the first {first}"));
            (attempt.agrees, attempt.turn) = (strictly.agrees, strictly.first.map(|it| it.turn));
        }
        if !comparison.equal {
            let first = comparison.first.as_ref();
            attempt.becomes(Status::Differs, first.map(describe).unwrap_or_default());
            attempt.turn = first.map(|first| first.turn);
        }
        Ok(Attempt { comparison: Some(comparison), ..attempt })
    }

    /// How two recordings of one side differ.
    fn instability(&self, first: &Run, again: &Run) -> Result<Option<String>> {
        if first.info().digest == again.info().digest {
            return Ok(None);
        }
        let found = match diff(first, again, &self.suite.compare_repeats) {
            Err(error) if error.kind() == ErrorKind::Invalid => None,
            comparison => comparison?.first,
        };
        let [first, again] = [first, again].map(|run| failure(run).map(|it| &it.status));
        let ending = (first != again).then(|| "in how they end".to_owned());
        Ok(found.as_ref().map(describe).or(ending))
    }
}

fn failure(run: &Run) -> Option<&Outcome> {
    run.info().outcome.as_ref().filter(|outcome| outcome.failed)
}

/// Says which side went wrong. Two machines that fail alike agree, since their limits and faults
/// are the program's behaviour; two outside programs that do have only both broken.
fn crash(original: Option<&Run>, remake: &Run) -> Option<String> {
    let are_machines = original.into_iter().chain([remake]).all(|run| !run.files().is_empty());
    match (original.and_then(failure), failure(remake)) {
        (None, None) => None,
        (Some(left), Some(right)) if are_machines && left.status == right.status => None,
        (Some(left), Some(right)) => {
            Some(format!("the original ended in {left}, and the remake in {right}"))
        }
        (Some(left), None) => Some(format!("the original ended in {left}")),
        (None, Some(right)) => Some(format!("the remake ended in {right}")),
    }
}

fn describe(difference: &Difference) -> String {
    let Difference { turn, left_step, summary, input, .. } = difference;
    match input {
        Some(input) => format!("in turn {turn} ({input:.60}): {summary}"),
        None if *turn > 0 => format!("in turn {turn}: {summary}"),
        None => format!("in turn 0, at step {left_step}: {summary}"),
    }
}
