//! One way in which two runs differ at one moment.

use std::ops::Range;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use tracedb_model::Value;

use super::alignment::window::Moment;
use super::differences::ending::EXTRA;
use super::{Both, LEFT, Piece, RIGHT, Region};

/// What sort of thing differs. Differences at one moment come in this order, causes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    /// One run has steps, turns or aligning events that the other lacks.
    Missing,
    /// The runs were not given the same input.
    Input,
    /// A `random` event.
    Draw,
    Signal,
    /// A byte of the memory that the runs hold.
    Memory,
    /// A passage of a reply, or one value of a machine that outputs values.
    Text,
    Event,
    Frame,
    /// A write to memory.
    Write,
    /// A file that the program wrote.
    File,
    /// The outcomes differ, or a run is incomplete.
    Ending,
}

impl Category {
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Input => "input",
            Self::Draw => "draw",
            Self::Signal => "signal",
            Self::Memory => "memory",
            Self::Text => "text",
            Self::Event => "event",
            Self::Frame => "frame",
            Self::Write => "write",
            Self::File => "file",
            Self::Ending => "ending",
        }
    }
}

/// One difference. Its texts are the runs' own: make them safe for wherever they are shown.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Difference {
    /// Each run's own step. Where a run ends first, the first step that it lacks.
    #[serde(with = "super::json")]
    #[schemars(with = "tracedb_model::Step")]
    pub left_step: u64,
    #[serde(with = "super::json")]
    #[schemars(with = "tracedb_model::Step")]
    pub right_step: u64,
    /// The left's turn.
    pub turn: u64,
    /// The left's tick, if the runs are aligned by tick.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tick: Option<u64>,
    /// The keys that the left held in the pass that led to that tick, if it held any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<String>,
    /// A signal, `input`, `output`, a kind of event, `KIND.FIELD`, `memory[ADDRESS]`,
    /// `files[PATH]`, `extra`, `end` or `outcome`.
    pub what: String,
    /// The right's name for it, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub right_what: Option<String>,
    /// The bare value, which for text is the reply. It is unknown on a side that has nothing.
    pub left: Value,
    pub right: Value,
    pub category: Category,
    /// The same wherever this difference occurs, and whatever the runs are called.
    pub key: String,
    /// What differs, in a line for people.
    pub summary: String,
    pub right_turn: u64,
    /// The line of an imported file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub right_line: Option<u64>,
    /// The left's input in this turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// For text, a word diff of the passage and the words around it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub words: Option<Arc<[Piece]>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frames: Option<FramePair>,
    #[serde(skip)]
    pub(super) passage: Option<Passage>,
    /// The name of another signal that holds the same value.
    #[serde(skip)]
    pub(super) twin_of: Option<String>,
    /// Of writes, the address of each byte that differs.
    #[serde(skip)]
    pub(super) bytes: Vec<u64>,
    /// Where it lies in the alignment. Steps cannot tell, since several ticks may share one.
    #[serde(skip)]
    pub(super) moment: Moment,
}

/// Two frames that differ. [`diff_frames`](super::diff_frames) gives their pixels.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct FramePair {
    /// The frame's place among the run's `frame` events, from 0.
    pub left_index: u64,
    pub right_index: u64,
    pub pixels: u64,
    pub regions: Vec<Region>,
}

/// Where a difference of text lies in the two replies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passage {
    /// Bytes of `left` and `right`.
    pub ranges: Both<Range<usize>>,
    /// What sort of change it is.
    pub label: &'static str,
    /// Whether the reply goes on before the word diff, and after it.
    pub is_cut: [bool; 2],
    /// Whether the replies have so little in common that they tell of different things.
    pub is_unrelated: bool,
    /// The key that it shares with like changes, such as those with other numbers.
    pub group_key: String,
    /// Whether an `accept` rule with that key covers it.
    pub is_accepted_with_group: bool,
}

impl Difference {
    /// The key of its group. For text that takes in more than its own `key` does.
    pub fn group_key(&self) -> &str {
        self.passage.as_ref().map_or(&self.key, |passage| &passage.group_key)
    }

    /// Whether an `accept` rule with this key names it.
    pub(super) fn has_key(&self, key: &str) -> bool {
        let names_group =
            |passage: &Passage| passage.is_accepted_with_group && passage.group_key == key;
        self.key == key || self.passage.as_ref().is_some_and(names_group)
    }

    /// Whether it is about ticks that one run has too many, after which they agree again.
    pub(super) fn is_extra(&self) -> bool {
        self.category == Category::Missing && self.what == EXTRA
    }

    /// One with no summary and no position yet.
    pub(super) fn new(category: Category, what: &str, [left, right]: Both<Value>) -> Self {
        Self {
            left_step: 0,
            right_step: 0,
            turn: 0,
            tick: None,
            keys: None,
            what: what.to_owned(),
            right_what: None,
            left,
            right,
            category,
            key: format!("{}:{what}", category.name()),
            summary: String::new(),
            right_turn: 0,
            left_line: None,
            right_line: None,
            input: None,
            words: None,
            frames: None,
            passage: None,
            twin_of: None,
            bytes: Vec::new(),
            moment: Moment::default(),
        }
    }

    pub(super) fn at(self, steps: Both<u64>, turns: Both<u64>) -> Self {
        Self {
            left_step: steps[LEFT],
            right_step: steps[RIGHT],
            turn: turns[LEFT],
            right_turn: turns[RIGHT],
            ..self
        }
    }

    pub(super) fn saying(self, summary: String) -> Self {
        Self { summary, ..self }
    }

    /// Narrows the key to one cause among those of `what`.
    pub(super) fn because(self, cause: &str) -> Self {
        Self { key: format!("{} {cause}", self.key), ..self }
    }

    pub(super) fn steps(&self) -> Both<u64> {
        [self.left_step, self.right_step]
    }
}
