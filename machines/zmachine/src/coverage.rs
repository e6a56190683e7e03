//! Notes which routines are called and which ways branches go.

use tracedb_model::{Branch, Coverage, RoutineCoverage};

use crate::cpu::Cpu;
use crate::routines::Scanner;

const CALLED: u8 = 1;
const TAKEN: u8 = 2;
const FELL_THROUGH: u8 = 4;

#[derive(Default)]
pub struct Marks {
    /// For each address, what has happened there. Empty while coverage is not measured.
    by_address: Vec<u8>,
    /// Each mark, in the order in which they were first made.
    history: Vec<(u32, u8)>,
}

impl Marks {
    #[inline(always)]
    pub fn routine(&mut self, address: u32) {
        self.mark(address, CALLED);
    }

    #[inline(always)]
    pub fn branch(&mut self, address: u32, is_taken: bool) {
        self.mark(address, if is_taken { TAKEN } else { FELL_THROUGH });
    }

    #[inline(always)]
    fn mark(&mut self, address: u32, mark: u8) {
        if self.by_address.get(address as usize).is_some_and(|marks| marks & mark == 0) {
            self.add(address, mark);
        }
    }

    #[cold]
    fn add(&mut self, address: u32, mark: u8) {
        self.by_address[address as usize] |= mark;
        self.history.push((address, mark));
    }

    /// How many different marks there are.
    pub fn count(&self) -> usize {
        self.history.len()
    }

    /// Forgets all but the first `count` marks.
    pub fn rewind(&mut self, count: usize) {
        for (address, mark) in self.history.drain(count..) {
            self.by_address[address as usize] &= !mark;
        }
    }

    fn has(&self, address: usize, mark: u8) -> bool {
        self.by_address.get(address).is_some_and(|marks| marks & mark != 0)
    }
}

impl Cpu {
    /// The routines that are running count as reached.
    pub fn start_coverage(&mut self) {
        self.marks = Marks { by_address: vec![0; self.memory.len()], history: Vec::new() };
        for frame in self.frames.iter().filter(|frame| frame.routine != 0) {
            self.marks.routine(frame.routine);
        }
    }

    pub fn coverage(&self) -> Coverage {
        let mut bodies = self.routines().bodies.clone();
        let mut scanner = Scanner::new(&self.story);
        for &(address, _) in self.marks.history.iter().filter(|(_, mark)| *mark == CALLED) {
            let address = address as usize;
            bodies.entry(address).or_insert_with(|| scanner.body(address).unwrap_or_default());
        }
        let branch = |address: usize| Branch {
            address: address as u64,
            taken: self.marks.has(address, TAKEN),
            fell_through: self.marks.has(address, FELL_THROUGH),
        };
        let routines = bodies.into_iter().map(|(address, body)| RoutineCoverage {
            address: address as u64,
            reached: self.marks.has(address, CALLED),
            branches: body.branches.into_iter().map(branch).collect(),
        });
        Coverage { routines: routines.collect() }
    }
}
