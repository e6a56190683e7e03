//! The conditions under which one run's ticks are passed over.

use std::ops::Range;

use tracedb_model::{Error, Result, SignalId, Value, near_names};

use super::chunks::{Chunks, Decoded};
use crate::diff::pairing::Pairing;
use crate::diff::rules::{RuleId, RuleKind, applies_to};
use crate::diff::{Condition, LEFT};

pub struct Dropper<'a> {
    pub rule: RuleId,
    condition: &'a Condition,
    signals: Vec<SignalId>,
    /// The steps of one chunk, and those among them at which the condition holds.
    known: Range<u64>,
    holding: Vec<Range<u64>>,
}

impl<'a> Dropper<'a> {
    /// One for each rule and flag that applies to a side.
    pub fn all(pairing: &Pairing<'a>, side: usize) -> Result<Vec<Self>> {
        let options = pairing.options;
        let flags = match side {
            LEFT => RuleKind::DropLeftFlag.number(&options.drop_left),
            _ => RuleKind::DropRightFlag.number(&options.drop_right),
        };
        let rules = RuleKind::Drop.number(&options.rules.drop);
        let rules = rules.filter(|(_, rule)| applies_to(rule.side, side));
        let conditions = rules.map(|(id, rule)| (id, &rule.when)).chain(flags);
        conditions.map(|(rule, condition)| Self::new(pairing, side, rule, condition)).collect()
    }

    fn new(pairing: &Pairing, side: usize, rule: RuleId, condition: &'a Condition) -> Result<Self> {
        let find = |name: &str| {
            pairing.find_signal(side, name).ok_or_else(|| {
                let run = pairing.name(side);
                let near = near_names(name, pairing.rosters[side].names());
                Error::not_found(format!("`{condition}`: `{run}` has no signal `{name}`{near}"))
            })
        };
        let signals = condition.signals().map(find).collect::<Result<_>>()?;
        Ok(Self { rule, condition, signals, known: 0..0, holding: Vec::new() })
    }

    /// Whether the condition holds at `step`, and a later step before which that stays so.
    pub fn state_at(&mut self, chunks: &Chunks, step: u64) -> Result<(bool, u64)> {
        if !self.known.contains(&step) {
            let chunk = chunks.at(step)?;
            self.evaluate(&chunk)?;
        }
        Ok(match self.holding.get(self.holding.partition_point(|steps| steps.end <= step)) {
            Some(steps) if steps.start <= step => (true, steps.end),
            Some(steps) => (false, steps.start),
            None => (false, self.known.end),
        })
    }

    fn evaluate(&mut self, chunk: &Decoded) -> Result<()> {
        let series =
            self.signals.iter().map(|&id| chunk.of_signal(id)).collect::<Result<Vec<_>>>()?;
        let mut values: Vec<Value> = series.iter().map(|series| series.value(0)).collect();
        let mut passed = vec![0; series.len()];
        self.known = chunk.span.first_step..chunk.span.last_step + 1;
        self.holding.clear();
        let mut step = self.known.start;
        while step < self.known.end {
            let mut next = self.known.end;
            for ((series, passed), value) in series.iter().zip(&mut passed).zip(&mut values) {
                while series.column.steps.get(*passed).is_some_and(|&at| at <= step) {
                    *passed += 1;
                    *value = series.value(*passed);
                }
                next = series.column.steps.get(*passed).map_or(next, |&at| at.min(next));
            }
            if self.condition.holds(&values) {
                match self.holding.last_mut() {
                    Some(last) if last.end == step => last.end = next,
                    _ => self.holding.push(step..next),
                }
            }
            step = next;
        }
        Ok(())
    }
}
