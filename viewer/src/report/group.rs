//! One group of differences, with what helps to understand its first.

use tracedb_model::{Frame, Result, Turn, counted, kinds, with_commas};
use tracedb_query::diff::{Category, Difference, FramePair, Group, Piece};
use tracedb_query::{Subject, Window, turns};
use tracedb_store::Run;

use super::Page;
use super::html::{html, side_name};
use super::svg::{self, Scale};
use crate::picture::overlay;
use crate::wording::shown;

/// How many turns, or other units, are shown before a difference.
const LEAD: u64 = 2;
/// A plot reaches this fraction of the run to each side of a difference.
const PLOT_SHARE: u64 = 6;
const PLOT_REACH_MIN: u64 = 6;
/// A frame up to this width is enlarged, and keeps its pixels sharp.
const COARSE_WIDTH_MAX: u32 = 320;

/// Words that only the left has are struck through, and those of the right underlined.
pub fn wording(difference: &Difference) -> String {
    let piece = |piece: &Piece| match piece {
        Piece::Both(text) => html!("{}", shown(text)),
        Piece::Left(text) => marked("del", text),
        Piece::Right(text) => marked("ins", text),
    };
    match &difference.words {
        Some(words) => words.iter().map(piece).collect(),
        None => html!("{}", shown(&difference.summary)),
    }
}

/// What differs, after its category where that says more.
pub fn title(difference: &Difference) -> String {
    match (difference.category.name(), &difference.what) {
        (category, what) if category == what => what.clone(),
        (category, what) => format!("{category}: {}", shown(what)),
    }
}

fn marked(tag: &str, text: &str) -> String {
    let core = Some(text.trim_start()).filter(|core| !core.is_empty()).unwrap_or(text);
    html!("{0}<{1}>{2}</{1}>", &text[..text.len() - core.len()], tag, shown(core))
}

impl Page<'_> {
    pub(super) fn group(&self, index: usize, group: &Group) -> Result<String> {
        let (first, runs) = (&group.first, &self.comparison.runs);
        let both = |noun: &str, [left, right]: [u64; 2]| match left == right {
            true => format!("{noun} {}", with_commas(left)),
            false => format!("{noun} {} and {}", with_commas(left), with_commas(right)),
        };
        let has_turns = runs.iter().any(|run| run.info().turns > 0);
        let places = [
            has_turns.then(|| both("turn", [first.turn, first.right_turn])),
            Some(both("step", [first.left_step, first.right_step])),
            first.left_line.zip(first.right_line).map(|lines| both("line", lines.into())),
            group.after_parting.then(|| "after the runs have parted".to_owned()),
        ];
        let places: Vec<String> = places.into_iter().flatten().collect();
        let mut section = html!(
            "<section id=\"group-{0}\">\n<h3>{0}. {1}</h3>\n\
             <p class=\"muted\">{2}, first at {3}</p>\n",
            index,
            title(first),
            counted(group.count, "difference"),
            places.join("; ")
        );
        section += &format!("<p class=\"words\">{}</p>\n", wording(first));
        if first.words.is_some() {
            let [left, right] = runs.each_ref().map(Run::name);
            section += &html!(
                "<p class=\"muted\"><del>only in {}</del> <ins>only in {}</ins></p>\n",
                left,
                right
            );
        }
        match &first.frames {
            Some(pair) => section += &self.frames(pair)?,
            None if first.category == Category::Signal => section += &self.signal(first)?,
            None if has_turns => section += &self.dialogue(first)?,
            None => {}
        }
        if group.extent.moments > 1 {
            section += &html!(
                "<h4>It differs at {}</h4>\n",
                counted(group.extent.moments, &self.scale.axis)
            );
            section += &self.scale.strip(&self.comparison.ranges(&group.extent)?);
        }
        Ok(section + "</section>\n")
    }

    /// The turn of the difference, and those that lead to it.
    fn dialogue(&self, first: &Difference) -> Result<String> {
        let said = |side: usize, turn: u64| -> Result<String> {
            let Some(turn) = turns(&self.comparison.runs[side], Turn(turn))?.next().transpose()?
            else {
                return Ok("<td class=\"muted\">It has ended.</td>".to_owned());
            };
            let input = turn.input.map(|input| html!("<b>&gt; {}</b>\n", shown(&input)));
            let reply = html!("{}", shown(turn.output.trim_end().trim_end_matches('>').trim_end()));
            Ok(format!("<td><pre>{}{reply}</pre></td>", input.unwrap_or_default()))
        };
        let mut rows = String::new();
        for back in (0..=LEAD.min(first.turn).min(first.right_turn)).rev() {
            let (left, right) = (said(0, first.turn - back)?, said(1, first.right_turn - back)?);
            let numbers = [first.turn, first.right_turn].map(|turn| with_commas(turn - back));
            let number =
                if numbers[0] == numbers[1] { numbers[0].clone() } else { numbers.join(" | ") };
            rows += &format!("<tr><th>{number}</th>{left}{right}</tr>\n");
        }
        Ok(format!("<h4>Leading up to it</h4>\n{}", self.sides("turn", &rows)))
    }

    /// A plot of both runs, the values that lead to the difference, and the writes that made it.
    fn signal(&self, first: &Difference) -> Result<String> {
        let (comparison, viewer, name) = (self.comparison, self.viewer, &first.what);
        let (runs, axis) = (&comparison.runs, &comparison.axis);
        let steps = [first.left_step, first.right_step];
        let units = [comparison.unit_of(first)?, axis.unit_at(&runs[1], steps[1])?];
        let mut page = self.plot(name, units)?;
        let value = |side: usize, back: u64| -> Result<String> {
            let (run, unit) = (&runs[side], units[side] - back);
            let step = Window::new(run, axis, unit..=unit, 1)?.ends().first().copied();
            let value = viewer.query.value(run, name, &step.unwrap_or(steps[side]).into())?;
            Ok(shown(&Subject::find(run, name)?.describe(run, &value)?))
        };
        let mut rows = String::new();
        for back in (0..=LEAD.min(units[0]).min(units[1])).rev() {
            let [left, right] = [0, 1].map(|side| value(side, back).unwrap_or_default());
            let (class, sign) = if back == 0 { ("differs", " ≠") } else { ("", "") };
            rows += &html!(
                "<tr class=\"{}\"><th>{}{}</th><td class=\"mono\">{}</td><td class=\"mono\">{}</td></tr>\n",
                class,
                with_commas(units[0] - back),
                sign,
                left,
                right
            );
        }
        let [left, right] = [0, 1].map(|side| {
            let cause = viewer.replayer.why(&viewer.query, &runs[side], name, &steps[side].into());
            cause.map(|cause| shown(cause.to_string().trim_end())).unwrap_or_default()
        });
        rows += &html!(
            "<tr><th>Why</th><td><pre>{}</pre></td><td><pre>{}</pre></td></tr>\n",
            left,
            right
        );
        page += "<h4>Leading up to it</h4>\n";
        Ok(page + &self.sides(&self.scale.axis, &rows))
    }

    /// Both runs around these units, which lie at the same place in the plot.
    fn plot(&self, name: &str, units: [u64; 2]) -> Result<String> {
        let (comparison, viewer, whole) = (self.comparison, self.viewer, &self.scale.units);
        let reach = ((whole.end() - whole.start()) / PLOT_SHARE).max(PLOT_REACH_MIN);
        let before = reach.min(units[0]).min(units[1]);
        let after = reach.min(whole.end().saturating_sub(units[0]));
        let around = |unit: u64| unit - before..=unit + after;
        let (mut sides, mut pixels) = (Vec::new(), 0);
        for (run, unit) in comparison.runs.iter().zip(units) {
            let window = Window::new(run, &comparison.axis, around(unit), svg::WIDTH)?;
            // A rule may give the signal another name on the right, which is then left blank.
            sides
                .push(viewer.overview(run)?.plot(&viewer.query, name, &window).unwrap_or_default());
            pixels = window.pixels();
        }
        let scale = Scale { units: around(units[0]), axis: self.scale.axis.clone() };
        Ok(scale.plot(name, &sides, pixels, units[0]).unwrap_or_default())
    }

    fn frames(&self, pair: &FramePair) -> Result<String> {
        let runs = &self.comparison.runs;
        let read =
            |run: &Run, index| Frame::from_bytes(&run.events(kinds::FRAME).get(index)?.payload);
        let frames = [read(&runs[0], pair.left_index)?, read(&runs[1], pair.right_index)?];
        let (difference, pictures) = overlay(&frames, &self.comparison.options)?;
        let captions = [
            (side_name(0, runs[0].name()), "The left frame".to_owned()),
            (side_name(1, runs[1].name()), "The right frame".to_owned()),
            ("Overlay: what differs is bright".to_owned(), difference.to_string()),
        ];
        let figures = pictures.iter().zip(captions).map(|(picture, (caption, alt))| {
            let class = if picture.width <= COARSE_WIDTH_MAX { "screen coarse" } else { "screen" };
            let image = html!(r#"<img class="{}" src="{}" alt="{}">"#, class, picture.png, alt);
            format!("<figure><figcaption>{caption}</figcaption>{image}</figure>\n")
        });
        Ok(format!("<div class=\"pictures\">\n{}</div>\n", figures.collect::<String>()))
    }
}
