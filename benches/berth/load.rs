//! Throughput over HTTPS: berth with its default logging, the empty handler, and OPA.
//!
//! The targets take turns, round after round, so that a slow moment of the machine falls on all of them alike.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::client::Load;
use crate::fixtures::{Job, STANDARD, Shape};
use crate::support::api_server::{free_port, tool};
use crate::support::command::{BERTH, Folder, ROOT};
use crate::support::http::{self, Connection};
use crate::support::identity::Identity;
use crate::support::process::{Process, Server};
use crate::support::*;
use crate::{empty, median};

const ROUNDS: usize = 31;
const TURN: Duration = Duration::from_millis(250);

/// `partitioned` gives the policy its nodes already split by group, which no stock replicator does.
fn start_opa(identity: &Identity, tls: &Arc<rustls::ClientConfig>, partitioned: bool) -> (Process, u16, Folder) {
    let mut data = json!({"groups": {}});
    for at in 0..STANDARD.nodes {
        let (node, group) = (STANDARD.node(at), STANDARD.group_of(at).unwrap_or_default());
        data["groups"][STANDARD.namespace_for(at)] = json!(group);
        let slim = json!({"group": group, "labels": node["metadata"]["labels"], "taints": node["spec"]["taints"].as_array().cloned().unwrap_or_default()});
        data = if partitioned { data.push(&["by_group", &group], slim) } else { data.push(&["nodes"], slim) };
    }
    let (folder, port) = (Folder::new([]), free_port());
    let arguments = [
        "run --server --log-level=error --skip-version-check --optimize-store-for-read-speed".to_owned(),
        format!(
            "--addr=127.0.0.1:{port} --tls-cert-file={} --tls-private-key-file={}",
            folder.write("crt", &identity.cert),
            folder.write("key", &identity.key)
        ),
        format!("{ROOT}/benches/berth/berth.rego {}", folder.write("data.json", data.to_string())),
    ];
    let mut process = Process::start(&tool("opa"), arguments.join(" ").split(' '));
    eventually("OPA listens", || {
        process.assert_running();
        Connection::open(port, Some(tls)).ok()
    });
    (process, port, folder)
}

/// The servers that take turns, each with a load for every job.
struct Contest {
    identity: Identity,
    tls: Arc<rustls::ClientConfig>,
    standard: [Vec<Vec<u8>>; 3],
    targets: Vec<(String, Vec<Load>)>,
    running: Vec<Box<dyn Any>>,
}

fn reviews_for(shape: Shape) -> [Vec<Vec<u8>>; 3] {
    let world = shape.world();
    Job::ALL.map(|job| shape.reviews(job, &world))
}

impl Contest {
    /// The first target is berth on the standard cluster, and every other is held against it.
    fn new() -> Self {
        let [identity] = Identity::issue(["bench"]);
        let tls = http::tls(&identity.authority, None);
        let mut contest =
            Self { identity, tls, standard: reviews_for(STANDARD), targets: Vec::new(), running: Vec::new() };
        contest.add_berth("berth", BERTH, STANDARD);
        contest
    }

    fn loads(&self, port: u16, prefix: &str, reviews: &[Vec<Vec<u8>>; 3]) -> Vec<Load> {
        let load = |(job, bodies): (&Job, &Vec<_>)| {
            Load::new(port, &self.tls, &format!("{prefix}/{}", job.route()), bodies, job.marker())
        };
        Job::ALL.iter().zip(reviews).map(load).collect()
    }

    fn add_berth(&mut self, name: &str, binary: &str, shape: Shape) {
        let folder = Folder::new([shape.cluster()]);
        let [cert, key] = self.identity.flags(&folder);
        let server =
            Server::start(Path::new(binary), &["--cluster", &folder.path("cluster.json"), &cert, &key]).ready();
        let name = format!("{name}, {} nodes, {} groups", shape.nodes, shape.groups);
        self.targets.push((name, self.loads(server.port, "", &reviews_for(shape))));
        self.running.push(Box::new((server, folder)));
    }

    fn run(&self) {
        let mut rates = vec![[(); 3].map(|()| Vec::new()); self.targets.len()];
        for job in (0..ROUNDS).flat_map(|_| 0..3) {
            self.targets
                .iter()
                .zip(&mut rates)
                .for_each(|((_, loads), rates)| rates[job].push(loads[job].throughput(TURN)));
        }
        println!("| requests a second | mutate | admit | deny | the first against it |\n|---|--:|--:|--:|---|");
        for ((name, _), own) in self.targets.iter().zip(&rates) {
            let [mutate, admit, deny] = own.clone().map(median);
            let [a, b, c] = [0, 1, 2]
                .map(|job| median(rates[0][job].iter().zip(&own[job]).map(|(first, own)| first / own).collect()));
            println!("| {name} | {mutate:.0} | {admit:.0} | {deny:.0} | {a:.2}, {b:.2}, {c:.2} |");
        }
    }
}

/// Against the empty handler, and against the builds in `BERTH_BASELINE`, separated by colons.
pub fn ceiling() {
    let mut contest = Contest::new();
    let admitted = &contest.standard[1];
    println!("reviews of {} bytes on average\n", admitted.iter().map(Vec::len).sum::<usize>() / admitted.len());
    let (_empty, port) = empty::start(&contest.identity, &contest.tls);
    let loads = contest.standard.iter().map(|bodies| Load::new(port, &contest.tls, "/validate", bodies, empty::MARKER));
    contest.targets.push(("empty handler".to_owned(), loads.collect()));
    for binary in std::env::var("BERTH_BASELINE").unwrap_or_default().split_terminator(':') {
        contest.add_berth(binary, binary, STANDARD);
    }
    contest.run();
}

/// Against other sizes of cluster, and against OPA.
pub fn scale() {
    let mut contest = Contest::new();
    for shape in
        [Shape { nodes: 50, ..STANDARD }, Shape { nodes: 50_000, ..STANDARD }, Shape { groups: 1000, ..STANDARD }]
    {
        contest.add_berth("berth", BERTH, shape);
    }
    for (partitioned, name) in [(false, "OPA"), (true, "OPA, nodes split by group")] {
        let opa = start_opa(&contest.identity, &contest.tls, partitioned);
        contest.targets.push((name.to_owned(), contest.loads(opa.1, "/v0/data/berth", &contest.standard)));
        contest.running.push(Box::new(opa));
    }
    contest.run();
}
