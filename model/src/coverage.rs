//! Which of a program's code has run.

use std::collections::BTreeMap;

/// A conditional branch, and the ways it has gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Branch {
    pub address: u64,
    pub taken: bool,
    pub fell_through: bool,
}

/// One routine of the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoutineCoverage {
    pub address: u64,
    pub reached: bool,
    pub branches: Vec<Branch>,
}

/// Every routine of a program, in order of address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub routines: Vec<RoutineCoverage>,
}

/// An instruction that has run, or that such code or a symbol leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KnownInstruction {
    /// From 1 to 15.
    pub length: u8,
    pub has_run: bool,
    pub is_branch: bool,
    pub was_taken: bool,
    pub fell_through: bool,
}

/// Some of a program's addresses, and where a disassembler puts the first when it loads the file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Section {
    pub start: u64,
    pub end: u64,
    pub loaded_at: u64,
}

/// The coverage of a program whose file does not list its routines. More runs may find more of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CodeMap {
    pub instructions: BTreeMap<u64, KnownInstruction>,
    /// Where routines begin, and each such address as users write it. A routine ends at the next.
    pub entries: BTreeMap<u64, String>,
    pub sections: Vec<Section>,
}

impl CodeMap {
    pub fn to_coverage(&self) -> Coverage {
        let ends = self.entries.keys().copied().skip(1).chain([u64::MAX]);
        let routine = |(&address, end): (&u64, u64)| {
            let own = self.instructions.range(address..end);
            let branches = own.filter(|(_, it)| it.is_branch).map(|(&address, it)| Branch {
                address,
                taken: it.was_taken,
                fell_through: it.fell_through,
            });
            // Other routines may jump into it, as to a shared ending.
            let reached = self.instructions.get(&address).is_some_and(|first| first.has_run);
            RoutineCoverage { address, reached, branches: branches.collect() }
        };
        Coverage { routines: self.entries.keys().zip(ends).map(routine).collect() }
    }
}
