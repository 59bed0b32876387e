use std::path::PathBuf;

const STARTER: [&str; 6] =
    ["archive/README.md", "evolve.toml", "harness", "splits/README.md", "tasks", "teacher-prompts"];

fn main() -> std::io::Result<()> {
    // The embedded student is of no use without optimisation.
    println!("cargo::rustc-check-cfg=cfg(unoptimised)");
    if std::env::var("OPT_LEVEL").is_ok_and(|level| level == "0") {
        println!("cargo::rustc-cfg=unoptimised");
    }
    pack_starter()
}

/// Packs the starter project into the binary, so that `evolve init` works far from this folder.
fn pack_starter() -> std::io::Result<()> {
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut tar = tar::Builder::new(Vec::new());
    tar.mode(tar::HeaderMode::Deterministic);
    for part in STARTER {
        println!("cargo::rerun-if-changed={part}");
        for entry in walkdir::WalkDir::new(part).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                tar.append_path(entry.path())?;
            }
        }
    }
    std::fs::write(out.join("starter.tar"), tar.into_inner()?)
}
