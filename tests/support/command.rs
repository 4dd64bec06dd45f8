//! Running programs, to their end or in the background.

use std::{
    env,
    fs::{self, File},
    io::{self, Seek, Write},
    process::{Child, Command, Stdio},
    thread,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::wait_for;

/// The built `installgate`.
pub const BINARY: &str = env!("CARGO_BIN_EXE_installgate");
/// The checkout.
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

const LINES_SHOWN_ON_FAILURE: usize = 60;

/// For a test that needs a system program: says so if it is missing, and fails if no test may be skipped.
#[track_caller]
pub fn has_program(name: &str) -> bool {
    if env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(name).is_file()) {
        return true;
    }
    skip(name);
    false
}

/// Says that the test cannot run without `need`, and fails if no test may be skipped.
#[track_caller]
pub fn skip(need: &str) {
    assert!(env::var_os("INSTALLGATE_TEST_ALL").is_none(), "this needs {need}, and INSTALLGATE_TEST_ALL is set");
    // Not eprintln, whose output is hidden when a test passes.
    let _ = writeln!(io::stderr(), "SKIPPED: {} needs {need}", thread::current().name().unwrap_or("a test"));
}

pub trait Run {
    /// Starts the program in the background.
    fn start_with_input(&mut self, input: &[u8]) -> Process;

    fn start(&mut self) -> Process {
        self.start_with_input(b"")
    }

    #[track_caller]
    fn run(&mut self) -> Output {
        self.start().wait()
    }

    #[track_caller]
    fn run_with_input(&mut self, input: impl AsRef<[u8]>) -> Output {
        self.start_with_input(input.as_ref()).wait()
    }
}

impl Run for Command {
    fn start_with_input(&mut self, input: &[u8]) -> Process {
        // Files, unlike pipes, never fill up and can be read while the program runs.
        let files = TempDir::new().unwrap();
        let output = |name| Stdio::from(File::create(files.path().join(name)).unwrap());
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input).and_then(|()| stdin.rewind()).unwrap();
        let words = [self.get_program()].into_iter().chain(self.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let spawned = self.stdin(stdin).stdout(output("stdout")).stderr(output("stderr")).spawn();
        Process { child: spawned.unwrap_or_else(|error| panic!("cannot start {line}: {error}")), line, files }
    }
}

/// A program that was started. It is killed when this is dropped.
pub struct Process {
    child: Child,
    line: String,
    files: TempDir,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        assert_eq!(self.child.try_wait().unwrap(), None, "{} has already ended", self.line);
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    /// Waits until it has printed `part`, on either stream.
    #[track_caller]
    pub fn wait_for_output(&mut self, part: &str) {
        wait_for(&format!("{} to print {part:?}", self.line), || {
            let is_running = self.is_running();
            let has_printed = (self.stdout() + &self.stderr()).contains(part);
            assert!(has_printed || is_running, "it ended without printing {part:?}");
            has_printed.then_some(())
        });
    }

    #[track_caller]
    pub fn wait(&mut self) -> Output {
        let status = wait_for(&format!("the end of {}", self.line), || self.child.try_wait().unwrap());
        Output { line: self.line.clone(), code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.files.path().join(name)).unwrap_or_default()).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            let printed = self.stdout() + &self.stderr();
            let lines: Vec<_> = printed.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LINES_SHOWN_ON_FAILURE)..];
            eprintln!("---- last output of {}\n{}", self.line, tail.join("\n"));
        }
    }
}

#[derive(Debug)]
pub struct Output {
    line: String,
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Asserts exit code 0, and gives stdout.
    #[track_caller]
    pub fn succeeds(self) -> String {
        self.exits_with(0).stdout
    }

    /// Asserts any other exit code, and gives stderr.
    #[track_caller]
    pub fn fails(self) -> String {
        assert_ne!(self.code, Some(0), "{} succeeded:\n{}{}", self.line, self.stdout, self.stderr);
        self.stderr
    }

    #[track_caller]
    pub fn exits_with(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "exit code of {}:\n{}{}", self.line, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
