//! Records and judges every case of a suite, on all cores.

use std::num::NonZero;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use tracedb_model::{Error, Result};
use tracedb_replayer::Replayer;
use tracedb_store::{Run, Store};
use wildmatch::WildMatch;

use crate::TOOL_VERSION;
use crate::basis::{Case, Plan, paths_in};
use crate::coverage::Reach;
use crate::files::sha256;
use crate::judge::{ORIGINAL, UsageCounter, Wanted, judge};
use crate::ledger::{self, Findings, REPEAT_MAX, SUITE_TAG, Shard};
use crate::parallel::{self, locked, unlocked};
use crate::suite::names_case;
use crate::verdict::{CaseVerdict, Status, Verdict};

/// The tag that says what a run was recorded from.
const KEY_TAG: &str = "key";

/// What a side's words start, which says what its run depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    /// A machine that reads only the files that the words name.
    Machine,
    /// A machine whose program may read other files of its folder.
    MachineWithFolder,
    /// An outside program.
    Program,
}

/// One side of one case, to be recorded in place of any run of its name.
#[non_exhaustive]
pub struct Job<'a> {
    /// What follows `tracedb record`. A relative path in them starts at [`Plan::folder`].
    pub words: &'a [String],
    pub name: &'a str,
    pub tags: &'a [(&'a str, &'a str)],
    pub case_file: &'a Path,
    pub case_text: &'a [u8],
    /// An empty folder for an outside program to work in.
    pub scratch: Option<&'a Path>,
}

/// Records the sides of a suite into a store.
pub trait Recorder: Sync {
    /// What these words start. Wrong words are an error.
    fn kind(&self, words: &[String]) -> Result<SourceKind>;

    fn record(&self, job: &Job) -> Result<()>;

    /// Whether today's version of the run's machine is the one that recorded it.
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

impl Verifier<'_> {
    /// Refuses a suite whose words are wrong, before any store is made for it.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        if !(1..=REPEAT_MAX).contains(&self.repeat) {
            return Err(Error::invalid(format!("--repeat takes 1 to {REPEAT_MAX}")));
        }
        plan.sources.suite.sides().try_for_each(|side| match self.recorder.kind(&side.words) {
            Ok(_) => Ok(()),
            Err(error) => Err(plan.in_file(side.place.error(error))),
        })?;
        self.cases(plan).map(drop)
    }

    fn cases<'p>(&self, plan: &'p Plan) -> Result<Vec<&'p Case>> {
        let mut cases: Vec<&Case> = plan.sources.cases().collect();
        let only: Vec<WildMatch> = self.only.iter().map(|glob| WildMatch::new(glob)).collect();
        let names = |glob: &WildMatch, case: &Case| names_case(glob, &case.set, &case.name);
        if let Some(idle) = only.iter().find(|glob| !cases.iter().any(|case| names(glob, case))) {
            return Err(plan.in_file(Error::not_found(format!("no case is {idle}"))));
        }
        cases.retain(|case| only.is_empty() || only.iter().any(|glob| names(glob, case)));
        let mut index = 0..;
        cases.retain(|_| self.shard.zip(index.next()).is_none_or(|(shard, at)| shard.has(at)));
        Ok(cases)
    }

    /// Records what has changed, judges every case, and stores the verdict.
    pub fn verify(&self, plan: &Plan, store: &Store) -> Result<Verified> {
        self.check(plan)?;
        let cases = self.cases(plan)?;
        let verification = Verification::new(self, plan, store)?;
        let verify =
            |case: &&Case| verification.verify(case).inspect(|_| (self.on_case)(cases.len()));
        let judged = parallel::map(&cases, self.jobs, verify);

        let Verification { recorded, reused, counter, reach, .. } = verification;
        let recorded = unlocked(recorded);
        let changed = plan.changes();
        if !changed.is_empty() {
            // Their keys name files that they may not have been recorded from.
            store.remove(&recorded)?;
        }
        let findings = Findings {
            shard: self.shard,
            repeat: self.repeat,
            changed,
            cases: judged?,
            usage: unlocked(counter).usage,
            reach: unlocked(reach),
        };
        if self.only.is_empty() {
            ledger::save(store, &plan.sources, &findings)?;
        }
        store.sync()?;
        let verdict = Verdict::new(&plan.sources, &findings)?;
        Ok(Verified { verdict, recorded: recorded.len(), reused: reused.into_inner() })
    }
}

/// A side, ready for any case.
struct Prepared<'a> {
    written: &'a [String],
    words: Vec<String>,
    kind: SourceKind,
    /// A hash of all that its runs depend on but the case.
    key: String,
    can_reuse: bool,
}

struct Verification<'a> {
    verifier: &'a Verifier<'a>,
    plan: &'a Plan,
    store: &'a Store,
    sides: Vec<Prepared<'a>>,
    recorded: Mutex<Vec<String>>,
    reused: AtomicUsize,
    counter: Mutex<UsageCounter>,
    reach: Mutex<Reach>,
}

impl<'a> Verification<'a> {
    fn new(verifier: &'a Verifier, plan: &'a Plan, store: &'a Store) -> Result<Self> {
        let basis = &plan.sources.basis;
        let mut sides = Vec::new();
        for side in plan.sources.suite.sides() {
            let kind = verifier.recorder.kind(&side.words)?;
            let named: Vec<_> = paths_in(side).map(|path| basis.named.get(path)).collect();
            let frozen = (kind != SourceKind::Machine).then_some(&basis.frozen);
            sides.push(Prepared {
                written: &side.words,
                words: match kind {
                    SourceKind::Program => plan.absolute_words(side),
                    _ => side.words.clone(),
                },
                kind,
                key: serde_json::json!([TOOL_VERSION, side.words, named, frozen]).to_string(),
                can_reuse: !verifier.fresh && frozen.is_none_or(|frozen| !frozen.is_empty()),
            });
        }
        sides.iter_mut().for_each(|side| side.key = sha256(&side.key));
        let (recorded, reused, counter, reach) = Default::default();
        Ok(Self { verifier, plan, store, sides, recorded, reused, counter, reach })
    }

    fn verify(&self, case: &Case) -> Result<CaseVerdict> {
        let sources = &self.plan.sources;
        let (verdict, comparison) =
            judge(sources, case, self.verifier.repeat, &mut |wanted| self.provide(wanted))?;
        // Ctrl-C reaches outside programs too, and their deaths are no verdict.
        self.check_interrupt()?;
        comparison.into_iter().for_each(|comparison| locked(&self.counter).add(comparison));
        if let Some(name) = verdict.run(ORIGINAL).filter(|_| sources.suite.measures_coverage) {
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
        let side = self.sides.iter().find(|side| side.written == wanted.side.words);
        let side = side.expect("every side is prepared");
        let key = &sha256(format!("{} {}", side.key, case.sha256))[..32];
        // A damaged run is recorded again.
        if let Ok(Some(run)) = self.store.find_run(name) {
            if self.is_reusable(side, &run, key) {
                self.reused.fetch_add(1, Relaxed);
                return Ok(run);
            }
            self.remove_unfinished(name)?;
        }

        let scratch = (side.kind == SourceKind::Program).then(tempfile::tempdir).transpose();
        let scratch = scratch.map_err(|cause| Error::io("a scratch folder", cause))?;
        let job = Job {
            words: &side.words,
            name,
            tags: &[
                (SUITE_TAG, &self.plan.sources.basis.name),
                ("set", &case.set),
                ("case", &case.name),
                ("side", label),
                (KEY_TAG, key),
            ],
            case_file: &self.plan.folder().join(&case.file),
            case_text: self.plan.sources.text(&case.sha256)?,
            scratch: scratch.as_ref().map(tempfile::TempDir::path),
        };
        let stored = self.verifier.recorder.record(&job);
        stored.map_err(|error| without_host_paths(&error, self.plan.folder(), job.scratch))?;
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
        // An outside program may have hung or died because of the host.
        let is_settled = (info.outcome.as_ref())
            .is_some_and(|outcome| !outcome.failed || side.kind != SourceKind::Program);
        side.can_reuse
            && is_settled
            && info.tags.get(KEY_TAG).is_some_and(|known| known == key)
            && self.verifier.recorder.is_current(run)
    }
}

fn without_host_paths(error: &Error, folder: &Path, scratch: Option<&Path>) -> Error {
    let mut message = error.to_string();
    for folder in scratch.into_iter().chain([folder]).filter(|folder| folder.parent().is_some()) {
        message = message.replace(&*folder.join("").to_string_lossy(), "");
    }
    Error::new(error.kind(), message)
}
