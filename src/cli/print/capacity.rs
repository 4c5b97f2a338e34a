//! How full each group is, with bars on a terminal.

use std::io::{self, IsTerminal, Write};

use super::lists::table;
use crate::analysis::audit::capacity::{BASIC_RESOURCES, Capacity, Usage};

const BAR_WIDTH: usize = 8;
const GIBIBYTE: f64 = (1 << 30) as f64;

fn bar(ratio: f64) -> String {
    let filled = ((ratio * BAR_WIDTH as f64).round() as usize).min(BAR_WIDTH);
    format!("{}{} ", "█".repeat(filled), "░".repeat(BAR_WIDTH - filled))
}

/// `4.5/8 (56%)`.
fn cell(resource: &str, usage: Usage, has_a_bar: bool) -> String {
    let (per_unit, unit) = if resource == "memory" { (GIBIBYTE, "Gi") } else { (1.0, "") };
    let [requested, allocatable] = usage.amounts(resource).map(|amount| (amount / per_unit * 10.0).round() / 10.0);
    let bar = if has_a_bar { bar(usage.ratio()) } else { String::new() };
    format!("{bar}{requested}/{allocatable}{unit} ({:.0}%)", usage.ratio() * 100.0)
}

pub fn write<'a>(out: &mut dyn Write, groups: impl Iterator<Item = (&'a str, &'a Capacity)>) -> io::Result<()> {
    let has_bars = io::stdout().is_terminal();
    let row = |(name, Capacity(resources)): (&str, &Capacity)| {
        let [cpu, memory, pods] = BASIC_RESOURCES
            .map(|resource| cell(resource, resources.get(resource).copied().unwrap_or_default(), has_bars));
        let extended = resources.iter().filter(|(resource, _)| !BASIC_RESOURCES.contains(&resource.as_str()));
        let extended: Vec<_> =
            extended.map(|(name, usage)| format!("{name} {}", cell(name, *usage, has_bars))).collect();
        [name.to_owned(), cpu, memory, pods, if extended.is_empty() { "-".to_owned() } else { extended.join(", ") }]
    };
    table(out, ["REQUESTED", "CPU", "MEMORY", "PODS", "OTHER"], groups.map(row))?;
    writeln!(out)
}

#[cfg(test)]
mod tests {
    use super::{Usage, cell};

    #[test]
    fn a_bar_is_as_full_as_its_nodes_and_no_fuller() {
        let usage = |requested, allocatable| Usage { requested, allocatable };
        assert_eq!(cell("cpu", usage(4500, 8000), true), "█████░░░ 4.5/8 (56%)");
        assert_eq!(cell("memory", usage(3 << 30, 2 << 30), true), "████████ 3/2Gi (150%)");
        assert_eq!(cell("pods", usage(0, 0), false), "0/0 (0%)");
    }
}
