//! A Helm release whose objects are all ready already.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use crate::{
    chain::time,
    report::{Report, Samples, note},
    stage::{self, Stage},
    support::{Chart, Namespace, Proxy, Run, WIDGET_API, json},
    usage::Usage,
};

const SAMPLES: usize = 9;

pub fn measure(stage: &Stage, report: &mut Report) {
    let (ns, chart) = installed(stage, 500);
    let file = ns.cluster.folder().join("manifests.yaml");
    fs::write(&file, manifests(500)).unwrap();
    let file = file.to_str().unwrap();
    let kubectl =
        time(ns.kubectl(&["wait", "--for=condition=Ready", "--timeout=10m", "-f", file])).as_secs_f64() * 1000.0;
    note("kubectl wait -f", format!("{kubectl:.0} ms"));
    let run = |flags: [&str; 2]| ns.command(&stage.binary, &["run", flags[0], flags[1]]);
    let forms = [["--helm-release", "shop"], ["--manifests", file]];
    // In turns, since the API server's speed drifts by more than they differ.
    let round = |_| {
        let helm = wait_of_helm(chart.upgrade(&ns, &["--wait", "--debug"]));
        (helm, forms.map(|flags| time(run(flags))))
    };
    let rounds: Vec<_> = (0..SAMPLES).map(round).collect();
    let helm: Samples = rounds.iter().map(|(helm, _)| *helm).collect();
    note("the wait of helm upgrade --wait", &helm);

    for (position, flags) in forms.into_iter().enumerate() {
        let (samples, proxy): (Samples, _) =
            (rounds.iter().map(|(_, own)| own[position]).collect(), Proxy::start(&ns.cluster));
        note(&format!("run {}, whole process", flags[0]), &samples);
        report.at_least(&format!("install: kubectl / run {}", flags[0]), kubectl / samples.median(), 200.0);
        report.at_least(&format!("install: Helm's wait / run {}", flags[0]), helm.median() / samples.median(), 1.0);
        run(flags).env("KUBECONFIG", ns.cluster.kubeconfig_for(&ns.name, None, Some(&proxy.url()))).run().succeeds();
        report.at_most(&format!("install: requests of run {}", flags[0]), proxy.count(|_| true) as f64, 30.0);
    }

    let [small, large] = [(ns, 500), (installed(stage, 5000).0, 5000)].map(|(ns, members)| {
        let run = || ns.command(&stage.binary, &["run", "--helm-release", "shop"]);
        let samples: Samples = (0..SAMPLES).map(|_| time(run())).collect();
        let mut process = run().start();
        let peak = Usage::peak_during(process.id(), || drop(process.wait().succeeds()));
        note(&format!("{members} members"), format!("{samples}; {peak:.1} MiB at most"));
        (samples.median(), peak)
    });
    report.at_most("install: time, 5,000 members / 500", large.0 / small.0, 10.0);
    report.at_most("install: memory, 5,000 members / 500", large.1 / small.1, 10.0);
}

fn manifests(members: usize) -> String {
    let widget = |index| json!({"apiVersion": WIDGET_API, "kind": "Widget", "metadata": {"name": format!("part-{index}")}, "spec": {}});
    (0..members).map(|index| serde_saphyr::to_string(&widget(index)).unwrap()).collect::<Vec<_>>().join("---\n")
}

fn installed(stage: &Stage, members: usize) -> (Namespace, Chart) {
    let (ns, chart) = (stage.ns.cluster.namespace(), Chart::new(&manifests(members)));
    // Faster than this, Helm's requests pile up until the API server drops the connection.
    time(chart.upgrade(&ns, &["--qps=200", "--burst-limit=50"]));
    stage::in_parallel(members, |index| stage::set_ready(&ns, &format!("part-{index}"), true));
    (ns, chart)
}

/// From when Helm logs that it begins to wait, until it logs that it stores the result.
fn wait_of_helm(mut upgrade: Command) -> Duration {
    let mut helm = upgrade.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let lines: Vec<_> =
        BufReader::new(helm.stderr.take().unwrap()).lines().map(|line| (Instant::now(), line.unwrap())).collect();
    assert!(helm.wait().unwrap().success());
    let began = lines.iter().position(|(_, line)| line.contains("waiting for resources")).expect("Helm logged no wait");
    let ended = lines[began..].iter().find(|(_, line)| line.contains("updating release")).expect("Helm logged no end");
    ended.0 - lines[began].0
}
