//! Reads tracedb's own symbol files, which are the same for every machine.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use crate::{
    Address, ByteOrder, Dimension, Error, Hook, Meaning, MemoryType, Result, Symbol, Symbols,
    text_of,
};

const ARRAY_ELEMENTS_MAX: u64 = 1 << 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    symbol: Vec<Spanned<Data>>,
    #[serde(default)]
    routine: Vec<Spanned<Routine>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Data {
    name: String,
    /// One of the machine's expressions, in place of an address.
    signal: Option<String>,
    address: Option<WrittenAddress>,
    #[serde(rename = "type")]
    ty: Option<String>,
    byte_order: Option<ByteOrder>,
    #[serde(default)]
    shape: Vec<u64>,
    /// The lowest index of each dimension.
    #[serde(default)]
    first: Vec<i64>,
    /// The bytes from one element to the next, for a field in an array of records.
    stride: Option<u64>,
    #[serde(default)]
    order: ArrayOrder,
    #[serde(default)]
    watch: bool,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum ArrayOrder {
    /// The last index varies fastest, as in C.
    #[default]
    Row,
    /// The first index varies fastest, as in BASIC.
    Column,
}

/// The keys of a routine that every machine has. Any other is an option of its hook.
const ROUTINE_KEYS: [&str; 5] = ["name", "address", "hook", "arguments", "result"];

#[derive(Deserialize)]
struct Routine {
    name: String,
    address: WrittenAddress,
    /// Whether its calls are recorded. An option, or any of the keys below, says so too.
    hook: Option<bool>,
    arguments: Option<Vec<String>>,
    result: Option<String>,
}

/// The file once more, for the place of each key of each routine.
#[derive(Deserialize)]
struct RoutineTables {
    #[serde(default)]
    routine: Vec<BTreeMap<Spanned<String>, serde_json::Value>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an address: a number, or text in quotes")]
enum WrittenAddress {
    Number(u64),
    Text(String),
}

type ReadAddress<'a> = &'a dyn Fn(&str) -> Result<Address>;
type Options = serde_json::Map<String, serde_json::Value>;

/// Reads `[[symbol]]` and `[[routine]]` tables. `order` and `read_address` are the machine's, and
/// `option_keys` are the further keys that it lets a routine have: see [`Hook::options`].
pub fn read_symbol_toml(
    file: &[u8],
    order: ByteOrder,
    read_address: ReadAddress,
    option_keys: &[&str],
) -> Result<Symbols> {
    let text = text_of(file)?;
    let file: File = toml::from_str(&text).map_err(Error::invalid)?;
    let line = |offset: usize| format!("line {}", text[..offset].matches('\n').count() + 1);
    let mut symbols = Symbols::default();
    for data in &file.symbol {
        let at_line = |error: Error| error.at(line(data.span().start));
        let meaning = data.get_ref().meaning(order, read_address).map_err(at_line)?;
        let Data { name, watch, .. } = data.get_ref();
        let before = symbols.len();
        symbols.insert(Symbol { name: name.clone(), meaning, watch: *watch });
        if symbols.len() == before {
            return Err(at_line(Error::invalid(format!("`{name}` is named twice"))));
        }
    }
    let tables: RoutineTables = toml::from_str(&text).map_err(Error::invalid)?;
    for (routine, table) in file.routine.iter().zip(tables.routine) {
        let mut options = Options::new();
        for (key, value) in table {
            let name = key.get_ref().as_str();
            if option_keys.contains(&name) {
                options.insert(name.to_owned(), value);
            } else if !ROUTINE_KEYS.contains(&name) {
                let known = [&ROUTINE_KEYS, option_keys].concat().join("`, `");
                let cause = format!("unknown field `{name}`, expected one of `{known}`");
                return Err(Error::invalid(cause).at(line(key.span().start)));
            }
        }
        let Routine { name, address, .. } = routine.get_ref();
        let address =
            address.read(read_address).map_err(|error| error.at(line(routine.span().start)))?;
        symbols.insert(Symbol {
            name: name.clone(),
            meaning: Meaning::Routine { address: address.0 },
            watch: false,
        });
        if let Some(hook) = routine.get_ref().hook(address, options) {
            symbols.insert_hook(hook);
        }
    }
    Ok(symbols)
}

impl Routine {
    fn hook(&self, address: Address, options: Options) -> Option<Hook> {
        let is_described = self.arguments.is_some() || self.result.is_some() || !options.is_empty();
        self.hook.unwrap_or(is_described).then(|| Hook {
            name: self.name.clone(),
            address,
            arguments: self.arguments.clone().unwrap_or_default(),
            result: self.result.clone(),
            options,
        })
    }
}

impl WrittenAddress {
    fn read(&self, read_address: ReadAddress) -> Result<Address> {
        match self {
            Self::Number(number) => read_address(&format!("{number:#x}")),
            Self::Text(text) => read_address(text),
        }
    }
}

impl Data {
    fn meaning(&self, order: ByteOrder, read_address: ReadAddress) -> Result<Meaning> {
        let wrong = |cause: &str| Error::invalid(format!("`{}` {cause}", self.name));
        match (&self.signal, &self.address) {
            (Some(signal), None) if self.ty.is_none() && self.shape.is_empty() => {
                Ok(Meaning::Expression(signal.clone()))
            }
            (Some(_), None) => Err(wrong("names a signal, which has its own type and shape")),
            (None, Some(address)) => {
                let name =
                    self.ty.as_deref().ok_or_else(|| wrong("needs a type, such as \"u16\""))?;
                let ty = MemoryType::parse(name, self.byte_order.unwrap_or(order)).ok_or_else(|| {
                    wrong(&format!(
                        "has the unknown type `{name}`: use u8 to u64, i8 to i64, f32, f64, mbf32, mbf64, textN or pascalN"
                    ))
                })?;
                let dimensions = self.dimensions(ty).map_err(|cause| wrong(&cause))?;
                Ok(Meaning::Memory { address: address.read(read_address)?.0, ty, dimensions })
            }
            _ => Err(wrong("needs either an address or a signal")),
        }
    }

    fn dimensions(&self, ty: MemoryType) -> Result<Vec<Dimension>, String> {
        let elements = self.shape.iter().try_fold(1_u64, |all, &count| all.checked_mul(count));
        if !elements.is_some_and(|elements| (1..=ARRAY_ELEMENTS_MAX).contains(&elements)) {
            return Err(format!("must have from 1 to {ARRAY_ELEMENTS_MAX} elements"));
        }
        if !self.first.is_empty() && self.first.len() != self.shape.len() {
            return Err("needs one `first` index for each number in `shape`".to_owned());
        }
        let element_stride = self.stride.unwrap_or(ty.size() as u64);
        let dimension = |(at, &count): (usize, &u64)| {
            let faster = match self.order {
                ArrayOrder::Row => &self.shape[at + 1..],
                ArrayOrder::Column => &self.shape[..at],
            };
            let stride = element_stride.saturating_mul(faster.iter().product());
            Dimension { first: self.first.get(at).copied().unwrap_or(0), count, stride }
        };
        Ok(self.shape.iter().enumerate().map(dimension).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Symbols> {
        let address =
            |text: &str| crate::parse_number(text).map(Address).ok_or(Error::invalid("no address"));
        read_symbol_toml(text.as_bytes(), ByteOrder::Big, &address, &["bank"])
    }

    #[test]
    fn arrays_in_either_order_give_their_elements_addresses() {
        let symbols = read(
            "\u{feff}symbol = [\r\n\
             { name = 'c', address = 0x100, type = 'i16', shape = [2, 3], watch = true },\r\n\
             { name = 'b', address = '0x200', type = 'u8', shape = [2, 3], first = [1, 1], order = 'column' },\r\n\
             { name = 'lamp', signal = 'object[164]' }]",
        )
        .unwrap();
        assert_eq!(symbols.expression("c[1][2]").unwrap(), "i16be[0x010a]");
        assert_eq!(symbols.expression("B[2,3]").unwrap(), "u8[0x0205]");
        assert_eq!(symbols.expression("c[2][0]"), None);
        assert_eq!(symbols.expression("lamp.parent").unwrap(), "object[164].parent");
        assert_eq!(symbols.name_of("object[164].parent").unwrap(), "lamp.parent");
        assert_eq!(symbols.name_at(0x10b).unwrap(), "c[1][2]");
        assert_eq!(symbols.watches().len(), 6);
    }

    #[test]
    fn a_routine_takes_the_options_of_its_machine_and_no_other_key() {
        let symbols = read("[[routine]]\nname = 'f'\naddress = 1\nbank = 2").unwrap();
        assert_eq!(symbols.hooks().next().unwrap().options["bank"], 2);
        let error = read("[[routine]]\nname = 'f'\naddress = 1\nbnak = 2").unwrap_err();
        assert!(error.to_string().starts_with("line 4: unknown field `bnak`"), "{error}");
    }

    #[test]
    fn a_wrong_symbol_gives_its_line() {
        let error = read("\n\n[[symbol]]\nname = 'x'\naddress = 1\ntype = 'u7'").unwrap_err();
        assert!(error.to_string().starts_with("line 3: `x` has the unknown type `u7`"), "{error}");
    }
}
