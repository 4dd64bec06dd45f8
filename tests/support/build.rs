//! Builds started from a test, which may take longer than any wait.

use std::{env, process::Command};

use super::ROOT;

pub trait Build {
    /// Runs in the checkout unless told otherwise, for as long as it takes, and asserts success.
    fn builds(&mut self);
}

impl Build for Command {
    #[track_caller]
    fn builds(&mut self) {
        // Build scripts watch what cargo tells a test about its package, and would rebuild their crates.
        for (name, _) in env::vars_os() {
            if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                self.env_remove(name);
            }
        }
        if self.get_current_dir().is_none() {
            self.current_dir(ROOT);
        }
        let output = self.output().unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"));
        assert!(output.status.success(), "{self:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    }
}
