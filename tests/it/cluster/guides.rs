//! The guides' commands, run in their order on a real control plane.
//!
//! Each line of an `sh` block must exit 0, or as its comment `# exits N` says. A `yaml` block that starts with a
//! comment is a file of that name.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};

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
        let nodes =
            [("n1", "a"), ("n2", "a"), ("n3", "b"), ("n4", "b")].map(|(name, zone)| node(name).label(ZONE, zone));
        let web = workload("Deployment", pod("shop")).spec(json!({"replicas": 2}));
        Self::of(nodes.into_iter().chain([namespace("shop"), namespace("blog"), web]))
    }

    fn of(cluster: impl IntoIterator<Item = Value>) -> Self {
        let plane = Plane::start();
        plane.add(cluster);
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
    reader.follow("tenants", "", "## Keep");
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
        reader.run("berth check -f . --render --cluster prod.json --strict --baseline known.json -o github # exits 1");
    assert_has(annotations, "::error file=deploy/new.yaml");

    let pending = pod("blog").named("archive").near(pod_term("db", HOSTNAME));
    reader.plane.add([pending.clone()]);
    assert_eq!(reader.plane.scheduled(&pending), None);
    assert_has(reader.follow("pending", "", ""), "pod-affinity");

    reader.follow("tenants", "", "## Replace");
    reader.await_web_within(&["n1", "n2"]);
    reader.follow("tenants", "## Move", "## Release");
    reader.await_web_within(&["n3"]);
    reader.follow("tenants", "## Release", "");
    assert_eq!(reader.run("kubectl get nodes,namespaces -l dedicated -o name"), "");
    assert_eq!(reader.taints(), 0);
}

#[test]
fn a_running_cluster_goes_through_init_a_new_pool_and_the_uninstall_with_every_pod_in_its_place() {
    let of_pool = |name, pool| node(name).label("nodegroup", pool).taint("team=ml:NoSchedule");
    let deployment = |pod: Value| workload("Deployment", pod.spec(json!({"terminationGracePeriodSeconds": 0})));
    let on_its_pool = || pod("lab").tolerates("team=ml").requires(&["nodegroup NotIn general"]);
    let mut reader = Reader::of([
        node("s1").label("nodegroup", "general"),
        of_pool("old", "ml-v1"),
        namespace("lab"),
        namespace("blog"),
        namespace("ops"),
        deployment(on_its_pool()),
        deployment(pod("blog")),
        workload("DaemonSet", on_its_pool().named("cache")),
        workload("DaemonSet", pod("ops").named("logs").tolerates("")),
    ]);
    let await_all_on = |plane: &Plane, pool: &str| {
        plane.await_placed("lab", "web", &[pool]);
        plane.await_placed("lab", "cache", &[pool]);
        plane.await_placed("blog", "web", &["s1"]);
        plane.await_placed("ops", "logs", &[pool, "s1"]);
    };
    await_all_on(&reader.plane, "old");
    reader.follow("adopt", "", "## From");
    assert_has(std::fs::read_to_string(reader.plane.folder.path("values.yaml")).unwrap(), "  mode: enforce\n");
    reader.plane.admin().dry_run(&pod("blog").on("old")).refused(403, "may not use");
    // This gives the tenant's DaemonSet a pin, which the new pool then outdates.
    reader.run("kubectl -n lab rollout restart daemonset/cache");

    reader.follow("tenants", "## Replace", "Create the new pool");
    reader.plane.add([of_pool("new", "ml-v2")]);
    reader.follow("tenants", "Create the new pool", "Delete the old pool");
    reader.plane.admin().delete("/api/v1/nodes/old").accepted();
    // The pod garbage collector's part.
    reader.run("kubectl delete pods --all-namespaces --field-selector spec.nodeName=old");
    reader.follow("tenants", "Delete the old pool", "## Move");
    reader.plane.as_if_with_kubelets(|| await_all_on(&reader.plane, "new"));

    reader.run("helm uninstall berth -n berth-system");
    reader.server = None;
    reader.run("kubectl delete pods --all-namespaces --selector app");
    await_all_on(&reader.plane, "new");
}

#[test]
fn the_webhooks_that_an_upgrade_adds_have_their_ca_bundle_from_the_start() {
    let mut reader = Reader::of([node("n1")]);
    reader.run("helm install berth manifests/chart -n berth-system --create-namespace --set image.repository=berth");
    reader.plane.await_webhooks();
    let bundle = reader.server.take().unwrap().admin("/ca.crt").text();
    let group = "--set 'policy.groups.ml.namespaces.names={lab}'";
    reader.run(&format!("helm upgrade berth manifests/chart -n berth-system --reset-then-reuse-values {group}"));
    for kind in ["mutating", "validating"] {
        let path = format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/berth");
        let webhooks = reader.plane.admin().get(&path)["webhooks"].take();
        assert!(column(&webhooks, &["name"]).contains(&"named-pods.berth.dev".to_owned()));
        assert!(
            items(&webhooks).iter().all(|each| each["clientConfig"]["caBundle"] == BASE64_STANDARD.encode(&bundle))
        );
    }
}
