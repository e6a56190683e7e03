//! Which two runs are shown, and how they are compared.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tracedb_model::Result;
use tracedb_query::diff::{Align, Options};

use super::Study;
use crate::request::Comparing;
use crate::view::Suite;
use crate::{Control, Engine};

/// The flags of a comparison, with the rules file read. It is read once, since it may be a pipe.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    options: Arc<Options>,
    /// Is the same for terms that compare alike.
    key: Arc<str>,
}

impl Terms {
    pub fn read(engine: &Engine, comparing: Comparing) -> Result<Self> {
        let options = comparing.options(engine)?;
        Ok(Self { key: format!("{options:?}").into(), options: Arc::new(options) })
    }
}

/// Two runs, and how to compare them.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pair {
    pub left: String,
    pub right: String,
    /// Overrides the terms.
    #[schemars(with = "Option<String>")]
    pub align: Option<Align>,
    /// Compare under the rules of this suite.
    pub suite: Option<String>,
    /// Go on to the end.
    pub all: bool,
    #[serde(skip)]
    pub terms: Terms,
}

impl Pair {
    pub(super) fn study(&self, engine: &Engine, control: &Control) -> Result<Arc<Study>> {
        let runs = [engine.run(&self.left)?, engine.run(&self.right)?];
        let make = || Study::new(runs.clone(), self.options(engine, control)?);
        engine.caches().studies.get(&self.key(), &runs, make)
    }

    pub(super) fn forget(&self, engine: &Engine) {
        engine.caches().studies.forget(&self.key());
    }

    pub(super) fn options(&self, engine: &Engine, control: &Control) -> Result<Options> {
        let mut options = Options::clone(&self.terms.options);
        if let Some(name) = &self.suite {
            let suite = engine.call(Suite { name: name.clone() }, control)?;
            options.rules = suite.diff_rules().clone();
        }
        options.align = self.align.clone().or(options.align);
        options.all = self.all;
        Ok(options)
    }

    fn key(&self) -> String {
        let Self { left, right, align, suite, all, terms } = self;
        format!("{left:?} {right:?} {align:?} {suite:?} {all} {}", terms.key)
    }
}
