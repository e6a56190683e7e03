//! What a comparison is asked to do.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{Error, Result, Symbols, kinds};

use super::names::{Filter, Sort, is_part_of};
use super::{Condition, FrameMode, Reportable, Rules};

/// Which moment of one run is compared with which of the other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub enum Align {
    Step,
    /// The end of each turn.
    Turn,
    /// Each event of this kind, such as `frame`.
    Event(String),
}

impl Align {
    pub(super) fn is_tick(&self) -> bool {
        matches!(self, Self::Event(kind) if kind == kinds::TICK)
    }

    /// What one of its moments is called where they are counted.
    pub(super) fn noun(&self) -> String {
        match self {
            Self::Event(kind) if kind != kinds::FRAME && kind != kinds::TICK => {
                format!("{kind} event")
            }
            other => other.to_string(),
        }
    }
}

impl FromStr for Align {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "" => Err(Error::invalid("align by step, turn, frame or another kind of event")),
            "step" | "steps" => Ok(Self::Step),
            "turn" | "turns" => Ok(Self::Turn),
            _ => Ok(Self::Event(text.trim().to_owned())),
        }
    }
}

impl fmt::Display for Align {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Step => "step",
            Self::Turn => "turn",
            Self::Event(kind) => kind,
        })
    }
}

impl TryFrom<String> for Align {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Align> for String {
    fn from(align: Align) -> Self {
        align.to_string()
    }
}

/// The rules by which two runs are judged. A verdict that was sealed under one edition is checked
/// under that edition, so a released one never changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Edition {
    /// That of format 1. It pairs signals only by rule, name and symbol; takes few lacks for
    /// differences; passes over written files and what follows the last aligning event; and lets the
    /// key of a passage stand for any numbers.
    First,
    #[default]
    Second,
}

/// How to compare. The default finds the first difference of any kind.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub rules: Rules,
    /// Overrides the rules, and the choice that suits the runs.
    pub align: Option<Align>,
    /// Globs. If there are any, only what one of them names is compared.
    pub only: Vec<String>,
    /// Globs for signals, kinds of event and their fields.
    pub ignore: Vec<String>,
    /// Globs. It is trouble if one of them names nothing that is compared.
    pub require: Vec<String>,
    /// How many of the left's first steps, turns or aligning events to pass over.
    pub skip_left: u64,
    pub skip_right: u64,
    /// Search for where the runs first agree, after the skips, and start there.
    pub find_offset: bool,
    /// The left's steps, turns or aligning events at which one of these holds are passed over.
    pub drop_left: Vec<Condition>,
    pub drop_right: Vec<Condition>,
    /// Compare text as bytes.
    pub exact: bool,
    /// Overrides the rules.
    pub frames: Option<FrameMode>,
    /// Go on to the end, to find the first difference of each category.
    pub each_category: bool,
    /// Go on to the end, line the runs up again after extra steps, and group all differences.
    pub all: bool,
    /// With `all`, never line the runs up again.
    pub keeps_alignment: bool,
    /// What the left and the right have reported in other runs, as in other cases of a suite.
    pub reportable: [Arc<Reportable>; 2],
    /// A requirement that is not met is no trouble, and is listed in the verdict's `unmet`.
    pub defers_requirements: bool,
    pub edition: Edition,
    /// Setting this ends the comparison with an error.
    pub interrupt: Option<Arc<AtomicBool>>,
}

impl Options {
    /// The same comparison, for the two runs in the other order.
    #[must_use]
    pub fn swapped(&self) -> Self {
        let [left, right] = self.reportable.clone();
        Self {
            rules: self.rules.swapped(),
            skip_left: self.skip_right,
            skip_right: self.skip_left,
            drop_left: self.drop_right.clone(),
            drop_right: self.drop_left.clone(),
            reportable: [right, left],
            ..self.clone()
        }
    }

    #[inline]
    pub(super) fn check_interrupt(&self) -> Result<()> {
        match &self.interrupt {
            Some(flag) if flag.load(Ordering::Relaxed) => Err(Error::interrupted()),
            _ => Ok(()),
        }
    }

    /// The unit of alignment, if it is not left to the runs.
    pub fn chosen_unit(&self) -> Option<&Align> {
        self.align.as_ref().or(self.rules.align.as_ref())
    }

    /// Whether a signal or a kind of event is left out, under its own name or a symbol's.
    pub fn ignores(&self, name: &str, symbols: &Symbols) -> bool {
        let filter = Filter::new(self);
        if !filter.has_globs() {
            return false;
        }
        let alias = symbols.name_of(name).or_else(|| symbols.expression(name));
        let names: Vec<&str> = [name].into_iter().chain(alias.as_deref()).collect();
        filter.ignoring(&names).next().is_some() || !filter.admits_part_of(&names)
    }

    /// Whether a kind of event, or memory, is left out. A symbol of that name takes its rules.
    #[doc(hidden)]
    pub fn ignores_of_run(&self, name: &str, symbols: &Symbols) -> bool {
        if !Filter::new(self).has_globs() {
            return false;
        }
        let mut of_signals = BTreeSet::new();
        if symbols.data().any(|symbol| is_part_of(&symbol.name, name)) {
            of_signals.insert(name.to_owned());
        }
        let filter = Filter::of(self, Sort::Other, of_signals);
        let names = [name];
        let is_ignored = filter.ignoring(&names).next().is_some();
        is_ignored || !filter.admits_part_of(&names)
    }
}
