//! A variable or a field, as a symbol file describes it.

use serde::Deserialize;

use super::WrittenAddress;
use super::list::WrittenList;
use crate::{ByteOrder, Dimension, Error, Result};

const ARRAY_ELEMENTS_MAX: u64 = 1 << 16;
const DIMENSIONS_MAX: usize = 32;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Data {
    pub name: String,
    /// One of the machine's expressions, in place of an address.
    pub signal: Option<String>,
    pub address: Option<WrittenAddress>,
    pub list: Option<WrittenList>,
    /// Where a field lies in its structure.
    pub offset: Option<u64>,
    #[serde(rename = "type")]
    pub ty: Option<String>,
    pub byte_order: Option<ByteOrder>,
    #[serde(default)]
    pub shape: Vec<u64>,
    /// The lowest index of each dimension.
    #[serde(default)]
    first: Vec<i64>,
    /// The bytes from one element to the next, for a field in an array of records.
    stride: Option<u64>,
    #[serde(default)]
    order: ArrayOrder,
    /// The lowest bit of a bit field.
    pub bit: Option<u8>,
    /// How many bits a bit field has.
    pub bits: Option<u8>,
    pub scale: Option<u64>,
    pub pointer: Option<PointerKind>,
    /// The address that a near or flat pointer counts from.
    pub segment: Option<WrittenAddress>,
    #[serde(default)]
    pub fields: Vec<String>,
    #[serde(default)]
    pub watch: bool,
    /// What a native remake calls it. That is nothing to a machine.
    #[serde(rename = "native")]
    _native: Option<String>,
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

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum PointerKind {
    /// 16 bits, from the start of the data segment.
    Near,
    /// An 8086's offset and segment.
    Far,
    /// 32 bits, from address 0.
    Flat,
}

impl Data {
    /// `cause` is the rest of a sentence about it.
    pub fn wrong(&self, cause: &str) -> Error {
        Error::invalid(format!("`{}` {cause}", self.name))
    }

    pub fn is_bit_field(&self) -> bool {
        self.bit.is_some() || self.bits.is_some()
    }

    /// Whether it says anything of how its bytes are read.
    pub fn is_typed(&self) -> bool {
        self.ty.is_some()
            || !self.shape.is_empty()
            || self.is_bit_field()
            || self.scale.is_some()
            || !self.fields.is_empty()
    }

    pub fn dimensions(&self, element_size: u64) -> Result<Vec<Dimension>> {
        let elements = self.shape.iter().try_fold(1_u64, |all, &count| all.checked_mul(count));
        if !elements.is_some_and(|elements| (1..=ARRAY_ELEMENTS_MAX).contains(&elements)) {
            return Err(self.wrong(&format!("must have from 1 to {ARRAY_ELEMENTS_MAX} elements")));
        }
        if !self.first.is_empty() && self.first.len() != self.shape.len() {
            return Err(self.wrong("needs one `first` index for each number in `shape`"));
        }
        let element_stride = self.stride.unwrap_or(element_size);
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

    /// As [`Data::dimensions`], where each becomes a level of a type that is stored as JSON.
    pub fn nested_dimensions(&self, element_size: u64) -> Result<Vec<Dimension>> {
        if self.shape.len() > DIMENSIONS_MAX {
            return Err(self.wrong(&format!("may have at most {DIMENSIONS_MAX} dimensions")));
        }
        self.dimensions(element_size)
    }
}
