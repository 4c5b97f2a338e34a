//! Decoding where the type is known only at run time.

pub mod limits;
pub mod raw;
pub mod stored;

use serde::Deserializer;

use super::{Kind, Object, Workload, WorkloadKind};

/// A way to decode a value that works with any deserializer.
pub trait Decoder<'de> {
    type Output;
    fn decode<D: Deserializer<'de>>(&self, from: D) -> Result<Self::Output, D::Error>;
}

impl<'de> Decoder<'de> for Kind {
    type Output = Object;

    fn decode<D: Deserializer<'de>>(&self, from: D) -> Result<Object, D::Error> {
        Object::decode(*self, from)
    }
}

impl<'de, T: serde::Deserialize<'de>> Decoder<'de> for std::marker::PhantomData<T> {
    type Output = T;

    fn decode<D: Deserializer<'de>>(&self, from: D) -> Result<T, D::Error> {
        T::deserialize(from)
    }
}

impl<'de> Decoder<'de> for &'static WorkloadKind {
    type Output = Workload;

    fn decode<D: Deserializer<'de>>(&self, from: D) -> Result<Workload, D::Error> {
        Workload::decode(self, from)
    }
}
