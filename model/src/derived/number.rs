//! How the bytes at a place become a value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, MemoryType, Result, SignalType, Value};

/// Some bits of an integer. Bit 0 is the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Bits {
    pub first: u8,
    pub count: u8,
}

impl Bits {
    fn mask(self) -> i128 {
        (1 << self.count) - 1
    }
}

/// Names for an integer's values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Enumeration {
    pub name: String,
    pub labels: BTreeMap<i64, String>,
}

/// A value of a memory type, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Number {
    pub ty: MemoryType,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bits: Option<Bits>,
    /// For fixed point, the integer that stands for 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enumeration: Option<Enumeration>,
}

impl Number {
    pub fn plain(ty: MemoryType) -> Self {
        Self { ty, bits: None, scale: None, enumeration: None }
    }

    pub fn is_plain(&self) -> bool {
        self.bits.is_none() && self.scale.is_none() && self.enumeration.is_none()
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.ty.signal_type(), SignalType::Signed | SignalType::Unsigned)
    }

    /// What is wrong with it, as the rest of a sentence about it.
    pub fn fault(&self) -> Option<String> {
        let ty = self.ty;
        let width = ty.size() * 8;
        let is_outside = |bits: Bits| {
            bits.count == 0 || usize::from(bits.first) + usize::from(bits.count) > width
        };
        if !self.is_plain() && !self.is_integer() {
            Some(format!("is of the type {ty}, and only an integer has bits, a scale or labels"))
        } else if self.bits.is_some_and(is_outside) {
            Some(format!("needs from 1 to {width} bits that lie within its type, {ty}"))
        } else if self.scale == Some(0) {
            Some("needs a `scale` that is not 0".to_owned())
        } else {
            None
        }
    }

    pub(super) fn signal_type(&self) -> SignalType {
        if self.scale.is_some() { SignalType::Float } else { self.ty.signal_type() }
    }

    pub(super) fn decode(&self, bytes: &[u8]) -> Value {
        let whole = self.ty.decode(bytes);
        let Some(mut int) = whole.as_int() else { return whole };
        if let Some(bits) = self.bits {
            int = (int >> bits.first) & bits.mask();
            let is_negative = self.ty.signal_type() == SignalType::Signed && int > bits.mask() / 2;
            if is_negative {
                int -= bits.mask() + 1;
            }
        }
        match self.scale {
            Some(scale) => Value::Float(int as f64 / scale as f64),
            None => Value::Int(int),
        }
    }

    /// The value of the whole memory type that makes this number `value`, in place of `old`.
    pub(super) fn encode(&self, value: &Value, old: &[u8]) -> Result<Value> {
        if self.is_plain() {
            return Ok(value.clone());
        }
        let misfit = || Error::invalid(format!("{value} does not fit there"));
        let int = self.integer_for(value).ok_or_else(misfit)?;
        let Some(bits) = self.bits else { return Ok(Value::Int(int)) };
        // Either reading of the bits will do, as for a whole integer.
        if !(-(bits.mask() + 1) / 2..=bits.mask()).contains(&int) {
            return Err(misfit());
        }
        let old = self.ty.decode(old).as_int().ok_or_else(misfit)?;
        let others = old & !(bits.mask() << bits.first);
        let whole = others | ((int & bits.mask()) << bits.first);
        Ok(Value::Int(whole & ((1 << (self.ty.size() * 8)) - 1)))
    }

    fn integer_for(&self, value: &Value) -> Option<i128> {
        match (value, self.scale) {
            (Value::Text(label), _) => self.labelled(label).map(i128::from),
            (_, Some(scale)) => {
                let scaled = (value.as_float()? * scale as f64).round();
                scaled.is_finite().then_some(scaled as i128)
            }
            (Value::Bool(flag), None) => Some(i128::from(*flag)),
            (_, None) => value.as_int(),
        }
    }

    /// The value that has this label.
    pub fn labelled(&self, wanted: &str) -> Option<i64> {
        let labels = &self.enumeration.as_ref()?.labels;
        labels.iter().find(|(_, label)| *label == wanted).map(|(&value, _)| value)
    }
}
