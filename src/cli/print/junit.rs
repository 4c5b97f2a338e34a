//! JUnit XML, for CI test reports: one test case for each object or file.

use std::io::{self, Write};

use foldhash::HashMap;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Case, inert_lines};
use crate::analysis::{Diagnostic, Level};
use crate::explain::words::inert;
use crate::model::Code;

/// XML 1.0 has no way to write most control characters, so they are spelt out.
fn test_case(case: &Case, diagnostics: &[&Diagnostic]) -> TestCase {
    let at = |level| diagnostics.iter().find(|each| each.weight() == level);
    let is_excused =
        |each: &&&Diagnostic| each.level > Level::Warning || each.code() == Code::Unchecked || each.is_about_a_file();
    let (mut status, cause) = if let Some(fatal) = at(Level::Fatal) {
        (TestCaseStatus::non_success(NonSuccessKind::Error), Some(fatal))
    } else if let Some(error) = at(Level::Error) {
        (TestCaseStatus::non_success(NonSuccessKind::Failure), Some(error))
    } else if let Some(excused) = diagnostics.iter().find(is_excused) {
        (TestCaseStatus::skipped(), Some(excused))
    } else {
        (TestCaseStatus::success(), None)
    };
    let details = inert_lines(&diagnostics.iter().map(|each| each.text()).collect::<Vec<_>>().join("\n"), "\n");
    if let Some(cause) = cause {
        status.set_message(inert(&cause.finding.headline)).set_description(&details);
    }
    let mut test_case = TestCase::new(case.object.to_string(), status);
    test_case.set_classname(inert(case.file.as_deref().unwrap_or("cluster")));
    if cause.is_none() && !details.is_empty() {
        test_case.set_system_out(details);
    }
    test_case
}

pub fn write(out: &mut dyn Write, command: &str, results: &[Case], diagnostics: &[Diagnostic]) -> io::Result<()> {
    let mut cases: Vec<_> = results.iter().map(|case| (case.clone(), Vec::new())).collect();
    let mut others = HashMap::default();
    for diagnostic in diagnostics {
        let at = diagnostic
            .result
            .unwrap_or_else(|| *others.entry((&diagnostic.object, &diagnostic.file)).or_insert(cases.len()));
        match cases.get_mut(at) {
            Some((_, earlier)) => earlier.push(diagnostic),
            None => {
                let file = diagnostic.place.as_ref().map(|place| place.file.clone());
                cases.push((Case { object: &diagnostic.object, file }, vec![diagnostic]));
            }
        }
    }
    let (mut suite, mut report) = (TestSuite::new(command), Report::new(command));
    suite.add_test_cases(cases.iter().map(|(case, diagnostics)| test_case(case, diagnostics)));
    // Some CI systems fail a report that has no test.
    if cases.is_empty() {
        suite.add_test_case(TestCase::new(command, TestCaseStatus::success()));
    }
    let xml = report.add_test_suite(suite).to_string().map_err(io::Error::other)?;
    // Jenkins's schema allows `skipped` on the inner element only.
    out.write_all(xml.replacen(&format!(r#" skipped="{}""#, report.skipped), "", 1).as_bytes())
}
