//! Finds the ticks from which two runs that start at different points are in step.

use std::collections::VecDeque;

use tracedb_model::{Error, Result, with_commas};

use super::clock::Clocks;
use super::resync::{STATES_AGREEING, agreement, meeting_of};
use super::tokens::{self, Reader, Token};
use crate::diff::pairing::Pairing;
use crate::diff::{Both, LEFT, RIGHT, SIDES, SideName, in_order};

/// One state alone occurs by chance too easily.
const EXCERPT_TOKENS_MIN: usize = 2;

/// Where the start of one run occurs in the other.
struct Occurrence {
    /// The side that it occurs in.
    side: usize,
    tokens: usize,
    ticks: Both<u64>,
}

pub fn find(pairing: &Pairing, clocks: &mut Clocks) -> Result<Both<u64>> {
    let start = clocks.start;
    let pairs: Vec<usize> = (0..pairing.pairs().len()).collect();
    let mut budget = u64::MAX;
    let to = match agreement(pairing, clocks, start, &pairs, &mut budget)? {
        Some(to) => to,
        None => find_excerpt(pairing, clocks, &pairs)?,
    };
    // Only the surplus is skipped, so that no difference ahead of the agreement is hidden.
    let common = (to[LEFT] - start[LEFT]).min(to[RIGHT] - start[RIGHT]);
    Ok(to.map(|tick| tick - common))
}

/// An excerpt may go wrong, or end, before enough of it has agreed. Then the place where the most
/// of its start agrees will do, if there is only one.
fn find_excerpt(pairing: &Pairing, clocks: &mut Clocks, pairs: &[usize]) -> Result<Both<u64>> {
    let pairs = tokens::are_states(pairing).then_some(pairs);
    let mut best: Vec<Occurrence> = Vec::new();
    for side in SIDES {
        let excerpt = 1 - side;
        let mut reader = Reader::new(pairing, excerpt, pairs, clocks.start[excerpt]);
        let wanted = reader.peek(&mut clocks[excerpt], STATES_AGREEING)?.clone();
        let mut reader = Reader::new(pairing, side, pairs, clocks.start[side]);
        loop {
            pairing.options.check_interrupt()?;
            let here = reader.peek(&mut clocks[side], STATES_AGREEING)?;
            if here.len() < EXCERPT_TOKENS_MIN {
                break;
            }
            let tokens = count_agreeing(&wanted, here);
            if tokens >= best.first().map_or(EXCERPT_TOKENS_MIN, |best| best.tokens) {
                let first_two = |row: &VecDeque<Token>| [row[0].tick, row[1].tick];
                let ticks = meeting_of(in_order(side, first_two(here), first_two(&wanted)));
                best.retain(|other| other.tokens == tokens && other.ticks != ticks);
                if best.len() < 2 {
                    best.push(Occurrence { side, tokens, ticks });
                }
            }
            reader.pass_one();
        }
    }
    let unit = &pairing.unit;
    match best.as_slice() {
        [only] => Ok(only.ticks),
        [] => Err(Error::not_found(format!(
            "found no offset by {unit}: nothing near the start of `{}` or `{}` occurs in the other; \
             --ignore what always differs, such as a count of cycles",
            pairing.name(LEFT),
            pairing.name(RIGHT)
        ))),
        [one, other, ..] => {
            let place = |it: &Occurrence| {
                format!("{unit} {} of `{}`", with_commas(it.ticks[it.side]), pairing.name(it.side))
            };
            Err(Error::invalid(format!(
                "found more than one offset: the start of the other run fits {} as well as {}; \
                 choose with --skip-{}",
                place(one),
                place(other),
                SideName::of(one.side)
            )))
        }
    }
}

/// How many tokens of two rows are the same, and from the second on at the same distances.
fn count_agreeing(one: &VecDeque<Token>, other: &VecDeque<Token>) -> usize {
    let agrees = |&index: &usize| {
        let distance = |row: &VecDeque<Token>| row[index].tick - row[index.min(1)].tick;
        one[index].hash == other[index].hash && distance(one) == distance(other)
    };
    (0..one.len().min(other.len()).min(STATES_AGREEING)).take_while(agrees).count()
}
