//! Reads the original's symbol file for what it says about the remake. Addresses, offsets and the
//! keys of the original's machine are passed over, and none of them need be there.

use std::collections::BTreeMap;

use serde::Deserialize;
use tracedb_model::{Error, Result, text_of};

use super::plan::{Described, HookEvent, Native, Routine};

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    symbol: Vec<Named>,
    #[serde(default, rename = "struct")]
    structs: Vec<Struct>,
    #[serde(default)]
    routine: Vec<WrittenRoutine>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    #[serde(default)]
    watch: bool,
    #[serde(flatten)]
    described: Described,
}

#[derive(Deserialize)]
struct Struct {
    name: String,
    #[serde(default)]
    fields: Vec<Named>,
}

#[derive(Deserialize)]
struct WrittenRoutine {
    name: String,
    native: Option<String>,
    hook: Option<bool>,
    event: Option<HookEvent>,
    arguments: Option<Vec<String>>,
    result: Option<String>,
    /// Any key of the machine's own, such as `convention`, asks for a hook too.
    #[serde(flatten)]
    others: BTreeMap<String, toml::Value>,
}

impl WrittenRoutine {
    fn is_hooked(&self) -> bool {
        let is_described = self.event.is_some()
            || self.arguments.is_some()
            || self.result.is_some()
            || self.others.keys().any(|key| key != "address");
        self.hook.unwrap_or(is_described)
    }
}

impl Native {
    /// Adds the watches and hooks of a symbol file, and says how many those are.
    pub fn read_symbols(&mut self, file: &[u8]) -> Result<usize> {
        let file: File = toml::from_str(&text_of(file)?).map_err(Error::invalid)?;
        let mut asked = 0;
        for symbol in file.symbol {
            if symbol.watch {
                self.watch(&symbol.name);
                asked += 1;
            }
            symbol.add_to(&mut self.symbols)?;
        }
        for Struct { name, fields } in file.structs {
            let mut by_name = BTreeMap::new();
            for field in fields {
                field.add_to(&mut by_name)?;
            }
            self.structs.insert(name, by_name);
        }
        for written in file.routine {
            let hook = written.is_hooked();
            asked += usize::from(hook);
            let WrittenRoutine { name, native, event, arguments, result, .. } = written;
            if hook || native.is_some() {
                let arguments = arguments.unwrap_or_default();
                self.routines.insert(name, Routine { native, hook, event, arguments, result });
            }
        }
        Ok(asked)
    }
}

impl Named {
    fn add_to(self, all: &mut BTreeMap<String, Described>) -> Result<()> {
        if self.described.scale.is_some_and(|scale| !scale.is_normal()) {
            return Err(Error::invalid(format!("`{}` needs a `scale` that is not 0", self.name)));
        }
        all.insert(self.name, self.described);
        Ok(())
    }
}
