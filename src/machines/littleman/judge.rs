//! Runs a program without storing it, and gives its verdicts and the score.

use std::fmt::{self, Write as _};
use std::path::PathBuf;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_engine::{Control, Engine, Operation};
use tracedb_littleman::{Point, Problem, Status};
use tracedb_model::{Depth, Error, Host, Input, Result, Step, Stop, Trace, kinds};

use super::narration;
use super::settings::{LittlemanSettings, Plan, Task, WithoutInput};

/// An instance of the official engine may take 4 GiB.
const OFFICIAL_THREADS_MAX: usize = 4;
/// How many ticks pass between two looks at whether the work was cancelled.
const STRETCH_TICKS: u64 = 1 << 24;

/// Run and judge a littleman program, without storing it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LittlemanJudge {
    pub program: PathBuf,
    #[serde(default)]
    pub settings: LittlemanSettings,
    /// Leave the output values out of the answer. Those of a single run then come as updates.
    #[serde(skip)]
    pub streams_output: bool,
}

impl LittlemanJudge {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            settings: LittlemanSettings::default(),
            streams_output: false,
        }
    }
}

/// The verdict on one run, or on the cases of a problem.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Judged {
    Run(CaseResult),
    Problem(ProblemResults),
}

/// The verdict on one run.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CaseResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub status: Status,
    pub reason: String,
    pub ticks: u64,
    /// Each value, in decimal.
    pub output: Vec<String>,
    pub pos: Option<Point>,
    /// The reason with its position and details.
    pub message: String,
}

impl fmt::Display for CaseResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.status.name().to_uppercase())?;
        if self.status != Status::LoadError {
            write!(f, " after {} tick{}", self.ticks, if self.ticks == 1 { "" } else { "s" })?;
        }
        if self.message.is_empty() { Ok(()) } else { write!(f, ": {}", self.message) }
    }
}

/// Runs a task to its end. `take_output` is given the values as lines, a good many at a time.
fn run(
    host: &dyn Host,
    task: &Task,
    settings: &LittlemanSettings,
    take_output: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<CaseResult> {
    let mut engine = task.open()?;
    let mut trace = Trace::default();
    for input in [Input::Line(task.input.clone().into_bytes()), Input::End] {
        engine.give(&input, &mut trace)?;
    }
    if settings.verbose {
        narration::tell_load(host, task, &*engine);
    }
    if settings.stop_on_frame {
        engine.observe(Depth::Signals, &[], &mut trace)?;
    }
    let stretch = match (settings.verbose, super::is_official(&task.recipe)) {
        (true, _) => 1,
        // It returns after each of its batches anyway.
        (false, true) => u64::MAX,
        (false, false) => STRETCH_TICKS,
    };
    let mut output = Vec::new();
    let verdict = loop {
        let before = engine.step();
        let stop = engine.run(before + stretch, &mut trace)?;
        if settings.verbose && engine.step() > before {
            narration::tell_tick(host, engine.view());
        }
        for event in &trace.events {
            let kind = trace.kind_of(event);
            if kind == kinds::OUTPUT.as_bytes() {
                output.extend_from_slice(trace.payload_of(event));
            } else if kind == kinds::FRAME.as_bytes() {
                narration::tell_frame(host, Step(event.step), trace.payload_of(event))?;
            }
        }
        take_output(&output)?;
        output.clear();
        trace.clear();
        if matches!(stop, Stop::Ended(_)) {
            break engine.verdict().expect("a run that has ended has a verdict");
        }
    };
    let (case, name) = task.case.clone().unzip();
    Ok(CaseResult {
        case,
        name,
        message: verdict.to_string(),
        status: verdict.status,
        reason: verdict.reason,
        ticks: engine.step().0,
        output: Vec::new(),
        pos: verdict.pos,
    })
}

/// Runs a task for the sake of `verbose` and `stop_on_frame` alone.
pub fn narrate(host: &dyn Host, task: &Task, settings: &LittlemanSettings) -> Result<()> {
    if settings.verbose || settings.stop_on_frame {
        run(host, task, settings, &mut |_| Ok(()))?;
    }
    Ok(())
}

impl LittlemanJudge {
    fn run_one(&self, host: &dyn Host, control: &Control, task: &Task) -> Result<CaseResult> {
        let mut kept = Vec::new();
        let mut result = run(host, task, &self.settings, &mut |lines| {
            if !self.streams_output {
                kept.extend(String::from_utf8_lossy(lines).lines().map(str::to_owned));
            } else if !self.settings.is_whole_problem() {
                control.output(lines);
            }
            control.check()
        })?;
        result.output = kept;
        Ok(result)
    }

    fn run_all(
        &self,
        host: &dyn Host,
        control: &Control,
        tasks: &[Task],
    ) -> Result<Vec<CaseResult>> {
        let run_one = |task: &Task| self.run_one(host, control, task);
        // What is told on the way must come in order.
        if tasks.len() == 1 || self.settings.verbose || self.settings.stop_on_frame {
            return tasks.iter().map(run_one).collect();
        }
        let is_official = super::is_official(&tasks[0].recipe);
        let threads_max = if is_official { OFFICIAL_THREADS_MAX } else { tasks.len() };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(threads_max);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|cause| Error::io("threads", cause))?;
        pool.install(|| tasks.par_iter().with_max_len(1).map(run_one).collect())
    }
}

impl Operation for LittlemanJudge {
    type Answer = Judged;

    fn run(self, engine: &Engine, control: &Control) -> Result<Judged> {
        let host = engine.host(control);
        let build = self.settings.build(&host)?;
        let without_input = WithoutInput::ReadStandardInput;
        let plan = self.settings.plan(&host, &self.program, build.as_ref(), without_input)?;
        let mut results = self.run_all(&host, control, &plan.tasks)?;
        Ok(match &plan.problem {
            Some(problem) => {
                let is_whole = self.settings.is_whole_problem();
                Judged::Problem(ProblemResults::new(&plan, problem, is_whole, results))
            }
            None => Judged::Run(results.remove(0)),
        })
    }
}

/// The verdicts on a problem's cases.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ProblemResults {
    pub problem: String,
    /// `pass`, or the status of the first case that does not.
    pub status: Status,
    pub passed: usize,
    pub width: usize,
    pub height: usize,
    pub footprint: u64,
    pub mean_ticks: f64,
    /// Only if every case of the problem ran, and passed.
    pub score: Option<f64>,
    #[serde(skip)]
    scores_ticks: bool,
    pub cases: Vec<CaseResult>,
}

impl ProblemResults {
    fn new(plan: &Plan, problem: &Problem, is_whole: bool, cases: Vec<CaseResult>) -> Self {
        let ticks: Vec<_> = cases.iter().map(|case| case.ticks).collect();
        let statuses = || cases.iter().map(|case| case.status);
        let status = statuses().find(|&status| status != Status::Pass).unwrap_or(Status::Pass);
        Self {
            problem: problem.name.clone(),
            status,
            passed: statuses().filter(|&status| status == Status::Pass).count(),
            width: plan.grid.width(),
            height: plan.grid.height(),
            footprint: plan.grid.footprint(),
            mean_ticks: ticks.iter().map(|&ticks| ticks as f64).sum::<f64>() / ticks.len() as f64,
            score: (status == Status::Pass && is_whole).then(|| problem.score(&plan.grid, &ticks)),
            scores_ticks: !problem.scores_footprint_only,
            cases,
        }
    }
}

impl fmt::Display for ProblemResults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { passed, width, height, footprint, mean_ticks, cases, .. } = self;
        let name = |case: &CaseResult| case.name.clone().unwrap_or_default();
        let name_width =
            cases.iter().map(|case| name(case).chars().count()).max().unwrap_or(0).min(40);
        let number_width = cases.len().to_string().len();
        for (number, case) in (1..).zip(cases) {
            writeln!(f, "{number:number_width$}  {:name_width$}  {case}", name(case))?;
        }
        write!(f, "{passed} of {} cases pass; ", cases.len())?;
        let Some(score) = self.score else { return f.write_str("no score") };
        let rounded = |number: f64| (number * 100.0).round() / 100.0;
        write!(f, "score {} (footprint {footprint} of {width}x{height}", rounded(score))?;
        if self.scores_ticks {
            write!(f, ", times {} mean ticks", rounded(*mean_ticks))?;
        }
        f.write_char(')')
    }
}
