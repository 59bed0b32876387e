//! Keeps a task's compose file from reaching the host, and its trials from reaching each other.

use std::path::Path;

use serde_json::{Value, json};

use crate::error::{Error, Result};

/// The settings of a service that give it nothing of the host's.
const HARMLESS: &str = "build cap_add cap_drop command container_name cpu_shares cpus depends_on deploy \
    domainname entrypoint environment expose extra_hosts group_add healthcheck hostname image init labels links \
    mem_limit mem_reservation memswap_limit network_mode networks pids_limit platform ports pull_policy \
    read_only restart shm_size stdin_open stop_grace_period stop_signal sysctls tmpfs tty ulimits user volumes \
    working_dir";
const HARMLESS_CAPABILITIES: [&str; 5] =
    ["NET_ADMIN", "NET_RAW", "NET_BIND_SERVICE", "SYS_PTRACE", "IPC_LOCK"];

fn refusal(what: impl std::fmt::Display) -> Error {
    Error::new(format!("the task needs {what}, which could reach outside its sandbox"))
        .hint("remove that from the compose file, or leave this task out")
}

fn is_inside(path: &Value, folder: &Path) -> bool {
    let path = path.as_str().and_then(|path| folder.join(path).canonicalize().ok());
    path.is_some_and(|path| path.starts_with(folder))
}

fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

pub fn entries<'a>(project: &'a mut Value, section: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    project
        .get_mut(section)
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|entries| entries.values_mut())
}

/// Checks the file as written, since Compose reads the files that it names while resolving it.
pub fn check_reads(written: &Value, folder: &Path) -> Result<()> {
    if written.get("include").is_some() {
        return Err(refusal("`include`"));
    } else if folder.join(".env").exists() && !is_inside(&json!(".env"), folder) {
        return Err(refusal("the file that .env links to"));
    }
    for service in written["services"].as_object().into_iter().flat_map(|services| services.values()) {
        if service["extends"].get("file").is_some() {
            return Err(refusal("`extends` from another file"));
        }
        for file in list(&service["env_file"]).iter().chain(list(&service["label_file"])) {
            let path = file.get("path").unwrap_or(file);
            if !is_inside(path, folder) || path.to_string().contains(['$', '~']) {
                return Err(refusal(format_args!("the file {path}")));
            }
        }
    }
    Ok(())
}

/// Checks and adjusts the project that Compose has resolved.
pub fn confine(project: &mut Value, folder: &Path, network: bool) -> Result<()> {
    remove(project, "name");
    for section in ["networks", "volumes"] {
        for entry in entries(project, section) {
            // Without a fixed name, each trial gets its own.
            remove(entry, "name");
            let driver = entry["driver"].as_str().unwrap_or("local");
            if entry["external"] == true
                || !entry["driver_opts"].is_null()
                || !matches!(driver, "local" | "bridge")
            {
                return Err(refusal(format_args!("{section} of the host's")));
            }
        }
    }
    if !network {
        entries(project, "networks").for_each(|entry| entry["internal"] = json!(true));
    }
    entries(project, "services").try_for_each(|service| confine_service(service, folder, network))
}

fn confine_service(service: &mut Value, folder: &Path, network: bool) -> Result<()> {
    let mut keys = service.as_object().into_iter().flat_map(|service| service.keys());
    if let Some(key) = keys.find(|key| !key.starts_with("x-") && !HARMLESS.split(' ').any(|it| it == *key)) {
        return Err(refusal(format_args!("`{key}`")));
    }
    let is_harmless = |name: &str| HARMLESS_CAPABILITIES.contains(&name.trim_start_matches("CAP_"));
    if let Some(name) = list(&service["cap_add"]).iter().find(|name| !name.as_str().is_some_and(is_harmless))
    {
        return Err(refusal(format_args!("the capability {name}")));
    } else if !service["deploy"]["resources"]["reservations"]["devices"].is_null() {
        return Err(refusal("a GPU or another device"));
    }
    if let Some(build) = service.get("build") {
        let dockerfile = Path::new(build["context"].as_str().unwrap_or_default())
            .join(build["dockerfile"].as_str().unwrap_or("Dockerfile"));
        if !is_inside(&build["context"], folder) || !is_inside(&json!(dockerfile), folder) {
            return Err(refusal(format_args!("a build of {}", dockerfile.display())));
        }
    }
    match service["network_mode"].as_str() {
        Some("bridge") if !network => service["network_mode"] = json!("none"),
        None | Some("none" | "bridge") => {}
        Some(mode) if mode.starts_with("service:") => {}
        Some(mode) => return Err(refusal(format_args!("`network_mode: {mode}`"))),
    }
    // Published ports and fixed names would make trials collide. Services still find each other by name.
    remove(service, "ports");
    if let Some(name) = remove(service, "container_name") {
        for network in entries(service, "networks") {
            network["aliases"] = json!([list(&network["aliases"]), list(&name)].concat());
        }
    }
    if let Some(variables) = service.get_mut("environment").and_then(Value::as_object_mut) {
        variables.retain(|_, value| !value.is_null());
    }
    confine_mounts(service, folder)
}

fn confine_mounts(service: &mut Value, folder: &Path) -> Result<()> {
    let Some(mounts) = service.get_mut("volumes").and_then(Value::as_array_mut) else { return Ok(()) };
    // Harbor mounts its log folders from the host. Here they are plain folders of the container.
    mounts.retain(|mount| !mount["source"].as_str().is_some_and(|source| source.starts_with("/logs/")));
    for mount in mounts.iter_mut().filter(|mount| mount["type"] != "volume" && mount["type"] != "tmpfs") {
        if !is_inside(&mount["source"], folder) {
            return Err(refusal(format_args!("the host's {}", mount["source"])));
        }
        // A trial must not change the task for the next one.
        mount["read_only"] = json!(true);
    }
    Ok(())
}

fn remove(value: &mut Value, key: &str) -> Option<Value> {
    value.as_object_mut()?.remove(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ways_out_of_the_sandbox_are_refused_by_name() {
        let (task, outside) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
        let cases = [
            (json!({ "privileged": true }), "`privileged`"),
            (json!({ "pid": "host" }), "`pid`"),
            (json!({ "network_mode": "host" }), "network_mode: host"),
            (json!({ "cap_add": ["SYS_ADMIN"] }), "SYS_ADMIN"),
            (json!({ "volumes": [{ "type": "bind", "source": outside.path() }] }), "the host's"),
            (json!({ "build": { "context": task.path().parent() } }), "a build of"),
            (json!({ "env_file": [{ "path": outside.path() }] }), "the file"),
            (json!({ "extends": { "file": "other.yaml" } }), "`extends`"),
        ];
        for (service, name) in cases {
            let mut project = json!({ "services": { "main": service } });
            let checked =
                check_reads(&project, task.path()).and_then(|()| confine(&mut project, task.path(), true));
            let message = checked.unwrap_err().message;
            assert!(message.contains(name), "{message}");
        }
    }

    #[test]
    fn trials_share_no_name_port_or_writable_file() {
        let task = tempfile::tempdir().unwrap();
        let mut project = json!({
            "name": "task",
            "networks": { "default": { "name": "task_default" } },
            "services": { "db": {
                "container_name": "store", "ports": [{ "published": "80" }], "networks": { "default": null },
                "environment": { "FROM_HOST": null },
                "volumes": [{ "type": "bind", "source": task.path() }, { "type": "bind", "source": "/logs/agent" }],
            } },
        });
        confine(&mut project, task.path(), false).unwrap();
        let expected = json!({
            "networks": { "default": { "internal": true } },
            "services": { "db": {
                "networks": { "default": { "aliases": ["store"] } },
                "environment": {},
                "volumes": [{ "type": "bind", "source": task.path(), "read_only": true }],
            } },
        });
        assert_eq!(project, expected);
    }
}
