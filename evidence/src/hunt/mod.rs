//! Looks for inputs on which a remake differs, beyond the cases of its suite.
//!
//! Reading order: this file (one hunt for each pair of sides), `bench` (how an input is judged, and
//! shrunk), `bag` (which differences are new), then `filing` (where their cases go).

mod bag;
mod bench;
mod filing;

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;
use tracedb_explorer::{Explorer, Finding, Form, Halt, Script, Trials};
use tracedb_model::{Error, ErrorKind, Result, counted, printable};
use tracedb_query::diff::{Difference, Edition};
use tracedb_replayer::{Exploring, script_of};
use tracedb_store::{Run, Store};

use self::bag::{Bag, Catch, is_alike};
use self::bench::{Bench, Judged};
use crate::basis::Case;
use crate::judge::{Judge, describe};
use crate::parallel::{self, locked, unlocked};
use crate::rejudge::{self, stored_run};
use crate::side::Role;
use crate::suite::Set;
use crate::survey::Survey;
use crate::verdict::{CaseVerdict, Verdict};
use crate::verify::Verification;

/// The time is cut into spells, each with some exploring and then some trials.
const SPELLS: u32 = 16;
const SPELL_MIN: Duration = Duration::from_millis(500);
/// The most of the time that goes to replaying the suite's own cases.
const FOLLOWING_SHARE: f64 = 0.25;
/// What is kept back for shrinking: for each difference, and for all.
const SHRINKING_SHARE_EACH: f64 = 0.05;
const SHRINKING_SHARE_MAX: f64 = 0.25;

/// How to look for differences.
pub struct Hunt<'a> {
    pub time: Duration,
    pub keys: &'a [String],
    pub seed: u64,
    /// Is told how many inputs have been tried.
    pub on_trial: &'a (dyn Fn(u64) + Sync),
    pub on_note: &'a (dyn Fn(&str) + Sync),
}

/// What a search for differences found. `Display` gives it for a terminal.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Hunted {
    /// How many inputs both sides were compared on.
    pub inputs: u64,
    /// Their turns or ticks.
    pub length: u64,
    /// How many more could not be judged.
    pub unjudged: u64,
    /// Those that no case of the suite had shown.
    pub differences: Vec<NewDifference>,
}

/// A difference, and the case that was written for it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct NewDifference {
    pub set: String,
    /// From the suite's folder.
    pub file: PathBuf,
    /// Whether one of the set's patterns takes that file in.
    pub is_in_set: bool,
    pub lines: usize,
    /// Whether shrinking came to its end.
    pub minimal: bool,
    pub first: Difference,
}

impl fmt::Display for Hunted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = counted(self.inputs, "further input");
        match self.differences.len() {
            0 => write!(f, "EXPLORED: no new difference in {inputs}")?,
            count => write!(f, "FOUND: {} in {inputs}", counted(count, "new difference"))?,
        }
        if self.unjudged > 0 {
            write!(f, "; {} more could not be judged", self.unjudged)?;
        }
        for found in &self.differences {
            let advice = if found.is_in_set { "" } else { " (add it to a set)" };
            let line = format!("{}{advice}: {}", found.file.display(), describe(&found.first));
            write!(f, "\n  {}", printable(&line))?;
        }
        Ok(())
    }
}

impl Verification<'_> {
    /// Explores each original from its cases, tries its remake on what that finds, and writes a case
    /// for each new difference. `verdict` is what [`Verification::run`] gave. After an interrupt,
    /// what was found is written as it stands.
    pub fn hunt(&self, store: &Store, verdict: &Verdict, hunt: &Hunt) -> Result<Hunted> {
        let end = Instant::now() + hunt.time;
        let sources = &self.plan.sources;
        let cases: Vec<&Case> = verdict.cases.iter().map(|case| &case.case).collect();
        let survey =
            rejudge::survey(sources, &cases, &|wanted| stored_run(store, wanted))?.finish();
        let mut pairs = pairs_of_sides(&sources.suite.sets);
        pairs.retain(|sets| cases.iter().any(|case| sets.iter().any(|set| set.name == case.set)));
        let mut hunted = Hunted::default();
        let mut obstacles = Vec::new();
        for (done, sets) in pairs.iter().enumerate() {
            let time = end.saturating_duration_since(Instant::now()) / (pairs.len() - done) as u32;
            let is_ours = |case: &&CaseVerdict| sets.iter().any(|set| set.name == case.case.set);
            let cases = verdict.cases.iter().filter(is_ours).collect();
            let pair = Pair { verification: self, store, survey: &survey, hunt, sets, cases };
            match pair.hunt(time, &mut hunted) {
                Err(error) if error.kind() == ErrorKind::Invalid => {
                    obstacles
                        .push(format!("the set `{}` cannot be explored: {error}", sets[0].name));
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => break,
                result => result?,
            }
        }
        if !pairs.is_empty() && obstacles.len() == pairs.len() {
            return Err(self.plan.in_file(Error::invalid(obstacles.swap_remove(0))));
        }
        obstacles.iter().for_each(|obstacle| (hunt.on_note)(obstacle));
        Ok(hunted)
    }
}

/// The sets, with those that have the same sides together.
fn pairs_of_sides(sets: &[Set]) -> Vec<Vec<&Set>> {
    let sides = |set: &Set| set.sides().map(Arc::as_ptr).collect::<Vec<_>>();
    let mut pairs: Vec<Vec<&Set>> = Vec::new();
    for set in sets {
        match pairs.iter_mut().find(|pair| sides(pair[0]) == sides(set)) {
            Some(pair) => pair.push(set),
            None => pairs.push(vec![set]),
        }
    }
    pairs
}

/// An original and a remake, with their sets and those sets' cases.
struct Pair<'a> {
    verification: &'a Verification<'a>,
    store: &'a Store,
    survey: &'a Survey,
    hunt: &'a Hunt<'a>,
    sets: &'a [&'a Set],
    cases: Vec<&'a CaseVerdict>,
}

impl<'a> Pair<'a> {
    fn hunt(&self, time: Duration, hunted: &mut Hunted) -> Result<()> {
        let start = Instant::now();
        let Verification { verifier, plan, .. } = self.verification;
        let halt = Halt { interrupt: verifier.interrupt, deadline: Some(start + time) };
        let early = halt.by(start + time.mul_f64(FOLLOWING_SHARE));
        let explorer = self.explorer(early)?;
        let form = explorer.form();
        let set = filing::choose_set(plan, self.sets, form);
        let judge = Judge::new(&plan.sources, self.survey, Edition::Second, 1);
        let bench = Bench::new(self.verification, self.survey, &judge, set, form);
        let mut trials = Trials::new(explorer);
        let mut bag = Bag::default();
        self.learn_known_differences(&judge, &bench, &mut trials, &mut bag, early)?;

        let bag = Mutex::new(bag);
        let counts = [hunted.inputs, hunted.length, hunted.unjudged].map(AtomicU64::new);
        let [inputs, length, unjudged] = &counts;
        let first_trouble = OnceLock::new();
        let try_input = |script: &Script| {
            let finding = match bench.judge(&script.to_file(form), &set.name)? {
                Judged::Same => Finding::Same,
                Judged::Differs { first, .. } => {
                    locked(&bag).add(Catch::new(script.clone(), *first, form))
                }
                Judged::Unknown(cause) => {
                    unjudged.fetch_add(1, Relaxed);
                    first_trouble.get_or_init(|| cause);
                    return Ok(Finding::Unknown);
                }
            };
            length.fetch_add(script.beats().into(), Relaxed);
            (self.hunt.on_trial)(inputs.fetch_add(1, Relaxed) + 1);
            Ok(finding)
        };
        let spell = (time / SPELLS).max(SPELL_MIN).min(time);
        let mut searched = Ok(());
        while searched.is_ok() {
            let kept_back =
                (SHRINKING_SHARE_EACH * locked(&bag).len() as f64).min(SHRINKING_SHARE_MAX);
            let until = start + time.mul_f64(1.0 - kept_back);
            if halt.by(until).is_due() {
                break;
            }
            searched = trials.spend(spell, halt.by(until), &try_input);
        }
        let has_judged = inputs.load(Relaxed) > hunted.inputs;
        [hunted.inputs, hunted.length, hunted.unjudged] = counts.map(AtomicU64::into_inner);
        self.shrink_and_file(&bench, set, unlocked(bag), halt, hunted)?;
        searched?;
        let note = self.hunt.on_note;
        match first_trouble.into_inner() {
            Some(cause) if has_judged => note(&format!("an input could not be judged: {cause}")),
            Some(cause) => {
                return Err(Error::invalid(format!("no input could be judged: {cause}")));
            }
            None if has_judged => {}
            None => note(&format!("the time was up before any input was tried for `{}`", set.name)),
        }
        Ok(())
    }

    fn original_of(&self, case: &CaseVerdict) -> Option<Run> {
        self.store.run(case.run(Role::Original.name())?).ok()
    }

    /// One that has followed the cases, for as long as `halt` lets it.
    fn explorer(&self, halt: Halt) -> Result<Explorer<'a>> {
        let verifier = self.verification.verifier;
        let set = self.sets[0];
        let side = set.original.as_ref().ok_or_else(|| Error::invalid("it has no original"))?;
        let machine = self.verification.prepared(side).source.machine();
        let (style, folder) =
            machine.ok_or_else(|| Error::invalid("its original is no machine"))?;
        // What the remake reports is what can differ, so its new values count.
        let reported: Vec<String> =
            self.survey.reportable(&set.remake).signals.into_iter().collect();
        let is_program = self.verification.prepared(&set.remake).source.machine().is_none();
        let exploring = Exploring {
            style,
            folder,
            watches: if is_program { &reported } else { &[] },
            keys: self.hunt.keys,
            seed: self.hunt.seed,
            jobs: verifier.jobs,
        };
        let runs = || self.cases.iter().filter_map(|case| self.original_of(case));
        // A case that cannot be explored, such as a script among movies, is passed over.
        let mut courses = runs().map(|run| verifier.replayer.course(&run, &exploring));
        let first = courses.next().ok_or_else(|| Error::invalid("its original ran in no case"))?;
        let course = first.or_else(|error| courses.flatten().next().ok_or(error))?;
        let form = course.form;
        let mut explorer = Explorer::new(course, Halt { deadline: None, ..halt })?;
        for script in runs().filter_map(|run| script_of(&run, form).ok()) {
            explorer.follow(&script, halt)?;
            if halt.is_due() {
                break;
            }
        }
        Ok(explorer)
    }

    /// The differences of the cases that fail or are excluded are no news. All are learned however
    /// late it is, or they would be reported anew.
    fn learn_known_differences(
        &self,
        judge: &Judge,
        bench: &Bench,
        trials: &mut Trials,
        bag: &mut Bag,
        halt: Halt,
    ) -> Result<()> {
        let form = bench.form;
        let mut learn = |first: Difference, original: &Run| -> Result<()> {
            bag.know(&first);
            if form == Form::Lines && !halt.is_due() {
                let catch = Catch::new(script_of(original, form)?, first, form);
                trials.avoid_end_of(catch.script, Halt { deadline: None, ..halt })?;
            }
            Ok(())
        };
        let sources = &self.verification.plan.sources;
        let is_excluded = |case: &&Case| {
            self.sets.iter().any(|set| set.name == case.set)
                && sources.suite.exclusion(&case.set, &case.name).is_some()
        };
        for case in sources.basis.cases.iter().filter(is_excluded) {
            let judged = bench.judge(sources.text(&case.sha256)?, &case.set)?;
            if let Judged::Differs { first, original } = judged {
                learn(*first, &original)?;
            }
        }
        for failed in self.cases.iter().filter(|case| !case.status.passes()) {
            let failure = judge.first_failure(&failed.case, &|run| stored_run(self.store, run));
            if let Ok(Some((first, original))) = failure {
                learn(first, &original)?;
            }
        }
        Ok(())
    }

    fn shrink_and_file(
        &self,
        bench: &Bench,
        set: &Set,
        bag: Bag,
        halt: Halt,
        hunted: &mut Hunted,
    ) -> Result<()> {
        let Verification { verifier, plan, .. } = self.verification;
        let catches = bag.into_catches();
        let jobs = parallel::job_count(verifier.jobs);
        let waiting = AtomicU64::new(catches.len() as u64);
        let shrunk = parallel::map(&catches, verifier.jobs, |catch| {
            // Each gets its share of the time that is left.
            let turns = waiting.fetch_sub(1, Relaxed).div_ceil(jobs as u64) as u32;
            let now = Instant::now();
            let left =
                halt.deadline.map(|end| end.saturating_duration_since(now)).unwrap_or_default();
            Ok(bench.shrink(catch, halt.by(now + left / turns)))
        })?;
        let mut texts = Vec::new();
        let earlier = hunted.differences.len();
        for small in shrunk {
            // Shrinking may show that two catches had one cause.
            let filed = &hunted.differences[earlier..];
            if texts.contains(&small.text)
                || filed.iter().any(|it| is_alike(&it.first, &small.first))
            {
                continue;
            }
            let (file, is_in_set) = filing::write(plan, set, bench.form, &small.text)?;
            if small.is_unsteady {
                (self.hunt.on_note)(&format!(
                    "{} failed once and then did not: is the remake deterministic? --repeat tells",
                    file.display()
                ));
            }
            hunted.differences.push(NewDifference {
                set: set.name.clone(),
                file,
                is_in_set,
                lines: small.text.iter().filter(|&&byte| byte == b'\n').count(),
                minimal: small.is_minimal,
                first: small.first,
            });
            texts.push(small.text);
        }
        Ok(())
    }
}
