//! The values that the chart refuses, and an install that fails.

use std::process::Command;

use crate::support::command::{ROOT, Ran, run};
use crate::support::plane::{Plane, tool};
use crate::support::*;

fn render(values: Value) -> Ran {
    let values = json!({"image": {"repository": "berth"}}).with(values);
    let mut helm = Command::new(tool("helm"));
    helm.args(["template", "berth", "manifests/chart", "--kube-version=1.34.0", "-f", "-"]).current_dir(ROOT);
    run(&mut helm, values.to_string().as_bytes())
}

#[test]
fn the_image_has_no_default() {
    assert_has(render(json!({"image": null})).exits(1).err, "image.repository is required");
}

#[test]
fn the_readmes_install_takes_itself_back_if_berth_does_not_become_ready() {
    let plane = Plane::start("");
    plane.add(tenants());
    let readme = std::fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    let install = readme.lines().find_map(|line| line.strip_prefix("helm ").filter(|rest| rest.starts_with("install")));
    let service = format!("--set service.port={},service.clusterIP=127.1.0.10", plane.front.port);
    let failed = plane.run("helm", &format!("{} {service} --timeout 5s", install.unwrap()), "").exits(1);
    assert_has(failed.err, "has been uninstalled");
    let kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicybindings";
    assert_eq!(plane.run("kubectl", &format!("get {kinds} -o name"), "").exits(0).out, "");
    eventually("a tenant's pod is admitted", || (plane.admin().dry_run(&pod("shop")).status == 201).then_some(()));
}

#[test]
fn a_network_policy_that_allows_everyone_is_refused() {
    let with = |peers| json!({"networkPolicy": {"enabled": true, "webhookFrom": peers}});
    let control_plane = json!({"ipBlock": {"cidr": "192.0.2.0/28"}});
    for everyone in [
        json!([]),
        json!([{}]),
        json!([control_plane, {"ipBlock": {"cidr": "0.0.0.0/0"}}]),
        json!([{"ipBlock": {"cidr": "::/0"}}]),
        json!([{"namespaceSelector": {}}]),
        json!([{"namespaceSelector": {}, "podSelector": {"matchLabels": {}}}]),
    ] {
        assert_has(render(with(everyone)).exits(1).err, "would allow everyone");
    }
    let scraped_by_all =
        with(json!([control_plane])).with(json!({"networkPolicy": {"metricsFrom": [{"namespaceSelector": {}}]}}));
    assert_has(render(scraped_by_all).exits(1).err, "networkPolicy.metricsFrom has");
    let agents = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}});
    let rendered = render(with(json!([control_plane, agents]))).exits(0).out;
    assert_eq!(rendered.matches("    - ports: [{port:").count(), 1, "the admin port is open to nobody");
    let unscraped = with(json!([control_plane])).with(json!({"serviceMonitor": {"enabled": true}}));
    assert_has(render(unscraped).exits(1).err, "metricsFrom is empty");
}
