//! Decides which `accept` rule covers a difference.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use tracedb_model::{Result, Value};

use super::describer::Describer;
use super::writes::ONLY_ITS_BYTES;
use super::{Body, Found};
use crate::diff::leniency::is_same;
use crate::diff::pairing::memory::name_of;
use crate::diff::pairing::signals::bits_of;
use crate::diff::pairing::{Pairing, TEXT};
use crate::diff::rules::{Accept, RuleId, RuleKind};
use crate::diff::tally::Tally;
use crate::diff::words::{join, words};
use crate::diff::{Category, Difference, SIDES};

#[derive(Default)]
pub struct Acceptance {
    /// The rule that accepted each pair's last difference.
    by_pair: Vec<Option<usize>>,
}

impl Acceptance {
    pub fn rule_for(
        &mut self,
        found: &Found,
        describer: &mut Describer,
        tally: &Tally,
    ) -> Result<Option<usize>> {
        let pairing = describer.pairing;
        let rules = &pairing.options.rules;
        let bits = match found.body {
            Body::Signal { pair, .. } => bits_of(pairing, &pairing.pairs()[pair]),
            Body::Other(_) => None,
        };
        // The values of a whole register say nothing of those of its halves.
        let misses_part = |rule: &Accept| {
            let (Some(what), Some((whole, part, _))) = (&rule.what, bits) else { return false };
            let has_values = rule.left.is_some() || rule.right.is_some();
            let misses = has_values && what.is_for_whole(whole, part);
            if misses {
                tally.note(format!(
                    "`{whole}` is compared in parts, so an `accept` with its values covers none; give one for `{part}`."
                ));
            }
            misses
        };
        let find = |moments: &[&Difference], names: &[&str]| {
            let accepts = |rule: &Accept| {
                moments.iter().all(|it| rule.accepts(it, rules.is_mirrored))
                    && rule.names(pairing, tally, moments[0], names)
            };
            rules.accept.iter().position(|rule| !misses_part(rule) && accepts(rule))
        };
        // A rule for one turn or step does not cover a difference that outlasts it.
        let minds_the_end = !pairing.is_first_edition()
            && rules.accept.iter().any(|rule| rule.turn.is_some() || rule.step.is_some());
        let rule = match found.body {
            Body::Signal { pair, .. } if !found.is_new && !minds_the_end => {
                return Ok(self.by_pair[pair]);
            }
            Body::Signal { pair, ref values } => {
                let first = describer.bare(found)?;
                let mut last = None;
                if minds_the_end {
                    let body = Body::Signal { pair, values: values.clone() };
                    last = Some(describer.bare(&Found::of(found.last, body))?);
                }
                let moments = [&first, last.as_ref().unwrap_or(&first)];
                let names = pairing.pairs()[pair].names;
                self.by_pair.resize(pairing.pairs().len(), None);
                self.by_pair[pair] = pairing.with_names(names, |names| find(&moments, names));
                if !found.is_new {
                    return Ok(self.by_pair[pair]);
                }
                self.by_pair[pair]
            }
            Body::Other(ref difference) => {
                let is_incomplete = pairing.runs.iter().any(|run| run.info().outcome.is_none());
                let alias = match difference.category {
                    Category::Ending if is_incomplete => return Ok(None),
                    Category::Text => TEXT,
                    Category::Memory => difference.twin_of.as_ref().unwrap_or(&difference.what),
                    _ => difference.right_what.as_ref().unwrap_or(&difference.what),
                };
                find(&[difference], &[&difference.what, alias])
            }
        };
        if let Some(rule) = rule {
            tally.add(RuleId(RuleKind::Accept, rule), 1);
        }
        Ok(rule)
    }
}

impl Accept {
    /// Whether its `what`, if it has one, names all of a difference that goes by `names`.
    fn names(
        &self,
        pairing: &Pairing,
        tally: &Tally,
        difference: &Difference,
        names: &[&str],
    ) -> bool {
        let Some(what) = &self.what else { return true };
        let is_named = match difference.category {
            Category::Signal => what.covers_any(names),
            // A key says what sort of thing is meant.
            _ if self.key.is_some() && what.covers_any(names) => true,
            Category::File => pairing.file_filter.covers(what, names),
            Category::Memory => {
                let is_symbol = difference.twin_of.as_ref().is_some_and(|it| what.covers(it));
                is_symbol || pairing.filter.covers(what, &[&difference.what])
            }
            _ => pairing.filter.covers(what, names),
        };
        // Two values say what all the bytes of a write may be.
        if difference.bytes.is_empty() || self.left.is_some() && self.right.is_some() {
            return is_named;
        }
        let names_byte = |address: &u64| pairing.filter.covers(what, &[&name_of(*address)]);
        let names_all = difference.bytes.iter().all(names_byte);
        if is_named && !names_all {
            tally.note(ONLY_ITS_BYTES.to_owned());
        }
        names_all
    }

    /// In mirrored rules, a turn, a step or a name was written for what is now the right.
    fn accepts(&self, difference: &Difference, is_mirrored: bool) -> bool {
        let wanted = [&self.left, &self.right];
        let values = [&difference.left, &difference.right];
        let fits = |side: usize| match (wanted[side], values[side], &difference.passage) {
            (None, ..) => true,
            (Some(wanted), Value::Text(reply), Some(passage)) => {
                lies_within(&wanted.to_string(), reply, passage.ranges[side].clone())
            }
            (Some(wanted), value, _) => {
                is_same(wanted, value) || wanted.to_string() == value.to_string()
            }
        };
        let has_key = |key: &String| match &difference.right_what {
            Some(name) if is_mirrored => *key == difference.key.replacen(&difference.what, name, 1),
            _ => difference.has_key(key),
        };
        let turn = if is_mirrored { difference.right_turn } else { difference.turn };
        let step = if is_mirrored { difference.right_step } else { difference.left_step };
        self.key.as_ref().is_none_or(has_key)
            && self.turn.is_none_or(|wanted| wanted == turn)
            && self.step.is_none_or(|wanted| wanted == step)
            && SIDES.map(fits) == [true; 2]
    }
}

/// Whether a passage of a reply lies within some occurrence of `phrase` there.
fn lies_within(phrase: &str, reply: &str, passage: Range<usize>) -> bool {
    let phrase = join(&words(phrase.as_bytes(), false).collect::<Vec<_>>(), false);
    // An empty passage lies before the space that follows the word ahead of it.
    let slack = usize::from(passage.is_empty());
    let starts = passage.end.saturating_sub(phrase.len())..=passage.start + slack;
    starts.into_iter().any(|start| reply.get(start..).is_some_and(|rest| rest.starts_with(&phrase)))
}

/// The key that a difference has when the runs change sides.
pub fn mirror_key(key: &str) -> String {
    static FORMS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
        let quoted = r#""(?:[^"\\]|\\.)*""#;
        let forms = [
            (format!("({quoted}) for ({quoted})"), "$2 for $1"),
            (r#"^([^"]*\b(?:only|of|on the)) left\b"#.to_owned(), "$1 right"),
            (r#"^([^"]*\b(?:only|of|on the)) right\b"#.to_owned(), "$1 left"),
            (r"^(\S+) (.+) or (.+)$".to_owned(), "$1 $3 or $2"),
        ];
        forms.map(|(form, mirrored)| (Regex::new(&form).expect("the pattern is valid"), mirrored))
    });
    match FORMS.iter().find(|(form, _)| form.is_match(key)) {
        Some((form, mirrored)) => form.replace(key, *mirrored).into_owned(),
        None => key.to_owned(),
    }
}
