//! Splits a signal's history until the pieces fit the pixels: blocks into chunks, chunks into changes.

use std::ops::{ControlFlow, Range};

use rayon::prelude::*;
use tracedb_model::{Error, Result, SignalId, Step, Value};
use tracedb_store::{Column, Run};

use super::Window;
use super::outline::{Outline, Swing};
use crate::Query;

/// The most pieces that one pass splits. It bounds the work, and how far a value may stray.
const SPLITS_MAX: usize = 160;
/// About a second of replay.
const REPLAYED_STEPS_MAX: u64 = 50_000_000;

/// A signal in one pixel. NaN stands for what is no number.
#[derive(Clone, Copy, Debug)]
pub struct Pixel {
    /// The least and the greatest number, among which is the one that the signal comes in with.
    pub low: f64,
    pub high: f64,
    /// The number at the pixel's last step; NaN also where that was not read.
    pub last: f64,
    pub changes: bool,
}

/// Steps in which the signal changes. Between two pieces it does not.
#[derive(Clone, Debug)]
struct Piece {
    first_step: u64,
    last_step: u64,
    swing: Swing,
    /// Where to read more about it.
    chunks: Range<usize>,
}

fn number(value: &Value) -> f64 {
    value.as_float().unwrap_or(f64::NAN)
}

pub fn stored(run: &Run, id: SignalId, outline: &Outline, window: &Window) -> Result<Vec<Pixel>> {
    let blocks = outline.stretches(id).iter().map(|stretch| {
        let (first_step, last_step) = outline.blocks[stretch.block];
        Piece { first_step, last_step, swing: stretch.swing, chunks: outline.chunks(stretch) }
    });
    let chunks = split(blocks.collect(), window, &|block| chunks_of(run, id, block))?;
    let pieces = split(chunks, window, &|piece| {
        if piece.chunks.len() > 1 {
            return Ok(vec![piece.clone()]);
        }
        let column = run.chunk(piece.chunks.start)?.changes(id)?;
        Ok(pieces_of(&column, piece.swing.before, window))
    })?;
    Ok(paint(&pieces, number(&run.value_at(id, Step(window.last_step()))?), window))
}

pub fn replayed(query: &Query, run: &Run, name: &str, window: &Window) -> Result<Vec<Pixel>> {
    let first_step = window.first_step();
    let last_step = window.last_step();
    let mut held = number(&query.value(run, name, &first_step.saturating_sub(1).into())?);
    if last_step.saturating_sub(first_step) > REPLAYED_STEPS_MAX {
        return Err(Error::limit(format!(
            "`{name}` is not stored, and a plot replays at most {} million steps: zoom in",
            REPLAYED_STEPS_MAX / 1_000_000
        )));
    }
    let mut pieces: Vec<Piece> = Vec::new();
    query.history(run, name, Step(first_step)..=Step(last_step), &mut |step, value| {
        let value = number(&value);
        let before = std::mem::replace(&mut held, value);
        match pieces.last_mut().filter(|piece| step <= Step(piece.last_step)) {
            Some(piece) => piece.swing.widen(value, value),
            None => pieces.push(Piece {
                first_step: step.0,
                last_step: window.ends()[window.pixel_of(step.0)],
                swing: Swing { before, low: value, high: value },
                chunks: 0..0,
            }),
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(paint(&pieces, held, window))
}

/// Drops the pieces outside the window, and replaces those that are too wide with their parts.
fn split(
    mut pieces: Vec<Piece>,
    window: &Window,
    parts: &(dyn Fn(&Piece) -> Result<Vec<Piece>> + Sync),
) -> Result<Vec<Piece>> {
    let first_step = window.first_step();
    let last_step = window.last_step();
    pieces.retain(|piece| piece.last_step >= first_step && piece.first_step <= last_step);
    let crossed =
        |piece: &Piece| window.pixel_of(piece.last_step) - window.pixel_of(piece.first_step);
    let are_few = pieces.iter().filter(|piece| crossed(piece) > 1).count() <= SPLITS_MAX;
    let is_wide = |piece: &Piece| {
        piece.first_step < first_step
            || piece.last_step > last_step
            || crossed(piece) * SPLITS_MAX > window.pixels()
            || are_few && crossed(piece) > 1
    };
    let wide: Vec<usize> = (0..pieces.len()).filter(|&at| is_wide(&pieces[at])).collect();
    let split: Vec<Vec<Piece>> = match wide.len() {
        // Waking threads costs more than a few pieces do.
        0..=8 => wide.iter().map(|&at| parts(&pieces[at])).collect::<Result<_>>()?,
        _ => wide.par_iter().map(|&at| parts(&pieces[at])).collect::<Result<_>>()?,
    };
    for (at, parts) in wide.into_iter().zip(split).rev() {
        pieces.splice(at..=at, parts);
    }
    Ok(pieces)
}

fn chunks_of(run: &Run, id: SignalId, block: &Piece) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    for index in block.chunks.clone() {
        let chunk = run.chunk(index)?;
        if chunk.change_count(id)? > 0 {
            pieces.push(Piece {
                first_step: chunk.span().first_step,
                last_step: chunk.span().last_step,
                swing: Swing::of_chunk(&chunk, id)?,
                chunks: index..index + 1,
            });
        }
    }
    Ok(pieces)
}

/// One piece for each pixel in which the column has a change.
fn pieces_of(column: &Column, before: f64, window: &Window) -> Vec<Piece> {
    let is_integers = column.is_integers();
    let mut pieces = Vec::new();
    let value = |at: usize| number(&column.value(at));
    let mut start = column.steps.partition_point(|&step| step < window.first_step());
    while let Some(&step) = column.steps.get(start).filter(|&&step| step <= window.last_step()) {
        let end = column.count_through(window.ends()[window.pixel_of(step)]).max(start + 1);
        let before = start.checked_sub(1).map_or(before, value);
        let mut swing = Swing { before, low: f64::NAN, high: f64::NAN };
        if is_integers {
            let widen = |(low, high): (i64, i64), &bits: &u64| {
                (low.min(bits as i64), high.max(bits as i64))
            };
            let (low, high) = column.bits[start..end].iter().fold((i64::MAX, i64::MIN), widen);
            swing.widen(low as f64, high as f64);
        } else {
            (start..end).map(value).for_each(|value| swing.widen(value, value));
        }
        let last_step = column.steps[end - 1];
        pieces.push(Piece { first_step: step, last_step, swing, chunks: 0..0 });
        start = end;
    }
    pieces
}

fn paint(pieces: &[Piece], at_end: f64, window: &Window) -> Vec<Pixel> {
    let blank = Pixel { low: f64::NAN, high: f64::NAN, last: f64::NAN, changes: false };
    let mut pixels = vec![blank; window.ends().len()];
    let mut cover = |from: usize, through: usize, with: Pixel| {
        for pixel in pixels.iter_mut().take(through + 1).skip(from) {
            pixel.low = pixel.low.min(with.low);
            pixel.high = pixel.high.max(with.high);
            pixel.last = with.last;
            pixel.changes |= with.changes;
        }
    };
    let steady = |value| Pixel { low: value, high: value, last: value, changes: false };
    let mut reached = 0;
    for piece in pieces {
        let Swing { before, low, high } = piece.swing;
        let first = window.pixel_of(piece.first_step);
        cover(reached, first, steady(before));
        reached = window.pixel_of(piece.last_step);
        let low = low.min(before);
        let high = high.max(before);
        cover(first, reached, Pixel { low, high, last: f64::NAN, changes: true });
    }
    cover(reached, window.ends().len(), steady(at_end));
    pixels
}
