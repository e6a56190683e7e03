//! Reads an input file a line at a time, as people save it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use tracedb_model::{Error, Result, text_reader};

/// Far more than any command; an endless line is refused here.
pub const LINE_BYTES_MAX: usize = 1 << 20;

/// The lines of a text, without their ends. CRLF or CR, a byte order mark and a missing last
/// newline make no difference. An empty line is an input like any other.
pub struct Lines {
    reader: Box<dyn BufRead + Send>,
    name: String,
    number: u64,
    line_bytes_max: usize,
    /// The rest of what was read, where CR alone ends lines.
    waiting: std::vec::IntoIter<Vec<u8>>,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::io(path.display(), cause))?;
        let mut lines = Self::new(BufReader::new(text_reader(file)), path.display().to_string());
        // A folder opens, and fails only when it is read: say so before a run is begun.
        lines.reader.fill_buf().map_err(|cause| Error::io(path.display(), cause))?;
        Ok(lines)
    }

    /// `name` is what errors call the text.
    pub fn new(reader: impl BufRead + Send + 'static, name: impl Into<String>) -> Self {
        Self {
            reader: Box::new(reader),
            name: name.into(),
            number: 0,
            line_bytes_max: LINE_BYTES_MAX,
            waiting: Default::default(),
        }
    }

    /// For a text that is known to end.
    #[must_use]
    pub fn of_any_length(self) -> Self {
        Self { line_bytes_max: usize::MAX, ..self }
    }
}

impl Iterator for Lines {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut line = Vec::new();
        self.number += 1;
        if let Some(line) = self.waiting.next() {
            return Some(Ok(line));
        }
        let place = || format!("{}, line {}", self.name, self.number);
        match (&mut self.reader)
            .take((self.line_bytes_max as u64).saturating_add(1))
            .read_until(b'\n', &mut line)
        {
            Ok(0) => None,
            Ok(length) if length > self.line_bytes_max => {
                Some(Err(Error::limit(format!("a line may have at most {LINE_BYTES_MAX} bytes"))
                    .at(place())))
            }
            Ok(_) => {
                line.pop_if(|byte| *byte == b'\n');
                while line.pop_if(|byte| *byte == b'\r').is_some() {}
                if !line.contains(&b'\r') {
                    return Some(Ok(line));
                }
                let lines: Vec<_> = line.split(|&byte| byte == b'\r').map(<[u8]>::to_vec).collect();
                self.waiting = lines.into_iter();
                self.waiting.next().map(Ok)
            }
            Err(cause) => Some(Err(Error::io(place(), cause))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_end_a_line_gives_the_same_lines() {
        for text in ["a\n\nb\n", "a\n\nb", "a\r\n\r\nb\r\n", "a\r\rb\r", "a\r\r\n\r\r\nb"] {
            let lines: Vec<_> = Lines::new(text.as_bytes(), "text").map(Result::unwrap).collect();
            assert_eq!(lines, [&b"a"[..], b"", b"b"], "{text:?}");
        }
    }

    #[test]
    fn an_endless_line_is_refused() {
        let mut lines = Lines::new(BufReader::new(std::io::repeat(b'a')), "text");
        assert!(lines.next().unwrap().unwrap_err().to_string().starts_with("text, line 1:"));
    }
}
