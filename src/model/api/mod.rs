//! The fields that berth reads of Kubernetes' own objects.

pub mod affinity;
pub mod devices;
pub mod field;
pub mod int_or_string;
pub mod kind_info;
pub mod map;
pub mod meta;
pub mod names;
pub mod objects;
pub mod patch;
pub mod platform;
pub mod pod;
pub mod priority;
pub mod quantity;
pub mod resources;
pub mod scaling;
pub mod skipped;
pub mod storage;
pub mod taint;
pub mod weight;
