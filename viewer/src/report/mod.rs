//! One page about two runs. It has no script, and loads nothing.

mod group;
mod html;
mod svg;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_engine::answer::{RunSummary, Verdict};
use tracedb_engine::request::Comparing;
use tracedb_engine::view::{Account, Accounted, Pair, Terms, shown};
use tracedb_engine::{Control, Engine, Operation};
use tracedb_model::{Recipe, Result, counted, with_commas};

use self::html::{html, side_name};
use self::svg::Scale;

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
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Reported {
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(skip)]
    pub page: String,
}

impl Operation for Report {
    type Answer = Reported;

    fn run(self, engine: &Engine, control: &Control) -> Result<Reported> {
        let terms = Terms::read(engine, self.comparing, &[])?;
        let pair = Pair { left: self.left, right: self.right, all: true, terms, ..Pair::default() };
        let request =
            Account { pair, listed: LISTED_MAX, detailed: DETAILED_MAX, plot_width: svg::WIDTH };
        let account = engine.call(request, control)?;
        let scale = Scale::new(account.whole, &account.verdict.align.to_string());
        let page = Page { account: &account, scale }.page();
        Ok(Reported { verdict: account.verdict, page })
    }
}

struct Page<'a> {
    account: &'a Accounted,
    scale: Scale,
}

impl Page<'_> {
    fn page(&self) -> String {
        let title = html!("{} and {}", self.name(0), self.name(1));
        let headline = if self.account.verdict.equal {
            html!(r#"<p class="verdict good">= They {}</p>"#, self.account.headline)
        } else {
            html!(r#"<p class="verdict bad">≠ They {}</p>"#, self.account.headline)
        };
        let ground =
            |(term, text): &(String, String)| html!("<dt>{}</dt><dd>{}</dd>\n", term, text);
        let grounds: String = self.account.grounds.iter().map(ground).collect();
        let runs = self.runs();
        let groups = self.groups();
        let version = env!("CARGO_PKG_VERSION");
        format!(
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
        )
    }

    fn name(&self, side: usize) -> &str {
        &self.account.runs[side].name
    }

    /// A table with a column for each run, around rows that are already markup.
    fn sides(&self, corner: &str, rows: &str) -> String {
        let [left, right] = [0, 1].map(|side| side_name(side, self.name(side)));
        let head =
            format!("<tr>{}<th>{left}</th><th>{right}</th></tr>", html!("<th>{}</th>", corner));
        format!("<table class=\"sides\"><thead>{head}</thead><tbody>\n{rows}</tbody></table>\n")
    }

    fn runs(&self) -> String {
        let rows = [
            self.fact("Machine", "", |run| format!("{}, at depth {}", run.machine, run.depth)),
            self.fact("File", "", |run| {
                run.notes.get(Recipe::FILE_NAME).cloned().unwrap_or_default()
            }),
            self.fact("Length", "", |run| {
                format!("{}, {}", counted(run.steps.0, "step"), counted(run.turns, "turn"))
            }),
            self.fact("Outcome", "", |run| match &run.outcome {
                Some(outcome) => shown(&outcome.to_string()),
                None => run.status.name().to_owned(),
            }),
            self.fact("Tags", "", |run| {
                let tags = run.tags.iter().map(|(key, value)| format!("{key}={value}"));
                tags.collect::<Vec<_>>().join(", ")
            }),
            self.fact("Digest", "mono", |run| run.digest.clone().unwrap_or_default()),
        ];
        self.sides("", &rows.concat())
    }

    /// A row with a fact of each run, unless neither has it.
    fn fact(&self, term: &str, class: &str, of: fn(&RunSummary) -> String) -> String {
        let [left, right] = self.account.runs.each_ref().map(of);
        if left.is_empty() && right.is_empty() {
            return String::new();
        }
        html!(
            "<tr><th>{0}</th><td class=\"{1}\">{2}</td><td class=\"{1}\">{3}</td></tr>\n",
            term,
            class,
            left,
            right
        )
    }

    fn groups(&self) -> String {
        let groups = &self.account.verdict.groups;
        if groups.is_empty() {
            return String::new();
        }
        let total: u64 = groups.iter().map(|group| group.count).sum();
        let mut page = html!(
            "<h2>{} in {}</h2>\n",
            counted(total, "difference"),
            counted(groups.len() as u64, "group")
        );
        page += &self.apart();
        page += &self.index();
        if groups.len() > DETAILED_MAX {
            page += &html!(
                "<p class=\"muted\">A report lists up to {} groups, and shows the first {} in detail.</p>\n",
                with_commas(LISTED_MAX as u64),
                DETAILED_MAX
            );
        }
        let detailed = groups.iter().zip(&self.account.groups).take(DETAILED_MAX);
        for ((group, account), number) in detailed.zip(1..) {
            page += &self.group(number, group, account);
        }
        page
    }

    /// Where anything differs.
    fn apart(&self) -> String {
        let apart = self.account.verdict.apart.as_ref();
        let Some(apart) = apart.filter(|apart| apart.moments > 0) else { return String::new() };
        let fate =
            if apart.lasts_to_end { "still differ at the end" } else { "rejoin before the end" };
        let moments = counted(apart.moments, &self.scale.axis);
        html!("<p>They differ at {}, and {}.</p>\n", moments, fate)
            + &self.scale.strip(&self.account.apart)
    }

    /// A row for each group.
    fn index(&self) -> String {
        let mut table = html!(
            "<table class=\"index\"><thead><tr><th>Group</th><th>First {}</th><th>Count</th><th>What differs</th></tr></thead><tbody>\n",
            self.scale.axis
        );
        let listed = self.account.verdict.groups.iter().zip(&self.account.groups);
        for ((group, account), number) in listed.zip(1..) {
            let title = group::title(&group.first);
            let name = if number <= DETAILED_MAX {
                html!(r##"<a href="#group-{0}">{0}. {1}</a>"##, number, title)
            } else {
                html!("{}. {}", number, title)
            };
            let unit = with_commas(account.unit);
            let count = with_commas(group.count);
            let words = group::wording(&group.first);
            table += &format!(
                "<tr><td>{name}</td><td>{unit}</td><td>{count}</td><td class=\"words\">{words}</td></tr>\n"
            );
        }
        table + "</tbody></table>\n"
    }
}
