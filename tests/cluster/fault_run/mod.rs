//! Drives hundreds of gates with known timelines through every fault at once, and checks each status that is stored.
//!
//! A seed fixes the timelines and the order and timing of the faults, but not how they interleave with the operator.

mod checker;
mod deploys;
mod faults;
mod heavy_tenant;
mod player;
mod timeline;
mod witness;

use std::{
    env,
    fmt::Write,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use parking_lot::Mutex;

use self::{
    checker::Restart,
    deploys::DeployedGate,
    heavy_tenant::HeavyTenant,
    player::{Player, Record},
    timeline::Timeline,
    witness::{Statuses, Witness},
};
use crate::{
    access::{ACCOUNT, create_account, grant},
    support::{BINARY, Cluster, Kind, Operator, OperatorBuilder, PATIENCE, Proxy, WIDGET_API},
};

const NAMESPACES: usize = 8;
/// Gates in the other namespaces name a ServiceAccount, so that access reviews meet the faults too.
const TRUSTED: usize = 5;

#[test]
fn short_form() {
    let wrongs = run(1, 200);
    assert!(wrongs.is_empty(), "{wrongs}");
}

#[test]
#[ignore = "part of make faults"]
fn long_form() {
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse::<u64>().expect(name));
    let (first, gates) = (setting("FIRST_SEED", 1), setting("GATES", 400).try_into().unwrap());
    let run = |seed| run(seed, gates);
    let (seeds, wrongs) = (Mutex::new(first..first + setting("SEEDS", 25)), Mutex::new(String::new()));
    let next_seed = || seeds.lock().next();
    thread::scope(|scope| {
        for _ in 0..setting("AT_ONCE", 2) {
            scope.spawn(|| std::iter::from_fn(next_seed).map(run).for_each(|found| wrongs.lock().push_str(&found)));
        }
    });
    let wrongs = wrongs.into_inner();
    assert!(wrongs.is_empty(), "{wrongs}");
}

/// Prints a line of figures, and describes the gates that went wrong.
fn run(seed: u64, gates: usize) -> String {
    let (cluster, mut rng) = (Cluster::private(), Rng::with_seed(seed));
    Kind::new(WIDGET_API, "Widget").install(&cluster);
    let namespaces: Vec<_> = (0..NAMESPACES).map(|_| cluster.namespace()).collect();
    for ns in &namespaces[TRUSTED..] {
        create_account(ns);
        grant(ns, ns, "{apiGroups: ['', batch, example.com], resources: [widgets, jobs, pods, events], verbs: [list]}");
    }
    let timelines: Vec<_> = (0..gates).map(|number| Timeline::draw(number, &mut rng)).collect();
    let players = namespaces.iter().zip(timelines.chunks(gates.div_ceil(NAMESPACES))).enumerate();
    let players: Vec<_> =
        players.map(|(at, (ns, timelines))| Player::new(ns, (at >= TRUSTED).then_some(ACCOUNT), timelines)).collect();

    let (proxy, witness) = (Proxy::start(&cluster), Witness::start(&cluster));
    let trusted: Vec<_> = namespaces[..TRUSTED].iter().map(|ns| ns.name.as_str()).collect();
    let operator = OperatorBuilder::new(&cluster).trusting(&trusted).through(&proxy).args(&["--leader-elect"]);
    let operator = operator.binary(&env::var_os("INSTALLGATE_BINARY").map_or(BINARY.into(), PathBuf::from));
    let heavy = HeavyTenant::new(&cluster);
    let mut deployed: Vec<_> = (0..gates / 5).map(|number| DeployedGate::create(&namespaces[0], number)).collect();
    let mut replicas = [operator.start(), operator.start()];

    let (start, mut process_rng, mut deploy_rng) = (Instant::now(), rng.fork(), rng.fork());
    let (records, struck, restart) = thread::scope(|scope| {
        let playing: Vec<_> = players.into_iter().map(|player| scope.spawn(move || player.play(start))).collect();
        scope.spawn(|| deploys::play(&namespaces[0], &mut deployed, start, &mut deploy_rng));
        let processes = scope.spawn(|| faults::disturb_processes(&cluster, &mut replicas, &mut process_rng));
        let struck = thread::scope(|scope| {
            scope.spawn(|| heavy.churn(&cluster, || processes.is_finished()));
            faults::disturb_wire(&proxy, &mut rng, || processes.is_finished())
        });
        let records: Vec<_> = playing.into_iter().flat_map(|player| player.join().unwrap()).collect();
        (records, struck, processes.join().unwrap())
    });

    let calm = Instant::now();
    let is_settled = || {
        let statuses = witness.statuses();
        records.iter().all(|it| checker::has_verdict(it, &statuses))
            && deployed.iter().all(|it| it.has_verdict(&statuses))
    };
    while !is_settled() && calm.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(250));
    }
    let statuses = witness.statuses();
    let ended = |phase: &str| records.iter().filter(|it| checker::last_status(it, &statuses)["phase"] == phase).count();
    let wrong = records.iter().filter(|record| !checker::check(record, &statuses, &restart).is_empty()).count();
    let lost = records.iter().filter(|it| checker::has_lost_its_job(it, checker::last_status(it, &statuses), &restart));
    let is_extended = |it: &&Record| checker::last_status(it, &statuses)["links"][0]["windowExtended"] == true;
    let (lost, extended) = (lost.count(), records.iter().filter(is_extended).count());
    let wrong_deploys: Vec<_> = deployed.iter().filter_map(|gate| gate.describe_wrong(&statuses)).collect();
    println!("seed {seed}: {} gates with new versions, {} wrong", deployed.len(), wrong_deploys.len());
    println!(
        "seed {seed}: {} passed, {} failed, {wrong} wrong; {lost} Jobs lost, {extended} windows extended; \
         {} statuses checked in {} s; struck {struck:?}",
        ended("Passed"),
        ended("Failed"),
        statuses.values().map(Vec::len).sum::<usize>(),
        start.elapsed().as_secs(),
    );
    assert!(replicas.iter_mut().all(Operator::is_running), "seed {seed}: an operator ended by itself");
    describe_wrongs(seed, &records, &statuses, &restart) + &wrong_deploys.concat()
}

fn describe_wrongs(seed: u64, records: &[Record], statuses: &Statuses, restart: &Restart) -> String {
    let mut report = String::new();
    let checked = records.iter().map(|record| (record, checker::check(record, statuses, restart)));
    for (record, wrongs) in checked.filter(|(_, wrongs)| !wrongs.is_empty()).take(5) {
        writeln!(report, "seed {seed}, gate {}: {wrongs:?}\n  {record:?}", record.timeline.name).unwrap();
        for status in record.lives.iter().filter_map(|life| statuses.get(&life.uid)).flatten() {
            writeln!(report, "  {}", status["links"]).unwrap();
        }
    }
    report
}
