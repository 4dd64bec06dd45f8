//! The built operator, as a process that holds only the rights of the shipped ServiceAccount.

use std::{
    fs,
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
};

use rustix::process::Signal;

use super::{BINARY, Cluster, Output, PATIENCE, Process, Proxy, Run, wait_until};

const NAMESPACE: &str = "installgate-system";
const SERVICE_ACCOUNT: &str = "installgate";

#[derive(Clone)]
#[must_use]
pub struct OperatorBuilder {
    cluster: Cluster,
    binary: PathBuf,
    shard: Option<String>,
    trusted: Vec<String>,
    server: Option<String>,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
}

impl OperatorBuilder {
    /// An operator for every gate in the cluster, which should therefore be a private one.
    pub fn new(cluster: &Cluster) -> Self {
        let cluster = cluster.clone();
        Self {
            cluster,
            binary: BINARY.into(),
            shard: None,
            trusted: vec![],
            server: None,
            arguments: vec![],
            environment: vec![],
        }
    }

    /// Runs another build than the tests' own.
    pub fn binary(self, path: &Path) -> Self {
        Self { binary: path.to_owned(), ..self }
    }

    /// Replaces `--watch-label-selector`.
    pub fn shard(self, selector: &str) -> Self {
        Self { shard: Some(selector.to_owned()), ..self }
    }

    /// Replaces `--trusted-namespaces`; an empty list trusts none.
    pub fn trusting(self, namespaces: &[&str]) -> Self {
        Self { trusted: namespaces.iter().map(ToString::to_string).collect(), ..self }
    }

    pub fn through(self, proxy: &Proxy) -> Self {
        Self { server: Some(proxy.url()), ..self }
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.arguments.extend(arguments.iter().map(ToString::to_string));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Starts it and waits for `/readyz`.
    #[track_caller]
    pub fn start(&self) -> Operator {
        let mut operator = self.spawn();
        operator.wait_until_ready();
        operator
    }

    /// Starts it and does not wait.
    pub fn spawn(&self) -> Operator {
        let token = self.cluster.token(NAMESPACE, SERVICE_ACCOUNT);
        let kubeconfig = self.cluster.kubeconfig_for(NAMESPACE, Some(&token), self.server.as_deref());
        let address = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).unwrap();
        let mut command = self.cluster.command(&self.binary);
        command.env("KUBECONFIG", kubeconfig).envs(self.environment.clone());
        command.args(["operator", "--listen", &address.to_string()]).args(&self.arguments);
        if let Some(selector) = &self.shard {
            command.args(["--watch-label-selector", selector]);
        }
        if !self.trusted.is_empty() {
            command.args(["--trusted-namespaces", &self.trusted.join(",")]);
        }
        let process = command.start();
        let pid_file = self.cluster.folder().join(format!("operator-{}.pid", process.id()));
        fs::write(&pid_file, process.id().to_string()).unwrap();
        Operator { process, address, pid_file, builder: self.clone() }
    }
}

/// Killed when dropped, so bind it to a name: `let _operator = …`.
#[must_use]
pub struct Operator {
    process: Process,
    address: SocketAddr,
    /// Lets `scripts/cluster` end the process if the test is killed.
    pid_file: PathBuf,
    builder: OperatorBuilder,
}

impl Operator {
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn is_running(&mut self) -> bool {
        self.process.is_running()
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        wait_until("the operator to be ready", || {
            assert!(self.is_running(), "the operator ended");
            matches!(self.http_get("/readyz"), Some((200, _)))
        });
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process.signal(Signal::KILL);
        self.wait();
    }

    /// Sends SIGTERM and waits for the end.
    pub fn terminate(&mut self) -> Output {
        self.process.signal(Signal::TERM);
        self.wait()
    }

    pub fn freeze(&mut self) {
        self.process.signal(Signal::STOP);
    }

    pub fn thaw(&mut self) {
        self.process.signal(Signal::CONT);
    }

    #[track_caller]
    pub fn wait(&mut self) -> Output {
        let output = self.process.wait();
        let _ = fs::remove_file(&self.pid_file);
        output
    }

    /// Kills it if it still runs, and starts it again with the same flags and an empty log.
    #[track_caller]
    pub fn restart(&mut self) {
        if self.is_running() {
            self.kill();
        }
        *self = self.builder.start();
    }

    pub fn log(&self) -> String {
        self.process.stdout() + &self.process.stderr()
    }

    /// The status code and body from its own port, if it answers.
    pub fn http_get(&self, path: &str) -> Option<(u16, String)> {
        let mut stream = TcpStream::connect(self.address).ok()?;
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).ok()?;
        let (head, body) = reply.split_once("\r\n\r\n")?;
        Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
    }

    #[track_caller]
    pub fn metrics(&self) -> String {
        self.http_get("/metrics").expect("the operator does not answer").1
    }

    /// The sum of a metric's samples that have all these labels, each written as `phase="Passed"`.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let metrics = self.metrics();
        let samples = metrics.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        let chosen = samples.filter(|line| labels.iter().all(|label| line.contains(label)));
        chosen.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.pid_file);
    }
}
