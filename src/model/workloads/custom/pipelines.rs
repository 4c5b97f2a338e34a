//! The pod sets of Argo Workflows and Tekton. Their steps take turns, so each counts as one pod on its own.

use super::draft::Draft;
use super::{Place, PodSets, SCHEDULING_FIELDS};
use crate::model::{Amendment, PodSet, Reach};

/// The types of template that run in a pod.
const POD_TEMPLATES: [&str; 5] = ["container", "script", "containerSet", "resource", "data"];

fn makes_a_pod(template: &Place) -> bool {
    POD_TEMPLATES.iter().any(|key| template.at(key).exists())
}

fn has_scheduling_fields(template: &Place) -> bool {
    SCHEDULING_FIELDS.iter().any(|key| template.at(key).is_set())
}

/// Each field is the template's, merged over `templateDefaults`, or else the workflow's.
fn step<'a>(name: &str, spec: &Place<'a>, template: &Place<'a>) -> Draft<'a> {
    let defaults = spec.at("templateDefaults");
    let mut draft = Draft::new(name, template)
        .set("/metadata/labels", &spec.at("podMetadata.labels"))
        .add("/metadata/labels", &template.at("metadata.labels"))
        .fields(&SCHEDULING_FIELDS, spec)
        .set("/spec/priorityClassName", &spec.at("podPriorityClassName"))
        .scheduling_fields(&defaults)
        .set("/spec/priorityClassName", &template.at("priorityClassName"));
    for key in SCHEDULING_FIELDS {
        let (pointer, own) = (format!("/spec/{key}"), template.at(key));
        let merges = matches!(key, "nodeSelector" | "tolerations") && defaults.at(key).is_set();
        draft = if merges { draft.add(&pointer, &own) } else { draft.set(&pointer, &own) };
    }
    let is_patched = [spec, &defaults, template].iter().any(|place| place.at("podSpecPatch").is_set());
    let clears_affinity = template.at("affinity").exists() && !template.at("affinity").is_set();
    let has_tolerations = [spec, &defaults, template].iter().any(|place| place.at("tolerations").is_set());
    draft
        .amended_if(clears_affinity, Reach::Overrides, "its template clears the workflow's affinity")
        .amended_if(!has_tolerations, Reach::Tolerations, "the controller's workflowDefaults may add tolerations")
        .fields(&[], template)
        .resources(&template.at("container.resources").or(template.at("script.resources")))
        .amended_if(is_patched, Reach::Anything, "its podSpecPatch may change it")
        .takes_turns()
}

pub fn workflow(spec: &Place, sets: &mut PodSets) {
    let templates = || spec.at("templates").each();
    let hands_down = templates().any(|(_, template)| !makes_a_pod(&template) && has_scheduling_fields(&template));
    let mut is_empty = true;
    for (at, template) in
        templates().filter(|(_, each)| makes_a_pod(each) || has_scheduling_fields(each)).take(PodSets::MOST + 1)
    {
        let draft = step(template.at("name").text().unwrap_or(&at), spec, &template);
        sets.add(draft.amended_if(
            hands_down,
            Reach::Anything,
            "a template of steps hands its fields down to those that it calls",
        ));
        is_empty = false;
    }
    if is_empty && spec.exists() {
        let is_elsewhere =
            spec.at("workflowTemplateRef").exists() || spec.value["templates"].to_string().contains("templateRef");
        let draft = step(PodSet::MAIN, spec, &Place { value: &serde_json::Value::Null, field: spec.field.clone() });
        sets.add(draft.amended_if(is_elsewhere, Reach::Anything, "its steps are in another object"));
    }
}

pub fn workflow_template(object: &Place, sets: &mut PodSets) {
    let amendment = Amendment::new(Reach::Tolerations, "the Workflow that uses it may add tolerations");
    let amend = |set: &mut PodSet| {
        set.amendment.take_if(|by_defaults| by_defaults.reach == Reach::Tolerations);
        set.amend(amendment.clone());
    };
    sets.add_each(|sets| workflow(&object.at("spec"), sets), amend);
}

/// A TaskRun or a PipelineRun. A task's own field replaces the run's whole.
pub fn tekton_run(object: &Place, sets: &mut PodSets) {
    let spec = object.at("spec");
    let shared = if spec.at("taskRunTemplate").exists() {
        spec.at("taskRunTemplate.podTemplate")
    } else {
        spec.at("podTemplate")
    };
    let draft = |name: &str, own: &Place<'_>, sets: &mut PodSets| {
        let has_tolerations = shared.at("tolerations").exists() || own.at("tolerations").exists();
        let clears_a_field = SCHEDULING_FIELDS.iter().any(|key| own.at(key).exists() && !own.at(key).is_set());
        let mut draft = Draft::new(name, own).scheduling_fields(&shared);
        if own.field != shared.field {
            draft = draft.scheduling_fields(own).amended_if(
                clears_a_field,
                Reach::Anything,
                "its task clears a field of the run's",
            );
        }
        sets.add(
            draft
                .amended_if(!has_tolerations, Reach::Tolerations, "Tekton's default pod template may add tolerations")
                .takes_turns(),
        );
    };
    draft(PodSet::MAIN, &shared, sets);
    for (at, task) in spec.at("taskRunSpecs").each().take(PodSets::MOST) {
        let own = task.at("podTemplate").or(task.at("taskPodTemplate"));
        if own.is_set() {
            draft(task.at("pipelineTaskName").text().unwrap_or(&at), &own, sets);
        }
    }
}
