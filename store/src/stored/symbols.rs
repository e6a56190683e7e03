//! A run's symbols.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracedb_model::{Address, Error, Hook, Meaning, Result, Symbol, Symbols, state_bytes};

/// No first version starts with this byte.
const VERSION_MARK: u8 = 0xFF;

#[derive(Serialize, Deserialize)]
struct Table<H> {
    by_name: BTreeMap<String, Symbol>,
    routines: BTreeMap<u64, String>,
    hooks: BTreeMap<u64, H>,
}

/// It has room for the two options of a DOS hook, and no other.
#[derive(Serialize, Deserialize)]
struct HookV1 {
    name: String,
    address: u64,
    far: Option<bool>,
    arguments: Vec<String>,
    pascal: bool,
    result: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct HookV2 {
    name: String,
    address: u64,
    arguments: Vec<String>,
    result: Option<String>,
    /// A JSON object.
    options: String,
}

impl HookV1 {
    fn of(hook: &Hook) -> Self {
        let flag = |key: &str| hook.options.get(key).and_then(serde_json::Value::as_bool);
        Self {
            name: hook.name.clone(),
            address: hook.address.0,
            far: flag("far"),
            arguments: hook.arguments.clone(),
            pascal: flag("pascal").unwrap_or(false),
            result: hook.result.clone(),
        }
    }

    fn into_hook(self) -> Result<Hook> {
        let Self { name, address, far, arguments, pascal, result } = self;
        let options = serde_json::Map::from_iter([
            ("far".to_owned(), far.into()),
            ("pascal".to_owned(), pascal.into()),
        ]);
        Ok(Hook { name, address: Address(address), arguments, result, options })
    }
}

impl HookV2 {
    fn of(hook: &Hook) -> Self {
        let Hook { name, address, arguments, result, options } = hook.clone();
        let options = serde_json::Value::Object(options).to_string();
        Self { name, address: address.0, arguments, result, options }
    }

    fn into_hook(self) -> Result<Hook> {
        let Self { name, address, arguments, result, options } = self;
        let options = serde_json::from_str(&options).map_err(Error::damaged)?;
        Ok(Hook { name, address: Address(address), arguments, result, options })
    }
}

impl<H> Table<H> {
    fn of(symbols: &Symbols, store_hook: fn(&Hook) -> H) -> Self {
        Self {
            by_name: symbols.data().map(|symbol| (symbol.name.clone(), symbol.clone())).collect(),
            routines: symbols.routines().map(|(at, name)| (at, name.to_owned())).collect(),
            hooks: symbols.hooks().map(|hook| (hook.address.0, store_hook(hook))).collect(),
        }
    }

    fn into_symbols(self, read_hook: fn(H) -> Result<Hook>) -> Result<Symbols> {
        let mut symbols = Symbols::default();
        for symbol in self.by_name.into_values() {
            symbols.insert(symbol);
        }
        for (address, name) in self.routines {
            symbols.insert(Symbol { name, meaning: Meaning::Routine { address }, watch: false });
        }
        for hook in self.hooks.into_values() {
            symbols.insert_hook(read_hook(hook)?);
        }
        Ok(symbols)
    }
}

/// Uses the first version where it loses nothing.
pub(crate) fn encode(symbols: &Symbols) -> Vec<u8> {
    let fits_v1 = |hook: &Hook| HookV1::of(hook).into_hook().is_ok_and(|kept| kept == *hook);
    if symbols.hooks().all(fits_v1) {
        state_bytes::encode(&Table::of(symbols, HookV1::of))
    } else {
        [vec![VERSION_MARK, 2], state_bytes::encode(&Table::of(symbols, HookV2::of))].concat()
    }
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Symbols> {
    match bytes {
        [VERSION_MARK, 2, rest @ ..] => {
            state_bytes::decode::<Table<_>>(rest)?.into_symbols(HookV2::into_hook)
        }
        _ => state_bytes::decode::<Table<_>>(bytes)?.into_symbols(HookV1::into_hook),
    }
}
