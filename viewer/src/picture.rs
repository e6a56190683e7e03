//! Frames as images inside a page.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use tracedb_model::{Frame, Pixels, Result};
use tracedb_query::diff::{FrameDiff, Options, diff_frames};
use tracedb_query::png_bytes;

/// Lighter than any dimmed pixel, so that it shows without its hue too.
const HIGHLIGHT: [u8; 3] = [255, 110, 230];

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

/// Both frames, then the left one dimmed, with the pixels that differ on top.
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
    let pixels = Pixels::Rgb(difference.differs.iter().enumerate().flat_map(pixel).collect());
    let marked = Frame { width, height, pixels, text: None };
    Ok((difference, [Picture::of(left)?, Picture::of(right)?, Picture::of(&marked)?]))
}
