//! The official engine's API. An error here is the engine's failure, not a program's.

use std::sync::Arc;

use tracedb_littleman::{Grid, Settings};
use tracedb_model::{Error, Result};

use crate::go::Go;
use crate::js::Js;
use crate::moment::Reply;
use crate::{Hosting, compiled};

/// The engine's `stepN` takes a number that must fit Go's 32-bit `int` on any build.
const TICKS_A_CALL_MAX: u64 = 1 << 30;

/// What a build says about the language.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadata {
    /// Sorted.
    pub instructions: String,
    pub structural_glyphs: String,
}

/// Starts a build and asks it. This fails for a file that is no littleman engine.
pub fn metadata(engine: &Arc<[u8]>) -> Result<Metadata> {
    let mut instance = Instance::start(engine, Hosting::default())?;
    let mut ask = |name| Ok(instance.call(name, Vec::new()).map_err(no_engine)?.to_text());
    let mut instructions: Vec<_> = ask("validOps")?.chars().collect();
    instructions.sort_unstable();
    let structural_glyphs = ask("structuralGlyphs")?.to_string();
    Ok(Metadata { instructions: instructions.into_iter().collect(), structural_glyphs })
}

pub(crate) fn no_engine(cause: Error) -> Error {
    cause.at("not a littleman engine")
}

/// An instance of the engine, with one of what its API calls a session.
pub(crate) struct Instance {
    go: Go,
    id: Js,
}

impl Instance {
    pub fn start(engine: &Arc<[u8]>, hosting: Hosting) -> Result<Self> {
        let module = compiled::module(engine).map_err(no_engine)?;
        let memory_bytes = (hosting.memory_mib as usize).saturating_mul(1 << 20);
        let go =
            Go::start(&module, memory_bytes).map_err(|cause| no_engine(Error::invalid(cause)))?;
        let mut instance = Self { go, id: Js::Undefined };
        instance.id = instance.call("newSession", Vec::new()).map_err(no_engine)?;
        Ok(instance)
    }

    pub fn load(&mut self, grid: &Grid, input: &str, settings: &Settings) -> Result<Reply> {
        let frames = settings.frames.as_ref().map(|frames| serde_json::json!(frames).to_string());
        let arguments = vec![
            self.id.clone(),
            Js::array(grid.rows().map(Js::from)),
            input.into(),
            settings.expected.as_deref().unwrap_or_default().into(),
            frames.as_deref().unwrap_or_default().into(),
        ];
        Reply::parse(&self.call("load", arguments)?.to_text())
    }

    /// Stops early when the run halts, when the judge settles and, if asked, at a frame.
    pub fn step(&mut self, ticks: u64, stops_on_frame: bool) -> Result<Reply> {
        let ticks = Js::Number(ticks.min(TICKS_A_CALL_MAX) as f64);
        let arguments = vec![self.id.clone(), ticks, Js::Bool(stops_on_frame)];
        Reply::parse(&self.call("stepN", arguments)?.to_text())
    }

    fn call(&mut self, name: &str, arguments: Vec<Js>) -> Result<Js> {
        let Js::Function(function) = self.go.global().get("littlemanWasm").get(name) else {
            return Err(Error::invalid(format!("it does not define `littlemanWasm.{name}`")));
        };
        self.go.call(function, arguments).map_err(Error::invalid)
    }
}
