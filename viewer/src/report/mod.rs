//! One page about two runs. It has no script, and loads nothing.

mod group;
mod html;
mod svg;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_engine::request::Comparing;
use tracedb_engine::{Control, Engine, Operation};
use tracedb_model::{Recipe, Result, counted, with_commas};
use tracedb_query::diff::{Options, Verdict};
use tracedb_store::{Run, RunInfo};

use self::html::{html, side_name};
use self::svg::Scale;
use crate::Viewer;
use crate::comparison::Comparison;
use crate::wording::{grounds, headline, shown};

/// Further groups are only listed.
const DETAILED_MAX: usize = 50;
const LISTED_MAX: usize = 1000;

const STYLE: &str =
    concat!(include_str!("../../page/theme.css"), include_str!("../../page/report.css"));
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// Make one self-contained HTML page on how two runs differ.
#[derive(Clone, Debug, Default, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Report {
    /// A run, usually the original.
    pub left: String,
    /// Another run, usually the remake.
    pub right: String,
    #[command(flatten)]
    #[serde(flatten)]
    pub comparing: Comparing,
}

impl Report {
    pub fn new(left: impl Into<String>, right: impl Into<String>) -> Self {
        Self { left: left.into(), right: right.into(), ..Self::default() }
    }
}

/// A page, and the verdict that it shows. Its JSON is the verdict's.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Reported {
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(skip)]
    pub page: String,
}

impl Operation for Report {
    type Answer = Reported;

    fn run(self, engine: &Engine, _: &Control) -> Result<Reported> {
        let viewer = Viewer::new(engine.clone(), self.comparing)?;
        let (verdict, page) =
            viewer.report(&viewer.store.run(&self.left)?, &viewer.store.run(&self.right)?)?;
        Ok(Reported { verdict, page })
    }
}

struct Page<'a> {
    viewer: &'a Viewer,
    comparison: &'a Comparison,
    scale: Scale,
}

impl Viewer {
    /// Compares two runs to their ends, and gives the verdict and a self-contained HTML page on it.
    fn report(&self, left: &Run, right: &Run) -> Result<(Verdict, String)> {
        let options = Options { all: true, ..self.options.clone() };
        let comparison = Comparison::new([left.clone(), right.clone()], options)?;
        let [first, right_first] = comparison.starts();
        let right_last = (comparison.axis.last_unit(right)? + first).saturating_sub(right_first);
        let units = first..=comparison.axis.last_unit(left)?.max(right_last).max(first);
        let scale = Scale { units, axis: comparison.verdict.align.to_string() };
        let page = Page { viewer: self, comparison: &comparison, scale }.page()?;
        Ok((comparison.verdict, page))
    }
}

impl Page<'_> {
    fn page(&self) -> Result<String> {
        let verdict = &self.comparison.verdict;
        let title = html!("{} and {}", verdict.left.run, verdict.right.run);
        let (class, sign) = if verdict.equal { ("good", "=") } else { ("bad", "≠") };
        let headline =
            html!(r#"<p class="verdict {}">{} They {}</p>"#, class, sign, headline(verdict));
        let ground =
            |(term, text): &(String, String)| html!("<dt>{}</dt><dd>{}</dd>\n", term, text);
        let grounds: String = grounds(verdict).iter().map(ground).collect();
        let (runs, groups, version) = (self.runs(), self.groups()?, env!("CARGO_PKG_VERSION"));
        Ok(format!(
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · tracedb report</title>
<style>
{STYLE}</style>
</head>
<body>
<main>
<h1>{title}</h1>
{headline}
{runs}
<h2>What was compared</h2>
<dl class="grounds">
{grounds}</dl>
{groups}
<footer>Made by tracedb {version}.</footer>
</main>
</body>
</html>
"#
        ))
    }

    /// A table with a column for each run, around rows that are already markup.
    fn sides(&self, corner: &str, rows: &str) -> String {
        let [left, right] = [0, 1].map(|side| side_name(side, self.comparison.runs[side].name()));
        let head =
            format!("<tr>{}<th>{left}</th><th>{right}</th></tr>", html!("<th>{}</th>", corner));
        format!("<table class=\"sides\"><thead>{head}</thead><tbody>\n{rows}</tbody></table>\n")
    }

    fn runs(&self) -> String {
        let row = |term: &str, class: &str, fact: &dyn Fn(&RunInfo) -> Option<String>| match self
            .comparison
            .runs
            .each_ref()
            .map(|run| fact(run.info()))
        {
            [None, None] => String::new(),
            [left, right] => html!(
                "<tr><th>{0}</th><td class=\"{1}\">{2}</td><td class=\"{1}\">{3}</td></tr>\n",
                term,
                class,
                left.unwrap_or_default(),
                right.unwrap_or_default()
            ),
        };
        let tags = |run: &RunInfo| {
            let tags = run.tags.iter().map(|(key, value)| format!("{key}={value}"));
            tags.reduce(|all, tag| format!("{all}, {tag}"))
        };
        let outcome = |run: &RunInfo| run.outcome.as_ref().map(|it| shown(&it.to_string()));
        let rows = [
            row("Machine", "", &|run| Some(format!("{}, at depth {}", run.machine, run.depth))),
            row("File", "", &|run| run.notes.get(Recipe::FILE_NAME).cloned()),
            row("Length", "", &|run| {
                Some(format!("{}, {}", counted(run.steps, "step"), counted(run.turns, "turn")))
            }),
            row("Outcome", "", &|run| outcome(run).or(Some(run.status.name().to_owned()))),
            row("Tags", "", &tags),
            row("Digest", "mono", &|run| run.digest.clone()),
        ];
        self.sides("", &rows.concat())
    }

    fn groups(&self) -> Result<String> {
        let verdict = &self.comparison.verdict;
        if verdict.groups.is_empty() {
            return Ok(String::new());
        }
        let total =
            counted(verdict.groups.iter().map(|group| group.count).sum::<u64>(), "difference");
        let mut page =
            html!("<h2>{} in {}</h2>\n", total, counted(verdict.groups.len() as u64, "group"));
        if let Some(apart) = verdict.apart.as_ref().filter(|apart| apart.moments > 0) {
            let fate = if apart.lasts_to_end {
                "still differ at the end"
            } else {
                "rejoin before the end"
            };
            page += &html!(
                "<p>They differ at {}, and {}.</p>\n",
                counted(apart.moments, &self.scale.axis),
                fate
            );
            page += &self.scale.strip(&self.comparison.ranges(apart)?);
        }
        page += &html!(
            "<table class=\"index\"><thead><tr><th>Group</th><th>First {}</th><th>Count</th><th>What differs</th></tr></thead><tbody>\n",
            self.scale.axis
        );
        for (group, index) in verdict.groups.iter().take(LISTED_MAX).zip(1..) {
            let name = match index <= DETAILED_MAX {
                true => html!(
                    r##"<a href="#group-{0}">{0}. {1}</a>"##,
                    index,
                    group::title(&group.first)
                ),
                false => html!("{}. {}", index, group::title(&group.first)),
            };
            let [unit, count] =
                [self.comparison.unit_of(&group.first)?, group.count].map(with_commas);
            let words = group::wording(&group.first);
            page += &format!(
                "<tr><td>{name}</td><td>{unit}</td><td>{count}</td><td class=\"words\">{words}</td></tr>\n"
            );
        }
        page += "</tbody></table>\n";
        if verdict.groups.len() > DETAILED_MAX {
            page += &html!(
                "<p class=\"muted\">A report lists up to {} groups, and shows the first {} in detail.</p>\n",
                with_commas(LISTED_MAX as u64),
                DETAILED_MAX
            );
        }
        for (group, index) in verdict.groups.iter().take(DETAILED_MAX).zip(1..) {
            page += &self.group(index, group)?;
        }
        Ok(page)
    }
}
