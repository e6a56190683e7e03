//! What the comparisons of many cases add up to, beside their verdicts.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_query::diff::{self, Edition, Item, SideName};

use crate::side::Role;
use crate::verdict::OneSided;

/// How many things of one sort a side's runs hold, and how many of them were compared. A signal
/// counts once in each case that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SideAccount {
    pub side: Role,
    pub kind: Item,
    pub total: u64,
    pub compared: u64,
}

/// Something of one side that was left out for one reason, over all cases.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LeftOut {
    pub side: Role,
    pub kind: Item,
    /// As in the `uncompared` of `diff`.
    pub what: String,
    pub reason: String,
    /// Whether a reader of "passed" would expect it to have been compared.
    pub unexpected: bool,
    pub count: u64,
    /// In how many cases.
    pub cases: u64,
}

impl LeftOut {
    fn key(&self) -> (Role, Item, &str, &str) {
        (self.side, self.kind, &self.what, &self.reason)
    }
}

/// Joining gives the same in any order. Findings of the first edition have only the first three.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// For each of the suite's rules.
    pub matches: Vec<u64>,
    pub one_sided: [OneSided; 2],
    pub sampled: u64,
    /// In order of side and kind.
    #[serde(default)]
    pub accounts: Vec<SideAccount>,
    /// In order of side, kind, name and reason.
    #[serde(default)]
    pub left_out: Vec<LeftOut>,
    /// The rules that ask for a comparison, and that got one in some case.
    #[serde(default)]
    pub met: BTreeSet<String>,
    /// How many different signals each side reports.
    #[serde(default)]
    pub signal_counts: [u64; 2],
}

impl Usage {
    pub fn join(&mut self, other: Self) {
        self.add_matches(other.matches.into_iter());
        self.sampled = self.sampled.saturating_add(other.sampled);
        for (ours, theirs) in self.one_sided.iter_mut().zip(other.one_sided) {
            ours.signals.extend(theirs.signals);
            ours.events.extend(theirs.events);
            ours.fields.extend(theirs.fields);
        }
        for account in other.accounts {
            self.add_account(account);
        }
        for entry in other.left_out {
            self.add_left_out(entry);
        }
        self.met.extend(other.met);
    }

    /// Takes over another's reasons for leaving things out, if nothing else differs in them.
    pub fn keep_wording_of(&mut self, other: &Self) {
        let without_reasons = |usage: &Self| {
            let entries = usage.left_out.iter();
            let mut facts: Vec<_> = entries
                .map(|it| (it.side, it.kind, it.what.clone(), it.unexpected, it.count, it.cases))
                .collect();
            facts.sort();
            facts
        };
        if without_reasons(self) == without_reasons(other) {
            self.left_out.clone_from(&other.left_out);
        }
    }

    fn add_matches(&mut self, matches: impl ExactSizeIterator<Item = u64>) {
        self.matches.resize(self.matches.len().max(matches.len()), 0);
        for (sum, count) in self.matches.iter_mut().zip(matches) {
            *sum = sum.saturating_add(count);
        }
    }

    fn add_account(&mut self, more: SideAccount) {
        match self.accounts.binary_search_by_key(&(more.side, more.kind), |it| (it.side, it.kind)) {
            Ok(at) => {
                let sum = &mut self.accounts[at];
                sum.total = sum.total.saturating_add(more.total);
                sum.compared = sum.compared.saturating_add(more.compared);
            }
            Err(at) => self.accounts.insert(at, more),
        }
    }

    fn add_left_out(&mut self, more: LeftOut) {
        match self.left_out.binary_search_by(|entry| entry.key().cmp(&more.key())) {
            Ok(at) => {
                let sum = &mut self.left_out[at];
                sum.count = sum.count.saturating_add(more.count);
                sum.cases = sum.cases.saturating_add(more.cases);
            }
            Err(at) => self.left_out.insert(at, more),
        }
    }
}

/// Adds up comparisons.
pub struct UsageCounter {
    pub usage: Usage,
    edition: Edition,
    requirements: Vec<String>,
    /// Case after case has the same thousand signals on one side, and need not add them again.
    last_signals: [Vec<String>; 2],
}

impl UsageCounter {
    pub fn new(edition: Edition, requirements: Vec<String>) -> Self {
        Self { usage: Usage::default(), edition, requirements, last_signals: [vec![], vec![]] }
    }

    pub fn add(&mut self, mut comparison: diff::Verdict) {
        if self.edition != Edition::First {
            self.add_ledger(&mut comparison);
        }
        self.usage.add_matches(comparison.rules.iter().map(|rule| rule.matches));
        self.usage.sampled += u64::from(comparison.sampled);
        let sides = [comparison.left, comparison.right].into_iter().zip(&mut self.last_signals);
        for ((side, last), known) in sides.zip(&mut self.usage.one_sided) {
            known.events.extend(side.only_events);
            known.fields.extend(side.only_fields);
            if side.only_signals != *last {
                known.signals.extend(side.only_signals.iter().cloned());
                *last = side.only_signals;
            }
        }
    }

    fn add_ledger(&mut self, comparison: &mut diff::Verdict) {
        let met = self.requirements.iter().filter(|rule| !comparison.unmet.contains(rule));
        self.usage.met.extend(met.cloned());
        for (side, run) in Role::BOTH.into_iter().zip([&comparison.left, &comparison.right]) {
            for account in run.accounts.iter().filter(|account| account.total > 0) {
                let diff::Account { kind, total, compared, .. } = *account;
                self.usage.add_account(SideAccount { side, kind, total, compared });
            }
        }
        // One comparison may list a thing twice for one reason, and is still one case.
        let mut of_case = Usage::default();
        for entry in std::mem::take(&mut comparison.uncompared) {
            of_case.add_left_out(LeftOut {
                side: if entry.side == SideName::Left { Role::Original } else { Role::Remake },
                kind: entry.kind,
                what: entry.what,
                reason: entry.reason,
                unexpected: entry.unexpected,
                count: entry.count,
                cases: 0,
            });
        }
        for entry in of_case.left_out {
            self.usage.add_left_out(LeftOut { cases: 1, ..entry });
        }
    }
}
