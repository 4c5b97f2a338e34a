//! Tests on a real control plane, or with the real kubectl and Helm.

mod admission;
mod adoption;
mod agents;
mod chart;
mod claims;
mod creation;
mod custom_kinds;
mod developer;
mod differential;
mod drift;
mod guarding;
mod guides;
mod kubeconfig;
mod legacy;
mod moving;
mod native;
mod operations;
mod outage;
mod planning;
mod platforms;
mod predictions;
mod races;
mod render;
mod routes;
mod scheduler;
mod tenants_apart;
mod tooling;
mod upgrade;

use crate::support::plane::Plane;
use crate::support::process::Server;
use crate::support::*;

/// [`tenants`] under the shipped manifests, with the scheduler, the controllers and one replica.
fn running(arguments: &[&str]) -> (Plane, Server) {
    let plane = Plane::start();
    plane.add(tenants());
    plane.install();
    let plane = plane.with_scheduler(json!({})).with_controllers();
    let server = plane.serve(arguments);
    (plane, server)
}
