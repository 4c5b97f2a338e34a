//! A fix corrects the mistake that was made, and sends no pod to hardware that it did not ask for.

use crate::support::*;

const ARCH: &str = "kubernetes.io/arch";
const GPU: &str = "nvidia.com/gpu";

/// A plain node on EKS, one with GPUs, and a pool of such nodes.
fn world() -> World {
    let on_eks = |node: Value| node.with(json!({"status": {"nodeInfo": {"kubeletVersion": "v1.34.1-eks-0000000"}}}));
    let template =
        json!({"nodeClassRef": {"group": "karpenter.k8s.aws"}, "taints": [taint("nvidia.com/gpu:NoSchedule")]});
    let pool = object("karpenter.sh/v1", "NodePool", "gpu")
        .spec(json!({"limits": {"cpu": "100"}, "template": {"spec": template}}));
    World::new([on_eks(node("n1")), on_eks(node("g1").offers(GPU, "4").taint("nvidia.com/gpu:NoSchedule")), pool])
}

fn fixes(world: &World, pod: &Value) -> String {
    column(&world.check(pod).0["fixes"], &["description"]).join("\n")
}

#[test]
fn beside_a_pool_a_slip_is_corrected_and_no_toleration_is_offered() {
    let world = world();
    for (pod, words) in [
        (pod("default").needs("cpu", "500"), "500m"),
        (pod("default").needs("cpu", "125"), "125m"),
        (pod("default").needs("nvidia.com/gpus", "1"), "nvidia.com/gpus to nvidia.com/gpu"),
        (pod("default").selects("cloud.google.com/gke-nodepool", "big"), "cloud.google.com/gke-nodepool"),
    ] {
        let offered = fixes(&world, &pod);
        assert_has(&offered, words);
        assert!(!offered.contains("tolerat"), "{offered}");
        let fixed = patched(&pod, &world.check(&pod).0["fixes"][0]["objectPatch"]);
        assert_eq!(world.check(&fixed).verdict(), "fits", "{fixed}");
    }
}

#[test]
fn a_toleration_does_not_turn_a_slip_green() {
    let tolerant = pod("default").tolerates(GPU);
    world().check(&tolerant.clone().needs("cpu", "500")).never("oversized");
    world().check(&tolerant.clone().selects("cloud.google.com/gke-nodepool", "big")).never("node-selector");
    world().check(&tolerant.needs("cpu", "64")).warned("waits", "empty-pool");
}

#[test]
fn a_gpu_is_no_misspelt_cpu() {
    let offered = fixes(&world(), &pod("default").needs("gpu", "1"));
    assert!(!offered.contains("to cpu"), "{offered}");
}

#[test]
fn an_architecture_is_renamed_and_never_dropped() {
    let of_arm = pod("default").selects(ARCH, "aarch64");
    let mixed = World::new([node("n1").label(ARCH, "amd64"), node("n2").label(ARCH, "arm64")]);
    assert_eq!(
        patched(&of_arm, &mixed.check(&of_arm).0["fixes"][0]["objectPatch"]),
        pod("default").selects(ARCH, "arm64")
    );
    assert_eq!(fixes(&World::new([node("n1").label(ARCH, "amd64")]), &of_arm), "");
}

#[test]
fn a_label_that_every_node_has_asks_for_no_gpu() {
    let nodes = [node("n1"), node("g1").offers("cpu", "64").offers(GPU, "4").taint("nvidia.com/gpu:NoSchedule")];
    let world = World::new(nodes.map(|node| node.label(ARCH, "amd64").label(ZONE, "a")));
    let large = pod("default").needs("cpu", "32");
    for pod in [large.clone().selects(ARCH, "amd64"), large.clone().requires(&[&format!("{ZONE} In a")])] {
        assert_eq!(fixes(&world, &pod), "lower cpu in spec.containers[1] to 8, and 1 node fits");
    }
    assert_has(fixes(&world, &large.selects(HOSTNAME, "g1")), "add the toleration");
}

#[test]
fn a_forgotten_milli_is_blamed_on_the_request_and_mended_in_the_limit_too() {
    let world = World::new([node("cp").taint("control-plane:NoSchedule"), node("n1")]);
    let sized = |request: &str, limit: &str| {
        crate::creation::sized(json!({"requests": {"cpu": request}, "limits": {"cpu": limit}}))
    };
    let checked = world.check(&sized("500", "1000"));
    assert_eq!(column(&checked.0["findings"], &["field"]), ["spec.containers"]);
    assert_eq!(patched(&sized("500", "1000"), &checked.0["fixes"][0]["objectPatch"]), sized("500m", "1"));
}
