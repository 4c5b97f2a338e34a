//! `check --server`, as a user who may only create pods in one namespace.

use crate::support::plane::Plane;
use crate::support::*;

#[test]
fn a_namespace_user_hears_the_real_answers_at_their_lines_and_nothing_is_stored() {
    let plane = Plane::start_with("--enable-admission-plugins=ServiceAccount");
    plane.add(tenants());
    plane.add(["default", "shop"].map(|namespace| object("v1", "ServiceAccount", "default").within(namespace)));
    plane.install();
    plane.admin().delete("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/dev").accepted();
    plane.run("kubectl", "create role pods -n shop --verb create --resource pods", "").exits(0);
    plane.run("kubectl", "create rolebinding pods -n shop --role pods --user dev", "").exits(0);
    plane.run("kubectl", "label namespace shop pod-security.kubernetes.io/enforce=baseline", "").exits(0);
    let server = plane.serve(&[]);
    let privileged = pod("shop").named("privileged").spec(json!({"hostPID": true}));
    eventually("the role and the label are in force", || {
        plane.dev().dry_run(&privileged).text().contains("PodSecurity").then_some(())
    });
    eventually("the wider grant is gone", || {
        (plane.dev().dry_run(&pod("blog")).text().contains("cannot create")).then_some(())
    });
    plane.add([pod("shop").named("taken")]);

    let mut mounting = pod("shop").named("db");
    mounting["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
    let postgres = |name, selector| {
        object("postgresql.cnpg.io/v1", "Cluster", name)
            .within("shop")
            .spec(json!({"affinity": {"nodeSelector": selector}}))
    };
    let objects = [
        workload("Deployment", pod("shop")),
        workload("CronJob", pod("shop").named("typo").selects("example.com/disk", "sdd")),
        workload("Deployment", pod("shop").named("intruder").tolerates("dedicated=team-b")),
        workload("Deployment", privileged),
        workload("Job", pod("shop").named("invalid").spec(json!({"dnsPolicy": "Sometimes"}))),
        workload("StatefulSet", mounting).spec(json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}}]})),
        workload("DaemonSet", pod("shop").named("agent").selects("disk", "none")),
        workload("Deployment", pod("shop").named("account").spec(json!({"serviceAccountName": "new"}))),
        pod("shop").named("taken"),
        postgres("good", json!({HOSTNAME: "a1"})),
        postgres("bad", json!({"disk": "sdd"})),
        object("serving.knative.dev/v1", "Service", "unnamed")
            .within("shop")
            .spec(json!({"template": {"spec": {"containers": [{"image": "a"}], "nodeSelector": {"disk": "hdd"}}}})),
        pod("shop").named("urgent").spec(json!({"priorityClassName": "new"})),
    ];
    let text: String =
        objects.iter().map(|object| format!("---\n{}", serde_saphyr::to_string(object).unwrap())).collect();
    let check = |arguments: &str, input: &str| {
        plane.folder.berth(&format!("check -f - {arguments} --kubeconfig {}", plane.kubeconfig("dev")), input)
    };
    check("-o json", &text).fails("cannot list nodes").fails("berth check --server");

    let results = check("--server -o json", &text).exits(1).json()["results"].take();
    let said = |result: &Value| {
        let line =
            result["findings"][0]["line"].as_u64().map(|line| text.lines().nth(line as usize - 1).unwrap().trim());
        format!("{} {} {}", result["allowed"], result["codes"][0].as_str().unwrap_or("-"), line.unwrap_or("-"))
    };
    assert_eq!(
        items(&results).iter().map(said).collect::<Vec<_>>(),
        [
            "true - -",
            "false node-selector example.com/disk: sdd",
            "false foreign-toleration - key: dedicated",
            "false server-refused spec:",
            "false server-refused dnsPolicy: Sometimes",
            "true - -",
            "true server-warning nodeSelector:",
            "true server-warning serviceAccountName: new",
            "true - -",
            "true - -",
            "false node-selector disk: sdd",
            "false node-selector disk: hdd",
            "true server-warning priorityClassName: new",
        ],
        "{results:#}"
    );
    assert_has(results[1]["message"].as_str().unwrap(), "fix: remove example.com/disk from spec.nodeSelector");
    assert_has(results[3]["message"].as_str().unwrap(), "violates PodSecurity");
    assert_eq!(items(&plane.admin().get("/api/v1/pods")["items"]).len(), 1);

    check("--server", &pod("blog").to_string()).fails("cannot try its pod").fails("cannot create resource");
    drop(server);
    check("--server", &pod("shop").to_string()).fails("failed calling webhook");
    plane.run("kubectl", "delete mutatingwebhookconfiguration,validatingwebhookconfiguration berth", "").exits(0);
    eventually("the API server alone answers", || {
        let ran = check("--server", &pod("shop").to_string());
        ran.err.contains("berth's webhook gave no answer").then(|| ran.exits(2))
    });
}
