use clap::CommandFactory;
use clap_complete::Shell;
use rangefuse::Error;

use crate::terminal::Terminal;

/// Print a script that lets a shell complete these commands
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(rangefuse completions bash)
  rangefuse completions fish > ~/.config/fish/completions/rangefuse.fish")]
pub struct Arguments {
    /// The shell that will run the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(arguments: Arguments, terminal: &mut Terminal) -> Result<(), Error> {
    // Written straight to a closed pipe, the generator would panic.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut crate::Arguments::command(), "rangefuse", &mut script);
    terminal.print(String::from_utf8_lossy(&script).trim_end())
}
