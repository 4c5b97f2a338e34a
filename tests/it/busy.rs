//! The commands, against a mock of an API server that has too much to do.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::command::{Folder, Ran};
use crate::support::*;

type Answer = (u16, Value);

/// Runs a command on a cluster with a node and a Rollout that suits none. `fault` may answer a request first.
fn run(arguments: &str, mut fault: impl FnMut(&str) -> Option<Answer> + Send + 'static) -> Ran {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let target = head[0].split(' ').nth(1).unwrap();
            let (status, body) = fault(target).unwrap_or_else(|| usual(target.split('?').next().unwrap()));
            let _ = write!(stream, "HTTP/1.1 {status} -\r\nRetry-After: 0\r\nConnection: close\r\n\r\n{body}");
        }
    });
    let config = json!({
        "current-context": "c", "clusters": [{"name": "c", "cluster": {"server": server}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
    });
    let folder = Folder::new([]);
    folder.berth(&format!("{arguments} --kubeconfig {}", folder.write("kubeconfig", config.to_string())), "")
}

fn usual(path: &str) -> Answer {
    let version = json!({"groupVersion": "argoproj.io/v1alpha1", "version": "v1alpha1"});
    let rollout = workload("Deployment", pod("default").selects("disk", "sdd"))
        .with(json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}));
    match path {
        "/apis" => (200, json!({"groups": [{"name": "argoproj.io", "versions": [version]}]})),
        "/api/v1/nodes" => (200, list([node("n1")])),
        "/apis/argoproj.io/v1alpha1/rollouts" => (200, list([rollout])),
        _ if path.ends_with('s') && path.contains("/v") => (200, list([])),
        _ => refusal(404),
    }
}

fn refusal(code: u16) -> Answer {
    (code, json!({"kind": "Status", "code": code, "message": "not now"}))
}

#[test]
fn a_429_is_waited_out_and_one_that_lasts_is_an_error() {
    let mut is_busy = false;
    let every_other = move |_: &str| {
        is_busy = !is_busy;
        is_busy.then(|| refusal(429))
    };
    assert_eq!(column(&run("audit -o json", every_other).exits(1).json()["findings"], &["kind"]), ["Rollout"]);
    for resource in ["/nodes", "/rollouts"] {
        run("audit", move |target| target.contains(resource).then(|| refusal(429))).fails("answered 429");
    }
}

#[test]
fn a_list_whose_token_has_expired_starts_again_and_keeps_nothing_of_its_first_pages() {
    let mut pages = 0;
    let expiring = move |target: &str| {
        pages += usize::from(target.contains("/nodes"));
        match pages {
            _ if !target.contains("/nodes") => None,
            1 => Some((200, list([node("gone")]).with(json!({"metadata": {"continue": "next"}})))),
            2 => Some(refusal(410)),
            _ => None,
        }
    };
    assert_eq!(run("audit -o json", expiring).exits(1).json()["shared"]["nodes"], json!(["n1"]));
}

#[test]
fn what_berth_is_refused_is_part_of_the_result() {
    let forbidden = |target: &str| {
        ["/rollouts", "/priorityclasses", "/resourcequotas"]
            .iter()
            .any(|each| target.contains(each))
            .then(|| refusal(403))
    };
    assert_eq!(run("audit -o json", forbidden).json()["notChecked"], json!(["priorities", "quotas", "workloads"]));
    assert_has(run("whatif n1 --cordon", forbidden).out, "could not read them: priorities, workloads\n");
}
