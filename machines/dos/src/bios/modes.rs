//! The video modes, and how the BIOS sets one.

use serde_json::json;

use super::data;
use super::rom::font_address;
use crate::cpu::vector;
use crate::devices::svga::{Svga, SvgaMode};
use crate::devices::vga::{ATTRIBUTE_MODE, LAST_SCAN_LINE};
use crate::devices::{GLYPH_BYTES, MONOCHROME_MEMORY, Missing, TEXT_FONT, Video};
use crate::memory::{PLANE_BYTES, TEXT_MEMORY, VIDEO_WINDOW};
use crate::pc::Pc;

/// The vector that points at the font of graphics modes.
pub(super) const GRAPHICS_FONT: u8 = 0x43;

// The options for a change of mode, in the BIOS data area. Text has 350 lines if neither is chosen.
pub(super) const GREYS: u8 = 0x02;
pub(super) const KEEPS_PALETTE: u8 = 0x08;
pub(super) const HAS_400_LINES: u8 = 0x10;
pub(super) const HAS_200_LINES: u8 = 0x80;
pub(super) const USUAL_OPTIONS: u8 = 0x51;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    /// With one or two bits a pixel, or on a Tandy four.
    Cga(u32),
    Planar,
    Chained,
    /// A VESA mode, with so many bytes a pixel.
    Packed(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mode {
    number: u8,
    pub(super) kind: Kind,
    pub(super) width: u16,
    pub(super) height: u16,
}

impl Mode {
    fn numbered(pc: &Pc, number: u8) -> Option<Self> {
        let is_tandy = pc.devices.video() == Video::Tandy;
        let text_lines = match options(pc) {
            options if options & HAS_400_LINES != 0 => 400,
            options if options & HAS_200_LINES != 0 && number != 7 => 200,
            _ => 350,
        };
        let (kind, width, height) = match number {
            8 if is_tandy => (Kind::Cga(4), 160, 200),
            9 if is_tandy => (Kind::Cga(4), 320, 200),
            10 if is_tandy => (Kind::Cga(2), 640, 200),
            7.. if is_tandy => return None,
            0 | 1 => (Kind::Text, 320, text_lines),
            2 | 3 | 7 => (Kind::Text, 640, text_lines),
            4 | 5 => (Kind::Cga(2), 320, 200),
            6 => (Kind::Cga(1), 640, 200),
            0x0D => (Kind::Planar, 320, 200),
            0x0E => (Kind::Planar, 640, 200),
            0x0F | 0x10 => (Kind::Planar, 640, 350),
            0x11 | 0x12 => (Kind::Planar, 640, 480),
            0x13 => (Kind::Chained, 320, 200),
            _ => return None,
        };
        Some(Self { number, kind, width, height })
    }

    fn of_svga(SvgaMode { number, width, height, bits }: SvgaMode) -> Self {
        // The BIOS data area has one byte for it: 68h for mode 100h, as on an S3 card.
        let number = (number - 0x98).min(0x7F) as u8;
        Self { number, kind: Kind::Packed(bits.bytes()), width, height }
    }

    /// The mode that the BIOS data area names. Programs may have written anything there.
    pub(super) fn present(pc: &Pc) -> Self {
        let text = Self { number: 3, kind: Kind::Text, width: 640, height: 400 };
        let svga = pc.devices.added.svga.mode.map(Self::of_svga);
        svga.or_else(|| Self::numbered(pc, pc.memory.byte(data::VIDEO_MODE))).unwrap_or(text)
    }

    pub(super) fn text_memory(self) -> u32 {
        if self.number == 7 { MONOCHROME_MEMORY } else { TEXT_MEMORY }
    }

    pub(super) fn colours(self) -> u16 {
        match (self.kind, self.number) {
            (Kind::Cga(bits), _) => 1 << bits,
            (Kind::Chained | Kind::Packed(_), _) => 256,
            (_, 0x11) => 2,
            _ => 16,
        }
    }

    fn glyph_height(self) -> u16 {
        match self.height {
            ..350 => 8,
            350 => 14,
            _ => 16,
        }
    }

    fn page_bytes(self) -> u16 {
        match (self.kind, self.height) {
            (Kind::Text, _) => self.width / 320 * 0x800,
            (Kind::Cga(_), _) if self.number > 8 => 0x8000,
            (Kind::Cga(_), _) => 0x4000,
            (Kind::Planar, 200) => self.width / 320 * 0x2000,
            (Kind::Planar, 350) => 0x8000,
            (Kind::Planar, _) => 0xA000,
            (Kind::Chained | Kind::Packed(_), _) => 0x2000,
        }
    }

    fn crtc(self) -> Vec<u8> {
        let (across, pitch) = match (self.width, self.kind) {
            (640, _) | (_, Kind::Chained | Kind::Packed(_)) => {
                ([0x5F, 0x4F, 0x50, 0x82, 0x54, 0x80], 0x28)
            }
            _ => ([0x2D, 0x27, 0x28, 0x90, 0x2B, 0x80], 0x14),
        };
        let (total, retrace, blanking) = match self.height {
            350 => ([0xBF, 0x1F, 0], [0x83, 0x85, 0x5D], [0x63, 0xBA]),
            200 | 400 => ([0xBF, 0x1F, 0], [0x9C, 0x8E, 0x8F], [0x96, 0xB9]),
            // All other sizes keep the time of 480 lines, at 60 Hz.
            _ => ([0x0B, 0x3E, 0], [0xEA, 0x8C, 0xDF], [0xE7, 0x04]),
        };
        let (cell, underline, control) = match (self.kind, self.height) {
            (Kind::Text, 200) => ([0xC7, 0x06, 0x07], 0x1F, 0xA3),
            (Kind::Text, 350) => ([0x4D, 0x0B, 0x0C], 0x1F, 0xA3),
            (Kind::Text, _) => ([0x4F, 0x0D, 0x0E], 0x1F, 0xA3),
            (Kind::Cga(2), _) => ([0xC1, 0, 0], 0, 0xA2),
            (Kind::Cga(_), _) => ([0xC1, 0, 0], 0, 0xC2),
            (Kind::Planar, 200) => ([0xC0, 0, 0], 0, 0xE3),
            (Kind::Planar, _) => ([0x40, 0, 0], 0, 0xE3),
            (Kind::Chained | Kind::Packed(_), _) => ([0x41, 0, 0], 0x40, 0xA3),
        };
        [
            &across[..],
            &total,
            &cell,
            &[0; 4],
            &retrace,
            &[pitch, underline],
            &blanking,
            &[control, 0xFF],
        ]
        .concat()
    }

    /// The DAC entry of each of the 16 colours.
    fn attribute_colour(self, index: u8) -> u8 {
        match (self.number, index) {
            (0x13.., _) | (_, 0) => index,
            (4 | 5, 1..=3) => 0x11 + 2 * index,
            (4 | 5, 4 | 5) => 2 * index - 6,
            (6, _) => 0x17,
            (7, 1..=8) | (0x0F, 1) => 7,
            (7 | 0x0F | 0x11, _) => 0x3F,
            (4 | 5 | 0x0D | 0x0E, _) => index & 7 | (index & 8) << 1,
            _ => ega_entry(index),
        }
    }

    fn dac_colour(self, entry: u8) -> [u8; 3] {
        match (self.kind, self.height, entry) {
            (Kind::Chained | Kind::Packed(_), _, _) => vga_colour(entry),
            (_, _, 64..) => [0; 3],
            (Kind::Cga(_) | Kind::Planar, 200, _) => {
                ega_colour(ega_entry(entry & 7 | entry >> 1 & 8))
            }
            _ => ega_colour(entry),
        }
    }
}

fn options(pc: &Pc) -> u8 {
    let has_options = !pc.is_version_1() && pc.devices.video().is_vga();
    if has_options { pc.memory.byte(data::MODE_OPTIONS) } else { USUAL_OPTIONS }
}

pub(super) fn grey(colour: [u8; 3]) -> [u8; 3] {
    let [red, green, blue] = colour.map(u32::from);
    [((77 * red + 151 * green + 28 * blue + 128) >> 8) as u8; 3]
}

fn ega_entry(index: u8) -> u8 {
    match index {
        6 => 0x14,
        8.. => 0x30 + index,
        _ => index,
    }
}

/// An entry's bits are the weak red, green and blue, and then the strong.
fn ega_colour(entry: u8) -> [u8; 3] {
    [2, 1, 0].map(|bit| (entry >> bit & 1) * 42 + (entry >> (bit + 3) & 1) * 21)
}

/// The EGA's colours, 16 greys, then a wheel of 24 hues at nine strengths.
fn vga_colour(entry: u8) -> [u8; 3] {
    const SHADES: [u8; 16] = [0, 5, 8, 11, 14, 17, 20, 24, 28, 32, 36, 40, 45, 50, 56, 63];
    const RED_BY_HUE: [usize; 24] =
        [0, 1, 2, 3, 4, 4, 4, 4, 4, 4, 4, 4, 4, 3, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0];
    const LEVELS: [[u8; 5]; 9] = [
        [0, 16, 31, 47, 63],
        [31, 39, 47, 55, 63],
        [45, 49, 54, 58, 63],
        [0, 7, 14, 21, 28],
        [14, 17, 21, 24, 28],
        [20, 22, 24, 26, 28],
        [0, 4, 8, 12, 16],
        [8, 10, 12, 14, 16],
        [11, 12, 13, 15, 16],
    ];
    match usize::from(entry) {
        0..16 => ega_colour(ega_entry(entry)),
        grey @ 16..32 => [SHADES[grey - 16]; 3],
        248.. => [0; 3],
        at => [0, 16, 8].map(|turn| LEVELS[(at - 32) / 24][RED_BY_HUE[(at - 32 + turn) % 24]]),
    }
}

/// INT 10h AH=00h. The top bit of `request` keeps the contents of video memory.
pub(super) fn set_mode(pc: &mut Pc, request: u8) {
    let number = if pc.devices.video() == Video::Hercules { 7 } else { request & 0x7F };
    let keeps_memory = request & 0x80 != 0;
    // A program may ask again for the VESA mode whose number AH=0Fh gave it.
    let svga = SvgaMode::numbered(u16::from(number) + 0x98).filter(|_| number < 0x7F);
    if let Some(mode) = Mode::numbered(pc, number) {
        enter(pc, mode, keeps_memory);
        pc.devices.journal.event("mode", json!({ "mode": mode.number }));
    } else if let Some(mode) = svga.filter(|_| super::vesa::is_fitted(pc)) {
        set_svga_mode(pc, mode, keeps_memory);
    } else {
        pc.lacks(Missing::VideoMode(number));
    }
}

pub(super) fn set_svga_mode(pc: &mut Pc, mode: SvgaMode, keeps_memory: bool) {
    enter(pc, Mode::of_svga(mode), keeps_memory);
    pc.devices.added.svga = Svga { mode: Some(mode), pitch: mode.line_bytes(), ..Svga::default() };
    pc.memory.map_bank(Some(0));
    pc.devices.journal.event("mode", json!({ "mode": mode.number }));
}

pub(super) fn svga_glyph_height(mode: SvgaMode) -> u16 {
    Mode::of_svga(mode).glyph_height()
}

fn enter(pc: &mut Pc, mode: Mode, keeps_memory: bool) {
    let video_options = match pc.devices.video() {
        Video::Vga => [0x60 | u8::from(keeps_memory) << 7, 0x09, options(pc), 0x0B],
        _ => [0; 4],
    };
    set_registers(pc, mode);
    let memory = &mut pc.memory;
    memory.map_bank(None);
    pc.devices.added.svga = Svga::default();
    pc.devices.added.adapter.set_mode(memory, mode.number);
    if !keeps_memory {
        match mode.kind {
            Kind::Text => memory.store(mode.text_memory(), &[b' ', 7].repeat(0x4000)),
            Kind::Cga(_) => memory.store(TEXT_MEMORY, &[0; 0x8000]),
            Kind::Packed(_) => memory.store(memory.svga().start, &vec![0; memory.svga().len()]),
            Kind::Planar | Kind::Chained => {
                memory.store(VIDEO_WINDOW, &vec![0; PLANE_BYTES as usize]);
                memory.store(memory.planes_start(), &vec![0; 4 * PLANE_BYTES as usize]);
            }
        }
    }
    let glyph_height = mode.glyph_height();
    memory.write8(data::VIDEO_MODE, mode.number);
    memory.write16(data::COLUMNS, mode.width / 8);
    memory.write16(data::PAGE_BYTES, mode.page_bytes());
    memory.write16(data::PAGE_START, 0);
    memory.write_all(data::CURSORS, &[0; 16]);
    memory.write16(data::CURSOR_SHAPE, 0x0607);
    memory.write8(data::ACTIVE_PAGE, 0);
    memory.write16(data::CRTC_PORT, if mode.number == 7 { 0x3B4 } else { 0x3D4 });
    memory.write8(data::CGA_COLOURS, if mode.number == 6 { 0x3F } else { 0x30 });
    memory.write8(data::LAST_ROW, (mode.height / glyph_height - 1) as u8);
    memory.write16(data::GLYPH_HEIGHT, glyph_height);
    memory.write_all(data::VIDEO_OPTIONS, &video_options);
    memory.write_far(vector(GRAPHICS_FONT), font_address(glyph_height));
    if mode.kind == Kind::Text {
        load_rom_font(pc, glyph_height);
    }
}

fn set_registers(pc: &mut Pc, mode: Mode) {
    // The sequencer's plane mask and memory mode, the graphics controller's mode and map, and the
    // attribute controller's mode and planes.
    let [planes, memory_mode, graphics_mode, map, attribute_mode, shown] = match mode.kind {
        Kind::Text if mode.number == 7 => [3, 2, 0x10, 0x0A, 0x0E, 15],
        Kind::Text => [3, 2, 0x10, 0x0E, 0x0C, 15],
        Kind::Cga(2) => [3, 2, 0x30, 0x0F, 0x01, 3],
        Kind::Cga(_) => [1, 6, 0x00, 0x0D, 0x01, 1],
        Kind::Planar => [15, 6, 0x00, 0x05, 0x01, 15],
        Kind::Chained | Kind::Packed(_) => [15, 0x0E, 0x40, 0x05, 0x41, 15],
    };
    let options = options(pc);
    let vga = &mut pc.devices.vga;
    vga.crtc[..25].copy_from_slice(&mode.crtc());
    let clocking = u8::from(mode.kind != Kind::Text) | u8::from(vga.crtc[1] < 0x40) << 3;
    vga.sequencer = [3, clocking, planes, 0, memory_mode, 0, 0, 0];
    vga.miscellaneous = match (mode.number, mode.height) {
        (7, _) => 0x66,
        (_, 350) => 0xA3,
        (_, 400) => 0x67,
        (_, 480) => 0xE3,
        _ => 0x63,
    };
    vga.dac_mask = 0xFF;
    for index in 0..16 {
        vga.attributes[usize::from(index)] = mode.attribute_colour(index);
    }
    vga.attributes[ATTRIBUTE_MODE..][..5].copy_from_slice(&[attribute_mode, 0, shown, 0, 0]);
    if options & KEEPS_PALETTE == 0 {
        for (entry, colour) in (0..=u8::MAX).zip(vga.palette_mut()) {
            let usual = mode.dac_colour(entry);
            *colour = if options & GREYS == 0 { usual } else { grey(usual) };
        }
    }
    pc.memory.planar.registers[..9].copy_from_slice(&[0, 0, 0, 0, 0, graphics_mode, map, 15, 0xFF]);
    vga.remap(&mut pc.memory);
}

pub(super) fn load_rom_font(pc: &mut Pc, height: u16) {
    let glyphs = pc.memory.read_all(font_address(height), 256 * usize::from(height));
    load_font(pc, 0, &glyphs, height);
}

/// Gives text modes new glyphs, from character `first` on.
pub(super) fn load_font(pc: &mut Pc, first: u16, glyphs: &[u8], height: u16) {
    for (character, rows) in (u32::from(first)..256).zip(glyphs.chunks(height.into())) {
        pc.memory.store(pc.memory.planes_start() + TEXT_FONT + character * GLYPH_BYTES, rows);
    }
}

/// Changes the number of text rows to suit glyphs of `height`.
pub(super) fn fit_rows(pc: &mut Pc, height: u16) {
    let doubling = if Mode::present(pc).height == 200 { 2 } else { 1 };
    let vga = &mut pc.devices.vga;
    vga.crtc[LAST_SCAN_LINE] = vga.crtc[LAST_SCAN_LINE] & 0xE0 | (height - 1) as u8;
    let rows = (vga.shown_lines() as u16 / doubling / height).clamp(1, 256);
    let row_bytes = pc.memory.word(data::COLUMNS).wrapping_mul(2);
    pc.memory.write8(data::LAST_ROW, (rows - 1) as u8);
    pc.memory.write16(data::GLYPH_HEIGHT, height);
    pc.memory.write16(data::PAGE_BYTES, rows.wrapping_mul(row_bytes).wrapping_add(0xFF) & 0xFF00);
}
