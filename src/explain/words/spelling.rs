//! Misspellings: what the author probably meant.

use crate::model::names;

/// What is left of two strings without the start and the end that they share.
fn middles<'a>(a: &'a [u8], b: &'a [u8]) -> (&'a [u8], &'a [u8]) {
    let same = |(x, y): &(&u8, &u8)| x.eq_ignore_ascii_case(y);
    let start = a.iter().zip(b).take_while(same).count();
    let (a, b) = (&a[start..], &b[start..]);
    let end = a.iter().rev().zip(b.iter().rev()).take_while(same).count();
    (&a[..a.len() - end], &b[..b.len() - end])
}

/// Letter case, or one letter added, dropped, changed or transposed. Cheap enough to try on every hostname.
pub fn typo(written: &str, actual: &str) -> Option<usize> {
    if written.len().abs_diff(actual.len()) > 1 {
        return None;
    }
    match middles(written.as_bytes(), actual.as_bytes()) {
        ([], []) => Some(0),
        ([] | [_], [] | [_]) => Some(1),
        ([a, b], [c, d]) if a.eq_ignore_ascii_case(d) && b.eq_ignore_ascii_case(c) => Some(1),
        _ => None,
    }
}

/// How far `written` is from `actual`, if it is near enough to be a mistake for it. Longer words may have two typos.
pub fn distance(written: &str, actual: &str) -> Option<usize> {
    typo(written, actual).or_else(|| {
        if written.len().min(actual.len()) < 6 || written.len().abs_diff(actual.len()) > 2 {
            return None;
        }
        let (a, b) = middles(written.as_bytes(), actual.as_bytes());
        // Each letter that the other lacks takes an edit, and counting those is much cheaper than the distance.
        let lacking = || a.iter().filter(|x| !b.iter().any(|y| x.eq_ignore_ascii_case(y))).count();
        if a.len() > 16 || (a.is_ascii() && lacking() > 2) {
            return None;
        }
        let lower = |bytes: &[u8]| String::from_utf8_lossy(bytes).to_ascii_lowercase();
        (strsim::osa_distance(&lower(a), &lower(b)) <= 2).then_some(2)
    })
}

/// As [`distance`], and also for a `beta` label and its successor, or a key whose prefix is missing or wrong.
pub fn key_distance(written: &str, actual: &str) -> Option<usize> {
    let name = |key: &'_ str| memchr::memrchr(b'/', key.as_bytes()).map_or(0, |slash| slash + 1);
    if names::stable_label(written) == names::stable_label(actual) {
        return Some(0);
    }
    distance(written, actual)
        .or_else(|| written[name(written)..].eq_ignore_ascii_case(&actual[name(actual)..]).then_some(3))
}

/// The candidate that `written` is most likely a mistake for.
pub fn nearest<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let near = candidates.into_iter().filter_map(|candidate| Some((distance(written, candidate)?, candidate)));
    near.min().map(|(_, candidate)| candidate)
}
