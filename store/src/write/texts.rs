//! Keeps lasting texts out of a chunk's head, in blobs that the following chunks share.

use tracedb_model::Tag;

use super::open::OpenChunk;
use super::pending::Pending;
use crate::Hash;
use crate::codec::head::HeadBuilder;
use crate::codec::wire::Put;

/// A text this long has a blob to itself. Less than this in all is not worth a link.
const LONG_TEXT_BYTES: usize = 1 << 12;

/// Adds each signal's value before the chunk to its head. Gives the blobs of the linked texts.
pub fn add_before(open: &OpenChunk, head: &mut HeadBuilder, pending: &mut Pending) -> Vec<Hash> {
    let before = &open.before;
    let lasting_text = |id: usize| {
        let text =
            (before.tags[id] == Tag::Text).then(|| &before.texts[before.bits[id] as usize])?;
        (open.is_resting[id] || text.len() >= LONG_TEXT_BYTES).then_some(text)
    };
    let ids = 0..before.tags.len();
    let lasting_bytes: usize = ids.clone().filter_map(lasting_text).map(String::len).sum();
    let mut page = Vec::new();
    let mut links = Vec::new();
    let mut end_page = |page: &mut Vec<u8>| {
        if !page.is_empty() {
            links.push(pending.keep_bytes(page));
            page.clear();
        }
    };
    for id in ids {
        let Some(text) = lasting_text(id).filter(|_| lasting_bytes >= LONG_TEXT_BYTES) else {
            head.add_value(before.tags[id], before.bits[id], &before.texts);
            continue;
        };
        head.add_linked_text();
        if text.len() >= LONG_TEXT_BYTES {
            end_page(&mut page);
        }
        page.string(text.as_bytes());
        if ends_page(id, text) {
            end_page(&mut page);
        }
    }
    end_page(&mut page);
    links
}

/// True about once in [`LONG_TEXT_BYTES`], and for each long text. It looks at no other signal, so
/// a text that changes leaves the other pages as they were.
fn ends_page(id: usize, text: &str) -> bool {
    const GOLDEN_RATIO: u32 = 0x9E37_79B9;
    let scattered = (id as u32).wrapping_mul(GOLDEN_RATIO) >> (u32::BITS - LONG_TEXT_BYTES.ilog2());
    (scattered as usize) < text.len()
}
