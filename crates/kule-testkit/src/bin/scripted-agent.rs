//! An ACP agent that follows the script in its prompt.

fn main() {
    kule_testkit::scripted_agent_main();
}
