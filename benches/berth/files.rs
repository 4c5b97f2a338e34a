//! The commands on large files.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::fixtures::{STANDARD, Shape, node_name};
use crate::support::api_server::tool;
use crate::support::command::{BERTH, Folder};
use crate::support::random::Random;
use crate::support::*;
use crate::{median, peak_memory};

/// Seconds and peak MiB. The output goes to the file `out`.
pub fn measure(folder: &Folder, arguments: &str) -> (f64, f64) {
    let started = Instant::now();
    let mut command = Command::new(BERTH);
    let mut child = command
        .args(arguments.split(' '))
        .env("PATH", tool("kubectl").parent().unwrap())
        .current_dir(folder.0.path())
        .stdout(std::fs::File::create(folder.path("out")).unwrap())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut memory = 0.0;
    while child.try_wait().unwrap().is_none() {
        memory = peak_memory(child.id()).unwrap_or(memory);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().code() < Some(2), "{arguments}");
    (started.elapsed().as_secs_f64(), memory)
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

/// `count` running pods in ReplicaSets of 30. `fill` gets each set's prepared template, for [`filled`].
pub fn each_pod<T>(shape: Shape, count: usize, prepare: impl Fn(Value) -> T, mut fill: impl FnMut(&T, String, String)) {
    let mut random = Random::new(5);
    for set in 0..count / 30 {
        let at = set % shape.nodes;
        let template = shape.pod_for(at, &mut random);
        let name = template["metadata"]["name"].as_str().unwrap().to_owned();
        let template = prepare(template.named("POD-NAME").on("NODE-NAME"));
        (0..30).for_each(|replica| {
            fill(&template, format!("{name}-66b5d5f687-{replica:05}"), node_name((at + replica * 125) % shape.nodes))
        });
    }
}

pub fn filled(template: &str, name: &str, node: &str) -> String {
    template.replace("POD-NAME", name).replace("NODE-NAME", node)
}

pub fn check() {
    println!("| workloads | nodes | pods | text, s | `-o json`, s |\n|--:|--:|--:|--:|--:|");
    for (workloads, nodes, pods) in
        [(1000, 5000, 0), (2000, 5000, 0), (4000, 5000, 0), (1000, 10_000, 0), (1000, 20_000, 0), (1000, 5000, 150_000)]
    {
        let (shape, mut random) = (Shape { nodes, ..STANDARD }, Random::new(9));
        let folder = Folder::new([shape.cluster()]);
        let mut running = String::new();
        each_pod(shape, pods, |pod| pod.to_string(), |template, name, node| running += &filled(template, &name, &node));
        folder.write("pods.json", running + &list([]).to_string());
        folder.write("snapshot.json", folder.run("snapshot --cluster pods.json").exits(0).out);
        let manifest = |at| {
            let pod = shape.pod_for(at, &mut random);
            format!(
                "---\n{}",
                yaml(
                    &workload("Deployment", if at % 10 == 0 { pod.selects("disk", "sdd") } else { pod })
                        .spec(json!({"replicas": 3}))
                )
            )
        };
        folder.write("in.yaml", (0..workloads).map(manifest).collect::<String>());
        let time = |format| {
            median(
                (0..3)
                    .map(|_| measure(&folder, &format!("check -f in.yaml --cluster snapshot.json -o {format}")).0)
                    .collect(),
            )
        };
        println!("| {workloads} | {nodes} | {pods} | {:.2} | {:.2} |", time("text"), time("json"));
    }
}

pub fn dump() {
    let folder = Folder::new([]);
    let mut file = std::io::BufWriter::new(std::fs::File::create(folder.path("dump.yaml")).unwrap());
    let item = |value: Value| format!("- {}\n", yaml(&value).trim_end().replace('\n', "\n  "));
    let mut write = |text: String| file.write_all(text.as_bytes()).unwrap();
    write("apiVersion: v1\nitems:\n".to_owned());
    STANDARD.namespaces().chain((0..STANDARD.nodes).map(|at| STANDARD.full_node(at))).map(item).for_each(&mut write);
    each_pod(STANDARD, 150_000, item, |template, name, node| write(filled(template, &name, &node)));
    write("kind: List\n".to_owned());
    file.flush().unwrap();
    let size = std::fs::metadata(folder.path("dump.yaml")).unwrap().len() >> 20;
    let (seconds, memory) = measure(&folder, "audit --cluster dump.yaml");
    println!("`audit` of a {size} MiB YAML dump of 5,000 nodes and 150,000 pods: {seconds:.1} s, {memory:.0} MiB");

    let (text, started) = (std::fs::read_to_string(folder.path("dump.yaml")).unwrap(), Instant::now());
    assert!(granit_parser::Parser::new_from_str(&text).all(|event| event.is_ok()));
    let bare = started.elapsed().as_secs_f64();
    println!("the parser's bare pass over it, in memory: {bare:.1} s, so {:.1} times", seconds / bare);
}
