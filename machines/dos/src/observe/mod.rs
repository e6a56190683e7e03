//! Ways to look at the machine: addresses, expressions, hooks, and what is recorded as signals.

pub(crate) mod basic;
pub(crate) mod explain;
mod expression;
pub(crate) mod hooks;
mod layout;
pub(crate) mod loops;
mod watcher;

pub(crate) use expression::{Dependence, EXPRESSION_FORMS, Expression};
pub(crate) use layout::Layout;
pub(crate) use watcher::Watcher;
