use super::Exit;

#[derive(clap::Args)]
pub struct Arguments {}

pub async fn run(_: Arguments) -> anyhow::Result<Exit> {
    anyhow::bail!("`ui` is not built yet")
}
