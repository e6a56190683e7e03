//! Ticks of two runs that are lined up.

use crate::diff::Both;

/// A tick of each run. Places count the pairs that are compared, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    pub place: u64,
    pub ticks: Both<u64>,
}

/// Ticks that follow each other on both sides. It is longer than one only if they are steps.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub start: Moment,
    /// Where in its chunks each run's first state is read.
    pub steps: Both<u64>,
    pub length: u64,
}

/// Stretches whose states lie in one chunk of each run.
#[derive(Debug, Default)]
pub struct Window {
    pub stretches: Vec<Stretch>,
    /// What follows the window.
    pub end: Moment,
}

/// Where one side's tick is in a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    At(Moment),
    /// It is skipped, dropped or not sampled, and this comes next.
    Before(Moment),
    Beyond,
}

impl Stretch {
    pub fn moment(&self, offset: u64) -> Moment {
        Moment { place: self.start.place + offset, ticks: self.start.ticks.map(|at| at + offset) }
    }
}

impl Window {
    #[inline]
    pub fn spot(&self, side: usize, tick: u64) -> Spot {
        if tick >= self.end.ticks[side] {
            return Spot::Beyond;
        }
        let ends_before = |stretch: &Stretch| stretch.start.ticks[side] + stretch.length <= tick;
        match self.stretches.get(self.stretches.partition_point(ends_before)) {
            None => Spot::Before(self.end),
            Some(stretch) => match tick.checked_sub(stretch.start.ticks[side]) {
                Some(offset) => Spot::At(stretch.moment(offset)),
                None => Spot::Before(stretch.start),
            },
        }
    }

    /// The moment at a place in the window.
    #[inline]
    pub fn moment(&self, place: u64) -> Moment {
        let after = self.stretches.partition_point(|stretch| stretch.start.place <= place);
        let stretch = &self.stretches[after - 1];
        stretch.moment(place - stretch.start.place)
    }

    /// Ends the window just before a place in it.
    pub fn cut(&mut self, place: u64) {
        self.end = self.moment(place);
        self.stretches.retain(|stretch| stretch.start.place < place);
        if let Some(last) = self.stretches.last_mut() {
            last.length = last.length.min(place - last.start.place);
        }
    }
}
