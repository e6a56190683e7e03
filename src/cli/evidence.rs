//! The commands that make and check evidence: `verify`, `coverage`, `explore`, `seal` and `audit`.

use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use tracedb_engine::answer::{CaseStatus, CaseVerdict, Conclusion, SuiteVerdict};
use tracedb_engine::request::{Audit, Coverage, Diff, Explore, Seal, Show, Verify};
use tracedb_model::{Error, Result, counted, shell_word};

use super::output::note;
use super::recording::show_last_words;
use super::{Context, Exit};

/// What tells `git bisect run` that a commit cannot be judged.
const BISECT_SKIP: i32 = 125;
const DIFFS_TRIED_MAX: usize = 5;

/// Record both sides of every case of a suite, and compare them
#[derive(clap::Args)]
#[command(after_help = "\
Exit codes: 0 every case passes, 1 some case fails or a new difference is found, 2 trouble or a void result.
Examples:
  tracedb verify suite.toml --junit junit.xml
  tracedb verify suite.toml --explore 2m
  tracedb verify suite.toml --shard 2/4 --db shard-2.db
  git bisect run tracedb verify suite.toml --bisect --case 'edges/*'")]
pub struct VerifyArgs {
    #[command(flatten)]
    request: Verify,
    /// Exit with 125 on trouble, so that `git bisect run` skips the commit
    #[arg(long)]
    bisect: bool,
    /// Also write the verdict as JSON
    #[arg(long, value_name = "FILE")]
    json_file: Option<PathBuf>,
    /// Also write the verdict as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also write the verdict as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

type Format = fn(&SuiteVerdict) -> String;

impl VerifyArgs {
    /// The files to write. Their folders are made now, so that a long run does not end in vain.
    fn reports(&self) -> Result<Vec<(&Path, Format)>> {
        let formats: [(_, Format); 3] = [
            (&self.json_file, SuiteVerdict::to_json),
            (&self.markdown, SuiteVerdict::to_markdown),
            (&self.junit, SuiteVerdict::to_junit),
        ];
        let mut reports = Vec::new();
        for (path, format) in formats {
            let Some(path) = path else { continue };
            let folder = path.parent().unwrap_or(Path::new(""));
            std::fs::create_dir_all(folder).map_err(|cause| Error::io(path.display(), cause))?;
            reports.push((path.as_path(), format));
        }
        Ok(reports)
    }
}

pub fn verify(cx: &Context, args: VerifyArgs) -> Result<Exit> {
    match verify_and_report(cx, &args) {
        Err(error) if args.bisect && !cx.control.is_cancelled() => {
            note(format_args!("tracedb: {error}"));
            std::process::exit(BISECT_SKIP)
        }
        exit => exit,
    }
}

fn verify_and_report(cx: &Context, args: &VerifyArgs) -> Result<Exit> {
    let reports = args.reports()?;
    let verified = cx.call_gently(args.request.clone())?;
    let verdict = &verified.verdict;
    note(format_args!(
        "recorded {}; {} unchanged",
        counted(verified.recorded, "run"),
        verified.reused
    ));
    if verified.has_reused_a_program && verdict.passed {
        note(format_args!(
            "warning: this rests on earlier runs of an outside program. A change to its environment, \
             or to a file that it reads and its `files` do not list, may have gone unseen: --fresh \
             runs it again"
        ));
    }
    let explored = verified.explored.as_ref();
    let findings = explored.map(|hunted| format!("\n{hunted}")).unwrap_or_default();
    cx.print(&verified, format_args!("{verdict}{findings}"))?;
    let has_found = explored.is_some_and(|hunted| !hunted.differences.is_empty());
    for (path, format) in reports {
        cx.engine.write_file(path, format(verdict))?;
    }
    // The runs of a void result are gone.
    if !cx.json && verdict.changed.is_empty() {
        suggest_a_diff(cx, verdict, &args.request.suite);
        explain_a_crash(cx, verdict)?;
    }
    match verdict.result {
        Conclusion::Void => {
            Err(Error::invalid(format!("the result is void: {} changed", verdict.changed[0])))
        }
        Conclusion::Trouble => Err(Error::invalid(describe_trouble(verdict))),
        Conclusion::Empty => Ok(Exit::Fine),
        _ => Ok(Exit::fine_if(verdict.passed && !has_found)),
    }
}

fn describe_trouble(verdict: &SuiteVerdict) -> String {
    let Some(first) = verdict.cases.iter().find(|case| case.status == CaseStatus::Trouble) else {
        return verdict.unmet_in_words().unwrap_or_default();
    };
    format!(
        "{} could not be judged; the first is {}: {}",
        counted(verdict.totals.trouble, "case"),
        first.case.id(),
        first.reason.as_deref().unwrap_or_default()
    )
}

/// Names a failed case whose difference `diff` shows too. That knows nothing of the other cases.
fn suggest_a_diff(cx: &Context, verdict: &SuiteVerdict, suite: &Path) {
    let has_rules = *verdict.diff_rules() != Default::default();
    let shows_difference = |&(original, remake): &(&str, &str)| {
        let mut request = Diff::new(original, remake);
        request.comparing.rules = has_rules.then(|| suite.to_owned());
        cx.call_afterwards(request).is_ok_and(|comparison| !comparison.equal)
    };
    // A case with no turn failed an assertion, which a diff does not show.
    let differs = |case: &&CaseVerdict| case.status == CaseStatus::Differs && case.turn.is_some();
    let failed = verdict.cases.iter().filter(differs).take(DIFFS_TRIED_MAX);
    let pairs: Vec<_> =
        failed.filter_map(|case| case.run("original").zip(case.run("remake"))).collect();
    let Some((original, remake)) = pairs.iter().copied().find(shows_difference) else {
        if !pairs.is_empty() {
            note(
                "a side is held to all that it reports in any case, which `diff` of one cannot know",
            );
        }
        return;
    };
    let runs = format!("{} {}", shell_word(original), shell_word(remake));
    let mut flags = String::new();
    if has_rules {
        let path = suite.to_string_lossy();
        let start = if path.starts_with('-') { "./" } else { "" };
        flags += &format!(" --rules {}", shell_word(&format!("{start}{path}")));
    }
    let program = cx.own_command();
    if original.starts_with('-') {
        note(format_args!("for a closer look: {program} diff{flags} -- {runs}"));
    } else {
        note(format_args!("for a closer look: {program} diff {runs}{flags}"));
    }
}

fn explain_a_crash(cx: &Context, verdict: &SuiteVerdict) -> Result<()> {
    let crashed = verdict.cases.iter().find(|case| case.status == CaseStatus::Crashed);
    for run in crashed.iter().flat_map(|case| &case.runs) {
        let has_last_words = show_last_words(cx, &run.name)?;
        if has_last_words && cx.call_afterwards(Show::new(&run.name))?.summary.turns == 0 {
            note("without `--cwd` a program runs in an empty folder; `--cwd .` is the suite's");
        }
    }
    Ok(())
}

pub fn coverage(cx: &Context, request: Coverage) -> Result<Exit> {
    let report = cx.call(request)?;
    cx.print(&report, &report)?;
    Ok(Exit::Fine)
}

pub fn explore(cx: &Context, request: Explore) -> Result<Exit> {
    let explored = cx.call_gently(request)?;
    cx.print(&explored, &explored)?;
    Ok(Exit::Fine)
}

pub fn seal(cx: &Context, request: Seal) -> Result<Exit> {
    let sealed = cx.call_gently(request.clone())?;
    let mut text = String::new();
    for (suite, headline) in &sealed.suites {
        text += &format!("suite `{suite}`: {headline}\n");
    }
    text += &format!(
        "sealed {} in {} ({}), {} programs\nSHA-256 {}\n",
        counted(sealed.runs, "run"),
        request.output.display(),
        HumanBytes(sealed.bytes),
        if request.with_programs { "with" } else { "without" },
        sealed.sha256
    );
    if let Some(key) = &sealed.signed_by {
        text += &format!("signed by {key}\n");
    }
    cx.print(&sealed, text)?;
    Ok(Exit::Fine)
}

pub fn audit(cx: &Context, request: Audit) -> Result<Exit> {
    let audit = cx.call_gently(request)?;
    cx.print(&audit, &audit)?;
    Ok(Exit::fine_if(audit.consistent))
}
