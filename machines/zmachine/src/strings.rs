//! The cache of decoded strings.
//!
//! Abbreviations and the names of objects lie in dynamic memory. A change to any byte that a
//! string was decoded from empties the cache.

use rustc_hash::FxHashMap;

use crate::fault::Faulty;
use crate::notes::{Cache, Notes};
use crate::text::Charset;

/// More than the text of the largest story. Each string counts with its entry.
const BYTES_MAX: usize = 4 << 20;

pub struct Decoded {
    /// What it prints, if each of its codes prints something.
    pub text: Option<Box<str>>,
    /// How many words of memory were read for it.
    pub words: usize,
}

#[derive(Default)]
pub struct Strings {
    by_address: FxHashMap<usize, Decoded>,
    bytes: usize,
}

impl Strings {
    #[inline]
    pub fn get(
        &mut self,
        charset: &Charset,
        memory: &[u8],
        notes: &mut Notes,
        address: usize,
    ) -> Faulty<&Decoded> {
        if !self.by_address.contains_key(&address) {
            self.decode(charset, memory, notes, address)?;
        }
        Ok(&self.by_address[&address])
    }

    /// The string at `address`, if it has been decoded.
    #[inline]
    pub fn known(&self, address: usize) -> Option<&Decoded> {
        self.by_address.get(&address)
    }

    #[cold]
    fn decode(
        &mut self,
        charset: &Charset,
        memory: &[u8],
        notes: &mut Notes,
        address: usize,
    ) -> Faulty {
        if self.bytes > BYTES_MAX {
            self.clear();
        }
        let mut zscii = Vec::new();
        let mut note = |word: usize| notes.watch_for(Cache::Strings, word..word + 2);
        let words = charset.decode_noting(memory, address, &mut zscii, &mut note)?;
        let text = zscii.iter().map(|&code| charset.to_char(code)).collect();
        self.bytes += zscii.len() + size_of::<Decoded>();
        self.by_address.insert(address, Decoded { text, words });
        Ok(())
    }

    #[cold]
    pub fn clear(&mut self) {
        // A new map, since emptying a large one again and again would take long.
        self.by_address = FxHashMap::default();
        self.bytes = 0;
    }
}
