//! Answers that fit an agent's context, and say what they left out.

use std::ops::ControlFlow;

use serde::Serialize;
use serde_json::{Value as Json, json};
use tracedb_engine::answer::Screen;
use tracedb_engine::render::png_bytes;
use tracedb_model::{Error, Frame, Pixels, Result};

/// About 8,000 tokens of JSON.
const ANSWER_BYTES_MAX: usize = 24 << 10;
/// A page leaves room for what stands around its items.
const PAGE_BYTES_MAX: usize = 20 << 10;
const PAGE_ITEMS: usize = 50;
const PAGE_ITEMS_MAX: usize = 1000;
const MESSAGE_BYTES_MAX: usize = 4 << 10;
/// What clients commonly take.
const PNG_BYTES_MAX: usize = 3 << 20;
/// A smaller screen is enlarged, since a model cannot make out its pixels.
const LEGIBLE_PIXELS: u32 = 256;

/// A JSON object, and perhaps a picture.
pub struct Answer {
    pub json: Json,
    pub png: Option<Vec<u8>>,
}

impl From<Json> for Answer {
    fn from(json: Json) -> Self {
        Self { json, png: None }
    }
}

impl Answer {
    /// Adds a screen: its picture, its size and any text on it.
    pub fn with_screen(mut self, screen: &Screen) -> Result<Self> {
        let frame = &screen.frame;
        let scale = (LEGIBLE_PIXELS / frame.width.max(frame.height).max(1)).max(1);
        let png = png_bytes(&enlarged(frame, scale))?;
        if png.len() > PNG_BYTES_MAX {
            let cause = "the picture is too large to send: `tracedb frame -o FILE.png` writes it";
            return Err(Error::limit(cause));
        }
        self.json["screen"] = terse(json!({
            "width": frame.width,
            "height": frame.height,
            "enlarged_times": (scale > 1).then_some(scale),
            "text": screen.text,
        }));
        Ok(Self { png: Some(png), ..self })
    }
}

fn enlarged(frame: &Frame, scale: u32) -> Frame {
    let mut large = Vec::new();
    for row in frame.rgb().chunks(3 * frame.width.max(1) as usize) {
        let row: Vec<u8> = row.chunks(3).flat_map(|pixel| pixel.repeat(scale as usize)).collect();
        large.extend(row.repeat(scale as usize));
    }
    let pixels = Pixels::Rgb(large);
    Frame { width: frame.width * scale, height: frame.height * scale, pixels, text: None }
}

/// Takes items until it has as many as were asked for, or no more fit.
pub struct Page {
    items: Vec<Json>,
    offset: u64,
    passed: u64,
    most: usize,
    bytes: usize,
    has_more: bool,
}

impl Page {
    pub fn new(offset: Option<u64>, limit: Option<usize>) -> Self {
        Self {
            items: Vec::new(),
            offset: offset.unwrap_or(0),
            passed: 0,
            most: Self::size(limit),
            bytes: 0,
            has_more: false,
        }
    }

    /// A page of items that the engine has already taken from `offset` on.
    pub fn of_part<T: Serialize>(items: &[T], offset: u64, more_follow: bool) -> Self {
        let mut page = Self { passed: offset, ..Self::new(Some(offset), Some(items.len())) };
        page.fill(items, |item| json!(item));
        page.has_more |= more_follow;
        page
    }

    /// The most items that a page with this limit has.
    pub fn size(limit: Option<usize>) -> usize {
        limit.unwrap_or(PAGE_ITEMS).clamp(1, PAGE_ITEMS_MAX)
    }

    /// Says whether to go on. Once it says no, this item is the first of the next page.
    pub fn push(&mut self, item: impl FnOnce() -> Json) -> ControlFlow<()> {
        if self.passed < self.offset {
            self.passed += 1;
            return ControlFlow::Continue(());
        }
        let item = fitted(item(), PAGE_BYTES_MAX);
        self.bytes += item.to_string().len() + 1;
        let is_too_large = self.bytes > PAGE_BYTES_MAX && !self.items.is_empty();
        if self.items.len() == self.most || is_too_large {
            self.has_more = true;
            return ControlFlow::Break(());
        }
        self.items.push(item);
        ControlFlow::Continue(())
    }

    pub fn fill<T>(&mut self, items: impl IntoIterator<Item = T>, json: impl Fn(T) -> Json) {
        for item in items {
            if self.push(|| json(item)).is_break() {
                break;
            }
        }
    }

    /// Puts the items into `answer` as `noun`. The next page begins at an `offset`.
    pub fn by_offset(self, answer: Json, noun: &str) -> Json {
        let next = self.offset + self.items.len() as u64;
        self.by(answer, noun, "offset", next.into())
    }

    /// Likewise, where the next page begins at this value of an argument.
    pub fn by(self, mut answer: Json, noun: &str, argument: &str, next: Json) -> Json {
        answer[noun] = self.items.into();
        if self.has_more {
            let before = answer["left_out"].as_str().unwrap_or_default();
            let note = format!("{before} More {noun} follow: call again with {argument}={next}.");
            answer["left_out"] = note.trim_start().into();
            answer[format!("next_{argument}")] = next;
        }
        answer
    }
}

/// An object without its nulls and its empty lists and objects, which would cost tokens for nothing.
pub fn terse(mut object: Json) -> Json {
    if let Json::Object(members) = &mut object {
        members.retain(|_, value| !(value.is_null() || *value == json!([]) || *value == json!({})));
    }
    object
}

/// The members of an answer that have these names.
pub fn picked(answer: &impl Serialize, names: &[&str]) -> Json {
    let mut all = json!(answer);
    names.iter().filter_map(|&name| Some((name, all.get_mut(name)?.take()))).collect()
}

pub fn bounded(json: Json) -> Json {
    fitted(json, ANSWER_BYTES_MAX)
}

/// Cuts the longest texts, lists and objects, harder and harder until the whole fits.
fn fitted(json: Json, bytes: usize) -> Json {
    let fits = |json: &Json| json.to_string().len() <= bytes;
    if fits(&json) {
        return json;
    }
    let rooms = std::iter::successors(Some(bytes), |room| Some(room * 3 / 4));
    (rooms.take_while(|&room| room >= 32).map(|room| cut(&json, room)).find(fits))
        .unwrap_or_else(|| json!({ "left_out": "All of it, which is too large: ask for less." }))
}

fn cut(json: &Json, room: usize) -> Json {
    /// An answer's own members always stay.
    const MEMBERS_MIN: usize = 24;
    let most = room / 16;
    match json {
        Json::String(text) => cut_text(text, room).into(),
        Json::Array(items) => {
            let note = items.get(most).map(|_| format!("… {} more left out", items.len() - most));
            items
                .iter()
                .take(most)
                .map(|item| cut(item, room))
                .chain(note.map(Json::from))
                .collect()
        }
        Json::Object(members) => {
            let kept = members.iter().take(most.max(MEMBERS_MIN));
            let more = members.len() - kept.len();
            let note = (more > 0).then(|| ("…".to_owned(), format!("{more} more left out").into()));
            kept.map(|(key, value)| (cut_text(key, room), cut(value, room))).chain(note).collect()
        }
        scalar => scalar.clone(),
    }
}

fn cut_text(text: &str, bytes: usize) -> String {
    match text.split_at(text.floor_char_boundary(bytes)) {
        (all, "") => all.to_owned(),
        (start, rest) => format!("{start}… ({} more characters left out)", rest.chars().count()),
    }
}

pub fn cut_message(text: &str) -> String {
    cut_text(text, MESSAGE_BYTES_MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_answer_is_cut_and_says_where() {
        let large = json!({ "n": 1, "text": "é".repeat(50_000), "list": vec![[7; 30]; 1000] });
        let cut = bounded(large);
        assert!(cut.to_string().len() <= ANSWER_BYTES_MAX);
        assert_eq!(cut["n"], 1);
        assert!(cut["text"].as_str().unwrap().ends_with("more characters left out)"));
        assert!(cut["list"].as_array().unwrap().last().unwrap().to_string().contains("more left"));
    }

    #[test]
    fn pages_give_each_item_once_whatever_its_size() {
        let items: Vec<Json> = (0..60).map(|at| json!([at, "x".repeat(at * at * 10)])).collect();
        let mut offset = Some(0);
        let mut seen = Vec::new();
        while offset.is_some() {
            let mut page = Page::new(offset, Some(25));
            page.fill(&items, Json::clone);
            let answer = page.by_offset(json!({}), "rows");
            assert_eq!(bounded(answer.clone()), answer);
            seen.extend(answer["rows"].as_array().unwrap().iter().map(|row| row[0].clone()));
            offset = answer["next_offset"].as_u64();
        }
        assert_eq!(seen, (0..60).collect::<Vec<_>>());
    }
}
