//! A CHIP-8 interpreter. Of tracedb it knows only the memory, which notes what was written.

use serde::{Deserialize, Serialize};
use tracedb::machine::PagedMemory;

pub const PROGRAM_START: usize = 0x200;
/// The screen follows the 4 KB that programs can address, with a byte for each pixel.
pub const SCREEN_START: usize = 0x1000;
pub const WIDTH: usize = 64;
pub const HEIGHT: usize = 32;
const STACK_DEPTH: usize = 16;
/// The digits 0 to F, as five rows of four bits.
const FONT: [u32; 16] = [
    0x69996, 0x26227, 0xE168F, 0xE161E, 0x99F11, 0xF8E1E, 0x68E96, 0xF1244, 0x69696, 0x69716,
    0x69F99, 0xE9E9E, 0x78887, 0xE999E, 0xF8E8F, 0xF8E88,
];

#[derive(Default, Serialize, Deserialize)]
pub struct Registers {
    pub v: [u8; 16],
    pub i: u16,
    pub pc: u16,
    pub stack: Vec<u16>,
    pub delay: u8,
    pub sound: u8,
    /// A bit for each key that is held.
    pub keys: u16,
    pub seed: u32,
}

pub struct Cpu {
    pub registers: Registers,
    pub memory: PagedMemory,
    pub shifts_in_place: bool,
    /// The address, old value and new value of each write that nobody has taken yet.
    pub writes: Vec<(usize, u8, u8)>,
}

impl Cpu {
    pub fn new(program: &[u8], seed: u32, shifts_in_place: bool) -> Self {
        let mut memory = PagedMemory::new(SCREEN_START + WIDTH * HEIGHT);
        for at in 0..5 * FONT.len() {
            memory[at] = (FONT[at / 5] >> (16 - 4 * (at % 5)) << 4) as u8;
        }
        memory[PROGRAM_START..PROGRAM_START + program.len()].copy_from_slice(program);
        let registers = Registers { pc: PROGRAM_START as u16, seed, ..Registers::default() };
        Self { registers, memory, shifts_in_place, writes: Vec::new() }
    }

    pub fn opcode(&self) -> u16 {
        let pc = usize::from(self.registers.pc);
        u16::from_be_bytes([self.memory[pc % SCREEN_START], self.memory[(pc + 1) % SCREEN_START]])
    }

    /// Runs one instruction. An error is the program's fault.
    pub fn execute(&mut self) -> Result<(), String> {
        let opcode = self.opcode();
        let (x, y) = (usize::from(opcode >> 8 & 15), usize::from(opcode >> 4 & 15));
        let (address, byte, nibble) = (opcode & 0xFFF, opcode as u8, opcode as u8 & 15);
        let r = &mut self.registers;
        let (vx, vy, i) = (r.v[x], r.v[y], usize::from(r.i));
        let is_held = r.keys >> (vx & 15) & 1 == 1;
        let mut skips = false;
        r.pc += 2;
        match (opcode >> 12, byte) {
            (0x0, 0xE0) => (0..WIDTH * HEIGHT).for_each(|at| self.write(SCREEN_START + at, 0)),
            (0x0, 0xEE) => r.pc = r.stack.pop().ok_or("a return with an empty stack")?,
            (0x1, _) => r.pc = address,
            (0x2, _) if r.stack.len() == STACK_DEPTH => return Err("the stack is full".into()),
            (0x2, _) => r.stack.push(std::mem::replace(&mut r.pc, address)),
            (0x3, _) => skips = vx == byte,
            (0x4, _) => skips = vx != byte,
            (0x5, _) => skips = vx == vy,
            (0x6, _) => r.v[x] = byte,
            (0x7, _) => r.v[x] = vx.wrapping_add(byte),
            (0x8, _) if matches!(nibble, 0..=7 | 14) => self.calculate(nibble, x, vy),
            (0x9, _) => skips = vx != vy,
            (0xA, _) => r.i = address,
            (0xB, _) => r.pc = address + u16::from(r.v[0]),
            (0xC, _) => {
                r.seed = r.seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                r.v[x] = (r.seed >> 24) as u8 & byte;
            }
            (0xD, _) => self.draw(vx.into(), vy.into(), nibble.into()),
            (0xE, 0x9E) => skips = is_held,
            (0xE, 0xA1) => skips = !is_held,
            (0xF, 0x07) => r.v[x] = r.delay,
            (0xF, 0x0A) if r.keys == 0 => r.pc -= 2,
            (0xF, 0x0A) => r.v[x] = r.keys.trailing_zeros() as u8,
            (0xF, 0x15) => r.delay = vx,
            (0xF, 0x18) => r.sound = vx,
            (0xF, 0x1E) => r.i = r.i.wrapping_add(vx.into()),
            (0xF, 0x29) => r.i = 5 * u16::from(vx & 15),
            (0xF, 0x33) => self.store(i, &[vx / 100, vx / 10 % 10, vx % 10]),
            (0xF, 0x55) => {
                let v = r.v;
                self.store(i, &v[..=x]);
            }
            (0xF, 0x65) => (0..=x).for_each(|at| r.v[at] = self.memory[(i + at) % SCREEN_START]),
            _ => return Err(format!("{opcode:04X} is no instruction")),
        }
        self.registers.pc = (self.registers.pc + 2 * u16::from(skips)) & 0xFFF;
        Ok(())
    }

    fn calculate(&mut self, operation: u8, x: usize, vy: u8) {
        let v = &mut self.registers.v;
        let vx = v[x];
        let shifted = if self.shifts_in_place { vx } else { vy };
        let (result, flag) = match operation {
            0 => (vy, None),
            1 => (vx | vy, None),
            2 => (vx & vy, None),
            3 => (vx ^ vy, None),
            4 => (vx.wrapping_add(vy), Some(vx.checked_add(vy).is_none())),
            5 => (vx.wrapping_sub(vy), Some(vx >= vy)),
            6 => (shifted >> 1, Some(shifted & 1 == 1)),
            7 => (vy.wrapping_sub(vx), Some(vy >= vx)),
            _ => (shifted << 1, Some(shifted >= 0x80)),
        };
        v[x] = result;
        v[15] = flag.map_or(v[15], u8::from);
    }

    fn draw(&mut self, left: usize, top: usize, rows: usize) {
        self.registers.v[15] = 0;
        for (row, y) in (top % HEIGHT..HEIGHT).take(rows).enumerate() {
            let bits = self.memory[(usize::from(self.registers.i) + row) % SCREEN_START];
            for (column, x) in (left % WIDTH..WIDTH).take(8).enumerate() {
                if bits << column & 0x80 != 0 {
                    let at = SCREEN_START + y * WIDTH + x;
                    self.registers.v[15] |= self.memory[at];
                    self.write(at, self.memory[at] ^ 1);
                }
            }
        }
    }

    fn store(&mut self, start: usize, bytes: &[u8]) {
        for (at, &byte) in (start..).zip(bytes) {
            self.write(at % SCREEN_START, byte);
        }
    }

    pub fn write(&mut self, at: usize, byte: u8) {
        self.writes.push((at, self.memory[at], byte));
        self.memory[at] = byte;
    }
}
