//! The contest's problem files, and its score.

use serde::Deserialize;
use serde_json::Value;
use tracedb_model::{Error, Result, near_names};

use crate::job::decoded;
use crate::{Frames, Grid, Settings};

/// A problem's public test cases.
#[derive(Clone, Debug)]
pub struct Problem {
    pub name: String,
    /// The problem's own tick limit.
    pub tick_cap: Option<u64>,
    /// Whether the score is the footprint alone, and not the footprint times the mean ticks.
    pub scores_footprint_only: bool,
    pub cases: Vec<Case>,
}

#[derive(Clone, Debug)]
pub struct Case {
    /// Its place in the file, from 1.
    pub number: usize,
    pub name: String,
    pub input: String,
    pub expected: String,
    pub frames: Option<Frames>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a problem: an object with `publicTestData`")]
struct ProblemFile {
    name: Option<String>,
    scoring: Option<String>,
    tick_cap: Option<u64>,
    public_test_data: Vec<CaseFile>,
}

#[derive(Deserialize)]
#[serde(expecting = "a case: an object with `rounds`, or with `in` and `out`")]
struct CaseFile {
    name: Option<String>,
    rounds: Option<Vec<Round>>,
    #[serde(rename = "in")]
    input: Option<Vec<Value>>,
    out: Option<Vec<Value>>,
    frames: Option<Vec<Vec<String>>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a round: an object with `in` and `out`")]
struct Round {
    #[serde(rename = "in")]
    input: Option<Vec<Value>>,
    out: Option<Vec<Value>>,
    frames: Option<Vec<Vec<String>>>,
}

impl Problem {
    pub fn read(file: &[u8]) -> Result<Self> {
        let problem: ProblemFile = serde_json::from_slice(&decoded(file)?)
            .map_err(|cause| Error::invalid(format!("not a littleman problem: {cause}")))?;
        if problem.public_test_data.is_empty() {
            return Err(Error::invalid("`publicTestData` has no case"));
        }
        let scores_footprint_only = match problem.scoring.as_deref() {
            None | Some("footprint-tick") => false,
            Some("footprint") => true,
            Some(other) => {
                let cause = format!("`scoring` is `{other}`, not footprint or footprint-tick");
                return Err(Error::invalid(cause));
            }
        };
        let cases = problem.public_test_data.into_iter().zip(1..).map(|(case, number)| {
            Case::new(number, case).map_err(|error| error.at(format!("case {number}")))
        });
        Ok(Self {
            name: problem.name.unwrap_or_default(),
            tick_cap: problem.tick_cap,
            scores_footprint_only,
            cases: cases.collect::<Result<_>>()?,
        })
    }

    /// Finds a case by its name, or else by its number from 1.
    pub fn case(&self, wanted: &str) -> Result<&Case> {
        let find = |fits: &dyn Fn(&Case) -> bool| self.cases.iter().find(|case| fits(case));
        find(&|case| case.name == wanted)
            .or_else(|| find(&|case| wanted.parse() == Ok(case.number)))
            .or_else(|| find(&|case| case.name.eq_ignore_ascii_case(wanted)))
            .ok_or_else(|| {
                let near = near_names(wanted, self.cases.iter().map(|case| case.name.as_str()));
                let count = self.cases.len();
                Error::not_found(format!("no case `{wanted}` among cases 1 to {count}{near}"))
            })
    }

    /// The contest's score for a program that passed its cases in `ticks`. Lower is better.
    pub fn score(&self, grid: &Grid, ticks: &[u64]) -> f64 {
        let footprint = grid.footprint() as f64;
        if self.scores_footprint_only {
            return footprint;
        }
        footprint * ticks.iter().map(|&ticks| ticks as f64).sum::<f64>() / ticks.len() as f64
    }
}

impl Grid {
    /// The square of the longer side.
    pub fn footprint(&self) -> u64 {
        (self.width().max(self.height()) as u64).pow(2)
    }
}

impl Case {
    fn new(number: usize, case: CaseFile) -> Result<Self> {
        let CaseFile { name, rounds, input, out, frames } = case;
        let rounds = rounds.unwrap_or_else(|| vec![Round { input, out, frames }]);
        let is_blank = |round: &Round| round.out.is_none() && round.frames.is_none();
        if rounds.iter().all(is_blank) {
            return Err(Error::invalid("it has neither `out` nor `frames`"));
        }
        let input = join_rounds(rounds.iter().map(|round| &round.input), "in")?;
        let expected = join_rounds(rounds.iter().map(|round| &round.out), "out")?;
        let frames: Frames = rounds.into_iter().map(|one| one.frames.unwrap_or_default()).collect();
        let frames = frames.iter().any(|round| !round.is_empty()).then_some(frames);
        if let Some(frames) = &frames {
            crate::judge::parse_frames(frames).map_err(Error::invalid)?;
        }
        let name = name.unwrap_or_else(|| number.to_string());
        Ok(Self { number, name, input, expected, frames })
    }

    pub fn settings(&self, limit: u64) -> Settings {
        Settings { expected: Some(self.expected.clone()), frames: self.frames.clone(), limit }
    }
}

fn join_rounds<'a>(
    rounds: impl Iterator<Item = &'a Option<Vec<Value>>>,
    key: &str,
) -> Result<String> {
    let integer = |value: &Value| {
        let int = value.as_i64().or_else(|| value.as_str()?.trim().parse().ok());
        let cause = || Error::invalid(format!("`{key}` holds {value}, which is no 64-bit integer"));
        int.map(|int| int.to_string()).ok_or_else(cause)
    };
    let round = |values: &Option<Vec<Value>>| -> Result<String> {
        Ok(values.iter().flatten().map(integer).collect::<Result<Vec<_>>>()?.join(" "))
    };
    Ok(rounds.map(round).collect::<Result<Vec<_>>>()?.join(" / "))
}
