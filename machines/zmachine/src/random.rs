//! Frotz's random numbers, in both of its modes.

use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};

/// A story that seeds below this gets a counter.
const COUNTER_SEEDS: u16 = 1000;
const MULTIPLIER: u32 = 0x015A_4E35;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Generator {
    /// The congruential generator's register, or the counter.
    pub state: u32,
    /// The counter's period, in counter mode.
    period: Option<NonZeroU16>,
}

impl Generator {
    /// As `dfrotz -s SEED` starts.
    pub fn new(seed: u32) -> Self {
        Self { state: seed, period: None }
    }

    /// As the story's `random -SEED` leaves it.
    pub fn seeded_by_story(seed: u16) -> Self {
        match seed {
            ..COUNTER_SEEDS => Self { state: 0, period: NonZeroU16::new(seed) },
            _ => Self::new(seed.into()),
        }
    }

    /// A number from 1 to `range`.
    pub fn draw(&mut self, range: NonZeroU16) -> u16 {
        let raw = match self.period {
            Some(period) => {
                let count = self.state as u16 % period;
                self.state = ((count + 1) % period).into();
                count
            }
            None => {
                self.state = self.state.wrapping_mul(MULTIPLIER).wrapping_add(1);
                (self.state >> 16) as u16 & 0x7FFF
            }
        };
        raw % range + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draws(mut generator: Generator, range: u16) -> [u16; 6] {
        std::array::from_fn(|_| generator.draw(range.try_into().unwrap()))
    }

    #[test]
    fn each_mode_draws_what_dfrotz_draws() {
        assert_eq!(draws(Generator::seeded_by_story(5), 3), [1, 2, 3, 1, 2, 1]);
        assert_eq!(draws(Generator::seeded_by_story(1000), 100), [26, 63, 96, 62, 1, 61]);
        assert_eq!(draws(Generator::new(5), 100), [32, 37, 23, 60, 52, 30]);
    }
}
