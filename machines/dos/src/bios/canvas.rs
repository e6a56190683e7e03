//! Characters and pixels in any mode, as the BIOS draws them.

use std::borrow::Cow;
use std::ops::Range;

use super::data;
use super::modes::{GRAPHICS_FONT, Kind, Mode};
use crate::cpu::vector;
use crate::devices::STRIPE_BYTES;
use crate::devices::vga::CURSOR_ADDRESS;
use crate::memory::{Far, Memory, PLANE_BYTES, TEXT_MEMORY, VIDEO_WINDOW};
use crate::pc::Pc;

/// In modes of up to 16 colours, a colour with this bit flips the pixel's bits.
const XOR: u8 = 0x80;
const UPPER_CGA_FONT: u8 = 0x1F;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cell {
    pub(crate) column: u32,
    pub(crate) row: u32,
}

impl From<u16> for Cell {
    fn from(word: u16) -> Self {
        Self { column: (word & 0xFF).into(), row: (word >> 8).into() }
    }
}

/// Where a pixel is: in the first `count` of these bytes, `bits` in each from bit `shift` up.
struct Dot {
    addresses: [u32; 4],
    count: usize,
    bits: u32,
    shift: u32,
}

/// One page of the present mode.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Canvas {
    pub(super) mode: Mode,
    page: u8,
    start: u32,
    planes_start: u32,
    /// The memory of the VESA modes, and the bytes of a line in it.
    svga: Range<u32>,
    svga_pitch: u32,
    pub(crate) columns: u32,
    pub(crate) rows: u32,
    glyph_height: u32,
}

impl Canvas {
    pub(crate) fn shown(pc: &Pc) -> Self {
        Self::page(pc, pc.memory.byte(data::ACTIVE_PAGE))
    }

    pub(super) fn page(pc: &Pc, page: u8) -> Self {
        let mode = Mode::present(pc);
        let memory = &pc.memory;
        let has_pages = mode.kind == Kind::Text || mode.kind == Kind::Planar && mode.height < 480;
        let page = if has_pages { page & 7 } else { 0 };
        let glyph_height = u32::from(memory.word(data::GLYPH_HEIGHT)).clamp(1, 32);
        let mut columns = u32::from(memory.word(data::COLUMNS)).clamp(1, 255);
        let mut rows = u32::from(memory.byte(data::LAST_ROW)) + 1;
        if mode.kind != Kind::Text {
            columns = columns.min(128);
            rows = rows.min(u32::from(mode.height).div_ceil(glyph_height));
        }
        let start = u32::from(page) * u32::from(memory.word(data::PAGE_BYTES));
        Self {
            mode,
            page,
            start,
            planes_start: memory.planes_start(),
            svga: memory.svga(),
            svga_pitch: pc.devices.added.svga.pitch.into(),
            columns,
            rows,
            glyph_height,
        }
    }

    pub(super) fn cursor_address(page: u8) -> Far {
        data::CURSORS.plus(2 * u16::from(page & 7))
    }

    pub(crate) fn cursor(&self, pc: &Pc) -> Cell {
        pc.memory.word(Self::cursor_address(self.page)).into()
    }

    pub(super) fn move_cursor(&self, pc: &mut Pc, to: Cell) {
        pc.memory.write16(Self::cursor_address(self.page), (to.row << 8 | to.column & 0xFF) as u16);
        if self.page == pc.memory.byte(data::ACTIVE_PAGE) {
            let address = self.start / 2 + to.row * self.columns + to.column;
            pc.devices.vga.set_crtc_word(CURSOR_ADDRESS, address as u16);
        }
    }

    /// The addresses that hold a scan line, or a text row, from a column of cells on: one for each
    /// plane, or the same one four times. The second number is the bytes of a column.
    fn line(&self, column: u32, y: u32) -> ([u32; 4], u32) {
        let at = y * self.columns + column;
        match self.mode.kind {
            Kind::Text => ([self.mode.text_memory() + (self.start + 2 * at) % 0x8000; 4], 2),
            Kind::Cga(bits) => {
                let line_bytes = u32::from(self.mode.width) / 8 * bits;
                let stripes = line_bytes / 40;
                let in_stripe = (y / stripes * line_bytes + column * bits) % STRIPE_BYTES;
                ([TEXT_MEMORY + y % stripes * STRIPE_BYTES + in_stripe; 4], bits)
            }
            Kind::Packed(bytes) => {
                // The last column starts a whole column before the end.
                let room = (self.svga.len() as u32).saturating_sub(8 * bytes);
                let offset = y.saturating_mul(self.svga_pitch).saturating_add(8 * column * bytes);
                let first = if room == 0 { VIDEO_WINDOW } else { self.svga.start };
                ([first + offset.min(room); 4], 8 * bytes)
            }
            Kind::Planar => {
                let first = self.planes_start + (self.start + at) % PLANE_BYTES;
                ([0, 1, 2, 3].map(|plane| first + plane * PLANE_BYTES), 1)
            }
            Kind::Chained => ([VIDEO_WINDOW + 8 * at % PLANE_BYTES; 4], 8),
        }
    }

    fn planes(&self) -> usize {
        if self.mode.kind == Kind::Planar { 4 } else { 1 }
    }

    /// The bytes behind a row of cells, by scan line and plane. A line that wraps round has none.
    pub(super) fn lines_of_row(&self, row: u32) -> impl Iterator<Item = Option<Range<usize>>> {
        let height = if self.mode.kind == Kind::Text { 1 } else { self.glyph_height };
        (row * height..(row + 1) * height).flat_map(move |y| {
            let (starts, column_bytes) = self.line(0, y);
            let length = self.columns * column_bytes;
            let is_unbroken =
                self.line(self.columns - 1, y).0[0] + column_bytes == starts[0] + length;
            let line = move |start: u32| start as usize..(start + length) as usize;
            starts.into_iter().take(self.planes()).map(move |it| is_unbroken.then(|| line(it)))
        })
    }

    /// All that [`Canvas::glyph_row`] reads.
    pub(super) fn fonts<'a>(&self, memory: &'a Memory) -> [Cow<'a, [u8]>; 2] {
        let length = 256 * self.glyph_height as u16;
        [GRAPHICS_FONT, UPPER_CGA_FONT].map(|font| {
            let start = memory.far(vector(font));
            let first = start.linear() as usize;
            let last = start.plus(length - 1).linear() as usize;
            if last == first + usize::from(length - 1) {
                Cow::Borrowed(&memory.bytes()[first..=last])
            } else {
                (0..length).map(|offset| memory.byte(start.plus(offset))).collect()
            }
        })
    }

    fn locate(&self, x: u32, y: u32) -> Dot {
        let (addresses, bits) = self.line(x / 8, y);
        let skipped = x % 8 * bits;
        let in_a_row = |first: u32| [0, 1, 2, 3].map(|index| first + index);
        match self.mode.kind {
            Kind::Packed(bytes) => {
                let addresses = in_a_row(addresses[0] + skipped / 8);
                Dot { addresses, count: bytes as usize, bits: 8, shift: 0 }
            }
            // A Tandy's mode 0Ah has eight low bits in one byte, and their high bits in the next.
            Kind::Cga(2) if self.mode.width == 640 => {
                Dot { addresses: in_a_row(addresses[0]), count: 2, bits: 1, shift: 7 - x % 8 }
            }
            _ => {
                let addresses = addresses.map(|first| first + skipped / 8);
                Dot { addresses, count: self.planes(), bits, shift: 8 - bits - skipped % 8 }
            }
        }
    }

    pub(super) fn pixel(&self, memory: &Memory, x: u32, y: u32) -> u8 {
        let Dot { addresses, count, bits, shift } = self.locate(x, y);
        addresses[..count].iter().rev().fold(0, |colour, &at| {
            colour << 1 | memory.bytes()[at as usize] >> shift & 0xFF >> (8 - bits)
        })
    }

    pub(super) fn put_pixel(&self, memory: &mut Memory, x: u32, y: u32, colour: u8) {
        let Dot { addresses, count, bits, shift } = self.locate(x, y);
        // Direct colour has no palette, so the BIOS draws in white on black.
        let is_white = bits == 8 && count > 1 && colour != 0;
        let mask = 0xFF_u8 >> (8 - bits) << shift;
        let flips = bits < 8 && colour & XOR != 0;
        for (plane, &at) in addresses[..count].iter().enumerate() {
            let old = memory.bytes()[at as usize];
            let new = if is_white { mask } else { colour >> plane << shift & mask };
            memory.store(at, &[if flips { old ^ new } else { old & !mask | new }]);
        }
    }

    fn glyph_row(&self, memory: &Memory, character: u8, y: u32) -> u8 {
        let (font, index) = match self.mode.kind {
            Kind::Cga(_) if character >= 128 => (UPPER_CGA_FONT, character - 128),
            _ => (GRAPHICS_FONT, character),
        };
        memory
            .byte(memory.far(vector(font)).plus((u32::from(index) * self.glyph_height + y) as u16))
    }

    /// `colour` is an attribute in text modes, where `keeps_attribute` leaves the old one.
    pub(crate) fn put(
        &self,
        pc: &mut Pc,
        at: Cell,
        [character, colour]: [u8; 2],
        keeps_attribute: bool,
    ) {
        let memory = &mut pc.memory;
        if self.mode.kind == Kind::Text {
            let cell = &[character, colour][..if keeps_attribute { 1 } else { 2 }];
            return memory.store(self.line(at.column, at.row).0[0], cell);
        }
        let has_whole_bytes = matches!(self.mode.kind, Kind::Chained | Kind::Packed(_));
        let background = if has_whole_bytes { 0 } else { colour & XOR };
        for y in 0..self.glyph_height {
            let dots = self.glyph_row(memory, character, y);
            for x in 0..8 {
                let colour = if dots << x & 0x80 != 0 { colour } else { background };
                self.put_pixel(memory, 8 * at.column + x, at.row * self.glyph_height + y, colour);
            }
        }
    }

    /// A character and its attribute. In graphics modes it is recognised by its shape, or else 0.
    pub(crate) fn get(&self, memory: &Memory, at: Cell) -> [u8; 2] {
        if self.mode.kind == Kind::Text {
            let at = self.line(at.column, at.row).0[0] as usize;
            return [memory.bytes()[at], memory.bytes()[at + 1]];
        }
        let dot = |x, y| self.pixel(memory, 8 * at.column + x, at.row * self.glyph_height + y);
        let row = |y| (0..8).fold(0, |dots, x| dots << 1 | u8::from(dot(x, y) != 0));
        let shape: Vec<u8> = (0..self.glyph_height).map(row).collect();
        let fits = |&character: &u8| {
            (0..).zip(&shape).all(|(y, &dots)| self.glyph_row(memory, character, y) == dots)
        };
        [(b' '..=u8::MAX).chain(1..b' ').find(fits).unwrap_or(0), 0]
    }

    /// Moves a rectangle's contents up by `lines`, or down if negative. 0 clears it.
    pub(super) fn scroll(
        &self,
        memory: &mut Memory,
        first: Cell,
        last: Cell,
        lines: i32,
        fill: u8,
    ) {
        let end =
            Cell { column: self.columns.min(last.column + 1), row: self.rows.min(last.row + 1) };
        let scale = if self.mode.kind == Kind::Text { 1 } else { self.glyph_height };
        let range = first.row * scale..end.row * scale;
        let columns = end.column.saturating_sub(first.column);
        for index in 0..range.len() as u32 {
            let y = if lines < 0 { range.end - 1 - index } else { range.start + index };
            let from = y.checked_add_signed(lines * scale as i32);
            let from = from.filter(|from| lines != 0 && range.contains(from));
            let (targets, column_bytes) = self.line(first.column, y);
            for (plane, &to) in targets[..self.planes()].iter().enumerate() {
                let from = from.map(|from| self.line(first.column, from).0[plane]);
                let room = memory.bytes().len() - to.max(from.unwrap_or(0)) as usize;
                let count = room.min((columns * column_bytes) as usize);
                let bytes = match (from, self.mode.kind) {
                    (Some(from), _) => memory.bytes()[from as usize..][..count].to_vec(),
                    (None, Kind::Text) => [b' ', fill].repeat(count / 2),
                    (None, Kind::Planar) => vec![(fill >> plane & 1) * 0xFF; count],
                    (None, _) => vec![fill; count],
                };
                memory.store(to, &bytes);
            }
        }
    }

    /// Writes a character at the cursor, or obeys a control character, and scrolls as needed.
    pub(crate) fn teletype(&self, pc: &mut Pc, cell: [u8; 2], keeps_attribute: bool) {
        let mut at = self.cursor(pc);
        match cell[0] {
            0x07 => {}
            0x08 => at.column = at.column.saturating_sub(1),
            b'\n' => at.row += 1,
            b'\r' => at.column = 0,
            _ => {
                self.put(pc, at, cell, keeps_attribute);
                at.column += 1;
            }
        }
        if at.column >= self.columns {
            at = Cell { column: 0, row: at.row + 1 };
        }
        if at.row >= self.rows {
            at.row = self.rows - 1;
            self.note_top_row(pc);
            let fill = if self.mode.kind == Kind::Text { self.get(&pc.memory, at)[1] } else { 0 };
            self.scroll(&mut pc.memory, 0.into(), u16::MAX.into(), 1, fill);
        }
        self.move_cursor(pc, at);
    }

    /// Before it scrolls off.
    fn note_top_row(&self, pc: &mut Pc) {
        if !pc.is_version_1() {
            let cells =
                (0..self.columns).map(|column| self.get(&pc.memory, Cell { column, row: 0 }));
            let row: Vec<u8> = cells.map(|[character, _]| character).collect();
            pc.devices.journal.scrolled_rows.extend([row.trim_ascii_end(), b"\n"].concat());
        }
    }
}
