//! A verdict for other programs: JSON, JUnit XML, and an in-toto statement.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;

use crate::files;
use crate::verdict::{CaseVerdict, Conclusion, Status, Verdict};

impl Verdict {
    pub fn to_json(&self) -> String {
        files::json(self)
    }

    /// A `testsuite` for each set. It holds no times, so equal verdicts give equal files.
    pub fn to_junit(&self) -> String {
        let mut report = Report::new(self.suite.as_str());
        for set in &self.sets {
            let cases = self.cases.iter().filter(|case| case.case.set == set.name).map(junit_case);
            let excluded = self.excluded.iter().filter(|it| it.case.set == set.name).map(|it| {
                let mut status = TestCaseStatus::skipped();
                status.set_message(it.reason.as_str());
                TestCase::new(it.case.name.as_str(), status)
            });
            let mut suite = TestSuite::new(set.name.as_str());
            for mut case in cases.chain(excluded) {
                case.set_classname(format!("{}.{}", self.suite, set.name));
                suite.add_test_case(case);
            }
            report.add_test_suite(suite);
        }
        if self.result == Conclusion::Void {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message(self.headline());
            let mut suite = TestSuite::new("frozen files");
            suite.add_test_case(TestCase::new("unchanged", status));
            report.add_test_suite(suite);
        }
        report.to_string().expect("a report has an XML form")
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
        files::json(&json!({
            "_type": "https://in-toto.io/Statement/v1",
            "subject": files.chain([store]).map(resource).collect::<Vec<_>>(),
            "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
            "predicate": {
                "result": match self.result {
                    Conclusion::Passed => "PASSED",
                    Conclusion::Excepted => "WARNED",
                    Conclusion::Failed | Conclusion::Trouble | Conclusion::Void => "FAILED",
                },
                "configuration": [resource((suite_path, &self.suite_sha256))],
                "passedTests": names(|status| matches!(status, Status::Exact | Status::Asserted)),
                "warnedTests": names(|status| status == Status::Excepted),
                "failedTests": names(|status| !status.passes()),
            },
        }))
    }
}

fn junit_case(case: &CaseVerdict) -> TestCase {
    let reason = case.reason.as_deref().unwrap_or_default();
    let mut status = match case.status {
        Status::Exact | Status::Asserted | Status::Excepted => TestCaseStatus::success(),
        Status::Trouble => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    status.set_type(case.status.name()).set_message(reason).set_description(reason);
    let mut test = TestCase::new(case.case.name.as_str(), status);
    test.add_property(("status", case.status.name()));
    if case.status == Status::Excepted {
        test.set_system_out(reason);
    }
    test
}
