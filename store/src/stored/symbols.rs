//! A run's symbols.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracedb_model::{
    Address, ByteOrder, Dimension, Encoding, Error, Hook, Meaning, MemoryType, Result, Structured,
    Symbol, Symbols, state_bytes,
};

use super::{split_version, unknown_version, with_version};

/// A positional record. It is quicker to read, so it is written wherever it loses nothing.
#[derive(Serialize, Deserialize)]
struct SymbolsV1 {
    by_name: BTreeMap<String, SymbolV1>,
    routines: BTreeMap<u64, String>,
    hooks: BTreeMap<u64, HookV1>,
}

/// JSON, so a further kind of entry is a further key, with a default.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SymbolsV2 {
    data: Vec<SymbolV1>,
    routines: BTreeMap<u64, String>,
    hooks: Vec<HookV2>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    structured: Vec<StructuredV2>,
}

/// Its meaning has the JSON that exported datasets hold too, which a test pins.
#[derive(Serialize, Deserialize)]
struct StructuredV2 {
    name: String,
    meaning: Box<Structured>,
    watch: bool,
}

#[derive(Serialize, Deserialize)]
struct SymbolV1 {
    name: String,
    meaning: MeaningV1,
    watch: bool,
}

#[derive(Serialize, Deserialize)]
enum MeaningV1 {
    Expression(String),
    Memory { address: u64, ty: TypeV1, dimensions: Vec<DimensionV1> },
    Routine { address: u64 },
}

#[derive(Serialize, Deserialize)]
struct TypeV1 {
    encoding: EncodingV1,
    width: u16,
    is_big_endian: bool,
}

#[derive(Serialize, Deserialize)]
enum EncodingV1 {
    Unsigned,
    Signed,
    Ieee,
    Microsoft,
    Text,
    Pascal,
}

#[derive(Serialize, Deserialize)]
struct DimensionV1 {
    first: i64,
    count: u64,
    stride: u64,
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
    options: serde_json::Map<String, serde_json::Value>,
}

impl SymbolV1 {
    /// None for one with a structure, which has a form of its own.
    fn of(symbol: &Symbol) -> Option<Self> {
        let Symbol { name, meaning, watch } = symbol.clone();
        let store = |Dimension { first, count, stride }| DimensionV1 { first, count, stride };
        let meaning = match meaning {
            Meaning::Expression(start) => MeaningV1::Expression(start),
            Meaning::Memory { address, ty, dimensions } => {
                let dimensions = dimensions.into_iter().map(store).collect();
                MeaningV1::Memory { address, ty: TypeV1::of(ty), dimensions }
            }
            Meaning::Routine { address } => MeaningV1::Routine { address },
            Meaning::Structured(_) => return None,
        };
        Some(Self { name, meaning, watch })
    }

    fn into_symbol(self) -> Result<Symbol> {
        let read = |DimensionV1 { first, count, stride }| Dimension { first, count, stride };
        let meaning = match self.meaning {
            MeaningV1::Expression(start) => Meaning::Expression(start),
            MeaningV1::Memory { address, ty, dimensions } => {
                let dimensions = dimensions.into_iter().map(read).collect();
                Meaning::Memory { address, ty: ty.into_type()?, dimensions }
            }
            MeaningV1::Routine { address } => Meaning::Routine { address },
        };
        Ok(Symbol { name: self.name, meaning, watch: self.watch })
    }
}

impl StructuredV2 {
    fn of(symbol: &Symbol) -> Option<Self> {
        let Meaning::Structured(meaning) = &symbol.meaning else { return None };
        Some(Self { name: symbol.name.clone(), meaning: meaning.clone(), watch: symbol.watch })
    }
}

impl TypeV1 {
    fn of(ty: MemoryType) -> Self {
        let (encoding, width, order) = ty.parts();
        let encoding = match encoding {
            Encoding::Unsigned => EncodingV1::Unsigned,
            Encoding::Signed => EncodingV1::Signed,
            Encoding::Ieee => EncodingV1::Ieee,
            Encoding::Microsoft => EncodingV1::Microsoft,
            Encoding::Text => EncodingV1::Text,
            Encoding::Pascal => EncodingV1::Pascal,
        };
        Self { encoding, width, is_big_endian: order == ByteOrder::Big }
    }

    fn into_type(self) -> Result<MemoryType> {
        let encoding = match self.encoding {
            EncodingV1::Unsigned => Encoding::Unsigned,
            EncodingV1::Signed => Encoding::Signed,
            EncodingV1::Ieee => Encoding::Ieee,
            EncodingV1::Microsoft => Encoding::Microsoft,
            EncodingV1::Text => Encoding::Text,
            EncodingV1::Pascal => Encoding::Pascal,
        };
        let order = if self.is_big_endian { ByteOrder::Big } else { ByteOrder::Little };
        MemoryType::new(encoding, self.width, order)
            .ok_or_else(|| Error::damaged("a symbol has an unknown type"))
    }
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

    fn into_hook(self) -> Hook {
        let Self { name, address, far, arguments, pascal, result } = self;
        let options = serde_json::Map::from_iter([
            ("far".to_owned(), far.into()),
            ("pascal".to_owned(), pascal.into()),
        ]);
        Hook { name, address: Address(address), arguments, result, options }
    }
}

impl HookV2 {
    fn of(hook: &Hook) -> Self {
        let Hook { name, address, arguments, result, options } = hook.clone();
        Self { name, address: address.0, arguments, result, options }
    }

    fn into_hook(self) -> Hook {
        let Self { name, address, arguments, result, options } = self;
        Hook { name, address: Address(address), arguments, result, options }
    }
}

fn routines_of(symbols: &Symbols) -> BTreeMap<u64, String> {
    symbols.routines().map(|(address, name)| (address, name.to_owned())).collect()
}

fn gather(
    data: impl Iterator<Item = SymbolV1>,
    routines: BTreeMap<u64, String>,
    hooks: impl Iterator<Item = Hook>,
) -> Result<Symbols> {
    let mut symbols = Symbols::default();
    for symbol in data {
        symbols.insert(symbol.into_symbol()?);
    }
    for (address, name) in routines {
        symbols.insert(Symbol { name, meaning: Meaning::Routine { address }, watch: false });
    }
    for hook in hooks {
        symbols.insert_hook(hook);
    }
    Ok(symbols)
}

pub(crate) fn encode(symbols: &Symbols) -> Vec<u8> {
    let first = state_bytes::encode(&SymbolsV1 {
        by_name: symbols.data().filter_map(SymbolV1::of).map(|it| (it.name.clone(), it)).collect(),
        routines: routines_of(symbols),
        hooks: symbols.hooks().map(|hook| (hook.address.0, HookV1::of(hook))).collect(),
    });
    if decode(&first).is_ok_and(|read| read == *symbols) {
        return first;
    }
    let second = SymbolsV2 {
        data: symbols.data().filter_map(SymbolV1::of).collect(),
        structured: symbols.data().filter_map(StructuredV2::of).collect(),
        routines: routines_of(symbols),
        hooks: symbols.hooks().map(HookV2::of).collect(),
    };
    with_version(2, &serde_json::to_vec(&second).expect("symbols have a JSON form"))
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Symbols> {
    match split_version(bytes) {
        (1, record) => {
            let SymbolsV1 { by_name, routines, hooks } = state_bytes::decode(record)?;
            gather(by_name.into_values(), routines, hooks.into_values().map(HookV1::into_hook))
        }
        (2, json) => {
            let SymbolsV2 { data, routines, hooks, structured } =
                serde_json::from_slice(json).map_err(Error::damaged)?;
            let mut symbols =
                gather(data.into_iter(), routines, hooks.into_iter().map(HookV2::into_hook))?;
            for StructuredV2 { name, meaning, watch } in structured {
                symbols.insert(Symbol { name, meaning: Meaning::Structured(meaning), watch });
            }
            Ok(symbols)
        }
        (version, _) => Err(unknown_version(version)),
    }
}
