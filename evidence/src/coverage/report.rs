//! Coverage as it is reported.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use tracedb_model::{Result, counted, some_of};

use super::Program;
use super::drcov::{self, Module};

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

/// How many instructions have run, of those that have or that a jump, a call or a symbol leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct InstructionCount {
    pub reached: usize,
    pub known: usize,
}

/// One routine, and what its branches never did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RoutineReport {
    pub address: u64,
    pub name: Option<String>,
    /// Its address as the machine's users write it, where instructions are counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    pub reached: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<InstructionCount>,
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
        let name = self.name.as_ref().or(self.place.as_ref());
        name.cloned().unwrap_or_else(|| format!("{:#06x}", self.address))
    }

    /// The branches that have run, and always gone the same way.
    fn one_way_branches(&self) -> Vec<String> {
        let is_never = |address| self.never_taken.binary_search(address).is_ok();
        let is_always = |address| self.always_taken.binary_search(address).is_ok();
        let mut addresses: Vec<&u64> = self.never_taken.iter().chain(&self.always_taken).collect();
        addresses.retain(|address| is_never(*address) != is_always(*address));
        addresses.sort();
        let describe = |address| {
            let how = if is_never(address) { "never" } else { "always" };
            format!("{}+{:#x} {how} taken", self.label(), address.wrapping_sub(self.address))
        };
        addresses.into_iter().map(describe).collect()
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
    /// Only of a DOS program. Its totals are of the code that is known so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<InstructionCount>,
    pub routines: Vec<RoutineReport>,
}

impl ProgramCoverage {
    pub(super) fn new(sha256: &str, program: &Program, routines: Vec<RoutineReport>) -> Self {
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
            instructions: routines.iter().filter_map(|it| it.instructions).reduce(|sum, more| {
                InstructionCount {
                    reached: sum.reached + more.reached,
                    known: sum.known + more.known,
                }
            }),
            routines,
        }
    }

    /// The counts, and then the routines that fall short: all of them, or the first few.
    fn lines(&self, lists_all: bool) -> Vec<String> {
        let Self { program, routines_reached, routines_total, ways_reached, ways_total, .. } = self;
        let instructions = self.instructions.map_or(String::new(), |it| {
            format!("{} of {} known instructions, ", it.reached, it.known)
        });
        let mut lines = vec![format!(
            "{program}: {} reached {routines_reached} of {routines_total} routines, {instructions}and \
             {ways_reached} of {ways_total} ways of branches",
            counted(self.runs, "run")
        )];
        let labels = |label: &dyn Fn(&RoutineReport) -> Option<String>| {
            self.routines.iter().filter_map(label).collect()
        };
        let mut list = |title: &str, labels: Vec<String>| {
            let names = if lists_all { labels.join(", ") } else { some_of(&labels) };
            if !labels.is_empty() {
                lines.push(format!("{title} ({}): {names}", labels.len()));
            }
        };
        list("not reached", labels(&|routine| (!routine.reached).then(|| routine.label())));
        list(
            "reached in part, with the ways missed",
            labels(&|routine| {
                let missed = routine.missed_ways();
                let ways = 2 * routine.branches;
                (routine.reached && missed > 0)
                    .then(|| format!("{} {missed}/{ways}", routine.label()))
            }),
        );
        // A sealed report on a story must read as it did.
        if self.instructions.is_some() {
            let branches = self.routines.iter().flat_map(RoutineReport::one_way_branches);
            list("branches that went one way only", branches.collect());
        }
        for (title, mark) in [
            ("verified", Mark::Verified),
            ("implemented, not verified", Mark::Implemented),
            ("gaps", Mark::Gap),
        ] {
            list(title, labels(&|routine| (routine.mark == Some(mark)).then(|| routine.label())));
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
    #[serde(skip)]
    pub(super) modules: Vec<Module>,
}

impl CoverageReport {
    /// The code that has run, as a drcov file.
    pub fn to_drcov(&self) -> Result<Vec<u8>> {
        drcov::write(&self.modules)
    }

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
