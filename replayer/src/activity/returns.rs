//! Finds the step at which each call returns.
//!
//! A call returns with the first later [`Transfer::Return`] that ends it, and never if another call
//! with the same return address and top comes first. That depends only on what happens later at its
//! return address. So a scan may start anywhere, and a look ahead needs only the intervals that ran
//! that address.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tracedb_model::{Result, Transfer};
use tracedb_query::activity::{Activity, Call, Need, Pulse, Wanted};

use super::reader::{Rows, wanted_call};
use super::stream::Stream;

/// Calls wait in order behind one that has not returned. With more than this many, it is time to
/// look ahead. The first number is small for the sake of `LIMIT`, and doubles each time.
const FIRST_HELD_MAX: usize = 1 << 10;
const HELD_MAX: usize = 1 << 19;
/// No instruction that calls is longer.
const CALL_BYTES_MAX: u64 = 32;

#[derive(Clone, Copy)]
struct OpenCall {
    top: u64,
    /// No call before it in its list has a lower top. It spares deep recursion a search.
    lowest_top: u64,
    /// Its number among the wanted calls, if it is one.
    row: Option<u64>,
}

/// By return address, oldest first.
#[derive(Default)]
struct OpenCalls(FxHashMap<u64, Vec<OpenCall>>);

impl OpenCalls {
    /// Gives the row of a call whose fate this transfer settles, and the step at which it returns.
    #[inline]
    fn add(&mut self, transfer: &Transfer, row: Option<u64>) -> Option<(u64, Option<u64>)> {
        match *transfer {
            Transfer::Call { back, top, .. } => {
                // Only what comes after a wanted call can matter to it.
                let calls = match row {
                    Some(_) => self.0.entry(back).or_default(),
                    None => self.0.get_mut(&back).filter(|calls| !calls.is_empty())?,
                };
                let lowest_top = calls.last().map_or(u64::MAX, |last| last.lowest_top);
                let twin =
                    (top >= lowest_top).then(|| calls.iter().rposition(|call| call.top == top));
                let abandoned = twin.flatten().map(|index| calls.remove(index));
                calls.push(OpenCall { top, lowest_top: lowest_top.min(top), row });
                Some((abandoned?.row?, None))
            }
            Transfer::Return { step, to, tops: [low, high] } => {
                let calls = self.0.get_mut(&to)?;
                let index = calls.iter().rposition(|call| (low..=high).contains(&call.top))?;
                Some((calls.remove(index).row?, Some(step)))
            }
        }
    }
}

struct Held {
    call: Call,
    /// Its return address, until its fate is known.
    awaited: Option<u64>,
}

/// The wanted calls that have not been given out yet.
#[derive(Default)]
struct Waiting {
    calls: VecDeque<Held>,
    /// The number of the first.
    first_row: u64,
    unsettled: usize,
}

impl Waiting {
    fn settle(&mut self, (row, return_step): (u64, Option<u64>)) {
        let held =
            row.checked_sub(self.first_row).and_then(|index| self.calls.get_mut(index as usize));
        if let Some(held) = held
            && held.awaited.take().is_some()
        {
            held.call.return_step = return_step;
            self.unsettled -= 1;
        }
    }

    fn awaited(&self) -> impl Iterator<Item = u64> {
        self.calls.iter().filter_map(|held| held.awaited)
    }

    fn take_settled(&mut self) -> Vec<Call> {
        let count = self.calls.iter().take_while(|held| held.awaited.is_none()).count();
        self.first_row += count as u64;
        self.calls.drain(..count).map(|held| held.call).collect()
    }
}

pub(super) struct Returns {
    open: OpenCalls,
    waiting: Waiting,
    held_max: usize,
    /// The first step whose transfers have not been seen.
    next_step: u64,
    ahead: Stream,
    /// For each return address that was followed to the run's end, a step after which nothing returns
    /// there. A DOS extender leaves such calls all the time, and each would cost a look to the end.
    last_returns: FxHashMap<u64, u64>,
}

impl Returns {
    pub(super) fn new(ahead: Stream) -> Self {
        let waiting = Waiting::default();
        Self {
            open: OpenCalls::default(),
            waiting,
            held_max: FIRST_HELD_MAX,
            next_step: 0,
            ahead,
            last_returns: FxHashMap::default(),
        }
    }

    pub(super) fn start(&mut self) {
        self.open = OpenCalls::default();
        self.waiting = Waiting::default();
        self.held_max = FIRST_HELD_MAX;
    }

    /// The next calls of a stream of transfers. None after the last.
    pub(super) fn next(&mut self, stream: &mut Stream, pulse: Pulse) -> Result<Option<Vec<Call>>> {
        let Some(piece) = stream.next(pulse)? else {
            self.look_ahead(pulse)?;
            return Ok(Some(self.waiting.take_settled()).filter(|calls| !calls.is_empty()));
        };
        if *piece.steps.start() != self.next_step {
            self.look_ahead(pulse)?;
        }
        if let Rows::Transfers(transfers) = &piece.rows {
            transfers.iter().for_each(|transfer| self.add(&stream.wanted, transfer));
        }
        self.next_step = piece.steps.end() + 1;
        let mut calls = self.waiting.take_settled();
        if self.waiting.calls.len() > self.held_max {
            self.held_max = HELD_MAX.min(2 * self.held_max);
            self.look_ahead(pulse)?;
            calls.extend(self.waiting.take_settled());
        }
        Ok(Some(calls))
    }

    #[inline]
    fn add(&mut self, wanted: &Wanted, transfer: &Transfer) {
        let waiting = &mut self.waiting;
        let mut row = None;
        if let Transfer::Call { back, .. } = *transfer
            && let Some(call) = wanted_call(wanted, transfer)
        {
            let may_return = self.last_returns.get(&back).is_none_or(|&last| call.step <= last);
            row = may_return.then_some(waiting.first_row + waiting.calls.len() as u64);
            waiting.calls.push_back(Held { call, awaited: may_return.then_some(back) });
            waiting.unsettled += usize::from(may_return);
        }
        if let Some(fate) = self.open.add(transfer, row) {
            waiting.settle(fate);
        }
    }

    /// Settles every call that waits. The open calls are of no use after that.
    fn look_ahead(&mut self, pulse: Pulse) -> Result<()> {
        let mut open = std::mem::take(&mut self.open);
        let mut from = Some(self.next_step);
        while let Some(first) = from.take().filter(|_| self.waiting.unsettled > 0) {
            let unsettled = self.waiting.unsettled;
            let places =
                self.waiting.awaited().map(|back| back.saturating_sub(CALL_BYTES_MAX)..=back);
            self.ahead.start(Wanted {
                steps: (first..=u64::MAX).into(),
                pcs: places.collect(),
                ..Wanted::all(Activity::Calls, Need::All)
            });
            let mut last_returns: FxHashMap<u64, u64> =
                self.waiting.awaited().map(|back| (back, first)).collect();
            while self.waiting.unsettled > 0 {
                let Some(piece) = self.ahead.next(pulse)? else {
                    self.last_returns.extend(last_returns);
                    break;
                };
                let Rows::Transfers(transfers) = &piece.rows else { continue };
                for transfer in transfers {
                    if let Transfer::Return { step, to, .. } = *transfer
                        && let Some(last) = last_returns.get_mut(&to)
                    {
                        *last = step;
                    }
                    if let Some(fate) = open.add(transfer, None) {
                        self.waiting.settle(fate);
                    }
                }
                // Those that are left may need far fewer intervals.
                if piece.is_last && self.waiting.unsettled < unsettled {
                    from = Some(piece.steps.end() + 1);
                    break;
                }
            }
        }
        self.ahead.stop();
        if self.waiting.unsettled > 0 {
            self.waiting.calls.iter_mut().for_each(|held| held.awaited = None);
            self.waiting.unsettled = 0;
        }
        Ok(())
    }
}
