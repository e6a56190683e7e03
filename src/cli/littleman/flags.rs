//! The flags that `littleman` and `record littleman` share, and the runs that they ask for.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use tracedb_littleman::{Engine, Grid, Problem, Settings, read_frames};
use tracedb_model::{Recipe, text_reader};

use super::official::Build;
use crate::cli::Context;
use crate::cli::output::{note, read_file};

const ENGINE_URL: &str = "https://icfpcontest2026.com/littleman.wasm";
const DOWNLOADED_ENGINE: &str = "littleman.wasm";
/// About five million values. A device that never ends stops here.
const INPUT_BYTES_MAX: u64 = 32 << 20;

#[derive(clap::Args)]
pub struct Flags {
    /// Integers, with / between rounds [default: standard input]
    #[arg(short, long, value_name = "VALUES", allow_hyphen_values = true)]
    input: Option<String>,
    /// The output to expect, with / between rounds
    #[arg(short, long, value_name = "VALUES", allow_hyphen_values = true)]
    expected: Option<String>,
    /// The frames to expect: a JSON list of rounds, of frames, of rows; or its file
    #[arg(short, long, value_name = "JSON")]
    frames: Option<String>,
    /// Judge the cases of a problem's JSON file
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["input", "expected", "frames"])]
    test_data: Option<PathBuf>,
    /// Only this case: its name, or its number from 1
    #[arg(short, long, requires = "test_data")]
    case: Option<String>,
    /// Time out at this tick [default: the problem's tickCap, or 5000000]
    #[arg(short, long, value_name = "TICKS")]
    limit: Option<u64>,
    /// Pause at each frame to draw it on standard error
    #[arg(long)]
    pub stop_on_frame: bool,
    /// Describe the load and every tick on standard error
    #[arg(short, long)]
    pub verbose: bool,
    /// Describe the engine, and the program's rooms and pipes
    #[arg(long)]
    pub metadata: bool,

    /// Use this build of the official littleman.wasm in place of the native engine
    #[arg(long, value_name = "FILE", help_heading = "The official engine")]
    engine: Option<PathBuf>,
    /// Ticks from one look at its state to the next
    #[arg(
        long,
        value_name = "TICKS",
        default_value_t = 5000,
        value_parser = clap::value_parser!(u64).range(1..),
        help_heading = "The official engine"
    )]
    batch: u64,
    /// Its memory, in MiB
    #[arg(
        long,
        value_name = "MIB",
        default_value_t = 4096,
        value_parser = clap::value_parser!(u32).range(32..=4096),
        help_heading = "The official engine"
    )]
    engine_memory: u32,
    /// First download it, into the file of --engine or else littleman.wasm
    #[arg(short, long, help_heading = "The official engine")]
    download: bool,
    /// Where --download gets it
    #[arg(
        long,
        env = "TRACEDB_LITTLEMAN_URL",
        default_value = ENGINE_URL,
        help_heading = "The official engine"
    )]
    url: String,
}

/// One run that the flags ask for.
pub struct Task {
    /// The number and the name of a problem's case.
    pub case: Option<(usize, String)>,
    pub recipe: Recipe,
    pub input: String,
}

pub struct Plan {
    pub grid: Grid,
    pub problem: Option<Problem>,
    /// Whether these are all of a problem's cases, with none chosen.
    pub is_whole_problem: bool,
    pub tasks: Vec<Task>,
}

impl Task {
    pub fn is_official(&self) -> bool {
        self.recipe.machine != tracedb_littleman::MACHINE
    }

    pub fn open(&self) -> Result<Box<dyn Engine>> {
        let engine = match self.is_official() {
            true => Build::open(&self.recipe),
            false => Ok(tracedb_littleman::open(&self.recipe)?),
        };
        engine.with_context(|| self.recipe.notes[Recipe::FILE_NAME].clone())
    }
}

impl Flags {
    /// The official engine, if the flags name one.
    pub fn build(&self) -> Result<Option<Build>> {
        let build = match &self.engine {
            path if self.download => {
                Build::download(&self.url, path.as_deref().unwrap_or(Path::new(DOWNLOADED_ENGINE)))?
            }
            Some(path) => Build::read(path)?,
            None => return Ok(None),
        };
        Ok(Some(build))
    }

    pub fn plan(&self, cx: &Context, file: &Path, build: Option<Build>) -> Result<Plan> {
        let (program, grid) = read_program(file)?;
        let task = |case: Option<(usize, String)>, settings: Settings, input| {
            let mut recipe = match &build {
                Some(build) => build.recipe(&settings, &program, self.batch, self.engine_memory),
                None => settings.recipe(Arc::clone(&program)),
            };
            recipe.notes.insert(Recipe::FILE_NAME.to_owned(), file_name(file));
            recipe.notes.extend(case.iter().map(|(_, name)| ("case".to_owned(), name.clone())));
            Task { case, recipe, input }
        };

        let Some(path) = &self.test_data else {
            let limit = self.limit.unwrap_or(Settings::DEFAULT_LIMIT);
            let settings =
                Settings { expected: self.expected.clone(), frames: self.frames()?, limit };
            let tasks = vec![task(None, settings, self.input(cx, &grid)?)];
            return Ok(Plan { grid, problem: None, is_whole_problem: false, tasks });
        };
        let in_file = || path.display().to_string();
        let problem = Problem::read(&read_file(path)?).with_context(in_file)?;
        let cases = match &self.case {
            Some(wanted) => std::slice::from_ref(problem.case(wanted).with_context(in_file)?),
            None => &problem.cases,
        };
        let limit = self.limit.or(problem.tick_cap).unwrap_or(Settings::DEFAULT_LIMIT);
        let tasks = cases.iter().map(|case| {
            task(Some((case.number, case.name.clone())), case.settings(limit), case.input.clone())
        });
        let tasks = tasks.collect();
        Ok(Plan { grid, problem: Some(problem), is_whole_problem: self.case.is_none(), tasks })
    }

    fn frames(&self) -> Result<Option<tracedb_littleman::Frames>> {
        let frames = match self.frames.as_deref() {
            None => return Ok(None),
            Some(json) if json.trim_start().starts_with('[') => {
                read_frames(json.as_bytes()).context("--frames")
            }
            Some(path) => read_frames(&read_file(Path::new(path))?).context(path.to_owned()),
        };
        frames.map(Some)
    }

    fn input(&self, cx: &Context, grid: &Grid) -> Result<String> {
        if let Some(input) = &self.input {
            let is_word = input.contains(|c: char| c.is_alphabetic());
            if is_word && !cx.is_batch && Path::new(input).is_file() {
                note(format_args!(
                    "--input takes the values themselves; for a file, use < {input}"
                ));
            }
            // A suite passes a case's file as it was saved.
            return Ok(input.trim_start_matches('\u{feff}').to_owned());
        }
        let is_typed = std::io::stdin().is_terminal();
        if cx.is_batch || is_typed && !grid.rows().any(|row| row.contains("|I|")) {
            return Ok(String::new());
        }
        if is_typed {
            note("type the input, and end it with Ctrl-D");
        }
        Ok(String::from_utf8_lossy(&read_stdin()?).into_owned())
    }
}

pub fn read_stdin() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut limited = text_reader(std::io::stdin()).take(INPUT_BYTES_MAX + 1);
    limited.read_to_end(&mut bytes).context("standard input")?;
    let is_within = bytes.len() as u64 <= INPUT_BYTES_MAX;
    ensure!(is_within, "standard input: the limit is {} MiB", INPUT_BYTES_MAX >> 20);
    Ok(bytes)
}

pub fn read_program(file: &Path) -> Result<(Arc<[u8]>, Grid)> {
    let program = read_file(file)?;
    let grid = Grid::read(&program).with_context(|| file.display().to_string())?;
    Ok((program.into(), grid))
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
