//! What is inside each kind of blob. Every decoder takes any bytes without panicking.

pub mod column;
pub mod dense;
pub mod grouped;
pub mod head;
mod head_columns;
pub mod input;
pub mod lane;
pub mod records;
pub mod snapshot;
pub mod sparse;
pub mod spelling;
pub mod wire;
pub mod writes;
