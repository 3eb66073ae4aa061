use framesift_proto::Seconds;

use super::{PerState, Side, Transitions};

/// Any number of steps is a few lookups: one power of the step matrix for each base-64 digit.
const DIGIT_BITS: u32 = 6;
const DIGITS: usize = 5;
const BASE: usize = 1 << DIGIT_BITS;

/// How the hidden state moves, and which states mean that the thing is in view.
#[derive(Clone, Debug)]
pub struct Dynamics<const K: usize> {
    initial: PerState<K>,
    positive: PerState<K>,
    step: Seconds,
    /// At `BASE * place + digit`: the transitions over `digit * BASE^place` steps.
    powers: Vec<Transitions<K>>,
}

impl<const K: usize> Dynamics<K> {
    /// `transitions` are those over one `step`, and `initial` is the distribution at frame 0.
    pub fn new(
        initial: PerState<K>,
        transitions: Transitions<K>,
        step: Seconds,
        positive: [bool; K],
    ) -> Self {
        let mut powers = Vec::with_capacity(DIGITS * BASE);
        let (mut unit, mut power) = (transitions, Transitions::identity());
        for _ in 0..DIGITS {
            for _ in 0..BASE {
                powers.push(power);
                power *= unit;
            }
            (unit, power) = (power, Transitions::identity());
        }
        Self { initial, positive: PerState::from(positive.map(f64::from)), step, powers }
    }

    pub(crate) fn initial(&self) -> PerState<K> {
        self.initial
    }

    /// 1 for the states in which the thing is in view, 0 for the rest.
    pub(crate) fn positive(&self) -> &PerState<K> {
        &self.positive
    }

    /// What a message that comes from `side` says after it has travelled for `time`.
    pub(crate) fn carry(&self, mut message: PerState<K>, side: Side, time: Seconds) -> PerState<K> {
        let apply = |power: &Transitions<K>, message: &PerState<K>| match side {
            Side::Earlier => power.tr_mul(message),
            Side::Later => power * message,
        };
        // Rounding must not turn a whole number of steps into a fraction.
        const SLACK: f64 = 1e-6;
        let steps = time.0 / self.step.0;
        let mut whole = ((steps + SLACK) as usize).min(BASE.pow(DIGITS as u32) - 1);
        let fraction = (steps - whole as f64).min(1.0);
        if fraction > SLACK {
            message = message.lerp(&apply(&self.powers[1], &message), fraction);
        }
        let mut place = 0;
        while whole > 0 {
            if !whole.is_multiple_of(BASE) {
                message = apply(&self.powers[place + whole % BASE], &message);
            }
            whole >>= DIGIT_BITS;
            place += BASE;
        }
        message
    }
}
