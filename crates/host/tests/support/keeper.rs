//! The keeper by itself, for this crate's tests. In the product it is a subcommand of the one binary.

fn main() {
    std::process::exit(agentloop_host::keeper::main(std::env::args_os().skip(2).collect()))
}
