//! `diff` on runs that are written straight into a store.

mod alignment;
mod endings;
mod events;
mod frames;
mod groups;
mod model;
mod rules;
mod support;
mod text;
