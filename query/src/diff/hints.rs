//! Sees where a first difference is only noise, and gives the rule that sets it aside.

use schemars::JsonSchema;
use serde::Serialize;
use tracedb_model::{Result, Value, with_commas};

use super::alignment::states::Scan;
use super::pairing::Pairing;
use super::{Both, LEFT, RIGHT, SIDES};

/// So many values of a signal are looked at.
const VALUES_MAX: usize = 64;
/// Fewer values that fit a pattern may do so by chance.
const VALUES_MIN: usize = 3;
/// A register of flags may not change for long, so for one bit of it this many moments will do.
const MOMENTS_MIN: u64 = 8;

/// A way to get past a difference that looks like a convention, and not like a bug.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Hint {
    /// The signal.
    pub what: String,
    /// What was seen, in a sentence.
    pub text: String,
    /// A table for a rules file, in TOML.
    pub rule: String,
}

/// The values that a pair takes while it differs without a break, from its first difference on.
struct Streak {
    values: Vec<Both<i128>>,
    first_place: u64,
    moments: u64,
}

impl Streak {
    fn of(scan: &Scan, pair: usize) -> Result<Self> {
        let mut streak = Self { values: Vec::new(), first_place: 0, moments: 0 };
        let own = scan.disagreements.iter().filter(|it| it.pair as usize == pair);
        for disagreement in own.take(VALUES_MAX) {
            if streak.values.is_empty() {
                streak.first_place = disagreement.place;
            }
            let [Value::Int(left), Value::Int(right)] = scan.values(disagreement)? else { break };
            if disagreement.place != streak.first_place + streak.moments {
                break;
            }
            streak.values.push([left, right]);
            streak.moments = disagreement.end - streak.first_place;
        }
        Ok(streak)
    }

    /// What `relation` gives for the first values, if it does for enough of them. The real bug may
    /// spoil later ones.
    fn constant(&self, fewest: usize, relation: impl Fn(Both<i128>) -> i128) -> Option<i128> {
        let first = relation(*self.values.first()?);
        let count = self.values.iter().take_while(|&&values| relation(values) == first).count();
        (count >= VALUES_MIN || count >= fewest && count == self.values.len()).then_some(first)
    }
}

/// A hint for a pair whose first difference is in `scan`.
pub fn for_pair(pairing: &Pairing, scan: &Scan, index: usize) -> Result<Option<Hint>> {
    let pair = &pairing.pairs()[index];
    // Only the first rule of a kind holds for a name, so one more would do nothing.
    if pair.leniency().has_rules() {
        return Ok(None);
    }
    let streak = Streak::of(scan, index)?;
    let name = pair.name();
    let what = toml::Value::from(name);
    let hint = |text: String, rule: String| Ok(Some(Hint { what: name.to_owned(), text, rule }));

    let digits = SIDES.map(|side| pairing.rosters[side].hex_digits(pair.ids[side]));
    let width = u32::from(digits[LEFT].max(digits[RIGHT])) * 4;
    let fewest = if width > 0 && streak.moments >= MOMENTS_MIN { 1 } else { VALUES_MIN };
    let differing = streak.constant(fewest, |[left, right]| left ^ right);
    let offset = streak.constant(VALUES_MIN, |[left, right]| right - left);
    if let Some(bit) = differing.and_then(|bits| u64::try_from(bits).ok())
        && bit.is_power_of_two()
        && offset.is_none_or(|offset| offset.unsigned_abs() == u128::from(bit))
    {
        let all =
            if (bit.ilog2() + 1..u64::BITS).contains(&width) { (1 << width) - 1 } else { u64::MAX };
        let kept = all & !bit;
        // TOML has no integer above 2^63 - 1.
        let bits = if i64::try_from(kept).is_ok() {
            format!("{kept:#X}")
        } else {
            format!("\"{kept:#X}\"")
        };
        let text =
            format!("{name} differs only in bit {} ({bit:#X}), and keeps doing so.", bit.ilog2());
        return hint(text, format!("[[mask]]\nwhat = {what}\nbits = {bits}\n"));
    }
    // An offset that sets in later is a count that went wrong once.
    if let Some(offset) = offset.and_then(|offset| i64::try_from(offset).ok())
        && streak.first_place == 0
    {
        let how = if offset < 0 { "less" } else { "more" };
        let text = format!(
            "{name} has a constant offset: from the start it is {} {how} in {} than in {}.",
            with_commas(offset.unsigned_abs()),
            pairing.name(RIGHT),
            pairing.name(LEFT)
        );
        return hint(text, format!("[[map]]\nwhat = {what}\nadd = {offset}\n"));
    }
    Ok(None)
}
