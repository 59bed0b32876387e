//! The commands, through the real binary, with scripted models over HTTP.

mod archive;
mod compare;
mod engines;
mod evidence;
mod gate;
mod holdout;
mod phases;
mod project;
mod replay;
mod report;
mod resume;
mod solve;
mod teacher;
mod triage;
mod trials;

const CYCLE: [&str; 3] = ["cycle", "--phase", "A"];
const FIXED: &str = "[gate]\nrule = 'fixed'\n";
