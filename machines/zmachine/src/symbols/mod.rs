//! Reads the three kinds of symbol file, and refuses one that is for another story.

mod inform;
mod reform;

use std::collections::BTreeSet;

use tracedb_model::{
    Address, ByteOrder, Dimension, Error, Meaning, MemoryType, Result, Symbol, Symbols,
    parse_number, read_symbol_toml, text_reader,
};

use crate::cpu::Cpu;
use crate::routines::Scanner;

/// How the binary debugging files of ZILF and of Inform before 6.33 start.
const BINARY_DEBUG_FILE: [u8; 2] = [0xDE, 0xBF];

pub fn read(cpu: &Cpu, file: &[u8]) -> Result<Symbols> {
    if file.starts_with(&BINARY_DEBUG_FILE) {
        return Err(Error::invalid(
            "a binary debugging file cannot be read: use the XML that Inform 6.33 and later write",
        ));
    }
    let mut utf8 = Vec::new();
    std::io::copy(&mut text_reader(file), &mut utf8).map_err(Error::invalid)?;
    let text = String::from_utf8_lossy(&utf8);
    let symbols = if text.trim_start().starts_with('<') {
        inform::read(cpu, text.trim_start())?.into_symbols()
    } else if reform::is_reform(&text) {
        reform::read(cpu, &text)?.into_symbols()
    } else {
        read_toml(cpu, file)?
    };
    check_routines(cpu, &symbols)?;
    Ok(symbols)
}

fn read_toml(cpu: &Cpu, file: &[u8]) -> Result<Symbols> {
    let address = |text: &str| match parse_number(text) {
        Some(address) if address < cpu.memory.len() as u64 => Ok(Address(address)),
        Some(_) => Err(Error::invalid(format!("{text} is beyond the end of this story"))),
        None => Err(Error::invalid(format!("`{text}` is no address"))),
    };
    // These keys mean nothing to a story, but its symbol files may hold them.
    let unused_keys = ["far", "convention"];
    let symbols = read_symbol_toml(file, ByteOrder::Big, &address, &unused_keys)?;
    for symbol in symbols.data() {
        // A symbol may stop short at an object, unless it is to be recorded.
        if let Meaning::Expression(start) = &symbol.meaning
            && (symbol.watch || cpu.place(&format!("{start}.parent")).is_err())
        {
            cpu.place(start).map_err(|error| Error::invalid(error).at(&symbol.name))?;
        }
    }
    Ok(symbols)
}

/// A patched story still takes the original's symbols, so a few routines may be amiss.
fn check_routines(cpu: &Cpu, symbols: &Symbols) -> Result<()> {
    let mut scanner = Scanner::new(&cpu.story);
    let total = symbols.routines().count();
    let amiss: Vec<_> = symbols
        .routines()
        .filter(|&(address, _)| scanner.body(address as usize).is_none())
        .collect();
    match amiss.first() {
        Some((address, name)) if amiss.len() * 4 > total => Err(Error::invalid(format!(
            "the symbols are not for this story ({}): {} of their {total} routines are not in it, \
             such as {name} at {address:#06x}; a routine is named by its byte address",
            cpu.story.edition(),
            amiss.len(),
        ))),
        _ => Ok(()),
    }
}

/// The names in another tool's file.
struct Names<'a> {
    cpu: &'a Cpu,
    symbols: Symbols,
    taken: BTreeSet<String>,
    objects: Vec<(u16, String)>,
    properties: Vec<(u16, String)>,
}

impl<'a> Names<'a> {
    fn new(cpu: &'a Cpu) -> Self {
        let objects = Vec::new();
        let properties = Vec::new();
        Self { cpu, symbols: Symbols::default(), taken: BTreeSet::new(), objects, properties }
    }

    /// Adds a symbol and gives its name, which ends in `number` if the plain one is in use.
    fn add(&mut self, name: &str, number: usize, meaning: Meaning) -> String {
        let is_machines_own = self.cpu.place(name).is_ok_and(|own| match &meaning {
            Meaning::Expression(expression) => self.cpu.place(expression).ok() != Some(own),
            _ => true,
        });
        let is_free = !is_machines_own && self.taken.insert(name.to_owned());
        let name = if is_free { name.to_owned() } else { format!("{name}_{number}") };
        self.symbols.insert(Symbol { name: name.clone(), meaning, watch: false });
        name
    }

    fn global(&mut self, name: &str, index: usize) {
        self.add(name, index, Meaning::Expression(self.cpu.global_expression(index)));
    }

    fn object(&mut self, name: &str, number: u16) {
        let name = self.add(name, number.into(), Meaning::Expression(format!("object[{number}]")));
        self.objects.push((number, name));
    }

    fn property(&mut self, name: &str, number: u16) {
        self.properties.push((number, name.to_owned()));
    }

    /// An array of bytes or words with the counts of `shape`, unless it does not fit the story.
    fn array(&mut self, name: &str, address: usize, element_bytes: usize, shape: &[usize]) {
        let size = shape.iter().try_fold(element_bytes, |size, &count| size.checked_mul(count));
        let fits = |size| (1..=self.cpu.memory.len().saturating_sub(address)).contains(&size);
        let ty = MemoryType::parse(if element_bytes == 1 { "u8" } else { "u16" }, ByteOrder::Big);
        let Some(ty) = ty else { return };
        if !size.is_some_and(fits) {
            return;
        }
        let dimension = |(at, &count): (usize, &usize)| Dimension {
            first: 0,
            count: count as u64,
            stride: (element_bytes * shape[at + 1..].iter().product::<usize>()) as u64,
        };
        let dimensions = shape.iter().enumerate().map(dimension).collect();
        self.add(name, address, Meaning::Memory { address: address as u64, ty, dimensions });
    }

    fn routine(&mut self, name: &str, address: u64) {
        let meaning = Meaning::Routine { address };
        self.symbols.insert(Symbol { name: name.to_owned(), meaning, watch: false });
    }

    /// Also names each property that an object has, as in `troll.strength`.
    fn into_symbols(mut self) -> Symbols {
        let table = &self.cpu.objects;
        let story = &self.cpu.story.bytes;
        self.properties.retain(|(number, _)| (1..=table.property_max).contains(number));
        self.properties.sort();
        self.properties.dedup_by_key(|(number, _)| *number);
        for (object, object_name) in &self.objects {
            for (number, name) in &self.properties {
                let is_built_in = self.cpu.object_field(*object, name).is_some();
                if !is_built_in && matches!(table.property(story, *object, *number), Ok(Some(_))) {
                    self.symbols.insert(Symbol {
                        name: format!("{object_name}.{name}"),
                        meaning: Meaning::Expression(format!(
                            "object[{object}].property[{number}]"
                        )),
                        watch: false,
                    });
                }
            }
        }
        self.symbols
    }
}
