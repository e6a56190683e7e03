//! What is to be seen of a native program. A run keeps this, to run the program again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Where a native program's ticks are, and what is recorded of it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Native {
    /// A function, or `FILE:LINE`.
    pub(crate) tick: String,
    /// Expressions, which may start with the name of one of `symbols`.
    pub(crate) watches: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) symbols: BTreeMap<String, Described>,
    /// The fields of the original's structures, by the structure's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) structs: BTreeMap<String, BTreeMap<String, Described>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) routines: BTreeMap<String, Routine>,
}

impl Native {
    pub(crate) const EMPTY: Self = Self {
        tick: String::new(),
        watches: Vec::new(),
        symbols: BTreeMap::new(),
        structs: BTreeMap::new(),
        routines: BTreeMap::new(),
    };

    /// `tick` is a function, or `FILE:LINE`.
    pub fn new(tick: impl Into<String>) -> Self {
        Self { tick: tick.into(), ..Self::EMPTY }
    }

    /// Stores an expression's value at each tick, or else every number within it.
    pub fn watch(&mut self, expression: &str) {
        if !self.watches.iter().any(|watched| watched == expression) {
            self.watches.push(expression.to_owned());
        }
    }

    /// Leaves out the symbols that nothing mentions, so that naming more of an original does not
    /// change the digest of its remake.
    pub(crate) fn without_unused(&self) -> Self {
        let lists = self.symbols.values().filter_map(|symbol| symbol.list.as_ref());
        let of_lists = lists.flat_map(|list| list.until.iter().chain([&list.first]));
        let texts: Vec<_> = self.watches.iter().chain(of_lists).collect();
        let mut used = self.clone();
        used.symbols.retain(|name, _| texts.iter().any(|text| text.contains(name)));
        used
    }
}

/// What a symbol file says of a variable or a field that also matters for the remake.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Described {
    /// What the remake calls it, if that is not its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native: Option<String>,
    /// The original's type. It matters only if it is text or names a structure.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub ty: Option<String>,
    /// It matters only where the remake has a pointer in place of the array.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shape: Vec<u64>,
    /// For fixed point, the integer that stands for 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<f64>,
    /// The only parts that are watched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list: Option<List>,
}

/// A linked list, whose elements are named by their positions.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct List {
    /// The pointer to its first node.
    pub first: String,
    /// Within a node, the pointer to the next.
    pub next: String,
    /// The node that is past its end.
    pub until: Option<String>,
    /// Which nodes count: `PATH == VALUE` or `PATH != VALUE`.
    #[serde(rename = "where")]
    pub condition: Option<String>,
    /// How many positions are signals.
    pub count: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Routine {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native: Option<String>,
    pub hook: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<HookEvent>,
    /// The original's types. What matters is how many there are, and which are pointers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum HookEvent {
    Call,
    Random,
}
