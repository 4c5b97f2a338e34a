//! Running berth's commands on files in a scratch folder.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::process::Server;
use super::{assert_has, list};

pub const BERTH: &str = env!("CARGO_BIN_EXE_berth");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn run(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().expect("killed by a signal"), out: text(output.stdout), err: text(output.stderr) }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.out, self.err);
        self
    }

    /// Could not evaluate, for this reason.
    #[track_caller]
    pub fn fails(self, reason: &str) -> Self {
        assert_has(&self.err, reason);
        self.exits(2)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

pub struct Folder(pub TempDir);

impl Folder {
    /// With the objects in `cluster.json`.
    pub fn new(cluster: impl IntoIterator<Item = Value>) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("cluster.json", list(cluster).to_string());
        folder
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// No command can find a cluster that the test has not named.
    pub fn berth(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut command = Command::new(BERTH);
        run(
            command.args(arguments.split(' ')).current_dir(self.0.path()).env_clear().env("HOME", self.0.path()),
            input.as_ref(),
        )
    }

    /// Runs a command against `cluster.json`.
    pub fn run(&self, arguments: &str) -> Ran {
        self.berth(&format!("{arguments} --cluster cluster.json"), "")
    }

    /// The same, with the programs in a folder as its `PATH`.
    pub fn run_with(&self, programs: &Path, arguments: &str) -> Ran {
        let mut command = Command::new(BERTH);
        command.args(arguments.split(' ')).args(["--cluster", "cluster.json"]).current_dir(self.0.path());
        run(command.env_clear().env("HOME", self.0.path()).env("PATH", programs), b"")
    }

    /// Checks standard input against `cluster.json`.
    pub fn check(&self, format: &str, input: impl AsRef<[u8]>) -> Ran {
        self.berth(&format!("check -f - -o {format} --cluster cluster.json"), input)
    }

    pub fn serve(&self, arguments: &[&str]) -> Server {
        Server::start(Path::new(BERTH), &[&["--cluster", &self.path("cluster.json")], arguments].concat()).ready()
    }
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}
