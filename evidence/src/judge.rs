//! Judges the cases of a suite from their runs. `verify` records them as they are asked for, and
//! `audit` looks them up, so both reach a verdict in the same way.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tracedb_model::{Error, ErrorKind, Outcome, Result, Value, counted, some_of};
use tracedb_query::diff::{
    self, Agreement, Category, Compared, Difference, Edition, Options, Reportable, Rules, diff,
};
use tracedb_store::Run;

use crate::basis::{Case, Sources};
use crate::parallel::{locked, unlocked};
use crate::side::{Role, Side};
use crate::suite::Set;
use crate::survey::{Names, Survey, watched_by};
use crate::usage::{Usage, UsageCounter};
use crate::verdict::{CaseRun, CaseVerdict, Status};

const IGNORE_OUTCOME: &str = "ignore outcome";
/// Ends the reason of a case that passes though both machines failed. Their status follows.
const FAILED_ALIKE: &str = "both sides ended in ";

/// The part of a passing case's reason that says how both sides failed, if they did.
pub fn failed_alike(reason: &str) -> Option<&str> {
    reason.rfind(FAILED_ALIKE).map(|start| &reason[start..])
}

/// One run that a case needs.
pub struct Wanted<'a> {
    pub case: &'a Case,
    pub side: &'a Side,
    /// As in [`CaseRun::side`].
    pub label: &'a str,
    pub name: String,
    /// The symbols that it must store, beyond those that its side asks for.
    pub watches: &'a Names,
}

impl<'a> Wanted<'a> {
    /// The run on which a case is judged first: no repeat, and in no lenient mode.
    pub fn plain(sources: &Sources, case: &'a Case, side: &'a Side, watches: &'a Names) -> Self {
        let label = side.role.name();
        Self { case, side, label, name: run_name(sources, case, label), watches }
    }
}

fn run_name(sources: &Sources, case: &Case, label: &str) -> String {
    format!("{}/{}/{label}", sources.basis.name, case.id())
}

/// Gives the run that is wanted.
pub type Provide<'a> = &'a (dyn Fn(&Wanted) -> Result<Run> + Sync);

/// How the cases of one set are compared.
#[derive(Clone)]
struct Terms {
    compare: Options,
    /// With no difference accepted.
    compare_strictly: Options,
    /// For two recordings of the remake.
    compare_repeats: Options,
    /// By role.
    watches: [Names; 2],
}

impl Terms {
    fn new(sources: &Sources, set: &Set, survey: &Survey, edition: Edition) -> Self {
        let original = set.original.as_deref();
        let of_original = original.map(|side| survey.reportable(side)).unwrap_or_default();
        let of_remake = Arc::new(survey.reportable(&set.remake));
        let options = |rules: &Rules, left: Arc<Reportable>| Options {
            rules: rules.clone(),
            reportable: [left, Arc::clone(&of_remake)],
            defers_requirements: true,
            edition,
            ..Options::default()
        };
        let rules = &sources.suite.rules;
        let compare = Options { each_category: true, ..options(&rules.all, Arc::new(of_original)) };
        Self {
            compare_strictly: Options { rules: rules.strict.clone(), ..compare.clone() },
            compare_repeats: options(&rules.for_repeats, Arc::clone(&of_remake)),
            compare,
            watches: [
                original.map(|side| survey.watched(side)).unwrap_or_default(),
                survey.watched(&set.remake),
            ],
        }
    }

    fn compare(&self, original: &Run, remake: &Run) -> Result<Attempt> {
        let comparison = diff(original, remake, &self.compare)?;
        let mut attempt =
            Attempt { agrees: comparison.agrees, ..Attempt::new(Status::Exact, None) };
        if comparison.accepted > 0 {
            let strictly = diff(original, remake, &self.compare_strictly)?;
            let first = strictly.first.as_ref().map(describe).unwrap_or_default();
            let accepted = counted(comparison.accepted, "accepted difference");
            attempt.becomes(Status::Excepted, format!("{accepted}, the first {first}"));
            attempt.agrees = strictly.agrees;
            attempt.turn = strictly.first.map(|first| first.turn);
        }
        if !comparison.equal {
            let first = comparison.first.as_ref();
            attempt.becomes(Status::Differs, first.map(describe).unwrap_or_default());
            attempt.turn = first.map(|first| first.turn);
        }
        Ok(Attempt { comparison: Some(comparison), ..attempt })
    }

    /// A lenient mode is held to what its side reports, unless it is another sort of source.
    fn adapt(&mut self, role: Role, plain: Option<&Run>, lenient: &Run) {
        if plain.is_none_or(|plain| plain.info().machine != lenient.info().machine) {
            for options in [&mut self.compare, &mut self.compare_strictly] {
                options.reportable[role as usize] = Arc::default();
            }
        }
    }
}

/// The options under which a case of `set` is compared. `plain` has the case's first runs, and
/// `runs` those that are compared, which may be a lenient mode's.
pub fn case_options(
    sources: &Sources,
    set: &Set,
    (survey, edition): (&Survey, Edition),
    plain: [Option<&Run>; 2],
    runs: [&Run; 2],
) -> Options {
    let mut terms = Terms::new(sources, set, survey, edition);
    for role in Role::BOTH {
        terms.adapt(role, plain[role as usize], runs[role as usize]);
    }
    Options { each_category: false, ..terms.compare }
}

/// Judges cases, from any thread, and adds up what they compared.
pub struct Judge<'a> {
    sources: &'a Sources,
    edition: Edition,
    repeat: u32,
    terms: BTreeMap<&'a str, Terms>,
    counter: Mutex<UsageCounter>,
}

impl<'a> Judge<'a> {
    /// The first edition knew of no survey, and takes an empty one.
    pub fn new(sources: &'a Sources, survey: &Survey, edition: Edition, repeat: u32) -> Self {
        let suite = &sources.suite;
        let terms_of = |set: &'a Set| (&*set.name, Terms::new(sources, set, survey, edition));
        let mut counter = UsageCounter::new(edition, suite.requirements());
        counter.usage.signal_counts = survey.signal_counts(suite);
        let terms = suite.sets.iter().map(terms_of).collect();
        Self { sources, edition, repeat, terms, counter: Mutex::new(counter) }
    }

    /// Only an interruption is an error: other trouble is the case's verdict.
    pub fn judge(&self, case: &Case, provide: Provide) -> Result<CaseVerdict> {
        let mut runs = Vec::new();
        let decided = self.case_judge(case, provide, &mut runs).and_then(|mut it| it.decide());
        let attempt = match decided {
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
            runs,
        };
        if let Some(comparison) = comparison {
            locked(&self.counter).add(comparison);
        }
        Ok(verdict)
    }

    /// For an input that is no case yet, and of which nothing is asserted: the difference that would
    /// fail it, and the original's run. It is an error if the original itself goes wrong.
    pub fn first_failure(
        &self,
        case: &Case,
        provide: Provide,
    ) -> Result<Option<(Difference, Run)>> {
        let mut runs = Vec::new();
        let mut judge = CaseJudge { asserts: false, ..self.case_judge(case, provide, &mut runs)? };
        let side =
            judge.set.original.as_ref().ok_or_else(|| Error::invalid("it has no original"))?;
        let original = judge.plain_run(side)?;
        if let Some(ending) = failure(&original) {
            return Err(Error::invalid(format!("the original ended in {ending}")));
        }
        let attempt = judge.decide_on(Some(original.clone()))?;
        match attempt.comparison.and_then(|comparison| comparison.first) {
            _ if attempt.status.passes() => Ok(None),
            Some(first) => Ok(Some((first, original))),
            None => Err(Error::invalid(attempt.reason.unwrap_or_default())),
        }
    }

    fn case_judge<'c>(
        &'c self,
        case: &'c Case,
        provide: Provide<'c>,
        runs: &'c mut Vec<CaseRun>,
    ) -> Result<CaseJudge<'c>> {
        let set = self.sources.suite.set(&case.set)?;
        let terms = &self.terms[&*set.name];
        Ok(CaseJudge { judge: self, set, terms, case, provide, runs, asserts: true })
    }

    pub fn into_usage(self) -> Usage {
        unlocked(self.counter).usage
    }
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
        Self {
            status,
            reason,
            turn: None,
            agrees: Agreement::default(),
            assertions: 0,
            lenient: None,
            comparison: None,
        }
    }

    fn becomes(&mut self, status: Status, reason: String) {
        self.status = status;
        self.reason = Some(reason);
    }

    /// Takes in that a side went wrong, which fails the case unless a rule excuses it.
    /// `is_difference` says that without such a rule the runs would not be equal.
    fn take_crash(&mut self, crash: String, is_difference: bool) {
        if let Some(comparison) = &mut self.comparison
            && comparison.equal
        {
            let mut is_excused = is_difference;
            if let Some(rule) = comparison.rules.iter_mut().find(|it| it.rule == IGNORE_OUTCOME) {
                rule.matches = rule.matches.max(1);
                is_excused = true;
            }
            if is_excused {
                return self.becomes(Status::Excepted, format!("{crash}, which a rule excuses"));
            }
        }
        let first = self.comparison.as_ref().and_then(|comparison| comparison.first.as_ref());
        let more = match first {
            Some(first) if first.category != Category::Ending => {
                format!("; first difference {}", describe(first))
            }
            _ if crash.contains("after the end of input") => {
                "; --keep-input-open stops it at its last prompt".to_owned()
            }
            _ => String::new(),
        };
        self.becomes(Status::Crashed, crash + &more);
    }
}

struct CaseJudge<'a> {
    judge: &'a Judge<'a>,
    set: &'a Set,
    terms: &'a Terms,
    case: &'a Case,
    provide: Provide<'a>,
    runs: &'a mut Vec<CaseRun>,
    /// Whether the suite's `[[expect]]` tables count.
    asserts: bool,
}

impl CaseJudge<'_> {
    fn watches(&self, role: Role) -> &Names {
        &self.terms.watches[role as usize]
    }

    fn run(&mut self, side: &Side, label: &str) -> Result<Run> {
        let name = run_name(self.judge.sources, self.case, label);
        let wanted =
            Wanted { case: self.case, side, label, name, watches: self.watches(side.role) };
        let run = (self.provide)(&wanted).map_err(|error| error.at(format_args!("the {label}")))?;
        run.require_complete()?;
        let digest = run.info().digest.clone().unwrap_or_default();
        let name = wanted.name;
        self.runs.push(CaseRun { side: label.to_owned(), name, digest });
        Ok(run)
    }

    /// A shard may have been recorded without a symbol that only another's remake reported.
    fn plain_run(&mut self, side: &Side) -> Result<Run> {
        let run = self.run(side, side.role.name())?;
        let watched = watched_by(&run);
        let lacking: Vec<&String> = self.watches(side.role).difference(&watched).collect();
        if !lacking.is_empty() {
            return Err(Error::invalid(format!(
                "the {} did not store {}, which other cases compare: verify again",
                side.role.name(),
                some_of(lacking)
            )));
        }
        Ok(run)
    }

    fn decide(&mut self) -> Result<Attempt> {
        let original = self.set.original.as_ref().map(|side| self.plain_run(side)).transpose()?;
        self.decide_on(original)
    }

    fn decide_on(&mut self, original: Option<Run>) -> Result<Attempt> {
        let set = self.set;
        let repeat = self.judge.repeat;
        let remake = self.plain_run(&set.remake)?;
        let mut strict = self.attempt(self.terms, original.as_ref(), &remake)?;

        for number in 2..=repeat {
            let again = self.run(&set.remake, &format!("remake-repeat-{number}"))?;
            if let Some(how) = self.instability(&remake, &again)? {
                let reason = format!("the remake is not deterministic: recordings 1 and {number}");
                strict.becomes(Status::Unstable, format!("{reason} differ {how}"));
                return Ok(strict);
            }
        }
        if strict.status.passes() {
            return Ok(strict);
        }
        if let Some(lenient) = self.try_lenient_modes(original.as_ref(), &remake)? {
            return Ok(Attempt { turn: strict.turn, agrees: strict.agrees, ..lenient });
        }
        if repeat > 1
            && let Some(reason) = &mut strict.reason
        {
            reason.push_str(&format!(" (alike in all {repeat} recordings)"));
        }
        Ok(strict)
    }

    /// The attempt of the first mode in which the case passes.
    fn try_lenient_modes(
        &mut self,
        original: Option<&Run>,
        remake: &Run,
    ) -> Result<Option<Attempt>> {
        for (number, lenient) in (1..).zip(&self.judge.sources.suite.lenient) {
            if !lenient.cases.has(&self.case.set, &self.case.name) {
                continue;
            }
            let mut terms = self.terms.clone();
            let mut original = original.cloned();
            if let Some(side) = &lenient.original {
                let run = self.run(side, &format!("original-lenient-{number}"))?;
                terms.adapt(Role::Original, original.as_ref(), &run);
                original = Some(run);
            }
            let mut remake = remake.clone();
            if let Some(side) = &lenient.remake {
                let run = self.run(side, &format!("remake-lenient-{number}"))?;
                terms.adapt(Role::Remake, Some(&remake), &run);
                remake = run;
            }
            let mut attempt = self.attempt(&terms, original.as_ref(), &remake)?;
            if attempt.status.passes() {
                let mut reason =
                    format!("matches only in lenient mode {number}: {}", lenient.reason);
                if self.judge.edition != Edition::First
                    && let Some(alike) = attempt.reason.as_deref().and_then(failed_alike)
                {
                    reason.push_str(&format!("; {alike}"));
                }
                attempt.becomes(Status::Excepted, reason);
                return Ok(Some(Attempt { lenient: Some(number), ..attempt }));
            }
        }
        Ok(None)
    }

    fn attempt(&self, terms: &Terms, original: Option<&Run>, remake: &Run) -> Result<Attempt> {
        let crash = crash(original, remake);
        let mut attempt = match original.map(|original| terms.compare(original, remake)) {
            None => Attempt::new(Status::Asserted, None),
            // A side that died before its first word leaves nothing to compare.
            Some(Err(error)) if crash.is_some() && error.kind() == ErrorKind::Invalid => {
                Attempt::new(Status::Crashed, None)
            }
            Some(attempt) => attempt?,
        };
        if let Some(crash) = crash {
            // By the first edition, two programs that failed alike were equal.
            let one_failed = original.and_then(failure).is_some() != failure(remake).is_some();
            attempt.take_crash(crash, one_failed || self.judge.edition != Edition::First);
        } else if attempt.status == Status::Exact
            && let Some(ending) = failure(remake)
        {
            let alike = format!("{FAILED_ALIKE}{}", ending.status);
            if remake.info().steps == 0 {
                return Err(Error::invalid(format!("nothing ran: {alike}: {}", ending.message)));
            }
            attempt.reason = Some(alike);
        } else if attempt.status == Status::Excepted
            && self.judge.edition != Edition::First
            && let Some(ending) = failure(remake)
            && let Some(reason) = &mut attempt.reason
        {
            reason.push_str(&format!("; {FAILED_ALIKE}{}", ending.status));
        }
        for (cases, expectation) in &self.judge.sources.suite.expectations {
            if self.asserts && cases.has(&self.case.set, &self.case.name) {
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

    /// How two recordings of one side differ.
    fn instability(&self, first: &Run, again: &Run) -> Result<Option<String>> {
        // Written files are no part of a digest.
        if first.info().digest == again.info().digest
            && first.written_files() == again.written_files()
        {
            return Ok(None);
        }
        let found = match diff(first, again, &self.terms.compare_repeats) {
            Err(error) if error.kind() == ErrorKind::Invalid => None,
            comparison => comparison?.first,
        };
        // Two programs that both fail are never equal, but one that fails twice alike is stable.
        let end_alike = first.info().outcome == again.info().outcome;
        if let Some(found) = found
            && !(found.category == Category::Ending && end_alike)
        {
            return Ok(Some(describe(&found)));
        }
        let [first, again] = [first, again].map(|run| failure(run).map(|it| &it.status));
        Ok((first != again).then(|| "in how they end".to_owned()))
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

pub fn describe(difference: &Difference) -> String {
    let Difference { turn, left_step, summary, input, .. } = difference;
    // Its summary quotes the files, which a bundle may have withheld.
    if difference.category == Category::File {
        let [left, right] = [&difference.left, &difference.right].map(|hash| match hash {
            Value::Text(hash) => format!("SHA-256 {hash:.12}"),
            _ => "no such file".to_owned(),
        });
        let file = &difference.what;
        return format!("in {file}: {left} from the original, {right} from the remake");
    }
    if let Some(tick) = difference.tick {
        return format!("at tick {tick}: {summary}");
    }
    match input {
        Some(input) => format!("in turn {turn} ({input:.60}): {summary}"),
        None if *turn > 0 => format!("in turn {turn}: {summary}"),
        None => format!("in turn 0, at step {left_step}: {summary}"),
    }
}
