//! Puts a difference between events into words.

use tracedb_model::{Result, Value, kinds};

use super::fields::{CALLER, Kind, Mismatch, STEP, VALUE};
use super::seen::Seen;
use super::{brief, show, spell};
use crate::diff::frames::FrameDiff;
use crate::diff::{Both, Category, Difference, FramePair, LEFT, RIGHT, SIDES, SideName};

impl Kind<'_> {
    fn show_field(&self, side: usize, name: &str, value: &Value) -> String {
        match (name, self.routine_name(side, value), value) {
            (CALLER, Some(routine), _) => brief(routine),
            (CALLER, None, Value::Int(address)) => format!("{address:#x}"),
            _ => show(value),
        }
    }

    /// " in ROUTINE", if the event has a caller.
    fn place(&self, side: usize, seen: &Seen) -> Result<String> {
        let caller = seen.field(CALLER)?.map(|caller| self.show_field(side, CALLER, caller));
        Ok(caller.map(|caller| format!(" in {caller}")).unwrap_or_default())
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

    fn in_each(&self, [left, right]: Both<String>) -> String {
        format!("{left} in {}, {right} in {}", self.pairing.name(LEFT), self.pairing.name(RIGHT))
    }

    /// A difference in the events as a whole, or in one field.
    fn difference(&self, field: Option<&str>, values: Both<Value>) -> Difference {
        let mut names = self.names.clone();
        if let Some(field) = field {
            let renamed = self.pairing.renamed_field(self.names, field).map(|(_, name)| name);
            names[LEFT] += &format!(".{field}");
            names[RIGHT] += &format!(".{}", renamed.as_deref().unwrap_or(field));
        }
        let [left, right] = names;
        let right_what = (left != right && !self.pairing.is_first_edition()).then_some(right);
        Difference { right_what, ..Difference::new(self.category, &left, values) }
    }

    /// An event that only one side has.
    pub fn describe_extra(&self, side: usize, seen: &Seen) -> Result<Difference> {
        let mut values = Both::default();
        values[side] = self.bare(seen)?;
        let run = self.pairing.name(side);
        let event = self.show_event(side, seen, "")?;
        let place = self.place(side, seen)?;
        let summary = match self.category {
            Category::Draw => format!("{run} drew once more{place}{event}"),
            _ => format!("only {run} has {} {}{place}{event}", self.names[LEFT], seen.index + 1),
        };
        let cause = format!("only {}{place}", SideName::of(side));
        Ok(self.difference(None, values).because(&cause).saying(summary))
    }

    /// Two events that fall on different steps.
    pub fn describe_timing(&self, both: Both<&Seen>) -> Result<Difference> {
        let steps = both.map(|seen| seen.event.step);
        let event = self.show_event(LEFT, both[LEFT], "")?;
        let when = self.in_each(steps.map(|step| format!("at step {step}")));
        let summary = format!("{} {}{event}: {when}", self.names[LEFT], both[LEFT].index + 1);
        Ok(self.difference(Some(STEP), steps.map(Value::from)).saying(summary))
    }

    pub fn describe(&self, both: Both<&Seen>, mismatch: Mismatch) -> Result<Difference> {
        let title = format!("{} {}", self.names[LEFT], both[LEFT].index + 1);
        let of_values = |values: Both<Value>| {
            let summary = format!("{title}: {}", self.in_each(values.each_ref().map(show)));
            self.difference(None, values).saying(summary)
        };
        Ok(match mismatch {
            Mismatch::Field(_, values) if self.category == Category::Text => of_values(values),
            Mismatch::Field(field, values) if self.is_input(&field) => {
                let summary = format!("input: {}", self.in_each(values.each_ref().map(show)));
                Difference::new(Category::Input, kinds::INPUT, values).saying(summary)
            }
            Mismatch::Field(field, values) => {
                self.describe_field(&title, both[LEFT], &field, values)?
            }
            Mismatch::Payload
                if self.category == Category::Frame && !self.pairing.is_first_edition() =>
            {
                let has = |seen: &Seen| {
                    if seen.event.payload.is_empty() { "no picture" } else { "a picture" }
                };
                let summary =
                    format!("{title}: {}", self.in_each(both.map(|seen| has(seen).to_owned())));
                self.difference(None, both.map(|seen| has(seen).into())).saying(summary)
            }
            Mismatch::Payload => of_values(both.map(|seen| spell(&seen.event.payload).into())),
            Mismatch::Pixels(pixels) => {
                let [left_index, right_index] = both.map(|seen| seen.index);
                let numbers = both.map(|seen| Value::from(seen.index + 1));
                let summary = format!("{title}: {pixels}");
                let FrameDiff { count, regions, .. } = *pixels;
                let frames = Some(FramePair { left_index, right_index, pixels: count, regions });
                Difference { frames, ..self.difference(None, numbers).saying(summary) }
            }
        })
    }

    fn describe_field(
        &self,
        title: &str,
        left: &Seen,
        field: &str,
        values: Both<Value>,
    ) -> Result<Difference> {
        let shown = SIDES.map(|side| self.show_field(side, field, &values[side]));
        let place = if field == CALLER { String::new() } else { self.place(LEFT, left)? };
        let mut difference = self.difference(Some(field), values);
        if field == CALLER {
            difference = difference.because(&shown.join(" or "));
        } else if field != VALUE && !place.is_empty() {
            difference = difference.because(place.trim_start());
        }
        let event = self.show_event(LEFT, left, field)?;
        Ok(difference.saying(format!("{title}{place}{event}: {field} {}", self.in_each(shown))))
    }
}
