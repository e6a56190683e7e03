//! A verdict as JUnit XML. It keeps to `junit-10.xsd`, by which Jenkins refuses a file.

use std::io;

use quick_xml::events::{BytesDecl, BytesText, Event};
use tracedb_model::printable;

use crate::verdict::{CaseVerdict, Conclusion, SetVerdict, Status, Verdict};

type Writer = quick_xml::Writer<Vec<u8>>;

/// The element that says how a test came out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Failure,
    Error,
    Skipped,
    /// It passed.
    Remark,
}

struct Test {
    name: String,
    mark: Mark,
    status: &'static str,
    reason: String,
}

struct Group {
    name: String,
    properties: Vec<(&'static str, String)>,
    tests: Vec<Test>,
}

impl Verdict {
    /// A `testsuite` for each set. It holds no times, so equal verdicts give equal files.
    pub fn to_junit(&self) -> String {
        let mut groups: Vec<Group> = self.sets.iter().map(|set| self.group(set)).collect();
        if self.result == Conclusion::Void {
            groups.push(Group::of_error("frozen files", "unchanged", "void", self.headline()));
        } else if self.result == Conclusion::Trouble
            && let Some(unmet) = self.unmet_in_words()
        {
            groups.push(Group::of_error("requirements", "met", Status::Trouble.name(), unmet));
        }
        let mut writer = Writer::new_with_indent(Vec::new(), b' ', 4);
        write_report(&mut writer, &self.suite, &groups).expect("memory takes any bytes");
        String::from_utf8(writer.into_inner()).expect("it was given text") + "\n"
    }

    fn group(&self, set: &SetVerdict) -> Group {
        let cases = self.cases.iter().filter(|case| case.case.set == set.name);
        let mut tests: Vec<Test> = cases.map(Test::of).collect();
        for excluded in self.excluded.iter().filter(|it| it.case.set == set.name) {
            tests.push(Test {
                name: excluded.case.name.clone(),
                mark: Mark::Skipped,
                status: "excluded",
                reason: excluded.reason.clone(),
            });
        }
        // The schema has no place for properties of the whole, so each set has those too.
        let mut properties = vec![("compared", set.tally.compared()), ("suite", self.headline())];
        if let Some(sum) = self.left_out_in_sum() {
            properties.push(("suite.left-out", sum));
        }
        Group { name: set.name.clone(), properties, tests }
    }
}

impl Group {
    /// For what is wrong with the suite as a whole.
    fn of_error(name: &str, test: &str, status: &'static str, reason: String) -> Self {
        let test = Test { name: test.to_owned(), mark: Mark::Error, status, reason };
        Self { name: name.to_owned(), properties: Vec::new(), tests: vec![test] }
    }
}

impl Test {
    fn of(case: &CaseVerdict) -> Self {
        let mark = match case.status {
            Status::Exact | Status::Asserted | Status::Excepted => Mark::Remark,
            Status::Differs | Status::Crashed | Status::Unstable => Mark::Failure,
            Status::Trouble => Mark::Error,
        };
        let reason = case.reason.clone().unwrap_or_default();
        Self { name: case.case.name.clone(), mark, status: case.status.name(), reason }
    }
}

fn count<'a>(tests: impl IntoIterator<Item = &'a Test>, mark: Mark) -> String {
    tests.into_iter().filter(|test| test.mark == mark).count().to_string()
}

/// XML has no way to write most control characters, or these two.
fn legal(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn write_report(writer: &mut Writer, suite: &str, groups: &[Group]) -> io::Result<()> {
    let tests = || groups.iter().flat_map(|group| &group.tests);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer
        .create_element("testsuites")
        .with_attribute(("name", &*legal(suite)))
        .with_attribute(("tests", &*tests().count().to_string()))
        .with_attribute(("failures", &*count(tests(), Mark::Failure)))
        .with_attribute(("errors", &*count(tests(), Mark::Error)))
        .write_inner_content(|writer| {
            groups.iter().try_for_each(|group| write_group(writer, suite, group))
        })?;
    Ok(())
}

fn write_group(writer: &mut Writer, suite: &str, group: &Group) -> io::Result<()> {
    let class = format!("{suite}.{}", group.name);
    writer
        .create_element("testsuite")
        .with_attribute(("name", &*legal(&group.name)))
        .with_attribute(("tests", &*group.tests.len().to_string()))
        .with_attribute(("skipped", &*count(&group.tests, Mark::Skipped)))
        .with_attribute(("errors", &*count(&group.tests, Mark::Error)))
        .with_attribute(("failures", &*count(&group.tests, Mark::Failure)))
        .write_inner_content(|writer| {
            write_properties(writer, &group.properties)?;
            group.tests.iter().try_for_each(|test| write_test(writer, &class, test))
        })?;
    Ok(())
}

fn write_properties(writer: &mut Writer, properties: &[(&str, String)]) -> io::Result<()> {
    if properties.is_empty() {
        return Ok(());
    }
    writer.create_element("properties").write_inner_content(|writer| {
        for (name, value) in properties {
            let property = writer.create_element("property").with_attribute(("name", *name));
            property.with_attribute(("value", &*legal(value))).write_empty()?;
        }
        Ok(())
    })?;
    Ok(())
}

fn write_test(writer: &mut Writer, class: &str, test: &Test) -> io::Result<()> {
    writer
        .create_element("testcase")
        .with_attribute(("name", &*legal(&test.name)))
        .with_attribute(("classname", &*legal(class)))
        .write_inner_content(|writer| write_mark(writer, test))?;
    Ok(())
}

fn write_mark(writer: &mut Writer, test: &Test) -> io::Result<()> {
    let reason = legal(&test.reason);
    let element = match test.mark {
        Mark::Failure => "failure",
        Mark::Error => "error",
        Mark::Skipped => "skipped",
        Mark::Remark => {
            let colon = if reason.is_empty() { "" } else { ": " };
            let remark = format!("{}{colon}{reason}", test.status);
            writer.create_element("system-out").write_text_content(BytesText::new(&remark))?;
            return Ok(());
        }
    };
    let mut element = writer.create_element(element).with_attribute(("message", &*reason));
    if test.mark != Mark::Skipped {
        element = element.with_attribute(("type", test.status));
    }
    element.write_text_content(BytesText::new(&reason))?;
    Ok(())
}
