use framesift_vision::{ModelFile, Network};

use super::Exit;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "NETWORK", required = true)]
    networks: Vec<Network>,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    for network in arguments.networks {
        network.weights().fetch().await?;
        if network == Network::Siglip {
            ModelFile::SIGLIP_TOKENIZER.fetch().await?;
        }
    }
    Ok(Exit::Success)
}
