//! A file as a flat run of objects, however they are wrapped in lists.

use serde_json::Value;

use super::document::Document;
use super::source::{Error, Source, Stream};
use super::syntax::{self, Detail, Part};
use crate::model::Field;

/// Calls `visit` with each document and list item that is not empty.
fn each_part(
    stream: Stream,
    detail: Detail,
    mut visit: impl FnMut(Part, Document) -> Result<(), Error>,
) -> Result<(), Error> {
    let file = stream.name.clone();
    syntax::read(stream, detail, &mut |part, value, places| {
        if value.is_null() { Ok(()) } else { visit(part, Document { file: file.clone(), value, places }) }
    })
}

/// The documents of a file that holds no Kubernetes objects.
pub fn documents(source: &Source) -> Result<Vec<Document>, Error> {
    let mut found = Vec::new();
    each_part(source.stream(), Detail::Whole, |part, document| {
        if part == Part::Document {
            found.push(document);
        }
        Ok(())
    })?;
    Ok(found)
}

pub fn only_document(source: &Source) -> Result<Document, Error> {
    let mut found = documents(source)?.into_iter();
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(only),
        (_, Some(second)) => Err(second.error(&Field::default(), "expected one document, and this is a second")),
        (None, None) => Err(Error::in_file(&source.name, "it is empty")),
    }
}

/// Calls `visit` with each object of a file, or with why something in it is no object. A list's own document comes
/// after its items. Returns how many documents there were.
pub fn each_object(
    stream: Stream,
    detail: Detail,
    mut visit: impl FnMut(Result<Document, Error>) -> Result<(), Error>,
) -> Result<usize, Error> {
    // The items of a `NodeList` from the API have no kind, and the list's own may come after them.
    let mut kindless = Vec::new();
    let mut count = 0;
    each_part(stream, detail, |part, document| match part {
        Part::Item if document.kind_name().is_empty() || !kindless.is_empty() => {
            kindless.push(document);
            Ok(())
        }
        Part::Item => unwrap(document, &mut visit),
        Part::Document => {
            count += 1;
            for item in kindless.drain(..) {
                unwrap(document.adopt(item), &mut visit)?;
            }
            unwrap(document, &mut visit)
        }
    })?;
    Ok(count)
}

fn unwrap(
    mut document: Document,
    visit: &mut impl FnMut(Result<Document, Error>) -> Result<(), Error>,
) -> Result<(), Error> {
    if let Some(flaw) = document.flaw() {
        return visit(Err(document.error(&Field::default(), &flaw)));
    }
    let pointer = match &document.value {
        Value::Array(_) => "",
        Value::Null => return Ok(()),
        Value::Object(_) if document.is_list() => "/items",
        _ => return visit(Ok(document)),
    };
    let places = document.places.of_items(&document.value, &Field::at(pointer));
    let items = document.value.pointer_mut(pointer).and_then(Value::as_array_mut).map(std::mem::take);
    for (value, places) in items.into_iter().flatten().zip(places) {
        unwrap(document.adopt(Document { file: document.file.clone(), value, places }), visit)?;
    }
    if pointer.is_empty() { Ok(()) } else { visit(Ok(document)) }
}
