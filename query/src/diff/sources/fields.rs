//! Compares two events of one kind, by the fields that both have.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use tracedb_model::{Event, Frame, Result, Value, kinds};

use super::{brief, show, spell};
use crate::diff::frames::{FrameDiff, compare_frames};
use crate::diff::leniency::{Leniency, Likeness};
use crate::diff::plan::Plan;
use crate::diff::{Both, Category, Difference, FramePair, LEFT, RIGHT, SIDES, try_both};

const CALLER: &str = "caller";
const VALUE: &str = "value";
/// The pixels say all that these do.
const FRAME_FIELDS: [&str; 3] = ["width", "height", "png"];
const LONE_FIELDS_MAX: usize = 1000;

/// An event and its place in its run.
pub struct Seen {
    pub index: u64,
    pub tick: u64,
    pub event: Event,
    fields: std::cell::OnceCell<Vec<(String, Value)>>,
}

impl Seen {
    pub fn new(index: u64, tick: u64, event: Event) -> Self {
        Self { index, tick, event, fields: Default::default() }
    }

    /// With `caller` first and `value` last, since each follows from the one before.
    fn fields(&self) -> Result<&[(String, Value)]> {
        if let Some(fields) = self.fields.get() {
            return Ok(fields);
        }
        let fields = self.event.fields()?.into_iter();
        let mut fields: Vec<_> =
            fields.map(|(name, json)| (name, Value::from_json(&json))).collect();
        fields.sort_by_key(|(name, _)| (name != CALLER, name == VALUE));
        Ok(self.fields.get_or_init(|| fields))
    }

    fn field(&self, name: &str) -> Result<Option<&Value>> {
        Ok(self.fields()?.iter().find(|(own, _)| own == name).map(|(_, value)| value))
    }
}

/// How closely two events are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scrutiny {
    /// For the verdict, so the rules that match are counted.
    Final,
    Trial,
    /// A trial without the field `value`: one draw too many changes every later value.
    Shape,
}

/// The first thing in which two events differ.
pub enum Mismatch {
    Field(String, Both<Value>),
    Payload,
    Pixels(Box<FrameDiff>),
}

#[derive(Clone)]
struct FieldRules<'a> {
    right_name: String,
    leniency: Leniency<'a>,
}

pub struct Kind<'a> {
    plan: &'a Plan<'a>,
    pub names: &'a Both<String>,
    pub category: Category,
    /// Whether two events with the same bytes are sure to be equal.
    pub keeps_equals: bool,
    /// By the left's name. A field that is not compared has none.
    rules: RefCell<FxHashMap<String, Option<FieldRules<'a>>>>,
}

impl<'a> Kind<'a> {
    pub fn new(plan: &'a Plan<'a>, names: &'a Both<String>) -> Self {
        let category = match names[LEFT].as_str() {
            kinds::RANDOM => Category::Draw,
            kinds::OUTPUT => Category::Text,
            kinds::FRAME => Category::Frame,
            _ => Category::Event,
        };
        let rules = &plan.options.rules;
        let keeps_equals = rules.map.is_empty() && rules.rename.is_empty();
        Self { plan, names, category, keeps_equals, rules: RefCell::default() }
    }

    /// Whether a field, or `step`, is compared.
    pub fn compares(&self, field: &str) -> bool {
        self.with_rules(field, |rules| rules.is_some())
    }

    /// Counts the rules that name the fields of an event, even if no event ever differs.
    pub fn meet(&self, seen: &Seen) -> Result<()> {
        seen.fields()?.iter().for_each(|(name, _)| self.with_rules(name, |_| ()));
        Ok(())
    }

    fn with_rules<T>(
        &self,
        field: &str,
        use_rules: impl FnOnce(Option<&FieldRules<'a>>) -> T,
    ) -> T {
        if let Some(rules) = self.rules.borrow().get(field) {
            return use_rules(rules.as_ref());
        }
        let name = format!("{}.{field}", self.names[LEFT]);
        let is_compared = match self.category {
            Category::Text => [VALUE, "step"].contains(&field),
            Category::Frame => !FRAME_FIELDS.contains(&field),
            _ => true,
        };
        let is_named = self.plan.filter.admits(&[&self.names[LEFT], &self.names[RIGHT]])
            && self.plan.filter.ignoring(&[&name]).next().is_none();
        let rules = (is_compared && (is_named || self.plan.takes(&[&name]))).then(|| {
            let renamed = self.plan.renamed(&name).and_then(|(rule, other)| {
                let other = other.strip_prefix(&self.names[RIGHT])?.strip_prefix('.')?.to_owned();
                self.plan.matches.add(rule, 1);
                Some(other)
            });
            let leniency = Leniency::of(&self.plan.options.rules, &[&name]);
            FieldRules { right_name: renamed.unwrap_or_else(|| field.to_owned()), leniency }
        });
        use_rules(self.rules.borrow_mut().entry(field.to_owned()).or_insert(rules).as_ref())
    }

    pub fn compare(
        &self,
        [left, right]: Both<&Seen>,
        scrutiny: Scrutiny,
    ) -> Result<Option<Mismatch>> {
        if !self.keeps_equals || left.event.fields_json != right.event.fields_json {
            let mut paired = 0;
            for (name, value) in left.fields()? {
                if scrutiny == Scrutiny::Shape && name == VALUE {
                    continue;
                }
                let differing = self.with_rules(name, |rules| {
                    let Some(rules) = rules else { return Ok(None) };
                    let other = right.field(&rules.right_name)?;
                    paired += usize::from(other.is_some());
                    if other.is_none() && scrutiny == Scrutiny::Final {
                        self.note_lone(LEFT, name);
                    }
                    let is_unlike =
                        |other: &&Value| !self.are_alike(name, [value, other], rules, scrutiny);
                    Ok::<_, tracedb_model::Error>(other.filter(is_unlike))
                })?;
                if let Some(other) = differing {
                    return Ok(Some(Mismatch::Field(name.clone(), [value.clone(), other.clone()])));
                }
            }
            if scrutiny == Scrutiny::Final && paired < right.fields()?.len() {
                self.note_lone_on_the_right([left, right])?;
            }
        }
        let payloads = [&left.event.payload, &right.event.payload];
        match self.category {
            _ if payloads[LEFT] == payloads[RIGHT] => Ok(None),
            Category::Text => Ok(None),
            _ if payloads.iter().any(|payload| payload.is_empty())
                && !self.plan.is_one_family() =>
            {
                Ok(None)
            }
            Category::Frame if payloads.iter().all(|payload| !payload.is_empty()) => {
                let frames = try_both(|side| Frame::from_bytes(payloads[side]))?;
                let counts = (scrutiny == Scrutiny::Final).then_some(&self.plan.matches);
                let pixels = compare_frames(frames.each_ref(), self.plan.options, counts);
                Ok((!pixels.is_equal()).then(|| Mismatch::Pixels(Box::new(pixels))))
            }
            _ => Ok(self.compares("payload").then_some(Mismatch::Payload)),
        }
    }

    fn note_lone_on_the_right(&self, [left, right]: Both<&Seen>) -> Result<()> {
        for (name, _) in right.fields()? {
            let is_its_partner = |(own, _): &(String, Value)| {
                self.with_rules(own, |rules| rules.map_or(own, |rules| &rules.right_name) == name)
            };
            if !left.fields()?.iter().any(is_its_partner) && self.compares(name) {
                self.note_lone(RIGHT, name);
            }
        }
        Ok(())
    }

    fn note_lone(&self, side: usize, field: &str) {
        let mut known = self.plan.only_fields.borrow_mut();
        if known[side].len() < LONE_FIELDS_MAX {
            known[side].insert(format!("{}.{field}", self.names[side]));
        }
        if self.category == Category::Draw && field == VALUE {
            self.plan.lacks_draw_values.set(true);
        }
    }

    fn are_alike(
        &self,
        field: &str,
        values: Both<&Value>,
        rules: &FieldRules,
        scrutiny: Scrutiny,
    ) -> bool {
        match rules.leniency.compare(values[LEFT], values[RIGHT]) {
            Likeness::Equal => true,
            Likeness::ExcusedBy(rule) => {
                self.plan.matches.add(rule, u64::from(scrutiny == Scrutiny::Final));
                true
            }
            Likeness::Different => {
                let is_mapped =
                    rules.leniency.canonical(values[LEFT].clone(), true) != *values[LEFT];
                field == CALLER && !is_mapped && self.are_one_routine(values)
            }
        }
    }

    /// A machine gives a routine's address, and a remake a name.
    fn are_one_routine(&self, callers: Both<&Value>) -> bool {
        let names = SIDES.map(|side| self.routine_name(side, callers[side]));
        if let [Some(left), Some(right)] = names {
            let letters =
                |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
            let is_one_address = callers.iter().all(|caller| caller.as_int().is_some());
            return letters(left) == letters(right)
                && (self.category == Category::Draw || !is_one_address);
        }
        let is_nameless =
            |&side: &usize| names[side].is_none() && matches!(callers[1 - side], Value::Text(_));
        let Some(side) = SIDES.into_iter().find(is_nameless) else { return false };
        let (run, kind) = (self.plan.name(side), &self.names[side]);
        self.plan.note(format!(
            "Callers of `{kind}` were not compared where {run} has an address that no symbol names; \
             `tracedb symbols` adds names."
        ));
        true
    }

    fn routine_name<'b>(&'b self, side: usize, caller: &'b Value) -> Option<&'b str> {
        match caller {
            Value::Text(name) => Some(name),
            other => self.plan.symbols[side].routine_at(other.as_int()?.try_into().ok()?),
        }
    }

    fn show_field(&self, side: usize, name: &str, value: &Value) -> String {
        match (name, self.routine_name(side, value), value) {
            (CALLER, Some(routine), _) => brief(routine),
            (CALLER, None, Value::Int(address)) => format!("{address:#x}"),
            _ => show(value),
        }
    }

    fn caller(&self, side: usize, seen: &Seen) -> Result<Option<String>> {
        Ok(seen.field(CALLER)?.map(|caller| self.show_field(side, CALLER, caller)))
    }

    /// An event in a few words, in brackets after a space.
    fn show_event(&self, side: usize, seen: &Seen, apart_from: &str) -> Result<String> {
        let fields = seen.fields()?.iter().filter(|(name, _)| name != CALLER && name != apart_from);
        let fields: Vec<_> = fields
            .map(|(name, value)| format!("{name} {}", self.show_field(side, name, value)))
            .collect();
        Ok(match (&fields[..], &seen.event.payload[..]) {
            ([], []) => String::new(),
            ([], payload) => format!(" ({})", show(&spell(payload).into())),
            _ => format!(" ({})", brief(&fields.join(", "))),
        })
    }

    fn bare(&self, seen: &Seen) -> Result<Value> {
        Ok(match (self.category, seen.field(VALUE)?) {
            (Category::Text | Category::Draw, Some(value)) => value.clone(),
            (Category::Frame, _) => (seen.index + 1).into(),
            _ if seen.event.fields_json.is_empty() => spell(&seen.event.payload).into(),
            _ => seen.event.fields_json.as_str().into(),
        })
    }

    /// An event that only one side has.
    pub fn describe_extra(&self, side: usize, seen: &Seen) -> Result<Difference> {
        let mut values = Both::default();
        values[side] = self.bare(seen)?;
        let (run, kind, event) =
            (self.plan.name(side), &self.names[LEFT], self.show_event(side, seen, "")?);
        let place =
            self.caller(side, seen)?.map(|caller| format!(" in {caller}")).unwrap_or_default();
        let summary = match self.category {
            Category::Draw => format!("{run} drew once more{place}{event}"),
            _ => format!("only {run} has {kind} {}{place}{event}", seen.index + 1),
        };
        let cause = format!("only {}{place}", ["left", "right"][side]);
        Ok(Difference::new(self.category, kind, values).because(&cause).saying(summary))
    }

    /// Two events that are equal but for their steps.
    pub fn describe_timing(&self, both: Both<&Seen>) -> Result<Difference> {
        let ([left, right], kind) = (both.map(|seen| seen.event.step), &self.names[LEFT]);
        let (number, event) = (both[LEFT].index + 1, self.show_event(LEFT, both[LEFT], "")?);
        let runs = SIDES.map(|side| self.plan.name(side));
        Ok(Difference::new(self.category, &format!("{kind}.step"), [left.into(), right.into()])
            .saying(format!(
                "{kind} {number}{event}: at step {left} in {}, at step {right} in {}",
                runs[LEFT], runs[RIGHT]
            )))
    }

    pub fn describe(&self, both: Both<&Seen>, mismatch: Mismatch) -> Result<Difference> {
        let (kind, number) = (&self.names[LEFT], both[LEFT].index + 1);
        let in_each = |[left, right]: Both<String>| {
            format!("{left} in {}, {right} in {}", self.plan.name(LEFT), self.plan.name(RIGHT))
        };
        Ok(match mismatch {
            Mismatch::Field(_, values) if self.category == Category::Text => {
                let summary = format!("{kind} {number}: {}", in_each(values.each_ref().map(show)));
                Difference::new(self.category, kind, values).saying(summary)
            }
            Mismatch::Field(field, values) => {
                let shown = SIDES.map(|side| self.show_field(side, &field, &values[side]));
                let difference = Difference::new(self.category, &format!("{kind}.{field}"), values);
                let caller = self.caller(LEFT, both[LEFT])?.filter(|_| field != CALLER);
                let place = caller.map(|caller| format!(" in {caller}")).unwrap_or_default();
                let difference = match field.as_str() {
                    CALLER => difference.because(&shown.join(" or ")),
                    _ if field == VALUE || place.is_empty() => difference,
                    _ => difference.because(place.trim_start()),
                };
                let event = self.show_event(LEFT, both[LEFT], &field)?;
                difference
                    .saying(format!("{kind} {number}{place}{event}: {field} {}", in_each(shown)))
            }
            Mismatch::Payload => {
                let values = both.map(|seen| Value::from(spell(&seen.event.payload)));
                let summary = format!("{kind} {number}: {}", in_each(values.each_ref().map(show)));
                Difference::new(self.category, kind, values).saying(summary)
            }
            Mismatch::Pixels(pixels) => {
                let [left_index, right_index] = both.map(|seen| seen.index);
                let numbers = both.map(|seen| Value::from(seen.index + 1));
                let summary = format!("{kind} {number}: {pixels}");
                let FrameDiff { count, regions, .. } = *pixels;
                let frames = Some(FramePair { left_index, right_index, pixels: count, regions });
                Difference {
                    frames,
                    ..Difference::new(self.category, kind, numbers).saying(summary)
                }
            }
        })
    }
}
