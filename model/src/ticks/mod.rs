//! Ticks for any machine that has a `pc`: each arrival at one address begins a pass of a game's
//! main loop, and a movie says which keys are held during it.
//!
//! A recipe asks for ticks with [`TickSettings`], and the registry then puts a `Ticking` around the
//! machine. So a machine needs no code for ticks, and only [`Keys`] for movies.
//!
//! Reading order: this file, `state` (what a snapshot adds), `ticking` (the loop), `sampler`.

mod sampler;
mod state;
mod ticking;

use std::any::Any;

use serde::{Deserialize, Serialize};

pub use self::state::{MovieState, Next};
use self::ticking::Ticking;
use crate::derived::{with_derived, without_derived};
use crate::{Address, Depth, Error, Held, Loader, Machine, Recipe, Result, Trace, Watch};

/// The key in a recipe's settings. It is a flag of `record` too, so no machine's setting has it.
const SETTINGS_KEY: &str = "tick";
/// Where a tick ends the run, there is no limit of steps, and this takes its place: over five
/// minutes of a DOS machine's time.
pub const PATIENCE_STEPS: u64 = 1_000_000_000;

/// The keys, buttons and mouse of a machine, as a movie holds them.
pub trait Keys {
    /// Refuses a key that the machine lacks, or a mouse if it has none.
    fn check(&self, held: &Held) -> Result<()>;

    /// Changes what is held. The program must have all of it before its next instruction. A machine
    /// that tells its program by interrupts is called again, with no change, after each of them.
    fn hold(&mut self, before: &Held, now: &Held);

    /// What the machine's own lines of input have changed since the last call.
    fn take_changes(&mut self) -> Vec<KeyChange> {
        Vec::new()
    }
}

/// Something that reached a program from its keyboard or its mouse.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyChange {
    Down(String),
    Up(String),
    /// It moved to this pixel.
    Mouse([u16; 2]),
}

/// How a run is cut into ticks. Its JSON is part of the recipe's settings, and so of the digest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TickSettings {
    /// Each arrival at this address is a tick.
    pub at: Address,
    /// The run is stopped at this tick.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<u64>,
    /// The run fails once this many steps have passed with no tick.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patience: Option<u64>,
    /// Its lines of input are a movie's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub movie: bool,
    /// Lines of the machine's own, which it is given beside the movie.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preamble: Vec<String>,
    /// Watches are read at ticks alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sampled: bool,
}

impl TickSettings {
    /// Those among a run's or a recipe's settings, if it has ticks.
    pub fn among(settings: &crate::JsonMap) -> Result<Option<Self>> {
        let Some(json) = settings.get(SETTINGS_KEY) else { return Ok(None) };
        let settings = Self::deserialize(json);
        settings
            .map(Some)
            .map_err(|cause| Error::invalid(format!("the settings of ticks: {cause}")))
    }

    /// The recipe with these in place of any that it had.
    #[must_use]
    pub fn added_to(&self, mut recipe: Recipe) -> Recipe {
        let json = serde_json::to_value(self).expect("plain data has a JSON form");
        recipe.settings.insert(SETTINGS_KEY.to_owned(), json);
        recipe
    }
}

/// Loads a machine, with ticks if its recipe asks for them.
pub(crate) fn load(load: Loader, recipe: &Recipe) -> Result<Box<dyn Machine>> {
    let Some(settings) = TickSettings::among(&recipe.settings)? else {
        return load(recipe).map(with_derived);
    };
    let mut plain = recipe.clone();
    plain.settings.shift_remove(SETTINGS_KEY);
    Ok(Box::new(Ticking::new(with_derived(load(&plain)?), settings)?))
}

/// The machine as its own crate made it.
pub fn without_ticks(machine: &mut dyn Machine) -> &mut dyn Machine {
    if !(&*machine as &dyn Any).is::<Ticking>() {
        return without_derived(machine);
    }
    let ticking = (machine as &mut dyn Any).downcast_mut::<Ticking>();
    without_derived(ticking.expect("its type was just checked").inner_mut())
}

/// As [`Machine::observe`], but the watches show each change in a run that samples them at ticks.
pub fn observe_each_step(
    machine: &mut dyn Machine,
    depth: Depth,
    watches: &[Watch],
    trace: &mut Trace,
) -> Result<()> {
    match (&mut *machine as &mut dyn Any).downcast_mut::<Ticking>() {
        Some(ticking) => {
            ticking.stop_sampling();
            ticking.inner_mut().observe(depth, watches, trace)
        }
        None => machine.observe(depth, watches, trace),
    }
}

/// How many ticks have begun, if the machine has ticks.
pub fn tick_count(machine: &dyn Machine) -> Option<u64> {
    Some((machine as &dyn Any).downcast_ref::<Ticking>()?.count())
}

/// Whether a movie drives the machine, so that its lines are a movie's.
pub fn follows_movie(machine: &dyn Machine) -> bool {
    (machine as &dyn Any).downcast_ref::<Ticking>().is_some_and(Ticking::follows_movie)
}

/// Whether a machine that has ticks and keys takes this line as one of a movie.
pub fn is_movie_line(line: &[u8]) -> bool {
    line.trim_ascii_start().first().is_some_and(u8::is_ascii_digit)
}
