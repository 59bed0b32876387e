//! The command line that builds the local sandbox.
//!
//! The verifier's shell is process 1 of an outer sandbox. The agent's is in a second one nested inside,
//! which shares the files, processes and network but has a /tests and a /logs/verifier of its own. So
//! nothing that the agent leaves running can read the tests or write the reward.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Context, Error, Result};
use crate::sandbox::engine::Launch;
use crate::sandbox::{Environment, MAX_PROCESSES, SYSTEM_PATH, Variables, find_program, quote, shell};

const AS_NOBODY: [&str; 3] = ["--reuid=65534", "--regid=65534", "--clear-groups"];
const DEFAULT_MEMORY_MB: u64 = 4096;
const DEFAULT_STORAGE_MB: u64 = 2048;

/// Mounted rather than linked, so that an agent cannot put its own /bin/bash in the verifier's way.
pub const SYSTEM: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
const SETTINGS: [&str; 5] =
    ["/etc/alternatives", "/etc/ld.so.cache", "/etc/os-release", "/etc/protocols", "/etc/services"];
const NETWORK_SETTINGS: [&str; 3] = ["/etc/resolv.conf", "/etc/ssl/certs", "/etc/pki/ca-trust/extracted"];
pub const FOLDERS: [&str; 9] = ["/etc", "/home", "/mnt", "/opt", "/root", "/run", "/srv", "/tmp", "/var/tmp"];
const NESTED_PROGRAM: &str = "/run/bwrap";
/// With these, root can use files whatever their mode, as it can in a container.
const FILE_POWERS: [&str; 4] = ["--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"];

/// Each is a mount, which the agent can neither rename nor replace.
fn verifier_folders(environment: &Environment) -> impl Iterator<Item = &'static str> {
    environment.test_folders().iter().copied().chain(["/logs/verifier"])
}

pub fn find() -> Result<PathBuf> {
    find_program("bwrap").ok_or_else(|| {
        Error::new("bubblewrap (bwrap) is not installed")
            .hint("install it: sudo apt install bubblewrap, or sudo dnf install bubblewrap")
    })
}

pub struct Bubblewrap {
    program: PathBuf,
    /// Versions before 0.7 cannot limit the size of a filesystem.
    limits_size: bool,
    /// For root, whom the kernel exempts from the limit on processes. `Command::uid` would fork this
    /// whole process for each sandbox.
    pub setpriv: Option<PathBuf>,
}

impl Bubblewrap {
    pub async fn new() -> Result<Self> {
        let program = find()?;
        let help = tokio::process::Command::new(&program).arg("--help").output().await;
        let help = help.context(format_args!("cannot run {}", program.display()))?;
        let limits_size = String::from_utf8_lossy(&help.stdout).contains("--size");
        let setpriv = rustix::process::geteuid().is_root().then(|| {
            find_program("setpriv").ok_or_else(|| {
                Error::new("root needs setpriv for the local sandbox").hint("install util-linux")
            })
        });
        Ok(Self { program, limits_size, setpriv: setpriv.transpose()? })
    }

    /// Its standard input leads to the verifier's shell and its standard output to the agent's.
    pub fn command(&self, launch: &Launch, image_env: &Variables) -> Command {
        let storage_mb = launch.environment.storage_mb.unwrap_or(DEFAULT_STORAGE_MB);
        let mut command = Command::new("/bin/sh");
        // bubblewrap would hold standard output open after the agent's shell has died, but not descriptor 3.
        command.args(["-c", r#"exec "$@" 3>&1 >/dev/null"#, "sh"]).env_clear().process_group(0);
        if let Some(setpriv) = &self.setpriv {
            command.arg(setpriv).args(AS_NOBODY);
        }
        command.arg(&self.program);
        command.args(["--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--as-pid-1"]);
        command.args(["--uid", "0", "--gid", "0", "--hostname", "sandbox", "--chdir", "/"]);
        // Mapping root into the nested sandbox takes CAP_SETFCAP.
        command.args(["--cap-drop", "ALL", "--cap-add", "CAP_SETFCAP"]).args(FILE_POWERS);
        command.args(self.tmpfs("/", storage_mb));
        command.args(["--proc", "/proc", "--dev", "/dev"]);
        for folder in ["/dev/shm", "/logs"].into_iter().chain(verifier_folders(&launch.environment)) {
            command.args(self.tmpfs(folder, storage_mb));
        }
        command.args(["--remount-ro", "/dev"]);
        for folder in FOLDERS.into_iter().chain(["/logs/agent", "/logs/artifacts"]) {
            command.args(["--dir", folder]);
        }
        let network_settings = NETWORK_SETTINGS.into_iter().filter(|_| launch.network);
        for path in SYSTEM.into_iter().chain(SETTINGS).chain(network_settings) {
            command.args(["--ro-bind-try", path, path]);
        }
        for folder in private_folders(launch) {
            command.arg("--tmpfs").arg(&folder).arg("--remount-ro").arg(&folder);
        }
        // Or the agent could have its own code loaded into every program of the verifier's.
        command.args(["--ro-bind", "/dev/null", "/etc/ld.so.preload"]);
        command.arg("--ro-bind").arg(&self.program).arg(NESTED_PROGRAM);
        command.args(launch.network.then_some("--share-net"));
        command.args(["--setenv", "PATH", SYSTEM_PATH, "--", "bash", "--norc", "-c"]);
        command.arg(self.boot_script(launch, image_env));
        command
    }

    fn boot_script(&self, launch: &Launch, image_env: &Variables) -> String {
        let memory_kb = launch.environment.memory_mb.unwrap_or(DEFAULT_MEMORY_MB).saturating_mul(1024);
        let variables = image_env.iter().chain(launch.env.iter().map(|(name, value)| (name, value)));
        let exports: Vec<_> = variables.map(|(name, value)| quote(&format!("{name}={value}"))).collect();
        let (exports, powers) = (exports.join(" "), FILE_POWERS.join(" "));
        let decoys = verifier_folders(&launch.environment).flat_map(|folder| self.tmpfs(folder, 16));
        let decoys = decoys.collect::<Vec<_>>().join(" ");
        let options = shell::PROGRAM[1..].join(" ");
        // Descriptors that this program inherited would be a way out, so they are closed first.
        // Without `set -m`, a background job and all that it starts would ignore SIGINT.
        format!(
            r#"for path in /proc/self/fd/*; do fd=${{path##*/}}; ((fd <= 3)) || exec {{fd}}>&-; done
echo 'root:x:0:0:root:/root:/bin/bash' >/etc/passwd
echo 'root:x:0:' >/etc/group
echo '127.0.0.1 localhost sandbox' >/etc/hosts
umask 022
ulimit -c 0 -d {memory_kb} -u {MAX_PROCESSES} 2>/dev/null
export HOME=/root {exports}
set -m
{NESTED_PROGRAM} --unshare-user --uid 0 --gid 0 --cap-drop ALL {powers} --dev-bind / / {decoys} \
  -- "$BASH" {options} <&3 >&3 3>&- &
set +m
exec "$BASH" {options} >&0 3>&-"#
        )
    }

    fn tmpfs(&self, folder: &str, megabytes: u64) -> Vec<String> {
        let size = ["--size".to_owned(), megabytes.max(1).saturating_mul(1 << 20).to_string()];
        size.into_iter().filter(|_| self.limits_size).chain(["--tmpfs".into(), folder.into()]).collect()
    }
}

/// The user's home, project and task set, wherever the system's folders would show them.
fn private_folders(launch: &Launch) -> Vec<PathBuf> {
    let task_set = launch.environment.context.as_deref().and_then(|context| context.parent()?.parent());
    let private = [std::env::home_dir(), std::env::current_dir().ok(), task_set.map(Path::to_owned)];
    let mut folders = Vec::new();
    for folder in private.into_iter().filter_map(|folder| folder?.canonicalize().ok()) {
        // Hiding a folder on the PATH, or one above it, would leave no tools.
        if SYSTEM_PATH.split(':').chain(["/usr/lib"]).any(|tools| Path::new(tools).starts_with(&folder)) {
            continue;
        }
        folders.extend(SYSTEM.iter().filter_map(|mount| {
            let inside = folder.strip_prefix(Path::new(mount).canonicalize().ok()?).ok()?;
            Some(Path::new(mount).join(inside))
        }));
    }
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders
}
