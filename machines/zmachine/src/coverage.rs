//! Notes which routines are called and which ways branches go.

use tracedb_model::play::Way;
use tracedb_model::{Branch, Coverage, RoutineCoverage};

use crate::cpu::Cpu;
use crate::routines::Scanner;

#[derive(Default)]
pub struct Marks {
    /// For each way, how often it was gone, up to 255. Empty while coverage is not measured.
    counts: Vec<u8>,
    /// Each way, in the order in which they were first gone.
    history: Vec<Way>,
}

impl Marks {
    pub fn are_made(&self) -> bool {
        !self.counts.is_empty()
    }

    #[inline(always)]
    pub fn routine(&mut self, address: u32) {
        self.mark(Way::of_code(address.into()));
    }

    #[inline(always)]
    pub fn branch(&mut self, address: u32, is_taken: bool) {
        self.mark(Way::of_branch(address.into(), is_taken));
    }

    #[inline(always)]
    fn mark(&mut self, way: Way) {
        if let Some(count) = self.counts.get_mut(way.0 as usize) {
            *count = count.saturating_add(1);
            if *count == 1 {
                self.add(way);
            }
        }
    }

    /// As [`Self::routine`], but only for a way that has been gone before. Says whether it was.
    #[inline(always)]
    pub fn repeat_routine(&mut self, address: u32) -> bool {
        self.repeat(Way::of_code(address.into()))
    }

    /// The same for [`Self::branch`].
    #[inline(always)]
    pub fn repeat_branch(&mut self, address: u32, is_taken: bool) -> bool {
        self.repeat(Way::of_branch(address.into(), is_taken))
    }

    #[inline(always)]
    fn repeat(&mut self, way: Way) -> bool {
        match self.counts.get_mut(way.0 as usize) {
            None | Some(0) => false,
            Some(count) => {
                *count = count.saturating_add(1);
                true
            }
        }
    }

    #[cold]
    fn add(&mut self, way: Way) {
        self.history.push(way);
    }

    /// How many different marks there are.
    pub fn count(&self) -> usize {
        self.history.len()
    }

    /// Forgets all but the first `count` marks.
    pub fn rewind(&mut self, count: usize) {
        for way in self.history.drain(count..) {
            self.counts[way.0 as usize] = 0;
        }
    }

    /// Moves all marks to the end of `ways`.
    pub fn take(&mut self, ways: &mut Vec<(Way, u32)>) {
        let counted = |way: Way| (way, std::mem::take(&mut self.counts[way.0 as usize]).into());
        ways.extend(self.history.drain(..).map(counted));
    }

    fn has(&self, way: Way) -> bool {
        self.counts.get(way.0 as usize).is_some_and(|&count| count > 0)
    }
}

impl Cpu {
    /// The routines that are running count as reached.
    pub fn start_coverage(&mut self) {
        let counts = vec![0; self.memory.len() * Way::PER_ADDRESS as usize];
        self.marks = Marks { counts, history: Vec::new() };
        for frame in self.frames.iter().filter(|frame| frame.routine != 0) {
            self.marks.routine(frame.routine);
        }
    }

    pub fn coverage(&self) -> Coverage {
        let mut bodies = self.routines().bodies.clone();
        let mut scanner = Scanner::new(&self.story);
        for way in self.marks.history.iter().filter(|way| !way.is_branch()) {
            let address = way.address() as usize;
            bodies.entry(address).or_insert_with(|| scanner.body(address).unwrap_or_default());
        }
        let branch = |address: usize| Branch {
            address: address as u64,
            taken: self.marks.has(Way::of_branch(address as u64, true)),
            fell_through: self.marks.has(Way::of_branch(address as u64, false)),
        };
        let routines = bodies.into_iter().map(|(address, body)| RoutineCoverage {
            address: address as u64,
            reached: self.marks.has(Way::of_code(address as u64)),
            branches: body.branches.into_iter().map(branch).collect(),
        });
        Coverage { routines: routines.collect() }
    }
}
