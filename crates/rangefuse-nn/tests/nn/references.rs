//! Against the `xlstm` package, PyTorch and SciPy. `references/network.py` and `branches.py` make the vectors.

use rangefuse_nn::{
    burn::{
        module::Module,
        tensor::{Device, Tensor, TensorData},
    },
    layers::{Encoder, EncoderSettings, Kan, RecurrentSettings, TransformerSettings, XlstmSettings, XlstmStack},
    ops::with_instruction_set,
    parameters::{NamedTensors, import},
};
use safetensors::SafeTensors;

use crate::support::{INSTRUCTION_SETS, assert_close, gradients, init};

fn vectors(name: &str) -> NamedTensors {
    let bytes = std::fs::read(format!("{}/tests/nn/vectors/{name}.safetensors", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors().into_iter();
    let values = |bytes| bytemuck::pod_collect_to_vec::<u8, f32>(bytes);
    tensors.map(|(name, view)| (name, TensorData::new(values(view.data()), view.shape().to_vec()))).collect()
}

fn sequence(vectors: &NamedTensors, name: &str) -> Tensor<3> {
    Tensor::from_data(vectors[name].clone(), &Device::flex())
}

fn stacks() -> impl Iterator<Item = (XlstmStack, NamedTensors)> {
    [(16, 4, 1), (12, 2, 0)].into_iter().map(|(width, heads, slstm)| {
        let settings = XlstmSettings { width, heads, blocks: 2, slstm_at: vec![slstm], ..Default::default() };
        let vectors = vectors(&format!("xlstm_{width}"));
        (import(XlstmStack::new(&settings, &mut init(0)), &vectors).unwrap(), vectors)
    })
}

fn assert_outputs_and_gradients_match<M: Module>(
    module: &M,
    forward: fn(&M, Tensor<3>) -> Tensor<3>,
    vectors: &NamedTensors,
) {
    for set in INSTRUCTION_SETS {
        let (module, x) = (module.clone().train(), sequence(vectors, "x").autodiff().require_grad());
        let (y, source) = with_instruction_set(set, || {
            let y = forward(&module, x.clone());
            (y.clone(), (y * sequence(vectors, "gradient.y").autodiff()).sum().backward())
        });
        assert_close(y.into_data(), vectors["y"].clone(), 1e-4, "y");
        let x_gradient = ("x".to_owned(), x.grad(&source).unwrap().into_data());
        for (name, gradient) in gradients(module, &source).into_iter().chain([x_gradient]) {
            assert_close(gradient, vectors[&format!("gradient.{name}")].clone(), 1e-4, &name);
        }
    }
}

#[test]
fn xlstm_outputs_and_gradients_match_the_package() {
    for (stack, vectors) in stacks() {
        assert_outputs_and_gradients_match(&stack, XlstmStack::forward, &vectors);
    }
}

#[test]
fn other_branches_match_pytorch() {
    let stack = RecurrentSettings { width: 6, layers: 2 };
    let transformer = TransformerSettings { width: 6, layers: 2, heads: 2, feed_forward_width: 10 };
    for (name, settings) in [
        ("rnn", EncoderSettings::Rnn(stack)),
        ("transformer", EncoderSettings::Transformer(transformer)),
        ("bilstm", EncoderSettings::Bilstm(stack)),
        ("cnn-lstm", EncoderSettings::CnnLstm(stack)),
    ] {
        let vectors = vectors(name);
        let encoder = import(Encoder::new(&settings, &mut init(0)), &vectors).unwrap();
        assert_outputs_and_gradients_match(&encoder, Encoder::forward, &vectors);
    }
}

#[test]
fn xlstm_step_form_matches_the_sequence_form() {
    for (stack, vectors) in stacks() {
        let x = sequence(&vectors, "x");
        let expected = stack.forward(x.clone());
        for steps_a_call in [1, 2, 5] {
            let mut state = stack.state(5);
            let steps = x.clone().split(steps_a_call, 0).into_iter().map(|x| stack.step(x, &mut state, &[4, 0, 2]));
            assert_close(Tensor::cat(steps.collect(), 0).into_data(), expected.to_data(), 1e-5, "stepped");
        }
    }
}

#[test]
fn kan_matches_scipy() {
    let vectors = vectors("kan");
    let kan = import(Kan::new(3, 2, 5, &mut init(0)), &vectors).unwrap().train();
    let x = sequence(&vectors, "x").autodiff().require_grad();
    let y = kan.forward(x.clone());
    let slopes = x.grad(&y.clone().sum().backward()).unwrap();
    assert_close(y.into_data(), vectors["y"].clone(), 1e-5, "y");
    assert_close(slopes.into_data(), vectors["gradient.x"].clone(), 1e-5, "slopes");
}
