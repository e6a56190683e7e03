//! The types that decide stored bytes, apart from the structs that the code works with.

pub(crate) mod symbols;
