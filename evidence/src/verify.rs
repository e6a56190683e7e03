//! Records and judges every case of a suite, on all cores.

use std::num::NonZero;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tracedb_model::{Error, Result};
use tracedb_replayer::Replayer;
use tracedb_store::{Run, Store};
use wildmatch::WildMatch;

use crate::basis::{Case, Plan};
use crate::coverage::Reach;
use crate::judge::{ORIGINAL, UsageCounter, Wanted, judge};
use crate::ledger::{self, Findings, REPEAT_MAX, SUITE_TAG, Shard};
use crate::parallel::{self, locked, unlocked};
use crate::reuse::{KEY_TAG, Needs, SideKey, side_keys};
use crate::side::Side;
use crate::suite::names_case;
use crate::verdict::{CaseVerdict, Status, Verdict};

/// One side of one case, to be recorded in place of any run of its name.
#[non_exhaustive]
pub struct Job<'a> {
    pub name: &'a str,
    pub tags: &'a [(&'a str, &'a str)],
    /// From the suite's folder. Its name may say how it is to be read.
    pub case_file: &'a Path,
    pub case_text: &'a [u8],
}

/// Knows what the sides of a suite mean. A relative path in one starts at [`Plan::folder`].
pub trait Recorder: Sync {
    /// A wrong word, key or value is an error. This stores nothing, and starts no outside program.
    fn read(&self, side: &Side) -> Result<Box<dyn Source + '_>>;
}

/// A side that has been read, and can be recorded on any case.
pub trait Source: Sync {
    fn needs(&self) -> &Needs;

    /// Its errors hold no path of the host, since a verdict keeps them.
    fn record(&self, job: &Job) -> Result<()>;

    /// Whether a run that was recorded from the same files is as it would be recorded today.
    fn is_current(&self, run: &Run) -> bool;
}

/// How to verify a suite.
pub struct Verifier<'a> {
    pub recorder: &'a dyn Recorder,
    /// Loads the original again, where the suite measures coverage.
    pub replayer: &'a Replayer,
    /// Records every side, also one that has not changed.
    pub fresh: bool,
    /// How often the remake is recorded for each case.
    pub repeat: u32,
    pub shard: Option<Shard>,
    /// Patterns for the only cases to verify. With any, the verdict is not stored.
    pub only: &'a [String],
    /// How many cases run at once. With none, one for each core.
    pub jobs: Option<NonZero<usize>>,
    pub interrupt: &'a AtomicBool,
    /// Is told, after each case, how many there are in all.
    pub on_case: &'a (dyn Fn(usize) + Sync),
}

/// A verdict, and the work that it took.
#[non_exhaustive]
pub struct Verified {
    pub verdict: Verdict,
    pub recorded: usize,
    pub reused: usize,
}

impl<'a> Verifier<'a> {
    /// Reads the sides and hashes their files. It refuses a wrong suite before any store is made.
    pub fn prepare(&'a self, mut plan: Plan) -> Result<Verification<'a>> {
        if !(1..=REPEAT_MAX).contains(&self.repeat) {
            return Err(Error::invalid(format!("--repeat takes 1 to {REPEAT_MAX}")));
        }
        let sides: Vec<Arc<Side>> = plan.sources.suite.sides().into_iter().cloned().collect();
        let mut sources = Vec::new();
        for side in &sides {
            let source = self.recorder.read(side).map_err(|error| plan.in_file(error))?;
            for path in &source.needs().files {
                plan.add_named(path).map_err(|error| plan.in_file(side.error(error)))?;
            }
            sources.push(source);
        }
        let needs: Vec<(&Side, &Needs)> =
            sides.iter().zip(&sources).map(|(side, source)| (&**side, source.needs())).collect();
        let keys = side_keys(&plan, &needs).map_err(|error| plan.in_file(error))?;
        let prepared = sides.into_iter().zip(sources).zip(keys);
        let sides = prepared.map(|((side, source), key)| Prepared { side, source, key }).collect();
        let cases = self.cases(&plan)?;
        Ok(Verification { verifier: self, plan, sides, cases })
    }

    fn cases(&self, plan: &Plan) -> Result<Vec<Case>> {
        let mut cases: Vec<&Case> = plan.sources.cases().collect();
        let only: Vec<WildMatch> = self.only.iter().map(|glob| WildMatch::new(glob)).collect();
        let names = |glob: &WildMatch, case: &Case| names_case(glob, &case.set, &case.name);
        if let Some(idle) = only.iter().find(|glob| !cases.iter().any(|case| names(glob, case))) {
            return Err(plan.in_file(Error::not_found(format!("no case is {idle}"))));
        }
        cases.retain(|case| only.is_empty() || only.iter().any(|glob| names(glob, case)));
        let is_dealt_here = |index| self.shard.is_none_or(|shard| shard.has(index));
        let dealt = cases.into_iter().enumerate().filter(|&(index, _)| is_dealt_here(index));
        Ok(dealt.map(|(_, case)| case.clone()).collect())
    }
}

/// A side, ready for any case.
struct Prepared<'a> {
    side: Arc<Side>,
    source: Box<dyn Source + 'a>,
    key: SideKey,
}

/// A suite that is ready to be verified.
pub struct Verification<'a> {
    verifier: &'a Verifier<'a>,
    plan: Plan,
    sides: Vec<Prepared<'a>>,
    cases: Vec<Case>,
}

impl Verification<'_> {
    /// Records what has changed, judges every case, and stores the verdict.
    pub fn run(&self, store: &Store) -> Result<Verified> {
        let Self { verifier, plan, sides, cases } = self;
        let work = Work {
            verifier,
            plan,
            sides,
            store,
            recorded: Mutex::default(),
            reused: AtomicUsize::new(0),
            counter: Mutex::default(),
            reach: Mutex::default(),
        };
        let verify = |case: &Case| work.verify(case).inspect(|_| (verifier.on_case)(cases.len()));
        let judged = parallel::map(cases, verifier.jobs, verify);

        let Work { recorded, reused, counter, reach, .. } = work;
        let recorded = unlocked(recorded);
        let changed = plan.changes();
        if !changed.is_empty() {
            // Their keys name files that they may not have been recorded from.
            store.remove(&recorded)?;
        }
        let findings = Findings {
            shard: verifier.shard,
            repeat: verifier.repeat,
            changed,
            cases: judged?,
            usage: unlocked(counter).usage,
            reach: unlocked(reach),
        };
        if verifier.only.is_empty() {
            ledger::save(store, &plan.sources, &findings)?;
        }
        store.sync()?;
        let verdict = Verdict::new(&plan.sources, &findings)?;
        Ok(Verified { verdict, recorded: recorded.len(), reused: reused.into_inner() })
    }
}

/// A verification under way.
struct Work<'a> {
    verifier: &'a Verifier<'a>,
    plan: &'a Plan,
    sides: &'a [Prepared<'a>],
    store: &'a Store,
    recorded: Mutex<Vec<String>>,
    reused: AtomicUsize,
    counter: Mutex<UsageCounter>,
    reach: Mutex<Reach>,
}

impl Work<'_> {
    fn verify(&self, case: &Case) -> Result<CaseVerdict> {
        let sources = &self.plan.sources;
        let (verdict, comparison) =
            judge(sources, case, self.verifier.repeat, &mut |wanted| self.provide(wanted))?;
        // Ctrl-C reaches outside programs too, and their deaths are no verdict.
        self.check_interrupt()?;
        if let Some(comparison) = comparison {
            locked(&self.counter).add(comparison);
        }
        if sources.suite.measures_coverage
            && let Some(name) = verdict.run(ORIGINAL)
        {
            let run = self.store.run(name)?;
            let is_exact = verdict.status == Status::Exact;
            let reach = Reach::of(&run, &run.recipe()?, self.verifier.replayer, is_exact);
            let reach = reach.map_err(|error| self.plan.in_file(error.at("`coverage`")))?;
            locked(&self.reach).join(reach);
        }
        Ok(verdict)
    }

    fn check_interrupt(&self) -> Result<()> {
        if self.verifier.interrupt.load(Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
    }

    fn provide(&self, wanted: &Wanted) -> Result<Run> {
        self.check_interrupt()?;
        let Wanted { case, label, name, .. } = *wanted;
        let side = self.sides.iter().find(|prepared| std::ptr::eq(&*prepared.side, wanted.side));
        let side = side.expect("every side is prepared");
        let key = side.key.for_case(case);
        // A damaged run is recorded again.
        if let Ok(Some(run)) = self.store.find_run(name) {
            if self.is_reusable(side, &run, &key) {
                self.reused.fetch_add(1, Relaxed);
                return Ok(run);
            }
            self.remove_unfinished(name)?;
        }
        side.source.record(&Job {
            name,
            tags: &[
                (SUITE_TAG, &self.plan.sources.basis.name),
                ("set", &case.set),
                ("case", &case.name),
                ("side", label),
                (KEY_TAG, &key),
            ],
            case_file: Path::new(&case.file),
            case_text: self.plan.sources.text(&case.sha256)?,
        })?;
        locked(&self.recorded).push(name.to_owned());
        self.store.run(name)
    }

    /// Removes what an interrupted recording left, under the run's name or the store's stand-in.
    fn remove_unfinished(&self, name: &str) -> Result<()> {
        for name in [name.to_owned(), format!("{name}~1")] {
            if self.store.find_run(&name)?.is_some_and(|run| run.require_complete().is_err()) {
                self.store.remove(&[name])?;
            }
        }
        Ok(())
    }

    fn is_reusable(&self, side: &Prepared, run: &Run, key: &str) -> bool {
        let info = run.info();
        !self.verifier.fresh
            && side.key.is_complete
            && info.tags.get(KEY_TAG).is_some_and(|known| known == key)
            && run.require_complete().is_ok()
            // A bundle's copy of a run has lost its program.
            && !info.withheld
            && side.source.is_current(run)
    }
}
