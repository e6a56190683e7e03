//! The payload of a `frame` event. It is in the digest, so these types never change. Another form
//! of frame needs a further variant of [`PixelsV1`], at its end.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{Frame, Pixels, Result, TextScreen, state_bytes};

#[derive(Serialize, Deserialize)]
struct FrameV1<'a> {
    width: u32,
    height: u32,
    pixels: PixelsV1<'a>,
    text: Option<TextV1<'a>>,
}

#[derive(Serialize, Deserialize)]
enum PixelsV1<'a> {
    Indexed { indices: Cow<'a, [u8]>, palette: Cow<'a, [[u8; 3]]> },
    Rgb(Cow<'a, [u8]>),
}

#[derive(Serialize, Deserialize)]
struct TextV1<'a> {
    columns: u32,
    rows: u32,
    cells: Cow<'a, [u8]>,
}

pub(crate) fn encode(Frame { width, height, pixels, text }: &Frame) -> Vec<u8> {
    let pixels = match pixels {
        Pixels::Indexed { indices, palette } => {
            PixelsV1::Indexed { indices: indices.into(), palette: palette.into() }
        }
        Pixels::Rgb(rgb) => PixelsV1::Rgb(rgb.into()),
    };
    let text = text.as_ref().map(|TextScreen { columns, rows, cells }| TextV1 {
        columns: *columns,
        rows: *rows,
        cells: cells.into(),
    });
    state_bytes::encode(&FrameV1 { width: *width, height: *height, pixels, text })
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Frame> {
    let FrameV1 { width, height, pixels, text } = state_bytes::decode(bytes)?;
    let pixels = match pixels {
        PixelsV1::Indexed { indices, palette } => {
            Pixels::Indexed { indices: indices.into(), palette: palette.into() }
        }
        PixelsV1::Rgb(rgb) => Pixels::Rgb(rgb.into()),
    };
    let text = text.map(|TextV1 { columns, rows, cells }| TextScreen {
        columns,
        rows,
        cells: cells.into(),
    });
    Ok(Frame { width, height, pixels, text })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_of_a_frame_are_pinned() {
        let indexed = Frame {
            width: 2,
            height: 1,
            pixels: Pixels::Indexed { indices: vec![0, 255], palette: vec![[7, 8, 9]] },
            text: Some(TextScreen { columns: 1, rows: 1, cells: vec![65, 15] }),
        };
        let rgb = Frame { width: 300, height: 0, pixels: Pixels::Rgb(Vec::new()), text: None };
        let pinned: [(Frame, &[u8]); 2] = [
            (indexed, &[2, 1, 0, 2, 0, 255, 1, 7, 8, 9, 1, 1, 1, 2, 65, 15]),
            (rgb, &[251, 44, 1, 0, 1, 0, 0]),
        ];
        for (frame, bytes) in pinned {
            assert_eq!(frame.to_bytes(), bytes);
            assert_eq!(Frame::from_bytes(bytes).unwrap(), frame);
        }
    }
}
