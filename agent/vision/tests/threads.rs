//! In a program of its own, since libtorch's count of threads is the whole program's.

use framesift_vision::side_by_side;

#[test]
fn no_thread_gets_more_helpers_than_the_program_has_cores() {
    let cores = std::thread::available_parallelism().unwrap().get() as i32;
    let on_a_new_thread = || std::thread::spawn(tch::get_num_threads).join().unwrap();
    // As in a container with a quota, on a larger machine.
    tch::set_num_threads(4 * cores);
    assert_eq!(on_a_new_thread(), 4 * cores);
    side_by_side(vec![()], Ok).unwrap();
    assert_eq!([tch::get_num_threads(), on_a_new_thread()], [cores; 2]);
}
