//! Follows a path such as `[0].mo->x` through a symbol's type.

use super::{Field, Root, Structs, Structured, Type};
use crate::derived::{NODES_MAX, Node, Number, Place, Reading, Route, Subject, Walk};
use crate::symbols::memory_expression;
use crate::{Dimension, Error, Result, Value, near_names, some_of};

/// A part of a symbol.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    pub structs: &'a Structs,
    /// As its signal is named.
    pub name: String,
    pub part: Part<'a>,
    /// The list that it lies in, and the position of its node.
    pub node: Option<(&'a Walk, usize)>,
    pub route: Route,
    /// Whether it is the symbol, or one of the symbol's own elements.
    pub is_element: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    List { walk: &'a Walk, positions: usize, node: &'a Type },
    Count(&'a Walk),
    Typed(&'a Type),
}

impl Structured {
    /// The whole symbol, which is called `name`.
    pub(crate) fn cursor(&self, name: &str) -> Cursor<'_> {
        let mut cursor = Cursor::new(name, &self.ty, &self.structs);
        match &self.root {
            Root::Address(address) => cursor.route = Route::default().plus(*address),
            Root::List { walk, positions } => {
                cursor.part = Part::List { walk, positions: *positions, node: &self.ty };
            }
        }
        cursor
    }
}

impl<'a> Cursor<'a> {
    /// A value of this type, at the start of its route.
    pub fn new(name: &str, ty: &'a Type, structs: &'a Structs) -> Self {
        let name = name.to_owned();
        let route = Route::default();
        Self { structs, name, part: Part::Typed(ty), node: None, route, is_element: true }
    }

    pub fn ty(&self) -> Option<&'a Type> {
        match self.part {
            Part::Typed(ty) => Some(ty),
            Part::List { .. } | Part::Count(_) => None,
        }
    }

    /// Goes along a path, whose first field needs no dot before it.
    pub fn along(mut self, path: &str) -> Result<Self> {
        let path = path.replace("->", ".");
        let mut rest = path.trim();
        while !rest.is_empty() {
            if let Some(inside) = rest.strip_prefix('[') {
                let Some((indexes, after)) = inside.split_once(']') else {
                    return Err(Error::invalid(format!("`{path}` lacks a `]`")));
                };
                for index in indexes.split(',').map(str::trim) {
                    let number = Value::parse(index).as_int();
                    let wrong = || Error::invalid(format!("`{index}` is no index"));
                    self = self.index(number.ok_or_else(wrong)?)?;
                }
                rest = after;
            } else {
                let text = rest.strip_prefix('.').unwrap_or(rest);
                let (name, after) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
                self = self.field_named(name.trim())?;
                rest = after;
            }
        }
        Ok(self)
    }

    /// What it points to, if it is a pointer to something. Its name stays.
    pub fn followed(mut self) -> Self {
        if let Part::Typed(Type::Pointer { pointer, target: Some(target) }) = self.part {
            self.route = self.route.through(*pointer);
            self.part = Part::Typed(target);
        }
        self
    }

    /// None unless it is a structure.
    pub fn fields(&self) -> Option<&'a [Field]> {
        let Type::Struct(name) = self.ty()? else { return None };
        Some(&self.structs.get(name)?.fields)
    }

    pub fn field(mut self, field: &'a Field) -> Self {
        self.name = format!("{}.{}", self.name, field.name);
        self.route = self.route.plus(field.offset);
        self.part = Part::Typed(&field.ty);
        self.is_element = false;
        self
    }

    pub fn field_named(mut self, wanted: &str) -> Result<Self> {
        if let Part::List { walk, .. } = self.part
            && wanted.eq_ignore_ascii_case("count")
        {
            self.name += ".count";
            self.part = Part::Count(walk);
            self.is_element = false;
            return Ok(self);
        }
        let whole = self.followed();
        let fields = whole.fields().unwrap_or_default();
        let exact = fields.iter().find(|field| field.name == wanted);
        match exact.or_else(|| fields.iter().find(|field| field.name.eq_ignore_ascii_case(wanted)))
        {
            Some(field) => Ok(whole.field(field)),
            None => {
                let near = near_names(wanted, fields.iter().map(|field| field.name.as_str()));
                Err(Error::not_found(format!("`{}` has no field `{wanted}`{near}", whole.name)))
            }
        }
    }

    pub fn index(mut self, index: i128) -> Result<Self> {
        let name = self.name.clone();
        let place_among = |first: i64, count: u64| {
            let place = u64::try_from(index - i128::from(first)).ok();
            place.filter(|&place| place < count).ok_or_else(|| {
                Error::not_found(format!("{index} is not in {name}{}", range(first, count)))
            })
        };
        match self.part {
            Part::List { walk, node, .. } => {
                self.node = Some((walk, place_among(0, NODES_MAX as u64)? as usize));
                self.part = Part::Typed(node);
            }
            Part::Typed(Type::Array { element, dimension }) => {
                let place = place_among(dimension.first, dimension.count)?;
                self.route = self.route.plus(place.wrapping_mul(dimension.stride));
                self.part = Part::Typed(element);
            }
            Part::Typed(Type::Pointer { target: Some(target), .. }) => {
                let offset = place_among(0, 1 << 32)?.wrapping_mul(target.size(self.structs));
                self = self.followed();
                self.route = self.route.plus(offset);
            }
            _ => return Err(Error::not_found(format!("`{name}` has no elements"))),
        }
        self.name = format!("{name}[{index}]");
        Ok(self)
    }

    /// The machine's expression for it. That of a pointer gives the pointer's own bits.
    pub fn expression(&self) -> Result<String> {
        let name = &self.name;
        let number = match self.part {
            Part::Count(walk) => return Ok(Reading(Subject::Count(walk.clone())).to_string()),
            Part::Typed(Type::Number(number)) => number.clone(),
            Part::Typed(Type::Pointer { pointer, .. }) => Number::plain(pointer.ty()),
            Part::Typed(Type::Array { dimension: Dimension { first, count, .. }, .. }) => {
                return Err(Error::not_found(format!(
                    "`{name}` is an array: ask for one element of {name}{}",
                    range(*first, *count)
                )));
            }
            Part::Typed(Type::Struct(_)) => {
                let fields = self.fields().unwrap_or_default().iter().map(|field| &field.name);
                return Err(Error::not_found(format!(
                    "`{name}` is a structure: ask for one of its fields, which are {}",
                    some_of(fields)
                )));
            }
            Part::List { .. } => {
                return Err(Error::not_found(format!(
                    "`{name}` is a list: ask for {name}.count, or for a field of {name}[0]"
                )));
            }
        };
        // The machine itself watches a plain value at a fixed address, which is quickest.
        if let (None, Some(address)) = (self.node, self.route.distance())
            && number.is_plain()
        {
            return Ok(memory_expression(number.ty, address));
        }
        let node = self.node.map(|(walk, position)| Node { walk: walk.clone(), position });
        Ok(Reading(Subject::Number(Place { node, route: self.route.clone() }, number)).to_string())
    }
}

fn range(first: i64, count: u64) -> String {
    format!("[{first} to {}]", i128::from(first) + i128::from(count) - 1)
}
