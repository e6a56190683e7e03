//! Lists the values that watching a part of a symbol records.

use std::collections::BTreeSet;

use super::cursor::{Cursor, Part};
use super::{DEPTH_MAX, Structured, Type, VISITS_MAX};
use crate::{Error, Result, Watch, with_commas};

const VALUES_MAX: usize = 1 << 16;

struct Values<'a> {
    /// The only parts of each of the symbol's elements that are wanted, if any are named.
    chosen: &'a [String],
    watches: Vec<Watch>,
    names: BTreeSet<String>,
    visits: usize,
}

impl Structured {
    /// What records `part`, which is a part of this symbol.
    pub(crate) fn watches(&self, part: Cursor) -> Result<Vec<Watch>> {
        let name = part.name.clone();
        let mut values =
            Values { chosen: &self.fields, watches: Vec::new(), names: BTreeSet::new(), visits: 0 };
        values.add_named(part, 0)?;
        if values.watches.is_empty() {
            return Err(Error::invalid(format!(
                "`{name}` holds no numbers, and its pointers are not followed: name some `fields`"
            )));
        }
        Ok(values.watches)
    }
}

impl Values<'_> {
    /// Adds a part that the user named. Only such a pointer is followed, or has a value.
    fn add_named(&mut self, part: Cursor, depth: usize) -> Result<()> {
        let Some(Type::Pointer { target, .. }) = part.ty() else { return self.add(part, depth) };
        match target.as_deref() {
            Some(Type::Struct(_)) => self.add(part.followed(), depth),
            _ => self.add_value(&part),
        }
    }

    fn add(&mut self, part: Cursor, depth: usize) -> Result<()> {
        self.visits += 1;
        if depth > DEPTH_MAX {
            return Err(Error::limit(format!(
                "structures lie more than {DEPTH_MAX} deep in each other: does one hold itself?"
            )));
        }
        if self.visits > VISITS_MAX {
            return Err(too_many());
        }
        match part.part {
            Part::List { positions, .. } => {
                self.add_elements(&part, 0, positions as u64, depth)?;
                self.add_value(&part.field_named("count")?)?;
            }
            Part::Typed(Type::Array { dimension, .. }) => {
                self.add_elements(&part, dimension.first, dimension.count, depth)?;
            }
            Part::Typed(_) if part.is_element && !self.chosen.is_empty() => {
                for path in self.chosen {
                    let mut field = part.clone().along(path)?;
                    field.is_element = false;
                    self.add_named(field, depth + 1)?;
                }
            }
            Part::Typed(Type::Struct(_)) => {
                for field in part.fields().unwrap_or_default() {
                    self.add(part.clone().field(field), depth + 1)?;
                }
            }
            // Addresses never agree between a program and its remake.
            Part::Typed(Type::Pointer { .. }) => {}
            Part::Typed(Type::Number(_)) | Part::Count(_) => self.add_value(&part)?,
        }
        Ok(())
    }

    fn add_elements(&mut self, all: &Cursor, first: i64, count: u64, depth: usize) -> Result<()> {
        for place in 0..count {
            self.add(all.clone().index(i128::from(first) + i128::from(place))?, depth + 1)?;
        }
        Ok(())
    }

    fn add_value(&mut self, part: &Cursor) -> Result<()> {
        if self.names.insert(part.name.clone()) {
            self.watches.push(Watch { name: part.name.clone(), expression: part.expression()? });
        }
        if self.watches.len() > VALUES_MAX { Err(too_many()) } else { Ok(()) }
    }
}

fn too_many() -> Error {
    let most = with_commas(VALUES_MAX as u64);
    Error::limit(format!("one watch may have at most {most} values: name some `fields`"))
}
