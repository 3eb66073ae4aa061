//! Learning from a user's verdicts.
