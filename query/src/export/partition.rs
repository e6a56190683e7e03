//! The name of a run's folder, which engines turn back into the column `run`.

use std::fmt::Write;

use sha2::{Digest, Sha256};

/// File systems allow 255 bytes.
const VALUE_BYTES_MAX: usize = 240;
const HASH_DIGITS: usize = 16;
/// DuckDB reads the first as NULL in any letter case, and every engine the second.
const NULL_NAMES: [&str; 2] = ["null", "__HIVE_DEFAULT_PARTITION__"];

/// `run=` and the name, percent-encoded. One that is too long is cut, and ends in a hash.
pub fn folder_name(name: &str) -> String {
    let is_null = NULL_NAMES.iter().any(|null| null.eq_ignore_ascii_case(name));
    let mut value = String::new();
    let mut cut = 0;
    for (at, c) in name.char_indices() {
        let is_plain = match c {
            _ if is_null && at == 0 => false,
            // Windows drops a dot at the end.
            '.' => at + 1 < name.len(),
            // Spark decodes each escape as one character, so other scripts stay as they are.
            _ => c.is_ascii_alphanumeric() || matches!(c, '-' | '_') || !c.is_ascii(),
        };
        if is_plain {
            value.push(c)
        } else {
            write!(value, "%{:02X}", u32::from(c)).expect("a string takes any text")
        }
        if value.len() < VALUE_BYTES_MAX - HASH_DIGITS {
            cut = value.len();
        }
    }
    if value.len() <= VALUE_BYTES_MAX {
        return format!("run={value}");
    }
    format!("run={}~{:.HASH_DIGITS$}", &value[..cut], hex::encode(Sha256::digest(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_in_one_folder() {
        assert_eq!(folder_name("zork-1.v2"), "run=zork-1.v2");
        assert_eq!(folder_name("../a b=%*."), "run=..%2Fa%20b%3D%25%2A%2E");
        assert_eq!(folder_name("Null"), "run=%4Eull");
        assert_eq!(folder_name("大富翁"), "run=大富翁");
    }

    #[test]
    fn long_names_are_cut_and_stay_apart() {
        let [one, other] = ["1", "2"].map(|end| folder_name(&("é/".repeat(300) + end)));
        assert!(one.len() <= 255 && one != other, "{one}");
    }
}
