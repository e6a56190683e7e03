//! Sets up a search for inputs from a stored run.

use std::num::NonZero;
use std::sync::Arc;

use tracedb_explorer::{Course, Form, Script};
use tracedb_model::ticks::{PATIENCE_STEPS, TickSettings};
use tracedb_model::{Error, GuestFolder, InputStyle, Movie, Result, kinds};
use tracedb_store::Run;

use crate::Replayer;
use crate::shrink::logged_lines;

/// What a search needs to know beside its run.
#[derive(Clone)]
pub struct Exploring<'a> {
    /// How the run's machine takes input.
    pub style: InputStyle,
    /// Where it finds the files that the run never asked for.
    pub folder: Option<GuestFolder>,
    /// Symbols or expressions that guide it, beside the run's own watches. One that the machine
    /// lacks is passed over.
    pub watches: &'a [String],
    pub keys: &'a [String],
    pub seed: u64,
    /// With none, one for each core.
    pub jobs: Option<NonZero<usize>>,
}

impl Replayer {
    pub fn course(&self, run: &Run, exploring: &Exploring) -> Result<Course<'_>> {
        run.require_complete()?;
        let machine = self.load(run)?;
        let [preamble, lines] = logged_lines(run)?;
        let mut recipe = run.recipe()?;
        let ticks = TickSettings::among(&recipe.settings)?;
        let form = form_of(exploring.style, ticks.as_ref(), !lines.is_empty())
            .map_err(|cause| Error::invalid(format!("`{}` {cause}", run.name())))?;
        if let Some(ticks) = ticks {
            let movie = form == Form::Movie;
            let patience = Some(PATIENCE_STEPS);
            recipe = TickSettings { movie, last: None, patience, ..ticks }.added_to(recipe);
        }

        let symbols = run.symbols()?;
        let mut watches = run.watches().to_vec();
        for watch in exploring.watches.iter().flat_map(|name| symbols.watches_for(name)) {
            let is_new =
                watches.iter().all(|it| it.name != watch.name && it.expression != watch.expression);
            if is_new && machine.value(&watch.expression).is_ok() {
                watches.push(watch);
            }
        }
        let folder = exploring.folder.clone();
        let load = move || {
            let mut machine = self.load_recipe(&recipe)?;
            folder.iter().try_for_each(|folder| machine.attach_folder(folder))?;
            Ok(machine)
        };
        let cores = || std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        Ok(Course {
            load: Arc::new(load),
            form,
            preamble,
            watches,
            keys: exploring.keys.to_vec(),
            restores_exactly: !tracedb_query::holds_whole_memory(run)?,
            patience: run.last_step().0.max(PATIENCE_STEPS),
            seed: exploring.seed,
            jobs: exploring.jobs.unwrap_or_else(cores),
        })
    }
}

fn form_of(
    style: InputStyle,
    ticks: Option<&TickSettings>,
    has_lines: bool,
) -> Result<Form, &'static str> {
    match (style, ticks) {
        (InputStyle::Movie, _) | (_, Some(TickSettings { movie: true, .. })) => Ok(Form::Movie),
        (InputStyle::Commands, _) => Ok(Form::Lines),
        (InputStyle::Script { .. }, Some(_)) if !has_lines => Ok(Form::Movie),
        (InputStyle::Script { .. }, Some(_)) => Err(
            "was driven by a script: `tracedb movie` gives its keys, and a run of that movie can be \
             explored",
        ),
        (InputStyle::Script { .. }, None) => Err(
            "has no ticks to hold keys at: record it with --tick WHERE, which `tracedb probe` suggests",
        ),
        _ => Err("takes all of its input before its first step, so it has no states to go on from"),
    }
}

/// The input that a run of a machine took.
pub fn script_of(run: &Run, form: Form) -> Result<Script> {
    let [_, lines] = logged_lines(run)?;
    if lines.iter().any(|line| line.contains(&b'\n')) {
        return Err(Error::invalid(format!(
            "no file gives `{}`: a line has a break in it",
            run.name()
        )));
    }
    if form == Form::Lines {
        return Ok(Script::of_lines(lines));
    }
    // A game that ends by itself does so on its way to one more tick.
    let was_stopped =
        run.info().outcome.as_ref().is_some_and(|outcome| outcome.status == "stopped");
    let ticks = run.events(kinds::TICK).len() + u64::from(!was_stopped);
    Ok(Script::of_movie(&Movie::read(&lines.join(&b'\n'))?, ticks))
}
