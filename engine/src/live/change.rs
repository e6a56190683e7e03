//! Changes a live machine without running it: its values, its watches and its hooks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{Address, Hook, JsonMap, Result, Value};
use tracedb_replayer::Live;

use super::Standing;
use crate::forms::TypedValue;
use crate::{Control, Engine, Operation};

/// Set a variable, a register or a place in memory of a live machine.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LivePoke {
    /// A symbol, a watch or an expression, such as "u8[0x23AE]".
    pub signal: String,
    /// The new value, such as 100, "0x64" or 2.5.
    pub value: TypedValue,
    /// The live machine. Default: the one used last.
    pub live: Option<String>,
}

impl LivePoke {
    pub fn new(signal: impl Into<String>, value: impl Into<TypedValue>) -> Self {
        Self { signal: signal.into(), value: value.into(), live: None }
    }
}

/// A value before and after a poke.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Poked {
    #[serde(flatten)]
    pub standing: Standing,
    pub old: Value,
    pub new: Value,
}

impl Operation for LivePoke {
    type Answer = Poked;

    fn run(self, engine: &Engine, _: &Control) -> Result<Poked> {
        engine.live().with(self.live.as_deref(), |machine| {
            let old = machine.live.value(&self.signal)?;
            // Where text is kept, "12" is text too.
            let value = match old {
                Value::Text(_) => Value::Text(self.value.0),
                _ => Value::parse(&self.value.0),
            };
            machine.live.poke(&self.signal, value)?;
            Ok(Poked { standing: machine.standing(), old, new: machine.live.value(&self.signal)? })
        })
    }
}

/// Name a variable of a live machine. Runs that are kept from now on store it as a signal.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LiveWatch {
    /// A symbol or an expression, such as one that a search found.
    pub signal: String,
    /// What to call it, such as "gold". Default: as it is written.
    pub name: Option<String>,
    /// The live machine. Default: the one used last.
    pub live: Option<String>,
}

impl LiveWatch {
    pub fn new(signal: impl Into<String>) -> Self {
        Self { signal: signal.into(), name: None, live: None }
    }
}

/// A new watch.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Watched {
    pub name: String,
    /// A whole array has none.
    pub value: Option<Value>,
    /// How many watches the machine has now.
    pub watches: usize,
}

impl Operation for LiveWatch {
    type Answer = Watched;

    fn run(self, engine: &Engine, _: &Control) -> Result<Watched> {
        engine.live().with(self.live.as_deref(), |machine| {
            let live = &mut machine.live;
            live.watch(&self.signal, self.name.as_deref())?;
            let name = self.name.unwrap_or(self.signal);
            Ok(Watched { value: live.value(&name).ok(), watches: live.watches().len(), name })
        })
    }
}

/// Hook a routine of a live machine: from now on each call of it is a `call` event.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LiveHook {
    /// The routine's first instruction: an address such as "01DD:0345" or "0x2115", or its name in
    /// the symbols. The target of a near call is an offset, so put the caller's segment before it.
    pub address: TypedValue,
    /// What to call it. Default: its address.
    pub name: Option<String>,
    /// The type of each argument on the stack (i16, u32, f32; *i16 or far *text20 to read through a
    /// pointer), or a register (AX, BL).
    #[serde(default)]
    pub arguments: Vec<String>,
    /// The result's type or register. Default u16. With "none" the event is made at the entry.
    pub result: Option<String>,
    /// The live machine. Default: the one used last.
    pub live: Option<String>,
    /// What else the machine must know of the routine. It refuses an option that it lacks.
    #[serde(flatten)]
    #[schemars(skip)]
    pub options: JsonMap,
}

impl LiveHook {
    pub fn new(address: impl Into<TypedValue>) -> Self {
        Self { address: address.into(), ..Self::default() }
    }
}

/// A new hook.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Hooked {
    #[serde(flatten)]
    pub standing: Standing,
    /// The name that its calls have.
    pub hooked: String,
    /// In hexadecimal.
    pub address: String,
}

fn routine_address(live: &Live, place: &str) -> Result<Address> {
    match live.symbols().routines().find(|(_, name)| name.eq_ignore_ascii_case(place)) {
        Some((address, _)) => Ok(Address(address)),
        None => live.machine().address(place),
    }
}

impl Operation for LiveHook {
    type Answer = Hooked;

    fn run(self, engine: &Engine, _: &Control) -> Result<Hooked> {
        engine.live().with(self.live.as_deref(), |machine| {
            let address = routine_address(&machine.live, &self.address.0)?;
            let name = self.name.unwrap_or(self.address.0);
            machine.live.hook(Hook {
                name: name.clone(),
                address,
                arguments: self.arguments,
                result: self.result,
                options: self.options,
            })?;
            Ok(Hooked { standing: machine.standing(), hooked: name, address: address.to_string() })
        })
    }
}
