//! A plain gate holds back the next layer, by whichever route a broken deploy arrives.
//!
//! No commit changes the gate, and Flux checks the health of nothing else, so only the gate can object.

use std::fs;

use crate::{
    flux::{bootstrap, has_applied, reconcile},
    harness::{SOURCE, Story, busybox, rounds},
    support::{
        Gate, HELM_RELEASE, KUSTOMIZATION, Namespace, Object, ROOT, Run, Value, condition, holds_for, json, text,
        wait_until,
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    Values,
    ChartVersion,
    ValuesFrom,
    PostBuild,
    Images,
    Patch,
    /// A Service that selects no pod, which Flux takes for ready at once.
    Selector,
}

struct Pipeline {
    story: Story,
    route: Route,
    flux: Namespace,
    gate: Gate,
}

impl Pipeline {
    fn install(name: &str, route: Route) -> Self {
        let story = Story::new(name, &[KUSTOMIZATION, HELM_RELEASE]);
        story.create_namespace();
        let pipeline = Self { flux: bootstrap(&story), gate: story.shop.gate_named("web"), story, route };
        if pipeline.has_chart() {
            pipeline.publish("0.1.0", "{{ .Values.image }}", "{{ .Values.version }}");
        }
        let commit = pipeline.commit(0, false);
        pipeline.flux.try_apply(pipeline.kustomization("root", &json!({}))).unwrap();
        pipeline.is_released(&commit, 0);
        pipeline
    }

    fn has_chart(&self) -> bool {
        matches!(self.route, Route::Values | Route::ChartVersion | Route::ValuesFrom)
    }

    fn publish(&self, chart_version: &str, image: &str, version: &str) {
        let template = deployment(image, version).to_string();
        self.story.repository.publish("web", chart_version, &[("templates/web.yaml".into(), template)]);
    }

    fn kustomization(&self, name: &str, more: &Value) -> Value {
        let source = json!({"kind": "GitRepository", "name": self.flux.name});
        let mut spec =
            json!({"sourceRef": source, "path": name, "prune": false, "interval": "1h", "retryInterval": "10s"});
        spec.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
        let metadata = json!({"name": name, "namespace": self.flux.name});
        json!({"apiVersion": KUSTOMIZATION, "kind": "Kustomization", "metadata": metadata, "spec": spec})
    }

    fn layer(&self, name: &str) -> Object {
        self.flux.object(KUSTOMIZATION, "Kustomization", name)
    }

    /// Commits a version of the first layer, and a ConfigMap in the next that says whether it is broken.
    fn commit(&self, version: usize, is_broken: bool) -> String {
        let (git, shop, version) = (&self.story.repository, &self.story.shop.name, format!("v{version}"));
        let image = if is_broken && self.route != Route::Selector { self.story.missing_image() } else { busybox() };
        let gate =
            json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "name": "web", "namespace": shop});
        let mut first = json!({"targetNamespace": shop, "healthChecks": [gate], "timeout": "5m"});
        let mut build = json!({"resources": ["all.yaml"]});
        let mut objects = match self.route {
            Route::Values | Route::ChartVersion | Route::ValuesFrom => self.release(&image, &version),
            Route::PostBuild => {
                // Otherwise Flux may apply a commit before it has that commit's variables.
                first["dependsOn"] = json!([{"name": "root"}]);
                first["postBuild"] = json!({"substitute": {"image": image, "version": version}});
                vec![deployment("${image}", "${version}")]
            }
            Route::Images => {
                build["images"] = json!([{"name": "web", "newName": image}]);
                vec![deployment("web", &version)]
            }
            Route::Patch => {
                build["patches"] = json!([{"patch": deployment(&image, &version).to_string()}]);
                vec![deployment("web", "")]
            }
            Route::Selector => {
                let spec =
                    json!({"selector": {"app": if is_broken { "typo" } else { "web" }}, "ports": [{"port": 80}]});
                vec![object("v1", "Service", &spec), deployment(&image, "")]
            }
        };
        objects.push(self.plain_gate());

        let marker = if is_broken { "broken" } else { "healthy" };
        let marker = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": marker}, "data": {"version": version}});
        let next = json!({"targetNamespace": shop, "dependsOn": [{"name": "first"}]});
        git.write("root/all.yaml", &stream(&[self.kustomization("first", &first), self.kustomization("next", &next)]));
        git.write("first/kustomization.yaml", &build.to_string());
        git.write("first/all.yaml", &stream(&objects));
        git.write("next/all.yaml", &stream(&[marker]));
        git.commit()
    }

    fn release(&self, image: &str, version: &str) -> Vec<Value> {
        let values = json!({"image": image, "version": version});
        let chart = json!({"chart": "web", "version": "0.1.0", "sourceRef": {"kind": "HelmRepository", "name": "web"}});
        let remediation = json!({"remediation": {"remediateLastFailure": true}});
        let mut spec = json!({"interval": "1h", "timeout": "20s", "chart": {"spec": chart}, "upgrade": remediation});
        spec["install"] = json!({"timeout": "5m"});
        let url = self.story.localise("https://charts.example.com");
        let mut objects = vec![object(SOURCE, "HelmRepository", &json!({"url": url.trim(), "interval": "1h"}))];
        if self.route == Route::ChartVersion {
            let chart_version = format!("1.0.{}", &version[1..]);
            self.publish(&chart_version, image, version);
            let repository = self.story.shop.object(SOURCE, "HelmRepository", "web");
            repository.try_get().inspect(|_| reconcile(&repository));
            spec["chart"]["spec"]["version"] = chart_version.into();
        } else if self.route == Route::ValuesFrom {
            spec["valuesFrom"] = json!([{"kind": "ConfigMap", "name": "web"}]);
            let metadata = json!({"name": "web", "labels": {"reconcile.fluxcd.io/watch": "Enabled"}});
            let data = json!({"values.yaml": values.to_string()});
            objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}));
        } else {
            spec["values"] = values;
        }
        objects.push(object(HELM_RELEASE, "HelmRelease", &spec));
        objects
    }

    fn plain_gate(&self) -> Value {
        let target = match self.route {
            _ if self.has_chart() => {
                json!({"apiVersion": HELM_RELEASE, "kind": "HelmRelease", "name": "web", "contents": true})
            }
            Route::Selector => json!({"apiVersion": "v1", "kind": "Service", "name": "web"}),
            _ => json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}),
        };
        // A healthy deploy that takes longer recovers, and Flux tries again.
        let spec = json!({"links": [{"name": "web", "budget": "12s", "waitFor": [target]}]});
        object("installgate.io/v1alpha1", "InstallGate", &spec)
    }

    fn has_let_nothing_through(&self) -> bool {
        self.story.shop.object("v1", "ConfigMap", "broken").try_get().is_none()
    }

    #[track_caller]
    fn is_held(&self, commit: &str) {
        let first = self.layer("first").wait_until("the health check of the commit to end", |it| {
            let ready = condition(&it["status"], "Ready");
            text(&it["status"]["lastAttemptedRevision"]).ends_with(commit)
                && (ready["status"] == "True" || ready["reason"] == "HealthCheckFailed")
        });
        let status = self.gate.status();
        assert_eq!(condition(&first["status"], "Ready")["status"], "False", "a stale pass: {status}");
        assert!(self.has_let_nothing_through(), "{status}");
    }

    #[track_caller]
    fn is_released(&self, commit: &str, version: usize) {
        has_applied(&self.layer("next"), commit);
        let web = self.story.shop.object("apps/v1", "Deployment", "web").get();
        let wanted = if self.route == Route::Selector { String::new() } else { format!("v{version}") };
        let template = &web["spec"]["template"];
        let found = [&template["metadata"]["annotations"]["version"], &template["spec"]["containers"][0]["image"]];
        assert_eq!(found.map(text), [wanted, busybox()], "a stale pass");
        assert_eq!((&web["status"]["replicas"], &web["status"]["readyReplicas"]), (&json!(1), &json!(1)), "{web}");
        assert!(self.has_let_nothing_through());
    }
}

fn object(api_version: &str, kind: &str, spec: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": spec})
}

fn deployment(image: &str, version: &str) -> Value {
    let container = json!({"name": "web", "image": image, "command": ["sh", "-c", "trap exit TERM; sleep 1d & wait"]});
    let metadata = json!({"labels": {"app": "web"}, "annotations": {"version": version}});
    let template = json!({"metadata": metadata, "spec": {"containers": [container]}});
    object("apps/v1", "Deployment", &json!({"selector": {"matchLabels": {"app": "web"}}, "template": template}))
}

fn stream(objects: &[Value]) -> String {
    objects.iter().map(|it| serde_saphyr::to_string(it).unwrap()).collect::<Vec<_>>().join("---\n")
}

/// Each round has a broken commit, and then by turns a fix and a revert.
fn holds_and_releases(name: &str, route: Route) {
    let pipeline = Pipeline::install(name, route);
    let mut healthy = (String::new(), 0);
    for round in 0..rounds() {
        pipeline.is_held(&pipeline.commit(2 * round + 1, true));
        if round % 2 == 0 {
            healthy = (pipeline.commit(2 * round + 2, false), 2 * round + 2);
        } else {
            healthy.0 = pipeline.story.repository.revert_to(&healthy.0);
        }
        pipeline.is_released(&healthy.0, healthy.1);
    }
    println!("{route:?}: {} broken commits held back, in {} runs", rounds(), pipeline.gate.status()["run"]);
}

#[test]
fn new_values() {
    holds_and_releases("flux-values", Route::Values);
}

#[test]
fn a_new_chart_version() {
    holds_and_releases("flux-chart-version", Route::ChartVersion);
}

#[test]
fn values_from_a_config_map() {
    holds_and_releases("flux-values-from", Route::ValuesFrom);
}

#[test]
fn a_substituted_variable() {
    holds_and_releases("flux-post-build", Route::PostBuild);
}

#[test]
fn an_images_entry() {
    holds_and_releases("flux-images", Route::Images);
}

#[test]
fn a_patch() {
    holds_and_releases("flux-patch", Route::Patch);
}

#[test]
fn a_service_that_flux_takes_for_ready_at_once() {
    holds_and_releases("flux-selector", Route::Selector);
}

#[test]
#[ignore = "it stops the operator, so make test-gitops runs it last"]
fn with_the_policy_while_the_operator_is_stopped() {
    let pipeline = Pipeline::install("flux-operator-stopped", Route::Images);
    let (story, system) = (&pipeline.story, Namespace::existing(pipeline.story.cluster(), "installgate-system"));
    let policy = fs::read_to_string(format!("{ROOT}/deploy/flux/policy.yaml")).unwrap();
    let policy = story.localise(&policy.replace("installgate-source-revision", "shop"));
    let operator = system.object("apps/v1", "Deployment", "installgate");
    let replicas = operator.get()["spec"]["replicas"].take();
    story.shop.apply(&policy);

    for round in 0..rounds() {
        operator.patch(&json!({"spec": {"replicas": 0}}));
        wait_until("the operator to stop", || system.list("v1", "Pod", "").is_empty());
        let commit = pipeline.commit(2 * round + 1, true);
        pipeline.gate.wait_until("it has the commit", |it| text(&it["spec"]["sourceRevision"]).ends_with(&commit));
        holds_for(10, "Flux waits", || condition(&pipeline.layer("first").status(), "Ready")["status"] == "Unknown");
        operator.patch(&json!({"spec": {"replicas": replicas}}));
        pipeline.is_held(&commit);
        pipeline.is_released(&pipeline.commit(2 * round + 2, false), 2 * round + 2);
    }
    story.shop.kubectl(&["delete", "-f=-"]).run_with_input(policy).succeeds();
}
