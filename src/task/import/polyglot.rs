//! Aider's polyglot benchmark: Exercism exercises at `<language>/exercises/practice/<name>`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{PYTHON_IMAGE, Shelf, test_script, write};
use crate::error::{Context, Result};
use crate::files::read_text;
use crate::sandbox::{quote, walk};
use crate::task::files::inside;

struct Language {
    name: &'static str,
    image: &'static str,
    /// Fetches what the tests need while the image is built. Without it, the task can run locally.
    build: &'static str,
    /// Runs every test, also those that Exercism ships switched off.
    test: &'static str,
    /// Whether an answer may fetch libraries of its own choice.
    network: bool,
}

const LANGUAGES: [Language; 6] = [
    Language {
        name: "cpp",
        image: "gcc:13",
        build: "apt-get update && apt-get install -y --no-install-recommends cmake libboost-date-time-dev",
        test: "cmake -B /tmp/build -DEXERCISM_RUN_ALL_TESTS=1 && cmake --build /tmp/build",
        network: false,
    },
    Language {
        name: "go",
        image: "golang:1.23-bookworm",
        build: "go version",
        test: "go test ./...",
        network: false,
    },
    Language {
        name: "java",
        image: "gradle:8.7-jdk21",
        build: "mkdir -p /warm/src/test/java && cp build.gradle /warm && cd /warm \
                && echo 'class WarmTest { @org.junit.jupiter.api.Test void runs() {} }' >src/test/java/WarmTest.java \
                && gradle --no-daemon -g /opt/gradle-home test && rm -r /warm",
        test: "find src/test -name '*.java' -exec sed -i -E 's/@Disabled(\\(.*\\))?//' {} + \
               && gradle --no-daemon --offline -g /opt/gradle-home cleanTest test",
        network: false,
    },
    Language {
        name: "javascript",
        image: "node:20-bookworm",
        build: "npm install --no-audit --no-fund && mv node_modules / && rm -f package-lock.json",
        test: "sed -i -E 's/\\bx(test|it|describe)\\b/\\1/' *.spec.js && /node_modules/.bin/jest",
        network: false,
    },
    Language {
        name: "python",
        image: PYTHON_IMAGE,
        build: "",
        // An exit code alone would pass an answer that exits while it is being imported.
        test: "python3 -I -m unittest discover -p '*_test.py' 2>&1 | tee /tmp/report && grep -q '^OK' /tmp/report",
        network: false,
    },
    Language {
        name: "rust",
        image: "rust:1-bookworm",
        build: "cargo fetch",
        test: "cargo test -- --include-ignored",
        network: true,
    },
];

#[derive(Deserialize)]
struct Config {
    files: Files,
}

#[derive(Deserialize)]
struct Files {
    solution: Vec<PathBuf>,
    test: Vec<PathBuf>,
    example: Vec<PathBuf>,
}

pub fn import(root: &Path, shelf: &mut Shelf) -> Result<()> {
    for language in &LANGUAGES {
        let Ok(entries) = root.join(language.name).join("exercises/practice").read_dir() else { continue };
        let mut exercises = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        exercises.sort();
        for exercise in exercises.iter().filter(|exercise| exercise.is_dir()) {
            let name = exercise.file_name().unwrap_or_default().to_string_lossy();
            shelf.add(&format!("{}-{name}", language.name), |dir| language.convert(exercise, &name, dir));
        }
    }
    Ok(())
}

impl Language {
    fn convert(&self, exercise: &Path, name: &str, dir: &Path) -> Result<()> {
        let source = |file: &Path| inside(exercise, &exercise.join(file));
        let copy = |from: &Path, to: PathBuf| write(&to, std::fs::read(source(from)?)?);
        let config = source(Path::new(".meta/config.json"))?;
        let Config { files } = serde_json::from_str(&read_text(&config)?).context(config.display())?;

        let is_notes = |file: &Path| {
            [".meta", ".docs", ".approaches", ".articles"].iter().any(|it| file.starts_with(it))
        };
        for file in walk(exercise)?.iter().filter(|file| !is_notes(file) && exercise.join(file).is_file()) {
            // The tests bring their own copy of everything that the agent is not meant to change.
            if !files.solution.contains(file) {
                copy(file, dir.join("tests/files").join(file))?;
            }
            if !files.test.contains(file) && !file.to_string_lossy().ends_with("_test.go") {
                copy(file, dir.join("environment/files").join(file))?;
            }
        }
        for (example, place) in files.answers(exercise) {
            copy(&example, dir.join("solution/files").join(place))?;
        }

        let mut instruction = String::new();
        for part in ["introduction.md", "instructions.md", "instructions.append.md"] {
            let part = Path::new(".docs").join(part);
            if part.ends_with("instructions.md") || exercise.join(&part).exists() {
                instruction += &format!("{}\n\n", read_text(&source(&part)?)?.trim());
            }
        }
        let names: Vec<_> = files.solution.iter().map(|file| format!("`{}`", file.display())).collect();
        instruction += &format!(
            "Solve this in {}, in the working directory. Hidden tests use the names that are already there, so keep them.\n",
            names.join(" and ")
        );
        write(&dir.join("instruction.md"), instruction)?;
        self.write_scripts(name, dir)
    }

    fn write_scripts(&self, exercise: &str, dir: &Path) -> Result<()> {
        let Self { name, image, build, test, network } = self;
        let network = if *network { "public" } else { "no-network" };
        let manifest = format!(
            "schema_version = \"1.4\"\n\n[metadata]\ncategory = \"{name}\"\n\n[verifier]\ntimeout_sec = 300\n\n\
             [environment]\nnetwork_mode = \"{network}\"\n"
        );
        write(&dir.join("task.toml"), manifest)?;
        // The C++ build takes the exercise's name from the folder's.
        let workdir = quote(&format!("/app/{exercise}"));
        let build = if build.is_empty() { String::new() } else { format!("RUN {build}\n") };
        write(
            &dir.join("environment/Dockerfile"),
            format!("FROM {image}\nWORKDIR {workdir}\nCOPY files/ ./\n{build}"),
        )?;
        write(&dir.join("tests/test.sh"), test_script(&format!("cp -R /tests/files/. . && {test}")))?;
        write(&dir.join("solution/solve.sh"), "#!/bin/bash\ncp -R /solution/files/. .\n")
    }
}

impl Files {
    /// Each file of the reference answer, with the place where it belongs.
    fn answers(&self, exercise: &Path) -> Vec<(PathBuf, PathBuf)> {
        let place = |example: &PathBuf| {
            let stub = self.solution.iter().find(|stub| stub.extension() == example.extension());
            let stub = stub
                .filter(|stub| stub.components().all(|it| matches!(it, std::path::Component::Normal(_))))?;
            // Java's answers keep their names, and may have more files than the stubs.
            let keeps_name = example.extension().is_some_and(|extension| extension == "java");
            Some((
                example.clone(),
                if keeps_name { stub.with_file_name(example.file_name()?) } else { stub.clone() },
            ))
        };
        let libraries =
            Some(PathBuf::from(".meta/Cargo-example.toml")).filter(|file| exercise.join(file).exists());
        self.example.iter().chain(&libraries).filter_map(place).collect()
    }
}
