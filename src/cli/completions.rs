use super::Context;
use crate::error::Result;

/// Print a shell's completion script, as in `source <(evolve completions bash)`
#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args, mut command: clap::Command, context: &Context) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "evolve", &mut script);
    context.out.bytes(&script);
    Ok(())
}
