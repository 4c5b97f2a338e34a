//! A decision as the API server wants to hear it.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;

use crate::admission::{Decision, Review};
use crate::explain::words;
use crate::model::Code;
use crate::tenancy::Mode;

/// Once the warnings of all webhooks pass 4,096 characters, the API server cuts each to 256 and drops the rest.
const LONGEST_WARNING: usize = 256;
const ALL_WARNINGS: usize = 3000;
const LONGEST_ANNOTATION: usize = 1024;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<Base64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    audit_annotations: AuditAnnotations,
}

/// Encoded straight into the answer, since a patch can take megabytes.
struct Base64(Vec<u8>);

impl Serialize for Base64 {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(&self.0, &BASE64_STANDARD))
    }
}

#[derive(Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    message: String,
    details: Details,
}

/// The API server passes these on, which is how `check --server` knows the code and the field.
#[derive(Serialize)]
struct Details {
    causes: [StatusCause; 1],
}

#[derive(Serialize)]
struct StatusCause {
    reason: Code,
    field: String,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct AuditAnnotations {
    mode: Mode,
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<Code>,
    #[serde(skip_serializing_if = "Option::is_none")]
    would_deny: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    would_patch: Option<String>,
}

/// A warning may hold no line break, so a message's lines are packed into as few short warnings as will hold them.
fn pack(message: &str, warnings: &mut Vec<String>) {
    const LEAD: &str = "berth: ";
    let mut current = LEAD.to_owned();
    for mut line in message.lines().map(str::trim) {
        if current.len() > LEAD.len() {
            if current.len() + 2 + line.len() <= LONGEST_WARNING {
                current.push_str("; ");
            } else {
                warnings.push(std::mem::replace(&mut current, LEAD.to_owned()));
            }
        }
        while current.len() + line.len() > LONGEST_WARNING {
            let room = line.floor_char_boundary(LONGEST_WARNING - LEAD.len());
            let (head, rest) = line.split_at(line[..room].rfind(' ').filter(|space| *space > 0).unwrap_or(room));
            warnings.push(format!("{LEAD}{head}"));
            line = rest.trim_start();
        }
        current.push_str(line);
    }
    warnings.push(current);
}

impl Decision {
    /// What the author is told beside the outcome. Audit mode tells nothing, but answers `berth doctor`'s probe.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if let (Some(refusal), Mode::Permissive | Mode::Warn) = (&self.refusal, self.mode) {
            pack(&format!("enforce mode would deny this: {}", refusal.message()), &mut warnings);
        }
        for finding in self.findings.iter().filter(|finding| self.mode != Mode::Audit || finding.code == Code::Probe) {
            pack(&finding.message(), &mut warnings);
        }
        let mut total = 0;
        warnings.retain(|warning| {
            total += warning.len();
            total <= ALL_WARNINGS
        });
        warnings
    }

    /// In a mode that does not patch: what enforce would have added.
    pub fn would_patch(&self) -> Option<&str> {
        self.findings.iter().find(|finding| finding.code == Code::WouldPatch).map(|finding| finding.headline.as_str())
    }
}

impl Review {
    /// The AdmissionReview to send back.
    pub fn respond(&self, decision: &Decision) -> Vec<u8> {
        let status = decision.denial().map(|denial| {
            // Some clients retry a 403 in a tight loop, so it is kept for isolation.
            let (code, reason) = match denial.code {
                Code::Retry => (503, "ServiceUnavailable"),
                code if code.is_isolation() => (403, "Forbidden"),
                _ => (400, "BadRequest"),
            };
            let field = words::shorten(&denial.field.to_string(), LONGEST_ANNOTATION).into_owned();
            Status {
                code,
                reason,
                message: denial.message(),
                details: Details { causes: [StatusCause { reason: denial.code, field }] },
            }
        });
        let patch =
            (!decision.patch.is_empty()).then(|| Base64(serde_json::to_vec(&decision.patch).unwrap_or_default()));
        let would_deny = decision.would_deny();
        let response = Response {
            uid: &self.uid,
            allowed: status.is_none(),
            status,
            patch_type: patch.is_some().then_some("JSONPatch"),
            patch,
            warnings: decision.warnings(),
            audit_annotations: AuditAnnotations {
                mode: decision.mode,
                outcome: decision.outcome(),
                verdict: decision.verdict().map(|verdict| verdict.as_str()),
                code: decision.code(),
                would_deny: would_deny
                    .map(|refusal| words::shorten(&refusal.message(), LONGEST_ANNOTATION).into_owned()),
                would_patch: decision.would_patch().map(str::to_owned),
            },
        };
        let mut body = Vec::with_capacity(1024);
        // Writing plain structs to a vector cannot fail.
        let _ = serde_json::to_writer(
            &mut body,
            &Envelope { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response },
        );
        body
    }
}
