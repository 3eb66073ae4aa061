//! The agent: it decides which frames to buy from a server, scores them, and reports what it found.

mod allowance;
mod budget;
mod buyer;
mod caution;
mod clip;
mod commands;
mod concept;
mod evaluation;
mod expedition;
mod fleet;
mod footage;
mod framing;
#[cfg(test)]
mod fuzzing;
mod home;
mod labels;
mod link;
mod moment;
mod purse;
mod ranking;
mod report;
mod saved;
mod scenes;
mod scorer;
mod search;
mod site;
mod sources;
mod stock;
mod store;
mod strategy;
mod survey;
mod teaching;
mod tracks;
mod training;
mod ui;

use clap::Parser;
use framesift_server::terminal;

use commands::{Command, Exit};

/// Finds things in video behind a slow or metered link.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[used]
// SAFETY: the function is made for this section.
#[unsafe(link_section = ".preinit_array")]
static BEFORE_LIBRARIES: unsafe extern "C" fn() = framesift_vision::put_off_libtorch;

#[tokio::main]
async fn main() {
    // A local server's ledger tells the agent of any failure that matters, and may outlive its temporary folder.
    terminal::start_logging("framesift=info,framesift_server=error,framesift_server::ledger=off", true);
    allow_many_descriptors();
    let outcome = async { terminal::arguments::<Arguments>()?.command.run().await }.await;
    let exit = outcome.unwrap_or_else(|error| {
        terminal::complain("framesift", &error);
        Exit::Error
    });
    // A network may still be loading or running, and libtorch's destructors would pull it from under its thread.
    // SAFETY: it takes a plain number. Results are flushed as they are printed.
    unsafe { libc::_exit(exit as i32) }
}

/// Each source takes several, and the usual limit of 1,024 is one that a program may raise itself.
fn allow_many_descriptors() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both pointers are to a live local.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
        }
    }
}
