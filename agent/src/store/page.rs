//! What the page asks of the store.
