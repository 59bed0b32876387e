//! The commands, through the real binary, with scripted models over HTTP.

mod archive;
mod compare;
mod engines;
mod evidence;
mod faults;
mod fleet;
mod formats;
mod gate;
mod holdout;
mod kubernetes;
mod phases;
mod project;
mod replay;
mod report;
mod resume;
mod solve;
mod strict;
mod teacher;
mod triage;
mod trials;

const CYCLE: [&str; 3] = ["cycle", "--phase", "A"];
const FIXED: &str = "[gate]\nrule = 'fixed'\n";
