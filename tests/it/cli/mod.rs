//! The commands, through the real binary, with scripted models over HTTP.

mod archive;
mod engines;
mod evidence;
mod gate;
mod holdout;
mod project;
mod replay;
mod resume;
mod solve;
mod teacher;
mod trials;

const CYCLE: [&str; 3] = ["cycle", "--phase", "A"];
const FIXED: &str = "[gate]\nrule = 'fixed'\n";
