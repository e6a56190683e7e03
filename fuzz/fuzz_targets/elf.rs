//! ELF files, and all that is asked of their debug information.

#![no_main]

use std::path::Path;

use tracedb_dwarf::{DebugInfo, Image, Layout, Name, Registers, Thread, Type};
use tracedb_fuzz as _;

/// How far a type is followed. It may lead to itself.
const TYPE_LEVELS: u32 = 2;

struct AllOnes;

impl Thread for AllOnes {
    fn register(&mut self, _: u16) -> Option<u64> {
        Some(1)
    }

    fn number_at(&mut self, _: u64, _: usize) -> Option<u64> {
        Some(1)
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // That section names another file of the host, which would be read.
    if bytes.windows(9).any(|word| word == b"debuglink") {
        return;
    }
    let Ok(image) = Image::parse(Path::new("no-such-folder/program"), bytes) else { return };
    for symbol in image.symbols() {
        image.function_at(symbol.address);
        image.unwind(symbol.address, &Registers([1; 17]), &mut |_| Some(1));
    }
    let Ok(debug) = image.require_debug() else { return };
    for name in debug.type_names() {
        if let Some(ty) = debug.type_named(&Name::new(name)) {
            follow(debug, ty, TYPE_LEVELS);
        }
    }
    for name in debug.variable_names() {
        if let Ok(Some(variable)) = debug.variable(&Name::new(name)) {
            follow(debug, variable.ty, TYPE_LEVELS);
        }
    }
    debug.function_names().for_each(|name| ask_of_function(debug, name));
    drop(debug.line("game.cpp", 20));
});

fn follow(debug: &DebugInfo, ty: Type, levels: u32) {
    drop(debug.bytes_of(ty));
    let inner = match debug.layout(ty) {
        _ if levels == 0 => return,
        Ok(Layout::Pointer { target: inner, .. } | Layout::Array { element: inner, .. }) => {
            vec![inner]
        }
        Ok(Layout::Record(record)) => record.fields.iter().map(|field| field.ty).collect(),
        _ => return,
    };
    inner.into_iter().for_each(|ty| follow(debug, ty, levels - 1));
}

fn ask_of_function(debug: &DebugInfo, name: &str) {
    let Ok(Some(instances)) = debug.function(&Name::new(name)) else { return };
    for instance in instances {
        drop(debug.frames(instance.address));
        drop(debug.tail_calls(instance.address));
        for parameter in debug.parameters(&instance).unwrap_or_default() {
            parameter.passed.evaluate(8, 0, &mut AllOnes);
        }
    }
}
