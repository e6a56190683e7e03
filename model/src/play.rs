//! What a machine tells a search for inputs: the code that a piece of input ran, and for a story
//! where its player stands and what might be typed there.

use crate::Coverage;

/// A way of a branch, or some other code that has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Way(pub u64);

impl Way {
    const OTHER_CODE: u64 = 2;
    /// How many there are for each address.
    pub const PER_ADDRESS: u64 = 4;

    #[inline(always)]
    pub fn of_branch(address: u64, is_taken: bool) -> Self {
        Self(address.wrapping_mul(Self::PER_ADDRESS) | u64::from(is_taken))
    }

    /// Of a routine or an instruction.
    #[inline(always)]
    pub fn of_code(address: u64) -> Self {
        Self(address.wrapping_mul(Self::PER_ADDRESS) | Self::OTHER_CODE)
    }

    pub fn is_branch(self) -> bool {
        self.0 & Self::OTHER_CODE == 0
    }

    pub fn address(self) -> u64 {
        self.0 / Self::PER_ADDRESS
    }
}

/// What a machine has run since it was last asked. It depends on those steps alone.
#[derive(Clone, Debug, Default)]
pub struct Passage {
    /// Each with how often it was gone, as far as the machine counts.
    pub ways: Vec<(Way, u32)>,
    /// The same input may do something else on another host, or where other files lie.
    pub is_unportable: bool,
}

impl Passage {
    pub fn clear(&mut self) {
        self.ways.clear();
        self.is_unportable = false;
    }

    pub(crate) fn add(&mut self, coverage: &Coverage) {
        for routine in &coverage.routines {
            self.ways.extend(routine.reached.then_some((Way::of_code(routine.address), 1)));
            for branch in &routine.branches {
                let way = |is_taken| (Way::of_branch(branch.address, is_taken), 1);
                self.ways.extend(branch.taken.then(|| way(true)));
                self.ways.extend(branch.fell_through.then(|| way(false)));
            }
        }
    }
}

/// Where the player of a story stands.
#[derive(Clone, Debug, Default)]
pub struct Situation {
    pub place: u32,
    /// It is greater the further the game has come.
    pub progress: i64,
    /// A number for each thing that holds here, such as that the lamp is carried and lit.
    pub facts: Vec<u64>,
}

/// A machine that knows what its program's input means.
pub trait Player {
    fn describe(&mut self, situation: &mut Situation);

    /// A line that may do something now: the same for the same arguments and state. It resembles
    /// `like`, if there is one, and may name the things in `told`.
    fn suggest(&mut self, seed: u64, like: Option<&[u8]>, told: &[u8]) -> Vec<u8>;
}
