//! `make bench`. Each section prints a table for `docs/performance.md`, which says how to read them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bindings;
mod client;
mod decision;
mod empty;
mod files;
mod fixtures;
mod growth;
mod live;
mod load;
#[allow(dead_code, unused_imports)]
#[path = "../../tests/it/support/mod.rs"]
mod support;
mod worst;

const SECTIONS: [(&str, fn()); 10] = [
    ("decision", decision::run),
    ("load", load::ceiling),
    ("scale", load::scale),
    ("worst", worst::run),
    ("check", files::check),
    ("dump", files::dump),
    ("growth", growth::run),
    ("live", live::nodes),
    ("pods", live::pods),
    ("bindings", bindings::run),
];

fn median(mut values: Vec<f64>) -> f64 {
    percentile(&mut values, 50)
}

fn percentile(values: &mut [f64], rank: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) * rank / 100]
}

/// The most that a process has had resident so far, in MiB.
fn peak_memory(id: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok())?;
    Some(kib / 1024.0)
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if arguments.first().is_some_and(|first| first == empty::COMMAND) {
        return empty::serve(&arguments[1..]);
    }
    // `cargo test --all-targets` runs this too, without `--bench`.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let named: Vec<_> = arguments.iter().filter(|argument| !argument.starts_with('-')).collect();
    assert!(
        named.iter().all(|name| SECTIONS.iter().any(|(known, _)| known == name)),
        "the sections are {:?}",
        SECTIONS.map(|section| section.0)
    );
    for (name, run) in
        SECTIONS.into_iter().filter(|(name, _)| named.is_empty() || named.iter().any(|named| named == name))
    {
        println!("\n## {name}\n");
        run();
    }
}
