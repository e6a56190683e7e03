//! Compares two events of one kind, field by field.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracedb_model::{Frame, Result, Value, kinds};

use super::seen::Seen;
use super::{Halt, Totals};
use crate::diff::frames::{FrameDiff, compare_frames};
use crate::diff::ledger::{Item, Why};
use crate::diff::leniency::{Leniency, Likeness};
use crate::diff::pairing::Pairing;
use crate::diff::pairing::fields::PAYLOAD;
use crate::diff::tally::Tally;
use crate::diff::{Both, Category, LEFT, RIGHT, SIDES, try_both};

pub const CALLER: &str = "caller";
pub const VALUE: &str = "value";
/// The field of a tick that holds its input.
pub const KEYS: &str = "keys";
/// Globs name an event's step as if it were a field.
pub const STEP: &str = "step";
/// The pixels say all that these do.
const FRAME_FIELDS: [&str; 3] = ["width", "height", "png"];
const LONE_FIELDS_LISTED_MAX: usize = 1000;

/// How closely two events are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scrutiny {
    /// For the verdict, so the rules that match are counted.
    Final,
    Trial,
    /// A trial without the field `value`: one draw too many changes every later value.
    Shape,
}

/// A thing in which two events differ.
pub enum Mismatch {
    /// By the left's name. A value is unknown where its event lacks the field.
    Field(String, Both<Value>),
    Payload,
    Pixels(Box<FrameDiff>),
}

struct FieldRules<'a> {
    right_name: String,
    leniency: Leniency<'a>,
}

pub struct Kind<'a> {
    pub pairing: &'a Pairing<'a>,
    tally: &'a Tally,
    pub names: &'a Both<String>,
    pub category: Category,
    /// Whether two events with the same bytes are sure to be equal.
    pub keeps_equals: bool,
    /// Whether the first mismatch may be accepted, so that the others matter too.
    pub wants_all: bool,
    /// By the left's name. A field that is not compared has none.
    rules: RefCell<FxHashMap<String, Option<FieldRules<'a>>>>,
    /// By each side's name: the other's name for a field, if it can report it. This is asked only
    /// of a field that an event lacks.
    partners: Both<RefCell<FxHashMap<String, Option<String>>>>,
    /// The left's name for each field of the right that has a partner.
    left_names: OnceCell<FxHashMap<String, String>>,
    /// How often each field had no partner.
    lone: Both<RefCell<BTreeMap<String, u64>>>,
    /// How often only this side had a payload, and how often its caller had no name.
    lone_payloads: Both<Cell<u64>>,
    nameless_callers: Both<Cell<u64>>,
    /// How often two callers were taken for one routine, although they were not quite the same.
    loose_callers: Cell<u64>,
}

impl<'a> Kind<'a> {
    pub fn new(pairing: &'a Pairing<'a>, tally: &'a Tally, names: &'a Both<String>) -> Self {
        let category = match names[LEFT].as_str() {
            kinds::RANDOM => Category::Draw,
            kinds::OUTPUT => Category::Text,
            kinds::FRAME => Category::Frame,
            _ => Category::Event,
        };
        let rules = &pairing.options.rules;
        Self {
            pairing,
            tally,
            names,
            category,
            keeps_equals: rules.map.is_empty() && rules.rename.is_empty(),
            wants_all: !rules.accept.is_empty() && !pairing.is_first_edition(),
            rules: RefCell::default(),
            partners: Both::default(),
            left_names: OnceCell::new(),
            lone: Both::default(),
            lone_payloads: Both::default(),
            nameless_callers: Both::default(),
            loose_callers: Cell::default(),
        }
    }

    /// Whether its events are the ticks of a game, which say nothing of it but their input.
    pub fn is_game_tick(&self) -> bool {
        self.names[LEFT] == kinds::TICK && self.pairing.is_by_game_tick()
    }

    pub fn is_input(&self, field: &str) -> bool {
        field == KEYS && self.is_game_tick()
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
        let rules = self.rules_for(field);
        self.rules.borrow_mut().insert(field.to_owned(), rules);
        use_rules(self.rules.borrow()[field].as_ref())
    }

    fn rules_for(&self, field: &str) -> Option<FieldRules<'a>> {
        let pairing = self.pairing;
        let is_comparable = match self.category {
            Category::Text => [VALUE, STEP].contains(&field),
            Category::Frame if pairing.is_first_edition() => !FRAME_FIELDS.contains(&field),
            _ => true,
        };
        if self.is_input(field) && self.tally.add_each(pairing.filter.ignoring(&[kinds::INPUT])) {
            return None;
        }
        let name = format!("{}.{field}", self.names[LEFT]);
        let is_named = pairing.filter.admits(&[&self.names[LEFT], &self.names[RIGHT]])
            && pairing.filter.ignoring(&[&name]).next().is_none();
        if !is_comparable || !is_named && pairing.filter.why_not(&[&name], self.tally).is_some() {
            return None;
        }
        let mut right_name = field.to_owned();
        if let Some((rule, renamed)) = pairing.renamed_field(self.names, field) {
            self.tally.add(rule, 1);
            right_name = renamed;
        }
        let rules = &pairing.options.rules;
        // Mirrored rules were written for the names of what is now the right.
        let name =
            if rules.is_mirrored { format!("{}.{right_name}", self.names[RIGHT]) } else { name };
        Some(FieldRules { right_name, leniency: Leniency::of(rules, &pairing.filter, &[&name]) })
    }

    /// What differs: only the first thing, unless all are wanted for the verdict.
    pub fn compare(&self, both: Both<&Seen>, scrutiny: Scrutiny) -> Result<Vec<Mismatch>> {
        let most = if self.wants_all && scrutiny == Scrutiny::Final { usize::MAX } else { 1 };
        let mut mismatches = Vec::new();
        if !self.keeps_equals || both[LEFT].event.fields_json != both[RIGHT].event.fields_json {
            self.compare_fields(both, scrutiny, most, &mut mismatches)?;
        }
        if mismatches.len() < most {
            mismatches.extend(self.compare_payloads(both, scrutiny)?);
        }
        Ok(mismatches)
    }

    fn compare_fields(
        &self,
        [left, right]: Both<&Seen>,
        scrutiny: Scrutiny,
        most: usize,
        mismatches: &mut Vec<Mismatch>,
    ) -> Result<()> {
        let has_picture = self.category == Category::Frame
            && [left, right].iter().any(|seen| !seen.event.payload.is_empty());
        let is_left_out = |name: &str| {
            scrutiny == Scrutiny::Shape && name == VALUE
                || has_picture && FRAME_FIELDS.contains(&name)
        };
        let mut paired = 0;
        for (name, value) in left.fields()?.iter().filter(|(name, _)| !is_left_out(name)) {
            let differing = self.with_rules(name, |rules| -> Result<Option<Value>> {
                let Some(rules) = rules else { return Ok(None) };
                let mut other = right.field(&rules.right_name)?;
                paired += usize::from(other.is_some());
                if other.is_none() {
                    let Some(partner) = self.partner(LEFT, name, scrutiny)? else {
                        return Ok(None);
                    };
                    other = right.field(&partner)?;
                }
                let other = other.unwrap_or(&Value::Unknown);
                let is_alike = self.are_alike(name, [value, other], rules, scrutiny);
                Ok((!is_alike).then(|| other.clone()))
            })?;
            if let Some(other) = differing {
                mismatches.push(Mismatch::Field(name.clone(), [value.clone(), other]));
                if mismatches.len() == most {
                    return Ok(());
                }
            }
        }
        let may_have_more = if self.pairing.is_first_edition() {
            scrutiny == Scrutiny::Final && paired < right.fields()?.len()
        } else {
            // Rules may pair two of the left's fields with one of the right's.
            paired < right.fields()?.len() || !self.keeps_equals
        };
        if !may_have_more {
            return Ok(());
        }
        // Asking for a field's rules counts them as used, so the left's are asked only as needed.
        let mut unasked = left.fields()?.iter();
        let mut has_partner = vec![false; right.fields()?.len()];
        for (place, (name, value)) in right.fields()?.iter().enumerate() {
            if is_left_out(name) {
                continue;
            }
            while !has_partner[place]
                && let Some((own, _)) = unasked.next()
            {
                let partner = self.with_rules(own, |rules| {
                    right.place_of(rules.map_or(own, |rules| &rules.right_name))
                })?;
                if let Some(partner) = partner {
                    has_partner[partner] = true;
                }
            }
            if has_partner[place] || !self.compares_right(name)? {
                continue;
            }
            let Some(partner) = self.partner(RIGHT, name, scrutiny)? else { continue };
            if value.is_known() && left.field(&partner)?.is_none() && self.compares(&partner) {
                mismatches.push(Mismatch::Field(partner, [Value::Unknown, value.clone()]));
                if mismatches.len() == most {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Rules and flags name a field as the left does.
    fn compares_right(&self, field: &str) -> Result<bool> {
        if self.compares(field) {
            return Ok(true);
        }
        let partner = self.partner(RIGHT, field, Scrutiny::Trial)?;
        Ok(partner.is_some_and(|partner| self.compares(&partner)))
    }

    /// The other side's name for a field that its event lacks, if it can report that field at all.
    fn partner(&self, side: usize, field: &str, scrutiny: Scrutiny) -> Result<Option<String>> {
        let known = self.partners[side].borrow().get(field).cloned();
        let partner = match known {
            Some(partner) => partner,
            None => {
                let partner = self.find_partner(side, field)?;
                self.partners[side].borrow_mut().insert(field.to_owned(), partner.clone());
                partner
            }
        };
        if partner.is_none() && scrutiny == Scrutiny::Final {
            let mut lone = self.lone[side].borrow_mut();
            match lone.get_mut(field) {
                Some(count) => *count += 1,
                None => drop(lone.insert(field.to_owned(), 1)),
            }
        }
        Ok(partner)
    }

    fn find_partner(&self, side: usize, field: &str) -> Result<Option<String>> {
        let pairing = self.pairing;
        if pairing.is_first_edition() {
            Ok(None)
        } else if pairing.is_one_machine() && pairing.is_one_version() {
            Ok(Some(field.to_owned()))
        } else if side == LEFT {
            pairing.right_field(self.names, field)
        } else {
            Ok(self.left_names()?.get(field).cloned())
        }
    }

    fn left_names(&self) -> Result<&FxHashMap<String, String>> {
        if let Some(names) = self.left_names.get() {
            return Ok(names);
        }
        let mut names = FxHashMap::default();
        for [left, right] in self.pairing.field_pairs(self.names)? {
            names.entry(right).or_insert(left);
        }
        Ok(self.left_names.get_or_init(|| names))
    }

    fn compare_payloads(&self, both: Both<&Seen>, scrutiny: Scrutiny) -> Result<Option<Mismatch>> {
        let payloads = both.map(|seen| &seen.event.payload);
        if payloads[LEFT] == payloads[RIGHT] || self.category == Category::Text {
            return Ok(None);
        }
        let is_first_edition = self.pairing.is_first_edition();
        let Some(empty) = payloads.iter().position(|payload| payload.is_empty()) else {
            if self.category != Category::Frame {
                return Ok(self.compares(PAYLOAD).then_some(Mismatch::Payload));
            }
            let frames = try_both(|side| Frame::from_bytes(payloads[side]))?;
            let tally = (scrutiny == Scrutiny::Final).then_some(self.tally);
            let pixels = compare_frames(frames.each_ref(), self.pairing.options, tally);
            return Ok((!pixels.is_equal()).then(|| Mismatch::Pixels(Box::new(pixels))));
        };
        if self.pairing.is_one_family()
            || !is_first_edition && self.pairing.can_report_payload(empty, &self.names[empty])?
        {
            return Ok(self.compares(PAYLOAD).then_some(Mismatch::Payload));
        }
        if scrutiny == Scrutiny::Final {
            self.lone_payloads[1 - empty].update(|count| count + 1);
        }
        Ok(None)
    }

    /// How many frames met one that has no picture, so that no pixel was compared.
    pub fn unseen_pictures(&self) -> u64 {
        if self.pairing.is_first_edition() {
            0
        } else {
            self.lone_payloads.iter().map(Cell::get).sum()
        }
    }

    fn are_alike(
        &self,
        field: &str,
        values: Both<&Value>,
        rules: &FieldRules,
        scrutiny: Scrutiny,
    ) -> bool {
        match rules.leniency.compare(values, self.pairing.options.edition) {
            Likeness::Equal => true,
            Likeness::ExcusedBy(rule) => {
                self.tally.add(rule, u64::from(scrutiny == Scrutiny::Final));
                true
            }
            Likeness::Different if field != CALLER => false,
            Likeness::Different => {
                let side = rules.leniency.mapped_side();
                let is_mapped =
                    rules.leniency.canonical(values[side].clone(), side) != *values[side];
                !is_mapped && self.are_one_routine(values, scrutiny)
            }
        }
    }

    /// A machine gives a routine's address, and a remake a name.
    fn are_one_routine(&self, callers: Both<&Value>, scrutiny: Scrutiny) -> bool {
        let pairing = self.pairing;
        let names = SIDES.map(|side| self.routine_name(side, callers[side]));
        if let [Some(left), Some(right)] = names {
            // Between two texts, other marks may be all that tells two places apart.
            let are_texts = callers.iter().all(|caller| caller.as_int().is_none());
            let keeps_marks = are_texts && !pairing.is_first_edition();
            let is_dropped = |c: char| if keeps_marks { c == '_' } else { !c.is_alphanumeric() };
            let letters = |name: &str| name.to_lowercase().replace(is_dropped, "");
            let is_one_address = callers.iter().all(|caller| caller.as_int().is_some());
            let has_letters = !letters(left).is_empty() || pairing.is_first_edition();
            let are_one = has_letters
                && letters(left) == letters(right)
                && (self.category == Category::Draw || !is_one_address);
            if !are_one || pairing.is_first_edition() {
                return are_one;
            }
            // A mark beside a digit tells `step_1` from `step1`, and `at_1_2` from `at_12`.
            if marks_before_digits(left) != marks_before_digits(right) {
                return false;
            }
            if scrutiny == Scrutiny::Final && (left != right || is_one_address) {
                self.loose_callers.update(|count| count + 1);
            }
            return true;
        }
        let is_nameless = |&side: &usize| {
            let is_address = callers[side].as_int().is_some() || pairing.is_first_edition();
            is_address && names[side].is_none() && matches!(callers[1 - side], Value::Text(_))
        };
        let Some(side) = SIDES.into_iter().find(is_nameless) else { return false };
        if self.nameless_callers[side].get() == 0 {
            self.tally.note(format!(
                "Callers of `{}` were not compared where {} has an address that no symbol names; \
                 `tracedb symbols` adds names.",
                self.names[side],
                pairing.name(side)
            ));
        }
        self.nameless_callers[side].update(|count| count + u64::from(scrutiny == Scrutiny::Final));
        true
    }

    pub fn routine_name<'b>(&'b self, side: usize, caller: &'b Value) -> Option<&'b str> {
        match caller {
            Value::Text(name) => Some(name),
            other => {
                let address = other.as_int()?.try_into().ok()?;
                let symbols = self.pairing.symbols[side];
                if self.pairing.unit.is_tick() {
                    // A hook's caller is a return address, which lies inside its routine.
                    return symbols.routine_before(address).map(|(_, name)| name);
                }
                symbols.routine_at(address)
            }
        }
    }

    /// Accounts for the fields that were left out of events that were compared.
    pub fn sum_up(&self, halt: Halt, totals: &mut Totals) -> Result<()> {
        let pairing = self.pairing;
        for side in SIDES {
            let kind = &self.names[side];
            let mut leave_out = |field: &str, count, why| {
                totals.ledger.leave_out(side, Item::Detail, &format!("{kind}.{field}"), count, why);
            };
            for (field, &count) in self.lone[side].borrow().iter() {
                leave_out(field, count, pairing.why_lone(side));
                if totals.lone_fields[side].len() < LONE_FIELDS_LISTED_MAX {
                    totals.lone_fields[side].insert(format!("{kind}.{field}"));
                }
                totals.lacks_draw_values |= self.category == Category::Draw && field == VALUE;
            }
            leave_out(PAYLOAD, self.lone_payloads[side].get(), Why::NoPartner);
            // Both callers go uncompared, whichever of them has no name.
            leave_out(CALLER, self.nameless_callers[1 - side].get(), Why::NamelessCaller);
            leave_out(CALLER, self.loose_callers.get(), Why::Spelling);
            if self.is_input(KEYS) && pairing.filter.ignoring(&[kinds::INPUT]).next().is_some() {
                leave_out(KEYS, pairing.runs[side].events(kind).len(), Why::Ignored);
            }
            // Equal events are passed unread, so only a census finds all that the globs left out.
            if halt.stop.is_none() && pairing.filter.may_leave_out_field_of(self.names) {
                for (field, &count) in pairing.census(side, kind)?.iter() {
                    if let Some(why) = pairing.why_not_field(self.names, field) {
                        leave_out(field, count, why);
                    }
                }
                if let Some(why) = pairing.why_not_field(self.names, PAYLOAD)
                    && self.category != Category::Frame
                    && pairing.can_report_payload(side, kind)?
                {
                    leave_out(PAYLOAD, pairing.runs[side].events(kind).len(), why);
                }
            }
        }
        Ok(())
    }
}

/// For each digit of a name, whether a mark stands between it and an earlier letter or digit.
fn marks_before_digits(name: &str) -> Vec<bool> {
    let name: Vec<char> = name.chars().skip_while(|c| !c.is_alphanumeric()).collect();
    let before_digits = name.windows(2).filter(|pair| pair[1].is_ascii_digit());
    before_digits.map(|pair| !pair[0].is_alphanumeric()).collect()
}
