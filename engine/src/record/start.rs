//! Starts a program on a machine of any kind.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use tracedb_model::ticks::TickSettings;
use tracedb_model::{
    Error, GuestFolder, InputStyle, JsonMap, Launch, Machine, MachineKind, Result, Symbols,
};

use super::input::{Feed, Feeding};
use super::script::Script;
use crate::{Control, Engine};

/// Which program to run, and on what.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Starting {
    /// The kind of machine.
    pub machine: String,
    /// The program's file.
    pub program: PathBuf,
    /// The machine's own settings.
    #[serde(default)]
    pub settings: JsonMap,
    /// The folder that the program sees, if its machine has files. Default: its own folder.
    pub root: Option<PathBuf>,
}

/// Why a machine is started.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    /// To run to its end on this input.
    Run {
        feeding: &'a Feeding,
        ends_at_tick: bool,
    },
    Live,
}

/// A machine at step 0.
pub(crate) struct Started<'a> {
    pub kind: &'a MachineKind,
    pub machine: Box<dyn Machine>,
    pub folder: Option<GuestFolder>,
    /// The input that its settings gave.
    pub own_lines: Vec<Vec<u8>>,
}

impl Starting {
    pub fn new(machine: impl Into<String>, program: impl Into<PathBuf>) -> Self {
        Self { machine: machine.into(), program: program.into(), ..Self::default() }
    }

    pub(crate) fn start<'a>(
        &self,
        engine: &'a Engine,
        control: &Control,
        purpose: Purpose,
    ) -> Result<Started<'a>> {
        let kind = engine.machines().named(&self.machine)?;
        let folder = match &self.root {
            None if kind.has_folder => Some(self.own_folder(engine)?),
            root => guest_folder(engine, kind, root.as_deref())?,
        };
        let host = engine.host(control);
        let mut launch = Launch::new(kind, &self.program, &host);
        launch.folder = folder.as_ref();
        match purpose {
            Purpose::Run { feeding, ends_at_tick } => {
                launch.has_input = feeding.is_given();
                launch.ends_at_tick = ends_at_tick;
            }
            Purpose::Live => launch.is_live = true,
        }
        let launched = (kind.settings.launch)(&self.settings, &launch)?;
        Ok(Started { kind, machine: launched.machine, folder, own_lines: launched.lines })
    }

    fn own_folder(&self, engine: &Engine) -> Result<GuestFolder> {
        let program = engine.files.readable(&self.program)?;
        let folder = match program.parent() {
            Some(folder) if folder != "" => folder,
            _ => Path::new("."),
        };
        Ok(GuestFolder::new(folder.to_owned(), engine.path().to_owned()))
    }
}

/// The folder that a user gave for a program to see.
pub(crate) fn guest_folder(
    engine: &Engine,
    kind: &MachineKind,
    root: Option<&Path>,
) -> Result<Option<GuestFolder>> {
    let Some(root) = root else { return Ok(None) };
    if !kind.has_folder {
        return Err(Error::invalid(format!(
            "{} takes no `root`: its programs see no folder",
            kind.name
        )));
    }
    Ok(Some(GuestFolder::new(engine.files.folder(root)?, engine.path().to_owned())))
}

impl Started<'_> {
    /// Opens the input, and readies the machine for it and for the hooks among `symbols`.
    pub fn feed(
        &mut self,
        engine: &Engine,
        control: &Control,
        feeding: &Feeding,
        symbols: &Symbols,
    ) -> Result<Feed> {
        if feeding.is_verbatim || matches!(self.kind.input, InputStyle::Commands) {
            self.adapt(symbols, &[])?;
            return feeding.stream(engine, control);
        }
        if feeding.preamble.is_some() || !feeding.preamble_lines.is_empty() {
            return Err(Error::invalid(format!(
                "{} takes a preamble only beside a movie",
                self.kind.name
            )));
        }
        let mut lines = std::mem::take(&mut self.own_lines);
        lines.extend(feeding.whole(engine)?);
        let file = feeding.input_file.as_deref();
        self.adapt(symbols, &lines).map_err(|error| Script::blame(file, error))?;
        Ok(Script::check(&*self.machine, self.kind, file, lines, symbols)?.into())
    }

    /// Readies the machine for a movie, and gives the lines of the preamble that act.
    pub fn take_preamble(
        &mut self,
        engine: &Engine,
        feeding: &Feeding,
        symbols: &Symbols,
    ) -> Result<Vec<String>> {
        let lines = feeding.whole_preamble(engine)?;
        let in_file = |error| Script::blame(feeding.preamble.as_deref(), error);
        self.adapt(symbols, &lines).map_err(in_file)?;
        let acting = self.machine.check_lines(lines, symbols).map_err(in_file)?;
        Ok(acting.iter().map(|line| String::from_utf8_lossy(&line.text).into_owned()).collect())
    }

    /// Loads the machine again, with ticks.
    pub fn add_ticks(&mut self, settings: &TickSettings) -> Result<()> {
        let recipe = settings.added_to(self.machine.recipe());
        self.machine = self.kind.load_in(&recipe, self.folder.as_ref())?;
        Ok(())
    }

    /// Loads the machine again, if its recipe must know of the symbols or the lines.
    fn adapt(&mut self, symbols: &Symbols, lines: &[Vec<u8>]) -> Result<()> {
        if let Some(recipe) = self.machine.recipe_for(symbols, lines)? {
            self.machine = self.kind.load_in(&recipe, self.folder.as_ref())?;
        }
        Ok(())
    }
}
