//! `why` and `debug`, which may run a native program again.

use tracedb_engine::request::{Debugger, Rerunning, Why, WhyNative};
use tracedb_model::{Error, Result};

use super::{Context, Exit, asking};

/// Name the write that gave a signal its value
#[derive(clap::Args)]
#[command(after_help = "\
A native program that was recorded with --tick is run again, so give its command.

Examples:
  tracedb why remake score --at turn:14
  tracedb why original score --chain
  tracedb why remake 'ball.x' --at tick:125 -- ./game")]
pub struct WhyArgs {
    #[command(flatten)]
    request: Why,
    #[command(flatten)]
    rerunning: Rerunning,
}

pub fn why(cx: &Context, WhyArgs { request, rerunning }: WhyArgs) -> Result<Exit> {
    if rerunning.command.is_empty() {
        return asking::why(cx, request);
    }
    if request.chain {
        return Err(Error::invalid("--chain is for a run of a machine, which takes no command"));
    }
    let cause =
        cx.call_gently(WhyNative::new(request.run, request.signal, request.at, rerunning))?;
    cx.print(&cause, &cause)?;
    Ok(Exit::Fine)
}

pub fn debug(cx: &Context, request: Debugger) -> Result<Exit> {
    cx.call_gently(request)?;
    Ok(Exit::Fine)
}
