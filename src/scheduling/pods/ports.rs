//! The host ports that a pod holds.

use crate::model::{PodSpec, Port, Text};

const EVERY_ADDRESS: &str = "0.0.0.0";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: i32,
    protocol: Text,
    address: Text,
}

impl HostPort {
    /// The ports that a pod holds while it runs: an init container's count only if it is a sidecar.
    pub fn of(pod: &PodSpec) -> Vec<Self> {
        let running = pod.containers.iter().chain(pod.init_containers.iter().filter(|init| init.is_sidecar()));
        let or = |text: &Text, default| if text.is_empty() { Text::new_static(default) } else { text.clone() };
        let held = |port: &Port| Self {
            port: port.host_port,
            protocol: or(&port.protocol, "TCP"),
            address: or(&port.host_ip, EVERY_ADDRESS),
        };
        running.flat_map(|container| &container.ports).filter(|port| port.host_port > 0).map(held).collect()
    }

    pub fn clashes_with(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && (self.address == other.address || self.address == EVERY_ADDRESS || other.address == EVERY_ADDRESS)
    }
}
