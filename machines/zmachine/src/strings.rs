//! The cache of decoded strings.
//!
//! Abbreviations and the names of objects lie in dynamic memory. A change to any byte that a
//! string was decoded from empties the cache.

use rustc_hash::FxHashMap;

use crate::fault::Faulty;
use crate::notes::Notes;
use crate::text::Charset;

/// More than the text of the largest story. Each string counts with its entry.
const BYTES_MAX: usize = 4 << 20;

pub struct Decoded {
    /// What it prints, if each of its codes prints something.
    pub text: Option<Box<str>>,
    /// How many words of memory were read for it.
    pub words: usize,
}

pub struct Strings {
    by_address: FxHashMap<usize, Decoded>,
    bytes: usize,
    /// For each byte of dynamic memory, whether a string has been decoded from it since it last
    /// changed.
    is_read: Vec<bool>,
}

impl Strings {
    pub fn new(dynamic_bytes: usize) -> Self {
        Self { by_address: FxHashMap::default(), bytes: 0, is_read: vec![false; dynamic_bytes] }
    }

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
        let mut note = |word: usize| {
            self.is_read.iter_mut().skip(word).take(2).for_each(|it| *it = true);
            notes.watch(word..word + 2);
        };
        let words = charset.decode_noting(memory, address, &mut zscii, &mut note)?;
        let text = zscii.iter().map(|&code| charset.to_char(code)).collect();
        self.bytes += zscii.len() + size_of::<Decoded>();
        self.by_address.insert(address, Decoded { text, words });
        Ok(())
    }

    /// The byte at `address`, in dynamic memory, has changed.
    #[inline(always)]
    pub fn note_change(&mut self, address: usize) {
        if self.is_read[address] {
            self.is_read[address] = false;
            self.clear();
        }
    }

    /// Dynamic memory is about to become `new`.
    pub fn note_replacement(&mut self, old: &[u8], new: &[u8]) {
        let bytes = self.is_read.iter().zip(old).zip(new);
        if bytes.fold(false, |any, ((&is_read, old), new)| any | is_read & (old != new)) {
            self.clear();
        }
    }

    #[cold]
    fn clear(&mut self) {
        // A new map, since emptying a large one again and again would take long.
        self.by_address = FxHashMap::default();
        self.bytes = 0;
    }
}
