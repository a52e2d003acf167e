//! Reads a handwritten digit with the `tensorflow` crate, which knows nothing of tfuse. From the repository's root:
//!
//! ```sh
//! crates/tfuse-c/install --prefix ~/.local --as-tensorflow
//! export PKG_CONFIG_PATH=~/.local/lib/pkgconfig LD_LIBRARY_PATH=~/.local/lib
//! cargo run --manifest-path examples/tensorflow_crate/Cargo.toml examples/digits/model
//! ```

use std::error::Error;
use tensorflow::{Graph, SavedModelBundle, SessionOptions, SessionRunArgs, Tensor};

const PICTURE: [&str; 8] = [
    " ###### ", //
    " ++++## ", "    +#+ ", "  ##### ", "  +##+  ", "   #+   ", "  +#    ", "  #+    ",
];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args().nth(1).ok_or("usage: digits MODEL")?;
    let mut graph = Graph::new();
    let bundle = SavedModelBundle::load(&SessionOptions::new(), ["serve"], &mut graph, folder)?;
    let signature = bundle.meta_graph_def().get_signature("serving_default")?;
    let (input, output) = (signature.get_input("image")?.name(), signature.get_output("probabilities")?.name());

    let ink: Vec<f32> = PICTURE.concat().chars().map(|mark| 8.0 * " +#".find(mark).unwrap_or(0) as f32).collect();
    let image = Tensor::new(&[1, 8, 8, 1]).with_values(&ink)?;
    let mut run = SessionRunArgs::new();
    run.add_feed(&graph.operation_by_name_required(&input.name)?, input.index, &image);
    let fetched = run.request_fetch(&graph.operation_by_name_required(&output.name)?, output.index);
    bundle.session.run(&mut run)?;

    let probabilities = run.fetch::<f32>(fetched)?;
    let likeliest = probabilities.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1));
    let (digit, probability) = likeliest.ok_or("the model has no classes")?;
    println!("{digit} with probability {probability:.3}");
    Ok(())
}
