//! The suite's file: its sides, its sets and its rules. Nothing here looks at other files.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use tracedb_model::{Error, Result, Value, text_of};
use tracedb_query::diff::Rules;
use wildmatch::WildMatch;

use crate::expect::Expectation;
use crate::side::{Role, Side, Written};

const NAME_BYTES_MAX: usize = 100;

/// A key of the suite's file, for messages.
#[derive(Clone, Debug)]
pub struct Place {
    pub line: usize,
    pub key: String,
}

impl Place {
    pub fn error(&self, cause: impl Display) -> Error {
        Error::invalid(format!("line {}, `{}`: {cause}", self.line, self.key))
    }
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

impl Set {
    /// Its original if it has one, and its remake.
    pub fn sides(&self) -> impl Iterator<Item = &Arc<Side>> {
        self.original.iter().chain([&self.remake])
    }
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

/// Another way to record a side, to try on a case that fails.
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
    pub rules: SuiteRules,
}

pub struct SuiteRules {
    pub all: Rules,
    /// With no difference accepted.
    pub strict: Rules,
    /// For two recordings of the remake: without the rules that tell the sides apart.
    pub for_repeats: Rules,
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
    record: Spanned<Written>,
    files: Option<Spanned<Texts>>,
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
struct Reader<'a> {
    line_ends: Vec<usize>,
    document: DeTable<'a>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Result<Self> {
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        let document = DeTable::parse(text).map_err(Error::invalid)?.into_inner();
        Ok(Self { line_ends, document })
    }

    fn line<T>(&self, value: &Spanned<T>) -> usize {
        self.line_ends.partition_point(|&end| end < value.span().start) + 1
    }

    fn place<T>(&self, value: &Spanned<T>, key: &str) -> Place {
        Place { line: self.line(value), key: key.to_owned() }
    }

    fn side(
        &self,
        table: Option<SideTable>,
        prefix: &str,
        role: Role,
    ) -> Result<Option<Arc<Side>>> {
        let Some(SideTable { record, files }) = table else { return Ok(None) };
        let key = format!("{prefix}{}", role.name());
        let place = self.place(&record, &format!("{key}.record"));
        let mut key_lines = BTreeMap::new();
        match record.get_ref() {
            Written::Words(words) if words.is_empty() => {
                return Err(place.error("give the words that follow `tracedb record`"));
            }
            Written::Words(_) => {}
            Written::Table(_) => {
                if let Some(table) = record_table(&self.document, &record.span()) {
                    self.add_key_lines(table, "", &mut key_lines);
                }
            }
        }
        let files = files.map(|files| self.globs(files, &format!("{key}.files")));
        let written = record.into_inner();
        let id = serde_json::json!([role, written]).to_string();
        Ok(Some(Arc::new(Side { id, written, role, files, place, key_lines })))
    }

    fn add_key_lines(&self, table: &DeTable, prefix: &str, lines: &mut BTreeMap<String, usize>) {
        for (key, value) in table {
            let path = format!("{prefix}{}", key.get_ref());
            if let DeValue::Table(inner) = value.get_ref() {
                self.add_key_lines(inner, &format!("{path}."), lines);
            }
            lines.insert(path, self.line(key));
        }
    }

    fn globs(&self, patterns: Spanned<Texts>, key: &str) -> Globs {
        Globs { place: self.place(&patterns, key), patterns: patterns.into_inner().0 }
    }

    fn selection(&self, cases: Spanned<Texts>, key: &str) -> Selection {
        let patterns = cases.get_ref().0.iter().map(|pattern| WildMatch::new(pattern)).collect();
        Selection { patterns, place: self.place(&cases, key) }
    }

    fn reason(&self, reason: Spanned<String>, key: &str) -> Result<String> {
        if reason.get_ref().trim().is_empty() {
            return Err(self.place(&reason, key).error("the reason is empty"));
        }
        Ok(reason.into_inner())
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
            original: self.side(table.original, "lenient.", Role::Original)?,
            remake: self.side(table.remake, "lenient.", Role::Remake)?,
        })
    }

    fn expectation(&self, table: Spanned<ExpectTable>) -> Result<(Selection, Expectation)> {
        let place = self.place(&table, "expect");
        let ExpectTable { cases, at, values, reply } = table.into_inner();
        let mut position = None;
        if let Some(at) = at {
            let parsed = at.get_ref().to_string().parse();
            position = Some(parsed.map_err(|cause| self.place(&at, "expect.at").error(cause))?);
        }
        let expectation = Expectation::new(position, values, reply.0);
        let expectation = expectation.map_err(|cause| place.error(cause))?;
        Ok((self.selection(cases, "expect.cases"), expectation))
    }
}

/// The table of the key `record` that lies at `span`, with the places of its own keys.
fn record_table<'t, 'a>(table: &'t DeTable<'a>, span: &Range<usize>) -> Option<&'t DeTable<'a>> {
    table.iter().find_map(|(key, value)| match value.get_ref() {
        DeValue::Table(inner) if key.get_ref() == "record" && value.span() == *span => Some(inner),
        DeValue::Table(inner) => record_table(inner, span),
        DeValue::Array(items) => {
            items.iter().find_map(|item| record_table(item.get_ref().as_table()?, span))
        }
        _ => None,
    })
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
        let file: File =
            toml::from_str(&text).map_err(|cause| Error::invalid(cause.to_string().trim_end()))?;
        let reader = Reader::new(&text)?;
        let original = reader.side(file.original, "", Role::Original)?;
        let remake = reader.side(file.remake, "", Role::Remake)?;

        let mut entries: Vec<_> = file.sets.into_iter().collect();
        entries.sort_by_key(|(name, _)| name.span().start);
        let mut sets = Vec::new();
        for (name, SetEntry(table)) in entries {
            let key = format!("sets.{}", name.get_ref());
            let place = reader.place(&name, &key);
            let own_original = reader.side(table.original, &format!("{key}."), Role::Original)?;
            let own_remake = reader.side(table.remake, &format!("{key}."), Role::Remake)?;
            let remake = own_remake.or(remake.clone());
            sets.push(Set {
                name: reader.name(&name, &key)?,
                original: own_original.or(original.clone()),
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
        let mut name = None;
        if let Some(written) = &file.name {
            name = Some(reader.name(written, "name")?);
        }
        Ok(Self {
            name,
            sets,
            freeze: file.freeze.map(|table| reader.globs(table.files, "freeze.files")),
            lenient: collect(file.lenient, |table| reader.lenient(table))?,
            excluded: collect(file.exclude, exclusion)?,
            expectations: collect(file.expect, |table| reader.expectation(table))?,
            measures_coverage,
            implemented: implemented
                .map(|path| (path.get_ref().clone(), reader.place(&path, "coverage.implemented"))),
            rules: derived_rules(&text, file.rules)?,
            bytes,
        })
    }

    pub fn set(&self, name: &str) -> Result<&Set> {
        let set = self.sets.iter().find(|set| set.name == name);
        set.ok_or_else(|| Error::damaged(format!("the suite has no set `{name}`")))
    }

    /// Every side, once.
    pub fn sides(&self) -> Vec<&Arc<Side>> {
        let of_sets = self.sets.iter().flat_map(Set::sides);
        let lenient = self.lenient.iter().flat_map(|it| it.original.iter().chain(&it.remake));
        let mut seen = HashSet::new();
        of_sets.chain(lenient).filter(|side| seen.insert(Arc::as_ptr(side))).collect()
    }

    /// The patterns of `[freeze]`, and those of the sides' own `files`.
    pub fn frozen_patterns(&self) -> impl Iterator<Item = &Globs> {
        let of_sides = self.sides().into_iter().filter_map(|side| side.files.as_ref());
        self.freeze.iter().chain(of_sides)
    }

    /// The rules that ask for a comparison, in their words.
    pub fn requirements(&self) -> Vec<String> {
        self.rules.all.list_requirements().into_iter().map(|rule| rule.rule).collect()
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

fn derived_rules(text: &str, all: Rules) -> Result<SuiteRules> {
    #[derive(Deserialize)]
    struct RawRules {
        #[serde(default)]
        rules: toml::Table,
    }

    let RawRules { mut rules } = toml::from_str(text).map_err(Error::invalid)?;
    rules.remove("accept");
    let strict = rules.clone().try_into().map_err(Error::invalid)?;
    rules.retain(|kind, _| !["rename", "map", "drop", "require"].contains(&kind));
    let strips = rules.get_mut("strip").and_then(toml::Value::as_array_mut).into_iter().flatten();
    for strip in strips.filter_map(toml::Value::as_table_mut) {
        strip.remove("side");
    }
    Ok(SuiteRules { all, strict, for_repeats: rules.try_into().map_err(Error::invalid)? })
}
