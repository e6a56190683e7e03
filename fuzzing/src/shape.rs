//! Pins the shape of a type whose fields, in their order, are stored bytes.
//!
//! The type is deserialised from a source that makes up each value, and notes what was asked for.
//! The crate `serde-reflection` does the like, but sees only the first variant of a nested enum.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::value::{Error, U32Deserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};

/// A pass over a type sees one variant of each enum.
const PASSES: usize = 200;

/// Panics unless `T` has the `pinned` shape: every field and variant, at any depth. Sample bytes
/// would miss a change to a type that the sample happens to lack. `T` must not contain itself.
#[track_caller]
pub fn assert_shape<T: DeserializeOwned>(pinned: &str) {
    let shape = shape_of::<T>();
    assert!(
        shape.lines().eq(pinned.lines()),
        "Stored runs hold this type. A field that is added, dropped, moved or retyped needs a new \
         version of the machine, which must still read and write the old bytes for old runs. A new \
         name, or a variant at an enum's end, needs only the new shape:\n{shape}"
    );
}

/// A line for the type, and one for each struct and each variant in it.
fn shape_of<T: DeserializeOwned>() -> String {
    let mut walk = Walk::default();
    for _ in 0..PASSES {
        walk.spelling.clear();
        T::deserialize(&mut walk).expect("the type takes made-up values");
    }
    for (name, Visits { count, variants }) in &walk.enums {
        assert!(count >= variants, "not every variant of {name} was seen");
    }
    let lines = [&walk.spelling].into_iter().chain(&walk.definitions);
    lines.map(|line| format!("{line}\n")).collect()
}

#[derive(Default)]
struct Walk {
    /// The type that is being walked, so far.
    spelling: String,
    definitions: BTreeSet<String>,
    enums: BTreeMap<&'static str, Visits>,
}

struct Visits {
    count: usize,
    variants: usize,
}

impl Walk {
    /// Spells a type as `name`, and adds a line that has `head` and what `inside` spells.
    fn define<T>(&mut self, name: &str, head: &str, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.spelling, format!("{head} "));
        let value = inside(self);
        let line = std::mem::replace(&mut self.spelling, outer + name);
        self.definitions.insert(line.trim_end().to_owned());
        value
    }

    fn enclose<T>(&mut self, [open, close]: [&str; 2], inside: impl FnOnce(&mut Self) -> T) -> T {
        self.spelling += open;
        let value = inside(self);
        self.spelling += close;
        value
    }

    fn items(&mut self, count: usize, names: &'static [&'static str]) -> Items<'_> {
        Items { walk: self, count, names, spelled: Vec::new() }
    }

    fn record<'de, V: Visitor<'de>>(
        &mut self,
        count: usize,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let mut items = self.items(count, names);
        let value = visitor.visit_seq(&mut items);
        let spelling = match &items.spelled[..] {
            [first, _, ..] if items.spelled.iter().all(|item| item == first) => {
                format!("[{first}; {count}]")
            }
            all => format!("({})", all.join(", ")),
        };
        self.spelling += &spelling;
        value
    }
}

/// Numbers are 1 and text is a date, since some types refuse 0 or other text.
macro_rules! simple {
    ($($method:ident $spelling:literal $visit:ident($($value:expr)?);)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.spelling += $spelling;
            visitor.$visit($($value)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Walk {
    type Error = Error;

    simple! {
        deserialize_bool "bool" visit_bool(false);
        deserialize_u8 "u8" visit_u8(1);
        deserialize_u16 "u16" visit_u16(1);
        deserialize_u32 "u32" visit_u32(1);
        deserialize_u64 "u64" visit_u64(1);
        deserialize_i8 "i8" visit_i8(1);
        deserialize_i16 "i16" visit_i16(1);
        deserialize_i32 "i32" visit_i32(1);
        deserialize_i64 "i64" visit_i64(1);
        deserialize_f32 "f32" visit_f32(1.0);
        deserialize_f64 "f64" visit_f64(1.0);
        deserialize_char "char" visit_char('a');
        deserialize_str "text" visit_str("2000-01-01");
        deserialize_string "text" visit_str("2000-01-01");
        deserialize_unit "()" visit_unit();
    }

    serde::forward_to_deserialize_any! { bytes byte_buf unit_struct identifier ignored_any }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(de::Error::custom("this kind of type has no spelling"))
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.enclose(["", "?"], |walk| visitor.visit_some(walk))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.enclose(["list", ""], |walk| walk.record(1, &[], visitor))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut items = self.items(2, &[]);
        let value = visitor.visit_map(&mut items);
        let spelling = format!("map({})", items.spelled.join(", "));
        self.spelling += &spelling;
        value
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.record(count, &[], visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.define(name, name, |walk| visitor.visit_newtype_struct(walk))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.define(name, name, |walk| walk.record(count, &[], visitor))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.define(name, name, |walk| walk.record(fields.len(), fields, visitor))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let visits =
            self.enums.entry(name).or_insert(Visits { count: 0, variants: variants.len() });
        let index = visits.count % variants.len();
        visits.count += 1;
        let head = format!("{name} {index} {}", variants[index]);
        self.define(name, &head, |walk| visitor.visit_enum(Variant { walk, index }))
    }
}

/// The fields of a record, or the one item of a list or a map.
struct Items<'a> {
    walk: &'a mut Walk,
    count: usize,
    names: &'static [&'static str],
    spelled: Vec<String>,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if self.spelled.len() == self.count {
            return Ok(None);
        }
        let label = self.names.get(self.spelled.len()).map(|name| format!("{name}: "));
        let outer = std::mem::replace(&mut self.walk.spelling, label.unwrap_or_default());
        let value = seed.deserialize(&mut *self.walk)?;
        self.spelled.push(std::mem::replace(&mut self.walk.spelling, outer));
        Ok(Some(value))
    }
}

impl<'de> de::MapAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        Ok(de::SeqAccess::next_element_seed(self, seed)?.expect("a key has a value"))
    }
}

struct Variant<'a> {
    walk: &'a mut Walk,
    index: usize,
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(U32Deserializer::new(self.index as u32))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.walk)
    }

    fn tuple_variant<V: Visitor<'de>>(self, count: usize, visitor: V) -> Result<V::Value, Error> {
        self.walk.record(count, &[], visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.walk.record(fields.len(), fields, visitor)
    }
}

#[cfg(test)]
mod tests {
    #![allow(dead_code, reason = "only the shapes of these types are read")]

    use serde::Deserialize;

    use super::*;

    #[derive(Deserialize)]
    struct Outer {
        pair: [u8; 2],
        nested: Option<Vec<Choice>>,
    }

    #[derive(Deserialize)]
    enum Choice {
        Nothing,
        Table(BTreeMap<String, Inner>),
    }

    #[derive(Deserialize)]
    enum Inner {
        First(u16, bool),
        Last { deep: i64 },
    }

    #[test]
    fn a_field_of_the_last_variant_of_a_nested_enum_is_in_the_shape() {
        let expected = [
            "Outer",
            "Choice 0 Nothing",
            "Choice 1 Table map(text, Inner)",
            "Inner 0 First (u16, bool)",
            "Inner 1 Last (deep: i64)",
            "Outer (pair: [u8; 2], nested: list(Choice)?)",
        ];
        assert_eq!(Vec::from_iter(shape_of::<Outer>().lines()), expected);
    }
}
