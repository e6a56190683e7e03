//! What `--metadata`, `--verbose` and `--stop-on-frame` tell.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use tracedb_littleman::shared::{INSTRUCTIONS, PipeEnd, Rect, STRUCTURAL_GLYPHS, View};
use tracedb_littleman::{Engine, Point, Settings, Status};
use tracedb_model::{Frame, Input, Trace};

use super::flags::{Task, read_program};
use super::official::Build;
use crate::cli::output::{counted, note};

#[derive(Serialize)]
pub struct Metadata {
    /// `native`, or the file of an official build.
    engine: String,
    sha256: Option<String>,
    instructions: String,
    structural_glyphs: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<Outline>,
}

impl Metadata {
    pub fn new(build: Option<&Build>, file: Option<&Path>) -> Result<Self> {
        let outline = |file| -> Result<Outline> {
            let (program, settings) = (read_program(file)?.0, Settings::default());
            let mut engine = match build {
                Some(build) => Build::open(&build.recipe(&settings, &program, 1, 4096))?,
                None => tracedb_littleman::open(&settings.recipe(program))?,
            };
            engine.give(&Input::End, &mut Trace::default())?;
            Ok(Outline::new(&*engine))
        };
        Ok(Self {
            engine: build.map_or("native".to_owned(), |build| build.path.display().to_string()),
            sha256: build.map(|build| build.sha256.clone()),
            instructions: build.map_or(INSTRUCTIONS, |build| &build.instructions).to_owned(),
            structural_glyphs: build
                .map_or(STRUCTURAL_GLYPHS, |it| &it.structural_glyphs)
                .to_owned(),
            program: file.map(outline).transpose()?,
        })
    }
}

impl fmt::Display for Metadata {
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
#[derive(Serialize)]
struct Outline {
    width: usize,
    height: usize,
    footprint: u64,
    load_error: Option<String>,
    rooms: Vec<Rect>,
    displays: Vec<Rect>,
    pipes: Vec<PipeOutline>,
    men: Vec<Point>,
}

#[derive(Serialize)]
struct PipeOutline {
    from: PipeEnd,
    to: PipeEnd,
    first: Point,
    length: usize,
}

impl Outline {
    fn new(engine: &dyn Engine) -> Self {
        let (view, verdict) = (engine.view(), engine.verdict());
        let (grid, layout) = (view.grid(), view.layout());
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
            load_error: verdict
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

pub fn tell_load(task: &Task, engine: &dyn Engine) {
    if let Some((number, name)) = &task.case {
        note(format_args!("case {number}: {name}"));
    }
    note(Outline::new(engine));
}

/// Every man, with the glyph that he runs next, and every pipe that holds a value.
pub fn tell_tick(view: &dyn View) {
    let counts = view.counts();
    let (inputs, outputs) = (counted(counts.inputs, "input"), counted(counts.outputs, "output"));
    let mut lines = vec![format!("tick {}: {inputs}, {outputs}", view.tick())];
    let mut places = vec![0; view.layout().rooms.len()];
    for man in view.men() {
        let place = &mut places[man.room as usize];
        let name = match man.number {
            Some(number) => format!("man[{number}]"),
            None => format!("room[{}].man[{place}]", man.room),
        };
        *place += 1;
        let (glyph, heading) = (char::from(view.grid().at(man.pos)), man.heading.name());
        let registers = format!("a={} b={} backpack={}", man.a, man.b, man.backpack);
        let halted = if man.halted { " halted" } else { "" };
        lines.push(format!("  {name} {} on {glyph:?} {heading} {registers}{halted}", man.pos));
    }
    for pipe in 0..view.layout().pipes.len() {
        let held: Vec<_> =
            view.pipe(pipe).iter().map(|(slot, value)| format!("{slot}:{value}")).collect();
        if !held.is_empty() {
            lines.push(format!("  pipe[{pipe}] {}", held.join(" ")));
        }
    }
    note(lines.join("\n"));
}

pub fn tell_frame(tick: u64, payload: &[u8]) -> Result<()> {
    let frame = Frame::from_bytes(payload)?;
    let row = |pixels: &[u8]| pixels.iter().map(|pixel| format!("{pixel:x}")).collect::<String>();
    let rows: Vec<_> = frame.raw().chunks(frame.width as usize).map(row).collect();
    note(format_args!("frame at tick {tick}\n  {}", rows.join("\n  ")));
    Ok(())
}
