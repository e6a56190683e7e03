//! Commands that run a recorded machine again: `replay`, `fork` and `deepen`.

use std::any::Any;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use tracedb_dos::{DosMachine, Root};
use tracedb_model::{Depth, Playback, Position, Recipe, Symbols, Value};
use tracedb_recorder::Recording;
use tracedb_store::{NewRun, Run};

use super::output::{counted, note};
use super::record::dos_script::Script;
use super::record::{Naming, Observing, announce, feed, key_and_value, monitor_for};
use super::{Context, Exit};

fn replayable(cx: &Context, name: &str) -> Result<Run> {
    ensure!(cx.query.replays(), "this command replays, and --no-replay forbids that");
    cx.run(name)
}

/// The recipe of a DOS run with the hooks of `symbols`, if it was recorded without some of them.
fn with_new_hooks(run: &Run, symbols: &Symbols) -> Result<Option<Recipe>> {
    if run.info().machine != tracedb_dos::NAME {
        return Ok(None);
    }
    let recipe = run.recipe()?;
    let hooked = tracedb_dos::with_hooks(&recipe, symbols)?;
    Ok((hooked.settings != recipe.settings).then_some(hooked))
}

/// Run the input log again, and check every snapshot, signal and event
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracedb replay original")]
pub struct Replay {
    run: String,
}

impl Replay {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let run = replayable(cx, &self.run)?;
        let agreement =
            cx.replayer.check(&run, cx.progress("replaying", Some(run.info().steps)).monitor())?;
        let digest = run.info().digest.as_ref().filter(|_| agreement.agrees);
        let text = match &agreement.first {
            Some(first) => format!("`{}` does not replay: {first}", self.run),
            None => {
                let counts = [
                    (agreement.steps, "step"),
                    (agreement.snapshots, "snapshot"),
                    (agreement.changes, "change"),
                    (agreement.events, "event"),
                    (agreement.writes, "write"),
                ];
                let counts = counts.map(|(count, noun)| counted(count, noun)).join(", ");
                let digest = digest
                    .map_or("it is incomplete, and has no digest".to_owned(), |digest| {
                        format!("digest {digest}")
                    });
                format!("`{}` replays as it was stored: {counts}\n{digest}", self.run)
            }
        };
        let mut json = serde_json::to_value(&agreement)?;
        json["digest"] = digest.cloned().into();
        cx.print(&json, text).map(|()| Exit::fine_if(agreement.agrees))
    }
}

/// Go on from any point of a run, with other input or poked values
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tracedb fork original --at turn:12 --name other-way --input rest.txt\n  tracedb fork original --at turn:12 --name rich --set score=300"
)]
pub struct Fork {
    run: String,
    /// Where the fork leaves the run
    #[arg(long, value_name = "POS")]
    at: Position,
    #[command(flatten)]
    naming: Naming,
    /// The input from there on, or - for standard input [default: the rest of the run's own]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Give a signal, symbol or address a value there; may be given again
    #[arg(long, visible_alias = "poke", value_name = "SIGNAL=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
    /// For DOS: the run's root folder, for files that only the fork asks for
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

impl Fork {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let parent = replayable(cx, &self.run)?;
        let loaded = cx.replayer.load(&parent)?;
        let dos = (&*loaded as &dyn Any).downcast_ref::<DosMachine>();
        ensure!(dos.is_some() || self.root.is_none(), "--root is for DOS runs");
        let root = self.root.as_deref().map(Root::new).transpose()?;
        let check = |dos: &DosMachine| {
            Script::read(self.input.as_deref(), |text| {
                dos.later_script(text, &parent.symbols()?.with_watches(parent.watches()))
            })
        };
        let script = dos.map(check).transpose()?;
        let input = self.input.map(|path| match &script {
            Some(script) => Ok(script.asked()),
            None => feed::asked(cx, None, Some(&path)),
        });
        let input = input.transpose()?;
        let (has_input, progress) = (input.is_some(), cx.progress("recording", None));
        let turns_before = parent.turn_at(parent.step_of(&self.at)?)?;
        let monitor =
            input.as_ref().map_or(progress.monitor(), |input| monitor_for(cx, input, &progress));
        let pokes =
            self.set.into_iter().map(|(name, value)| (name, Value::parse(&value))).collect();
        let fork = tracedb_replayer::Fork { at: self.at, pokes, input };
        let mut recording =
            cx.replayer.begin_fork(&parent, fork, self.naming.new_run(), monitor)?;
        let machine: &mut dyn Any = &mut *recording.playback.machine;
        if let Some((dos, mut root)) = machine.downcast_mut::<DosMachine>().zip(root) {
            root.hide(cx.db());
            dos.attach_root(root);
        }
        let (run, _) = recording.finish()?;
        drop(progress);
        script.iter().try_for_each(|script| script.require_success(cx, &run, turns_before.0))?;
        if has_input && run.turns == turns_before.0 && !run.profile.sampled {
            note(
                "warning: the program ended before it took any of the input; fork at an earlier position",
            );
        }
        if with_new_hooks(&parent, parent.symbols()?)?.is_some() {
            note("hooks that were added after the recording do not fire: `deepen` the run first");
        }
        announce(cx, &run)
    }
}

/// Store a run again at a greater depth, or with more watched symbols
#[derive(clap::Args)]
#[command(
    after_help = "With no --depth, --watch or --symbols, the depth is full.\n\nExamples:\n  tracedb deepen original --name deep\n  tracedb deepen original --name timers --symbols clock.toml --watch clock"
)]
pub struct Deepen {
    run: String,
    #[command(flatten)]
    naming: Naming,
    #[command(flatten)]
    observing: Observing,
}

impl Deepen {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let run = replayable(cx, &self.run)?;
        let asks_for_signals =
            !self.observing.watch.is_empty() || !self.observing.symbols.is_empty();
        let new = NewRun {
            depth: if asks_for_signals { run.info().depth } else { Depth::Full },
            watches: run.watches().to_vec(),
            symbols: run.symbols()?.clone(),
            ..self.naming.new_run()
        };
        let new = self.observing.apply(new, &*cx.replayer.load(&run)?)?;
        let progress = cx.progress("replaying", Some(run.info().steps));
        let deepened = match with_new_hooks(&run, &new.symbols)? {
            None => cx.replayer.deepen(&run, new, progress.monitor())?,
            // Hooked calls are part of a snapshot, so the stored ones are of no use.
            Some(recipe) => {
                run.require_complete()?;
                let playback = Playback::new(tracedb::load_machine(&recipe)?, run.inputs(0))?;
                Recording::start(run.store(), new, playback, progress.monitor())?.finish()?.0
            }
        };
        drop(progress);
        announce(cx, &deepened)
    }
}
