//! Model files, in the Hugging Face cache that Python programs use too.

use std::fmt;
use std::io::IsTerminal;
use std::path::PathBuf;

use bytesize::ByteSize;
use hf_hub::Cache;
use hf_hub::api::tokio::{ApiBuilder, ApiError};

use crate::VisionError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModelFile {
    repository: &'static str,
    name: &'static str,
}

impl ModelFile {
    pub const RESNET_WEIGHTS: Self = Self { repository: "timm/resnet18.tv_in1k", name: "model.safetensors" };
    pub const SIGLIP_WEIGHTS: Self =
        Self { repository: "google/siglip2-base-patch16-224", name: "model.safetensors" };
    pub const SIGLIP_TOKENIZER: Self = Self { name: "tokenizer.json", ..Self::SIGLIP_WEIGHTS };

    /// The cached file, whose own name is a hash of its content. The network is used only if it is missing.
    pub async fn fetch(self) -> Result<PathBuf, VisionError> {
        let cache =
            std::env::var_os("HF_HUB_CACHE").map_or_else(Cache::from_env, |folder| Cache::new(folder.into()));
        let link = match cache.model(self.repository.to_owned()).get(self.name) {
            Some(link) => link,
            None => self.download(cache).await.map_err(|error| self.explain(&error))?,
        };
        link.canonicalize().map_err(|error| self.explain(&error.into()))
    }

    async fn download(self, cache: Cache) -> Result<PathBuf, ApiError> {
        let api = ApiBuilder::from_env()
            .with_cache_dir(cache.path().clone())
            .with_progress(std::io::stderr().is_terminal())
            .build()?;
        let repository = api.model(self.repository.to_owned());
        let size = ByteSize(api.metadata(&repository.url(self.name)).await?.size() as u64);
        tracing::info!("Downloading {self} ({}) into {}", size.display().si(), cache.path().display());
        repository.download(self.name).await
    }

    fn explain(self, error: &ApiError) -> VisionError {
        let cause =
            std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
        let reason = cause.map_or_else(|| error.to_string(), ToString::to_string);
        match error {
            ApiError::RequestError(error)
                if error.status().is_some_and(|status| matches!(status.as_u16(), 401 | 403 | 404)) =>
            {
                VisionError::Refused { file: self, reason }
            }
            _ => VisionError::Download { file: self, reason },
        }
    }
}

impl fmt::Display for ModelFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.repository, self.name)
    }
}
