//! What a process and its children cost, read from /proc.

use std::{
    fs,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

#[derive(Clone, Copy)]
pub struct Usage {
    /// MiB, children included. Pages that they share count once for each.
    pub resident: f64,
    /// The children's part of `resident`.
    pub workers: f64,
    /// The most that the process itself has had resident.
    pub peak: f64,
    /// Seconds, children included.
    pub cpu: f64,
}

impl Usage {
    pub fn of(pid: u32) -> Self {
        Self::read(pid).expect("the process has ended")
    }

    /// The most that is resident while `work` runs, children included, sampled every 20 ms.
    pub fn peak_during(pid: u32, work: impl FnOnce()) -> f64 {
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            let sampler = scope.spawn(|| {
                let mut peak = 0.0_f64;
                while let Some(usage) = Self::read(pid).filter(|_| !is_over.load(Ordering::Relaxed)) {
                    peak = peak.max(usage.resident).max(usage.peak);
                    thread::sleep(Duration::from_millis(20));
                }
                peak
            });
            let result = catch_unwind(AssertUnwindSafe(work));
            is_over.store(true, Ordering::Relaxed);
            result.map_or_else(|panic| resume_unwind(panic), |()| sampler.join().unwrap())
        })
    }

    fn read(pid: u32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let mebibytes = |field| Some(first_number(status.split_once(field)?.1)? / 1024.0);
        let threads: Vec<PathBuf> =
            fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten().map(|entry| entry.path()).collect();
        let of_threads = |file| threads.iter().filter_map(move |thread| fs::read_to_string(thread.join(file)).ok());
        let children: Vec<_> = fs::read_dir("/proc")
            .ok()?
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(|other| parent_of(*other) == Some(pid))
            .filter_map(Self::read)
            .collect();
        let workers = children.iter().fold(0.0, |sum, child| sum + child.resident);
        let own_cpu = of_threads("schedstat").filter_map(|line| first_number(&line)).sum::<f64>() / 1e9;
        Some(Self {
            resident: mebibytes("VmRSS:")? + workers,
            workers,
            peak: mebibytes("VmHWM:")?,
            cpu: own_cpu + children.iter().map(|child| child.cpu).sum::<f64>(),
        })
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { resident, workers, peak, cpu } = self;
        write!(out, "{resident:.1} MiB (workers {workers:.1}, own peak {peak:.1}), {cpu:.2} s of CPU")
    }
}

fn parent_of(pid: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.split_once("PPid:")?.1.split_whitespace().next()?.parse().ok()
}

fn first_number(text: &str) -> Option<f64> {
    text.split_whitespace().next()?.parse().ok()
}
