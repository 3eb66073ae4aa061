//! A no holds wherever its picture comes again.
//!
//! A linear correction cannot drop a close lookalike without the true hits beside it, so it leaves one that
//! scored high above the cut. What it leaves is taken off here, and only from the judged picture's twins.

use nalgebra::DVectorView;

use super::{Candidate, Correction};

/// The squared distances up to which two pictures are twins, and from which they are not. On fixed cameras and in both
/// networks, a scene that comes again is mostly within 0.025 of itself. Two men in black on one spot were 0.05 apart.
const TWINS: f64 = 0.025;
const STRANGERS: f64 = 0.05;
/// Pictures whose priors differ by this much are no twins. The question has seen something that the embedding hides.
const STRANGERS_LOGITS: f64 = 4.0;
/// With 8, noes alone sank the true hits too.
const MOST_TWINS: f64 = 3.0;
/// The score of a picture that is plainly without the thing.
const ABSENT: f64 = -3.5;
/// Below this a picture is no hit. A no to an empty scene must not take a faint hit in that scene with it.
const NEAR_HIT: f64 = -1.0;

/// All that verdicts have made of a question's scores.
#[derive(Clone)]
pub struct Retrained {
    correction: Correction,
    /// Each with how far the correction leaves it above [`ABSENT`].
    denied: Vec<(Precedent, f64)>,
    /// A yes only shields its twins from a no. Were they to rise, a yes to something tiny would make a hit of every empty scene.
    confirmed: Vec<Precedent>,
}

#[derive(Clone)]
struct Precedent {
    embedding: Vec<f32>,
    prior: f64,
}

impl Precedent {
    fn likeness(&self, picture: Candidate) -> f64 {
        likeness(Candidate { embedding: &self.embedding, prior: self.prior }, picture)
    }
}

/// How many verdicts one of the `denied` pictures stands for in the correction. The user is spared a no to each of its
/// twins, and without those the correction would learn less about its other poses.
pub fn weight_of_no(no: Candidate, pool: &[Candidate], denied: &[Candidate]) -> f64 {
    let twins = |among: &[Candidate]| among.iter().map(|other| likeness(no, *other)).sum::<f64>();
    // A lone no may be a slip.
    let most = MOST_TWINS.min(denied.iter().filter(|other| other.prior > 0.0).count() as f64);
    if no.prior > 0.0 { (twins(pool).min(most) / twins(denied)).max(1.0) } else { 1.0 }
}

/// How far they are twins, from 0 to 1.
fn likeness(one: Candidate, other: Candidate) -> f64 {
    let by_prior = STRANGERS * ((one.prior - other.prior) / STRANGERS_LOGITS).powi(2);
    if by_prior >= STRANGERS {
        return 0.0;
    }
    let cosine = DVectorView::<f32>::from(one.embedding).dot(&DVectorView::<f32>::from(other.embedding));
    let distance = by_prior + 2.0 * (1.0 - f64::from(cosine));
    ((STRANGERS - distance) / (STRANGERS - TWINS)).clamp(0.0, 1.0)
}

impl Retrained {
    pub fn new<'a>(
        correction: Correction,
        verdicts: impl IntoIterator<Item = (Candidate<'a>, bool)>,
    ) -> Self {
        let (mut denied, mut confirmed) = (Vec::new(), Vec::new());
        for (judged, is_relevant) in verdicts {
            let precedent = Precedent { embedding: judged.embedding.to_vec(), prior: judged.prior };
            let corrected = correction.score(judged);
            if is_relevant {
                confirmed.push(precedent);
            } else if judged.prior.max(corrected) > NEAR_HIT && corrected > ABSENT {
                denied.push((precedent, corrected - ABSENT));
            }
        }
        Self { correction, denied, confirmed }
    }

    /// On the prior's scale.
    pub fn score(&self, picture: Candidate) -> f64 {
        let mut cut =
            self.denied.iter().map(|(no, excess)| excess * no.likeness(picture)).fold(0.0, f64::max);
        if cut > 0.0 {
            cut *= 1.0 - self.confirmed.iter().map(|yes| yes.likeness(picture)).fold(0.0, f64::max);
        }
        self.correction.score(picture) - cut
    }
}
