//! Commands that look after a store: `check`, `rm`, `gc`, `merge`, `symbols` and `export`.

use indicatif::HumanBytes;
use tracedb_engine::request::{AddSymbols, Check, Collect, Export, Merge, Remove};
use tracedb_model::{Result, counted, shell_word};

use super::output::{note, print_json};
use super::{Context, Exit};

pub fn check(cx: &Context, request: Check) -> Result<Exit> {
    let checked = cx.call(request)?;
    let mut lines = Vec::new();
    lines.extend(checked.file_faults.iter().map(|fault| format!("the file is damaged: {fault}")));
    lines.extend(checked.damaged.values().cloned());
    for name in &checked.incomplete {
        lines.push(format!("run `{name}` is incomplete, and sound as far as it got"));
    }
    let runs = counted(checked.runs, "run");
    if checked.ok {
        lines.push(format!("ok: {runs}"));
    } else {
        lines.push(format!(
            "damaged: {} of {runs}. `tracedb merge {} --db NEW.db` copies out those that are sound.",
            checked.damaged.len(),
            shell_word(&cx.engine.path().to_string_lossy())
        ));
    }
    cx.print(&checked, lines.join("\n"))?;
    Ok(Exit::fine_if(checked.ok))
}

pub fn remove(cx: &Context, request: Remove) -> Result<Exit> {
    let removed = cx.call(request)?;
    cx.print(&removed, format_args!("removed {}", counted(removed.removed.len(), "run")))?;
    Ok(Exit::Fine)
}

pub fn collect(cx: &Context, request: Collect) -> Result<Exit> {
    let collected = cx.call(request)?;
    let blobs = counted(collected.blobs, "blob");
    cx.print(&collected, format_args!("freed {} in {blobs}", HumanBytes(collected.bytes)))?;
    Ok(Exit::Fine)
}

pub fn merge(cx: &Context, request: Merge) -> Result<Exit> {
    let merged = cx.call(request)?;
    let text = format!(
        "added {}; {} already there, {} left out",
        counted(merged.added.len(), "run"),
        merged.already_there.len(),
        merged.left_out.len()
    );
    cx.print(&merged, text)?;
    Ok(Exit::fine_if(merged.left_out.is_empty()))
}

pub fn symbols(cx: &Context, request: AddSymbols) -> Result<Exit> {
    let count = cx.call(request)?;
    cx.print(&count, format_args!("`{}` has {}", count.run, counted(count.symbols, "symbol")))?;
    Ok(Exit::Fine)
}

pub fn export(cx: &Context, request: Export) -> Result<Exit> {
    let folder = request.folder.clone();
    let exported = cx.call_gently(request)?;
    if cx.json {
        print_json(&exported)?;
        return Ok(Exit::Fine);
    }
    let written = exported.iter().filter(|run| run.written).count();
    let kept = match exported.len() - written {
        0 => String::new(),
        kept => format!("; it had {} already", counted(kept, "run")),
    };
    note(format_args!(
        "wrote {} to {}: {}, {}{kept}",
        counted(written, "run"),
        folder.display(),
        counted(exported.iter().map(|run| run.rows).sum::<u64>(), "row"),
        HumanBytes(exported.iter().map(|run| run.bytes).sum()),
    ));
    Ok(Exit::Fine)
}
