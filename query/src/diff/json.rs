//! Steps and counts in JSON, where those beyond 2^53 are decimal strings, as values are.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tracedb_model::Value;

pub fn serialize<S: Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    Value::from(*number).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    Value::deserialize(deserializer)?.to_string().parse().map_err(D::Error::custom)
}

pub fn pair<S: Serializer>(numbers: &[u64; 2], serializer: S) -> Result<S::Ok, S::Error> {
    numbers.map(Value::from).serialize(serializer)
}
