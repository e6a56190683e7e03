//! Runs the tasks of a plan, and reports their verdicts and the score.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use anyhow::Result;
use rayon::prelude::*;
use serde::{Serialize, Serializer};
use tracedb_littleman::{Point, Problem, Status};
use tracedb_model::{Depth, Input, Step, Stop, Trace, kinds};

use super::flags::{Flags, Plan, Task};
use super::narration;
use crate::cli::output::{note, print_json, with_stdout};
use crate::cli::{Context, Exit};

/// An instance of the official engine may take 4 GiB.
const OFFICIAL_THREADS_MAX: usize = 4;

#[derive(Serialize)]
struct Report {
    #[serde(skip_serializing_if = "Option::is_none")]
    case: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    status: Status,
    reason: String,
    ticks: u64,
    /// One value a line.
    #[serde(serialize_with = "as_lines")]
    output: String,
    pos: Option<Point>,
    /// The reason with its position and details.
    message: String,
}

fn as_lines<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(text.lines())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.status.name().to_uppercase())?;
        if self.status != Status::LoadError {
            write!(f, " after {} tick{}", self.ticks, if self.ticks == 1 { "" } else { "s" })?;
        }
        if self.message.is_empty() { Ok(()) } else { write!(f, ": {}", self.message) }
    }
}

/// Runs a task to its end, and writes each output value to `out` as a line.
fn run(task: &Task, flags: &Flags, out: &mut dyn Write) -> Result<Report> {
    let (mut engine, mut trace) = (task.open()?, Trace::default());
    for input in [Input::Line(task.input.clone().into_bytes()), Input::End] {
        engine.give(&input, &mut trace)?;
    }
    if flags.verbose {
        narration::tell_load(task, &*engine);
    }
    if flags.stop_on_frame {
        engine.observe(Depth::Signals, &[], &mut trace)?;
    }
    let verdict = loop {
        let before = engine.step();
        let stop = engine.run(if flags.verbose { before + 1 } else { Step::MAX }, &mut trace)?;
        if flags.verbose && engine.step() > before {
            narration::tell_tick(engine.view());
        }
        for event in &trace.events {
            match trace.kind_of(event) {
                kind if kind == kinds::OUTPUT.as_bytes() => {
                    out.write_all(trace.payload_of(event))?
                }
                kind if kind == kinds::FRAME.as_bytes() => {
                    narration::tell_frame(event.step, trace.payload_of(event))?;
                }
                _ => {}
            }
        }
        trace.clear();
        if matches!(stop, Stop::Ended(_)) {
            break engine.verdict().expect("a run that has ended has a verdict");
        }
    };
    let (case, name) = task.case.clone().unzip();
    let (ticks, message) = (engine.step(), verdict.to_string());
    let (status, reason, pos) = (verdict.status, verdict.reason, verdict.pos);
    Ok(Report { case, name, status, reason, ticks: ticks.0, output: String::new(), pos, message })
}

/// Runs a task for the sake of `--verbose` and `--stop-on-frame` alone.
pub fn narrate(task: &Task, flags: &Flags) -> Result<()> {
    if flags.verbose || flags.stop_on_frame {
        run(task, flags, &mut io::sink())?;
    }
    Ok(())
}

fn run_all(tasks: &[Task], flags: &Flags, keeps_output: bool) -> Result<Vec<Report>> {
    let run_one = |task: &Task| {
        if !keeps_output {
            return run(task, flags, &mut io::sink());
        }
        let mut output = Vec::new();
        let report = run(task, flags, &mut output)?;
        Ok(Report { output: String::from_utf8(output)?, ..report })
    };
    // What is told on the way must come in order.
    if tasks.len() == 1 || flags.verbose || flags.stop_on_frame {
        return tasks.iter().map(run_one).collect();
    }
    let threads_max = if tasks[0].is_official() { OFFICIAL_THREADS_MAX } else { tasks.len() };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(threads_max);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    pool.install(|| tasks.par_iter().with_max_len(1).map(run_one).collect())
}

pub fn judge(cx: &Context, plan: &Plan, flags: &Flags) -> Result<Exit> {
    let reports = if cx.json || plan.is_whole_problem {
        run_all(&plan.tasks, flags, cx.json)?
    } else {
        vec![with_stdout(|out| run(&plan.tasks[0], flags, out))?]
    };
    let exit = Exit::fine_if(reports.iter().all(|report| report.status.is_success()));
    match &plan.problem {
        Some(problem) if cx.json || plan.is_whole_problem => {
            let results = Results::new(plan, problem, reports);
            cx.print(&results, &results)?;
        }
        None if cx.json => print_json(&reports[0])?,
        _ => note(&reports[0]),
    }
    Ok(exit)
}

/// The verdicts on a problem's cases.
#[derive(Serialize)]
struct Results {
    problem: String,
    /// `pass`, or the status of the first case that does not.
    status: Status,
    passed: usize,
    width: usize,
    height: usize,
    footprint: u64,
    mean_ticks: f64,
    /// Only if every case of the problem ran, and passed.
    score: Option<f64>,
    #[serde(skip)]
    scores_ticks: bool,
    cases: Vec<Report>,
}

impl Results {
    fn new(plan: &Plan, problem: &Problem, cases: Vec<Report>) -> Self {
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
            score: (status == Status::Pass && plan.is_whole_problem)
                .then(|| problem.score(&plan.grid, &ticks)),
            scores_ticks: !problem.scores_footprint_only,
            cases,
        }
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { passed, width, height, footprint, mean_ticks, cases, .. } = self;
        let name = |report: &Report| report.name.clone().unwrap_or_default();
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
