//! Finds the separate debug file of a stripped program, in the places where gdb looks.

use std::path::{Path, PathBuf};

use object::Object;

use crate::image::parse_elf;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// The name that `objcopy --add-gnu-debuglink` left.
pub(crate) fn linked_name(file: &object::File) -> Option<String> {
    let (name, _) = file.gnu_debuglink().ok()??;
    Some(String::from_utf8_lossy(name).into_owned())
}

/// The contents of the first candidate that is of the same build as `file`, which lies at `path`.
pub(crate) fn read(path: &Path, file: &object::File) -> Option<Vec<u8>> {
    let candidates = candidates(path, file).into_iter().filter(|candidate| candidate.is_file());
    let mut contents = candidates.filter_map(|candidate| std::fs::read(candidate).ok());
    contents.find(|candidate| is_same_build(file, candidate))
}

fn candidates(path: &Path, file: &object::File) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let folder = path.parent().unwrap_or(Path::new("."));
    if let Some(name) = linked_name(file) {
        paths.push(folder.join(&name));
        paths.push(folder.join(".debug").join(&name));
        paths.push(format!("{SYSTEM_FOLDER}/{}/{name}", folder.display()).into());
    }
    if let Ok(Some([first, rest @ ..])) = file.build_id() {
        let rest = hex::encode(rest);
        paths.push(format!("{SYSTEM_FOLDER}/.build-id/{first:02x}/{rest}.debug").into());
    }
    paths.push(path.with_added_extension("debug"));
    paths
}

/// A file that is left from another build would give wrong values.
fn is_same_build(file: &object::File, candidate: &[u8]) -> bool {
    if let Ok(Some(id)) = file.build_id() {
        return parse_elf(candidate).is_ok_and(|other| other.build_id() == Ok(Some(id)));
    }
    let mut checksum = flate2::Crc::new();
    checksum.update(candidate);
    matches!(file.gnu_debuglink(), Ok(Some((_, wanted))) if wanted == checksum.sum())
}
