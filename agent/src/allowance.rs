//! The part of a budget that may go on tracks or on lists of shots. Free of IO.

use std::cell::Cell;

use framesift_belief::Detail;
use framesift_proto::ByteCount;

pub struct Allowance(Cell<ByteCount>);

impl Allowance {
    pub fn new(bytes: ByteCount) -> Self {
        Self(Cell::new(bytes))
    }

    pub fn left(&self) -> ByteCount {
        self.0.get()
    }

    /// Sets aside a request and a reply of up to `wanted`, and says how large that may be. `None` if under `least`.
    pub fn reserve(&self, wanted: ByteCount, least: ByteCount) -> Option<ByteCount> {
        let reply = wanted.min(self.left().saturating_sub(Detail::OVERHEAD));
        (reply >= least).then(|| {
            self.0.update(|left| left.saturating_sub(reply + Detail::OVERHEAD));
            reply
        })
    }

    /// Takes back what a reply did not use.
    pub fn settle(&self, reserved: ByteCount, reply: &[u8]) {
        self.0.update(|left| left + reserved.saturating_sub(ByteCount::of(reply)));
    }
}
