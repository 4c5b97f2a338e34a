//! What one tenant could do to the others through berth, or learn of them.

use crate::support::http::Connection;
use crate::support::plane::Plane;
use crate::support::*;

#[test]
fn posing_as_an_autoscaler_takes_the_right_to_update_nodes() {
    let plane = Plane::start();
    plane.add(tenants());
    plane.install();
    plane.grant("maps", json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}));
    let (dev, status) = (plane.dev(), object("v1", "ConfigMap", "cluster-autoscaler-status").within("blog"));
    eventually("other names are free", || (dev.create(&status.clone().named("other")).status == 201).then_some(()));
    eventually("the policy is in force", || (dev.dry_run(&status).status == 403).then_some(()));
    dev.create(&status).refused(403, r#"needs the verb "update" on nodes"#);
    plane.grant("nodes", json!({"apiGroups": [""], "resources": ["nodes"], "verbs": ["update"]}));
    eventually("an autoscaler may", || (dev.create(&status).status == 201).then_some(()));
}

#[test]
fn berths_reads_do_not_queue_behind_the_tenants_requests() {
    let plane = Plane::start_with("--enable-priority-and-fairness=true");
    plane.install();
    plane.add([object("v1", "ServiceAccount", "tenant").within("default")]);
    let level_of = |namespace, account| {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let issued = plane.admin().send("POST", &path, Some(&json!({}))).accepted();
        let answer = plane.user(issued["status"]["token"].as_str().unwrap()).send("GET", "/api/v1/nodes", None);
        let levels = plane.admin().get("/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations");
        let is_its_own =
            |level: &&Value| level["metadata"]["uid"].as_str() == answer.header("x-kubernetes-pf-prioritylevel-uid");
        items(&levels["items"]).iter().find(is_its_own).map(|level| level["metadata"]["name"].clone())
    };
    eventually("berth has its level", || level_of("berth-system", "berth").filter(|level| level == "workload-high"));
    assert_eq!(level_of("default", "tenant").unwrap(), "workload-low");
}

#[test]
fn a_tenants_pod_that_calls_the_webhook_is_refused_and_any_other_caller_is_answered() {
    let plane = Plane::start();
    plane.add(tenants());
    let run_at = |pod: Value, last: u8| {
        let pod = pod.named(&format!("at-{last}")).on("s1");
        let status = json!({"phase": "Running", "podIPs": [{"ip": format!("127.0.0.{last}")}]});
        plane.add([pod.clone()]);
        plane.admin().patch(&format!("{}/status", url_of(&pod)), &json!({"status": status})).accepted();
        pod
    };
    let caller = run_at(pod("blog"), 2);
    run_at(pod("kube-system"), 3);
    run_at(pod("blog").spec(json!({"hostNetwork": true})), 4);
    for namespace in ["blog", "kube-system"] {
        run_at(pod(namespace), 5);
    }
    run_at(pod("blog"), 6);
    let stopping = run_at(pod("blog"), 8);
    plane.install();
    let server = plane.serve(&[]);
    let authority = crate::support::http::tls(&server.admin("/ca.crt").text(), None);
    let ask_from = |last| {
        let mut connection = Connection::open_from([127, 0, 0, last], server.port, &authority).unwrap();
        connection.post("/validate", &review(&pod("shop"))).unwrap()
    };
    let refused = ask_from(2);
    assert_eq!(
        (refused.status, refused.text().as_str()),
        (403, "berth answers the API server, and not the cluster's pods\n")
    );
    assert_eq!([3, 4, 5, 7].map(|last| ask_from(last).status), [200; 4]);
    assert_eq!(server.metric(&process::refused("caller")), 1.0);

    plane.admin().send("DELETE", &format!("{}?gracePeriodSeconds=3600", url_of(&stopping)), None).accepted();
    assert_eq!(ask_from(8).status, 403);

    plane.admin().patch(&format!("{}/status", url_of(&caller)), &json!({"status": {"phase": "Succeeded"}})).accepted();
    eventually("its address is free", || (ask_from(2).status == 200).then_some(()));

    plane.revoke_from_berth("pods");
    let may_read = "auth can-i get pods --as system:serviceaccount:berth-system:berth";
    eventually("the live read fails", || (plane.run("kubectl", may_read, "").code == 1).then_some(()));
    assert_eq!(ask_from(6).status, 200);
}
