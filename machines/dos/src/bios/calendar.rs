//! The date and time that a program sees, which start from a setting.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tracedb_model::{Error, Result};

pub(super) const TICKS_PER_DAY: u32 = 0x18_00B0;
const HUNDREDTHS_PER_DAY: u64 = 24 * 60 * 60 * 100;
const FIRST_YEAR: u16 = 1980;

/// A day from 1980 to 2099, written `1993-01-01`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Date {
    pub(crate) year: u16,
    pub(crate) month: u8,
    pub(crate) day: u8,
}

impl Default for Date {
    fn default() -> Self {
        Self { year: 1993, month: 1, day: 1 }
    }
}

impl Date {
    pub(crate) fn new(year: u16, month: u8, day: u8) -> Option<Self> {
        let days = match month {
            2 => 28 + u8::from(year.is_multiple_of(4)),
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => 0,
        };
        ((FIRST_YEAR..2100).contains(&year) && (1..=days).contains(&day)).then_some(Self {
            year,
            month,
            day,
        })
    }

    pub(super) fn next(self) -> Self {
        let Self { year, month, day } = self;
        let candidates = [(year, month, day + 1), (year, month + 1, 1), (year + 1, 1, 1)];
        candidates
            .into_iter()
            .find_map(|(year, month, day)| Self::new(year, month, day))
            .unwrap_or(self)
    }

    /// From 0 for Sunday, by Sakamoto's method.
    pub(crate) fn weekday(self) -> u8 {
        const MONTH_OFFSETS: [u16; 12] = [0, 3, 2, 5, 0, 3, 5, 1, 4, 6, 2, 4];
        let year = self.year - u16::from(self.month < 3);
        let days =
            year + year / 4 - year / 100 + year / 400 + MONTH_OFFSETS[usize::from(self.month - 1)];
        ((days + u16::from(self.day)) % 7) as u8
    }

    /// The form that directories hold.
    pub(crate) fn packed(self) -> u16 {
        (self.year - FIRST_YEAR) << 9 | u16::from(self.month) << 5 | u16::from(self.day)
    }
}

/// A time of day, written `13:30` or `13:30:05`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Time {
    pub(crate) hour: u8,
    pub(crate) minute: u8,
    pub(crate) second: u8,
    pub(crate) hundredth: u8,
}

impl Time {
    pub(crate) fn new(hour: u8, minute: u8, second: u8, hundredth: u8) -> Option<Self> {
        let is_valid = hour < 24 && minute < 60 && second < 60 && hundredth < 100;
        is_valid.then_some(Self { hour, minute, second, hundredth })
    }

    pub(crate) fn from_ticks(ticks: u32) -> Self {
        let all = u64::from(ticks % TICKS_PER_DAY) * HUNDREDTHS_PER_DAY / u64::from(TICKS_PER_DAY);
        let [hour, minute, second, hundredth] =
            [all / 360_000, all / 6000 % 60, all / 100 % 60, all % 100].map(|part| part as u8);
        Self { hour, minute, second, hundredth }
    }

    pub(super) fn seconds(self) -> u64 {
        (u64::from(self.hour) * 60 + u64::from(self.minute)) * 60 + u64::from(self.second)
    }

    /// The first tick of the BIOS clock that is not before it.
    pub(crate) fn ticks(self) -> u32 {
        let all = self.seconds() * 100 + u64::from(self.hundredth);
        (all * u64::from(TICKS_PER_DAY)).div_ceil(HUNDREDTHS_PER_DAY) as u32
    }

    pub(crate) fn packed(self) -> u16 {
        u16::from(self.hour) << 11 | u16::from(self.minute) << 5 | u16::from(self.second / 2)
    }
}

impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let date = match text.trim().split('-').collect::<Vec<_>>()[..] {
            [year, month, day] => {
                (|| Self::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?))()
            }
            _ => None,
        };
        date.ok_or_else(|| {
            Error::invalid(format!("`{text}` is no date from 1980-01-01 to 2099-12-31"))
        })
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Option<Vec<u8>> = text.trim().split(':').map(|part| part.parse().ok()).collect();
        let time = match parts.as_deref() {
            Some(&[hour, minute]) => Self::new(hour, minute, 0, 0),
            Some(&[hour, minute, second]) => Self::new(hour, minute, second, 0),
            _ => None,
        };
        time.ok_or_else(|| Error::invalid(format!("`{text}` is no time such as 13:30 or 13:30:05")))
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:02}-{:02}", self.year, self.month, self.day)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}:{:02}", self.hour, self.minute, self.second)
    }
}

macro_rules! stored_as_text {
    ($($name:ty),*) => {$(
        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }
    )*};
}
stored_as_text!(Date, Time);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_follow_the_calendar() {
        let date = |text: &str| text.parse::<Date>().unwrap();
        assert_eq!(date("1993-01-01").weekday(), 5);
        assert_eq!(date("2000-02-28").next(), date("2000-02-29"));
        assert_eq!(date("1999-12-31").next(), date("2000-01-01"));
        assert!("1993-02-29".parse::<Date>().is_err());
    }

    #[test]
    fn a_time_comes_back_from_its_tick() {
        for text in ["00:00:00", "13:30:05", "23:59:59"] {
            assert_eq!(Time::from_ticks(text.parse::<Time>().unwrap().ticks()).to_string(), text);
        }
    }
}
