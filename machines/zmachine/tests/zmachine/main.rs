//! Tests of the Z-machine through its public interface.

mod contract;
mod support;
