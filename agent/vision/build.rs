//! Records libtorch's folder in the program, so that it starts with no library path set. Link
//! arguments do not pass to dependents, so the agent's package runs this script too.

fn main() {
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    if let Ok(libtorch) = std::env::var("LIBTORCH") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{libtorch}/lib");
    }
}
