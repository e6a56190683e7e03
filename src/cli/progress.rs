//! Shows how far long work has come, on a terminal alone.

use std::io::IsTerminal;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use tracedb_engine::{Progress, Unit};

/// Work that ends sooner than this shows no bar.
const DELAY: Duration = Duration::from_millis(300);

pub struct Bar {
    is_on_terminal: bool,
    started: Instant,
    drawn: Mutex<Option<ProgressBar>>,
}

impl Default for Bar {
    fn default() -> Self {
        let is_on_terminal = std::io::stderr().is_terminal();
        Self { is_on_terminal, started: Instant::now(), drawn: Mutex::default() }
    }
}

impl Bar {
    pub fn show(&self, progress: Progress) {
        if self.is_on_terminal && self.started.elapsed() > DELAY {
            let mut drawn = self.drawn();
            if let Some(earlier) = drawn.take_if(|bar| bar.message() != progress.activity) {
                earlier.finish_and_clear();
            }
            drawn.get_or_insert_with(|| draw(progress)).set_position(progress.done);
        }
    }

    pub fn clear(&self) {
        if let Some(bar) = self.drawn().take() {
            bar.finish_and_clear();
        }
    }

    fn drawn(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.drawn.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn draw(progress: Progress) -> ProgressBar {
    let (done, total) = match progress.unit {
        Unit::Bytes => ("{bytes}", "{total_bytes}"),
        Unit::Steps => ("step {human_pos}", "{human_len}"),
        Unit::Rows => ("row {human_pos}", "{human_len}"),
        Unit::Cases => ("case {human_pos}", "{human_len}"),
        Unit::Tries => ("try {human_pos}", "{human_len}"),
        _ => ("{human_pos}", "{human_len}"),
    };
    let template = match progress.total {
        Some(_) => format!("{{msg}} {{wide_bar}} {done} of {total}, {{eta}} left"),
        None => format!("{{spinner}} {{msg}} {done}, {{elapsed}}"),
    };
    let style = ProgressStyle::with_template(&template).expect("a valid template");
    ProgressBar::new(progress.total.unwrap_or(u64::MAX))
        .with_style(style)
        .with_message(progress.activity)
        .with_position(progress.done)
}
