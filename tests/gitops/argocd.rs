//! The recipes of docs/argocd.md, from the first install to a rollback.

use crate::{
    harness::{APPLICATION, Story, is_held, rounds},
    support::{Namespace, Object, Run, Value, assert_contains, items, json, text},
};

/// What a webhook from the Git server does. Argo CD loses a request that comes during another refresh.
fn refresh(application: &Object, commit: String) -> String {
    application.wait_until("it has seen the commit", |it| {
        let has_seen = it["status"]["sync"]["revision"] == commit;
        if !has_seen {
            application.patch(&json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}));
        }
        has_seen
    });
    commit
}

/// Returns what the sync of this commit said of the gate.
#[track_caller]
fn sync_ends(application: &Object, commit: &str, phase: &str) -> String {
    let ended = application.wait_until(&format!("the sync of {commit} to end"), |it| {
        let operation = &it["status"]["operationState"];
        operation["syncResult"]["revision"] == commit && operation["phase"] != "Running"
    });
    let operation = &ended["status"]["operationState"];
    assert_eq!((text(&operation["phase"]), &operation["retryCount"]), (phase, &Value::Null), "{operation}");
    let gate = items(&operation["syncResult"]["resources"]).iter().find(|it| it["kind"] == "InstallGate");
    text(&gate.unwrap()["message"]).to_owned()
}

#[track_caller]
fn is_syncing(application: &Object) {
    assert_eq!(application.status()["operationState"]["phase"], "Running");
}

#[test]
fn a_hook_gate_decides_the_sync_of_one_application() {
    let story = Story::new("argocd-hook", &[APPLICATION]);
    let (git, gate) = (&story.repository, story.shop.gate_named(&story.shop.name));
    let argocd = Namespace::existing(story.cluster(), "argocd");
    git.write_folder("manifests", &story.example_folder("argocd/manifests"));
    let first = git.commit();
    let application = argocd.apply(&story.example("argocd/application.yaml"));
    let push = || refresh(&application, git.commit());

    is_held(&gate, |_| true, "database", "1.7.0");
    story.licence("1.7.0");
    is_held(&gate, |_| true, "web", "2.4.0");
    is_syncing(&application);
    story.licence("2.4.0");
    sync_ends(&application, &first, "Succeeded");
    story.runs("web", "2.4.0");

    let old_gate = gate.get()["metadata"]["uid"].take();
    git.edit("manifests/database.yaml", "1.7.0", "1.8.0");
    let upgrade = push();
    is_held(&gate, |status| status["gateUid"] != old_gate, "database", "1.8.0");
    is_syncing(&application);
    story.licence("1.8.0");
    sync_ends(&application, &upgrade, "Succeeded");
    story.runs("database", "1.8.0");

    // Argo CD never takes a StatefulSet for Degraded, so only the gate can end this sync.
    git.edit("manifests/database.yaml", "1.8.0", "1.9.0");
    git.edit("manifests/gate.yaml", "budget: 15m", "budget: 30s");
    assert_contains(&sync_ends(&application, &push(), "Failed"), &["database", "Secret licence-1.9.0 does not exist"]);
    let outside = ["run", &format!("applications.argoproj.io/{}", application.name), "--budget=1s"];
    let printed = argocd.installgate(&outside).run().exits_with(1);
    assert_contains(
        &(printed.stdout + &printed.stderr),
        &["the last sync ended as Failed: InstallGate/", "cause MissingSecret"],
    );

    story.licence("1.9.1");
    git.edit("manifests/database.yaml", "1.9.0", "1.9.1");
    git.edit("manifests/gate.yaml", "budget: 30s", "budget: 15m");
    sync_ends(&application, &push(), "Succeeded");
    story.runs("database", "1.9.1");

    let commit = git.revert_to(&upgrade);
    sync_ends(&application, &refresh(&application, commit.clone()), "Succeeded");
    story.runs("database", "1.8.0");

    Rounds {
        story: &story,
        database: "manifests/database.yaml",
        gate: "manifests/gate.yaml",
        web: "manifests/web.yaml",
    }
    .play(commit, |commit, phase| drop(sync_ends(&application, &refresh(&application, commit.into()), phase)));
}

#[test]
fn a_gate_between_two_applications_holds_back_the_second() {
    let story = Story::new("argocd-apps", &[APPLICATION]);
    let argocd = Namespace::existing(story.cluster(), "argocd");
    let name = format!("{}-database", story.shop.name);
    let (git, gate, child) =
        (&story.repository, argocd.gate_named(&name), argocd.object(APPLICATION, "Application", &name));
    git.write_folder("apps", &story.example_folder("argocd-apps/apps"));
    git.write("database/database.yaml", &story.example("argocd/manifests/database.yaml"));
    git.write("web/web.yaml", &story.example("argocd/manifests/web.yaml"));
    let first = git.commit();
    let parent = argocd.apply(&story.example("argocd-apps/application.yaml"));
    let push = || refresh(&parent, git.commit());
    let web = argocd.object(APPLICATION, "Application", &format!("{}-web", story.shop.name));
    let web_commit = || text(&web.try_get().unwrap_or_default()["spec"]["source"]["targetRevision"]).to_owned();
    let is_deployed = |commit: &str, database: &str| {
        sync_ends(&parent, commit, "Succeeded");
        story.runs("database", database);
        assert_eq!(web_commit(), commit);
    };

    is_held(&gate, |status| status["sourceRevision"] == first, "database", "1.7.0");
    assert_eq!(web_commit(), "");
    story.licence("1.7.0");
    is_deployed(&first, "1.7.0");

    git.edit("database/database.yaml", "1.7.0", "1.8.0");
    let upgrade = push();
    is_held(&gate, |status| status["sourceRevision"] == upgrade, "database", "1.8.0");
    story.expect_cause("application-progressing", &gate, &child, "MissingSecret Pod/database-0", &["licence-1.8.0"]);
    assert_eq!(web_commit(), first);
    story.licence("1.8.0");
    is_deployed(&upgrade, "1.8.0");

    git.edit("database/database.yaml", "1.8.0", "1.9.0");
    git.edit("apps/templates/gate.yaml", "budget: 15m", "budget: 40s");
    assert_contains(&sync_ends(&parent, &push(), "Failed"), &["database", "Secret licence-1.9.0 does not exist"]);
    parent.wait_until("it is Degraded", |it| it["status"]["health"]["status"] == "Degraded");
    assert_eq!(web_commit(), upgrade);

    // A commit that does not render leaves the last one's objects as they are.
    git.write("database/broken.yaml", "apiVersion: v1\nmetadata: {}\nkind: [");
    git.edit("apps/templates/gate.yaml", "budget: 40s", "budget: 30s");
    assert_contains(&sync_ends(&parent, &push(), "Failed"), &["ComparisonError"]);
    story.expect_cause("application-unrendered", &gate, &child, "ConditionFailing Application/", &["broken.yaml"]);

    story.licence("1.9.1");
    git.write("database/broken.yaml", "");
    git.edit("database/database.yaml", "1.9.0", "1.9.1");
    git.edit("apps/templates/gate.yaml", "budget: 30s", "budget: 15m");
    is_deployed(&push(), "1.9.1");

    let commit = git.revert_to(&upgrade);
    is_deployed(&refresh(&parent, commit.clone()), "1.8.0");

    let gate = "apps/templates/gate.yaml";
    Rounds { story: &story, database: "database/database.yaml", gate, web: "web/web.yaml" }.play(
        commit,
        |commit, phase| {
            sync_ends(&parent, &refresh(&parent, commit.into()), phase);
            assert_eq!(web_commit() == commit, phase == "Succeeded");
        },
    );
}

#[test]
fn an_application_waits_for_another_with_no_parent() {
    let story = Story::new("argocd-depends-on", &[APPLICATION]);
    let (git, argocd) = (&story.repository, Namespace::existing(story.cluster(), "argocd"));
    git.write("database/database.yaml", &story.example("argocd/manifests/database.yaml"));

    git.write("web/web.yaml", &story.example("argocd/manifests/web.yaml"));
    git.write("web/gate.yaml", &story.example("argocd-depends-on/gate.yaml"));
    let first = git.commit();
    let web = argocd.apply(&story.example("argocd-depends-on/applications.yaml"));
    let database = argocd.object(APPLICATION, "Application", &format!("{}-database", story.shop.name));
    let gate = story.shop.gate_named("database");
    let web_version = || story.version_of("apps/v1", "Deployment", "web");

    is_held(&gate, |_| true, "database", "1.7.0");
    assert_eq!(web_version(), "");
    story.licence("1.7.0");
    sync_ends(&web, &first, "Succeeded");
    story.runs("database", "1.7.0");

    // One commit changes both, and web hears of it while database is still Synced and Healthy at the one before.
    git.edit("database/database.yaml", "1.7.0", "1.8.0");
    git.edit("web/web.yaml", "2.4.0", "2.5.0");
    let old_gate = gate.get()["metadata"]["uid"].take();
    let upgrade = refresh(&web, git.commit());
    let new_gate = gate.wait_until("the new gate has looked", |it| {
        it["metadata"]["uid"] != old_gate && it["status"]["phase"].is_string()
    });
    assert_eq!(new_gate["status"]["phase"], "Waiting");
    refresh(&database, upgrade.clone());
    is_held(&gate, |_| true, "database", "1.8.0");
    assert_eq!(web_version(), "2.4.0");
    story.licence("1.8.0");
    sync_ends(&web, &upgrade, "Succeeded");
    story.runs("database", "1.8.0");
    assert_eq!(web_version(), "2.5.0");

    let rounds =
        Rounds { story: &story, database: "database/database.yaml", gate: "web/gate.yaml", web: "web/web.yaml" };
    rounds.play(upgrade, |commit, phase| {
        let (old_gate, old_web) =
            (gate.get()["metadata"]["uid"].take(), story.shop.object("apps/v1", "Deployment", "web"));
        let generation = old_web.get()["metadata"]["generation"].take();
        refresh(&web, commit.into());
        gate.wait_until("the new gate has looked", |it| {
            it["metadata"]["uid"] != old_gate && it["status"]["phase"].is_string()
        });
        sync_ends(&web, &refresh(&database, commit.into()), phase);
        assert_eq!(old_web.get()["metadata"]["generation"] == generation, phase == "Failed");
    });
}

/// The paths of a story's files in Git, where the database is at 1.8.0.
struct Rounds<'a> {
    story: &'a Story,
    database: &'a str,
    gate: &'a str,
    web: &'a str,
}

impl Rounds<'_> {
    /// Each round has a commit that breaks the database and changes web, and then by turns a fix and a revert.
    fn play(&self, mut healthy: String, sync: impl Fn(&str, &str)) {
        let (git, mut version) = (&self.story.repository, "1.8.0".to_owned());
        let web = self.story.example("argocd/manifests/web.yaml");
        let change_web =
            |seconds: usize| git.write(self.web, &format!("{web}  progressDeadlineSeconds: {}\n", 1000 + seconds));
        for round in 0..rounds() {
            let (broken, fixed) = (format!("3.{round}.0"), format!("3.{round}.1"));
            git.edit(self.database, &version, &broken);
            git.edit(self.gate, "budget: 15m", "budget: 10s");
            change_web(2 * round);
            sync(&git.commit(), "Failed");

            git.restore(&healthy);
            if round % 2 == 0 {
                self.story.licence(&fixed);
                git.edit(self.database, &version, &fixed);
                version = fixed;
            }
            change_web(2 * round + 1);
            healthy = git.commit();
            sync(&healthy, "Succeeded");
            self.story.runs("database", &version);
        }
    }
}

/// What a pipeline does that pushes, runs `argocd app sync --async` and waits.
#[test]
fn the_last_commit_does_not_pass_for_one_that_is_being_synced() {
    let story = Story::new("argocd-manual", &[APPLICATION]);
    let (git, argocd) = (&story.repository, Namespace::existing(story.cluster(), "argocd"));
    story.create_namespace();
    git.write("manifests/web.yaml", &story.example("argocd/manifests/web.yaml"));
    let first = git.commit();
    let application = argocd.apply(&story.example("argocd/application.yaml").replace("automated: {prune: true}", ""));
    let sync_and_wait = |commit: &str, budget: &str| {
        application.patch(&json!({"operation": {"sync": {"revision": commit}}}));
        argocd
            .installgate(&["run", &format!("applications.argoproj.io/{}", application.name), "--budget", budget])
            .run()
    };
    story.licence("2.4.0");
    sync_and_wait(&first, "10m").succeeds();

    git.edit("manifests/web.yaml", "2.4.0", "2.5.0");
    let printed = sync_and_wait(&git.commit(), "30s").exits_with(1);
    assert_contains(&(printed.stdout + &printed.stderr), &["Secret licence-2.5.0 does not exist"]);
}

/// The trap that the recipes avoid. If this fails, Argo CD has changed, and they can be simpler.
#[test]
fn with_a_second_wave_a_failed_gate_does_not_end_the_sync() {
    let story = Story::new("argocd-waves", &[APPLICATION]);
    let git = &story.repository;
    git.write_folder("manifests", &story.example_folder("argocd/manifests"));
    git.edit(
        "manifests/web.yaml",
        "  name: web\nspec",
        "  name: web\n  annotations: {argocd.argoproj.io/sync-wave: '1'}\nspec",
    );
    git.edit("manifests/gate.yaml", "budget: 15m", "budget: 1s");
    git.commit();
    let application = Namespace::existing(story.cluster(), "argocd").apply(&story.example("argocd/application.yaml"));
    application.wait_until("Argo CD has seen the gate fail", |it| {
        let resources = items(&it["status"]["operationState"]["syncResult"]["resources"]);
        resources.iter().any(|it| it["kind"] == "InstallGate" && it["hookPhase"] == "Failed")
    });
    crate::support::holds_for(10, "the sync runs", || application.status()["operationState"]["phase"] == "Running");

    // A hook has a finalizer until its sync has ended.
    story.licence("1.7.0");
    application.wait_until("the sync fails", |it| it["status"]["operationState"]["phase"] == "Failed");
}
