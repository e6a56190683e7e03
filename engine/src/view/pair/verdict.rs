//! What the page shows of a whole comparison.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::Result;
use tracedb_query::Subject;
use tracedb_query::diff::{Category, Verdict};

use super::study::ShownDifference;
use super::{Pair, Study};
use crate::view::survey::Survey;
use crate::view::wording::{grounds, headline};
use crate::{Control, Engine, Operation};

const GROUPS_MAX: usize = 300;
const PLOTS_MAX: usize = 4;

/// Compare two runs for the page.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Compare(pub Pair);

/// Its units are on the left's axis.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Comparison {
    pub equal: bool,
    pub headline: String,
    pub align: String,
    /// Whether it went on to the end.
    pub is_whole: bool,
    pub first: Option<ShownDifference>,
    pub groups: Vec<ShownGroup>,
    pub groups_left_out: usize,
    pub difference_count: u64,
    /// The first and the last unit of each stretch in which anything differs.
    pub apart: Vec<[u64; 2]>,
    /// The units at which a difference is known to start.
    pub marks: BTreeSet<u64>,
    /// Each run's turns whose input or reply differs.
    pub text_turns: [BTreeSet<u64>; 2],
    /// From each unit of the left on, how far ahead the right is.
    pub offsets: Vec<(u64, i64)>,
    /// What the verdict rests on, as terms and their lines.
    pub grounds: Vec<(String, String)>,
    /// What to plot until the user chooses.
    pub suggested: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ShownGroup {
    pub first: ShownDifference,
    pub count: u64,
    pub ranges: Vec<[u64; 2]>,
    pub after_parting: bool,
}

impl Operation for Compare {
    type Answer = Comparison;

    fn run(self, engine: &Engine, control: &Control) -> Result<Comparison> {
        let Self(pair) = self;
        if pair.suite.is_some() {
            // The suite may have been verified again, under other rules.
            pair.forget(engine);
        }
        let study = pair.study(engine, control)?;
        let verdict = &study.verdict;
        let mut marks: BTreeSet<u64> = study.listed.iter().map(|listed| listed.unit).collect();
        let mut groups = Vec::new();
        for group in verdict.groups.iter().take(GROUPS_MAX) {
            let first = study.shown(&group.first)?;
            let ranges = study.ranges(&group.extent)?;
            marks.insert(first.unit);
            marks.extend(ranges.iter().map(|[first, _]| first));
            let after_parting = group.after_parting;
            groups.push(ShownGroup { first, count: group.count, ranges, after_parting });
        }
        Ok(Comparison {
            equal: verdict.equal,
            headline: headline(verdict),
            align: verdict.align.to_string(),
            is_whole: study.options.all,
            first: verdict.first.as_ref().map(|first| study.shown(first)).transpose()?,
            groups,
            groups_left_out: verdict.groups.len().saturating_sub(GROUPS_MAX),
            difference_count: verdict.groups.iter().map(|group| group.count).sum(),
            apart: study.apart()?,
            marks,
            text_turns: study.text_turns.clone(),
            offsets: study.offsets.clone(),
            grounds: grounds(verdict),
            suggested: suggested(engine, &study)?,
        })
    }
}

/// The signals that differ first, then those of the left's own choice that both runs have.
fn suggested(engine: &Engine, study: &Study) -> Result<Vec<String>> {
    let [left, right] = &study.runs;
    let survey = Survey::of(engine, left)?;
    let is_shared = |name: &&str| Subject::find(right, name).is_ok_and(|it| it.stored.is_some());
    let usual = survey.suggested.iter().map(String::as_str).filter(is_shared);
    let mut expressions = BTreeSet::new();
    let mut plots = Vec::new();
    for name in first_signals(&study.verdict).into_iter().chain(usual) {
        let subject = Subject::find(left, name)?;
        if subject.stored.is_some() && expressions.insert(subject.expression) {
            plots.push(name.to_owned());
        }
        if plots.len() == PLOTS_MAX {
            break;
        }
    }
    Ok(plots)
}

/// The signals that differ at the first moment at which any does.
fn first_signals(verdict: &Verdict) -> Vec<&str> {
    let Verdict { first, also, groups, .. } = verdict;
    let firsts = first.iter().chain(also).chain(groups.iter().map(|group| &group.first));
    let signals = firsts.filter(|first| first.category == Category::Signal);
    let step = signals.clone().next().map(|first| first.left_step);
    signals.filter(|it| Some(it.left_step) == step).map(|it| it.what.as_str()).collect()
}
