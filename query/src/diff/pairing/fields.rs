//! Pairs the fields of two kinds of event. No run lists its fields, so where it matters which ones
//! a side can report, its events are read to find out.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tracedb_model::{Error, Result};
use tracedb_store::Run;

use super::Pairing;
use crate::diff::ledger::Why;
use crate::diff::rules::RuleId;
use crate::diff::{Both, LEFT, RIGHT};

/// What globs call the bytes of an event, such as the pixels of a frame.
pub const PAYLOAD: &str = "payload";

/// Each field, and how many events have it.
pub type Census = BTreeMap<String, u64>;

/// What has been found out so far, by kind of event.
#[derive(Default)]
pub struct Censuses {
    fields: Both<RefCell<FxHashMap<String, Rc<Census>>>>,
    payloads: Both<RefCell<FxHashMap<String, bool>>>,
    right_spellings: RefCell<FxHashMap<String, Spellings>>,
}

/// The fields that have each name in lower case, in order.
type Spellings = FxHashMap<String, Vec<String>>;

/// A field's name, which is copied only if it has an escape.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct FieldName<'a>(#[serde(borrow)] Cow<'a, str>);

pub fn count_fields(run: &Run, kind: &str) -> Result<Census> {
    let mut events = run.events(kind);
    let mut census = Census::new();
    for index in 0..events.len() {
        let json = events.get_without_payload(index)?.fields_json;
        if json.is_empty() {
            continue;
        }
        let fields: BTreeMap<FieldName, IgnoredAny> =
            serde_json::from_str(&json).map_err(Error::damaged)?;
        for FieldName(name) in fields.into_keys() {
            match census.get_mut(&*name) {
                Some(count) => *count += 1,
                None => drop(census.insert(name.into_owned(), 1)),
            }
        }
    }
    Ok(census)
}

fn spellings_in(census: &Census) -> Spellings {
    let mut spellings = Spellings::default();
    for field in census.keys() {
        spellings.entry(field.to_ascii_lowercase()).or_default().push(field.clone());
    }
    spellings
}

pub fn has_payload(run: &Run, kind: &str) -> Result<bool> {
    for event in run.events(kind).iter_from(0) {
        if !event?.payload.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a field is not null in some event of a kind.
pub fn has_value(run: &Run, kind: &str, field: &str) -> Result<bool> {
    let mut events = run.events(kind);
    for index in 0..events.len() {
        let fields = events.get_without_payload(index)?.fields()?;
        if fields.get(field).is_some_and(|value| !value.is_null()) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Pairing<'_> {
    /// The fields that a side can report in events of a kind. Those of other runs count 0.
    pub fn census(&self, side: usize, kind: &str) -> Result<Rc<Census>> {
        let known = &self.censuses.fields[side];
        if let Some(census) = known.borrow().get(kind) {
            return Ok(Rc::clone(census));
        }
        let mut census = count_fields(self.runs[side], kind)?;
        for field in self.options.reportable[side].events.get(kind).into_iter().flatten() {
            census.entry(field.clone()).or_default();
        }
        let census = Rc::new(census);
        known.borrow_mut().insert(kind.to_owned(), Rc::clone(&census));
        Ok(census)
    }

    /// Whether a side's events of a kind can have bytes, such as a picture.
    pub fn can_report_payload(&self, side: usize, kind: &str) -> Result<bool> {
        let known = &self.censuses.payloads[side];
        if let Some(&can) = known.borrow().get(kind) {
            return Ok(can);
        }
        let elsewhere = self.options.reportable[side].events.get(kind);
        let can = elsewhere.is_some_and(|fields| fields.contains(PAYLOAD))
            || has_payload(self.runs[side], kind)?;
        known.borrow_mut().insert(kind.to_owned(), can);
        Ok(can)
    }

    /// The right's name for a field of the left, if a rule gives one.
    pub fn renamed_field(&self, kinds: &Both<String>, field: &str) -> Option<(RuleId, String)> {
        let (rule, other) = self.renamed(&format!("{}.{field}", kinds[LEFT]))?;
        Some((rule, other.strip_prefix(&kinds[RIGHT])?.strip_prefix('.')?.to_owned()))
    }

    /// The field that the right can report for one of the left's.
    pub fn right_field(&self, kinds: &Both<String>, field: &str) -> Result<Option<String>> {
        let wanted = self.renamed_field(kinds, field).map_or(field.to_owned(), |(_, name)| name);
        let right = self.census(RIGHT, &kinds[RIGHT])?;
        if right.contains_key(&wanted) {
            return Ok(Some(wanted));
        }
        let mut known = self.censuses.right_spellings.borrow_mut();
        let spellings = known.entry(kinds[RIGHT].clone()).or_insert_with(|| spellings_in(&right));
        for other in spellings.get(&wanted.to_ascii_lowercase()).into_iter().flatten() {
            if !self.census(LEFT, &kinds[LEFT])?.contains_key(other) {
                return Ok(Some(other.clone()));
            }
        }
        Ok(None)
    }

    /// Every field of the left that the right can report too, with the right's name for it.
    pub fn field_pairs(&self, kinds: &Both<String>) -> Result<Vec<Both<String>>> {
        let mut pairs = Vec::new();
        for field in self.census(LEFT, &kinds[LEFT])?.keys() {
            pairs.extend(self.right_field(kinds, field)?.map(|other| [field.clone(), other]));
        }
        Ok(pairs)
    }

    /// Why the globs leave out a field of a kind that is compared, if they do.
    pub fn why_not_field(&self, kinds: &Both<String>, field: &str) -> Option<Why> {
        let name = format!("{}.{field}", kinds[LEFT]);
        if self.filter.ignoring(&[&name]).next().is_some() {
            Some(Why::Ignored)
        } else if self.filter.admits(&[&kinds[LEFT], &kinds[RIGHT], &name]) {
            None
        } else {
            Some(Why::NotAskedFor)
        }
    }
}
