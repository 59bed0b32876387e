fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "embedded")]
    compile_kernels();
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
