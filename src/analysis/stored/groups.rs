//! The nodes and pools that are only half dedicated to a group, or claimed by two, and the groups that have none.

use crate::analysis::{Diagnostic, ObjectRef};
use crate::explain::words::{quote, shell, shell_pair, some, yaml_list};
use crate::model::{Code, Text, is_default};
use crate::scheduling::{IndexedNode, Pool};
use crate::state::Snapshot;
use crate::tenancy::Membership;

/// All that is wrong with the nodes, the pools, the namespaces and the groups themselves.
pub fn problems(snapshot: &Snapshot) -> Vec<Diagnostic> {
    let (index, pools) = (&snapshot.cluster.nodes, &snapshot.cluster.pools);
    let mut problems: Vec<_> = index.each(index.all()).flat_map(|node| half_dedicated_node(snapshot, node)).collect();
    problems.extend(pools.iter().flat_map(|pool| half_dedicated_pool(snapshot, pool)));
    problems.extend(contested_namespaces(snapshot));
    problems.extend(snapshot.tenancy.guarded().filter_map(|group| empty(snapshot, group)));
    problems
}

/// The group whose label a node has without its taint, unless another claims the node by a label too.
pub fn lacks_the_taint_of<'a>(snapshot: &'a Snapshot, node: &'a IndexedNode) -> Option<&'a Text> {
    let mut groups = snapshot.tenancy.labelled_for(node);
    groups.next().filter(|group| groups.next().is_none() && !snapshot.tenancy.label_and_taint(group).is_taint_on(node))
}

fn half_dedicated_node(snapshot: &Snapshot, node: &IndexedNode) -> Vec<Diagnostic> {
    let (tenancy, name) = (&snapshot.tenancy, &node.name);
    let problem = |code, message| Diagnostic::new(code, ObjectRef::named("Node", name), message);
    if tenancy.labelled_for(node).nth(1).is_some() {
        let groups: Vec<_> = tenancy.labelled_for(node).collect();
        let message = format!(
            "has the labels of groups {}, so only a namespace that is welcome in them all may use it: relabel it, or \
             change the groups' `nodes`",
            some(groups.iter(), 5)
        );
        return groups.first().map(|first| problem(Code::ContestedNode, message).in_group(first)).into_iter().collect();
    }
    let untainted = lacks_the_taint_of(snapshot, node).map(|group| {
        let label_and_taint = tenancy.label_and_taint(group);
        let label = format!(
            "{}={}",
            label_and_taint.label_key,
            node.labels.value(&label_and_taint.label_key).unwrap_or_default()
        );
        let fix = format!(
            "kubectl taint node {} {}:NoSchedule",
            shell(name),
            shell_pair(&label_and_taint.taint_key, &label_and_taint.taint_value)
        );
        problem(Code::UntaintedNode, format!("is labelled {label} but not tainted, so any pod can land on it: {fix}"))
            .in_group(group)
    });
    let unlabelled = of_a_new_pool(snapshot, node).or_else(|| {
        let group = tenancy.only_tainted_for(node).next()?;
        let label_and_taint = tenancy.label_and_taint(group);
        let message = format!(
            "is tainted {}={} but not labelled, so the group cannot use it and a wildcard toleration can: kubectl label \
             node {} {}",
            label_and_taint.taint_key,
            label_and_taint.taint_value,
            shell(name),
            shell_pair(&label_and_taint.label_key, label_and_taint.label_values.first().map_or("", Text::as_str))
        );
        Some(problem(Code::UnlabelledNode, message).in_group(group))
    });
    untainted.into_iter().chain(unlabelled).collect()
}

/// A node that has a group's taint, and a value of its label that the policy does not list. That label is often the
/// provider's, and not the administrator's to overwrite.
pub fn of_a_new_pool(snapshot: &Snapshot, node: &IndexedNode) -> Option<Diagnostic> {
    let tenancy = &snapshot.tenancy;
    if tenancy.labelled_for(node).next().is_some() {
        return None;
    }
    let with_its_value = |group| Some((group, node.labels.get(&tenancy.label_and_taint(group).label_key)?));
    // Of the groups that share the taint, it is most likely that with the most similar value.
    let likeness = |(group, value): &(&Text, &Text)| {
        let values = &tenancy.label_and_taint(group).label_values;
        values.iter().map(|listed| listed.bytes().zip(value.bytes()).take_while(|(a, b)| a == b).count()).max()
    };
    let (group, value) = tenancy.only_tainted_for(node).filter_map(with_its_value).max_by_key(likeness)?;
    let advice = how_to_list(snapshot, group, std::slice::from_ref(value))?;
    let key = &tenancy.label_and_taint(group).label_key;
    let message = format!(
        "has the taint of group {group} and the label {key}={}, so the group cannot use it: {advice}",
        quote(value)
    );
    Some(Diagnostic::new(Code::UnlabelledNode, ObjectRef::named("Node", &node.name), message).in_group(group))
}

/// `None` for a group that goes by the policy's key and its own name.
fn how_to_list(snapshot: &Snapshot, group: &Text, values: &[Text]) -> Option<String> {
    snapshot.policy().group(group).filter(|settings| !is_default(&settings.nodes))?;
    let listed = &snapshot.tenancy.label_and_taint(group).label_values;
    let new: Vec<_> = values.iter().filter(|value| !listed.contains(value)).collect();
    let all = yaml_list(listed.iter().chain(new.iter().copied()));
    (!new.is_empty())
        .then(|| format!("add {} to the policy, as `groups.{group}.nodes.values: {all}`", some(new.iter(), 5)))
}

/// A pool that would add half-dedicated nodes.
fn half_dedicated_pool(snapshot: &Snapshot, pool: &Pool) -> Vec<Diagnostic> {
    let tenancy = &snapshot.tenancy;
    let (kind, namespace) =
        pool.source.clone().map_or(("Pool", Text::default()), |(kind, namespace)| (kind.info().name, namespace));
    let object = ObjectRef::in_namespace(kind, &namespace, &pool.name);
    let problem = |code, message| Diagnostic::new(code, object.clone(), message);

    let mut problems = Vec::new();
    let mut untainted: Vec<_> = tenancy.guarded().map(|group| (group, tenancy.label_and_taint(group))).collect();
    untainted.retain(|(_, label_and_taint)| {
        label_and_taint.may_be_label_of(pool) && !pool.taints.iter().any(|taint| label_and_taint.is_taint(taint))
    });
    if let Some((group, first)) = untainted.first() {
        let message = format!(
            "can add nodes labelled {} but not tainted, so any pod can land on them: give it the taint {} and no other \
             group's label",
            some(untainted.iter().map(|(_, label_and_taint)| label_and_taint.label_text()), 5),
            first.taint()
        );
        problems.push(problem(Code::UntaintedNode, message).in_group(group));
    }
    let always_labels = |group: &Text| {
        let label_and_taint = tenancy.label_and_taint(group);
        pool.always_has(&label_and_taint.label_key, &label_and_taint.label_values)
    };
    let mut owners = pool.taints.iter().map(|taint| tenancy.owners_of(taint));
    if let Some(group) = owners.find_map(|groups| groups.first().filter(|_| !groups.iter().any(always_labels))) {
        let label_and_taint = tenancy.label_and_taint(group);
        let values: Vec<_> = pool.listed(&label_and_taint.label_key).cloned().collect();
        let advice = how_to_list(snapshot, group, &values)
            .unwrap_or_else(|| format!("give it the label {}", label_and_taint.label_text()));
        let or_forget_it = if pool.source.is_none() { ". If the pool is gone, take it out of `pools`" } else { "" };
        let message = format!(
            "can add nodes tainted {}={} but not labelled, so the group cannot use them and a wildcard toleration can: \
             {advice}{or_forget_it}",
            label_and_taint.taint_key, label_and_taint.taint_value,
        );
        problems.push(problem(Code::UnlabelledNode, message).in_group(group));
    }
    problems
}

fn contested_namespaces(snapshot: &Snapshot) -> Vec<Diagnostic> {
    let by = |membership| match membership {
        Membership::GroupLabel => "its group label",
        Membership::Name => "its name",
        Membership::Labels | Membership::Default => "its labels",
    };
    let mut problems = Vec::new();
    for (name, namespace) in snapshot.cluster.namespaces.iter().filter(|(name, _)| !snapshot.policy().is_exempt(name)) {
        let mut claims = snapshot.tenancy.claims(name, Some(namespace));
        if let Some((home, how)) = claims.next()
            && let Some((other, other_how)) = claims.find(|(group, _)| *group != home)
        {
            let message = format!(
                "belongs to {home} by {}, and {other} claims it by {}: take it out of one group's `namespaces`",
                by(how),
                by(other_how)
            );
            problems.push(
                Diagnostic::new(Code::ContestedNamespace, ObjectRef::named("Namespace", name), message).in_group(home),
            );
        }
    }
    problems.sort_by(|a, b| a.object.name.cmp(&b.object.name));
    problems
}

fn empty(snapshot: &Snapshot, group: &Text) -> Option<Diagnostic> {
    let message =
        format!("has no node, and no pool that berth knows can add one: berth dedicate {} --nodes NODE", shell(group));
    let problem = Diagnostic::new(Code::EmptyGroup, ObjectRef::named("Group", group), message).in_group(group);
    snapshot.tenancy.is_empty(&snapshot.cluster, group).then_some(problem)
}

/// The nodes that have what would be a group's label and taint, were that group guarded.
pub fn unguarded_nodes(snapshot: &Snapshot) -> Vec<Diagnostic> {
    let (tenancy, index, mut problems) = (&snapshot.tenancy, &snapshot.cluster.nodes, Vec::new());
    for node in index.each(index.all()).filter(|node| tenancy.groups_of(node).next().is_none()) {
        let Some(value) = node.labels.get(&tenancy.policy.key) else { continue };
        let label_and_taint = tenancy.label_and_taint(value);
        if label_and_taint.is_label_in(&node.labels) && label_and_taint.is_taint_on(node) {
            let message = format!(
                "has the label and the taint {}, but that group is not guarded, so any pod that tolerates the taint can \
                 land on it. To guard it: berth dedicate {} --nodes {}",
                label_and_taint.label_text(),
                shell(value),
                shell(&node.name)
            );
            problems.push(Diagnostic::new(Code::UnguardedNode, ObjectRef::named("Node", &node.name), message));
        }
    }
    problems
}
