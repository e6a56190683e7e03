//! What the server is started with.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value as Json};
use tracedb_model::{Machine, Recipe, Result};
use tracedb_query::Query;
use tracedb_replayer::{Manner, Replayer};

use crate::Folders;

/// The store, the machines and the limits of a server.
pub struct Host {
    /// The store. It is made when the first run is stored.
    pub db: PathBuf,
    pub query: Query,
    pub replayer: Arc<Replayer>,
    pub folders: Folders,
    pub machines: Vec<MachineKind>,
    /// How long one call may take.
    pub time_limit: Duration,
}

/// Loads a machine that reads the files which its recipe lacks from a root folder. The last argument
/// is the store, which the program must not see.
pub type LoadIn = fn(&Recipe, Option<&Path>, &Path) -> Result<Box<dyn Machine>>;

/// A kind of machine that programs can be started on.
#[derive(Clone, Copy)]
pub struct MachineKind {
    /// The family of its runs.
    pub name: &'static str,
    /// For agents: its programs and its settings.
    pub about: &'static str,
    /// For agents: what its lines of input say.
    pub about_lines: &'static str,
    pub manner: Manner,
    /// Whether its programs see a folder.
    pub has_root: bool,
    pub recipe: fn(&Program<'_>) -> Result<Recipe>,
    pub load: LoadIn,
    /// The expression whose value is the text on its screen, if there is one.
    pub screen_text: Option<&'static str>,
    /// The line that clicks, if the machine has a mouse.
    pub click: Option<fn(Click<'_>) -> String>,
}

/// A program to start. Its paths lie in the server's folders.
pub struct Program<'a> {
    pub path: &'a Path,
    pub root: Option<&'a Path>,
    pub settings: &'a Map<String, Json>,
    /// It is driven a request at a time, and each request has a budget of its own.
    pub is_live: bool,
    /// Reads the program, and any file that the settings name.
    pub folders: &'a Folders,
}

/// A click of the mouse, in the pixels of the screen.
#[derive(Clone, Copy, Debug)]
pub struct Click<'a> {
    pub x: u16,
    pub y: u16,
    /// `left`, `right` or `middle`.
    pub button: &'a str,
}
