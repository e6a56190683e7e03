//! What `littleman` and `record littleman` let a user choose, and the runs that this asks for.

use std::convert::Infallible;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use tracedb_littleman::{Engine, Frames, Grid, Problem, Settings, read_frames};
use tracedb_model::forms::SettingPath;
use tracedb_model::{Error, Host, Launch, Launched, MachineSettings, Recipe, Result, text_reader};

use super::judge;
use super::metadata::EngineMetadata;
use super::official::Build;

const ENGINE_URL: &str = "https://icfpcontest2026.com/littleman.wasm";
const DOWNLOADED_ENGINE: &str = "littleman.wasm";
const OFFICIAL_HEADING: &str = "The official engine";
/// About five million values.
const INPUT_BYTES_MAX: usize = 32 << 20;

/// The flags of the contest's littleman.js, and those of the official engine.
#[derive(Clone, Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct LittlemanSettings {
    /// Integers, with / between rounds [default: standard input]
    #[arg(short, long, value_name = "VALUES", allow_hyphen_values = true)]
    pub input: Option<String>,
    /// The output to expect, with / between rounds
    #[arg(short, long, value_name = "VALUES", allow_hyphen_values = true)]
    pub expected: Option<String>,
    /// The frames to expect: a JSON list of rounds, of frames, of rows; or its file
    #[arg(short, long, value_name = "JSON", value_parser = as_text)]
    #[schemars(extend("type" = ["array", "string"]))]
    pub frames: Option<Json>,
    /// Judge the cases of a problem's JSON file
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["input", "expected", "frames"])]
    pub test_data: Option<SettingPath>,
    /// Only this case: its name, or its number from 1
    #[arg(short, long, requires = "test_data")]
    pub case: Option<String>,
    /// Time out at this tick [default: the problem's tickCap, or 5000000]
    #[arg(short, long, value_name = "TICKS")]
    pub limit: Option<u64>,
    /// Pause at each frame to draw it on standard error
    #[arg(long)]
    #[schemars(skip)]
    pub stop_on_frame: bool,
    /// Describe the load and every tick on standard error
    #[arg(short, long)]
    #[schemars(skip)]
    pub verbose: bool,
    /// Describe the engine, and the program's rooms and pipes
    #[arg(long)]
    pub metadata: bool,

    /// Use this build of the official littleman.wasm in place of the native engine
    #[arg(long, value_name = "FILE", help_heading = OFFICIAL_HEADING)]
    pub engine: Option<SettingPath>,
    /// The ticks from one look at the official engine's state to the next
    #[arg(long, value_name = "TICKS", default_value_t = Self::default().batch)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..), help_heading = OFFICIAL_HEADING)]
    pub batch: u64,
    /// The official engine's memory, in MiB
    #[arg(long, value_name = "MIB", default_value_t = Self::default().engine_memory)]
    #[arg(value_parser = clap::value_parser!(u32).range(32..=4096), help_heading = OFFICIAL_HEADING)]
    pub engine_memory: u32,
    /// First download it, into the file of --engine or else littleman.wasm
    #[arg(short, long, help_heading = OFFICIAL_HEADING)]
    #[schemars(skip)]
    pub download: bool,
    /// Where --download gets it
    #[arg(long, env = "TRACEDB_LITTLEMAN_URL", default_value = ENGINE_URL)]
    #[arg(help_heading = OFFICIAL_HEADING)]
    #[schemars(skip)]
    pub url: String,
}

fn as_text(text: &str) -> Result<Json, Infallible> {
    Ok(text.into())
}

impl Default for LittlemanSettings {
    fn default() -> Self {
        Self {
            input: None,
            expected: None,
            frames: None,
            test_data: None,
            case: None,
            limit: None,
            stop_on_frame: false,
            verbose: false,
            metadata: false,
            engine: None,
            batch: 5000,
            engine_memory: 4096,
            download: false,
            url: ENGINE_URL.to_owned(),
        }
    }
}

/// One run that the settings ask for.
pub struct Task {
    /// The number and the name of a problem's case.
    pub case: Option<(usize, String)>,
    pub recipe: Recipe,
    pub input: String,
}

impl Task {
    pub fn open(&self) -> Result<Box<dyn Engine>> {
        super::open(&self.recipe).map_err(|error| error.at(&self.recipe.notes[Recipe::FILE_NAME]))
    }
}

pub struct Plan {
    pub grid: Grid,
    pub problem: Option<Problem>,
    pub tasks: Vec<Task>,
}

/// What to do where the settings give no input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WithoutInput {
    ReadStandardInput,
    LeaveEmpty,
}

impl LittlemanSettings {
    /// The official engine, if the settings name one.
    pub(super) fn build(&self, host: &dyn Host) -> Result<Option<Build>> {
        let path = self.engine.as_deref();
        if self.download {
            let path = path.unwrap_or(Path::new(DOWNLOADED_ENGINE));
            return Build::download(host, &self.url, path).map(Some);
        }
        path.map(|path| Build::read(host, path)).transpose()
    }

    /// Whether all the cases of a problem are to run, with none chosen.
    pub(crate) fn is_whole_problem(&self) -> bool {
        self.test_data.is_some() && self.case.is_none()
    }

    pub(super) fn plan(
        &self,
        host: &dyn Host,
        file: &Path,
        build: Option<&Build>,
        without_input: WithoutInput,
    ) -> Result<Plan> {
        let (program, grid) = read_program(host, file)?;
        let task = |case: Option<(usize, String)>, settings: Settings, input| {
            let recipe = match build {
                Some(build) => build.recipe(&settings, &program, self.batch, self.engine_memory),
                None => settings.recipe(Arc::clone(&program)),
            };
            let mut recipe = recipe.with_program(file, Arc::clone(&program));
            if let Some((_, name)) = &case {
                recipe.notes.insert("case".to_owned(), name.clone());
            }
            Task { case, recipe, input }
        };

        let Some(path) = &self.test_data else {
            let settings = Settings {
                expected: self.expected.clone(),
                frames: self.frames(host)?,
                limit: self.limit.unwrap_or(Settings::DEFAULT_LIMIT),
            };
            let tasks = vec![task(None, settings, self.input(host, &grid, without_input)?)];
            return Ok(Plan { grid, problem: None, tasks });
        };
        if self.input.is_some() || self.expected.is_some() || self.frames.is_some() {
            return Err(Error::invalid("a problem's cases bring their input, output and frames"));
        }
        let in_file = |error: Error| error.at(path.display());
        let problem = Problem::read(&host.read(path)?).map_err(in_file)?;
        let cases = match &self.case {
            Some(wanted) => std::slice::from_ref(problem.case(wanted).map_err(in_file)?),
            None => &problem.cases,
        };
        let limit = self.limit.or(problem.tick_cap).unwrap_or(Settings::DEFAULT_LIMIT);
        let tasks = cases.iter().map(|case| {
            task(Some((case.number, case.name.clone())), case.settings(limit), case.input.clone())
        });
        let tasks = tasks.collect();
        Ok(Plan { grid, problem: Some(problem), tasks })
    }

    fn frames(&self, host: &dyn Host) -> Result<Option<Frames>> {
        let (json, source) = match &self.frames {
            None => return Ok(None),
            Some(Json::String(text)) if text.trim_start().starts_with('[') => {
                (text.clone().into_bytes(), "--frames")
            }
            Some(Json::String(path)) => (host.read(Path::new(path))?, path.as_str()),
            Some(rounds) => (rounds.to_string().into_bytes(), "the setting `frames`"),
        };
        read_frames(&json).map(Some).map_err(|error| error.at(source))
    }

    fn input(&self, host: &dyn Host, grid: &Grid, without_input: WithoutInput) -> Result<String> {
        if let Some(input) = &self.input {
            let is_word = input.contains(char::is_alphabetic);
            if is_word && host.readable(Path::new(input)).is_ok_and(|path| path.is_file()) {
                host.note(&format!(
                    "--input takes the values themselves; for a file, use < {input}"
                ));
            }
            // The shell may have pasted a file as it was saved.
            return Ok(input.trim_start_matches('\u{feff}').to_owned());
        }
        let reads_input = grid.rows().any(|row| row.contains("|I|"));
        if without_input == WithoutInput::LeaveEmpty || host.is_typed() && !reads_input {
            return Ok(String::new());
        }
        if host.is_typed() {
            host.note("type the input, and end it with Ctrl-D");
        }
        Ok(String::from_utf8_lossy(&standard_input(host)?).into_owned())
    }
}

impl MachineSettings for LittlemanSettings {
    fn launch(&self, launch: &Launch) -> Result<Launched> {
        let host = launch.host;
        if launch.has_input && (self.input.is_some() || self.test_data.is_some()) {
            return Err(Error::invalid(
                "the run is given its input, so leave out --input and --test-data",
            ));
        }
        let build = self.build(host)?;
        if self.metadata {
            host.note(
                &EngineMetadata::new(host, build.as_ref(), Some(launch.program))?.to_string(),
            );
        }
        let without_input = if launch.has_input || launch.is_live {
            WithoutInput::LeaveEmpty
        } else {
            WithoutInput::ReadStandardInput
        };
        let plan = self.plan(host, launch.program, build.as_ref(), without_input)?;
        let [task] = &plan.tasks[..] else {
            let count = plan.tasks.len();
            return Err(Error::invalid(format!(
                "a run is one case: choose among cases 1 to {count} with --case"
            )));
        };
        if without_input == WithoutInput::ReadStandardInput {
            judge::narrate(host, task, self)?;
        }
        let mut launched = Launched::new(task.open()?);
        if !task.input.is_empty() {
            launched.lines.push(task.input.clone().into_bytes());
        }
        Ok(launched)
    }
}

/// As text that people save: without a byte order mark, and in UTF-8.
pub fn standard_input(host: &dyn Host) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = text_reader(&host.standard_input()?[..]).read_to_end(&mut bytes);
    read.map_err(|cause| Error::io("standard input", cause))?;
    if bytes.len() > INPUT_BYTES_MAX {
        let most = INPUT_BYTES_MAX >> 20;
        return Err(Error::limit(format!("standard input: the limit is {most} MiB")));
    }
    Ok(bytes)
}

pub fn read_program(host: &dyn Host, file: &Path) -> Result<(Arc<[u8]>, Grid)> {
    let program = host.read(file)?;
    let grid = Grid::read(&program).map_err(|error| error.at(file.display()))?;
    Ok((program.into(), grid))
}
