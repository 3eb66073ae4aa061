use super::Exit;

#[derive(clap::Args)]
pub struct Arguments {}

pub async fn run(_: Arguments) -> anyhow::Result<Exit> {
    anyhow::bail!("`clip` is not built yet")
}
