//! The routes under `/api/`. Each turns its parameters into calls of the query layer.

mod listing;
mod moment;
mod nearby;
mod pair;
mod run;
mod sql;
mod suites;

use std::fmt::Display;
use std::str::FromStr;

use serde_json::Value as Json;
use tracedb_model::{Error, Position, Result, Value};
use tracedb_query::{Axis, Window};
use tracedb_store::Run;

pub use self::listing::Listing;
pub use self::pair::Pair;
use crate::Viewer;

const DEFAULT_WIDTH: usize = 1000;

/// The query string of a request.
pub struct Parameters(pub Vec<(String, String)>);

impl Parameters {
    fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    fn require(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| Error::invalid(format!("the parameter `{name}` is missing")))
    }

    fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let wrong = |cause| Error::invalid(format!("`{name}`: {cause}"));
        self.get(name).map(|text| text.parse().map_err(wrong)).transpose()
    }

    fn position(&self, name: &str) -> Result<Position> {
        self.get(name).map_or(Ok(Position::End), str::parse)
    }

    fn axis(&self) -> Axis {
        self.get("axis").map_or(Axis::Step, Axis::named)
    }

    fn window(&self, run: &Run) -> Result<Window> {
        let (axis, from) = (self.axis(), self.parsed("from")?.unwrap_or(0));
        let to = self.parsed("to")?.map_or_else(|| axis.last_unit(run), Ok)?;
        Window::new(run, &axis, from..=to, self.parsed("width")?.unwrap_or(DEFAULT_WIDTH))
    }

    fn is_forward(&self) -> Result<bool> {
        match self.require("direction")? {
            "next" => Ok(true),
            "previous" => Ok(false),
            _ => Err(Error::invalid("`direction` is next or previous")),
        }
    }
}

pub struct Reply {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

impl From<Json> for Reply {
    fn from(mut json: Json) -> Self {
        spell_out_large_integers(&mut json);
        Self { media_type: "application/json", bytes: json.to_string().into_bytes() }
    }
}

/// JavaScript would round them.
fn spell_out_large_integers(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(spell_out_large_integers),
        Json::Object(fields) => fields.values_mut().for_each(spell_out_large_integers),
        Json::Number(number) if !number.is_f64() => {
            *json = serde_json::json!(Value::from_json(json))
        }
        _ => {}
    }
}

/// Whether `text` has every word of a search, in any letter case.
fn has_words(text: &str, find: &str) -> bool {
    let text = text.to_lowercase();
    find.split_whitespace().all(|word| text.contains(&word.to_lowercase()))
}

/// A part that fails leaves the others standing.
fn or_error(part: Result<Json>) -> Json {
    part.unwrap_or_else(|error| serde_json::json!({ "error": error.to_string() }))
}

impl Viewer {
    pub(crate) fn call(&self, route: &str, asked: &Parameters) -> Result<Reply> {
        let run = || self.store.run(asked.require("run")?);
        Ok(Reply::from(match route {
            "runs" => self.runs(asked)?,
            "run" => self.describe(&run()?)?,
            "plot" => self.plot(&run()?, asked)?,
            "moment" => self.moment(&run()?, asked)?,
            "seek" => self.seek(&run()?, asked)?,
            "why" => self.why(&run()?, asked)?,
            "suites" => self.suites(asked)?,
            "diff" => self.diff(asked)?,
            "differences" => self.differences(asked)?,
            "sql" => return self.sql(asked),
            _ => return Err(Error::not_found(format!("there is no route `{route}`"))),
        }))
    }
}
