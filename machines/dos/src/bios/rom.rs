//! The ROM: a few real instructions around each service, so that programs can hook and chain.

use super::font::glyph;
use crate::cpu::{SERVICE_OPCODE, vector};
use crate::memory::{Far, Memory};

pub(crate) const ROM_SEGMENT: u16 = 0xF000;
/// The length of the instruction that calls a service.
pub(crate) const SERVICE_BYTES: u16 = 4;

// Services that belong to no interrupt.
pub(crate) const XMS_SERVICE: u16 = 0x100;
pub(crate) const FONT_SERVICE: u16 = 0x101;
pub(crate) const RESET_SERVICE: u16 = 0x102;

pub(crate) const XMS_ENTRY: Far = Far::new(ROM_SEGMENT, 0x3100);
pub(crate) const FAR_RETURN: Far = Far::new(ROM_SEGMENT, 0x3120);
/// Programs find the EMS driver by the name at offset 0Ah of its handler's segment.
const EMS_DEVICE: Far = Far::new(0xF320, 0x000A);
pub(crate) const EMS_NAME: &str = "EMMXXXX0";
pub(super) const FONT_ROUTINES: Far = Far::new(ROM_SEGMENT, 0x3400);
pub(super) const FONT_ROUTINE_BYTES: u16 = 8;
const FONT_ROUTINES_COUNT: u16 = 6;
pub(super) const VIDEO_ABILITIES: Far = Far::new(ROM_SEGMENT, 0x3500);
pub(super) const CONFIGURATION: Far = Far::new(ROM_SEGMENT, 0xE6F5);
/// Where every PC has the first half of its 8 by 8 font.
const CGA_FONT: Far = Far::new(ROM_SEGMENT, 0xFA6E);

const STI: u8 = 0xFB;
const IRET: u8 = 0xCF;
const RETF: u8 = 0xCB;
/// MOV AL,20h; OUT 20h,AL
const END_OF_INTERRUPT: [u8; 4] = [0xB0, 0x20, 0xE6, 0x20];

pub(crate) fn font_address(height: u16) -> Far {
    Far::new(
        ROM_SEGMENT,
        [0x4000, 0x4800, 0x5600][usize::from(height > 8) + usize::from(height > 14)],
    )
}

/// INT 21h lands at F000:14C0, as in DOSBox, so that its logs compare equal.
fn handler_address(number: u8) -> Far {
    match number {
        0x67 => EMS_DEVICE.plus(0x16),
        _ => Far::new(ROM_SEGMENT, 0x10A0 + 32 * u16::from(number)),
    }
}

fn service(number: u16) -> [u8; 4] {
    let [low, high] = number.to_le_bytes();
    [SERVICE_OPCODE[0], SERVICE_OPCODE[1], low, high]
}

fn handler(number: u8) -> Vec<u8> {
    let call = service(number.into());
    let parts: &[&[u8]] = match number {
        // Hooks for programs to take over.
        0x01..=0x04 | 0x1B | 0x1C | 0x23 | 0x24 | 0x28 | 0x2A => &[],
        // PUSH DS, AX, DX; INT 1Ch; CLI; the end; POP DX, AX, DS
        0x08 => {
            &[&call, &[0x1E, 0x50, 0x52, 0xCD, 0x1C, 0xFA], &END_OF_INTERRUPT, &[0x5A, 0x58, 0x1F]]
        }
        0x09 => &[&call, &[0x50], &END_OF_INTERRUPT, &[0x58]],
        0x0A..=0x0F => &[&[0x50], &END_OF_INTERRUPT, &[0x58]],
        // All registers are pushed and popped. The second controller is told too: OUT 0A0h,AL.
        0x74 => &[
            &[0x1E, 0x06, 0x50, 0x51, 0x52, 0x53, 0x55, 0x56, 0x57],
            &call,
            &[0xFA],
            &END_OF_INTERRUPT,
            &[0xE6, 0xA0, 0x5F, 0x5E, 0x5D, 0x5B, 0x5A, 0x59, 0x58, 0x07, 0x1F],
        ],
        0x15 | 0x16 | 0x1A | 0x21 => &[&[STI], &call],
        // Absolute disk access leaves the flags on the stack.
        0x25 | 0x26 => &[&call, &[RETF]],
        _ => &[&call],
    };
    [&parts.concat()[..], &[IRET]].concat()
}

pub(super) fn install(memory: &mut Memory) {
    let mut put = |at: Far, bytes: &[u8]| memory.store(at.linear(), bytes);
    for number in 0..=u8::MAX {
        put(handler_address(number), &handler(number));
        let target = match number {
            0x1F => font_address(8).plus(128 * 8),
            // Programs look among these for a vector that is free, or for their driver.
            0x60..=0x66 | 0x78..=0x7F => continue,
            _ => handler_address(number),
        };
        put(vector(number), &[target.offset.to_le_bytes(), target.segment.to_le_bytes()].concat());
    }
    // The short jump and three NOPs are there for other drivers to patch.
    put(XMS_ENTRY, &[&[0xEB, 3, 0x90, 0x90, 0x90], &service(XMS_SERVICE)[..], &[RETF]].concat());
    put(FAR_RETURN, &[RETF]);
    put(EMS_DEVICE, EMS_NAME.as_bytes());
    for index in 0..FONT_ROUTINES_COUNT {
        let routine = [&service(FONT_SERVICE)[..], &[RETF]].concat();
        put(FONT_ROUTINES.plus(index * FONT_ROUTINE_BYTES), &routine);
    }
    for height in [8, 14, 16] {
        let glyphs: Vec<_> =
            (0..=u8::MAX).map(|character| glyph(character, height.into())).collect();
        put(font_address(height), &glyphs.concat());
    }
    put(CGA_FONT, &(0..128).map(|character| glyph(character, 8)).collect::<Vec<_>>().concat());
    put(VIDEO_ABILITIES, &[0xFF, 0xE0, 0x0F, 0, 0, 0, 0, 0x07, 0x02, 0x08, 0xFF, 0x0E]);
    put(CONFIGURATION, &[8, 0, 0xFC, 0, 1, 0x70]);
    put(Far::new(0xC000, 0), &[0x55, 0xAA, 0x40]);
    put(Far::new(0xFFFF, 0), &service(RESET_SERVICE));
    put(Far::new(0xFFFF, 5), b"01/01/92\0\xFC");
}
