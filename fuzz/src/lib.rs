//! What the targets in `fuzz_targets/` share. `fuzz/run` runs one.

mod numbers;

// Its allocator ends a target that asks for more than 2 GiB.
use tracedb_fuzzing as _;
use tracedb_model::{Machine, Symbols};

/// An array may have thousands of watches, which are all alike.
const WATCHES_READ: usize = 20;

/// The start of an input, for a parser that takes one line.
pub fn first_line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).lines().next().unwrap_or_default().to_owned()
}

/// Reads the bytes as a symbol file, and their first line as an expression and as an address.
pub fn read_names(machine: &dyn Machine, known: &Symbols, bytes: &[u8]) {
    if let Ok(symbols) = machine.read_symbols(bytes) {
        use_symbols(&symbols);
        for watch in symbols.watches().iter().take(WATCHES_READ) {
            drop(machine.value(&watch.expression));
        }
    }
    let line = first_line(bytes);
    let expression = known.expression(&line).unwrap_or_else(|| line.clone());
    drop(machine.value(&expression));
    machine.extent(&expression);
    drop(machine.address(&line));
    known.watches_for(&line);
    known.why_no_value(&line);
}

/// Asks of symbols what the commands do.
pub fn use_symbols(symbols: &Symbols) {
    for symbol in symbols.data().take(WATCHES_READ) {
        symbols.expression(&symbol.name);
        symbols.name_at(symbol.extent().end.saturating_sub(1));
    }
}
