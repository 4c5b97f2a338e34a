//! The part of Kubernetes' CEL library for quantities and semantic versions, which no crate has for this version of
//! `cel`, and a `matches` that takes a compiled pattern.

use std::cmp::Ordering;
use std::sync::{Arc, LazyLock};

use cel::extractors::This;
use cel::objects::Opaque;
use cel::{Context, DeclarationError, Env, ExecutionError, ResolveResult, Value};

use super::pattern::Pattern;
use crate::model::Quantity;

/// `None` would be a fault in this file, and makes every selector one that berth cannot evaluate.
pub static LIBRARY: LazyLock<Option<Context<'static, 'static>>> = LazyLock::new(|| library().ok());

#[derive(Debug, PartialEq, Eq)]
enum Ordered {
    Quantity(Quantity),
    Version(semver::Version),
}

impl Opaque for Ordered {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Ordered"
    }
}

pub fn quantity(quantity: Quantity) -> Value {
    Value::Opaque(Arc::new(Ordered::Quantity(quantity)))
}

pub fn version(text: &str) -> Option<Value> {
    let version = semver::Version { build: semver::BuildMetadata::EMPTY, ..text.parse().ok()? };
    Some(Value::Opaque(Arc::new(Ordered::Version(version))))
}

fn ordered(value: &Value) -> Option<&Ordered> {
    if let Value::Opaque(opaque) = value { opaque.downcast_ref() } else { None }
}

fn wrong_argument() -> ExecutionError {
    ExecutionError::function_error("a function of quantities, versions or patterns", "wrong argument")
}

fn compare(one: &Value, other: &Value) -> Result<Ordering, ExecutionError> {
    match (ordered(one), ordered(other)) {
        (Some(Ordered::Quantity(one)), Some(Ordered::Quantity(other))) => Ok(one.cmp(other)),
        (Some(Ordered::Version(one)), Some(Ordered::Version(other))) => Ok(one.cmp(other)),
        _ => Err(wrong_argument()),
    }
}

fn part(value: &Value, of: fn(&semver::Version) -> u64) -> ResolveResult {
    let Some(Ordered::Version(version)) = ordered(value) else { return Err(wrong_argument()) };
    i64::try_from(of(version)).map(Value::Int).map_err(|_| wrong_argument())
}

fn library() -> Result<Context<'static, 'static>, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings)?;
    let mut library = Context::with_env(Arc::new(env));
    library.add_function("quantity", |text: Arc<String>| -> ResolveResult {
        text.parse().map(quantity).map_err(|_| wrong_argument())
    })?;
    library
        .add_function("semver", |text: Arc<String>| -> ResolveResult { version(&text).ok_or_else(wrong_argument) })?;
    library.add_function("compareTo", |This(one): This<Value>, other: Value| -> ResolveResult {
        Ok(Value::Int(compare(&one, &other)? as i64))
    })?;
    for (name, wanted) in [("isGreaterThan", Ordering::Greater), ("isLessThan", Ordering::Less)] {
        library.add_function(name, move |This(one): This<Value>, other: Value| -> ResolveResult {
            Ok(Value::Bool(compare(&one, &other)? == wanted))
        })?;
    }
    library.add_function("matches", |This(text): This<Arc<String>>, pattern: Value| -> ResolveResult {
        let Value::Opaque(pattern) = pattern else { return Err(wrong_argument()) };
        let matches = pattern.downcast_ref::<Pattern>().and_then(|pattern| pattern.matches(&text));
        matches.map(Value::Bool).ok_or_else(wrong_argument)
    })?;
    library.add_function("major", |This(value): This<Value>| part(&value, |version| version.major))?;
    library.add_function("minor", |This(value): This<Value>| part(&value, |version| version.minor))?;
    library.add_function("patch", |This(value): This<Value>| part(&value, |version| version.patch))?;
    Ok(library)
}
