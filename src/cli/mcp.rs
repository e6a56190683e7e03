//! `tracedb mcp`.

mod machines;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tracedb_mcp::{Folders, Host};

use super::{Context, Exit};

/// Serve the store and live machines to an AI agent, by the Model Context Protocol on stdio
#[derive(clap::Args)]
#[command(after_help = r#"It runs no outside command.
Example, in an MCP client's configuration:
  {"mcpServers": {"tracedb": {"command": "tracedb", "args": ["mcp", "--db", "/my/trace.db", "/my/games"]}}}"#)]
pub struct Args {
    /// The folders whose files the agent may read
    #[arg(value_name = "DIR", default_value = ".")]
    folders: Vec<PathBuf>,
    /// Stop a call after this long
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    time_limit: Duration,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|time| !time.is_zero()).ok_or("give a number of seconds above 0")
}

impl Args {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        // A file that is no store is refused now, while a person may still be looking.
        if cx.db().exists() {
            cx.store()?;
        }
        tracedb_mcp::serve(Host {
            db: cx.db().to_owned(),
            query: cx.query.clone(),
            replayer: Arc::clone(&cx.replayer),
            folders: Folders::new(&self.folders)?,
            machines: machines::all(),
            time_limit: self.time_limit,
        })?;
        Ok(Exit::Fine)
    }
}
