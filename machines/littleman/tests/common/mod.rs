//! What the tests of both engines share: jobs, the probes, the contest's verdicts and programs
//! made at random.

pub mod random;

use std::path::PathBuf;
use std::{env, fs};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use tracedb_littleman::shared::{Counts, ManView, Screen, View};
use tracedb_littleman::{Engine, Frames, Point, Problem, Settings, Verdict, input_lines};
use tracedb_model::testing::{Collected, play};
use tracedb_model::{Depth, Input, Step, Stop, Trace};

pub type Open<'a> = &'a dyn Fn(&Job) -> Box<dyn Engine>;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Job {
    pub program: String,
    pub input: String,
    pub expected: Option<String>,
    pub frames: Option<Frames>,
    pub limit: Option<u64>,
}

impl Job {
    pub fn new(program: &str, input: &str) -> Self {
        Self { program: program.to_owned(), input: input.to_owned(), ..Self::default() }
    }

    pub fn settings(&self) -> Settings {
        let limit = self.limit.unwrap_or(Settings::DEFAULT_LIMIT);
        Settings { expected: self.expected.clone(), frames: self.frames.clone(), limit }
    }

    pub fn lines(&self) -> Vec<&str> {
        input_lines(&self.input).collect()
    }

    /// The engine at tick 0, with all its input.
    pub fn start(&self, open: Open<'_>) -> Box<dyn Engine> {
        let mut engine = open(self);
        for input in [Input::Line(self.input.clone().into_bytes()), Input::End] {
            engine.give(&input, &mut Trace::default()).unwrap();
        }
        engine
    }

    pub fn record(&self, open: Open<'_>, depth: Depth) -> (Collected, Verdict) {
        let mut engine = open(self);
        let (collected, _) = play(&mut *engine, depth, &self.lines()).unwrap();
        (collected, engine.verdict().unwrap())
    }
}

pub fn native(job: &Job) -> Box<dyn Engine> {
    tracedb_littleman::open(&job.settings().recipe(job.program.as_bytes())).unwrap()
}

/// Runs to `tick`, and returns whether the run has ended.
pub fn run_to(engine: &mut dyn Engine, tick: u64) -> bool {
    loop {
        match engine.run(Step(tick), &mut Trace::default()).unwrap() {
            Stop::Paused if engine.step() < Step(tick) => {}
            stop => return stop != Stop::Paused,
        }
    }
}

pub fn outputs(collected: &Collected) -> Vec<String> {
    String::from_utf8(collected.output()).unwrap().lines().map(str::to_owned).collect()
}

/// All that both engines show of a tick.
#[derive(Debug, PartialEq, Eq)]
pub struct State {
    pub tick: u64,
    pub men: Vec<ManView>,
    pub pipes: Vec<Vec<(u32, i64)>>,
    pub screens: Vec<Screen>,
    pub counts: Counts,
}

impl State {
    pub fn of(view: &dyn View) -> Self {
        Self {
            tick: view.tick(),
            men: view.men(),
            pipes: (0..view.layout().pipes.len()).map(|pipe| view.pipe(pipe)).collect(),
            screens: view.screens().to_vec(),
            counts: view.counts(),
        }
    }
}

/// A small program, and what the official engine's last build made of it.
#[derive(Deserialize)]
pub struct Probe {
    pub name: String,
    #[serde(flatten)]
    pub job: Job,
    status: String,
    reason: String,
    ticks: u64,
    output: Vec<String>,
    pos: Option<Point>,
}

/// 220 on every rule of the language, and 23 on which of several load errors is reported.
pub fn probes() -> Vec<Probe> {
    let lines =
        include_str!("probes.jsonl").lines().chain(include_str!("error_order.jsonl").lines());
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn probe(name: &str) -> Job {
    probes().into_iter().find(|probe| probe.name == name).unwrap().job
}

pub fn check_probes(open: Open<'_>, depth: Depth) {
    let probes = probes();
    assert_eq!(probes.len(), 243);
    for probe in probes {
        // A probe's position is in the cropped text.
        let origin = tracedb_littleman::Grid::read(probe.job.program.as_bytes()).unwrap().origin();
        let pos = probe.pos.map(|pos| Point { x: pos.x + origin.x, y: pos.y + origin.y });
        let (run, verdict) = probe.job.record(open, depth);
        assert_eq!(
            (verdict.status.name(), verdict.reason, verdict.pos, run.step, outputs(&run)),
            (&*probe.status, probe.reason, pos, probe.ticks, probe.output),
            "{}",
            probe.name
        );
    }
}

fn folder(variable: &str) -> PathBuf {
    let folder = env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    PathBuf::from(folder).join("littleman")
}

pub fn shared() -> PathBuf {
    folder("TRACEDB_SHARED")
}

pub fn corpus() -> PathBuf {
    folder("TRACEDB_CORPUS")
}

/// Checks the rows of the contest's table that take at most `ticks_max`, and counts them.
pub fn check_verdicts(open: Open<'_>, ticks_max: u64) -> usize {
    let shared = shared();
    let table = fs::read_to_string(shared.join("verdicts.tsv")).unwrap();
    let mut checked = 0;
    for row in table.lines().skip(1) {
        let [_, path, _, slug, case, status, ticks, output_sha256] =
            row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{row}");
        };
        let ticks: u64 = ticks.parse().unwrap();
        if ticks > ticks_max {
            continue;
        }
        let problem = fs::read(shared.join(format!("problems/{slug}.json"))).unwrap();
        let problem = Problem::read(&problem).unwrap();
        let case = problem.cases[case.parse::<usize>().unwrap() - 1].clone();
        let job = Job {
            program: fs::read_to_string(corpus().join("programs").join(path)).unwrap(),
            input: case.input,
            expected: Some(case.expected),
            frames: case.frames,
            limit: problem.tick_cap,
        };
        let (run, verdict) = job.record(open, Depth::Inputs);
        let digest = hex::encode(Sha256::digest(outputs(&run).join(" ")));
        let found = (verdict.status.name(), run.step, digest.as_str());
        assert_eq!(found, (status, ticks, output_sha256), "{path} case {}: {verdict}", case.number);
        checked += 1;
    }
    checked
}
