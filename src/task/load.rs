//! Reads one task's folder.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::environment::refuse;
use super::manifest::{HealthcheckTable, Manifest, MinReward, Mode, Phase, Seconds, StepTable, User};
use super::{Collect, Setup, Solution, Task, Verifier, files, instruction};
use crate::error::{Context, Error, Result};
use crate::files::read_text;
use crate::sandbox::Environment;

const SKILLS: &str = "/skills";

impl Task {
    pub fn load(dir: &Path) -> Result<Self> {
        let folder = Folder::open(dir)?;
        let tables = &folder.manifest.steps;
        if tables.is_empty() {
            return folder.step(&StepTable::default());
        }
        let mut names = HashSet::new();
        let mut steps = Vec::new();
        for table in tables {
            let name = &table.name;
            if !is_name(name) || !names.insert(name.to_lowercase()) {
                return Err(Error::new(format!("{name:?} cannot be a step's name"))
                    .hint("give each of [[steps]] a name of its own, which is its folder under steps/"));
            }
            steps.push(folder.step(table).context(format_args!("step {name}"))?);
        }
        let environment = shared_environment(&steps);
        steps.iter_mut().for_each(|step| step.environment = environment.clone());
        let instruction = steps.iter().map(|step| step.instruction.as_str()).collect::<Vec<_>>().join("\n\n");
        let first = steps[0].clone();
        Ok(Self { instruction, steps, ..first })
    }
}

/// Whether the text can be one folder's name, and one line of a list of ids.
pub fn is_name(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with(['.', '#'])
        && text.trim() == text
        && !text.contains(|c: char| c == '/' || c.is_control())
}

/// Steps run in one sandbox, so it has to meet the needs of all.
fn shared_environment(steps: &[Task]) -> Environment {
    let mut shared = steps[0].environment.clone();
    for Task { environment: own, .. } in &steps[1..] {
        let other_user = own.agent_user != shared.agent_user || own.verifier_user != shared.verifier_user;
        let changes = [
            (other_user, "a user that changes between steps"),
            (own.network != shared.network, "a network that changes between steps"),
        ];
        refuse(&mut shared, own.unsupported.iter().map(|need| (true, need.as_str())).chain(changes));
        shared.verifier_env.extend(own.verifier_env.clone());
        shared.separate_verifiers.extend(own.separate_verifiers.clone());
    }
    shared
}

struct Folder {
    id: String,
    dir: PathBuf,
    manifest: Manifest,
    /// Only SkillsBench's layout has it in the same file as the settings.
    prompt: Option<String>,
}

impl Folder {
    fn open(dir: &Path) -> Result<Self> {
        let dir = std::path::absolute(dir)?;
        let id = dir.file_name().and_then(|name| name.to_str()).unwrap_or_default().to_owned();
        if !is_name(&id) {
            return Err(Error::new(format!("{id:?} cannot be a task's name")).hint("rename the folder"));
        }
        let mut folder = Self { id, dir, manifest: Manifest::default(), prompt: None };
        let (toml, markdown) = (folder.dir.join("task.toml"), folder.dir.join("task.md"));
        if toml.exists() || !markdown.exists() {
            let text = folder.read(&toml).hint("a task needs a task.toml, which may be empty")?;
            folder.manifest = toml::from_str(&text).context(toml.display())?;
        } else {
            let text = folder.read(&markdown)?;
            let (yaml, body) = instruction::front_matter(&text).ok_or_else(|| {
                Error::new(format!("{} has no settings", markdown.display()))
                    .hint("start it with YAML between two lines of ---")
            })?;
            let manifest: Option<Manifest> = serde_saphyr::from_str(yaml).context(markdown.display())?;
            (folder.manifest, folder.prompt) =
                (manifest.unwrap_or_default(), Some(instruction::prompt(body)));
        }
        Ok(folder)
    }

    fn read(&self, path: &Path) -> Result<String> {
        if path.is_symlink() {
            files::inside(&self.dir, path)?;
        }
        read_text(path)
    }

    /// `names` are SkillsBench's and Harbor's for the same folder.
    fn subfolder(&self, parent: &Path, names: [&str; 2]) -> PathBuf {
        let current = Some(parent.join(names[0])).filter(|it| self.prompt.is_some() && it.is_dir());
        current.unwrap_or_else(|| parent.join(names[1]))
    }

    fn home(&self, step: &StepTable) -> PathBuf {
        if step.name.is_empty() { self.dir.clone() } else { self.dir.join("steps").join(&step.name) }
    }

    /// A task without steps is read as one step without a name.
    fn step(&self, step: &StepTable) -> Result<Task> {
        let Manifest { metadata, agent, solution, .. } = &self.manifest;
        let home = self.home(step);
        if home != self.dir {
            files::inside(&self.dir, &home)?;
        }
        let instruction = match &self.prompt {
            Some(prompt) if step.name.is_empty() => prompt.clone(),
            _ => instruction::strip_canary(&self.read(&home.join("instruction.md"))?),
        };
        if instruction.is_empty() {
            return Err(Error::new("the instruction is empty").hint("say in it what the agent is to do"));
        }
        let label = |key: &str| {
            let text = metadata.get(key).and_then(Value::as_str).map(str::trim);
            text.filter(|text| !text.is_empty()).unwrap_or("unknown").to_owned()
        };
        let verifier = self.verifier(step, &home)?;
        let (environment, skills) = self.environment(step, &verifier)?;
        let solution_dir = self.subfolder(&home, ["oracle", "solution"]);
        Ok(Task {
            id: self.id.clone(),
            dir: self.dir.clone(),
            instruction,
            difficulty: label("difficulty"),
            category: label("category"),
            agent_timeout: step
                .agent
                .timeout_sec
                .or(agent.timeout_sec)
                .map(|timeout| timeout.0.as_secs_f64()),
            environment,
            skills,
            setup: Setup {
                files: Some(home.join("workdir")).filter(|files| home != self.dir && files.is_dir()),
                healthcheck: step.healthcheck.as_ref().map(HealthcheckTable::with_defaults),
            },
            verifier,
            solution: solution_dir.join("solve.sh").is_file().then(|| Solution {
                place: if solution_dir.ends_with("oracle") { "/oracle" } else { "/solution" }.into(),
                dir: solution_dir,
                env: solution.variables(),
            }),
            min_rewards: match &step.min_reward {
                Some(MinReward::Reward(reward)) => BTreeMap::from([("reward".into(), *reward)]),
                Some(MinReward::ByKey(rewards)) => rewards.clone(),
                None => BTreeMap::new(),
            },
            combine: self.manifest.multi_step_reward_strategy,
            steps: Vec::new(),
            digest: Arc::default(),
        })
    }

    fn image(&self) -> Option<&String> {
        self.manifest.environment.docker_image.as_ref().or(self.manifest.image.as_ref())
    }

    fn context(&self) -> Result<PathBuf> {
        let context = self.dir.join("environment");
        if context.is_symlink() { files::inside(&self.dir, &context) } else { Ok(context) }
    }

    /// Also gives the place of the task's skills.
    fn environment(&self, step: &StepTable, verifier: &Verifier) -> Result<(Environment, Option<String>)> {
        let Manifest { environment: table, agent, verifier: tests, .. } = &self.manifest;
        let (agents, verifiers) = ([&step.agent, agent], [&step.verifier, tests]);
        let access =
            |phases: [&Phase; 2]| phases.iter().find_map(|it| it.network_mode).unwrap_or(table.access());
        let context = self.context()?;
        let mut environment = table.read(&context, self.image(), Some(access(agents)))?;
        environment.agent_user = user(agents);
        environment.verifier_env = verifier.env.clone();
        environment.verifier_folder = verifier.tests.iter().any(|tests| tests.ends_with("verifier"));
        environment.separate_verifiers.extend(verifier.separate.clone());
        let separate = verifier.separate.is_some();
        if !separate {
            environment.verifier_user = user(verifiers);
        }
        let elsewhere = |service: &Option<String>| service.as_ref().is_some_and(|service| service != "main");
        let collects = || verifiers.iter().flat_map(|phase| &phase.collect);
        let other_user = |user: String| user != "root" && Some(user) != environment.agent_user;
        let needs = [
            (
                !separate && access(agents) != access(verifiers),
                "a network that changes between the agent and the verifier",
            ),
            (tests.kind.as_ref().is_some_and(|kind| kind != "test-script"), "a verifier other than a script"),
            (self.home(step).join("trajectory.json").exists(), "an earlier conversation (trajectory.json)"),
            (elsewhere(&tests.service), "a verifier in another compose service"),
            (
                separate && verifier.artifacts.iter().any(|artifact| elsewhere(&artifact.service)),
                "artifacts from another compose service",
            ),
            (collects().any(|it| elsewhere(&it.service)), "a collect command in another compose service"),
            (
                collects().filter_map(|it| it.user.as_ref().map(User::name)).any(other_user),
                "a collect command run as a third user",
            ),
        ];
        refuse(&mut environment, needs);

        let (mut skills, bundled) = (table.skills_dir.clone(), context.join("skills"));
        if skills.is_none() && bundled.is_dir() {
            environment.uploads.push((files::inside(&self.dir, &bundled)?, SKILLS.into()));
            skills = Some(SKILLS.into());
        }
        Ok((environment, skills))
    }

    fn verifier(&self, step: &StepTable, home: &Path) -> Result<Verifier> {
        let (own, common) = (&step.verifier, &self.manifest.verifier);
        let folders = [home, &self.dir].map(|parent| self.subfolder(parent, ["verifier", "tests"]));
        let mut tests: Vec<_> = folders.iter().rev().filter(|folder| folder.is_dir()).cloned().collect();
        tests.dedup();
        let is_separate = mode(own)?.or(mode(common)?) == Some(Mode::Separate);
        let (separate, in_image) =
            is_separate.then(|| self.separate([own, common], &folders)).transpose()?.unzip();
        if in_image == Some(true) {
            tests.clear();
        } else if !tests.iter().any(|folder| folder.join("test.sh").is_file()) {
            return Err(Error::new(format!("{} has no test.sh", folders[0].display()))
                .hint("add a script that writes 1 or 0 to /logs/verifier/reward.txt"));
        }
        let collect = common.collect.iter().chain(&own.collect).map(|table| Collect {
            command: table.command.clone(),
            timeout: Seconds::or(table.timeout_sec, 60),
            as_root: table.user.as_ref().is_some_and(|user| user.name() == "root"),
        });
        Ok(Verifier {
            tests,
            timeout: Seconds::or(own.timeout_sec.or(common.timeout_sec), 600),
            env: common.env.clone().into_iter().chain(own.env.clone()).collect(),
            collect: collect.collect(),
            separate,
            artifacts: [&self.manifest.artifacts[..], &step.artifacts].concat(),
        })
    }

    /// A separate verifier's sandbox, and whether its image holds the tests. The step's settings come first.
    fn separate(&self, phases: [&Phase; 2], folders: &[PathBuf; 2]) -> Result<(Environment, bool)> {
        let table =
            phases.iter().find_map(|it| it.environment.as_ref()).unwrap_or(&self.manifest.environment);
        let access = phases.iter().find_map(|phase| phase.network_mode);
        let own = phases.iter().zip(folders).find_map(|(phase, folder)| {
            let image = phase.environment.as_ref().and_then(|table| table.docker_image.as_ref());
            let built =
                Environment { context: Some(folder.clone()), ..Environment::default() }.is_described();
            (image.is_some() || built).then_some((folder, image))
        });
        let mut environment = match own {
            Some((folder, image)) => {
                if folder.is_symlink() {
                    files::inside(&self.dir, folder)?;
                }
                Environment { uploads: Vec::new(), ..table.read(folder, image, access)? }
            }
            None => table.read(&self.context()?, self.image(), access)?,
        };
        environment.verifier_user = user(phases);
        Ok((environment, own.is_some()))
    }
}

fn user(phases: [&Phase; 2]) -> Option<String> {
    phases.iter().find_map(|phase| phase.user.as_ref()).map(User::name)
}

fn mode(verifier: &Phase) -> Result<Option<Mode>> {
    match (verifier.environment_mode, &verifier.environment) {
        (Some(Mode::Shared), Some(_)) => Err(Error::new("a shared verifier cannot have its own environment")
            .hint("remove environment_mode or [verifier.environment]")),
        (None, Some(_)) => Ok(Some(Mode::Separate)),
        (mode, _) => Ok(mode),
    }
}
