//! A link that names 8 small Secrets, beside 80 of 300 KB, over a connection of 20 Mbit/s.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread::{self, sleep},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    report::Report,
    stage::{self, Stage},
    support::{Run, json, text, yaml},
};

const BYTES_A_SECOND: f64 = 2_500_000.0;

pub fn measure(stage: &Stage, report: &mut Report) {
    let ns = &stage.ns;
    let secret = |name: String, bytes| {
        let data = json!({"value": "x".repeat(bytes)});
        stage::create(
            ns,
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}),
        );
        json!({"apiVersion": "v1", "kind": "Secret", "name": name})
    };
    stage::in_parallel(80, |number| drop(secret(format!("large-{number}"), 300_000)));
    let gate = stage::wide_gate("secrets", (0..8).map(|number| secret(format!("small-{number}"), 10)));
    let config = yaml(&std::fs::read_to_string(ns.kubeconfig()).unwrap());
    let (relay, received) = relay(text(&config["clusters"][0]["cluster"]["server"]).trim_start_matches("https://"));

    let mut run = ns.command(&stage.binary, &["run", "-f", "-"]);
    run.env("KUBECONFIG", ns.cluster.kubeconfig_for(&ns.name, None, Some(&format!("https://{relay}"))));
    let began = Instant::now();
    run.run_with_input(gate.to_string()).succeeds();

    report.at_most("slow link: seconds for 8 names", began.elapsed().as_secs_f64(), 2.0);
    report.at_most("slow link: MB read", *received.lock() as f64 / 1e6, 2.0);
}

/// Passes connections on to `server`. Gives its address, and the bytes that have come back, which share one rate.
fn relay(server: &str) -> (String, Arc<Mutex<usize>>) {
    let (listener, received) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(0)));
    let (address, server, count) = (listener.local_addr().unwrap().to_string(), server.to_owned(), received.clone());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (upstream, count) = (TcpStream::connect(&server).unwrap(), count.clone());
            let [mut from, mut to] = [&client, &upstream].map(|it| it.set_nodelay(true).and(it.try_clone()).unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both)));
            thread::spawn(move || throttle(upstream, client, &count));
        }
    });
    (address, received)
}

fn throttle(mut from: TcpStream, mut to: TcpStream, count: &Mutex<usize>) -> io::Result<()> {
    let mut buffer = [0; 16 * 1024];
    while let length @ 1.. = from.read(&mut buffer)? {
        let mut count = count.lock();
        *count += length;
        sleep(Duration::from_secs_f64(length as f64 / BYTES_A_SECOND));
        drop(count);
        to.write_all(&buffer[..length])?;
    }
    Ok(())
}
