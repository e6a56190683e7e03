//! The font services of DOS/V: INT 15h AX=5000h, and the routines that it hands out.

use std::sync::Arc;

use tracedb_model::{Error, Result};

use super::font::glyph;
use super::rom::{FONT_ROUTINE_BYTES, FONT_ROUTINES};
use crate::cpu::{AX, BX, CX, DX, ES, SI};
use crate::pc::Pc;

/// Whether a font has two-byte codes, and its width and height.
type Shape = (bool, u8, u8);

/// A routine's place in this list tells which font it reads.
const SHAPES: [Shape; 6] = [
    (false, 8, 16),
    (false, 8, 19),
    (false, 12, 24),
    (false, 12, 30),
    (true, 16, 16),
    (true, 24, 24),
];
const NO_SUCH_SIZE: u8 = 3;

const fn glyph_bytes((_, width, height): Shape) -> usize {
    width.div_ceil(8) as usize * height as usize
}

/// A font in the FONTX2 format.
#[derive(Clone, Debug)]
pub(crate) struct FontFile {
    shape: Shape,
    /// The first and last code of each run of glyphs.
    blocks: Vec<(u16, u16)>,
    first_glyph: usize,
    bytes: Arc<[u8]>,
}

impl FontFile {
    pub(crate) fn parse(bytes: Arc<[u8]>) -> Result<Self> {
        let Some(&[.., width, height, is_double, block_count]) =
            bytes.first_chunk::<18>().filter(|header| header.starts_with(b"FONTX2"))
        else {
            return Err(Error::invalid("a DOS/V font must be a FONTX2 file"));
        };
        let shape = (is_double != 0, width, height);
        if !SHAPES.contains(&shape) {
            return Err(Error::invalid(format!("DOS/V has no font of {width} by {height}")));
        }
        let mut blocks = vec![(0, 0xFF)];
        let mut first_glyph = 17;
        if shape.0 {
            let table = bytes[18..].as_chunks().0.iter().take(block_count.into());
            blocks = table
                .map(|&[a, b, c, d]| (u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d])))
                .collect();
            first_glyph = 18 + 4 * usize::from(block_count);
        }
        let glyphs: usize = blocks.iter().map(|&(first, last)| (first..=last).len()).sum();
        if bytes.len() < first_glyph + glyphs * glyph_bytes(shape) {
            return Err(Error::invalid(format!("the font is cut short of its {glyphs} glyphs")));
        }
        Ok(Self { shape, blocks, first_glyph, bytes })
    }

    fn glyph(&self, code: u16) -> Option<&[u8]> {
        let mut before = 0;
        for &(first, last) in &self.blocks {
            if (first..=last).contains(&code) {
                let size = glyph_bytes(self.shape);
                return Some(
                    &self.bytes[self.first_glyph + (before + usize::from(code - first)) * size..]
                        [..size],
                );
            }
            before += (first..=last).len();
        }
        None
    }
}

/// Without a file, a single byte gets the ROM's glyph, and two bytes get an empty box.
fn stand_in(shape @ (is_double, width, height): Shape, code: u16) -> Vec<u8> {
    let mut rows = Vec::with_capacity(glyph_bytes(shape));
    for y in 0..usize::from(height) {
        let dots = if !is_double {
            u32::from(glyph(code as u8, 16).get(y).copied().unwrap_or(0)) << 24
        } else if y == 0 || y + 1 == usize::from(height) {
            u32::MAX
        } else {
            1 << 31 | 1 << (32 - width)
        };
        rows.extend(&dots.to_be_bytes()[..width.div_ceil(8).into()]);
    }
    rows
}

/// AX=5000h: BH is 1 for two-byte codes, and DH and DL are the size. Returns the routine in ES:BX.
pub(super) fn find_routine(pc: &mut Pc) {
    let wanted = (pc.cpu.high(BX) & 1 != 0, pc.cpu.high(DX), pc.cpu.low(DX));
    let Some(index) = SHAPES.iter().position(|&shape| shape == wanted) else {
        return pc.return_status(NO_SUCH_SIZE);
    };
    pc.cpu.set_far(ES, BX, FONT_ROUTINES.plus(index as u16 * FONT_ROUTINE_BYTES));
    pc.return_status(0);
}

/// The routine: it copies the glyph of code CX to ES:SI.
pub(crate) fn read_glyph(pc: &mut Pc, fonts: &[FontFile]) {
    let index = pc.cpu.place().linear().wrapping_sub(FONT_ROUTINES.linear())
        / u32::from(FONT_ROUTINE_BYTES);
    let Some(&shape) = SHAPES.get(index as usize) else { return };
    let code = if shape.0 { pc.cpu[CX] } else { pc.cpu[CX] & 0xFF };
    let own = fonts.iter().filter(|font| font.shape == shape).find_map(|font| font.glyph(code));
    pc.memory
        .write_all(pc.cpu.far(ES, SI), &own.map_or_else(|| stand_in(shape, code), <[u8]>::to_vec));
    pc.cpu.set_low(AX, 0);
}
