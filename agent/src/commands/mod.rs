mod fetch;
mod ls;
mod search;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the videos of some sources
    Ls(ls::Arguments),
    /// Find when something is in view
    Search(search::Arguments),
    /// Download a network's weights now, instead of when they are first needed
    Fetch(fetch::Arguments),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    NothingFound = 1,
    Error = 2,
    /// A result was printed, but a source stayed out of reach.
    Partial = 3,
}

impl Command {
    pub async fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Ls(arguments) => ls::run(arguments).await,
            Self::Search(arguments) => search::run(arguments).await,
            Self::Fetch(arguments) => fetch::run(arguments).await,
        }
    }
}
