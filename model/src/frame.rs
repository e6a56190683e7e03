//! A picture of a screen.

use crate::{Error, Result, stored_frame};

/// The colours of a frame, row by row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pixels {
    /// One index a pixel. An index past the palette is black.
    Indexed { indices: Vec<u8>, palette: Vec<[u8; 3]> },
    /// Three bytes a pixel.
    Rgb(Vec<u8>),
}

/// The cells of a text mode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextScreen {
    pub columns: u32,
    pub rows: u32,
    /// A character byte and an attribute byte for each cell.
    pub cells: Vec<u8>,
}

/// A picture of a screen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub width: u32,
    pub height: u32,
    pub pixels: Pixels,
    /// What the pixels were drawn from, in a text mode.
    pub text: Option<TextScreen>,
}

impl Frame {
    /// The payload of a `frame` event.
    pub fn to_bytes(&self) -> Vec<u8> {
        stored_frame::encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let frame = stored_frame::decode(bytes)?;
        let area = u128::from(frame.width) * u128::from(frame.height);
        let pixels_fit = match &frame.pixels {
            Pixels::Indexed { indices, .. } => indices.len() as u128 == area,
            Pixels::Rgb(rgb) => rgb.len() as u128 == 3 * area,
        };
        let cells_fit = frame.text.as_ref().is_none_or(|text| {
            text.cells.len() as u128 == 2 * u128::from(text.columns) * u128::from(text.rows)
        });
        if pixels_fit && cells_fit {
            Ok(frame)
        } else {
            Err(Error::damaged("a frame's pixels do not fit its size"))
        }
    }

    /// Three bytes a pixel.
    pub fn rgb(&self) -> Vec<u8> {
        match &self.pixels {
            Pixels::Rgb(rgb) => rgb.clone(),
            Pixels::Indexed { indices, palette } => indices
                .iter()
                .flat_map(|&index| palette.get(usize::from(index)).copied().unwrap_or_default())
                .collect(),
        }
    }

    /// The machine's own bytes: text cells, or else colour indices, or else colours.
    pub fn raw(&self) -> &[u8] {
        match (&self.text, &self.pixels) {
            (Some(text), _) => &text.cells,
            (None, Pixels::Indexed { indices: bytes, .. } | Pixels::Rgb(bytes)) => bytes,
        }
    }
}
