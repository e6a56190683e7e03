//! The suite's file: its sides, its sets and its rules. Nothing here looks at other files.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use toml::Spanned;
use tracedb_model::{Error, Result, Value, text_of};
use tracedb_query::diff::{Options, Rules};
use wildmatch::WildMatch;

use crate::expect::Expectation;

const NAME_BYTES_MAX: usize = 100;

/// A key of the suite's file, for messages.
#[derive(Clone, Debug)]
pub struct Place {
    line: usize,
    key: String,
}

impl Place {
    pub fn error(&self, cause: impl Display) -> Error {
        Error::invalid(format!("line {}, `{}`: {cause}", self.line, self.key))
    }
}

/// The words that follow `tracedb record`.
#[derive(Debug)]
pub struct Side {
    pub words: Vec<String>,
    pub place: Place,
}

/// Patterns for files.
pub struct Globs {
    pub patterns: Vec<String>,
    pub place: Place,
}

pub struct Set {
    pub name: String,
    pub cases: Globs,
    pub original: Option<Arc<Side>>,
    pub remake: Arc<Side>,
}

/// Patterns for cases: `SET/CASE`, a set, or a case of any set.
pub struct Selection {
    patterns: Vec<WildMatch>,
    pub place: Place,
}

impl Selection {
    pub fn has(&self, set: &str, case: &str) -> bool {
        self.patterns.iter().any(|pattern| names_case(pattern, set, case))
    }
}

impl Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.patterns.iter().map(WildMatch::pattern).collect::<Vec<_>>().join(", "))
    }
}

pub fn names_case(pattern: &WildMatch, set: &str, case: &str) -> bool {
    [set, case, &format!("{set}/{case}")].iter().any(|name| pattern.matches(name))
}

/// Other words for a side, to try on a case that fails.
pub struct Lenient {
    pub cases: Selection,
    pub reason: String,
    pub original: Option<Arc<Side>>,
    pub remake: Option<Arc<Side>>,
}

pub struct Suite {
    pub bytes: Arc<[u8]>,
    pub name: Option<String>,
    pub sets: Vec<Set>,
    pub freeze: Option<Globs>,
    pub lenient: Vec<Lenient>,
    /// With the reason.
    pub excluded: Vec<(Selection, String)>,
    pub expectations: Vec<(Selection, Expectation)>,
    pub measures_coverage: bool,
    /// The file that lists the routines which the remake implements.
    pub implemented: Option<(String, Place)>,
    pub compare: Options,
    /// With no difference accepted.
    pub compare_strictly: Options,
    /// For two recordings of the remake: without the rules that tell the sides apart.
    pub compare_repeats: Options,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: Option<Spanned<String>>,
    original: Option<SideTable>,
    remake: Option<SideTable>,
    sets: BTreeMap<Spanned<String>, SetEntry>,
    freeze: Option<FreezeTable>,
    #[serde(default)]
    rules: Rules,
    #[serde(default)]
    lenient: Vec<LenientTable>,
    #[serde(default)]
    exclude: Vec<ExcludeTable>,
    #[serde(default)]
    expect: Vec<Spanned<ExpectTable>>,
    coverage: Option<CoverageTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with the key `record`")]
struct SideTable {
    record: Spanned<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SetTable {
    cases: Texts,
    original: Option<SideTable>,
    remake: Option<SideTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FreezeTable {
    files: Spanned<Texts>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LenientTable {
    cases: Option<Spanned<Texts>>,
    reason: Spanned<String>,
    original: Option<SideTable>,
    remake: Option<SideTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExcludeTable {
    cases: Spanned<Texts>,
    reason: Spanned<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExpectTable {
    cases: Spanned<Texts>,
    at: Option<Spanned<Value>>,
    #[serde(default)]
    values: serde_json::Map<String, serde_json::Value>,
    #[serde(default)]
    reply: Texts,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CoverageTable {
    implemented: Option<Spanned<String>>,
}

/// One text, or a list of them.
#[derive(Default, Deserialize)]
#[serde(from = "OneOrMore")]
struct Texts(Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text in quotes, or a list of such")]
enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl From<OneOrMore> for Texts {
    fn from(texts: OneOrMore) -> Self {
        match texts {
            OneOrMore::One(text) => Self(vec![text]),
            OneOrMore::More(texts) => Self(texts),
        }
    }
}

/// A set's table, or just its patterns. An untagged enum would lose the lines of the table's keys.
struct SetEntry(SetTable);

impl<'de> Deserialize<'de> for SetEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyForm;

        impl<'de> Visitor<'de> for AnyForm {
            type Value = SetTable;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a pattern such as \"cases/*.txt\", a list of them, or a table")
            }

            fn visit_str<E>(self, pattern: &str) -> Result<SetTable, E> {
                Ok(SetTable { cases: Texts(vec![pattern.into()]), original: None, remake: None })
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<SetTable, A::Error> {
                let cases = Texts(Vec::deserialize(SeqAccessDeserializer::new(list))?);
                Ok(SetTable { cases, original: None, remake: None })
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<SetTable, A::Error> {
                SetTable::deserialize(MapAccessDeserializer::new(table))
            }
        }

        deserializer.deserialize_any(AnyForm).map(Self)
    }
}

/// Turns the file's values into the suite's, and knows their lines.
struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn place<T>(&self, value: &Spanned<T>, key: &str) -> Place {
        let before = self.0.bytes().take(value.span().start);
        Place { line: before.filter(|&byte| byte == b'\n').count() + 1, key: key.to_owned() }
    }

    fn side(&self, table: Option<SideTable>, key: &str) -> Result<Option<Arc<Side>>> {
        let Some(SideTable { record }) = table else { return Ok(None) };
        let place = self.place(&record, &format!("{key}.record"));
        if record.get_ref().is_empty() {
            return Err(place.error("give the words that follow `tracedb record`"));
        }
        Ok(Some(Arc::new(Side { words: record.into_inner(), place })))
    }

    fn selection(&self, cases: Spanned<Texts>, key: &str) -> Selection {
        let patterns = cases.get_ref().0.iter().map(|pattern| WildMatch::new(pattern)).collect();
        Selection { patterns, place: self.place(&cases, key) }
    }

    fn reason(&self, reason: Spanned<String>, key: &str) -> Result<String> {
        match reason.get_ref().trim().is_empty() {
            true => Err(self.place(&reason, key).error("the reason is empty")),
            false => Ok(reason.into_inner()),
        }
    }

    fn name(&self, name: &Spanned<String>, key: &str) -> Result<String> {
        check_name(name.get_ref()).map_err(|cause| self.place(name, key).error(cause))?;
        Ok(name.get_ref().clone())
    }

    fn lenient(&self, table: LenientTable) -> Result<Lenient> {
        let every_case = || Spanned::new(table.reason.span(), Texts(vec!["*".to_owned()]));
        let cases = self.selection(table.cases.unwrap_or_else(every_case), "lenient.cases");
        if table.original.is_none() && table.remake.is_none() {
            let place = self.place(&table.reason, "lenient");
            return Err(place.error("it needs `original.record` or `remake.record`"));
        }
        Ok(Lenient {
            cases,
            reason: self.reason(table.reason, "lenient.reason")?,
            original: self.side(table.original, "lenient.original")?,
            remake: self.side(table.remake, "lenient.remake")?,
        })
    }

    fn expectation(&self, table: Spanned<ExpectTable>) -> Result<(Selection, Expectation)> {
        let place = self.place(&table, "expect");
        let ExpectTable { cases, at, values, reply } = table.into_inner();
        let position = |at: Spanned<Value>| {
            let place = self.place(&at, "expect.at");
            at.get_ref().to_string().parse().map_err(|cause| place.error(cause))
        };
        let expectation = Expectation::new(at.map(position).transpose()?, values, reply.0);
        let expectation = expectation.map_err(|cause| place.error(cause))?;
        Ok((self.selection(cases, "expect.cases"), expectation))
    }
}

/// The name of a suite or a set becomes a part of its runs' names.
pub fn check_name(name: &str) -> Result<()> {
    let is_unfit = |c: char| c == '/' || c.is_control();
    if name.trim().is_empty() || name.len() > NAME_BYTES_MAX || name.contains(is_unfit) {
        return Err(Error::invalid(format!(
            "a name needs from 1 to {NAME_BYTES_MAX} bytes, and no `/` or control character"
        )));
    }
    Ok(())
}

impl Suite {
    pub fn parse(bytes: Arc<[u8]>) -> Result<Self> {
        let text = text_of(&bytes)?;
        let reader = Reader(&text);
        let file: File =
            toml::from_str(&text).map_err(|cause| Error::invalid(cause.to_string().trim_end()))?;
        let original = reader.side(file.original, "original")?;
        let remake = reader.side(file.remake, "remake")?;

        let mut entries: Vec<_> = file.sets.into_iter().collect();
        entries.sort_by_key(|(name, _)| name.span().start);
        let mut sets = Vec::new();
        for (name, SetEntry(table)) in entries {
            let key = format!("sets.{}", name.get_ref());
            let place = reader.place(&name, &key);
            let remake = reader.side(table.remake, &format!("{key}.remake"))?.or(remake.clone());
            sets.push(Set {
                name: reader.name(&name, &key)?,
                original: reader
                    .side(table.original, &format!("{key}.original"))?
                    .or(original.clone()),
                remake: remake.ok_or_else(|| place.error("the suite has no [remake] for it"))?,
                cases: Globs { patterns: table.cases.0, place },
            });
        }
        if sets.is_empty() {
            return Err(Error::invalid("`sets` is empty: add one, such as all = \"cases/*.txt\""));
        }

        let exclusion = |table: ExcludeTable| {
            let reason = reader.reason(table.reason, "exclude.reason")?;
            Ok((reader.selection(table.cases, "exclude.cases"), reason))
        };
        let measures_coverage = file.coverage.is_some();
        let implemented = file.coverage.and_then(|table| table.implemented);
        file.rules.check().map_err(|error| error.at("`rules`"))?;
        let (strict, for_repeats) = derived_rules(&text)?;
        let options = |rules| Options { rules, each_category: true, ..Options::default() };
        Ok(Self {
            name: file.name.map(|name| reader.name(&name, "name")).transpose()?,
            sets,
            freeze: file.freeze.map(|FreezeTable { files }| Globs {
                place: reader.place(&files, "freeze.files"),
                patterns: files.into_inner().0,
            }),
            lenient: collect(file.lenient, |table| reader.lenient(table))?,
            excluded: collect(file.exclude, exclusion)?,
            expectations: collect(file.expect, |table| reader.expectation(table))?,
            measures_coverage,
            implemented: implemented
                .map(|path| (path.get_ref().clone(), reader.place(&path, "coverage.implemented"))),
            compare: options(file.rules),
            compare_strictly: options(strict),
            compare_repeats: Options { rules: for_repeats, ..Options::default() },
            bytes,
        })
    }

    pub fn set(&self, name: &str) -> Result<&Set> {
        let set = self.sets.iter().find(|set| set.name == name);
        set.ok_or_else(|| Error::damaged(format!("the suite has no set `{name}`")))
    }

    /// Every side, some of them more than once.
    pub fn sides(&self) -> impl Iterator<Item = &Side> {
        let of_sets = self.sets.iter().flat_map(|set| set.original.iter().chain([&set.remake]));
        let lenient = self.lenient.iter().flat_map(|it| it.original.iter().chain(&it.remake));
        of_sets.chain(lenient).map(Arc::as_ref)
    }

    /// Why a case is left out, if it is.
    pub fn exclusion(&self, set: &str, case: &str) -> Option<&str> {
        let exclusion = self.excluded.iter().find(|(cases, _)| cases.has(set, case));
        exclusion.map(|(_, reason)| reason.as_str())
    }
}

fn collect<T, U>(tables: Vec<T>, read: impl FnMut(T) -> Result<U>) -> Result<Vec<U>> {
    tables.into_iter().map(read).collect()
}

/// The rules without `accept`, and those of them that treat both sides alike.
fn derived_rules(text: &str) -> Result<(Rules, Rules)> {
    #[derive(Deserialize)]
    struct Written {
        #[serde(default)]
        rules: toml::Table,
    }

    let Written { mut rules } = toml::from_str(text).map_err(Error::invalid)?;
    rules.remove("accept");
    let strict = rules.clone().try_into().map_err(Error::invalid)?;
    rules.retain(|kind, _| !["rename", "map", "drop"].contains(&kind));
    let strips = rules.get_mut("strip").and_then(toml::Value::as_array_mut).into_iter().flatten();
    strips.filter_map(toml::Value::as_table_mut).for_each(|strip| drop(strip.remove("side")));
    Ok((strict, rules.try_into().map_err(Error::invalid)?))
}
