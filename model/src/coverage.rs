//! Which of a program's code has run.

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
