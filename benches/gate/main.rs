//! Compares the product's gate with other ways of choosing blocks, in simulated worlds.
//! `scripts/bench-gate.sh` runs it with GEPA, and docs/gate.md explains the tables.

mod harness;
mod method;
mod world;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::{Parser, ValueEnum};
use evolve::gate::{GateConfig, Rule};

use method::{CANDIDATES_PER_PARENT, Campaign, Method, ParentTrials};
use world::{Block, GOOD, World};

/// Decisions are cheap to simulate and their targets are tight, so their tables get more runs.
const DECISION_RUNS_FACTOR: u64 = 5;

#[derive(Parser)]
struct Arguments {
    /// The tables to print [default: all]
    parts: Vec<Part>,
    /// Runs behind each figure; the tables of decisions take five times as many
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u32).range(2..))]
    runs: u32,
    /// The first run's seed
    #[arg(long, default_value_t = 1_000_000)]
    seed: u32,
    /// A Python that has the gepa package; without it GEPA is left out
    #[arg(long)]
    python: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Decisions,
    Alpha,
    Lift,
    Variants,
    HalfEffect,
    TenProposals,
}

fn main() {
    let Arguments { parts, runs, seed, python, .. } = Arguments::parse();
    let seeds = u64::from(seed)..u64::from(seed) + u64::from(runs);
    let beside_gepa = |title, vary: fn(World) -> World| {
        let worlds = World::BOTH.map(vary);
        campaigns(title, &methods(), worlds, &seeds);
        match &python {
            Some(python) => campaign_row("GEPA", worlds.map(|world| gepa(python, &world, &seeds))),
            None => println!("\nGEPA was skipped: scripts/bench-gate.sh installs and runs it."),
        }
    };
    println!("Every figure is simulated, from at least {runs} runs starting at seed {seed}.");
    for part in if parts.is_empty() { Part::value_variants() } else { &parts } {
        match part {
            Part::Decisions => decisions("Decisions in plenty", &World::PLENTY, &seeds),
            Part::Alpha => false_accepts(&seeds),
            Part::Lift => beside_gepa("Campaigns", |world| world),
            Part::Variants => campaigns("Campaigns, other settings", &variants(), World::BOTH, &seeds),
            Part::HalfEffect => {
                decisions("Decisions in plenty, half the effect", &World::PLENTY.with_half_effect(), &seeds);
                beside_gepa("Campaigns, half the effect", World::with_half_effect);
            }
            Part::TenProposals => beside_gepa("Campaigns, ten proposals", |mut world| {
                world.most_proposals = 10;
                world
            }),
        }
    }
}

fn sequential(name: &'static str, replayable: f64) -> Method {
    let gate = Some(GateConfig { rule: Rule::Sequential, ..GateConfig::default() });
    Method { name, gate, replayable, parent_trials: ParentTrials::Reused }
}

fn methods() -> Vec<Method> {
    let fixed = |stop_early| Some(GateConfig { rule: Rule::Fixed, stop_early, ..GateConfig::default() });
    vec![
        Method { gate: fixed(false), ..sequential("fixed, no early stop", 0.0) },
        Method { gate: fixed(true), ..sequential("fixed", 0.0) },
        Method { gate: None, ..sequential("keep any gain", 0.0) },
        Method { gate: None, ..sequential("keep any gain, replay", 1.0) },
        sequential("sequential", 0.0),
        sequential("sequential, half replayable", 0.5),
        sequential("sequential, replay", 1.0),
    ]
}

fn variants() -> Vec<Method> {
    vec![
        Method { parent_trials: ParentTrials::Afresh, ..sequential("sequential, parent afresh", 0.0) },
        Method {
            parent_trials: ParentTrials::Afresh,
            ..sequential("sequential, replay, parent afresh", 1.0)
        },
        Method { parent_trials: ParentTrials::Free, ..sequential("sequential, parent's trials free", 0.0) },
        sequential("sequential, alpha 0.3", 0.0).with_alpha(0.3),
        sequential("sequential, alpha 0.45", 0.0).with_alpha(0.45),
    ]
}

fn decisions(title: &str, world: &World, seeds: &Range<u64>) {
    let seeds = seeds.start..seeds.start + DECISION_RUNS_FACTOR * (seeds.end - seeds.start);
    table(
        title,
        &[
            "Rule",
            "Keeps good",
            "Idle",
            "Shuffle",
            "Harmful",
            "Guard breaker",
            "Trials per candidate",
            "Per good block kept",
        ],
    );
    for method in methods() {
        let decisions = method.decisions(world, seeds.clone());
        let breaker = method.share_kept(world, Block::GUARD_BREAKER, 1, seeds.clone());
        let shares = decisions.kept.into_iter().chain([breaker]).map(percent);
        let trials = [decisions.trials_per_candidate, decisions.trials_per_good_block];
        row(method.name, shares.chain(trials.map(|trials| format!("{trials:.0}"))));
    }
}

fn false_accepts(seeds: &Range<u64>) {
    let columns = ["Alpha", "Val tasks", "Tasks pass 5%", "50%", "95%"];
    table("An unchanged harness is accepted, live / replayed", &columns);
    let false_row = |alpha: f64, val: usize, note: &str, share: &dyn Fn(&Method, &World) -> f64| {
        let methods = [0.0, 1.0].map(|replayable| sequential("", replayable).with_alpha(alpha));
        let cells = [0.05, 0.5, 0.95].map(|chance| {
            methods.each_ref().map(|method| percent(share(method, &World::flat(val, chance)))).join(" / ")
        });
        row(&alpha.to_string(), [format!("{val}{note}")].into_iter().chain(cells));
    };
    for alpha in [0.15, 0.05] {
        for val in [5, 10, 30, 100] {
            false_row(alpha, val, "", &|method, world| {
                method.share_kept(world, Block::IDLE, 1, seeds.clone())
            });
        }
    }
    false_row(0.15, 10, ", after a false accept", &|method, world| {
        method.share_kept_after_luck(world, seeds.clone())
    });
    false_row(0.15, 10, &format!(", any of {CANDIDATES_PER_PARENT} candidates"), &|method, world| {
        method.share_kept(world, Block::IDLE, CANDIDATES_PER_PARENT, seeds.clone())
    });
}

fn campaigns(title: &str, methods: &[Method], worlds: [World; 2], seeds: &Range<u64>) {
    table(title, &["Rule", "Lift, plenty", "Lift, scarce", "Kept blocks not good", "Proposals", "Trials"]);
    for method in methods {
        let runs = worlds.map(|world| seeds.clone().map(|seed| method.campaign(&world, seed)).collect());
        campaign_row(method.name, runs);
    }
}

/// Each pair of figures is for plenty and scarce.
fn campaign_row(name: &str, worlds: [Vec<Campaign>; 2]) {
    let lifts = worlds.each_ref().map(|runs| {
        let lift = mean(runs, |run| run.lift);
        let error = (mean(runs, |run| (run.lift - lift).powi(2)) / (runs.len() - 1) as f64).sqrt();
        format!("{lift:+.1} ± {:.1}", 1.96 * error)
    });
    let both = |cell: fn(&[Campaign]) -> String| worlds.each_ref().map(|runs| cell(runs)).join(" / ");
    let others = [
        both(|runs| {
            let good = mean(runs, |run| run.kept[GOOD].into())
                / mean(runs, |run| run.kept.iter().sum::<u32>().into());
            format!("{:.0}%", 100.0 * (1.0 - good))
        }),
        both(|runs| format!("{:.0}", mean(runs, |run| run.proposals.into()))),
        both(|runs| format!("{:.0}", mean(runs, |run| run.trials))),
    ];
    row(name, lifts.into_iter().chain(others));
}

fn gepa(python: &Path, world: &World, seeds: &Range<u64>) -> Vec<Campaign> {
    let output = Command::new(python)
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/gate/run_gepa.py"))
        .arg(serde_json::to_string(world).expect("a world is plain numbers"))
        .args([seeds.start, seeds.end - seeds.start].map(|number| number.to_string()))
        .stderr(Stdio::inherit())
        .output()
        .unwrap_or_else(|error| panic!("cannot run {}: {error}", python.display()));
    assert!(output.status.success(), "the GEPA driver failed");
    let campaigns = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    campaigns.collect::<Result<_, _>>().expect("the GEPA driver prints one campaign a line")
}

fn mean(runs: &[Campaign], figure: impl Fn(&Campaign) -> f64) -> f64 {
    runs.iter().map(figure).sum::<f64>() / runs.len() as f64
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn table(title: &str, columns: &[&str]) {
    println!("\n## {title} (simulated)\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

fn row(name: &str, cells: impl Iterator<Item = String>) {
    println!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "));
}
