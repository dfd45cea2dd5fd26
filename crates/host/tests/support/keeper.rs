//! The keeper by itself, and two roles that this crate's tests need a process for.

use agentloop_host::keeper::{self, Keeper};
use agentloop_host::machine::{self, Awake};
use agentloop_protocol::{Env, Spawn};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let env: Env = std::env::vars().collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [keeper::SUBCOMMAND, ..] => std::process::exit(keeper::main(std::env::args_os().skip(2).collect())),
        // A daemon that runs each script as a job, and lives until it is killed or its input closes.
        ["daemon", ..] => tokio::runtime::Runtime::new()?.block_on(async {
            let (keeper, dir) = (Keeper::new(std::env::current_exe()?), std::env::current_dir()?);
            let (_awake, _outlive_ctrl_c) = (Awake::hold(&env), machine::interrupted());
            let mut jobs = Vec::new();
            for script in &args[1..] {
                let (program, args) = machine::shell(script, &env);
                jobs.push(keeper.spawn(&Spawn { program, args, env: env.clone(), dir: dir.clone() }).await?);
            }
            std::io::read_to_string(std::io::stdin())?;
            Ok(())
        }),
        // macOS has no `setsid` program.
        #[cfg(unix)]
        ["setsid", script] => {
            rustix::process::setsid()?;
            Err(std::os::unix::process::CommandExt::exec(std::process::Command::new("sh").args(["-c", script])).into())
        }
        _ => Err("this program is for the tests of agentloop-host".into()),
    }
}
