//! What can be drawn of a tick: a display, and the whole program.

use serde_json::json;
use tracedb_model::{Frame, Pixels, Value};

use super::expression::hex_row;
use super::{ManView, View};

/// The sixteen terminal colours, from black and red to bright white, in the VGA's shades.
const PALETTE: [u32; 16] = [
    0x000000, 0xaa0000, 0x00aa00, 0xaa5500, 0x0000aa, 0xaa00aa, 0x00aaaa, 0xaaaaaa, 0x555555,
    0xff5555, 0x55ff55, 0xffff55, 0x5555ff, 0xff55ff, 0x55ffff, 0xffffff,
];

/// What a display shows.
pub fn frame(view: &dyn View, display: usize) -> Option<Frame> {
    let (width, height) = view.layout().displays.get(display)?.interior_size();
    let palette = PALETTE.map(|rgb| [(rgb >> 16) as u8, (rgb >> 8) as u8, rgb as u8]).to_vec();
    let pixels = Pixels::Indexed { indices: view.screens()[display].front.clone(), palette };
    Some(Frame { width: width as u32, height: height as u32, pixels, text: None })
}

/// The scene of kind `littleman`. `rows` is the cropped text, and starts at `origin`.
pub fn scene(view: &dyn View) -> serde_json::Value {
    let layout = view.layout();
    let man = |man: &ManView| {
        json!({
            "number": man.number, "id": man.id, "room": man.room, "pos": man.pos,
            "heading": man.heading, "halted": man.halted,
            "a": Value::from(man.a), "b": Value::from(man.b), "backpack": Value::from(man.backpack),
        })
    };
    let pipes = layout.pipes.iter().enumerate().map(|(index, pipe)| {
        let held = |(slot, value): (u32, i64)| json!({"slot": slot, "value": Value::from(value)});
        let values: Vec<_> = view.pipe(index).into_iter().map(held).collect();
        json!({"path": pipe.cells, "from": {"room": pipe.from}, "to": pipe.to, "values": values})
    });
    let displays = layout.displays.iter().zip(view.screens()).map(|(rect, screen)| {
        let (width, height) = rect.interior_size();
        let rows = |pixels: &[u8]| pixels.chunks(width).map(hex_row).collect::<Vec<_>>();
        json!({
            "min": rect.min, "max": rect.max, "width": width, "height": height,
            "front": rows(&screen.front), "back": rows(&screen.back),
            "cursor": screen.cursor, "frames": screen.frames,
        })
    });
    json!({
        "kind": "littleman",
        "tick": view.tick(),
        "origin": view.grid().origin(),
        "rows": view.grid().rows().collect::<Vec<_>>(),
        "rooms": layout.rooms,
        "men": view.men().iter().map(man).collect::<Vec<_>>(),
        "pipes": pipes.collect::<Vec<_>>(),
        "displays": displays.collect::<Vec<_>>(),
        "palette": PALETTE.map(|rgb| format!("#{rgb:06x}")),
    })
}
