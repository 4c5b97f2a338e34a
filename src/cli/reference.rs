//! Makes `docs/flags.md` of the command line's own definitions, and checks that it is current.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory};

use super::Cli;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/flags.md");
const INTRODUCTION: &str = "\
<!-- Generated from src/cli by `make manifests`. -->
# Flags

[Commands](commands.md) says what each command does. A `TIME` has a unit, as in `30s` or `1h30m`.

## Every command
";

fn name(arg: &Arg) -> String {
    let value = arg.get_value_names().and_then(<[_]>::first).filter(|_| arg.get_action().takes_values());
    let short = arg.get_short().map(|short| format!("-{short}"));
    let long = arg.get_long_and_visible_aliases().into_iter().flatten().map(|long| format!("--{long}"));
    let flags = short.into_iter().chain(long).collect::<Vec<_>>().join(", ");
    format!("`{}`", format!("{flags} {}", value.map_or("", |value| value.as_str())).trim())
}

fn meaning(arg: &Arg) -> String {
    let mut text = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if !arg.get_action().takes_values() {
        return text;
    }
    let values: Vec<_> = arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
    if !values.is_empty() {
        write!(text, " [values: {}]", values.join(", ")).unwrap();
    }
    if let Some(variable) = arg.get_env() {
        write!(text, " [env: {}]", variable.display()).unwrap();
    }
    if let Some(default) = arg.get_default_values().first() {
        write!(text, " [default: {}]", default.display()).unwrap();
    }
    text.trim().replace('|', "\\|")
}

/// A flag that an earlier command has too is only named.
fn write_flags(page: &mut String, command: &Command, described: &mut Vec<String>) {
    let (mut rows, mut as_above) = (String::new(), Vec::new());
    let is_own = |arg: &&Arg| command.has_subcommands() || !arg.is_global_set();
    for arg in command.get_arguments().filter(is_own).filter(|arg| !arg.is_hide_set() && arg.get_id() != "help") {
        let row = format!("| {} | {} |\n", name(arg), meaning(arg));
        match arg.get_long() {
            Some(long) if described.contains(&row) => as_above.push(format!("`--{long}`")),
            _ => rows += &row,
        }
        described.push(row);
    }
    if !rows.is_empty() {
        write!(page, "\n| argument | meaning |\n|---|---|\n{rows}").unwrap();
    }
    if !as_above.is_empty() {
        writeln!(page, "\nAs above: {}.", as_above.join(", ")).unwrap();
    }
}

fn page() -> String {
    let (mut berth, mut page, mut described) = (Cli::command(), INTRODUCTION.to_owned(), Vec::new());
    berth.build();
    write_flags(&mut page, &berth, &mut described);
    for command in berth.get_subcommands().filter(|command| command.get_name() != "help") {
        writeln!(page, "\n## `berth {}`\n\n{}.", command.get_name(), command.get_about().unwrap()).unwrap();
        write_flags(&mut page, command, &mut described);
    }
    page
}

#[test]
fn the_reference_of_flags_is_current() {
    if std::env::var_os("BERTH_WRITE_FLAGS").is_some() {
        std::fs::write(PAGE, page()).unwrap();
    }
    assert!(std::fs::read_to_string(PAGE).unwrap() == page(), "run `make manifests`");
}
