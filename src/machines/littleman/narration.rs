//! What `--verbose` and `--stop-on-frame` tell.

use tracedb_littleman::Engine;
use tracedb_littleman::shared::View;
use tracedb_model::{Frame, Host, Result, Step, counted};

use super::metadata::Outline;
use super::settings::Task;

pub fn tell_load(host: &dyn Host, task: &Task, engine: &dyn Engine) {
    if let Some((number, name)) = &task.case {
        host.note(&format!("case {number}: {name}"));
    }
    host.note(&Outline::new(engine).to_string());
}

/// Every man, with the glyph that he runs next, and every pipe that holds a value.
pub fn tell_tick(host: &dyn Host, view: &dyn View) {
    let counts = view.counts();
    let inputs = counted(counts.inputs, "input");
    let outputs = counted(counts.outputs, "output");
    let mut lines = vec![format!("tick {}: {inputs}, {outputs}", view.tick())];
    let mut places = vec![0; view.layout().rooms.len()];
    for man in view.men() {
        let place = &mut places[man.room as usize];
        let name = match man.number {
            Some(number) => format!("man[{number}]"),
            None => format!("room[{}].man[{place}]", man.room),
        };
        *place += 1;
        let glyph = char::from(view.grid().at(man.pos));
        let heading = man.heading.name();
        let registers = format!("a={} b={} backpack={}", man.a, man.b, man.backpack);
        let halted = if man.halted { " halted" } else { "" };
        lines.push(format!("  {name} {} on {glyph:?} {heading} {registers}{halted}", man.pos));
    }
    for pipe in 0..view.layout().pipes.len() {
        let held: Vec<_> =
            view.pipe(pipe).iter().map(|(slot, value)| format!("{slot}:{value}")).collect();
        if !held.is_empty() {
            lines.push(format!("  pipe[{pipe}] {}", held.join(" ")));
        }
    }
    host.note(&lines.join("\n"));
}

pub fn tell_frame(host: &dyn Host, tick: Step, payload: &[u8]) -> Result<()> {
    let frame = Frame::from_bytes(payload)?;
    let row = |pixels: &[u8]| pixels.iter().map(|pixel| format!("{pixel:x}")).collect::<String>();
    let rows: Vec<_> = frame.raw().chunks(frame.width as usize).map(row).collect();
    host.note(&format!("frame at tick {tick}\n  {}", rows.join("\n  ")));
    Ok(())
}
