//! Graphs far longer than a stack is deep.

use crate::graphs::{Written, input, op};
use tfuse::{LoadOptions, Tensor};

#[test]
fn a_long_chain_loads_and_runs_on_a_small_stack() {
    const LINKS: usize = 20_000;
    let name = |link: usize| format!("n{link}");
    let link = |link: usize| op(&name(link), "AddV2", &[&name(link - 1), "n0"]);
    let nodes: Vec<String> = [input("n0", &[-1])].into_iter().chain((1..=LINKS).map(link)).collect();
    let run = move || {
        let model = Written::graph(&nodes).load_with(LoadOptions::new()).unwrap();
        let outputs = model.run([("n0", &Tensor::new(&[2], vec![1f32, -2.0]).unwrap())]).unwrap();
        outputs.iter().next().unwrap().1.as_slice::<f32>().unwrap().to_vec()
    };
    let sums = std::thread::Builder::new().stack_size(1 << 20).spawn(run).unwrap().join().unwrap();
    assert_eq!(sums, [20_001.0, -40_002.0]);
}
