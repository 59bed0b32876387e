//! The objects that evolve makes in a cluster.

use serde_json::{Value, json};

use crate::sandbox::config::KubernetesConfig;
use crate::sandbox::engine::{IDLE, Launch};
use crate::sandbox::owner;

pub const SELECTOR: &str = "app.kubernetes.io/managed-by=evolve";
pub const OWNER: &str = "evolve.owner";
pub const POLICY: &str = "evolve-no-network";
const NETWORK: &str = "evolve.network";

/// With `as_root`, the container runs as root whatever its image says.
pub fn pod(config: &KubernetesConfig, name: &str, image: &str, launch: &Launch, as_root: bool) -> Value {
    let environment = &launch.environment;
    let limits = [
        ("cpu", environment.cpus.map(|cpus| format!("{}m", (cpus * 1000.0).ceil()))),
        ("memory", environment.memory_mb.map(|megabytes| format!("{megabytes}Mi"))),
        ("ephemeral-storage", environment.storage_mb.map(|megabytes| format!("{megabytes}Mi"))),
    ];
    let limits = Value::from_iter(limits.into_iter().filter_map(|(name, amount)| Some((name, amount?))));
    // Kubernetes would take `$(NAME)` for a variable.
    let env = launch.env.iter().map(|(name, value)| json!({"name": name, "value": value.replace('$', "$$")}));
    json!({
        "metadata": {
            "name": name,
            "labels": {"app.kubernetes.io/managed-by": "evolve", NETWORK: if launch.network { "on" } else { "off" }},
            "annotations": {OWNER: owner::this_process()},
        },
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "activeDeadlineSeconds": config.deadline_seconds,
            "terminationGracePeriodSeconds": 1,
            "nodeSelector": config.node_selector,
            "imagePullSecrets": Vec::from_iter(config.pull_secret.iter().map(|name| json!({"name": name}))),
            "containers": [{
                "name": "main",
                "image": image,
                "imagePullPolicy": "IfNotPresent",
                "args": IDLE,
                "env": Vec::from_iter(env),
                "resources": {"limits": limits},
                "securityContext": {"runAsUser": as_root.then_some(0), "runAsGroup": as_root.then_some(0)},
            }],
        },
    })
}

pub fn network_policy() -> Value {
    json!({
        "metadata": {"name": POLICY},
        "spec": {"podSelector": {"matchLabels": {NETWORK: "off"}}, "policyTypes": ["Ingress", "Egress"]},
    })
}
