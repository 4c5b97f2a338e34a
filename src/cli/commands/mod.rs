//! One file for each command: its flags, and the steps that it takes.

pub mod audit;
pub mod check;
pub mod dedicate;
pub mod doctor;
pub mod init;
pub mod repair;
pub mod serve;
pub mod snapshot;
pub mod test;
pub mod whatif;
