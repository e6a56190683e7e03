//! Reads a side's words or its table into a request that lacks only its name and its case.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use tracedb_evidence::{Side, Written};
use tracedb_model::{Error, JsonMap, Machines, Result, near_names};

use crate::record::machine::Record;
use crate::record::process::RecordProcess;
use crate::record::words::{Source, add_sources, read_source};

const FLAGS_OF_VERIFY: [&str; 3] = ["--name", "--input", "--replace"];
const KEYS_OF_VERIFY: [&str; 4] = ["name", "input_file", "lines", "replace"];
const GIVEN_BY_VERIFY: &str = "`verify` gives it to each case";

pub fn read(side: &Side, machines: &Machines) -> Result<Source> {
    match side.written() {
        Written::Words(words) => read_words(words, machines).map_err(|error| side.error(error)),
        Written::Table(table) => read_table(side, table, machines),
    }
}

fn read_words(words: &[String], machines: &Machines) -> Result<Source> {
    let before_command = words.iter().take_while(|word| *word != "--");
    let mut flags = before_command.filter_map(|word| word.split('=').next());
    if let Some(flag) = flags.find(|flag| FLAGS_OF_VERIFY.contains(flag)) {
        return Err(Error::invalid(format!("leave out {flag}: {GIVEN_BY_VERIFY}")));
    }
    let mut named = words.to_vec();
    named.insert(1.min(words.len()), "--name=case".to_owned());
    let record = clap::Command::new("record").no_binary_name(true).disable_help_subcommand(true);
    let flags = add_sources(record, machines).try_get_matches_from(named);
    read_source(&flags.map_err(without_usage)?, machines)
}

/// The usage of the command line would only confuse the reader of a suite.
fn without_usage(error: clap::Error) -> Error {
    let text = error.to_string();
    let cause = text.split("\n\nUsage:").next().unwrap_or_default();
    let cause = cause.split("\n\nFor more information").next().unwrap_or_default();
    Error::invalid(cause.trim_start_matches("error: "))
}

fn read_table(side: &Side, table: &JsonMap, machines: &Machines) -> Result<Source> {
    if let Some(key) = KEYS_OF_VERIFY.iter().find(|key| table.contains_key(**key)) {
        return Err(side.error_in(key, format_args!("leave it out: {GIVEN_BY_VERIFY}")));
    }
    match (table.contains_key("machine"), table.contains_key("command")) {
        (true, false) => read_machine(side, table, machines).map(Source::Machine),
        (false, true) => {
            let record: RecordProcess = typed(side, table, json!({ "command": [] }))?;
            if record.command.is_empty() {
                return Err(side.error_in("command", "give the program and its arguments"));
            }
            Ok(Source::Process(record))
        }
        _ => Err(side.error("give either `machine` and `program`, or an outside `command`")),
    }
}

fn read_machine(side: &Side, table: &JsonMap, machines: &Machines) -> Result<Record> {
    let record: Record = typed(side, table, json!({ "machine": "", "program": "" }))?;
    let starting = &record.starting;
    let kind =
        machines.named(&starting.machine).map_err(|error| side.error_in("machine", error))?;
    if let Err(error) = (kind.settings.check)(&starting.settings) {
        let check_alone = |alone: JsonMap| (kind.settings.check)(&alone);
        return Err(match culprit(&starting.settings, &error, check_alone) {
            Some(key) => side.error_in(&format!("settings.{key}"), error),
            None => side.error_in("settings", error),
        });
    }
    if starting.root.is_some() && !kind.has_folder {
        return Err(side.error_in("root", format_args!("{} sees no folder", kind.name)));
    }
    if record.files_out.is_some() && kind.written_files.is_none() {
        return Err(side.error_in("files_out", format_args!("{} writes no files", kind.name)));
    }
    Ok(record)
}

/// The request that a table gives. `required` has a harmless value for each key that it needs.
fn typed<R: DeserializeOwned + JsonSchema>(
    side: &Side,
    table: &JsonMap,
    required: Json,
) -> Result<R> {
    let schema = schemars::schema_for!(R);
    let keys =
        schema.get("properties").and_then(Json::as_object).into_iter().flat_map(JsonMap::keys);
    let known: Vec<&str> =
        keys.map(String::as_str).filter(|key| !KEYS_OF_VERIFY.contains(key)).collect();
    if let Some(key) = table.keys().find(|key| !known.contains(&key.as_str())) {
        let near = near_names(key, known.iter().copied());
        let cause = format!("there is no such key{near}\nThe keys are {}.", known.join(", "));
        return Err(side.error_in(key, cause));
    }
    let read = |mut keys: JsonMap| {
        keys.insert("name".to_owned(), "case".into());
        serde_json::from_value::<R>(keys.into()).map_err(Error::invalid)
    };
    let read_alone = |alone: JsonMap| {
        let mut keys = required.as_object().cloned().unwrap_or_default();
        keys.extend(alone);
        read(keys).map(drop)
    };
    read(table.clone()).map_err(|error| match culprit(table, &error, read_alone) {
        Some(key) => side.error_in(key, error),
        None => side.error(error),
    })
}

/// The key that gives this error all by itself. Serde cannot name one in a flattened struct.
fn culprit<'t>(
    table: &'t JsonMap,
    error: &Error,
    read_alone: impl Fn(JsonMap) -> Result<()>,
) -> Option<&'t str> {
    let gives_error = |(key, value): &(&String, &Json)| {
        let alone = JsonMap::from_iter([((*key).clone(), (*value).clone())]);
        read_alone(alone).is_err_and(|own| own.to_string() == error.to_string())
    };
    table.iter().find(gives_error).map(|(key, _)| key.as_str())
}
