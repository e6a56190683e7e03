//! zmachine
