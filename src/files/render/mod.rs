//! All the manifests of a repository: its files, what its kustomizations and charts render, and what its releases deploy.
//!
//! Each kustomization and chart is first rendered as it stands, since the releases may be in any of them. Whatever a
//! release names is then rendered as that release says, and this takes the place of the first rendering.

mod argo;
mod checkout;
mod flux;
mod order;
mod program;
mod release;
mod variables;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::manifest::Manifest;
use super::repository::{Repository, Unit, folder};
use super::{Error, Input, Reading, Reason, Selection, Unjudged, repository_path};
use crate::model::{Amendment, Kind, Object, Reach, Text};
use checkout::Checkout;
use order::{Order, Work};
use program::{Failure, Job};
use release::{Filling, Folder, Release, Target};

/// A chart can make Applications that name it again, without end.
const MOST_ORDERS: usize = 10_000;

struct Renderer<'a> {
    selection: &'a Selection<'a>,
    reading: Reading<'a>,
    repository: Repository,
    checkout: Checkout,
    outputs: HashMap<Job, Result<String, Failure>>,
    /// What has been done for releases, each with the file of the release that has a say in it.
    done: HashSet<(Work, Filling, Option<Text>)>,
    /// The files and folders that have gone into some rendering.
    rendered: BTreeSet<PathBuf>,
    /// Those that have gone into a release's.
    deployed: BTreeSet<PathBuf>,
    /// The pods and workloads of the releases that berth has in full.
    deployed_objects: HashSet<Value>,
    /// What the releases deploy.
    input: Input,
    new_namespaces: Vec<Object>,
}

/// Fails only if nothing can be said, as when a program is missing.
pub fn read_manifests(selection: &Selection, reading: Reading) -> Result<Input, Error> {
    let mut renderer = Renderer {
        selection,
        reading,
        repository: Repository::of(selection, reading)?,
        checkout: Checkout::around(selection.paths.iter().chain(selection.kustomizations)),
        outputs: HashMap::new(),
        done: HashSet::new(),
        rendered: BTreeSet::new(),
        deployed: BTreeSet::new(),
        deployed_objects: HashSet::new(),
        input: Input::default(),
        new_namespaces: Vec::new(),
    };
    let units = renderer.units()?;
    renderer.follow_releases(&units)?;

    let Renderer { mut repository, rendered, deployed, deployed_objects, input: of_releases, new_namespaces, .. } =
        renderer;
    // A Namespace among the manifests comes later, and so overrides one that a release would create.
    let mut input = Input { context: new_namespaces, ..std::mem::take(&mut repository.rest) };
    units.into_iter().filter(|unit| !deployed.contains(&unit.path)).for_each(|unit| input.append(unit.input));
    // A kustomization may build on the very folder that a release names.
    if !deployed_objects.is_empty() {
        input.entries.retain(|entry| !deployed_objects.contains(&as_applied(&entry.manifest)));
    }
    input.append(of_releases);
    repository.account_for_the_rest(&rendered, &mut input);
    let mut seen = HashSet::new();
    input
        .unjudged
        .retain(|each| seen.insert((each.file.clone(), each.object.clone(), each.digest.clone(), each.has_failed)));
    Ok(input)
}

/// With the namespace that it goes to written in.
fn as_applied(manifest: &Manifest) -> Value {
    let mut object = manifest.value().clone();
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.insert("namespace".to_owned(), manifest.namespace.as_str().into());
    }
    object
}

impl Renderer<'_> {
    /// The files, kustomizations and charts, each as it stands.
    fn units(&mut self) -> Result<Vec<Unit>, Error> {
        let builds = self.repository.to_build.iter().map(|folder| Order::to_build(folder));
        let charts = self.repository.charts.iter().map(|chart| Order::to_render(chart, self.reading.namespace));
        let orders: Vec<_> = builds.chain(charts).collect();
        self.run(orders.iter())?;
        let mut units = std::mem::take(&mut self.repository.files);
        units.extend(orders.iter().map(|order| Unit { path: order.path().to_owned(), input: self.carry_out(order).0 }));
        units.iter().for_each(|unit| self.checkout.learn(&unit.input.sources));
        Ok(units)
    }

    fn run<'o>(&mut self, orders: impl Iterator<Item = &'o Order>) -> Result<(), Error> {
        let jobs = orders.filter_map(|order| if let Work::Run(job) = &order.work { Some(job) } else { None });
        let mut new = HashSet::new();
        let jobs = jobs.filter(|job| !self.outputs.contains_key(job) && new.insert(*job)).collect();
        for (job, outcome) in program::run_all(jobs, self.selection.time_limit) {
            // A baseline could accept a failed rendering, and the gate would then pass with nothing rendered.
            if let Err(missing @ Failure::Missing(_)) = &outcome {
                return Err(Error::in_file("cannot render", missing));
            }
            self.outputs.insert(job, outcome);
        }
        Ok(())
    }

    /// Its manifests, and the paths that have gone into them. Its job has been run.
    fn carry_out(&mut self, order: &Order) -> (Input, BTreeSet<PathBuf>) {
        let recipe = order.recipe(&mut self.repository);
        let input = match &order.work {
            Work::Read(file) => {
                let (input, reason) = order.read(file, self.reading);
                match reason {
                    Some(reason) => self.repository.skipped.push((repository_path(file), reason)),
                    None => drop(self.rendered.insert(file.clone())),
                }
                input
            }
            Work::Run(job) => {
                self.rendered.extend(recipe.paths.iter().cloned());
                self.outputs
                    .get(job)
                    .map(|outcome| order.parse(job, outcome, &recipe, self.reading))
                    .unwrap_or_default()
            }
        };
        (input, recipe.paths)
    }

    fn release(&self, manifest: &Manifest) -> Release {
        match manifest.kind_name() {
            "HelmRelease" => flux::helm_release(manifest, &self.checkout),
            "Kustomization" => flux::kustomization(manifest, &self.checkout),
            "Application" => argo::application(manifest, &self.checkout),
            _ => Release { gap: Some("berth does not work out what this kind deploys"), ..Release::default() },
        }
    }

    /// A release that is itself deployed by another is followed only as that one makes it, since its namespace or its
    /// values may change on the way.
    fn follow_releases(&mut self, units: &[Unit]) -> Result<(), Error> {
        if !self.selection.renders {
            return self.deploy(units.iter().flat_map(|unit| unit.input.releases.clone()).collect());
        }
        let mut named = BTreeSet::new();
        for unit in units {
            for manifest in &unit.input.releases {
                let orders = Order::all_of(&mut self.release(manifest), manifest, &self.repository);
                named.extend(orders.iter().map(|order| order.path().to_owned()).filter(|path| *path != unit.path));
            }
        }
        let (others, roots): (Vec<_>, Vec<_>) = units.iter().partition(|unit| named.contains(&unit.path));
        self.deploy(roots.iter().flat_map(|unit| unit.input.releases.clone()).collect())?;
        // Those that only name one another.
        for unit in others {
            if !self.deployed.contains(&unit.path) {
                self.deploy(unit.input.releases.clone())?;
            }
        }
        Ok(())
    }

    /// Renders what these releases name, and then what the releases in that name.
    fn deploy(&mut self, mut releases: Vec<Manifest>) -> Result<(), Error> {
        while !releases.is_empty() {
            let orders: Vec<_> = releases.drain(..).flat_map(|manifest| self.orders_for(&manifest)).collect();
            self.run(orders.iter().map(|(order, _)| order))?;
            for (order, gap) in orders {
                let (mut input, paths) = self.carry_out(&order);
                input.amend(|_| Some(Amendment::new(Reach::Overrides, format!("its release is not whole: {}", gap?))));
                self.deployed.extend(paths);
                if gap.is_none() {
                    self.deployed_objects.extend(input.entries.iter().map(|entry| as_applied(&entry.manifest)));
                }
                self.checkout.learn(&input.sources);
                releases.append(&mut input.releases);
                self.input.append(input);
            }
        }
        Ok(())
    }

    /// Those that are new, each with what berth lacks of the release. Whatever will not be judged is listed as such.
    fn orders_for(&mut self, manifest: &Manifest) -> Vec<(Order, Option<&'static str>)> {
        let (mut release, mut orders) = (self.release(manifest), Vec::new());
        if !self.selection.renders {
            // The files of a folder are judged anyway, if they are among those given.
            let is_as_it_stands = |target: &Target| match target {
                Target::Folder(folder) => {
                    folder.overlay.adds_nothing()
                        && folder.filling == Filling::default()
                        && self.is_given(&folder.overlay.folder)
                }
                Target::Chart(_) => false,
            };
            if !release.targets.iter().all(is_as_it_stands) {
                release.lacks("what it deploys is judged only with --render");
            }
        } else if self.done.len() >= MOST_ORDERS {
            release.lacks("the releases name one another without end");
        } else {
            self.pass_over_the_excluded(&release);
            orders = Order::all_of(&mut release, manifest, &self.repository);
            orders.retain(|order| {
                let file = order.release.as_ref().map(|(manifest, _)| manifest.file());
                self.done.insert((order.work.clone(), order.filling.clone(), file))
            });
        }
        // The release answers for them, whether or not it is rendered.
        self.rendered.extend(release.value_files);
        let namespace = release.new_namespace.map(|metadata| json!({"metadata": metadata}));
        self.new_namespaces.extend(namespace.and_then(|namespace| Object::decode(Kind::Namespace, &namespace).ok()));
        self.input.unjudged.extend(release.gap.map(|why| Unjudged::of_object(manifest, why, &release.excerpt)));
        orders.into_iter().map(|order| (order, release.gap)).collect()
    }

    /// A file that its Application excludes is deployed nowhere, so it has no namespace to be judged in.
    fn pass_over_the_excluded(&mut self, release: &Release) {
        for target in &release.targets {
            let Target::Folder(target @ Folder { exclude: Some(_), .. }) = target else { continue };
            for file in folder::repository_files(&target.overlay.folder).files {
                if target.excludes(&file) && folder::is_yaml_or_json(&file) {
                    self.repository.skipped.push((repository_path(&file), Reason::Excluded));
                    self.deployed.insert(file);
                }
            }
        }
    }

    fn is_given(&self, folder: &Path) -> bool {
        self.selection.paths.iter().any(|given| given.canonicalize().is_ok_and(|given| folder.starts_with(given)))
    }
}
