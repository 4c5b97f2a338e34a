//! Child processes that end with their owner, `berth serve` among them.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::http::{self, Connection, Response};

/// Waits for something that must happen. The limit only keeps a failing test from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn start(program: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.as_file().try_clone().unwrap());
        Self {
            child: command.spawn().unwrap_or_else(|error| panic!("cannot start {}: {error}", program.display())),
            log,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap()).into_owned()
    }

    pub fn terminate(&self) {
        assert!(Command::new("sh").args(["-c", &format!("kill -TERM {}", self.id())]).status().unwrap().success());
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process ends", || self.child.try_wait().unwrap())
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "{}", self.log());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let tail: Vec<_> = log.lines().rev().take(8).collect();
            tail.iter().rev().for_each(|line| eprintln!("[{}] {line}", self.id()));
        }
    }
}

pub struct Server {
    pub process: Process,
    pub port: u16,
    pub admin_port: u16,
}

impl Server {
    /// Returns once it listens, on ports of the system's choosing.
    pub fn start(binary: &Path, arguments: &[&str]) -> Self {
        Self::start_through(binary, &[], arguments)
    }

    /// The same through a program that becomes berth, given the arguments `before`.
    pub fn start_through(program: &Path, before: &[&str], arguments: &[&str]) -> Self {
        let serve = ["serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"];
        let mut process = Process::start(program, [before, &serve, arguments].concat());
        let line: Value = eventually("berth listens", || {
            process.assert_running();
            serde_json::from_str(process.log().lines().find(|line| line.contains("\"listening\""))?).ok()
        });
        let port = |field: &str| line[field].as_str().unwrap().rsplit_once(':').unwrap().1.parse().unwrap();
        Self { port: port("listen"), admin_port: port("admin_listen"), process }
    }

    pub fn ready(self) -> Self {
        eventually("berth is ready", || self.is_ready().then_some(()));
        self
    }

    pub fn is_ready(&self) -> bool {
        self.admin("/readyz").status == 200
    }

    pub fn admin(&self, path: &str) -> Response {
        Connection::open(self.admin_port, None).unwrap().request("GET", path, "", b"").unwrap()
    }

    /// The value of one series, or 0 if there is none.
    pub fn metric(&self, series: &str) -> f64 {
        let page = self.admin("/metrics").text();
        page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok()).unwrap_or(0.0)
    }

    /// For a server that made its own certificate.
    pub fn tls(&self) -> Arc<rustls::ClientConfig> {
        http::tls(&self.admin("/ca.crt").text(), None)
    }

    pub fn connect(&self) -> Connection {
        Connection::open(self.port, Some(&self.tls())).unwrap()
    }
}

impl Connection {
    pub fn post(&mut self, path: &str, body: &Value) -> std::io::Result<Response> {
        self.request("POST", path, "Content-Type: application/json\r\n", body.to_string().as_bytes())
    }
}

/// The series that counts the requests refused for one reason.
pub fn refused(reason: &str) -> String {
    format!(r#"berth_refused_requests_total{{reason="{reason}"}}"#)
}
