//! Volumes and devices against the real scheduler, and through the server's watches.

use std::collections::BTreeSet;

use super::differential::Referee;
use crate::support::claims::*;
use crate::support::plane::Plane;
use crate::support::*;

const NODES: usize = 6;
const CLAIMS: usize = 24;

/// Creates objects, each with its status.
pub fn add(plane: &Plane, objects: impl IntoIterator<Item = Value>) {
    for object in objects {
        plane.add([object.clone()]);
        if object["status"].is_object() && object["kind"] != "Node" {
            plane
                .admin()
                .patch(&format!("{}/status", url_of(&object)), &json!({"status": object["status"]}))
                .accepted();
        }
    }
}

fn pick<'a>(random: &mut fastrand::Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn storage(random: &mut fastrand::Rng) -> Vec<Value> {
    let place = |random: &mut fastrand::Rng| match random.u8(..3) {
        0 => format!("{HOSTNAME} In n{}", random.usize(..NODES)),
        1 => format!("zone In z{}", random.u8(..3)),
        _ => "zone Exists".to_owned(),
    };
    let size = |random: &mut fastrand::Rng| pick(random, &["1Gi", "5Gi", "20Gi"]);
    let mut all = vec![
        storage_class("standard", DISKS),
        only_in(storage_class("zonal", DISKS), "z1"),
        storage_class("local", "kubernetes.io/no-provisioner"),
        storage_class("pooled", "pool.example.com"),
        storage_class("eager", DISKS).with(json!({"volumeBindingMode": "Immediate"})),
        object("storage.k8s.io/v1", "CSIDriver", "pool.example.com").spec(json!({"storageCapacity": true})),
    ];
    for name in (0..NODES).map(|at| format!("n{at}")) {
        let room = json!({"storageClassName": "pooled", "capacity": size(random), "nodeTopology": {"matchLabels": {HOSTNAME: name}}});
        all.push(object("storage.k8s.io/v1", "CSIStorageCapacity", &name).within("blog").with(room));
        all.push(attaching(&name, random.usize(1..4)));
        all.push(volume(&format!("free-{name}"), "local", size(random), &place(random)));
    }
    for (at, name) in (0..CLAIMS).map(|at| (at, format!("data-{at}"))) {
        if at % 2 == 1 {
            let class = pick(random, &["standard", "zonal", "local", "local", "pooled", "pooled", "eager", "gone"]);
            all.push(volume_claim(&name, class, size(random)));
            continue;
        }
        let modes = json!({"accessModes": [pick(random, &["ReadWriteOnce", "ReadWriteOnce", "ReadWriteOncePod"])]});
        let [claim, volume] = bound_claim(&name, &place(random)).map(|each| each.spec(modes.clone()));
        all.extend([
            claim,
            if at % 3 == 0 { volume.label(ZONE_LABEL, pick(random, &["z0", "z1__z2"])) } else { volume },
        ]);
        if random.bool() {
            all.push(mounting(pod("blog").named(&name), &name).on(&format!("n{}", random.usize(..NODES))));
        }
    }
    all
}

fn devices(random: &mut fastrand::Rng) -> Vec<Value> {
    let mut all = vec![gpu_class()];
    for name in (1..NODES).map(|at| format!("n{at}")) {
        let models: Vec<_> = (0..random.usize(1..5)).map(|_| pick(random, &["large", "small"])).collect();
        all.push(gpus(&name, &models));
    }
    let selectors = [
        "true",
        "$.model == 'large'",
        "cel.bind(gpu, $, gpu.numa > 0 || gpu.model.matches('^s'))",
        "$.firmware.isGreaterThan(semver('1.9.0'))",
        "device.capacity['gpu.example.com'].memory.compareTo(quantity('32Gi')) >= 0",
    ];
    let wish = |random: &mut fastrand::Rng| wanting(random.usize(1..3), pick(random, &selectors));
    for (at, name) in (0..CLAIMS).map(|at| (at, format!("gpu-{at}"))) {
        let claim = device_claim(&name, wish(random));
        all.push(match at % 6 {
            0 if at < 12 => allocated(&name, &format!("n{}", 1 + at / 6)),
            1 => device_claim(&name, wish(random).with(json!({"count": null, "allocationMode": "All"}))),
            2 => claim.spec(json!({"devices": {"constraints": [{"matchAttribute": format!("{GPUS}/{}", pick(random, &["model", "numa"]))}]}})),
            3 => {
                let choices = ["a", "b"].map(|name| wish(random).with(json!({"name": name})));
                claim.spec(json!({"devices": {"requests": [{"name": "r", "firstAvailable": choices}]}}))
            }
            _ => claim,
        });
    }
    all
}

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

#[test]
fn the_nodes_of_pods_with_volumes_and_devices_are_the_schedulers() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut verdicts = BTreeSet::new();
    for seed in
        (setting("BERTH_DIFFERENTIAL_SEED", 0)..).take(usize::div_ceil(setting("BERTH_DIFFERENTIAL_PODS", 200), 200))
    {
        let (plane, random) = (Plane::start(), &mut fastrand::Rng::with_seed(seed as u64));
        plane.add(["shop", "blog", "search"].map(namespace));
        plane.add((0..NODES).map(|at| {
            node(&format!("n{at}")).label("zone", &format!("z{}", at % 3)).label(ZONE_LABEL, &format!("z{}", at % 3))
        }));
        add(&plane, storage(random).into_iter().chain(devices(random)));
        let probe = |at: usize| {
            let (first, step) = (random.usize(..CLAIMS), random.usize(1..CLAIMS));
            let numbers = [first, (first + step) % CLAIMS].into_iter().take(random.usize(1..3));
            numbers.fold(pod("blog"), |pod, number| match (at + number / 20) % 2 {
                0 => mounting(pod, &format!("data-{number}")),
                _ => claiming(pod, &format!("gpu-{number}")),
            })
        };
        let probes: Vec<_> = (0..200).map(probe).collect();
        let snapshot: Value = serde_json::from_str(&plane.berth("snapshot").exits(0).out).unwrap();
        let world = World::new(items(&snapshot["items"]).to_vec());
        for (pod, nodes) in probes.iter().zip(Referee::start(plane).ask(&probes)) {
            let checked = world.check(pod);
            assert_eq!(json!(checked.nodes()), json!(nodes), "seed {seed}: {pod}\n{}", checked.text());
            assert!(checked.allowed(), "seed {seed}: a false denial of {pod}");
            verdicts.insert(checked.verdict().to_owned());
        }
    }
    assert_eq!(Vec::from_iter(verdicts), ["fits", "never", "waits"]);
}

#[test]
fn the_server_follows_claims_and_is_not_behind_them_when_it_denies() {
    let plane = Plane::start();
    plane.add([namespace("blog"), node("n1").label("zone", "z1"), gpu_class()]);
    plane.install_with(&json!({"policy": {"deny": ["never", "claims"]}}));
    let _server = plane.serve(&[]);
    assert_has(plane.berth("doctor").exits(0).out, "ok   RBAC");
    add(&plane, bound_claim("data", "zone In z2"));
    eventually("the claim is known", || {
        Some(plane.dev().dry_run(&mounting(pod("blog"), "data"))).filter(|answer| answer.status != 201)
    })
    .refused(400, "claim data has volume pv-data");
    for model in (0..10).map(|at| format!("m{at}")) {
        plane.add([device_claim(&model, wanting(1, &format!("$.model == '{model}'")))]);
        let claimant = claiming(pod("blog"), &model);
        eventually("no device suits", || (plane.dev().dry_run(&claimant).status == 400).then_some(()));
        plane.add([gpus("n1", &[&model]).named(&model).spec(json!({"pool": {"name": model}}))]);
        plane.dev().dry_run(&claimant).accepted();
    }
}
