use std::{collections::HashMap, fs::File, io::Write, os::fd::FromRawFd};

/// Counts the operator's progress, as bench/operators/protocol.ts describes.
pub struct Tally {
    pub reconciles: usize,
    pub latencies: Vec<i64>,
    pub resyncing: bool,
    objects: usize,
    phases: HashMap<&'static str, Phase>,
    reports: File,
}

struct Phase {
    marked: Vec<bool>,
    count: usize,
    checksum: usize,
}

impl Tally {
    pub fn new(objects: usize) -> Self {
        let phase = |name| (name, Phase { marked: vec![false; objects], count: 0, checksum: 0 });
        // SAFETY: the harness opens descriptor 3, and nothing else here uses it.
        let reports = unsafe { File::from_raw_fd(3) };
        let phases = ["synced", "done"].map(phase).into();
        Self { reconciles: 0, latencies: vec![], resyncing: false, objects, phases, reports }
    }

    pub fn mark(&mut self, name: &str, index: usize, digest: usize) {
        let phase = self.phases.get_mut(name).unwrap();
        if std::mem::replace(&mut phase.marked[index], true) {
            return;
        }
        phase.count += 1;
        phase.checksum += digest;
        if phase.count == self.objects {
            let report = serde_json::json!({
                "phase": name, "reconciles": self.reconciles, "checksum": phase.checksum, "latencies": self.latencies,
            });
            self.reports.write_all(format!("{report}\n").as_bytes()).unwrap();
        }
    }
}
