//! `tracedb probe`.

use std::any::Any;
use std::fmt::Write;

use anyhow::{Context as _, Result};
use serde_json::json;
use tracedb_dos::{DosMachine, MissingUse};
use tracedb_model::{Error, Playback, Symbols};

use super::output::counted;
use super::record::dos::Launch;
use super::{Context, Exit};

/// How often it looks for Ctrl-C.
const STRETCH_STEPS: u64 = 1 << 22;

/// Run a DOS program without storing it, and list the services and ports that it misses
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  tracedb probe GAME.EXE --input play.script")]
pub struct Args {
    #[command(flatten)]
    launch: Launch,
}

impl Args {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let mut setup = self.launch.setup(cx)?;
        let script = self.launch.script(&mut setup, &Symbols::default())?;
        let mut playback = Playback::new(Box::new(self.launch.start(&setup)?), std::iter::empty())?;
        playback.source = Some(script.asked());
        let outcome = loop {
            if let Some(outcome) =
                playback.run_to(playback.machine.step() + STRETCH_STEPS, &mut ())?
            {
                break outcome;
            } else if cx.interrupt().load(std::sync::atomic::Ordering::Relaxed) {
                return Err(Error::interrupted().into());
            }
        };
        let steps = playback.machine.step();
        let machine: &DosMachine =
            (&*playback.machine as &dyn Any).downcast_ref().context("a DOS machine")?;
        let mut missing = machine.missing();
        missing.sort_by_key(|used| used.first_step);

        let mut text = format!("ran {}: {outcome}\n", counted(steps.0, "step"));
        text += match (missing.is_empty(), outcome.failed) {
            (true, false) => "nothing that it used is missing\n",
            (true, true) => "up to there, no service or port that it used is missing\n",
            (false, _) => "missing:\n",
        };
        for MissingUse { what, first_step, count } in &missing {
            let purpose = what.purpose().map(|purpose| format!(" ({purpose})")).unwrap_or_default();
            writeln!(
                text,
                "  {what}{purpose}: {}, first at step {first_step}",
                counted(*count, "time")
            )?;
        }
        let row = |MissingUse { what, first_step, count }: &MissingUse| json!({ "what": what.to_string(), "purpose": what.purpose(), "count": count, "first_step": first_step });
        let missing: Vec<_> = missing.iter().map(row).collect();
        cx.print(&json!({ "steps": steps, "outcome": outcome, "missing": missing }), text)?;
        Ok(Exit::Fine)
    }
}
