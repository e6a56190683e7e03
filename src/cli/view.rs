//! `tracedb view` and `tracedb report`.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tracedb_viewer::{Server, Viewer};

use super::diff::Flags;
use super::output::{note, write_file};
use super::{Context, Exit};

/// A fixed port keeps links good from one day to the next.
const USUAL_PORT: u16 = 7380;
const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

fn viewer(cx: &Context, flags: &Flags) -> Result<Viewer> {
    let (store, replayer) = (cx.store()?.clone(), Arc::clone(&cx.replayer));
    Ok(Viewer::new(store, cx.query.clone(), replayer, flags.options()?))
}

/// Serve a page on which to scrub through runs, compare them and query them
///
/// The server is read-only and listens on 127.0.0.1 alone. It runs until Ctrl-C.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracedb view --open
  tracedb view original remake --rules rules.toml")]
pub struct View {
    /// The run to start with, or two to compare
    #[arg(value_name = "RUN", num_args = 0..=2)]
    runs: Vec<String>,
    /// The port; 0 is any free one [default: 7380, or a free one if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Open the page in your browser
    #[arg(long)]
    open: bool,
    /// Stop an SQL query after this long
    #[arg(long, value_name = "N", default_value_t = Viewer::SQL_SECONDS)]
    sql_seconds: u64,
    #[command(flatten)]
    flags: Flags,
}

impl View {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let viewer = viewer(cx, &self.flags)?.sql_time(Duration::from_secs(self.sql_seconds));
        self.runs.iter().try_for_each(|name| cx.run(name).map(drop))?;
        let server = match self.port {
            Some(port) => Server::bind(port)?,
            None => Server::bind(USUAL_PORT).or_else(|_| Server::bind(0))?,
        };
        let url = server.url(&self.runs);
        cx.print(&json!({ "url": url }), &url)?;
        note(format_args!("Showing {} at that address. Ctrl-C stops it.", cx.db().display()));
        if self.open {
            std::thread::spawn(move || open_in_browser(&url));
        }
        server.serve(viewer)?;
        Ok(Exit::Fine)
    }
}

fn open_in_browser(url: &str) {
    let opened = Command::new(OPENER).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).status();
    if !opened.is_ok_and(|status| status.success()) {
        note(format_args!("{OPENER} did not open a browser: open the address yourself."));
    }
}

/// Write one self-contained HTML page on how two runs differ
///
/// As with diff, the exit code is 0 if they are equal and 1 if they differ. The page is written
/// either way.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracedb report original remake -o bug.html")]
pub struct Report {
    /// A run, usually the original
    left: String,
    /// Another run, usually the remake
    right: String,
    /// The page to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

impl Report {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let (viewer, path) = (viewer(cx, &self.flags)?, self.output.display());
        let is_the_store = self.output.canonicalize().ok() == Some(cx.db().canonicalize()?);
        ensure!(!is_the_store, "{path} is the store: give the report another name");
        let (verdict, page) = viewer.report(&cx.run(&self.left)?, &cx.run(&self.right)?)?;
        write_file(&self.output, page)?;
        cx.print(&verdict, verdict.to_string().lines().next().unwrap_or_default())?;
        note(format_args!("Wrote {path}."));
        Ok(Exit::fine_if(verdict.equal))
    }
}
