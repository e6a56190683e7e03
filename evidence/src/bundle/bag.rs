//! The tag files of a bag (RFC 8493), and the list for `sha256sum`.

use std::collections::BTreeMap;

use super::{Files, Listing, SIGNATURE, SUMS};
use crate::files::sha256;

const PAYLOAD_FOLDER: &str = "data/";

pub fn listed(files: &Files) -> impl Iterator<Item = (String, (String, u64))> {
    files.iter().map(|(path, bytes)| (path.clone(), (sha256(bytes), bytes.len() as u64)))
}

/// No path has a character that BagIt or `sha256sum` would escape, so one form suits both.
fn manifest(files: impl IntoIterator<Item = (String, (String, u64))>) -> Vec<u8> {
    files
        .into_iter()
        .flat_map(|(path, (hash, _))| format!("{hash}  {path}\n").into_bytes())
        .collect()
}

/// The files outside `data/`, but for the signature.
pub fn tag_files(payload: &Listing) -> Files {
    let bytes: u64 = payload.values().map(|(_, bytes)| bytes).sum();
    let info = format!("Bag-Software-Agent: tracedb\nPayload-Oxum: {bytes}.{}\n", payload.len());
    let mut tags = Files::from([
        ("bagit.txt".to_owned(), "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n".into()),
        ("bag-info.txt".to_owned(), info.into()),
        ("manifest-sha256.txt".to_owned(), manifest(payload.clone())),
    ]);
    tags.insert("tagmanifest-sha256.txt".to_owned(), manifest(listed(&tags)));
    let all: Listing = listed(&tags).chain(payload.clone()).collect();
    tags.insert(SUMS.to_owned(), manifest(all));
    tags
}

/// How the files that were found differ from what their lists say.
pub fn flaws(found: &Listing, sums: Option<&[u8]>) -> Vec<String> {
    let Some(sums) = sums.map(String::from_utf8_lossy) else {
        return vec![match found.keys().find(|path| path.ends_with(&format!("/{SUMS}"))) {
            Some(path) => format!("{SUMS} is missing at the ZIP's root; it has {path}"),
            None => format!("{SUMS} is missing"),
        }];
    };
    let claimed: BTreeMap<&str, &str> = sums
        .lines()
        .filter_map(|line| line.split_once("  "))
        .map(|(hash, path)| (path, hash))
        .collect();
    let mut flaws = Vec::new();
    for (path, hash) in &claimed {
        match found.get(*path) {
            None => flaws.push(format!("{path} is missing")),
            Some((real, _)) if real != hash => {
                flaws.push(format!("{path} does not match its SHA-256"));
            }
            Some(_) => {}
        }
    }
    let is_extra = |path: &&String| {
        !claimed.contains_key(path.as_str()) && ![SUMS, SIGNATURE].contains(&path.as_str())
    };
    flaws.extend(found.keys().filter(is_extra).map(|path| format!("{path} is extra")));
    if !flaws.is_empty() {
        return flaws;
    }
    let (payload, mut tags): (Listing, Listing) =
        found.clone().into_iter().partition(|(path, _)| path.starts_with(PAYLOAD_FOLDER));
    tags.remove(SIGNATURE);
    differences(&tags, &listed(&tag_files(&payload)).collect(), "the payload")
}

/// How the files that were found differ from those that follow from `source`.
pub fn differences(found: &Listing, derived: &Listing, source: &str) -> Vec<String> {
    let wrong = derived.iter().filter_map(|(path, file)| match found.get(path) {
        None => Some(format!("{path} is missing")),
        Some(real) => (real != file).then(|| format!("{path} does not agree with {source}")),
    });
    let extra = found.keys().filter(|path| !derived.contains_key(*path));
    wrong.chain(extra.map(|path| format!("{path} is extra"))).collect()
}
