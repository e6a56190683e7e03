//! Which routines and branches of a program its runs reached, and which of them a remake has.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Mutex;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{Error, Playback, Recipe, Result, counted, parse_number, some_of, text_of};
use tracedb_replayer::Replayer;
use tracedb_store::Run;

use crate::parallel::{self, locked, unlocked};

const TAKEN: u8 = 1;
const FELL_THROUGH: u8 = 2;

/// What some runs reached, by the SHA-256 of their program. Joining is the same in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach(BTreeMap<String, Program>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Program {
    file: String,
    runs: u64,
    routines: BTreeMap<u64, Routine>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Routine {
    name: Option<String>,
    reached: bool,
    matched: bool,
    /// The ways that each branch has gone.
    branches: BTreeMap<u64, u8>,
}

impl Reach {
    /// Replays one run. `is_matched` says that a remake did just the same.
    pub fn of(run: &Run, recipe: &Recipe, replayer: &Replayer, is_matched: bool) -> Result<Self> {
        let in_run = |error: Error| error.at(format_args!("`{}`", run.name()));
        let Some(program) = run.files().get(Recipe::PROGRAM).copied() else {
            let cause = format!("a run of `{}` has no coverage", run.info().machine);
            return Err(in_run(Error::invalid(cause)));
        };
        let mut machine = replayer.load_recipe(recipe).map_err(in_run)?;
        machine.start_coverage().map_err(in_run)?;
        let mut playback = Playback::new(machine, run.inputs(0))?;
        playback.run_to(run.last_step(), &mut ()).map_err(in_run)?;

        let symbols = run.symbols()?;
        let routines = playback.machine.coverage().routines.into_iter().map(|routine| {
            let branches = routine.branches.iter().map(|branch| {
                let ways = u8::from(branch.taken) * TAKEN;
                (branch.address, ways + u8::from(branch.fell_through) * FELL_THROUGH)
            });
            let found = Routine {
                name: symbols.routine_at(routine.address).map(str::to_owned),
                reached: routine.reached,
                matched: routine.reached && is_matched,
                branches: branches.collect(),
            };
            (routine.address, found)
        });
        let file = run.info().notes.get(Recipe::FILE_NAME).cloned().unwrap_or_default();
        let found = Program { file, runs: 1, routines: routines.collect() };
        Ok(Self([(program.sha256.clone(), found)].into()))
    }

    pub fn join(&mut self, other: Self) {
        for (hash, theirs) in other.0 {
            let program = self.0.entry(hash).or_default();
            program.file = std::mem::take(&mut program.file).max(theirs.file);
            program.runs = program.runs.saturating_add(theirs.runs);
            for (address, theirs) in theirs.routines {
                let routine = program.routines.entry(address).or_default();
                routine.name = routine.name.take().max(theirs.name);
                routine.reached |= theirs.reached;
                routine.matched |= theirs.matched;
                for (address, ways) in theirs.branches {
                    *routine.branches.entry(address).or_default() |= ways;
                }
            }
        }
    }

    pub fn report(&self, implemented: Option<&Implemented>) -> CoverageReport {
        let mut unknown = implemented.map(|list| list.0.clone()).unwrap_or_default();
        let mut programs = Vec::new();
        for (hash, program) in &self.0 {
            let mut routines = Vec::new();
            for (&address, routine) in &program.routines {
                let keys =
                    [Some(key_of(&address.to_string())), routine.name.as_deref().map(key_of)];
                let keys = Vec::from_iter(keys.into_iter().flatten());
                unknown.retain(|key, _| !keys.contains(key));
                let mark = |list: &Implemented| {
                    if !keys.iter().any(|key| list.0.contains_key(key)) {
                        Mark::Gap
                    } else if routine.matched {
                        Mark::Verified
                    } else {
                        Mark::Implemented
                    }
                };
                let lacking = |way: u8| {
                    let branches = routine.branches.iter().filter(|(_, ways)| *ways & way == 0);
                    branches.map(|(&address, _)| address).collect()
                };
                routines.push(RoutineReport {
                    address,
                    name: routine.name.clone(),
                    reached: routine.reached,
                    mark: implemented.map(mark),
                    branches: routine.branches.len(),
                    never_taken: lacking(TAKEN),
                    always_taken: lacking(FELL_THROUGH),
                });
            }
            programs.push(ProgramCoverage::new(hash, program, routines));
        }
        programs.sort_by(|left, right| left.program.cmp(&right.program));
        CoverageReport { programs, unknown_routines: unknown.into_values().collect() }
    }
}

/// Replays each run, on all cores. With a run comes whether a remake matched it exactly.
pub fn coverage(
    runs: &[(Run, bool)],
    replayer: &Replayer,
    implemented: Option<&Implemented>,
) -> Result<CoverageReport> {
    let all = Mutex::new(Reach::default());
    parallel::map(runs, None, |(run, is_matched)| {
        if run.info().withheld && !run.files().is_empty() {
            return Err(Error::invalid(format!(
                "`{}`: its program was left out, so it cannot be replayed",
                run.name()
            )));
        }
        let more = Reach::of(run, &run.recipe()?, replayer, *is_matched)?;
        locked(&all).join(more);
        Ok(())
    })?;
    Ok(unlocked(all).report(implemented))
}

/// The routines of the original that a remake says it implements.
pub struct Implemented(BTreeMap<String, String>);

impl Implemented {
    /// Reads a name or an address from each line. `#` starts a comment.
    pub fn read(file: &[u8]) -> Result<Self> {
        let text = text_of(file)?;
        let lines = text.split(['\n', '\r']).filter_map(|line| line.split('#').next());
        let names: BTreeSet<&str> = lines.map(str::trim).filter(|name| !name.is_empty()).collect();
        Ok(Self(names.into_iter().map(|name| (key_of(name), name.to_owned())).collect()))
    }
}

/// The same for every way to write one name or one address.
fn key_of(name: &str) -> String {
    parse_number(name).map_or_else(|| name.to_lowercase(), |address| address.to_string())
}

/// Where a routine of the original stands in the remake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// Implemented, and reached in a case that matched exactly.
    Verified,
    /// Implemented, and reached in no such case.
    Implemented,
    /// Not implemented.
    Gap,
}

/// One routine, and what its branches never did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RoutineReport {
    pub address: u64,
    pub name: Option<String>,
    pub reached: bool,
    /// Only with a list of what is implemented.
    pub mark: Option<Mark>,
    pub branches: usize,
    /// The addresses of the branches that were never taken.
    pub never_taken: Vec<u64>,
    /// The addresses of the branches that never fell through.
    pub always_taken: Vec<u64>,
}

impl RoutineReport {
    fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("{:#06x}", self.address))
    }

    fn missed_ways(&self) -> usize {
        self.never_taken.len() + self.always_taken.len()
    }
}

/// The coverage of one program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ProgramCoverage {
    /// The name of its file.
    pub program: String,
    pub sha256: String,
    pub runs: u64,
    pub routines_total: usize,
    pub routines_reached: usize,
    /// A branch has two ways to go.
    pub ways_total: usize,
    pub ways_reached: usize,
    pub routines: Vec<RoutineReport>,
}

impl ProgramCoverage {
    fn new(sha256: &str, program: &Program, routines: Vec<RoutineReport>) -> Self {
        let ways_total: usize = routines.iter().map(|routine| 2 * routine.branches).sum();
        let missed: usize = routines.iter().map(RoutineReport::missed_ways).sum();
        Self {
            program: program.file.clone(),
            sha256: sha256.to_owned(),
            runs: program.runs,
            routines_total: routines.len(),
            routines_reached: routines.iter().filter(|routine| routine.reached).count(),
            ways_total,
            ways_reached: ways_total - missed,
            routines,
        }
    }

    /// The counts, and then the routines that fall short: all of them, or the first few.
    fn lines(&self, lists_all: bool) -> Vec<String> {
        let Self { program, routines_reached, routines_total, ways_reached, ways_total, .. } = self;
        let mut lines = vec![format!(
            "{program}: {} reached {routines_reached} of {routines_total} routines, and \
             {ways_reached} of {ways_total} ways of branches",
            counted(self.runs, "run")
        )];
        let mut list = |title: &str, label: &dyn Fn(&RoutineReport) -> Option<String>| {
            let labels: Vec<String> = self.routines.iter().filter_map(label).collect();
            let names = if lists_all { labels.join(", ") } else { some_of(&labels) };
            if !labels.is_empty() {
                lines.push(format!("{title} ({}): {names}", labels.len()));
            }
        };
        list("not reached", &|routine| (!routine.reached).then(|| routine.label()));
        list("reached in part, with the ways missed", &|routine| {
            let missed = routine.missed_ways();
            let ways = 2 * routine.branches;
            (routine.reached && missed > 0).then(|| format!("{} {missed}/{ways}", routine.label()))
        });
        for (title, mark) in [
            ("verified", Mark::Verified),
            ("implemented, not verified", Mark::Implemented),
            ("gaps", Mark::Gap),
        ] {
            list(title, &|routine| (routine.mark == Some(mark)).then(|| routine.label()));
        }
        lines
    }
}

/// The coverage of each program that some runs have. `Display` lists every routine that falls short.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CoverageReport {
    pub programs: Vec<ProgramCoverage>,
    /// What the remake lists and no program has.
    pub unknown_routines: Vec<String>,
}

impl CoverageReport {
    pub(crate) fn lines(&self, lists_all: bool) -> Vec<String> {
        let mut lines: Vec<_> = self.programs.iter().flat_map(|it| it.lines(lists_all)).collect();
        if !self.unknown_routines.is_empty() {
            let names = some_of(&self.unknown_routines);
            lines.push(format!("listed as implemented, but no routine of the original: {names}"));
        }
        lines
    }
}

impl fmt::Display for CoverageReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines(true).join("\n"))
    }
}
