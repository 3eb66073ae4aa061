//! Relevance feedback.
