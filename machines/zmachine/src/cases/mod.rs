//! Generates test cases: lists of commands that reach code which earlier ones did not.
//!
//! A case follows the route for a while and then goes its own way. At each turn a few commands are
//! tried from the same moment, and the first that reaches a new routine or branch is played.
//! `player` makes up commands for `explore` from the same `vocabulary`, in their full `spelling`.

mod player;
mod spelling;
mod vocabulary;

use fastrand::Rng;
use tracedb_model::{Coverage, Error, Recipe, Result, Stop, kinds};

pub use self::player::Lexicon;
use self::vocabulary::{Vocabulary, nouns_in};
use crate::machine::ZMachine;
use crate::snapshot::Moment;
use crate::state::Given;

/// More tries find new code sooner, and take longer.
const TRIES_PER_TURN: usize = 4;
/// A case ends early where this many commands in a row are unfit.
const UNFIT_TRIES_MAX: usize = 50;
/// This many equal replies in a row mean that the story only offers to restart or quit.
const DEAD_END_REPLIES: usize = 12;
/// A generated command that runs longer than this is taken for an endless loop.
const TURN_STEPS_MAX: u64 = 2_000_000;
/// Each start costs a copy of dynamic memory, so a longer route has starts at intervals.
const STARTS_MAX: usize = 1000;

/// One list of commands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    pub lines: Vec<String>,
    /// How many routines and ways of branches it is the first to reach.
    pub news: usize,
}

/// A moment of the route at which the story waits for a command.
struct Start {
    route_lines: usize,
    moment: Moment,
    reply: String,
}

/// A generated command that has been played.
struct Turn {
    before: Moment,
    marks_before: usize,
    line: String,
    reply: String,
}

/// Generates cases for one story. Equal arguments give equal cases.
///
/// A generated command never causes a warning, touches a file or the clock's seed, or ends the
/// story, so that a case runs alike on any interpreter with the same random numbers.
pub struct CaseGenerator {
    machine: ZMachine,
    vocabulary: Vocabulary,
    rng: Rng,
    route: Vec<String>,
    starts: Vec<Start>,
}

impl CaseGenerator {
    /// Plays `route`, which may be empty. What it reaches is not new to the cases.
    pub fn new(recipe: &Recipe, route: &[String], seed: u64) -> Result<Self> {
        let mut machine = ZMachine::new(recipe)?;
        let vocabulary = Vocabulary::of_story(&machine.cpu).ok_or_else(|| {
            Error::invalid("the story's dictionary has no words to make commands of")
        })?;
        machine.cpu.start_coverage();
        let interval = route.len() / STARTS_MAX + 1;
        let mut starts = Vec::new();
        for route_lines in 0..=route.len() {
            let Some(reply) = run_turn(&mut machine, u64::MAX) else { break };
            if route_lines % interval == 0 && machine.cpu.state.files.dialog.is_none() {
                starts.push(Start { route_lines, moment: machine.cpu.moment(), reply });
            }
            machine.cpu.state.given = route.get(route_lines).map(|line| typed(line));
        }
        if starts.is_empty() {
            return Err(Error::invalid("the story ends without asking for a command"));
        }
        Ok(Self { machine, vocabulary, rng: Rng::with_seed(seed), route: route.to_vec(), starts })
    }

    /// Some of the route, and then `turns` generated commands; fewer if it comes to a dead end.
    pub fn generate(&mut self, turns: usize) -> Case {
        let start = &self.starts[self.rng.u32(..self.starts.len() as u32) as usize];
        let mut lines = self.route[..start.route_lines].to_vec();
        let end = lines.len() + turns;
        let mut mentioned = nouns_in(&self.machine.cpu, &start.reply);
        self.machine.cpu.put_back(start.moment.clone());
        let marks_before = self.machine.cpu.marks.count();
        // The last turns that had one and the same reply, and the turn before them.
        let mut recent: Vec<Turn> = Vec::new();
        let mut retreats = 0;
        while lines.len() < end
            && let Some(turn) = self.play_turn(&mentioned)
        {
            // A refusal only repeats the command's nouns; a description brings new ones.
            let nouns = nouns_in(&self.machine.cpu, &turn.reply);
            if nouns.len() > 2 {
                mentioned = nouns;
            }
            lines.push(turn.line.clone());
            if recent.last().is_some_and(|last| last.reply != turn.reply) {
                recent.drain(..recent.len() - 1);
            }
            recent.push(turn);
            if recent.len() > DEAD_END_REPLIES {
                // A new way to die is worth a short case. From a known one, go back.
                if self.machine.cpu.marks.count() > recent[0].marks_before || retreats >= turns {
                    break;
                }
                lines.truncate(lines.len() - recent.len());
                self.machine.cpu.put_back(recent.swap_remove(0).before);
                recent.clear();
                retreats += 1;
            }
        }
        Case { lines, news: self.machine.cpu.marks.count() - marks_before }
    }

    /// What the route and all cases so far have reached.
    pub fn coverage(&self) -> Coverage {
        self.machine.cpu.coverage()
    }

    /// Chooses and plays one command.
    fn play_turn(&mut self, mentioned: &[String]) -> Option<Turn> {
        let Self { machine, vocabulary, rng, .. } = self;
        let before = machine.cpu.moment();
        let marks_before = machine.cpu.marks.count();
        let was_at_key = machine.waits_for_key();
        let mut near = vocabulary.nouns_at_hand(&machine.cpu);
        near.extend(mentioned.iter().map(String::as_str));
        for tries in 1..=UNFIT_TRIES_MAX {
            let phrase = vocabulary.phrase(rng);
            let line = vocabulary.command(&phrase, &near, rng);
            machine.cpu.is_unportable = false;
            machine.cpu.state.given = Some(typed(&line));
            let reply = run_turn(machine, machine.cpu.step + TURN_STEPS_MAX);
            let is_usable = !machine.cpu.is_unportable && (was_at_key || !machine.waits_for_key());
            let is_new = machine.cpu.marks.count() > marks_before;
            if let Some(reply) = reply
                && is_usable
                && (is_new || tries >= TRIES_PER_TURN)
            {
                if is_new {
                    vocabulary.remember(phrase);
                }
                return Some(Turn { before, marks_before, line, reply });
            }
            machine.cpu.marks.rewind(marks_before);
            machine.cpu.put_back(before.clone());
        }
        None
    }
}

fn typed(line: &str) -> Given {
    Given::Line { text: line.into(), is_preamble: false }
}

/// The reply, if the story asks for more input by the step `until`.
fn run_turn(machine: &mut ZMachine, until: u64) -> Option<String> {
    let mut reply = String::new();
    loop {
        let stop = machine.advance(until);
        let trace = &mut machine.cpu.trace;
        for event in
            trace.events.iter().filter(|event| trace.kind_of(event) == kinds::OUTPUT.as_bytes())
        {
            reply += &String::from_utf8_lossy(trace.payload_of(event));
        }
        trace.clear();
        match stop {
            Stop::NeedsInput => return Some(reply),
            Stop::Paused if machine.cpu.step < until => {}
            Stop::Paused | Stop::Ended(_) => return None,
        }
    }
}
