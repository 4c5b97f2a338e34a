//! The guides' commands, run in their order on a real control plane.
//!
//! Each line of an `sh` block must exit 0, or as its comment `# exits N` says. A `yaml` block that starts with a
//! comment is a file of that name.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::command::{BERTH, ROOT, Ran, run};
use crate::support::plane::{Plane, tool};
use crate::support::process::Server;
use crate::support::*;

const SERVICE_ADDRESS: &str = "127.1.0.10";

struct Reader {
    server: Option<Server>,
    plane: Plane,
}

impl Reader {
    /// Four nodes in two zones, with a Deployment running in `shop`.
    fn new() -> Self {
        let plane = Plane::start();
        plane
            .add([("n1", "a"), ("n2", "a"), ("n3", "b"), ("n4", "b")].map(|(name, zone)| node(name).label(ZONE, zone)));
        plane.add([
            namespace("shop"),
            namespace("blog"),
            workload("Deployment", pod("shop")).spec(json!({"replicas": 2})),
        ]);
        let plane = plane.with_scheduler(json!({})).with_controllers();
        plane.front.listen_on(SERVICE_ADDRESS);
        symlink(Path::new(ROOT).join("manifests"), plane.folder.path("manifests")).unwrap();
        // What differs from a real cluster: the Service is on loopback, and with no kubelet Helm cannot wait for berth.
        let service = format!("--set service.port={},service.clusterIP={SERVICE_ADDRESS}", plane.front.port);
        let script = format!(
            "#!/bin/sh\n[ \"$1\" != install ] || set -- \"$@\" {service} --atomic=false\nexec {} \"$@\"\n",
            tool("helm").display()
        );
        std::fs::set_permissions(plane.folder.write("bin/helm", script), PermissionsExt::from_mode(0o755)).unwrap();
        Self { server: None, plane }
    }

    fn try_line(&self, line: &str) -> Ran {
        let (folder, programs) = (&self.plane.folder, [Path::new(BERTH).to_owned(), tool("kubectl")]);
        let [berth, tools] = programs.map(|program| program.parent().unwrap().display().to_string());
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(folder.0.path()).env_clear().env("HOME", folder.0.path());
        shell.env("PATH", format!("{}:{berth}:{tools}:/usr/bin:/bin", folder.path("bin")));
        run(shell.env("KUBECONFIG", self.plane.kubeconfig("admin")), b"y\ny\n")
    }

    /// A reader is slower than a test, so berth gets a moment to hear of the step before.
    fn run(&mut self, line: &str) -> String {
        let only_reads =
            ["check", "audit", "doctor", "whatif"].iter().any(|command| line.starts_with(&format!("berth {command}")));
        let expected = line.split_once("# exits ").map_or(0, |(_, code)| code.parse().unwrap());
        let deadline = Instant::now() + Duration::from_secs(if only_reads { 60 } else { 0 });
        let ran = eventually(line, || {
            Some(self.plane.as_if_with_kubelets(|| self.try_line(line)))
                .filter(|ran| ran.code == expected || Instant::now() > deadline)
        });
        assert_eq!(ran.code, expected, "{line}\n{}\n{}", ran.out, ran.err);
        if line.starts_with("helm install") {
            self.start_berth();
        }
        ran.out
    }

    fn start_berth(&mut self) {
        let server = self.plane.replica(&[]).ready();
        self.plane.front.route_to(&[server.port]);
        self.server = Some(server);
    }

    /// Follows a guide from one of its headings to another. An empty one is the start, or the end. Returns what was printed.
    fn follow(&mut self, guide: &str, from: &str, to: &str) -> String {
        let text = std::fs::read_to_string(format!("{ROOT}/docs/guides/{guide}.md")).unwrap();
        let text = &text[text.find(from).unwrap()..if to.is_empty() { text.len() } else { text.find(to).unwrap() }];
        let mut printed = Vec::new();
        for (language, body) in text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
            match (language, body.lines().next().and_then(|first| first.strip_prefix("# "))) {
                ("yaml", Some(name)) => drop(self.plane.folder.write(name, body)),
                ("sh", _) => printed.extend(body.lines().map(|line| self.run(line))),
                _ => {}
            }
        }
        assert!(!printed.is_empty(), "{guide} has no command under {from}");
        printed.concat()
    }

    #[track_caller]
    fn await_web_within(&self, nodes: &[&str]) {
        eventually(&format!("web runs within {nodes:?}"), || {
            let pods = self.plane.pods("shop", "web");
            (pods.len() == 2 && pods.iter().all(|pod| nodes.iter().any(|node| pod["spec"]["nodeName"] == *node)))
                .then_some(())
        });
    }

    fn taints(&self) -> usize {
        items(&self.plane.admin().get("/api/v1/nodes")["items"])
            .iter()
            .map(|node| items(&node["spec"]["taints"]).len())
            .sum()
    }
}

#[test]
fn berth_is_adopted_taken_through_an_emergency_and_backed_out_of() {
    let mut reader = Reader::new();
    reader.await_web_within(&["n1", "n2", "n3", "n4"]);
    reader.follow("adopt", "", "## In an emergency");
    reader.await_web_within(&["n1", "n2"]);
    let intruder = pod("blog").tolerates("dedicated=team-a");
    reader.plane.admin().dry_run(&intruder).refused(403, "may not use");

    reader.server = None;
    reader.plane.admin().dry_run(&pod("shop")).refused(500, "failed calling webhook");
    reader.follow("adopt", "## In an emergency", "When berth is back");
    eventually("a tenant's pod is admitted", || {
        (reader.plane.admin().dry_run(&pod("shop")).status == 201).then_some(())
    });
    assert_eq!(reader.taints(), 0);
    reader.start_berth();
    reader.follow("adopt", "When berth is back", "## Back out");
    assert_eq!(reader.taints(), 2);
    eventually("it enforces again", || (reader.plane.admin().dry_run(&intruder).status == 403).then_some(()));
    reader.follow("adopt", "## Back out", "");
    assert_eq!(reader.taints(), 0);
    eventually("nothing is in a pod's way", || (reader.plane.admin().dry_run(&intruder).status == 201).then_some(()));
}

#[test]
fn the_other_guides_work_on_an_installed_berth() {
    let mut reader = Reader::new();
    reader.run("helm install berth manifests/chart -n berth-system --create-namespace --set image.repository=berth");
    reader.plane.await_webhooks();
    reader.await_web_within(&["n1", "n2", "n3", "n4"]);
    assert_has(reader.follow("drain", "", ""), "the drain completes, with room for every pod");

    let folder = &reader.plane.folder;
    folder.write("deploy/web.yaml", workload("Deployment", pod("shop")).to_string());
    folder.write("deploy/old.yaml", workload("Deployment", pod("blog").selects("disk", "sdd")).to_string());
    folder.write("overlays/prod/web.yaml", workload("Deployment", pod("shop")).to_string());
    folder.write("overlays/prod/kustomization.yaml", "resources: [web.yaml]");
    reader.follow("ci", "", "");
    reader
        .plane
        .folder
        .write("deploy/new.yaml", workload("Deployment", pod("shop").named("new").selects("disk", "sdd")).to_string());
    let annotations =
        reader.run("berth check -f deploy/ --cluster prod.json --strict --baseline known.json -o github # exits 1");
    assert_has(annotations, "::error file=deploy/new.yaml");

    let pending = pod("blog").named("archive").near(pod_term("db", HOSTNAME));
    reader.plane.add([pending.clone()]);
    assert_eq!(reader.plane.scheduled(&pending), None);
    assert_has(reader.follow("pending", "", ""), "pod-affinity");

    reader.follow("tenants", "", "## Move");
    reader.await_web_within(&["n1", "n2"]);
    reader.follow("tenants", "## Move", "## Release");
    reader.await_web_within(&["n3"]);
    reader.follow("tenants", "## Release", "");
    assert_eq!(reader.run("kubectl get nodes,namespaces -l dedicated -o name"), "");
    assert_eq!(reader.taints(), 0);
}
