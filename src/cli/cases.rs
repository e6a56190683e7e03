//! `tracedb cases`.

use tracedb_model::{Result, counted};

use super::{Context, Exit};
use crate::answer::Share;
use crate::machines::cases::BARREN_CASES_MAX;
use crate::request::Cases;

pub fn cases(cx: &Context, request: Cases) -> Result<Exit> {
    let generated = cx.call(request.clone())?;
    let start = if request.route.is_some() { "the route" } else { "the opening" };
    let share = |what: &str, before: Share, after: Share| {
        let Share { reached, total } = after;
        format!("{what} reached: {reached} of {total} ({} by {start} alone)\n", before.reached)
    };
    let cases = counted(generated.files.len(), "case");
    let turns = counted(generated.turns, "turn");
    let mut text = format!("wrote {cases} of {turns} in all to {}\n", request.out.display());
    text += &share("routines", generated.before.routines, generated.after.routines);
    text += &share("ways of branches", generated.before.branch_ways, generated.after.branch_ways);
    if generated.files.len() < request.count as usize {
        text += &format!(
            "{BARREN_CASES_MAX} more cases in a row reached nothing new; see --keep-all\n"
        );
    }
    cx.print(&generated, text)?;
    Ok(Exit::Fine)
}
