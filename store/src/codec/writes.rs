//! A chunk of memory writes. Each is told as its difference from the last by the same instruction.

use tracedb_model::{MemoryWrite, Result};

use super::wire::{Put, Reader, malformed, unzigzag, zigzag};

pub const WRITES_MAX: usize = 1 << 16;
const SLOTS: usize = 1 << 12;

/// What the writes so far let a reader guess. A clash of slots only makes a guess worse.
struct Guesses {
    last: MemoryWrite,
    by_pc: Vec<MemoryWrite>,
    by_address: Vec<u64>,
}

impl Guesses {
    fn new() -> Self {
        Self {
            last: MemoryWrite::default(),
            by_pc: vec![MemoryWrite::default(); SLOTS],
            by_address: vec![0; SLOTS],
        }
    }

    fn learn(&mut self, write: MemoryWrite) {
        self.last = write;
        self.by_pc[slot(write.pc)] = write;
        self.by_address[slot(write.address)] = write.new;
    }
}

fn slot(address: u64) -> usize {
    address as usize % SLOTS
}

pub fn encode(writes: &[MemoryWrite]) -> Vec<u8> {
    let [mut flow, mut addresses, mut olds, mut news] =
        [4, 3, 3, 3].map(|usual_bytes| Vec::with_capacity(writes.len() * usual_bytes));
    let mut guesses = Guesses::new();
    for &write in writes {
        let like = &guesses.by_pc[slot(write.pc)];
        flow.number(write.step - guesses.last.step);
        flow.uneven_number(zigzag(write.pc.wrapping_sub(guesses.last.pc)));
        flow.push(write.bytes);
        addresses.uneven_number(zigzag(write.address.wrapping_sub(like.address)));
        olds.uneven_number(write.old ^ guesses.by_address[slot(write.address)]);
        news.uneven_number(zigzag(write.new.wrapping_sub(like.new)));
        guesses.learn(write);
    }
    let mut out = Vec::new();
    out.number(writes.len() as u64);
    [flow, addresses, olds, news].iter().for_each(|section| out.string(section));
    out
}

pub fn decode(bytes: &[u8]) -> Result<Vec<MemoryWrite>> {
    let mut reader = Reader(bytes);
    let count = reader.count()?.min(WRITES_MAX);
    let mut section = || reader.string().map(Reader);
    let (mut flow, mut addresses, mut olds, mut news) =
        (section()?, section()?, section()?, section()?);
    let mut guesses = Guesses::new();
    let mut next = || {
        let step = guesses.last.step.checked_add(flow.number()?).ok_or_else(malformed)?;
        let pc = guesses.last.pc.wrapping_add(unzigzag(flow.number()?));
        let like = &guesses.by_pc[slot(pc)];
        let address = like.address.wrapping_add(unzigzag(addresses.number()?));
        let old = olds.number()? ^ guesses.by_address[slot(address)];
        let new = like.new.wrapping_add(unzigzag(news.number()?));
        let write = MemoryWrite { step, address, old, new, pc, bytes: flow.byte()? };
        guesses.learn(write);
        Ok(write)
    };
    (0..count).map(|_| next()).collect()
}
