//! Checks that a sealed run is the one that its case calls for.

use std::io::Read;
use std::path::Path;

use tracedb_model::{Error, Input, Movie, Recipe, Result, kinds, text_reader};
use tracedb_query::diff::Edition;
use tracedb_store::Run;

use crate::basis::{Case, Sources};
use crate::judge::Wanted;

/// Format 1 knew no movies, and gave such a file line by line like any other.
pub fn is_movie(case: &Case, edition: Edition) -> bool {
    edition != Edition::First && Movie::is_named(Path::new(&case.file))
}

/// Refuses a run that was not given this case, or is not of the program that the side names.
pub fn check_fit(run: &Run, sources: &Sources, wanted: &Wanted, edition: Edition) -> Result<()> {
    let name = run.name();
    let mut named =
        sources.basis.named.iter().filter(|(path, _)| wanted.side.may_name_program(path));
    if let Some(program) = run.files().get(Recipe::PROGRAM)
        && !named.any(|(_, hash)| *hash == program.sha256)
    {
        return Err(Error::damaged(format!("`{name}` is not of the program that the suite names")));
    }
    let text = sources.text(&wanted.case.sha256)?;
    let fits = if is_movie(wanted.case, edition) {
        played_movie(run, text)?
    } else {
        took_lines(run, text)?
    };
    if !fits {
        return Err(Error::damaged(format!("`{name}` was not given this case as its input")));
    }
    Ok(())
}

/// A log spells a movie in its own way, and may lack what the run never reached.
fn played_movie(run: &Run, case: &[u8]) -> Result<bool> {
    let mut lines = Vec::new();
    for logged in run.inputs(0) {
        match logged?.input {
            Input::Line(line) => lines.push(line),
            Input::Preamble(_) | Input::End => {}
            _ => return Ok(false),
        }
    }
    let Ok(played) = Movie::read(&lines.join(&b'\n')) else { return Ok(false) };
    let Ok(movie) = Movie::read(case) else { return Ok(false) };
    let last_tick = run.events(kinds::TICK).len();
    let mut changes = played.lines().iter().chain(movie.lines()).map(|line| line.tick);
    Ok(changes.all(|tick| tick >= last_tick || played.held_at(tick) == movie.held_at(tick)))
}

fn took_lines(run: &Run, text: &[u8]) -> Result<bool> {
    let mut case = Vec::new();
    text_reader(text).read_to_end(&mut case).map_err(Error::damaged)?;
    let mut rest = Unread(&case);
    for logged in run.inputs(0) {
        let fits = match logged?.input {
            Input::Line(line) => rest.take(&line),
            Input::End => rest.is_empty(),
            Input::Preamble(_) => true,
            // A poke, say, makes it a run of something else.
            _ => false,
        };
        if !fits {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The rest of a case. A machine may cut it into lines as it likes, may pass over `#` comments, and
/// may end before it has read all.
struct Unread<'a>(&'a [u8]);

impl Unread<'_> {
    /// Whether these are its next words.
    fn take(&mut self, line: &[u8]) -> bool {
        if line.trim_ascii_start().first().is_some_and(|&first| first != b'#') {
            self.skip_comments();
        }
        for word in line.split(u8::is_ascii_whitespace) {
            let Some(rest) = self.0.trim_ascii_start().strip_prefix(word) else { return false };
            self.0 = rest;
        }
        true
    }

    fn is_empty(&mut self) -> bool {
        self.skip_comments();
        self.0.trim_ascii_start().is_empty()
    }

    fn skip_comments(&mut self) {
        while let Some(comment) = self.0.trim_ascii_start().strip_prefix(b"#") {
            let length = comment.iter().take_while(|byte| !b"\r\n".contains(byte)).count();
            self.0 = &comment[length..];
        }
    }
}
