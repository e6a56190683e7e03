//! All that a report says of two runs: the verdict, and what helps to understand each group.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{Frame, Result, Step, Turn, kinds};
use tracedb_query::diff::{Category, Difference, FramePair, Verdict};
use tracedb_query::{Window, turns};
use tracedb_store::Run;

use super::{Pair, Study};
use crate::answer::RunSummary;
use crate::request::Why;
use crate::view::wording::{described, grounds, headline};
use crate::view::{Overlay, PlotSignal, SignalPlot, Span, shown};
use crate::{Control, Engine, Operation};

/// How many turns, or other units, are shown before a difference.
const LEAD: u64 = 2;
/// A plot reaches this fraction of the run to each side of a difference.
const PLOT_SHARE: u64 = 6;
const PLOT_REACH_MIN: u64 = 6;

/// Compare two runs, and gather what a report shows of them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Account {
    pub pair: Pair,
    /// How many groups to lay on the axis.
    pub listed: usize,
    /// How many of them get a context.
    pub detailed: usize,
    /// In pixels.
    pub plot_width: usize,
}

/// Its units are on the left's axis.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Accounted {
    #[schemars(with = "serde_json::Value")]
    pub verdict: Verdict,
    pub headline: String,
    /// What the verdict rests on, as terms and their lines.
    pub grounds: Vec<(String, String)>,
    pub runs: [RunSummary; 2],
    /// The first and the last unit of the whole comparison.
    pub whole: [u64; 2],
    /// The first and the last unit of each stretch in which anything differs.
    pub apart: Vec<[u64; 2]>,
    /// One for each of the verdict's first groups.
    pub groups: Vec<GroupAccount>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GroupAccount {
    /// Where it first differs.
    pub unit: u64,
    pub ranges: Vec<[u64; 2]>,
    pub context: Option<Context>,
}

/// What helps to understand a group's first difference.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Context {
    Frames(Overlay),
    Signal(Box<SignalContext>),
    /// The turn of the difference, after those that lead to it. A run may have ended.
    Dialogue(Vec<[Option<Said>; 2]>),
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Said {
    pub turn: Turn,
    pub input: Option<String>,
    pub reply: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SignalContext {
    /// The first and the last unit of the plots.
    pub plotted: [u64; 2],
    pub plots: [Option<SignalPlot>; 2],
    /// Units, each with both runs' values. The last is that of the difference.
    pub lead: Vec<(u64, [String; 2])>,
    /// What `why` says of each run.
    pub causes: [String; 2],
}

impl Operation for Account {
    type Answer = Accounted;

    fn run(self, engine: &Engine, control: &Control) -> Result<Accounted> {
        let runs = [engine.run(&self.pair.left)?, engine.run(&self.pair.right)?];
        let study = Study::without_list(runs, self.pair.options(engine, control)?)?;
        let whole = whole(&study)?;
        let gatherer = Gatherer { engine, control, study: &study, whole, width: self.plot_width };
        let mut groups = Vec::new();
        for (index, group) in study.verdict.groups.iter().take(self.listed).enumerate() {
            control.check()?;
            groups.push(GroupAccount {
                unit: study.unit_of(&group.first)?,
                ranges: study.ranges(&group.extent)?,
                context: if index < self.detailed { gatherer.context(&group.first)? } else { None },
            });
        }
        Ok(Accounted {
            headline: headline(&study.verdict),
            grounds: grounds(&study.verdict),
            runs: study.runs.each_ref().map(|run| run.info().clone().into()),
            whole,
            apart: study.apart()?,
            groups,
            verdict: study.verdict,
        })
    }
}

fn whole(study: &Study) -> Result<[u64; 2]> {
    let first = study.verdict.left.skipped;
    let left_last = study.axis.last_unit(&study.runs[0])?;
    let right_last = study.axis.last_unit(&study.runs[1])?;
    let right_last = (right_last + first).saturating_sub(study.verdict.right.skipped);
    Ok([first, left_last.max(right_last).max(first)])
}

struct Gatherer<'a> {
    engine: &'a Engine,
    control: &'a Control,
    study: &'a Study,
    whole: [u64; 2],
    width: usize,
}

impl Gatherer<'_> {
    fn context(&self, first: &Difference) -> Result<Option<Context>> {
        let has_turns = self.study.runs.iter().any(|run| run.info().turns > 0);
        Ok(if let Some(pair) = &first.frames {
            Some(Context::Frames(self.frames(pair)?))
        } else if first.category == Category::Signal {
            Some(Context::Signal(Box::new(self.signal(first)?)))
        } else if has_turns {
            Some(Context::Dialogue(self.dialogue(first)?))
        } else {
            None
        })
    }

    fn frames(&self, pair: &FramePair) -> Result<Overlay> {
        let read =
            |run: &Run, index| Frame::from_bytes(&run.events(kinds::FRAME).get(index)?.payload);
        let left = read(&self.study.runs[0], pair.left_index)?;
        let right = read(&self.study.runs[1], pair.right_index)?;
        Overlay::of(&left, &right, &self.study.options)
    }

    fn dialogue(&self, first: &Difference) -> Result<Vec<[Option<Said>; 2]>> {
        let [left, right] = &self.study.runs;
        let lead = LEAD.min(first.turn).min(first.right_turn);
        let row =
            |back| Ok([said(left, first.turn - back)?, said(right, first.right_turn - back)?]);
        (0..=lead).rev().map(row).collect()
    }

    fn signal(&self, first: &Difference) -> Result<SignalContext> {
        let Study { runs, axis, .. } = self.study;
        let name = &first.what;
        let steps = [first.left_step, first.right_step].map(Step);
        let units = [self.study.unit_of(first)?, axis.unit_at(&runs[1], first.right_step)?];

        let [start, end] = self.whole;
        let reach = ((end - start) / PLOT_SHARE).max(PLOT_REACH_MIN);
        let before = reach.min(units[0]).min(units[1]);
        let after = reach.min(end.saturating_sub(units[0]));
        let plot = |side: usize| {
            let span = Span {
                axis: Some(self.study.verdict.align.to_string()),
                from: units[side] - before,
                to: Some(units[side] + after),
                width: Some(self.width),
            };
            let run = runs[side].name().to_owned();
            self.engine.call(PlotSignal { run, signal: name.clone(), span }, self.control).ok()
        };

        let value = |side: usize, back: u64| -> Result<String> {
            let unit = units[side] - back;
            let window = Window::new(&runs[side], axis, unit..=unit, 1)?;
            let step = window.ends().first().map_or(steps[side], |&end| Step(end));
            described(&runs[side], name, &self.engine.query.value(&runs[side], name, &step.into())?)
        };
        let row =
            |back| (units[0] - back, [0, 1].map(|side| value(side, back).unwrap_or_default()));

        let cause = |side: usize| {
            let why = Why::new(runs[side].name(), name, steps[side]);
            let cause = self.engine.call(why, self.control);
            cause.map(|cause| shown(cause.to_string().trim_end())).unwrap_or_default()
        };
        Ok(SignalContext {
            plotted: [units[0] - before, units[0] + after],
            plots: [0, 1].map(plot),
            lead: (0..=LEAD.min(units[0]).min(units[1])).rev().map(row).collect(),
            causes: [0, 1].map(cause),
        })
    }
}

fn said(run: &Run, turn: u64) -> Result<Option<Said>> {
    let Some(exchange) = turns(run, Turn(turn))?.next() else { return Ok(None) };
    let exchange = exchange?;
    let reply = exchange.output.trim_end().trim_end_matches('>').trim_end();
    let input = exchange.input.as_deref().map(shown);
    Ok(Some(Said { turn: exchange.turn, input, reply: shown(reply) }))
}
