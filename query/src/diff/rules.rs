//! The rules file. Its patterns are compiled as it is read, once for any number of comparisons.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use regex::bytes::{Regex, RegexBuilder};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tracedb_model::{Error, Result, Value, text_of};

use super::names::Glob;
use super::{Align, Condition, FrameMode, Options, Region};

const FILE_BYTES_MAX: usize = 16 << 20;

/// What two runs may differ in, and how their names and values correspond. See `docs/diff.md`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) align: Option<Align>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) exact: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) frames: Option<FrameMode>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) ignore: Vec<Ignore>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) rename: Vec<Rename>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) map: Vec<Map>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) mask: Vec<Mask>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) tolerance: Vec<Tolerance>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) strip: Vec<Strip>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) drop: Vec<Drop>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) region: Vec<MaskedRegion>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) accept: Vec<Accept>,
}

/// Declares a rule whose optional keys are left out when it is written.
macro_rules! rule {
    ($name:ident { $($key:ident: $type:ty),* } optional { $($optional:ident: $inner:ty),* }) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $(pub $key: $type,)*
            $(#[serde(skip_serializing_if = "Option::is_none")] pub $optional: Option<$inner>,)*
        }
    };
}

rule!(Ignore { what: Glob, reason: Reason } optional {});
rule!(Rename { left: String, right: String } optional { reason: Reason });
rule!(Map { what: Glob } optional { values: ValueMap, add: i64, reason: Reason });
rule!(Mask { what: Glob, bits: Bits } optional { reason: Reason });
rule!(Tolerance { what: Glob } optional { absolute: Margin, relative: Margin, reason: Reason });
rule!(Strip { pattern: Pattern } optional { side: SideName, reason: Reason });
rule!(Drop { when: Condition } optional { side: SideName, reason: Reason });
rule!(MaskedRegion { x: u32, y: u32, width: u32, height: u32 } optional { reason: Reason });
rule!(Accept { reason: Reason } optional {
    what: Glob, key: String, left: Value, right: Value, turn: u64, step: u64
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SideName {
    #[serde(alias = "original")]
    Left,
    #[serde(alias = "remake")]
    Right,
}

/// Whether a rule's `side`, which may be left out for both, takes in a side.
pub fn applies_to(named: Option<SideName>, side: usize) -> bool {
    named.is_none_or(|named| named as usize == side)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Reason(pub String);

impl TryFrom<String> for Reason {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() { Err("the reason is empty") } else { Ok(Self(text)) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Margin(pub f64);

impl TryFrom<f64> for Margin {
    type Error = &'static str;

    fn try_from(margin: f64) -> Result<Self, Self::Error> {
        let is_fit = margin.is_finite() && margin >= 0.0;
        is_fit.then_some(Self(margin)).ok_or("a tolerance is a finite number, 0 or more")
    }
}

/// TOML has no integer above 2^63 - 1, so these may be given as text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Bits(pub u64);

impl TryFrom<Value> for Bits {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let bits = Value::parse(&value.to_string()).as_int().and_then(|int| int.try_into().ok());
        bits.map(Self).ok_or("`bits` is a number from 0, such as 0xF0")
    }
}

impl From<Bits> for Value {
    fn from(bits: Bits) -> Self {
        bits.0.into()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(pub Arc<Regex>);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        RegexBuilder::new(&text).multi_line(true).crlf(true).build().map(Arc::new).map(Self)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

type Table = BTreeMap<String, Value>;

/// The right's value for each of the left's. A key is text, and also the number that it spells.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Table", into = "Table")]
pub struct ValueMap {
    written: Table,
    pub by_left: FxHashMap<Value, Value>,
}

impl From<Table> for ValueMap {
    fn from(written: Table) -> Self {
        let entries = written.iter().flat_map(|(left, right)| {
            [Value::parse(left), left.as_str().into()].map(|left| (left, right.clone()))
        });
        Self { by_left: entries.collect(), written }
    }
}

impl From<ValueMap> for Table {
    fn from(map: ValueMap) -> Self {
        map.written
    }
}

impl Rename {
    /// The right's name for one of the left's. A `*` stands for the same text in both.
    pub fn apply(&self, name: &str) -> Option<String> {
        match self.left.split_once('*') {
            None => (name == self.left).then(|| self.right.clone()),
            Some((before, after)) => {
                Some(self.right.replacen('*', name.strip_prefix(before)?.strip_suffix(after)?, 1))
            }
        }
    }
}

impl MaskedRegion {
    pub fn region(&self) -> Region {
        Region { x: self.x, y: self.y, width: self.width, height: self.height }
    }
}

/// A rule in force, and how often it mattered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleUse {
    /// What the rule says, such as `ignore global[12]`.
    pub rule: String,
    pub reason: Option<String>,
    /// The names that it ignored or paired, the steps that it dropped, the matches that it
    /// stripped from replies that differed, or the differences that it excused or accepted.
    #[serde(with = "super::json")]
    pub matches: u64,
}

impl Rules {
    /// Reads a rules file, whose tables may or may not start with `rules.`.
    pub fn from_toml(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Suite {
            rules: Rules,
        }

        if bytes.len() > FILE_BYTES_MAX {
            let most = FILE_BYTES_MAX >> 20;
            return Err(Error::limit(format!("a rules file may have {most} MiB at most")));
        }
        let text = text_of(bytes)?;
        let checked = |rules: Self| rules.check().map(|()| rules);
        let mut table: toml::Table = toml::from_str(&text).map_err(Error::invalid)?;
        if table.remove("rules").is_none() {
            return toml::from_str(&text).map_err(Error::invalid).and_then(checked);
        }
        let is_rule = |(key, value): (String, toml::Value)| {
            toml::Table::from_iter([(key.clone(), value)]).try_into::<Self>().ok().map(|_| key)
        };
        if let Some(key) = table.into_iter().find_map(is_rule) {
            return Err(Error::invalid(format!("`{key}` lacks the `rules.` that the others have")));
        }
        toml::from_str(&text).map_err(Error::invalid).and_then(|Suite { rules }| checked(rules))
    }

    /// Adds a rule that takes whatever matches a regular expression out of both sides' replies.
    pub fn add_strip(&mut self, pattern: &str) -> Result<()> {
        let pattern = pattern.to_owned().try_into().map_err(Error::invalid)?;
        self.strip.push(Strip { pattern, side: None, reason: None });
        Ok(())
    }

    /// Every rule with no match yet. A verdict lists them in this order, ahead of any flags.
    pub fn list(&self) -> Vec<RuleUse> {
        let mut uses = Vec::new();
        let mut add = |rule: String, reason: Option<&Reason>| {
            uses.push(RuleUse { rule, reason: reason.map(|reason| reason.0.clone()), matches: 0 });
        };
        let on = |side: Option<SideName>| match side {
            None => "",
            Some(SideName::Left) => " on the left",
            Some(SideName::Right) => " on the right",
        };
        for Ignore { what, reason } in &self.ignore {
            add(format!("ignore {what}"), Some(reason));
        }
        for Rename { left, right, reason } in &self.rename {
            add(format!("rename {left} to {right}"), reason.as_ref());
        }
        for Map { what, values, add: addend, reason } in &self.map {
            let values = values.as_ref().map(|map| format!(", {} values", map.written.len()));
            let addend = addend.map(|addend| format!(", adding {addend}"));
            let how = values.unwrap_or_default() + &addend.unwrap_or_default();
            add(format!("map {what}{how}"), reason.as_ref());
        }
        for Mask { what, bits, reason } in &self.mask {
            add(format!("mask {what} with {:#X}", bits.0), reason.as_ref());
        }
        for Tolerance { what, absolute, relative, reason } in &self.tolerance {
            let absolute = absolute.map(|margin| format!(", absolute {:?}", margin.0));
            let relative = relative.map(|margin| format!(", relative {:?}", margin.0));
            let how = absolute.unwrap_or_default() + &relative.unwrap_or_default();
            add(format!("tolerance for {what}{how}"), reason.as_ref());
        }
        for Strip { pattern, side, reason } in &self.strip {
            add(format!("strip /{}/{}", pattern.0.as_str(), on(*side)), reason.as_ref());
        }
        for Drop { when, side, reason } in &self.drop {
            add(format!("drop where {when}{}", on(*side)), reason.as_ref());
        }
        for rule in &self.region {
            add(format!("mask the region {}", rule.region()), rule.reason.as_ref());
        }
        for rule in &self.accept {
            add(rule.describe(), Some(&rule.reason));
        }
        uses
    }

    /// Refuses a rule that is well formed and cannot be meant.
    pub fn check(&self) -> Result<()> {
        let stars = |name: &str| name.matches('*').count();
        let is_odd =
            |rule: &Rename| stars(&rule.left) > 1 || stars(&rule.left) != stars(&rule.right);
        let faults = [
            (self.rename.iter().position(is_odd), "rename", "one `*` in each name, or none"),
            (
                self.map.iter().position(|rule| rule.values.is_none() && rule.add.is_none()),
                "map",
                "`values` or `add`",
            ),
            (
                self.tolerance.iter().position(|rule| rule.absolute.or(rule.relative).is_none()),
                "tolerance",
                "`absolute` or `relative`",
            ),
            (
                self.accept.iter().position(|rule| rule.what.is_none() && rule.key.is_none()),
                "accept",
                "`what` or `key`",
            ),
        ];
        match faults.into_iter().find_map(|(at, kind, needs)| Some((at? + 1, kind, needs))) {
            None => Ok(()),
            Some((number, kind, needs)) => {
                Err(Error::invalid(format!("`{kind}` rule number {number} needs {needs}")))
            }
        }
    }
}

impl Accept {
    fn describe(&self) -> String {
        let quoted = |value: &Value| match value {
            Value::Text(text) => format!("{text:?}"),
            other => other.to_string(),
        };
        let parts = [
            self.what.as_ref().map(Glob::to_string),
            self.key.clone(),
            self.left.as_ref().map(|left| format!("left {}", quoted(left))),
            self.right.as_ref().map(|right| format!("right {}", quoted(right))),
            self.turn.map(|turn| format!("turn {turn}")),
            self.step.map(|step| format!("step {step}")),
        ];
        format!("accept {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

/// The lists of rules and of flags that act as rules, in the order of a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    Ignore,
    Rename,
    Map,
    Mask,
    Tolerance,
    Strip,
    Drop,
    Region,
    Accept,
    OnlyFlag,
    IgnoreFlag,
    DropLeftFlag,
    DropRightFlag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuleId(pub RuleKind, pub usize);

impl RuleKind {
    pub fn number<T>(
        self,
        rules: impl IntoIterator<Item = T>,
    ) -> impl Iterator<Item = (RuleId, T)> {
        rules.into_iter().enumerate().map(move |(index, rule)| (RuleId(self, index), rule))
    }
}

/// How often each rule has matched in one comparison.
pub struct Matches([Vec<Cell<u64>>; 13]);

impl Matches {
    pub fn new(options: &Options) -> Self {
        let rules = &options.rules;
        let lengths = [
            rules.ignore.len(),
            rules.rename.len(),
            rules.map.len(),
            rules.mask.len(),
            rules.tolerance.len(),
            rules.strip.len(),
            rules.drop.len(),
            rules.region.len(),
            rules.accept.len(),
            options.only.len(),
            options.ignore.len(),
            options.drop_left.len(),
            options.drop_right.len(),
        ];
        Self(lengths.map(|length| vec![Cell::new(0); length]))
    }

    pub fn add(&self, RuleId(kind, index): RuleId, count: u64) {
        let cell = &self.0[kind as usize][index];
        cell.set(cell.get().saturating_add(count));
    }

    pub fn of(&self, RuleId(kind, index): RuleId) -> u64 {
        self.0[kind as usize][index].get()
    }

    pub fn list(&self, options: &Options) -> Vec<RuleUse> {
        let flags = (options.only.iter().map(|glob| format!("--only {glob}")))
            .chain(options.ignore.iter().map(|glob| format!("--ignore {glob}")))
            .chain(options.drop_left.iter().map(|when| format!("--drop-left '{when}'")))
            .chain(options.drop_right.iter().map(|when| format!("--drop-right '{when}'")))
            .map(|rule| RuleUse { rule, reason: None, matches: 0 });
        (options.rules.list().into_iter().chain(flags).zip(self.0.iter().flatten()))
            .map(|(rule, matches)| RuleUse { matches: matches.get(), ..rule })
            .collect()
    }
}
