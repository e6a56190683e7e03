//! Frames as images inside a page.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use tracedb_model::{Frame, Pixels, Result};
use tracedb_query::diff::{FrameDiff, Options, Region, diff_frames};
use tracedb_query::png_bytes;

/// Lighter than any dimmed pixel, so that it shows without its hue too.
const HIGHLIGHT: [u8; 3] = [255, 110, 230];
const OUTLINE: [u8; 3] = [255, 255, 255];
/// In a smaller frame each pixel is plain to see.
const OUTLINED_WIDTH_MIN: u32 = 128;
const OUTLINE_GAP: u32 = 4;

#[derive(Serialize)]
pub struct Picture {
    pub width: u32,
    pub height: u32,
    /// A `data:` address.
    pub png: String,
}

impl Picture {
    pub fn of(frame: &Frame) -> Result<Self> {
        let png = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png_bytes(frame)?));
        Ok(Self { width: frame.width, height: frame.height, png })
    }
}

/// Both frames, then the left one dimmed, with the pixels that differ on top, in boxes.
pub fn overlay([left, right]: &[Frame; 2], options: &Options) -> Result<(FrameDiff, [Picture; 3])> {
    let (difference, colours) = (diff_frames(left, right, options), left.rgb());
    let (width, height) = (difference.width, difference.height);
    let pixel = |(at, &differs): (usize, &bool)| {
        let (x, y) = (at % width as usize, at / width as usize);
        let start = 3 * (y * left.width as usize + x);
        let colour = colours.get(start..start + 3).filter(|_| x < left.width as usize);
        let grey = colour.unwrap_or_default().iter().map(|part| part / 10).sum();
        if differs { HIGHLIGHT } else { [grey; 3] }
    };
    let mut colours: Vec<[u8; 3]> = difference.differs.iter().enumerate().map(pixel).collect();
    if width >= OUTLINED_WIDTH_MIN {
        for at in difference.regions.iter().flat_map(|region| outline(region, width, height)) {
            colours[at] = if difference.differs[at] { HIGHLIGHT } else { OUTLINE };
        }
    }
    let marked = Frame { width, height, pixels: Pixels::Rgb(colours.concat()), text: None };
    Ok((difference, [Picture::of(left)?, Picture::of(right)?, Picture::of(&marked)?]))
}

/// The places of the pixels of a box around a region.
fn outline(region: &Region, width: u32, height: u32) -> impl Iterator<Item = usize> {
    let around = |start: u32, length: u32, size: u32| {
        (start.saturating_sub(OUTLINE_GAP), (start + length - 1 + OUTLINE_GAP).min(size - 1))
    };
    let (left, right) = around(region.x, region.width, width);
    let (top, bottom) = around(region.y, region.height, height);
    let across = (left..=right).flat_map(move |x| [(x, top), (x, bottom)]);
    let down = (top..=bottom).flat_map(move |y| [(left, y), (right, y)]);
    across.chain(down).map(move |(x, y)| y as usize * width as usize + x as usize)
}
