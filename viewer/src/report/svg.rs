//! Plots as SVG, on the axis that the runs were aligned by.

use std::ops::RangeInclusive;

use tracedb_model::with_commas;
use tracedb_query::Pixel;

use super::html::html;

pub const WIDTH: usize = 880;
const PLOT_HEIGHT: f64 = 90.0;
const PADDING: f64 = 10.0;
const STRIP_HEIGHT: usize = 8;

/// The units from the left edge to the right one.
pub struct Scale {
    pub units: RangeInclusive<u64>,
    pub axis: String,
}

impl Scale {
    /// Where a unit starts, and how wide it is.
    fn cell(&self, unit: u64) -> (f64, f64) {
        let width = WIDTH as f64 / ((self.units.end() - self.units.start()) as f64 + 1.0);
        (unit.min(*self.units.end()).saturating_sub(*self.units.start()) as f64 * width, width)
    }

    fn figure(&self, label: &str, height: f64, shapes: &str) -> String {
        let [first, last] = [self.units.start(), self.units.end()].map(|&unit| with_commas(unit));
        let opening =
            html!(r#"<svg viewBox="0 0 {} {}" role="img" aria-label="{}">"#, WIDTH, height, label);
        let ends = html!(
            r#"<p class="ends"><span>{} {}</span><span>{}</span><span>{}</span></p>"#,
            self.axis,
            first,
            label,
            last
        );
        format!("{opening}{shapes}</svg>{ends}")
    }

    /// A bar over each range of units.
    pub fn strip(&self, ranges: &[[u64; 2]]) -> String {
        let bar = |&[first, last]: &[u64; 2]| {
            let ((left, width), (right, _)) = (self.cell(first), self.cell(last));
            let (left, width) = (left.min(WIDTH as f64 - 2.0), (right + width - left).max(2.0));
            format!(
                r#"<rect class="apart" x="{left:.1}" width="{width:.1}" height="{STRIP_HEIGHT}"/>"#
            )
        };
        let bars: String = ranges.iter().map(bar).collect();
        self.figure("where they differ", STRIP_HEIGHT as f64, &bars)
    }

    /// Both runs' pixels on one scale, with a line at `marked`. There is none without a number.
    pub fn plot(
        &self,
        name: &str,
        sides: &[Vec<Pixel>],
        pixels: usize,
        marked: u64,
    ) -> Option<String> {
        let numbers = sides.iter().flatten().flat_map(|pixel| [pixel.low, pixel.high]);
        let numbers = numbers.filter(|number| number.is_finite());
        let (low, high) = (numbers.clone().reduce(f64::min)?, numbers.reduce(f64::max)?);
        let y = |value: f64| {
            let share =
                if low < high { (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0) } else { 0.5 };
            (PLOT_HEIGHT - PADDING - share * (PLOT_HEIGHT - 2.0 * PADDING)).clamp(0.0, PLOT_HEIGHT)
        };
        let (start, width) = self.cell(marked);
        let mut shapes =
            format!(r#"<path class="marker" d="M{:.1} 0V{PLOT_HEIGHT}"/>"#, start + width / 2.0);
        for (side, plotted) in ["left", "right"].into_iter().zip(sides) {
            let (mut swings, mut steady, mut at) = (String::new(), String::new(), 0);
            let x = |pixel: usize| pixel * WIDTH / pixels;
            for stretch in plotted.chunk_by(|_, next| !next.changes) {
                let Pixel { low, high, last, .. } = stretch[0];
                if low < high {
                    swings += &format!("M{} {:.0}V{:.0}", x(at), y(low) + 1.0, y(high) - 1.0);
                }
                if !last.is_nan() {
                    steady += &format!("M{} {:.0}H{}", x(at), y(last), x(at + stretch.len()));
                }
                at += stretch.len();
            }
            shapes += &format!(
                r#"<path class="{side} swings" d="{swings}"/><path class="{side} steady" d="{steady}"/>"#
            );
        }
        let [low, high] = [low, high].map(|value| match value.to_string() {
            plain if plain.len() <= 12 => plain,
            _ => format!("{value:.4e}"),
        });
        Some(self.figure(&format!("{name}, from {low} to {high}"), PLOT_HEIGHT, &shapes))
    }
}
