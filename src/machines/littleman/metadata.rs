//! Describes an engine, and how a program loads on it.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_engine::{Control, Operation};
use tracedb_littleman::shared::{INSTRUCTIONS, PipeEnd, Rect, STRUCTURAL_GLYPHS};
use tracedb_littleman::{Engine, Point, Settings, Status};
use tracedb_model::{Host, Input, Result, Trace};

use super::official::Build;
use super::settings::{LittlemanSettings, read_program};

/// Describe a littleman engine, and the rooms and pipes of a program.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LittlemanMetadata {
    pub program: Option<PathBuf>,
    /// Only those that choose or download an engine matter here.
    pub settings: LittlemanSettings,
}

impl Operation for LittlemanMetadata {
    type Answer = EngineMetadata;

    fn run(self, engine: &tracedb_engine::Engine, control: &Control) -> Result<EngineMetadata> {
        let host = engine.host(control);
        EngineMetadata::new(&host, self.settings.build(&host)?.as_ref(), self.program.as_deref())
    }
}

/// What an engine knows. Its JSON and its `Display` have the program's outline too.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct EngineMetadata {
    /// `native`, or the file of an official build.
    pub engine: String,
    pub sha256: Option<String>,
    pub instructions: String,
    pub structural_glyphs: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<Outline>,
}

impl EngineMetadata {
    pub(super) fn new(host: &dyn Host, build: Option<&Build>, file: Option<&Path>) -> Result<Self> {
        let program = file.map(|file| outline(host, build, file)).transpose()?;
        Ok(match build {
            Some(build) => Self {
                engine: build.path.display().to_string(),
                sha256: Some(build.sha256.clone()),
                instructions: build.instructions.clone(),
                structural_glyphs: build.structural_glyphs.clone(),
                program,
            },
            None => Self {
                engine: "native".to_owned(),
                sha256: None,
                instructions: INSTRUCTIONS.to_owned(),
                structural_glyphs: STRUCTURAL_GLYPHS.to_owned(),
                program,
            },
        })
    }
}

fn outline(host: &dyn Host, build: Option<&Build>, file: &Path) -> Result<Outline> {
    let (program, _) = read_program(host, file)?;
    let settings = Settings::default();
    let memory_mib = LittlemanSettings::default().engine_memory;
    let mut engine = super::open(&match build {
        Some(build) => build.recipe(&settings, &program, 1, memory_mib),
        None => settings.recipe(program),
    })?;
    engine.give(&Input::End, &mut Trace::default())?;
    Ok(Outline::new(&*engine))
}

impl fmt::Display for EngineMetadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "engine             {}", self.engine)?;
        if let Some(sha256) = &self.sha256 {
            writeln!(f, "sha256             {sha256}")?;
        }
        writeln!(f, "instructions       {}", self.instructions)?;
        write!(f, "structural glyphs  {}", self.structural_glyphs)?;
        self.program.as_ref().map_or(Ok(()), |outline| write!(f, "\n{outline}"))
    }
}

/// A program as it loads. Signals name rooms, pipes and men by their places in these lists.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(super) struct Outline {
    width: usize,
    height: usize,
    footprint: u64,
    load_error: Option<String>,
    rooms: Vec<Rect>,
    displays: Vec<Rect>,
    pipes: Vec<PipeOutline>,
    men: Vec<Point>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
struct PipeOutline {
    from: PipeEnd,
    to: PipeEnd,
    first: Point,
    length: usize,
}

impl Outline {
    pub fn new(engine: &dyn Engine) -> Self {
        let view = engine.view();
        let grid = view.grid();
        let layout = view.layout();
        let pipes = layout.pipes.iter().map(|pipe| PipeOutline {
            from: PipeEnd::Room(pipe.from),
            to: pipe.to,
            first: pipe.cells[0],
            length: pipe.cells.len(),
        });
        Self {
            width: grid.width(),
            height: grid.height(),
            footprint: grid.footprint(),
            load_error: engine
                .verdict()
                .filter(|it| it.status == Status::LoadError)
                .map(|it| it.to_string()),
            rooms: layout.rooms.iter().map(|room| room.rect).collect(),
            displays: layout.displays.clone(),
            pipes: pipes.collect(),
            men: view.men().iter().map(|man| man.pos).collect(),
        }
    }
}

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the program is {}x{}, a footprint of {}",
            self.width, self.height, self.footprint
        )?;
        if let Some(error) = &self.load_error {
            return write!(f, "\nit does not load: {error}");
        }
        for (kind, boxes) in [("room", &self.rooms), ("display", &self.displays)] {
            for (index, Rect { min, max }) in boxes.iter().enumerate() {
                write!(f, "\n  {kind}[{index}] from {min} to {max}")?;
            }
        }
        for (index, PipeOutline { from, to, first, length }) in self.pipes.iter().enumerate() {
            write!(f, "\n  pipe[{index}] from {from} at {first} to {to}, {length} slots")?;
        }
        self.men
            .iter()
            .enumerate()
            .try_for_each(|(index, pos)| write!(f, "\n  man[{index}] at {pos}"))
    }
}
