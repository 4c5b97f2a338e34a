//! What `test` prints.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use super::{BAD, Case, GOOD, Report, notices, paint, snippet};
use crate::analysis::Diagnostic;
use crate::analysis::check::expect::Suite;
use crate::analysis::check::report;
use crate::files::PassedOver;

pub struct TestReport<'a> {
    pub suite: Suite<'a>,
    pub passed_over: &'a [PassedOver],
}

impl Report for TestReport<'_> {
    const COMMAND: &'static str = "berth test";

    fn diagnostics(&self) -> &[Diagnostic] {
        &self.suite.diagnostics
    }

    fn cases(&self) -> Vec<Case<'_>> {
        self.suite.expectations.iter().map(|each| Case::of(each.checked)).collect()
    }

    fn data(&self) -> impl Serialize {
        let Suite { expectations, diagnostics, skipped } = &self.suite;
        json!({"results": expectations, "skipped": skipped, "errors": report::file_errors(diagnostics), "passedOver": self.passed_over})
    }

    fn text(&self, out: &mut dyn Write) -> io::Result<()> {
        snippet::write(out, self.diagnostics())?;
        for each in &self.suite.expectations {
            let word = if each.passed { paint(GOOD, "ok  ") } else { paint(BAD, "FAIL") };
            writeln!(out, "{word} {}: {}", each.object, each.expected.join(", "))?;
        }
        writeln!(out)
    }

    fn summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let Suite { expectations, diagnostics, skipped } = &self.suite;
        let passed = expectations.iter().filter(|each| each.passed).count();
        write!(out, "{passed} passed, {} failed", expectations.len() - passed)?;
        if *skipped > 0 {
            write!(out, ", {skipped} skipped for lack of a berth.dev/expect annotation")?;
        }
        match diagnostics.iter().filter(|each| each.is_about_a_file()).count() {
            0 => writeln!(out),
            unread => writeln!(out, ", {unread} could not be read"),
        }
    }

    fn notices(&self) -> Vec<String> {
        notices::passed_over(self.passed_over, false)
    }
}
