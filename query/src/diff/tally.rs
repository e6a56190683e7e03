//! What the stages of one comparison count and remark on along the way, for its verdict.

use std::cell::{Cell, RefCell};

use super::Options;
use super::rules::{RuleId, RuleKind, RuleUse};

pub struct Tally {
    /// How often each rule has matched, by its kind and its place among those of that kind.
    matches: [Vec<Cell<u64>>; RuleKind::ALL.len()],
    notes: RefCell<Vec<String>>,
}

impl Tally {
    pub fn new(options: &Options) -> Self {
        let matches = RuleKind::ALL.map(|kind| vec![Cell::new(0); kind.count_in(options)]);
        Self { matches, notes: RefCell::default() }
    }

    pub fn add(&self, RuleId(kind, index): RuleId, count: u64) {
        let cell = &self.matches[kind as usize][index];
        cell.set(cell.get().saturating_add(count));
    }

    /// Counts a match for each of some rules, and says whether there was any.
    pub fn add_each(&self, rules: impl Iterator<Item = RuleId>) -> bool {
        let mut has_matched = false;
        for rule in rules {
            self.add(rule, 1);
            has_matched = true;
        }
        has_matched
    }

    pub fn matches(&self, RuleId(kind, index): RuleId) -> u64 {
        self.matches[kind as usize][index].get()
    }

    /// Every rule and flag, with its matches.
    pub fn rule_uses(&self, options: &Options) -> Vec<RuleUse> {
        let mut uses = Vec::new();
        for kind in RuleKind::ALL {
            for (index, matches) in self.matches[kind as usize].iter().enumerate() {
                uses.push(RuleUse {
                    matches: matches.get(),
                    ..RuleId(kind, index).in_words(options)
                });
            }
        }
        uses
    }

    /// Adds a sentence for the reader, once.
    pub fn note(&self, note: String) {
        let mut notes = self.notes.borrow_mut();
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.borrow().clone()
    }
}
