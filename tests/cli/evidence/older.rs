//! Verdicts that the release of format 1 reached.
//!
//! That release sealed and signed `format-1-suites/bundle.zip`, so it is never made again. Its suite
//! `lamp` is the demo, which fails, with rules and coverage. Its suite `suite` passed, although the
//! remake forgets a draw in the case `night`.

use super::forgeries::{assert_flaw, edit_json, forge_record, rehashed, zip_with};
use super::*;

const NIGHT: &str = "by today's rules, case all/night is `differs`";

fn with_old_bundle() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["bundle.zip", "signer.pub"] {
        let file = project(&format!("tests/data/format-1-suites/{name}"));
        sandbox.write(name, fs::read(file).unwrap());
    }
    sandbox
}

#[test]
fn an_old_bundle_is_audited_by_its_own_rules_and_what_todays_find_is_a_note() {
    let sandbox = with_old_bundle();
    let story = project("examples/demo/original.z3");
    let command = ["audit", "bundle.zip", "--key", "signer.pub", "--program", &story];
    let audit = sandbox.exits(0, &[&command[..], &["--json"]].concat()).json();
    assert_eq!(audit["authentic"], true);
    assert_has(&audit["established"], "the coverage of `lamp` is as claimed");
    assert!(!audit["not_established"].to_string().contains("worded"), "{audit}");
    let [lamp, suite] = [0, 1].map(|at| &audit["suites"][at]);
    assert_eq!(statuses(lamp), ["lit differs", "yard exact"]);
    assert_eq!(statuses(suite), ["day exact", "night exact"]);
    assert!(suite["passed"] == true && suite["edition"] == 1);
    assert_has(&audit["notes"], NIGHT);
    assert_has(&audit["notes"], "nothing is compared for `rename gone to lost`");
    let said = sandbox.ok(&command);
    for part in ["PASSED: 2 cases, 2 exact, by the older rules", NIGHT, "CONSISTENT and AUTHENTIC"]
    {
        assert_has(&said, part);
    }
}

#[test]
fn an_old_bundle_is_held_to_its_claims() {
    let sandbox = with_old_bundle();
    let path = "data/suites/lamp/verdict.json";
    let whole = unzip(&sandbox, "bundle.zip");
    for (key, value, flaw) in [
        ("/cases/0/status", "exact".into(), "is claimed as `exact`, but its runs give `differs`"),
        ("/cases/1/compared/turns", 900.into(), "has other counts"),
        ("/passed", Value::from(true), "verdict.json does not agree"),
    ] {
        let mut files = whole.clone();
        files.remove("SHA256SUMS.txt.sig");
        let forged = edit_json(&files[path], |json| *json.pointer_mut(key).unwrap() = value);
        files.insert(path.into(), forged);
        assert_flaw(&sandbox, zip_with(&rehashed(files), |_| {}), flaw);
    }
}

#[test]
fn an_old_verdict_is_sealed_again_as_what_it_is() {
    let sandbox = with_old_bundle();
    sandbox.ok(&words("merge bundle.zip"));
    assert_has(sandbox.exits(0, &words("seal -o e.zip")).stderr, "older rules of format 1");
    let audit = sandbox.exits(0, &words("audit e.zip --json")).json();
    assert_eq!(audit["suites"][1]["edition"], 1);
    assert_has(&audit["notes"], NIGHT);
    let path = "data/suites/suite/verdict.json";
    assert!(unzip(&sandbox, "e.zip")[path] == unzip(&sandbox, "bundle.zip")[path]);
}

#[test]
fn the_old_rules_cannot_be_claimed_for_a_requirement_that_they_pass_over() {
    use sha2::{Digest, Sha256};

    let sandbox = with_old_bundle();
    sandbox.ok(&words("merge bundle.zip"));
    let suite = &unzip(&sandbox, "bundle.zip")["data/suites/suite/suite.toml"];
    let suite = [suite, &b"rules.require = [{ what = 'score' }]"[..]].concat();
    let hash = hex::encode(Sha256::digest(&suite));
    forge_record(&sandbox, |edit| {
        edit("suite.toml", &|_| suite.clone());
        edit("basis.json", &|bytes| edit_json(bytes, |json| json["suite_sha256"] = (*hash).into()));
    });
    sandbox.refuses(&words("seal -o e.zip"), "had no `require`");
}
