//! `tracedb littleman`: runs and judges a program without storing it, and transforms programs.

use std::io::IsTerminal;
use std::path::PathBuf;

use serde_json::json;
use tracedb_model::{Error, Result};

use super::output::{note, print_bytes, print_json, print_text};
use super::{Context, Exit};
use crate::answer::Judged;
use crate::request::{LittlemanJudge, LittlemanMetadata, LittlemanSettings, LittlemanTransform};

/// Run and judge a littleman program, with the flags of the contest's littleman.js
#[derive(clap::Args)]
#[command(
    subcommand_negates_reqs = true,
    disable_help_subcommand = true,
    after_help = "\
Output values go to standard output, and the verdict to standard error.
Exit codes: 0 done or pass; 1 fail, load-error, crash, execution-error or timeout; 2 trouble.

Examples:
  tracedb littleman sum.man -i '1 2 / 3 4' -e '3 / 7'
  tracedb littleman sort.man -t sort-numbers.json
  tracedb littleman sort.man -t sort-numbers.json -c 3 --engine littleman.wasm"
)]
pub struct LittlemanArgs {
    /// The program
    #[arg(required_unless_present_any = ["download", "metadata"])]
    file: Option<PathBuf>,
    #[command(flatten)]
    settings: LittlemanSettings,
    #[command(subcommand)]
    tool: Option<Tool>,
}

#[derive(clap::Subcommand)]
enum Tool {
    Transform(TransformArgs),
}

/// Turn or mirror a program: its walls, pipes and arrows
#[derive(clap::Args)]
struct TransformArgs {
    #[command(flatten)]
    request: LittlemanTransform,
    /// Where the result goes [default: standard output]
    #[arg(value_name = "OUT")]
    output: Option<PathBuf>,
}

pub fn littleman(cx: &Context, args: LittlemanArgs) -> Result<Exit> {
    match (args.tool, args.file) {
        (Some(Tool::Transform(args)), None) => transform(cx, args),
        (Some(_), Some(file)) => Err(Error::invalid(format!(
            "the program goes after the kind: littleman transform KIND {}",
            file.display()
        ))),
        (None, Some(program)) if !args.settings.metadata => judge(cx, program, args.settings),
        (None, program) => describe(cx, LittlemanMetadata { program, settings: args.settings }),
    }
}

fn describe(cx: &Context, request: LittlemanMetadata) -> Result<Exit> {
    let wants_all = request.settings.metadata;
    let metadata = cx.call(request)?;
    match &metadata.sha256 {
        // After a mere download, a line as `sha256sum` prints it.
        Some(sha256) if !wants_all => {
            let file = &metadata.engine;
            cx.print(&json!({ "file": file, "sha256": sha256 }), format_args!("{sha256}  {file}"))?;
        }
        _ => cx.print(&metadata, &metadata)?,
    }
    Ok(Exit::Fine)
}

fn judge(cx: &Context, program: PathBuf, settings: LittlemanSettings) -> Result<Exit> {
    let is_whole_problem = settings.is_whole_problem();
    let judged = cx.call(LittlemanJudge { program, settings, streams_output: !cx.json })?;
    let cases = match &judged {
        Judged::Run(result) => std::slice::from_ref(result),
        Judged::Problem(results) => &results.cases,
    };
    match &judged {
        _ if cx.json => print_json(&judged)?,
        Judged::Problem(results) if is_whole_problem => print_text(results)?,
        _ => note(&cases[0]),
    }
    Ok(Exit::fine_if(cases.iter().all(|case| case.status.is_success())))
}

fn transform(cx: &Context, args: TransformArgs) -> Result<Exit> {
    let transformed = cx.call(args.request)?;
    match args.output {
        Some(path) if path != *"-" => cx.engine.write_file(&path, &transformed.program)?,
        _ if cx.json => {}
        _ if std::io::stdout().is_terminal() => print_text(&transformed.program)?,
        _ => print_bytes(transformed.program.as_bytes())?,
    }
    if cx.json {
        print_json(&transformed)?;
    } else {
        for warning in &transformed.warnings {
            note(format_args!("warning: {warning}"));
        }
    }
    Ok(Exit::Fine)
}
