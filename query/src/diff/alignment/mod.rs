//! The second stage: which moment of one run meets which of the other.
//!
//! A tick is a step, a turn or an event's number, whichever the runs are aligned by. `clock` turns
//! one run's ticks into steps, and `windows` is the stream of ticks that are lined up. `states`
//! compares the signals of a window, which tells `resync` where the runs may have slipped; it and
//! `offset` search with `tokens`, leaving out the pairs that are `apart` already. `nearby` searches
//! where values need only be near. `lulls` spare all of them the pairs that have not changed.
//! `last_pass` says what the runs' ends can show, `blind_spots` where agreeing values say little, and
//! `map` is a whole alignment as a value.

mod apart;
mod blind_spots;
pub mod chunks;
pub mod clock;
mod drops;
pub mod last_pass;
mod lulls;
pub mod map;
mod nearby;
mod offset;
pub mod resync;
pub mod states;
mod tokens;
pub mod window;
pub mod windows;
