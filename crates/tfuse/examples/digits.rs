//! Reads a handwritten digit: `cargo run --release -p tfuse --example digits`.

use tfuse::{Model, TensorView};

const PICTURE: [&str; 8] = [
    " ###### ", //
    " ++++## ", "    +#+ ", "  ##### ", "  +##+  ", "   #+   ", "  +#    ", "  #+    ",
];

fn main() -> tfuse::Result<()> {
    let model = Model::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits/model"))?;
    println!("{} -> {}", model.inputs()[0], model.outputs()[0]);

    let ink = |mark| match mark {
        '#' => 16.0,
        '+' => 8.0,
        _ => 0.0,
    };
    let pixels: Vec<f32> = PICTURE.concat().chars().map(ink).collect();
    let outputs = model.run([("image", TensorView::new(&[1, 8, 8, 1], &pixels)?)])?;

    println!("{}", PICTURE.join("\n"));
    for (digit, probability) in outputs.get("probabilities")?.as_slice::<f32>()?.iter().enumerate() {
        println!("{digit}: {:5.1}%", 100.0 * probability);
    }
    Ok(())
}
