//! A verdict for other programs: JSON, and an in-toto statement.

use serde_json::json;

use crate::files;
use crate::verdict::{Conclusion, Status, Verdict};

const KEYS_AFTER_FORMAT_1: [&str; 4] = ["edition", "unmet", "accounts", "uncompared"];

impl Verdict {
    pub fn to_json(&self) -> String {
        if !self.is_first_edition() {
            return files::json(self);
        }
        let mut json = json!(self);
        let keys = json.as_object_mut().expect("a verdict is an object");
        keys.retain(|key, _| !KEYS_AFTER_FORMAT_1.contains(&key.as_str()));
        files::json(&json)
    }

    /// The statement's subjects are the files that were tested, and the store of the runs.
    pub(crate) fn to_statement(&self, suite_path: &str, store: (&str, &str)) -> String {
        let resource =
            |(name, hash): (&str, &str)| json!({"name": name, "digest": {"sha256": hash}});
        let files = self.files().into_iter().map(|(path, hash)| (path.as_str(), hash.as_str()));
        let names = |is_listed: fn(Status) -> bool| -> Vec<String> {
            let cases = self.cases.iter().filter(|case| is_listed(case.status));
            cases.map(|case| case.case.id()).collect()
        };
        let mut statement = json!({
            "_type": "https://in-toto.io/Statement/v1",
            "subject": files.chain([store]).map(resource).collect::<Vec<_>>(),
            "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
            "predicate": {
                "result": match self.result {
                    Conclusion::Passed => "PASSED",
                    Conclusion::Excepted => "WARNED",
                    _ => "FAILED",
                },
                "configuration": [resource((suite_path, &self.suite_sha256))],
                "passedTests": names(|status| matches!(status, Status::Exact | Status::Asserted)),
                "warnedTests": names(|status| status == Status::Excepted),
                "failedTests": names(|status| !status.passes()),
            },
        });
        if !self.is_first_edition() {
            statement["predicate"]["tracedb"] = json!({
                "summary": self.headline(),
                "compared": self.totals,
                "accounts": self.accounts,
                "uncompared": self.uncompared,
                "unmet": self.unmet,
            });
        }
        files::json(&statement)
    }
}
