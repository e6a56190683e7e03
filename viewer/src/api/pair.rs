//! The routes about two runs.

use tracedb_engine::view::{Compare, Differences, Pair};
use tracedb_model::Result;

use super::{Parameters, Reply};
use crate::Viewer;

impl Viewer {
    pub(super) fn diff(&self, parameters: &Parameters) -> Result<Reply> {
        self.call(Compare(self.pair(parameters)?)).map(Reply::json)
    }

    pub(super) fn differences(&self, parameters: &Parameters) -> Result<Reply> {
        let pair = self.pair(parameters)?;
        let unit = parameters.parsed("unit")?.unwrap_or(0);
        let frames_at = match parameters.get("at") {
            Some(at) => Some([at.parse()?, parameters.position("right_at")?]),
            None => None,
        };
        self.call(Differences { pair, unit, frames_at }).map(Reply::json)
    }

    fn pair(&self, parameters: &Parameters) -> Result<Pair> {
        Ok(Pair {
            left: parameters.require("left")?,
            right: parameters.require("right")?,
            align: parameters.parsed("align")?,
            suite: parameters.get("suite"),
            all: parameters.parsed("all")?.unwrap_or(true),
            terms: self.terms.clone(),
        })
    }
}
