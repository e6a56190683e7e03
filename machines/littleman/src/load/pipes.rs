//! Follows each pipe from its first arrowhead to the box that it feeds.

use rustc_hash::FxHashSet;
use tracedb_model::Error;

use super::boxes::Boxes;
use super::{Port, Refusal, refuse};
use crate::quoting::quote_glyph;
use crate::shared::{PipeEnd, PipePath, Rect};
use crate::{Grid, Heading, Point};

/// Pipes may share cells, so their total length can be far more than the grid's area.
const WALKED_CELLS_MAX: usize = 1 << 24;

type Ports = Vec<[Option<u32>; 3]>;

pub(super) fn find(grid: &Grid, boxes: &Boxes) -> Result<(Vec<PipePath>, Ports), Refusal> {
    let arrows: Vec<_> = grid.find(|glyph| Heading::from_arrow(glyph).is_some()).collect();
    let behind = |arrow: Point| {
        let heading = Heading::from_arrow(grid.at(arrow)).expect("an arrow");
        arrow.towards(heading.back())
    };
    let mut walker = Walker { grid, boxes, cells_walked: 0 };
    let mut covered = FxHashSet::default();
    let mut pipes = Vec::new();
    let mut fed_ports = Vec::new();
    let mut false_starts = Vec::new();
    for &start in arrows.iter().filter(|&&arrow| boxes.owner(grid, arrow).is_none()) {
        let Some(PipeEnd::Room(from)) = boxes.owner(grid, behind(start)) else { continue };
        if covered.contains(&start) {
            continue;
        }
        match walker.walk(start, from) {
            Ok((pipe, border)) => {
                if let PipeEnd::Display(display) = pipe.to {
                    let port = port_at(boxes.displays[display as usize], border)?;
                    fed_ports.push((display as usize, port, pipes.len() as u32));
                }
                covered.extend(pipe.cells.iter().copied());
                pipes.push(pipe);
            }
            Err(refusal) => false_starts.push((start, refusal)),
        }
        if walker.cells_walked > WALKED_CELLS_MAX {
            let cause = format!("the pipes are longer than the limit, {WALKED_CELLS_MAX} cells");
            return Err(Refusal::Limit(Error::limit(cause)));
        }
    }
    if let Some((_, refusal)) = false_starts.into_iter().find(|(at, _)| !covered.contains(at)) {
        return Err(refusal);
    }

    for &arrow in &arrows {
        let border = behind(arrow);
        if let Some(PipeEnd::Display(display)) = boxes.owner(grid, border)
            && !boxes.displays[display as usize].has_inside(border)
            && !covered.contains(&arrow)
        {
            return refuse("pipe leaves a display — displays have no output ports", border);
        }
    }

    let mut ports = vec![[None; 3]; boxes.displays.len()];
    for (display, port, pipe) in fed_ports {
        if ports[display][port as usize].replace(pipe).is_some() {
            let message = format!("display has more than one {} pipe", port.name());
            return refuse(message, boxes.displays[display].min);
        }
    }
    Ok((pipes, ports))
}

fn port_at(display: Rect, border: Point) -> Result<Port, Refusal> {
    let is_on_side = border.x == display.min.x || border.x == display.max.x;
    let is_on_end = border.y == display.min.y || border.y == display.max.y;
    if is_on_side && is_on_end {
        refuse("pipe attaches to a display corner", border)
    } else if border.x == display.max.x {
        let ports = "ports are left/DATA, top/ADDR, bottom/SWAP";
        refuse(format!("incoming pipe on a display's right edge ({ports})"), border)
    } else if is_on_side {
        Ok(Port::Data)
    } else if border.y == display.min.y {
        Ok(Port::Address)
    } else {
        Ok(Port::Swap)
    }
}

struct Walker<'a> {
    grid: &'a Grid,
    boxes: &'a Boxes,
    cells_walked: usize,
}

impl Walker<'_> {
    /// The pipe that starts at `start`, and the border cell at which it points.
    fn walk(&mut self, start: Point, from: u32) -> Result<(PipePath, Point), Refusal> {
        let grid = self.grid;
        let boxes = self.boxes;
        let mut heading = Heading::from_arrow(grid.at(start)).expect("a start is an arrow");
        let mut cells = vec![start];
        // A walk that circles comes back to an arrowhead.
        let mut arrows_seen = FxHashSet::from_iter([start]);
        let mut last = start;
        loop {
            self.cells_walked += 1;
            let cell = last.towards(heading);
            let glyph = grid.at(cell);
            let body = if heading.is_horizontal() { b'-' } else { b'|' };
            if boxes.owner(grid, cell).is_some() {
                let advice = "end it with an arrowhead pointing into the room";
                return refuse(format!("pipe runs into a room wall — {advice}"), cell);
            }
            cells.push(cell);
            if let Some(arrow) = Heading::from_arrow(glyph) {
                if !arrows_seen.insert(cell) {
                    return refuse("pipe loops in a circle and never reaches a room", start);
                }
                heading = arrow;
                let border = cell.towards(heading);
                match boxes.owner(grid, border) {
                    Some(to) if to == PipeEnd::Room(from) => {
                        let rule = "pipes must connect two different rooms";
                        let cause = "pipe loops back to the room it started from";
                        return refuse(format!("{cause} — {rule}"), start);
                    }
                    Some(to) => return Ok((PipePath { cells, from, to }, border)),
                    None => {}
                }
            } else if glyph == b' ' {
                return refuse("pipe ends without reaching another room", last);
            } else if glyph != body {
                let body = quote_glyph(body);
                let glyph = quote_glyph(glyph);
                let wanted = format!("expected {body} or an arrowhead to continue it");
                return refuse(format!("pipe interrupted: {wanted}, but found {glyph}"), cell);
            }
            last = cell;
        }
    }
}
