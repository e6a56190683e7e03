//! Input as a list of beats.

use tracedb_model::{Held, Movie};

use crate::Form;

/// For each beat a line, or the keys that are held as a movie writes them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script {
    /// Each beat's text and a line feed.
    text: Vec<u8>,
    beats: u32,
}

impl Script {
    /// No line may have a line feed in it.
    pub fn of_lines(lines: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut script = Self::default();
        lines.into_iter().for_each(|line| script.push(line.as_ref()));
        script
    }

    /// A movie's first so many ticks.
    pub fn of_movie(movie: &Movie, ticks: u64) -> Self {
        Self::of_lines((1..=ticks).map(|tick| movie.held_at(tick).to_string()))
    }

    pub fn beats(&self) -> u32 {
        self.beats
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.text.split(|&byte| byte == b'\n').take(self.beats as usize)
    }

    /// Its first so many beats.
    #[must_use]
    pub fn up_to(&self, beats: u32) -> Self {
        Self::of_lines(self.lines().take(beats as usize))
    }

    /// The file that `record` takes for it.
    pub fn to_file(&self, form: Form) -> Vec<u8> {
        match form {
            Form::Lines => self.text.clone(),
            Form::Movie => self.to_movie().to_string().into_bytes(),
        }
    }

    /// It ends as its last tick begins, so that tick's keys never act.
    pub fn to_movie(&self) -> Movie {
        let end = u64::from(self.beats.max(1));
        let mut movie = Movie::default();
        for (tick, line) in (1..end).zip(self.lines()) {
            movie.hold(tick, held_of(line));
        }
        movie.end = Some(end);
        movie
    }

    pub(crate) fn push(&mut self, line: &[u8]) {
        debug_assert!(!line.contains(&b'\n'));
        self.text.extend_from_slice(line);
        self.text.push(b'\n');
        self.beats += 1;
    }

    pub(crate) fn append(&mut self, more: &Self) {
        self.text.extend_from_slice(&more.text);
        self.beats += more.beats;
    }

    pub(crate) fn bytes(&self) -> usize {
        self.text.capacity()
    }
}

/// The keys of one beat of a movie.
pub(crate) fn held_of(line: &[u8]) -> Held {
    String::from_utf8_lossy(line).parse().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_gives_the_file_that_it_came_from() {
        let file = "3 left+space\n5 end+end\n7 - mouse=1,2\n9 end\n";
        let script = Script::of_movie(&Movie::read(file.as_bytes()).unwrap(), 9);
        assert_eq!(script.to_file(Form::Movie), file.as_bytes());
        assert_eq!(script.up_to(5).to_file(Form::Movie), b"3 left+space\n5 end\n");
        assert_eq!(Script::of_lines(["", "go", ""]).to_file(Form::Lines), b"\ngo\n\n");
    }
}
