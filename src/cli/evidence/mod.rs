//! The commands that make and check evidence: `verify`, `coverage`, `seal` and `audit`.

mod bundle;
mod coverage;
mod recorder;
mod verify;

pub use self::bundle::{Audit, Seal};
pub use self::coverage::Coverage;
pub use self::verify::Verify;
