pub async fn topics(_: &std::path::Path) {}
pub async fn stored_shots(_: &std::path::Path) {}
