//! Decisions made in process, on a cluster that a test describes.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth::Offline;
use serde_json::{Value, json};

use super::{assert_has, list, namespace, patched, review, strings};

pub struct World(pub Offline);

/// One of `check`'s results.
#[derive(Debug)]
pub struct Checked(pub Value);

/// A review's way through both webhooks.
#[derive(Debug)]
pub struct Admission {
    pub patch: Value,
    /// With the patch applied.
    pub object: Value,
    pub response: Value,
    pub warnings: String,
}

impl World {
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        Self::with_policy("{}", objects)
    }

    /// There always is a shared namespace `default`.
    pub fn with_policy(policy: &str, objects: impl IntoIterator<Item = Value>) -> Self {
        let cluster = list([namespace("default")].into_iter().chain(objects));
        Self(Offline::new(&cluster.to_string(), Some(policy)).unwrap())
    }

    pub fn check(&self, object: &Value) -> Checked {
        Checked(self.0.check(&object.to_string()).unwrap()["results"][0].take())
    }

    pub fn validate(&self, review: &Value) -> Admission {
        let response = response(&self.0.validate(review.to_string().as_bytes()).unwrap());
        assert!(response.get("patch").is_none() && response.get("patchType").is_none(), "a validator may not patch");
        let warnings = strings(&response["warnings"]).join("\n");
        Admission { patch: json!([]), object: review["request"]["object"].clone(), response, warnings }
    }

    pub fn send(&self, review: &Value) -> Admission {
        let mutated = response(&self.0.mutate(review.to_string().as_bytes()).unwrap());
        let patch = patch_of(&mutated);
        let mut review = review.clone();
        review["request"]["object"] = patched(&review["request"]["object"], &patch);
        let validated = self.validate(&review);
        let warnings =
            strings(&mutated["warnings"]).into_iter().chain(validated.warnings.lines()).collect::<Vec<_>>().join("\n");
        Admission { patch, warnings, ..validated }
    }

    pub fn create(&self, object: &Value) -> Admission {
        self.send(&review(object))
    }
}

pub fn response(body: &[u8]) -> Value {
    serde_json::from_slice::<Value>(body).unwrap()["response"].take()
}

pub fn patch_of(response: &Value) -> Value {
    assert_eq!(response.get("patch").is_some(), response["patchType"] == "JSONPatch");
    response["patch"]
        .as_str()
        .map_or(json!([]), |patch| serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap())
}

impl Checked {
    pub fn verdict(&self) -> &str {
        self.0["verdict"].as_str().unwrap()
    }

    pub fn allowed(&self) -> bool {
        self.0["allowed"].as_bool().unwrap()
    }

    pub fn nodes(&self) -> Vec<&str> {
        strings(&self.0["nodes"])
    }

    pub fn codes(&self) -> Vec<&str> {
        strings(&self.0["codes"])
    }

    /// The messages of all findings.
    pub fn text(&self) -> String {
        let findings = self.0["findings"].as_array().unwrap();
        findings.iter().map(|finding| finding["message"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    pub fn fits(&self, nodes: &[&str]) {
        assert_eq!((self.allowed(), self.verdict(), self.nodes()), (true, "fits", nodes.to_vec()), "{}", self.text());
    }

    /// Admitted, with a warning for this cause.
    #[track_caller]
    pub fn warned(&self, verdict: &str, code: &str) -> &Self {
        assert_eq!(
            (self.allowed(), self.verdict(), self.codes().first()),
            (true, verdict, Some(&code)),
            "{}",
            self.text()
        );
        assert!(!strings(&self.0["warnings"]).is_empty());
        self
    }

    #[track_caller]
    pub fn never(&self, code: &str) -> &Self {
        assert_eq!(
            (self.allowed(), self.verdict(), self.codes().first()),
            (false, "never", Some(&code)),
            "{}",
            self.text()
        );
        self
    }

    #[track_caller]
    pub fn says(&self, part: &str) -> &Self {
        assert_has(self.text(), part);
        self
    }
}

impl Admission {
    pub fn allowed(&self) -> bool {
        self.response["allowed"].as_bool().unwrap()
    }

    pub fn message(&self) -> &str {
        self.response["status"]["message"].as_str().unwrap_or_default()
    }

    #[track_caller]
    pub fn admitted(&self) -> &Self {
        assert!(self.allowed(), "{}", self.message());
        self
    }

    #[track_caller]
    pub fn untouched(&self) {
        assert_eq!((&self.admitted().patch, self.warnings.as_str()), (&json!([]), ""));
    }

    #[track_caller]
    pub fn denied(&self, status: u16, code: &str) -> &Self {
        let found = (self.allowed(), &self.response["status"]["code"], &self.response["auditAnnotations"]["code"]);
        assert_eq!(found, (false, &json!(status), &json!(code)), "{}", self.message());
        self
    }
}
