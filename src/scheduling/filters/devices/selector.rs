//! A device selector in CEL.
//!
//! Any tenant can write one, and the interpreter cannot be stopped. So its cost is bounded from its syntax and paid
//! before it runs, and it may call only functions that cannot make a value much larger than their arguments.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, ListExpr, LiteralValue};
use cel::parser::PrattParser;
use cel::{ExecutionError, IdedExpr, Value};

use super::functions::{self, LIBRARY};
use super::pattern::Pattern;
use crate::model::{Attribute, AttributeValue, Device, Quantity, Text, qualified};
use crate::scheduling::{Budget, Budgeted};

/// Kubernetes takes no longer expression.
const LONGEST: usize = 10 * 1024;
const MOST_NODES: usize = 400;
/// The parser and the interpreter recurse, and a thread has 2 MiB of stack.
const DEEPEST: u16 = 24;
const MOST_BRACKETS: usize = 48;
const MOST_COST: usize = 5_000;
const STEPS_PER_COST: usize = 10;
/// A device has no more attributes and capacities than this.
const MOST_ITEMS: usize = 32;

const FUNCTIONS: &[&str] = &[
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "lowerAscii",
    "upperAscii",
    "trim",
    "indexOf",
    "lastIndexOf",
    "int",
    "string",
    "quantity",
    "semver",
    "compareTo",
    "isGreaterThan",
    "isLessThan",
    "major",
    "minor",
    "patch",
    "hasValue",
    "value",
    "or",
    "orValue",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Evaluation {
    Is(bool),
    /// It reads an attribute that the device lacks, which is an error in the scheduler too.
    Lacks(Text),
    Unknown,
}

/// What an expression can see of a device.
type View<'a> = (&'a Text, Vec<(&'a Text, &'a Attribute)>, Vec<(&'a Text, Quantity)>);

pub struct Selector<'a> {
    program: IdedExpr,
    cost: usize,
    reads: Inputs,
    /// Those of `reads`, compiled.
    patterns: Vec<Value>,
    /// Most devices differ only in what the expression does not read.
    outcomes: foldhash::HashMap<View<'a>, Evaluation>,
}

#[derive(Default)]
struct Inputs {
    /// Every field and string that is written in it.
    names: BTreeSet<String>,
    /// It may also read what it does not name.
    anything: bool,
    /// And not only which keys there are.
    any_value: bool,
    /// For each name, how often it is written, less the times that it is only looked for or compared with strings.
    other_uses: HashMap<String, isize>,
    /// The arguments of `matches`. A variable stands for each.
    patterns: Vec<String>,
    depth: u16,
}

/// No selector can write such a name.
fn pattern_variable(at: usize) -> String {
    format!("#pattern{at}")
}

fn is_literal(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::List(list) => list.elements.iter().all(is_literal),
        Expr::Call(call) if matches!(call.func_name.as_str(), "quantity" | "semver") => {
            call.args.iter().all(is_literal)
        }
        other => matches!(other, Expr::Literal(_)),
    }
}

/// `cel.bind(name, value, body)` is a loop over nothing, whose result is `body`.
fn expand_bind(call: &mut CallExpr) -> Option<Expr> {
    let is_bind =
        call.func_name == "bind" && matches!(&call.target.as_deref()?.expr, Expr::Ident(name) if name == "cel");
    let [IdedExpr { expr: Expr::Ident(name), .. }, value, body] = call.args.as_mut_slice() else { return None };
    let node = |expr| IdedExpr { id: 0, expr };
    is_bind.then(|| {
        Expr::Comprehension(Box::new(ComprehensionExpr {
            iter_range: node(Expr::List(ListExpr::new(Vec::new()))),
            iter_var: "#unused".to_owned(),
            iter_var2: None,
            accu_var: name.clone(),
            accu_init: std::mem::take(value),
            loop_cond: node(Expr::Literal(LiteralValue::Null)),
            loop_step: node(Expr::Literal(LiteralValue::Null)),
            result: std::mem::take(body),
        }))
    })
}

fn is_text(node: &IdedExpr) -> bool {
    matches!(node.expr, Expr::Literal(LiteralValue::String(_)))
}

/// The `name` of `a.name == 'x'`, `a.name != 'x'` or `a.name in ['x']`.
fn compared_with_text(call: &CallExpr) -> Option<&str> {
    let [IdedExpr { expr: Expr::Select(select), .. }, other] = call.args.as_slice() else { return None };
    let is_with_text = match (call.func_name.as_str(), &other.expr) {
        ("_==_" | "_!=_", _) => is_text(other),
        ("@in", Expr::List(list)) => list.elements.iter().all(is_text),
        _ => false,
    };
    (is_with_text && !select.test).then_some(&select.field)
}

impl Inputs {
    fn note(&mut self, name: &str) {
        self.names.insert(name.to_owned());
        *self.other_uses.entry(name.to_owned()).or_default() += 1;
    }

    fn excuse(&mut self, name: &str) {
        *self.other_uses.entry(name.to_owned()).or_default() -= 1;
    }

    /// Takes note of what a node reads, and returns the most that it can cost. `None` for one that berth does not run.
    fn visit(&mut self, node: &mut IdedExpr) -> Option<usize> {
        if let Expr::Call(call) = &mut node.expr
            && let Some(expanded) = expand_bind(call)
        {
            node.expr = expanded;
        }
        if self.depth == DEEPEST {
            return None;
        }
        self.depth += 1;
        let cost = match &mut node.expr {
            Expr::Literal(LiteralValue::String(text)) => {
                self.note(text.inner());
                1 + text.inner().len() / 16
            }
            Expr::Literal(LiteralValue::Bytes(_)) => return None,
            Expr::Literal(_) | Expr::Ident(_) => 1,
            Expr::Select(select) => {
                self.note(&select.field);
                if select.test {
                    self.excuse(&select.field);
                }
                1 + self.visit(&mut select.operand)?
            }
            Expr::List(list) => 1 + self.visit_all(list.elements.iter_mut())?,
            Expr::Call(call) => self.visit_call(call)?,
            Expr::Comprehension(each) => self.visit_loop(each)?,
            _ => return None,
        };
        self.depth -= 1;
        (cost <= MOST_COST).then_some(cost)
    }

    fn visit_all<'n>(&mut self, nodes: impl Iterator<Item = &'n mut IdedExpr>) -> Option<usize> {
        nodes.map(|node| self.visit(node)).sum()
    }

    fn visit_call(&mut self, call: &mut CallExpr) -> Option<usize> {
        let own = match call.func_name.as_str() {
            "matches" => self.take_pattern(call.args.last_mut()?)?,
            name if FUNCTIONS.contains(&name) || name.starts_with(['_', '!', '-', '@']) => 1,
            _ => return None,
        };
        let takes_whole_values = matches!(call.func_name.as_str(), "_[_]" | "_[?_]" | "@in" | "_==_" | "_!=_");
        self.any_value |= takes_whole_values && !call.args.iter().any(is_literal);
        self.anything |= self.any_value || call.func_name == "size";
        if let Some(name) = compared_with_text(call) {
            self.excuse(name);
        }
        Some(own + self.visit_all(call.target.as_deref_mut().into_iter().chain(&mut call.args))?)
    }

    /// Puts a variable in the place of a literal pattern, and returns what one match costs.
    fn take_pattern(&mut self, argument: &mut IdedExpr) -> Option<usize> {
        let Expr::Literal(LiteralValue::String(pattern)) = &argument.expr else { return None };
        let pattern = pattern.inner().to_owned();
        let cost = Pattern::cost(&pattern);
        argument.expr = Expr::Ident(pattern_variable(self.patterns.len()));
        self.patterns.push(pattern);
        Some(cost)
    }

    /// A variable can stand for its whole value wherever it is written, so the costs multiply.
    fn visit_loop(&mut self, each: &mut ComprehensionExpr) -> Option<usize> {
        let range = self.visit(&mut each.iter_range)?;
        let is_listed = matches!(each.iter_range.expr, Expr::List(_));
        self.anything |= !is_listed;
        self.any_value |= each.iter_var2.is_some();
        let step = self.visit_all([&mut each.loop_cond, &mut each.loop_step].into_iter())?;
        let bound = self.visit(&mut each.accu_init)? * self.visit(&mut each.result)?;
        Some(bound + step * range * if is_listed { 1 } else { MOST_ITEMS })
    }

    fn has(&self, driver: &str, key: &str) -> bool {
        let (domain, name) = qualified(driver, key);
        self.anything || self.names.contains(name) || (self.names.contains(domain) && domain != driver)
    }
}

fn value_of(attribute: &Attribute) -> Value {
    let mut values = attribute.values().map(|value| match value {
        AttributeValue::Int(number) => Value::Int(number),
        AttributeValue::Bool(truth) => Value::Bool(truth),
        AttributeValue::String(text) => Value::from(text.as_str()),
        AttributeValue::Version(text) => functions::version(text).unwrap_or(Value::Null),
    });
    if attribute.is_a_list() { Value::List(Arc::new(values.collect())) } else { values.next().unwrap_or(Value::Null) }
}

impl<'a> Selector<'a> {
    /// `None` for an expression that berth cannot evaluate.
    pub fn compile(expression: &str, budget: &Budget) -> Budgeted<Option<Self>> {
        if expression.len() > LONGEST || expression.matches(['(', '[', '{', '?']).count() > MOST_BRACKETS {
            return Ok(None);
        }
        budget.spend(100 + 4 * expression.len())?;
        let parser = PrattParser::new()
            .enable_optional_syntax(true)
            .max_recursion_depth(DEEPEST)
            .max_expression_node_count(MOST_NODES);
        let (Ok(mut program), mut reads) = (parser.parse(expression), Inputs::default()) else { return Ok(None) };
        let Some(cost) = reads.visit(&mut program) else { return Ok(None) };
        // The one field of a device that berth does not supply.
        if reads.names.contains("allowMultipleAllocations") {
            return Ok(None);
        }
        budget.spend(Pattern::STEPS_TO_COMPILE * reads.patterns.len())?;
        let compile = |text: &String| Some(Value::Opaque(Arc::new(Pattern::compile(text)?)));
        let patterns: Option<_> = reads.patterns.iter().map(compile).collect();
        Ok(patterns.map(|patterns| Self { program, cost, reads, patterns, outcomes: foldhash::HashMap::default() }))
    }

    /// Whether more could matter of an attribute's value than which of [`Self::words`] it is.
    pub fn may_look_into(&self, name: &str) -> bool {
        self.reads.any_value || self.reads.other_uses.get(name).is_some_and(|uses| *uses > 0)
    }

    /// Every field and string that is written in it.
    pub fn words(&self) -> &BTreeSet<String> {
        &self.reads.names
    }

    pub fn test(&mut self, driver: &'a Text, device: &'a Device, budget: &Budget) -> Budgeted<Evaluation> {
        budget.spend(2 + (device.attributes.len() + device.capacity.len()) / 2)?;
        let attributes = device.attributes.iter().filter(|(key, _)| self.reads.has(driver, key));
        let capacities = device.capacity.iter().filter(|(key, _)| self.reads.has(driver, key));
        let view: View = (driver, attributes.collect(), capacities.map(|(key, each)| (key, each.value)).collect());
        if let Some(known) = self.outcomes.get(&view) {
            return Ok(known.clone());
        }
        budget.spend(STEPS_PER_COST * self.cost + 20 * (self.reads.names.len() + view.1.len() + view.2.len()))?;
        // In Kubernetes a domain that a device lacks is an empty map, and yet is not `in` its attributes.
        let domains = self.reads.names.iter().map(String::as_str);
        let outcome = match self.run(&view, [].into_iter()) {
            Evaluation::Lacks(_) => self.run(&view, domains),
            outcome => outcome,
        };
        self.outcomes.insert(view, outcome.clone());
        Ok(outcome)
    }

    fn run<'d>(
        &self,
        (driver, attributes, capacities): &'d View,
        empty_domains: impl Iterator<Item = &'d str> + Clone,
    ) -> Evaluation {
        let Some(library) = LIBRARY.as_ref() else { return Evaluation::Unknown };
        let by_domain = |items: Vec<(&'d Text, Value)>| {
            let domains = empty_domains.clone().chain([driver.as_str()]);
            let mut domains: HashMap<&str, HashMap<&str, Value>> =
                domains.map(|domain| (domain, HashMap::new())).collect();
            for (key, value) in items {
                let (domain, name) = qualified(driver, key);
                domains.entry(domain).or_default().insert(name, value);
            }
            Value::from(domains)
        };
        let device = HashMap::from([
            ("driver", Value::from(driver.as_str())),
            ("attributes", by_domain(attributes.iter().map(|(key, each)| (*key, value_of(each))).collect())),
            ("capacity", by_domain(capacities.iter().map(|(key, each)| (*key, functions::quantity(*each))).collect())),
        ]);
        let mut scope = library.new_inner_scope();
        scope.add_variable_from_value("device", device);
        for (at, pattern) in self.patterns.iter().enumerate() {
            scope.add_variable_from_value(pattern_variable(at), pattern.clone());
        }
        match scope.resolve(&self.program) {
            Ok(Value::Bool(matches)) => Evaluation::Is(matches),
            Err(ExecutionError::NoSuchKey(key)) => Evaluation::Lacks(key.as_str().into()),
            _ => Evaluation::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn outcome(expression: &str) -> Evaluation {
        let attributes = json!({"model": {"string": "Large"}, "numa": {"int": 1}, "v": {"version": "1.10.0"}, "b.io/root": {"bool": true}});
        let device = json!({"attributes": attributes, "capacity": {"memory": {"value": "16Gi"}}});
        let (driver, device, budget) = ("a.io".into(), serde_json::from_value(device).unwrap(), Budget::new(200_000));
        let expression = expression.replace('$', "device.attributes['a.io']");
        Selector::compile(&expression, &budget)
            .unwrap()
            .map_or(Evaluation::Unknown, |mut selector| selector.test(&driver, &device, &budget).unwrap())
    }

    #[test]
    fn a_selector_means_what_it_does_in_kubernetes() {
        for expression in [
            "device.driver == 'a.io' && $.model in ['Large'] && device.attributes['b.io'].root",
            "cel.bind(gpu, $, gpu.numa > 0 && gpu.model.lowerAscii().matches('^l.*e'))",
            r"$.model.matches('(?i)^LARGE') && matches($.model, '^\\w{5}') && !$.model.matches('^\\d')",
            "$.v.isGreaterThan(semver('1.9.0')) && $.v.minor() == 10 && $.v == semver('1.10.0+build')",
            "device.capacity['a.io'].memory.compareTo(quantity('17179869185')) < 0",
            "!has(device.attributes['c.io'].model) && $.?size.orValue(2) == 2",
            "!('c.io' in device.attributes) && 'b.io' in device.attributes && 'numa' in $",
            "[$] != [device.attributes['c.io']] && !has(device.attributes.other.model)",
            "size($) == 3 && $.exists(name, name.startsWith('num')) && $['MODEL'.lowerAscii()] == 'Large'",
        ] {
            assert_eq!(outcome(expression), Evaluation::Is(true), "{expression}");
            assert_eq!(outcome(&format!("!({expression})")), Evaluation::Is(false), "{expression}");
        }
        assert_eq!(outcome("$.modle == 'Large'"), Evaluation::Lacks("modle".into()));
    }

    #[test]
    fn a_pattern_is_paid_for_once_however_many_devices_it_meets() {
        let device =
            |at| serde_json::from_value(json!({"attributes": {"id": {"string": format!("gpu-{at}")}}})).unwrap();
        let (driver, devices, budget) = ("a.io".into(), [0, 1].map(device), Budget::unlimited());
        let mut selector = Selector::compile("device.attributes['a.io'].id.matches('-1$')", &budget).unwrap().unwrap();
        let compiled = budget.asked();
        assert_eq!(
            devices.each_ref().map(|each| selector.test(&driver, each, &budget).unwrap()),
            [false, true].map(Evaluation::Is)
        );
        assert!(compiled > Pattern::STEPS_TO_COMPILE && budget.asked() - compiled < Pattern::STEPS_TO_COMPILE);
    }

    #[test]
    fn no_nesting_overflows_the_stack() {
        let forms = [
            ("!(", ")"),
            ("-(", ")"),
            ("[", "]"),
            ("{1: ", "}"),
            ("size(", ")"),
            ("(", " + 1)"),
            ("true ? 1 : ", ""),
            ("", " + 1"),
            ("", ".trim()"),
            ("", ".a"),
            ("![1].all(x, ", ")"),
            ("!", ""),
        ];
        for (open, close) in forms {
            for depth in (1..60).chain([200, 399, 1000, 4000]) {
                assert_eq!(
                    outcome(&format!("nothing || {}nothing{}", open.repeat(depth), close.repeat(depth))),
                    Evaluation::Unknown
                );
            }
        }
    }

    #[test]
    fn what_is_broken_or_could_take_long_is_not_run() {
        let doubling = (0..20).fold("x.size() > 0".to_owned(), |body, _| format!("cel.bind(x, x + x, {body})"));
        let loops = (0..8).fold("true".to_owned(), |body, _| format!("[1, 2, 3, 4, 5, 6].all(x, {body})"));
        for expression in [
            String::new(),
            "$.model ==".to_owned(),
            "1".to_owned(),
            "device.allowMultipleAllocations".to_owned(),
            "$.model.replace('a', 'b') == ''".to_owned(),
            "$.model.matches('(a{99}){99}')".to_owned(),
            format!("$.model.matches('(?i){}')", "[\u{100}-\u{10ffff}]".repeat(40)),
            format!("$.model.matches('(?i){}')", r"[\\x{100}-\\x{10ffff}]".repeat(40)),
            r"$.model.matches('\\pL')".to_owned(),
            "$.model.matches('(((){999}){999}){999}')".to_owned(),
            "$.model.matches($.model)".to_owned(),
            format!("'{}'.matches('a*b')", "a".repeat(200)),
            "9223372036854775807 + 1 > 0 || 1 / 0 > 0".to_owned(),
            format!("cel.bind(x, 'a', {doubling})"),
            loops,
            format!("{}true{}", "!(".repeat(3000), ")".repeat(3000)),
            format!("{}1 > 0", "1+".repeat(4000)),
            format!("device{}", ".a".repeat(4000)),
        ] {
            assert_eq!(outcome(&expression), Evaluation::Unknown, "{expression}");
        }
    }
}
