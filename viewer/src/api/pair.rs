//! Two runs: their verdict, and what differs at one moment.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use tracedb_model::Result;
use tracedb_query::diff::{Category, Difference, Group, Options, Piece, for_each_difference};
use tracedb_query::{Axis, Subject};

use super::{Parameters, or_error};
use crate::Viewer;
use crate::comparison::Comparison;
use crate::picture::overlay;
use crate::wording::{grounds, headline, shown};

/// Single differences that are kept. Beyond them, only the groups' ranges are known.
const LISTED_MAX: usize = 20_000;
const LISTED_BYTES_MAX: usize = 8 << 20;
const AT_ONE_UNIT_MAX: usize = 40;
const GROUPS_MAX: usize = 300;
const PLOTS_MAX: usize = 4;
/// The `what` of units that one run has too many. Its values count each run's units there.
const EXTRA: &str = "extra";

pub struct Pair {
    comparison: Comparison,
    /// Each difference's unit, and its JSON text.
    listed: Vec<(u64, String)>,
    text_turns: [BTreeSet<u64>; 2],
    /// From each unit of the left on, how far ahead the right is.
    offsets: Vec<(u64, i64)>,
}

impl Pair {
    fn new(comparison: Comparison) -> Result<Self> {
        let [left, right] = comparison.starts();
        let offsets = vec![(left, right.wrapping_sub(left) as i64)];
        let (mut differences, verdict) = (Vec::new(), &comparison.verdict);
        if comparison.options.all && !verdict.equal {
            let total: u64 = verdict.groups.iter().map(|group| group.count).sum();
            let (most, mut bytes) = (LISTED_MAX.min(total as usize), 0);
            let [left, right] = &comparison.runs;
            for_each_difference(left, right, &comparison.options, |difference| {
                bytes += difference.left.to_string().len() + difference.right.to_string().len();
                differences.push(difference);
                let is_full = differences.len() >= most || bytes > LISTED_BYTES_MAX;
                if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        } else {
            differences.extend(verdict.first.iter().chain(&verdict.also).cloned());
        }
        let mut pair =
            Self { comparison, listed: Vec::new(), text_turns: Default::default(), offsets };
        differences.iter().try_for_each(|difference| pair.list(difference))?;
        Ok(pair)
    }

    fn list(&mut self, difference: &Difference) -> Result<()> {
        let unit = self.comparison.unit_of(difference)?;
        self.listed.push((unit, self.json(difference)?.to_string()));
        match (difference.category, difference.left.as_int().zip(difference.right.as_int())) {
            (Category::Text | Category::Input, _) => {
                self.text_turns[0].insert(difference.turn);
                self.text_turns[1].insert(difference.right_turn);
            }
            (Category::Missing, Some((left, right))) if difference.what == EXTRA => {
                self.offsets.push((unit + left as u64, self.offset() + (right - left) as i64));
            }
            // Rules that drop steps shift the runs too, which only the differences tell.
            (Category::Signal, _) if self.comparison.axis == Axis::Step => {
                let offset = difference.right_step.wrapping_sub(unit) as i64;
                self.offsets.extend((offset != self.offset()).then_some((unit, offset)));
            }
            _ => {}
        }
        Ok(())
    }

    fn offset(&self) -> i64 {
        self.offsets.last().map_or(0, |(_, offset)| *offset)
    }

    fn json(&self, difference: &Difference) -> Result<Json> {
        let piece = |piece: &Piece| match piece {
            Piece::Both(text) => json!({ "side": "both", "text": shown(text) }),
            Piece::Left(text) => json!({ "side": "left", "text": shown(text) }),
            Piece::Right(text) => json!({ "side": "right", "text": shown(text) }),
        };
        Ok(json!({
            "unit": self.comparison.unit_of(difference)?,
            "steps": [difference.left_step, difference.right_step],
            "category": difference.category,
            "what": difference.what,
            "summary": shown(&difference.summary),
            "input": difference.input.as_deref().map(shown),
            "words": difference.words.as_ref().map(|words| words.iter().map(piece).collect::<Json>()),
        }))
    }

    fn group(&self, group: &Group) -> Result<Json> {
        Ok(json!({
            "first": self.json(&group.first)?,
            "count": group.count,
            "ranges": self.comparison.ranges(&group.extent)?,
            "after_parting": group.after_parting,
        }))
    }

    /// The units at which a difference is known to start.
    fn marks(&self) -> Result<BTreeSet<u64>> {
        let mut marks: BTreeSet<u64> = self.listed.iter().map(|(unit, _)| *unit).collect();
        for group in self.comparison.verdict.groups.iter().take(GROUPS_MAX) {
            marks.insert(self.comparison.unit_of(&group.first)?);
            marks.extend(self.comparison.ranges(&group.extent)?.iter().map(|[first, _]| first));
        }
        Ok(marks)
    }
}

fn question(asked: &Parameters) -> String {
    format!("{:?}", ["align", "all", "suite"].map(|name| asked.get(name)))
}

impl Viewer {
    fn pair(&self, asked: &Parameters) -> Result<Arc<Pair>> {
        let runs =
            [self.store.run(asked.require("left")?)?, self.store.run(asked.require("right")?)?];
        let (align, all) = (asked.parsed("align")?, asked.parsed("all")?.unwrap_or(true));
        self.pairs.get(&runs, &question(asked), || {
            let mut options = self.options.clone();
            if let Some(suite) = asked.get("suite") {
                options.rules = self.suite(suite)?.diff_rules().clone();
            }
            let options = Options { align: align.or(options.align), all, ..options };
            Pair::new(Comparison::new(runs.clone(), options)?)
        })
    }

    pub(super) fn diff(&self, asked: &Parameters) -> Result<Json> {
        if asked.get("suite").is_some() {
            // The suite may have been verified again, under other rules.
            self.pairs.forget(&question(asked));
        }
        let pair = self.pair(asked)?;
        let (comparison, verdict) = (&pair.comparison, &pair.comparison.verdict);
        let groups = verdict.groups.iter().take(GROUPS_MAX).map(|group| pair.group(group));
        Ok(json!({
            "equal": verdict.equal,
            "headline": headline(verdict),
            "align": verdict.align,
            "is_whole": comparison.options.all,
            "first": verdict.first.as_ref().map(|first| pair.json(first)).transpose()?,
            "groups": groups.collect::<Result<Json>>()?,
            "groups_left_out": verdict.groups.len().saturating_sub(GROUPS_MAX),
            "difference_count": verdict.groups.iter().map(|group| group.count).sum::<u64>(),
            "apart": verdict.apart.as_ref().map_or(Ok(Vec::new()), |apart| comparison.ranges(apart))?,
            "marks": pair.marks()?,
            "text_turns": pair.text_turns,
            "offsets": pair.offsets,
            "grounds": grounds(verdict),
            "suggested": self.plots_for(comparison)?,
        }))
    }

    /// The signals that differ first, then those of the left's own choice that both runs have.
    fn plots_for(&self, comparison: &Comparison) -> Result<Vec<String>> {
        let ([left, right], mut plots) = (&comparison.runs, Vec::<(String, String)>::new());
        let listing = self.listing(left)?;
        let is_shared =
            |name: &&str| Subject::find(right, name).is_ok_and(|it| it.stored.is_some());
        let usual = listing.suggested.iter().map(String::as_str).filter(is_shared);
        for name in comparison.first_signals().into_iter().chain(usual) {
            let Subject { stored, expression } = Subject::find(left, name)?;
            if stored.is_some() && plots.iter().all(|(_, other)| *other != expression) {
                plots.push((name.to_owned(), expression));
            }
            if plots.len() == PLOTS_MAX {
                break;
            }
        }
        Ok(plots.into_iter().map(|(name, _)| name).collect())
    }

    /// The differences at a unit, and with two positions their frames.
    pub(super) fn differences(&self, asked: &Parameters) -> Result<Json> {
        let (pair, unit) = (self.pair(asked)?, asked.parsed("unit")?.unwrap_or(0));
        let mut here = pair.listed.iter().filter(|(at, _)| *at == unit);
        let read =
            |(_, json): &(u64, String)| serde_json::from_str::<Json>(json).unwrap_or_default();
        let differences: Json = here.by_ref().take(AT_ONE_UNIT_MAX).map(read).collect();
        let frames = asked.get("at").map(|_| or_error(self.frames(&pair.comparison, asked)));
        Ok(json!({ "differences": differences, "left_out": here.count(), "frames": frames }))
    }

    fn frames(&self, comparison: &Comparison, asked: &Parameters) -> Result<Json> {
        let frame =
            |side: usize, at| self.query.frame(&comparison.runs[side], &asked.position(at)?);
        let frames = [frame(0, "at")?, frame(1, "right_at")?];
        let (difference, pictures) = overlay(&frames, &comparison.options)?;
        Ok(
            json!({ "text": difference.to_string(), "count": difference.count, "pictures": pictures }),
        )
    }
}
