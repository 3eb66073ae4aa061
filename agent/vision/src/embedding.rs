/// What an image network makes of a picture: some channels at each of some positions.
#[derive(Clone, Debug, PartialEq)]
pub struct Features {
    pub(crate) channels: usize,
    pub(crate) values: Vec<f32>,
}

impl Features {
    pub fn positions(&self) -> impl ExactSizeIterator<Item = &[f32]> {
        self.values.chunks_exact(self.channels)
    }

    /// The direction of the mean over positions.
    pub fn embedding(&self) -> Embedding {
        Embedding::mean(self.positions()).normalised()
    }
}

/// One position, with channels of about the size of ResNet's, so that one learning rate suits both.
impl From<Embedding> for Features {
    fn from(Embedding(values): Embedding) -> Self {
        let channels = values.len();
        Self { channels, values: values.into_iter().map(|value| value * (channels as f32).sqrt()).collect() }
    }
}

/// A point in a network's space of meanings.
#[derive(Clone, Debug, PartialEq)]
pub struct Embedding(pub Vec<f32>);

impl Embedding {
    pub fn mean<'a>(vectors: impl ExactSizeIterator<Item = &'a [f32]>) -> Self {
        let (count, mut mean) = (vectors.len() as f32, Vec::new());
        for vector in vectors {
            mean.resize(vector.len(), 0.0);
            mean.iter_mut().zip(vector).for_each(|(mean, value)| *mean += value / count);
        }
        Self(mean)
    }

    /// Of unit length, so that `dot` is the cosine.
    pub fn normalised(mut self) -> Self {
        let length = self.dot(&self).sqrt().max(1e-12) as f32;
        self.0.iter_mut().for_each(|value| *value /= length);
        self
    }

    pub fn dot(&self, other: &Self) -> f64 {
        self.0.iter().zip(&other.0).map(|(one, another)| f64::from(one * another)).sum()
    }
}
