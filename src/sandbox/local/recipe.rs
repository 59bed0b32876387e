//! Follows a Dockerfile that has only FROM, WORKDIR, COPY and ENV. The host's tools stand in for FROM.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use parse_dockerfile::{CopyInstruction, Instruction, Source};

use super::bubblewrap::{FOLDERS, SYSTEM};
use super::words;
use crate::error::{Context, Error, Result};
use crate::files::read_text;
use crate::sandbox::shell::Shell;
use crate::sandbox::transfer::{Archive, build_context, docker_patterns, unpack};
use crate::sandbox::{Command, Environment, Role, SYSTEM_PATH, Variables, normalize, quote};

/// The reason why only Docker will do.
type Obstacle = String;

pub struct Recipe {
    /// The image that FROM names.
    pub base: String,
    pub workdir: String,
    /// Every working directory that was named.
    pub folders: Vec<String>,
    pub env: Variables,
    context: PathBuf,
    copies: Vec<Copy>,
}

struct Copy {
    /// A path or pattern, relative to the context.
    source: PathBuf,
    destination: PathBuf,
    into_folder: bool,
}

impl Recipe {
    pub fn read(environment: &Environment) -> Result<Result<Self, Obstacle>> {
        Self::read_on(environment, "/", Variables::from([("PATH".into(), SYSTEM_PATH.into())]))
    }

    /// Starts from the base image's working directory and variables.
    pub fn read_on(
        environment: &Environment,
        workdir: &str,
        env: Variables,
    ) -> Result<Result<Self, Obstacle>> {
        let start = Self {
            base: String::new(),
            workdir: workdir.into(),
            folders: vec![workdir.into()],
            env,
            context: environment.context.clone().unwrap_or_default(),
            copies: Vec::new(),
        };
        let other_user = [&environment.agent_user, &environment.verifier_user]
            .into_iter()
            .flatten()
            .find(|user| !matches!(user.as_str(), "root" | "0"));
        if !cfg!(target_os = "linux") {
            return Ok(Err("the local sandbox runs only on Linux".into()));
        } else if environment.compose_file().is_some() {
            return Ok(Err("it has a compose file".into()));
        } else if let Some(image) = &environment.image {
            return Ok(Err(format!("it runs in the image {image}")));
        } else if let Some(user) = other_user {
            return Ok(Err(format!("it runs as the user {user}")));
        }
        let Some(path) = environment.dockerfile() else {
            return Ok(Self::follow(start, &[], environment));
        };
        let text = read_text(&path)?;
        let dockerfile = parse_dockerfile::parse(&text).context(path.display())?;
        if dockerfile.parser_directives.escape.is_some() {
            return Ok(Err("its Dockerfile changes the escape character".into()));
        }
        Ok(Self::follow(start, &dockerfile.instructions, environment))
    }

    fn follow(
        mut recipe: Self,
        instructions: &[Instruction],
        environment: &Environment,
    ) -> Result<Self, Obstacle> {
        for (index, instruction) in instructions.iter().enumerate() {
            match instruction {
                Instruction::From(from) if index == 0 => recipe.base = from.image.value.to_string(),
                Instruction::Workdir(workdir) => recipe.enter(&recipe.expand(&workdir.arguments.value)?)?,
                Instruction::Env(env) => recipe
                    .set(&env.arguments.value)
                    .ok_or_else(|| format!("its Dockerfile has ENV {}", env.arguments.value))?,
                Instruction::Copy(copy) => recipe.copy(copy)?,
                Instruction::From(_) => return Err("its Dockerfile has several stages".into()),
                other => return Err(format!("its Dockerfile uses {}", keyword(other))),
            }
        }
        if let Some(workdir) = &environment.workdir {
            recipe.enter(workdir)?;
        }
        Ok(recipe)
    }

    fn expand(&self, text: &str) -> Result<String, Obstacle> {
        words::expand(text, &self.env).ok_or_else(|| format!("its Dockerfile has the expression {text}"))
    }

    fn writable(&self, path: &str) -> Result<PathBuf, Obstacle> {
        let path = normalize(&Path::new(&self.workdir).join(path));
        match SYSTEM
            .iter()
            .chain(&["/tests", "/verifier", "/logs/verifier"])
            .find(|folder| path.starts_with(folder))
        {
            Some(folder) => Err(format!("it puts files under {folder}")),
            None => Ok(path),
        }
    }

    fn enter(&mut self, folder: &str) -> Result<(), Obstacle> {
        self.workdir = self.writable(folder)?.to_string_lossy().into_owned();
        self.folders.push(self.workdir.clone());
        Ok(())
    }

    /// Every value of one ENV sees the variables as they were before it.
    fn set(&mut self, arguments: &str) -> Option<()> {
        let pairs: Vec<_> = match arguments.split_once(char::is_whitespace) {
            Some((name, value)) if !name.contains('=') => {
                vec![(name.into(), words::expand(value, &self.env)?)]
            }
            _ => words::split(arguments, &self.env)?
                .iter()
                .map(|pair| pair.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())))
                .collect::<Option<_>>()?,
        };
        // The variables are set by bash, which has no other names.
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        pairs.iter().all(|(name, _)| is_name(name)).then(|| self.env.extend(pairs))
    }

    fn copy(&mut self, copy: &CopyInstruction) -> Result<(), Obstacle> {
        if let Some(flag) = copy.options.first() {
            return Err(format!("its Dockerfile uses COPY --{}", flag.name.value));
        }
        let written = self.expand(&copy.dest.value)?;
        let destination = self.writable(&written)?;
        let known = |folder: &str| Path::new(folder).starts_with(&destination);
        let into_folder = written.ends_with('/')
            || copy.src.len() > 1
            || self.folders.iter().map(String::as_str).chain(FOLDERS).any(known);
        for source in &copy.src {
            let Source::Path(source) = source else {
                return Err("its Dockerfile copies a here-document".into());
            };
            let source = relative(&normalize(Path::new(&self.expand(&source.value)?)));
            self.copies.push(Copy { source, destination: destination.clone(), into_folder });
        }
        Ok(())
    }

    /// Each path on the host, with its place in the sandbox, in order.
    pub fn copies(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let available = if self.copies.is_empty() { Vec::new() } else { build_context(&self.context)? };
        let mut placed = Vec::new();
        let mut folders = HashSet::new();
        for Copy { source, destination, into_folder } in &self.copies {
            for root in self.matches(source, &available)? {
                let is_folder = self.context.join(root).is_dir();
                for path in available.iter().map(PathBuf::as_path).filter(|path| path.starts_with(root)) {
                    let place = match root.file_name() {
                        _ if is_folder => normalize(&destination.join(path.strip_prefix(root)?)),
                        Some(name) if *into_folder || folders.contains(destination) => destination.join(name),
                        _ => destination.clone(),
                    };
                    let path = self.context.join(path);
                    let above = usize::from(!path.is_dir());
                    folders.extend(place.ancestors().skip(above).map(Path::to_owned));
                    placed.push((path, place));
                }
            }
        }
        Ok(placed)
    }

    fn matches<'a>(&self, source: &'a Path, available: &'a [PathBuf]) -> Result<Vec<&'a Path>> {
        if source.as_os_str().is_empty() {
            return Ok(vec![source]);
        }
        let pattern = docker_patterns([source.to_string_lossy().as_ref()])?;
        let matches = |path: &&Path| *path == source || pattern.matched(path, false).is_ignore();
        let found: Vec<_> = available.iter().map(PathBuf::as_path).filter(matches).collect();
        if found.is_empty() {
            let (source, context) = (source.display(), self.context.display());
            return Err(Error::new(format!("the Dockerfile copies {source}, which is not in {context}"))
                .hint("add the file, or check .dockerignore"));
        }
        Ok(found)
    }

    /// Makes its folders and copies its files, through a shell of root's.
    pub async fn furnish(self, shell: &Shell) -> Result<()> {
        let folders: Vec<_> = self.folders.iter().map(|folder| quote(folder)).collect();
        let files = tokio::task::spawn_blocking(move || self.archive()).await??;
        let unpack = unpack(Role::Root, files, "/");
        let script = format!("mkdir -p -- {} && {{ {}; }}", folders.join(" "), unpack.script);
        let output = shell.run("/", Command { script, ..unpack }).await?;
        if !output.succeeded() {
            return Err(Error::new(format!("cannot copy the task's files: {}", output.text().trim()))
                .hint("if they do not fit, raise storage_mb under [environment] in task.toml"));
        }
        Ok(())
    }

    fn archive(&self) -> Result<Vec<u8>> {
        let mut archive = Archive::default();
        for (path, place) in self.copies()?.iter().filter(|(_, place)| place.parent().is_some()) {
            // Docker follows a link that COPY names, but not one inside a folder that it names.
            let named = self.copies.iter().any(|copy| self.context.join(&copy.source) == *path);
            let target = if named { path.canonicalize().context(path.display())? } else { path.clone() };
            if named && !target.starts_with(self.context.canonicalize()?) {
                return Err(Error::new(format!("{} leads out of the task's folder", path.display()))
                    .hint("replace the link with the file itself"));
            }
            archive.add(&target, &relative(place))?;
        }
        archive.finish()
    }
}

fn keyword(instruction: &Instruction) -> String {
    format!("{instruction:?}")
        .chars()
        .take_while(char::is_ascii_alphabetic)
        .collect::<String>()
        .to_uppercase()
}

fn relative(absolute: &Path) -> PathBuf {
    absolute.components().skip(1).collect()
}
