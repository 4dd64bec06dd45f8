//! The node itself works.

use crate::support::{BUSYBOX, Cluster, Run};

#[test]
fn a_pod_runs_and_its_log_can_be_read() {
    let ns = Cluster::with_node().namespace();
    let pod = ns.apply(&format!(
        "
        apiVersion: v1
        kind: Pod
        metadata: {{name: hello}}
        spec:
          restartPolicy: Never
          containers: [{{name: main, image: '{BUSYBOX}', command: [echo, hello]}}]
        "
    ));
    pod.wait_until("it succeeds", |pod| pod["status"]["phase"] == "Succeeded");
    assert_eq!(ns.kubectl(&["logs", "hello"]).run().succeeds(), "hello\n");
}
