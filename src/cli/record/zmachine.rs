//! `tracedb record zmachine`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use tracedb_model::{Machine, Recipe};
use tracedb_store::RunInfo;
use tracedb_zmachine::{FIRST_SAVE, NAME, SAVE_PREFIX, Settings, load, saved_files};

use super::{Naming, Observing, feed, record_machine};
use crate::cli::Context;
use crate::cli::output::{counted, note, read_file, write_file};

/// Play a Z-machine story (version 3, 4, 5 or 8) as dfrotz would, and record it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracedb record zmachine zork1.z3 --input route.txt --name original
  tracedb record zmachine zork1.z3 --name played --symbols zork1.reform")]
pub struct Args {
    /// The story file, bare or in a Blorb
    story: PathBuf,
    #[command(flatten)]
    naming: Naming,
    /// The commands, one to a line; without it they are read from standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Lines to send before turn 1, such as '#random 1000'; they and their replies are not compared
    #[arg(long, value_name = "FILE")]
    preamble: Option<PathBuf>,
    /// Seed the random numbers as `dfrotz -s N` does
    #[arg(long, value_name = "N", default_value_t = Settings::default().seed)]
    seed: u32,
    /// Stop at an operation on object 0, as `dfrotz -Z 3` does
    #[arg(long)]
    strict: bool,
    /// Leave out bold and italic text, as dfrotz 2.54 does
    #[arg(long)]
    hide_styled: bool,
    /// End the run when one turn takes this many instructions
    #[arg(long, value_name = "N", default_value_t = Settings::default().turn_limit,
        value_parser = clap::value_parser!(u64).range(1..))]
    turn_limit: u64,
    /// Start from this Quetzal save, as `dfrotz -L` does
    #[arg(long, value_name = "FILE")]
    load: Option<PathBuf>,
    /// A save that the story can restore under its file name; may be given again
    #[arg(long, value_name = "FILE")]
    save_in: Vec<PathBuf>,
    /// Write the run's saves into this folder afterwards, for dfrotz or another interpreter
    #[arg(long, value_name = "DIR")]
    saves_out: Option<PathBuf>,
    #[command(flatten)]
    observing: Observing,
}

/// The recipe of a story alone.
pub fn story_recipe(story: &Path, settings: &Settings) -> Result<Recipe> {
    let mut recipe = Recipe::new(NAME, settings);
    recipe.files.insert(Recipe::PROGRAM.to_owned(), read_file(story)?.into());
    recipe.notes.insert(Recipe::FILE_NAME.to_owned(), file_name(story));
    Ok(recipe)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Args {
    pub fn record(self, cx: &Context) -> Result<RunInfo> {
        let machine = self.load_machine()?;
        let new = self.observing.apply(self.naming.new_run(), &*machine)?;
        let input = feed::asked(cx, self.preamble.as_deref(), self.input.as_deref())?;
        if let Some(folder) = &self.saves_out {
            std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
        }
        let (run, mut machine) = record_machine(cx, new, machine, input)?;
        if let Some(folder) = &self.saves_out {
            write_saves(cx, &mut *machine, folder)?;
        }
        Ok(run)
    }

    /// Adds the files one by one, so that an error names the file that caused it.
    fn load_machine(&self) -> Result<Box<dyn Machine>> {
        let Self { seed, strict, hide_styled, turn_limit, .. } = *self;
        let mut recipe =
            story_recipe(&self.story, &Settings { seed, strict, hide_styled, turn_limit })?;
        let mut machine = load(&recipe).with_context(|| self.story.display().to_string())?;
        let saves =
            self.save_in.iter().map(|path| (format!("{SAVE_PREFIX}{}", file_name(path)), path));
        for (key, path) in saves.chain(self.load.iter().map(|path| (FIRST_SAVE.to_owned(), path))) {
            let is_first = recipe.files.insert(key, read_file(path)?.into()).is_none();
            ensure!(is_first, "{}: two saves have this file name", path.display());
            machine = load(&recipe).with_context(|| path.display().to_string())?;
        }
        Ok(machine)
    }
}

/// A name comes from the input, and may hold a path. It still names a file in `folder`.
fn write_saves(cx: &Context, machine: &mut dyn Machine, folder: &Path) -> Result<()> {
    let saves = saved_files(&machine.snapshot())?;
    let mut written = std::collections::BTreeSet::new();
    for (name, bytes) in &saves {
        let mut plain =
            name.replace(|c: char| matches!(c, '/' | '\\' | ':') || c.is_control(), "_");
        while plain.chars().all(|c| c == '.')
            || (plain != *name && saves.contains_key(&plain))
            || !written.insert(plain.clone())
        {
            plain.push('_');
        }
        write_file(&folder.join(plain), bytes)?;
    }
    if !cx.is_batch {
        note(format_args!("wrote {} to {}", counted(saves.len() as u64, "save"), folder.display()));
    }
    Ok(())
}
