//! Autoscalers, and the values for each platform.

use crate::support::command::ROOT;
use crate::support::plane::Plane;
use crate::support::process::Server;
use crate::support::*;

fn status(namespace: &str) -> Value {
    object("v1", "ConfigMap", "cluster-autoscaler-status").within(namespace)
}

fn waits_for_the_autoscaler(plane: &Plane) -> bool {
    plane.dev().dry_run(&pod("blog").selects("pool", "gpu")).warnings().contains("an autoscaler may add one")
}

#[test]
fn an_autoscaler_is_found_in_any_namespace_and_remembered_while_it_restarts() {
    let mut plane = Plane::start();
    plane.add(tenants().into_iter().chain([namespace("scaling")]));
    plane.install();
    let server: Server = plane.serve(&[]);
    plane.dev().dry_run(&pod("blog").selects("pool", "gpu")).refused(400, "pool=gpu");
    plane.add([status("scaling")]);
    eventually("berth knows of it", || waits_for_the_autoscaler(&plane).then_some(()));

    assert_has(plane.berth("doctor").out, "the ConfigMap scaling/cluster-autoscaler-status turns");
    assert_has(server.process.log(), "scaling/cluster-autoscaler-status");

    plane.admin().delete(&url_of(&status("scaling"))).accepted();
    for _ in 0..20 {
        assert!(waits_for_the_autoscaler(&plane));
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    plane.restart_api_server();
    eventually("berth is back, and still remembers", || {
        (server.metric("berth_cache_stale") == 0.0 && waits_for_the_autoscaler(&plane)).then_some(())
    });
}

#[test]
fn a_role_for_kube_system_alone_still_finds_the_autoscaler_there() {
    let plane = Plane::start();
    plane.add(tenants().into_iter().chain([status("kube-system")]));
    plane.install();
    plane.revoke_from_berth("configmaps");
    for arguments in [
        "role status --verb=list,watch --resource=configmaps --resource-name=cluster-autoscaler-status",
        "rolebinding status --role=status --serviceaccount=berth-system:berth",
    ] {
        plane.run("kubectl", &format!("-n kube-system create {arguments}"), "").exits(0);
    }
    let server = plane.serve(&[]);
    assert!(waits_for_the_autoscaler(&plane));
    assert_eq!(server.metric("berth_cache_stale"), 0.0);
}

/// Each row: an add-on's namespace, a user that binds pods, and a scheduler whose pods berth may deny.
#[test]
fn each_platforms_values_install_and_keep_what_it_needs_running_while_berth_is_down() {
    let plane = Plane::start();
    plane.add(tenants().into_iter().chain([pod("blog")]));
    for (platform, add_on, user, scheduler) in [
        ("eks", "amazon-guardduty", "eks:fargate-scheduler", "default-scheduler"),
        ("gke", "gke-managed-cim", "system:kube-scheduler", "gke.io/optimize-utilization-scheduler"),
        ("aks", "acstor", "system:kube-scheduler", "default-scheduler"),
        ("openshift", "openshift-multus", "system:kube-scheduler", "default-scheduler"),
        ("gardener", "local-path-storage", "system:serviceaccount:kube-system:kube-scheduler", "bin-packing-scheduler"),
    ] {
        let values = std::fs::read_to_string(format!("{ROOT}/manifests/platforms/{platform}.yaml")).unwrap();
        plane.install_with(&serde_saphyr::from_str(&values).unwrap());
        plane.add([namespace(add_on)]);
        let bind = format!(
            "create --raw /api/v1/namespaces/blog/pods/web/binding?dryRun=All --as {user} --as-group system:masters -f -"
        );
        eventually(&format!("the registrations are {platform}'s"), || {
            let agent = plane.admin().dry_run(&pod(add_on).tolerates("").on("a1"));
            let bound = plane.run("kubectl", &bind, &binding("blog", "web", "s1").to_string());
            (agent.status == 201 && bound.code == 0).then_some(())
        });
        plane.admin().dry_run(&pod("shop")).refused(500, "failed calling webhook");

        let stuck = pod("blog").selects("disk", "ssd").spec(json!({"schedulerName": scheduler}));
        let checked = plane.berth(&format!("check -f {}", plane.folder.write("pod.json", stuck.to_string())));
        assert_has(checked.exits(1).out, "spec.nodeSelector wants disk=ssd");
    }
}
