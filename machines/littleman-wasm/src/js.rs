//! The JavaScript values that Go's `syscall/js` handles, and the references that it holds to them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The upper half of a reference is a quiet NaN, with the type of the value in its lowest bits.
const NAN_HEAD: u64 = 0x7ff8_0000;
/// References below this one are fixed: NaN, 0, null, true, false, the global object and Go's own.
const FIRST_FREE: usize = 7;

#[derive(Clone, Debug, Default)]
pub(crate) enum Js {
    #[default]
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    Text(Arc<str>),
    /// An object or an array.
    Object(Arc<Mutex<Object>>),
    /// `Object` or `Array`.
    Constructor,
    /// A Go function, by the id that Go gave it.
    Function(f64),
}

#[derive(Debug, Default)]
pub(crate) struct Object {
    pub properties: HashMap<String, Js>,
    pub items: Vec<Js>,
}

impl Js {
    pub fn object<const N: usize>(properties: [(&str, Self); N]) -> Self {
        let properties = properties.map(|(name, value)| (name.to_owned(), value)).into();
        Self::Object(Arc::new(Mutex::new(Object { properties, items: Vec::new() })))
    }

    pub fn array(items: impl IntoIterator<Item = Self>) -> Self {
        let items = items.into_iter().collect();
        Self::Object(Arc::new(Mutex::new(Object { properties: HashMap::new(), items })))
    }

    pub fn as_object(&self) -> Option<MutexGuard<'_, Object>> {
        let Self::Object(object) = self else { return None };
        Some(object.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn get(&self, name: &str) -> Self {
        let Some(object) = self.as_object() else { return Self::Undefined };
        match object.properties.get(name) {
            Some(value) => value.clone(),
            None if name == "length" => Self::Number(object.items.len() as f64),
            None => Self::Undefined,
        }
    }

    pub fn set(&self, name: &str, value: Self) {
        if let Some(mut object) = self.as_object() {
            object.properties.insert(name.to_owned(), value);
        }
    }

    pub fn to_text(&self) -> Arc<str> {
        match self {
            Self::Text(text) => Arc::clone(text),
            Self::Number(number) => number.to_string().into(),
            Self::Bool(flag) => flag.to_string().into(),
            _ => "".into(),
        }
    }
}

impl From<&str> for Js {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// The values that Go refers to. Each handing over makes a new reference, which Go frees once.
pub(crate) struct References {
    values: Vec<Js>,
    free: Vec<usize>,
}

impl References {
    pub fn new(global: Js, go: Js) -> Self {
        let nan = Js::Number(f64::NAN);
        let zero = Js::Number(0.0);
        let values = vec![nan, zero, Js::Null, Js::Bool(true), Js::Bool(false), global, go];
        Self { values, free: Vec::new() }
    }

    pub fn decode(&self, bits: u64) -> Js {
        match f64::from_bits(bits) {
            0.0 => Js::Undefined,
            number if !number.is_nan() => Js::Number(number),
            _ => self.values.get(bits as u32 as usize).cloned().unwrap_or_default(),
        }
    }

    pub fn encode(&mut self, value: Js) -> u64 {
        let (kind, id) = match value {
            Js::Undefined => return 0,
            Js::Number(number) if number.is_nan() => (0, 0),
            Js::Number(0.0) => (0, 1),
            Js::Number(number) => return number.to_bits(),
            Js::Null => (0, 2),
            Js::Bool(flag) => (0, if flag { 3 } else { 4 }),
            Js::Object(_) => (1, self.add(value)),
            Js::Text(_) => (2, self.add(value)),
            Js::Constructor | Js::Function(_) => (4, self.add(value)),
        };
        (NAN_HEAD | kind) << 32 | id as u64
    }

    pub fn release(&mut self, bits: u64) {
        let id = bits as u32 as usize;
        if id >= FIRST_FREE
            && let Some(value) = self.values.get_mut(id)
        {
            *value = Js::Undefined;
            self.free.push(id);
        }
    }

    fn add(&mut self, value: Js) -> usize {
        let id = self.free.pop().unwrap_or(self.values.len());
        self.values.resize(self.values.len().max(id + 1), Js::Undefined);
        self.values[id] = value;
        id
    }
}
