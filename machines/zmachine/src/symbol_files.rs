//! Reads symbol files.

use tracedb_model::{ByteOrder, Error, Result, Symbols, parse_number, read_symbol_toml};

use crate::cpu::Cpu;

pub fn read(_cpu: &Cpu, file: &[u8]) -> Result<Symbols> {
    let address = |text: &str| parse_number(text).ok_or_else(|| Error::invalid("no address"));
    read_symbol_toml(file, ByteOrder::Big, &address)
}
