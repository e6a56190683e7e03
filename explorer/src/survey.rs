//! Finds out which keys a game minds, by holding each from one and the same state.

use rustc_hash::FxHashMap;
use tracedb_model::{Held, Result};

use crate::Halt;
use crate::marks::mix;
use crate::moves::NOTHING;
use crate::rig::{Approach, Beat, Rig};

/// These are held now and then, even if no survey has seen them act.
const USUAL_KEYS: [&str; 14] = [
    "left", "right", "up", "down", "space", "enter", "ctrl", "alt", "start", "select", "a", "b",
    "x", "y",
];
const OTHER_KEYS: &str = "shift esc tab backspace c d e f g h i j k l m n o p q r s t u v w z \
    0 1 2 3 4 5 6 7 8 9 , . / f1 f2 f3 f4 f5 f6 f7 f8 f9 f10";
/// Long enough for a game that looks at its keys every few ticks.
const HELD_TICKS: u32 = 6;

fn accepted<'a>(rig: &mut Rig, names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let Some(keys) = rig.machine.keys() else { return Vec::new() };
    names.filter(|name| keys.check(&Held::new([*name])).is_ok()).map(str::to_owned).collect()
}

pub(crate) fn usual_keys(rig: &mut Rig) -> Vec<String> {
    accepted(rig, USUAL_KEYS.into_iter())
}

/// Those that a survey tries, after the entry for no key.
pub(crate) fn candidates(rig: &mut Rig) -> Vec<String> {
    let mut keys = accepted(rig, USUAL_KEYS.into_iter().chain(OTHER_KEYS.split(' ')));
    keys.insert(0, String::from_utf8_lossy(NOTHING).into_owned());
    keys
}

/// What holding a key did, and the steps that it took.
pub(crate) struct Response {
    hash: u64,
    pub steps: u64,
}

pub(crate) fn response_to(
    key: &str,
    rig: &mut Rig,
    approach: &Approach,
    steps_max: u64,
    halt: Halt,
) -> Result<Response> {
    let mut response = Response { hash: 0, steps: 0 };
    if !rig.go_to(approach, halt)? {
        return Ok(response);
    }
    let start = rig.machine.step();
    let mut ways = Vec::new();
    for _ in 0..HELD_TICKS {
        let beat = rig.play(key.as_bytes(), steps_max, halt);
        ways.extend(rig.passage.ways.iter().map(|(way, _)| way.0));
        response.hash = rig.view.values.iter().map(|&value| value as u64).fold(response.hash, mix);
        if beat != Beat::Waits {
            break;
        }
    }
    ways.sort_unstable();
    ways.dedup();
    response.hash = ways.into_iter().fold(response.hash, mix);
    response.steps = rig.machine.step() - start;
    Ok(response)
}

/// The keys that did something of their own. Any key runs the keyboard's handler, so what many do
/// alike counts as nothing.
pub(crate) fn telling<'a>(
    candidates: &'a [String],
    responses: &'a [Response],
) -> impl Iterator<Item = &'a String> {
    let mut counts = FxHashMap::<u64, usize>::default();
    responses.iter().for_each(|response| *counts.entry(response.hash).or_default() += 1);
    let is_own = move |response: &Response| {
        response.hash != responses[0].hash && counts[&response.hash] <= (responses.len() / 4).max(2)
    };
    candidates.iter().zip(responses).filter(move |(_, it)| is_own(it)).map(|(key, _)| key)
}
