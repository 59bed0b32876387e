use std::path::PathBuf;

const STARTER: [&str; 6] =
    ["archive/README.md", "evolve.toml", "harness", "splits/README.md", "tasks", "teacher-prompts"];

fn main() -> std::io::Result<()> {
    #[cfg(feature = "embedded")]
    compile_kernels();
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

/// Builds the embedded student's kernels once for each instruction set. The program picks one when it runs.
#[cfg(feature = "embedded")]
fn compile_kernels() {
    const SOURCE: &str = "src/model/embedded/kernels.c";
    println!("cargo::rerun-if-changed={SOURCE}");
    let compile = |table: &str, flags: &[&str]| {
        let mut build = cc::Build::new();
        // Fused multiply-adds would round differently from one instruction set to the next.
        build.file(SOURCE).opt_level(2).flags(["-ffp-contract=off", "-Wno-psabi"]).flags(flags);
        build.define("TABLE", table).compile(&table.to_lowercase());
    };
    compile("EVOLVE_KERNELS_PORTABLE", &[]);
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "x86_64") {
        compile("EVOLVE_KERNELS_AVX2", &["-mavx2"]);
    }
}
