//! The text on the screen. In a graphics mode that means recognising each cell by its shape, and a
//! watch asks after every write to the screen, so only the cells that have changed are read again.

use std::ops::Range;

use super::canvas::{Canvas, Cell};
use super::font::to_unicode;
use crate::memory::Memory;
use crate::pc::Pc;

/// What has been recognised, and from which bytes. It is no part of the machine's state.
#[derive(Default)]
pub(crate) struct Recognised {
    canvas: Option<Canvas>,
    fonts: [Vec<u8>; 2],
    rows: Vec<Row>,
}

#[derive(Clone, Default)]
struct Row {
    /// The bytes of each scan line, plane by plane.
    lines: Vec<Vec<u8>>,
    characters: Vec<u8>,
    text: String,
}

/// The rows of text on the screen, without their trailing spaces.
pub(crate) fn screen_text(pc: &Pc) -> Vec<String> {
    screen_rows(pc, 0..u32::MAX)
}

/// Those of these rows that the screen has.
pub(crate) fn screen_rows(pc: &Pc, rows: Range<u32>) -> Vec<String> {
    let screen = pc.screen();
    if let Some((columns, count)) = screen.text_size() {
        let text = |row| spell((0..columns).map(|column| screen.cell(column, row)[0]));
        return (rows.start..rows.end.min(count)).map(text).collect();
    }
    let canvas = Canvas::shown(pc);
    let mut recognised = pc.recognised.borrow_mut();
    recognised.prepare(&canvas, &pc.memory);
    let text = |row: u32| recognised.rows[row as usize].read(&canvas, &pc.memory, row);
    (rows.start..rows.end.min(canvas.rows)).map(text).collect()
}

fn spell(characters: impl Iterator<Item = u8>) -> String {
    let mut text: String = characters.map(to_unicode).collect();
    text.truncate(text.trim_end().len());
    text
}

impl Recognised {
    /// Forgets all, unless the mode and the fonts are as they were.
    fn prepare(&mut self, canvas: &Canvas, memory: &Memory) {
        let fonts = canvas.fonts(memory);
        if self.canvas.as_ref() != Some(canvas) || fonts != self.fonts {
            self.canvas = Some(canvas.clone());
            self.fonts = fonts.map(|font| font.into_owned());
            self.rows = vec![Row::default(); canvas.rows as usize];
        }
    }
}

impl Row {
    fn read(&mut self, canvas: &Canvas, memory: &Memory, row: u32) -> String {
        self.characters.resize(canvas.columns as usize, 0);
        let mut has_changed = vec![false; self.characters.len()];
        if self.compare_lines(canvas, memory, row, &mut has_changed).is_none() {
            self.lines.clear();
            has_changed.fill(true);
        }
        if has_changed.contains(&true) {
            for column in (0..canvas.columns).filter(|&column| has_changed[column as usize]) {
                self.characters[column as usize] = canvas.get(memory, Cell { column, row })[0];
            }
            self.text = spell(self.characters.iter().copied());
        }
        self.text.clone()
    }

    /// Marks the columns whose bytes have changed, and keeps the new ones. None if it cannot tell.
    fn compare_lines(
        &mut self,
        canvas: &Canvas,
        memory: &Memory,
        row: u32,
        has_changed: &mut [bool],
    ) -> Option<()> {
        for (index, addresses) in canvas.lines_of_row(row).enumerate() {
            let now = memory.bytes().get(addresses?)?;
            let Some(before) = self.lines.get_mut(index) else {
                self.lines.push(now.to_vec());
                has_changed.fill(true);
                continue;
            };
            if before != now {
                let column_bytes = now.len() / has_changed.len();
                let columns = before.chunks(column_bytes).zip(now.chunks(column_bytes));
                for (has_changed, (before, now)) in has_changed.iter_mut().zip(columns) {
                    *has_changed |= before != now;
                }
                before.copy_from_slice(now);
            }
        }
        Some(())
    }
}
