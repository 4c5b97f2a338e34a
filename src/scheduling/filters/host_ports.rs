//! The NodePorts filter, which a kubelet runs too.

use super::{Context, Filter, Persistence, Reads};
use crate::model::{Code, Field, Kind};
use crate::scheduling::{BoundPods, Budgeted, HostPort, NodeSet};

#[derive(Clone, Copy, Debug)]
pub struct FreeHostPort<'a> {
    bound_pods: &'a BoundPods,
    pub port: &'a HostPort,
}

impl<'a> Filter<'a> for FreeHostPort<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let ports = &context.demand.ports;
        let bound_pods = if context.needs_room() { context.cluster.bound_pods.as_ref() } else { None };
        Ok(bound_pods.into_iter().flat_map(move |bound_pods| ports.iter().map(move |port| Self { bound_pods, port })))
    }

    fn code(&self) -> Code {
        Code::HostPortInUse
    }

    fn field(&self) -> Field {
        Field::at("/spec/containers")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Temporary
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        context.cluster.nodes.try_retain(nodes, |node| {
            let held = self.bound_pods.load(&node.name).map_or(&[][..], |load| &load.ports);
            context.spend(4 + held.len() / 4)?;
            Ok(!held.iter().any(|held| self.port.clashes_with(held)))
        })
    }

    fn yields_to_preemption(&self) -> bool {
        true
    }

    fn reads(&self, _: &Context<'a>) -> Reads<'a> {
        Reads::kinds(&[Kind::Pod])
    }

    fn walks_nodes(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    #[test]
    fn a_port_clashes_on_the_same_protocol_and_an_overlapping_address() {
        let using = |port| json!({"containers": [{"ports": [port]}]});
        let pods = [
            bound("a", "db", using(json!({"hostPort": 80}))),
            bound("b", "db", using(json!({"hostPort": 80, "hostIP": "127.0.0.2"}))),
        ];
        let cluster = cluster([node("a", ""), node("b", ""), node("c", "")], pods);
        for (port, expected) in [
            (json!({"hostPort": 80, "protocol": "TCP"}), "c"),
            (json!({"hostPort": 80, "protocol": "UDP"}), "a b c"),
            (json!({"hostPort": 80, "hostIP": "127.0.0.3"}), "b c"),
            (json!({"hostPort": 81}), "a b c"),
            (json!({"containerPort": 80}), "a b c"),
        ] {
            assert_eq!(feasible(&cluster, Code::HostPortInUse, using(port.clone())), expected, "{port}");
        }
    }
}
