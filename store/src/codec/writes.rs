//! A chunk of memory writes. Each is told as its difference from the last by the same instruction.

use tracedb_model::{MemoryWrite, Result};

use super::wire::{BLOCK_NUMBERS, Put, Reader, malformed, unzigzag, zigzag};

pub const WRITES_MAX: usize = 1 << 16;
const SLOTS: usize = 1 << 12;

/// What the writes so far let a reader guess. A clash of slots only makes a guess worse.
struct Guesses {
    last_step: u64,
    last_pc: u64,
    by_pc: Box<[Like; SLOTS]>,
    by_address: Box<[u64; SLOTS]>,
}

/// The last write by an instruction.
#[derive(Clone, Copy, Default)]
struct Like {
    address: u64,
    new: u64,
}

impl Guesses {
    fn new() -> Self {
        Self {
            last_step: 0,
            last_pc: 0,
            by_pc: Box::new([Like::default(); SLOTS]),
            by_address: Box::new([0; SLOTS]),
        }
    }

    #[inline(always)]
    fn learn(&mut self, write: &MemoryWrite) {
        self.last_step = write.step;
        self.last_pc = write.pc;
        self.by_pc[slot(write.pc)] = Like { address: write.address, new: write.new };
        self.by_address[slot(write.address)] = write.new;
    }
}

fn slot(address: u64) -> usize {
    address as usize % SLOTS
}

/// Encodes writes as they come, while they are in the processor's cache.
#[derive(Default)]
pub struct Builder {
    pub count: usize,
    pub first_step: u64,
    pub last_step: u64,
    /// Most runs have no writes, and need none.
    guesses: Option<Guesses>,
    flow: Vec<u8>,
    addresses: Vec<u8>,
    olds: Vec<u8>,
    news: Vec<u8>,
}

impl Builder {
    pub fn extend(&mut self, writes: &[MemoryWrite]) {
        let (Some(first), Some(last)) = (writes.first(), writes.last()) else { return };
        if self.count == 0 {
            self.first_step = first.step;
        }
        self.last_step = last.step;
        self.count += writes.len();
        let guesses = self.guesses.get_or_insert_with(Guesses::new);
        let [mut addresses, mut olds, mut news] = [[0; BLOCK_NUMBERS]; 3];
        for block in writes.chunks(BLOCK_NUMBERS) {
            for (index, write) in block.iter().enumerate() {
                let like = guesses.by_pc[slot(write.pc)];
                self.flow.number(write.step - guesses.last_step);
                self.flow.uneven_number(zigzag(write.pc.wrapping_sub(guesses.last_pc)));
                self.flow.push(write.bytes);
                addresses[index] = zigzag(write.address.wrapping_sub(like.address));
                olds[index] = write.old ^ guesses.by_address[slot(write.address)];
                news[index] = zigzag(write.new.wrapping_sub(like.new));
                guesses.learn(write);
            }
            self.addresses.many_numbers(&addresses[..block.len()]);
            self.olds.many_numbers(&olds[..block.len()]);
            self.news.many_numbers(&news[..block.len()]);
        }
    }

    /// Starts the next chunk in the same memory.
    pub fn clear(&mut self) {
        self.count = 0;
        self.guesses = None;
        for section in [&mut self.flow, &mut self.addresses, &mut self.olds, &mut self.news] {
            section.clear();
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        const LENGTHS_BYTES_MAX: usize = 32;
        let sections = [&self.flow, &self.addresses, &self.olds, &self.news];
        let bytes = sections.iter().map(|section| section.len()).sum::<usize>();
        let mut out = Vec::with_capacity(bytes + LENGTHS_BYTES_MAX);
        out.number(self.count as u64);
        sections.iter().for_each(|section| out.string(section));
        out
    }
}

pub fn decode(bytes: &[u8]) -> Result<Vec<MemoryWrite>> {
    let mut reader = Reader(bytes);
    let count = reader.count()?.min(WRITES_MAX);
    let mut section = || reader.string().map(Reader);
    let (mut flow, mut addresses, mut olds, mut news) =
        (section()?, section()?, section()?, section()?);
    let mut guesses = Guesses::new();
    let mut next = || {
        let step = guesses.last_step.checked_add(flow.number()?).ok_or_else(malformed)?;
        let pc = guesses.last_pc.wrapping_add(unzigzag(flow.number()?));
        let like = &guesses.by_pc[slot(pc)];
        let address = like.address.wrapping_add(unzigzag(addresses.number()?));
        let old = olds.number()? ^ guesses.by_address[slot(address)];
        let new = like.new.wrapping_add(unzigzag(news.number()?));
        let write = MemoryWrite { step, address, old, new, pc, bytes: flow.byte()? };
        guesses.learn(&write);
        Ok(write)
    };
    (0..count).map(|_| next()).collect()
}
