//! The maps of Microsoft's LINK, Borland's TLINK and Watcom's WLINK.
//!
//! Each lists its segments, with a class that tells code from data, and then its public names.

use std::collections::BTreeSet;
use std::ops::Range;

use tracedb_model::{Error, Result};

use super::{Listed, Name, at_line, hexadecimal};
use crate::observe::Layout;

/// What LINK and TLINK may write between an address and its name.
const REMARKS: [&str; 5] = ["abs", "imp", "idle", "res", "ovl"];
/// The remarks on names that have no fixed place in the program: constants, imports and overlays.
const PLACELESS: [&str; 3] = ["abs", "imp", "ovl"];
/// The digits of an offset in the map of a 32-bit program.
const WIDE_DIGITS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Segments,
    WatcomSegments,
    Publics,
    WatcomPublics,
    Other,
}

/// The section that a line is the heading of.
fn heading(words: &[&str]) -> Option<Section> {
    Some(match words {
        ["Start", "Stop", "Length", "Name", "Class"] => Section::Segments,
        ["Segment", "Class", "Group", "Address", "Size"] => Section::WatcomSegments,
        ["Address", "Publics", "by", ..] => Section::Publics,
        ["Address", "Symbol"] => Section::WatcomPublics,
        ["Line", "numbers", ..] | ["Detailed", "map", ..] | ["Origin", "Group"] => Section::Other,
        // Watcom puts the title of each section in a box.
        ["|", .., "|"] => Section::Other,
        _ => return None,
    })
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

pub(super) fn is_map(text: &str) -> bool {
    text.lines().any(|line| heading(&words(line)).is_some_and(|section| section != Section::Other))
}

struct Reader<'a> {
    layout: &'a Layout,
    listed: Listed,
    code: Vec<Range<u64>>,
    has_segments: bool,
    /// A map lists its names twice, in two orders.
    met: BTreeSet<(String, u64)>,
}

pub(super) fn read(text: &str, layout: &Layout) -> Result<Listed> {
    let mut reader = Reader {
        layout,
        listed: Listed::default(),
        code: Vec::new(),
        has_segments: false,
        met: BTreeSet::new(),
    };
    let mut section = Section::Other;
    for (index, line) in text.lines().enumerate() {
        let words = words(line);
        match heading(&words) {
            Some(next) => section = next,
            None => reader.row(section, &words).map_err(|error| at_line(index, error))?,
        }
    }
    if !reader.has_segments && !reader.listed.names.is_empty() {
        return Err(Error::invalid("the map lists no segments, so code cannot be told from data"));
    }
    Ok(reader.listed)
}

impl Reader<'_> {
    fn row(&mut self, section: Section, words: &[&str]) -> Result<()> {
        match (section, words) {
            (Section::Segments, [start, _, length, _, class @ ..]) => {
                let number = |text: &str| hexadecimal(text.strip_suffix('H')?);
                if let (Some(start), Some(length)) = (number(start), number(length)) {
                    let start = u64::from(self.layout.image()) * 16 + start;
                    self.add_segment(start..start + length, class.first().unwrap_or(&""));
                }
            }
            (Section::WatcomSegments, [_, class, .., start, length]) => {
                if let (Some(start), Some(length)) = (self.address(start)?, hexadecimal(length)) {
                    self.add_segment(start..start + length, class);
                }
            }
            (Section::Publics | Section::WatcomPublics, [place, rest @ ..]) => {
                let is_among =
                    |all: &[&str], word: &str| all.contains(&&*word.to_ascii_lowercase());
                let name = match rest {
                    [remark, _, ..] if is_among(&PLACELESS, remark) => return Ok(()),
                    [remark, name @ ..] if is_among(&REMARKS, remark) && !name.is_empty() => name,
                    [] => return Ok(()),
                    name => name,
                };
                // Watcom marks names that are unused, local or static just after the address.
                if let Some(address) = self.address(place.trim_end_matches(['*', '+', 's']))? {
                    self.add_name(&name.join(" "), address, section);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// None if the text is not of the form `SEGMENT:OFFSET`, or is a constant.
    fn address(&self, text: &str) -> Result<Option<u64>> {
        let Some((segment, digits)) = text.split_once(':') else { return Ok(None) };
        let (Some(segment), Some(offset)) = (hexadecimal(segment), hexadecimal(digits)) else {
            return Ok(None);
        };
        let address = if digits.len() == WIDE_DIGITS {
            // Objects count from 1, and Watcom's library has constants such as `__DOSseg__`.
            if segment == 0 {
                return Ok(None);
            }
            let in_object = self.layout.address(&format!("le:{segment}:{offset:X}"));
            in_object.map_err(|error| error.at("the map is of a 32-bit program"))?
        } else {
            let linear = (u64::from(self.layout.image()) + segment) * 16 + offset;
            self.layout.address(&format!("{linear:#x}"))?
        };
        Ok(Some(address))
    }

    fn add_segment(&mut self, range: Range<u64>, class: &str) {
        self.has_segments = true;
        self.listed.ends.push(range.end);
        if class.to_ascii_uppercase().ends_with("CODE") {
            self.code.push(range);
        }
    }

    fn add_name(&mut self, written: &str, address: u64, section: Section) {
        if !self.met.insert((written.to_owned(), address)) {
            return;
        }
        let is_code = self.code.iter().any(|range| range.contains(&address));
        // A C compiler puts `_` before a name, but Watcom's puts it after that of a function.
        let plain = match written.strip_suffix('_') {
            Some(plain) if is_code && section == Section::WatcomPublics => plain,
            _ => written.strip_prefix('_').unwrap_or(written),
        };
        // The map of a C++ program has each function's parameters too.
        let plain = plain.split('(').next().filter(|plain| !plain.is_empty()).unwrap_or(written);
        let name = Name { written: written.to_owned(), plain: plain.to_owned(), address, is_code };
        self.listed.names.push(name);
    }
}
