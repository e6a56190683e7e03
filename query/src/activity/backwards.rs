//! Gives the rows of a scan from the last to the first, so that `LIMIT` stops that work too.
//!
//! A machine only runs forwards. So this scans one window of steps after another, from the end, and
//! turns each round. A window grows while it has few rows.

use std::collections::VecDeque;

use tracedb_model::{Result, Step};

use super::{Activity, Batch, Need, Pulse, Scanner, Spans, Wanted};

const FIRST_WINDOW_STEPS: u64 = 1 << 10;
const WINDOW_GROWTH: u64 = 4;
/// Of a window with more rows than about this many, the earlier ones are scanned again later.
const HELD_ROWS_MAX: usize = 1 << 19;

/// It must not be asked for [`Need::Count`], whose rows have no steps.
pub(crate) struct Backwards {
    forwards: Box<dyn Scanner>,
    last_step: Step,
    /// Its steps are those that no window has had yet.
    left: Wanted,
    window_steps: u64,
    /// In the order of their steps. None is empty.
    held: VecDeque<Batch>,
    held_rows_max: usize,
}

impl Backwards {
    pub(crate) fn new(forwards: Box<dyn Scanner>, last_step: Step) -> Self {
        Self {
            forwards,
            last_step,
            left: Wanted { steps: Spans::none(), ..Wanted::all(Activity::Writes, Need::Numbers) },
            window_steps: FIRST_WINDOW_STEPS,
            held: VecDeque::new(),
            held_rows_max: HELD_ROWS_MAX,
        }
    }

    fn read_window(&mut self, last: u64, pulse: Pulse) -> Result<()> {
        let mut first = last.saturating_sub(self.window_steps - 1);
        let mut window = self.left.clone();
        window.steps.narrow(&Spans::from(first..=last));
        self.forwards.start(window);
        let mut rows = 0;
        while let Some(batch) = self.forwards.next(pulse)? {
            if batch.count() == 0 {
                continue;
            }
            rows += batch.count();
            self.held.push_back(batch);
            while rows > self.held_rows_max
                && let Some((count, step)) = self.first_cut()
            {
                rows -= self.held.drain(..count).map(|batch| batch.count()).sum::<usize>();
                first = step;
            }
        }
        let growth =
            if rows < self.held_rows_max / WINDOW_GROWTH as usize { WINDOW_GROWTH } else { 1 };
        self.window_steps = (last - first + 1).saturating_mul(growth);
        let earlier = first.checked_sub(1).map_or_else(Spans::none, |end| Spans::from(0..=end));
        self.left.steps.narrow(&earlier);
        Ok(())
    }

    /// The fewest batches that can go without parting the rows of a step, and the step after them.
    fn first_cut(&self) -> Option<(usize, u64)> {
        (1..self.held.len()).find_map(|count| {
            let before = &self.held[count - 1];
            let step = self.held[count].step(0);
            (before.step(before.count() - 1) < step).then_some((count, step))
        })
    }
}

impl Scanner for Backwards {
    fn start(&mut self, wanted: Wanted) {
        self.left = wanted;
        self.left.steps.narrow(&Spans::from(0..=self.last_step.0));
        self.window_steps = FIRST_WINDOW_STEPS;
        self.held.clear();
    }

    fn next(&mut self, pulse: Pulse) -> Result<Option<Batch>> {
        loop {
            if let Some(mut batch) = self.held.pop_back() {
                batch.reverse();
                return Ok(Some(batch));
            }
            let Some(last) = self.left.steps.ranges().last().map(|span| *span.end()) else {
                return Ok(None);
            };
            self.read_window(last, pulse)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::activity::Executed;

    /// Gives rows in batches that end anywhere, even within a step.
    struct Listed {
        all: Vec<Executed>,
        left: Vec<Executed>,
        random: fastrand::Rng,
    }

    impl Scanner for Listed {
        fn start(&mut self, wanted: Wanted) {
            let rows = self.all.iter().filter(|row| wanted.steps.contains(row.step));
            self.left = rows.cloned().collect();
        }

        fn next(&mut self, _: Pulse) -> Result<Option<Batch>> {
            if self.left.is_empty() {
                return Ok(None);
            }
            let count = self.random.usize(..9).min(self.left.len());
            Ok(Some(Batch::Steps(self.left.drain(..count).collect())))
        }
    }

    #[test]
    fn it_gives_each_row_once_however_few_it_may_hold() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let mut all = Vec::new();
            let mut step = 0;
            for number in 0..300 {
                step += [0, 0, 1, 1, 2, 3000][random.usize(..6)];
                all.push(Executed { step, pc: Some(number), instruction: Box::default() });
            }
            let steps: Spans =
                [0..=random.u64(..step), random.u64(..step)..=u64::MAX].into_iter().collect();
            let expected: Vec<Executed> =
                all.iter().rev().filter(|row| steps.contains(row.step)).cloned().collect();

            let listed = Listed { all, left: Vec::new(), random: random.fork() };
            let mut backwards = Backwards::new(Box::new(listed), Step(step));
            backwards.held_rows_max = random.usize(1..100);
            backwards.start(Wanted { steps, ..Wanted::all(Activity::Steps, Need::Numbers) });
            let mut rows = Vec::new();
            while let Some(Batch::Steps(batch)) = backwards.next(&|_: Step| Ok(())).unwrap() {
                rows.extend(batch);
            }
            assert_eq!(rows, expected);
        }
    }
}
