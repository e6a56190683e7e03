//! Which routines and branches of a program its runs reached, and which of them a remake has.

mod drcov;
mod instruction;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use tracedb_model::{
    Error, Machine, Playback, Recipe, Result, Section, Symbols, parse_number, text_of,
};
use tracedb_replayer::Replayer;
use tracedb_store::Run;

use self::drcov::Module;
use self::instruction::Instruction;
pub use self::report::{CoverageReport, InstructionCount, Mark, ProgramCoverage, RoutineReport};
use crate::parallel::{self, locked, unlocked};

const TAKEN: u8 = 1;
const FELL_THROUGH: u8 = 2;

fn ways_of(was_taken: bool, fell_through: bool) -> u8 {
    u8::from(was_taken) * TAKEN + u8::from(fell_through) * FELL_THROUGH
}

/// What some runs reached, by the SHA-256 of their program. Joining is the same in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach(BTreeMap<String, Program>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Program {
    file: String,
    runs: u64,
    routines: BTreeMap<u64, Routine>,
    /// Where a machine notes instructions, they hold the branches. Each belongs to the last routine
    /// that starts at or before it, which only all runs together can tell.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    code: BTreeMap<u64, Instruction>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sections: Vec<Section>,
}

impl Program {
    fn of(machine: &dyn Machine, symbols: &Symbols, is_matched: bool) -> Self {
        let routine = |address, reached| Routine {
            name: symbols.routine_at(address).map(str::to_owned),
            reached,
            matched: reached && is_matched,
            ..Routine::default()
        };
        let mut program = Self { runs: 1, ..Self::default() };
        let Some(mut map) = machine.code_map(symbols) else {
            for found in machine.coverage().routines {
                let ways = found
                    .branches
                    .iter()
                    .map(|it| (it.address, ways_of(it.taken, it.fell_through)));
                let own =
                    Routine { branches: ways.collect(), ..routine(found.address, found.reached) };
                program.routines.insert(found.address, own);
            }
            return program;
        };
        for found in map.to_coverage().routines {
            let place = map.entries.remove(&found.address);
            program
                .routines
                .insert(found.address, Routine { place, ..routine(found.address, found.reached) });
        }
        program.code = map.instructions.into_iter().map(|(at, it)| (at, it.into())).collect();
        program.sections = map.sections;
        program
    }

    fn code_of(&self, routine: u64) -> impl Iterator<Item = (u64, Instruction)> + Clone {
        let next = self.routines.range((Bound::Excluded(routine), Bound::Unbounded)).next();
        let end = next.map_or(Bound::Unbounded, |(&next, _)| Bound::Excluded(next));
        self.code.range((Bound::Included(routine), end)).map(|(&address, &it)| (address, it))
    }

    fn routine_report(&self, address: u64, routine: &Routine, mark: Option<Mark>) -> RoutineReport {
        let code = self.code_of(address);
        let mut branches = routine.branches.clone();
        branches.extend(code.clone().filter_map(|(address, it)| Some((address, it.ways()?))));
        let lacking = |way: u8| {
            let branches = branches.iter().filter(|(_, ways)| *ways & way == 0);
            branches.map(|(&address, _)| address).collect()
        };
        let reached = code.clone().filter(|(_, it)| it.has_run()).count();
        let instructions =
            (!self.code.is_empty()).then(|| InstructionCount { reached, known: code.count() });
        RoutineReport {
            address,
            name: routine.name.clone(),
            place: routine.place.clone(),
            reached: self.code.get(&address).map_or(routine.reached, |first| first.has_run()),
            instructions,
            mark,
            branches: branches.len(),
            never_taken: lacking(TAKEN),
            always_taken: lacking(FELL_THROUGH),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Routine {
    name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    place: Option<String>,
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

        let file = run.info().notes.get(Recipe::FILE_NAME).cloned().unwrap_or_default();
        let found = Program { file, ..Program::of(&*playback.machine, run.symbols()?, is_matched) };
        Ok(Self([(program.sha256.clone(), found)].into()))
    }

    pub fn join(&mut self, other: Self) {
        for (hash, theirs) in other.0 {
            let program = self.0.entry(hash).or_default();
            program.file = std::mem::take(&mut program.file).max(theirs.file);
            program.runs = program.runs.saturating_add(theirs.runs);
            program.sections = std::mem::take(&mut program.sections).max(theirs.sections);
            for (address, theirs) in theirs.code {
                program.code.entry(address).or_default().join(theirs);
            }
            for (address, theirs) in theirs.routines {
                let routine = program.routines.entry(address).or_default();
                routine.name = routine.name.take().max(theirs.name);
                routine.place = routine.place.take().max(theirs.place);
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
                let names = routine.name.iter().chain(&routine.place).cloned();
                let keys = Vec::from_iter(names.chain([address.to_string()]).map(|it| key_of(&it)));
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
                routines.push(program.routine_report(address, routine, implemented.map(mark)));
            }
            programs.push(ProgramCoverage::new(hash, program, routines));
        }
        programs.sort_by(|left, right| left.program.cmp(&right.program));
        let modules = self.0.values().map(Module::of).collect();
        CoverageReport { programs, unknown_routines: unknown.into_values().collect(), modules }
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
