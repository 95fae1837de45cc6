use rangefuse_nn::{
    burn::{
        module::{Module, ModuleMapper, Param},
        tensor::{Device, Gradients, Tensor, TensorData},
    },
    ops::InstructionSet,
    parameters::{Init, NamedTensors, export},
};

pub const INSTRUCTION_SETS: [InstructionSet; 3] =
    [InstructionSet::Portable, InstructionSet::Avx2, InstructionSet::Avx512];

pub fn init(seed: u64) -> Init {
    Init::new(seed, &Device::flex())
}

pub fn random<const D: usize>(seed: u64, shape: [usize; D]) -> Tensor<D> {
    init(seed).normal(shape, 1.0).val()
}

/// The tolerance is absolute, or relative for values above 1.
#[track_caller]
pub fn assert_close(found: TensorData, expected: TensorData, tolerance: f64, what: &str) {
    assert_eq!(found.shape(), expected.shape(), "{what}");
    for (index, (found, expected)) in found.iter::<f64>().zip(expected.iter::<f64>()).enumerate() {
        let allowed = tolerance * expected.abs().max(1.0);
        assert!((found - expected).abs() <= allowed, "{what}[{index}] is {found}, expected {expected}");
    }
}

/// Zeros where a parameter has no gradient.
pub fn gradients(module: impl Module, source: &Gradients) -> NamedTensors {
    struct Swap<'a>(&'a Gradients);
    impl ModuleMapper for Swap<'_> {
        fn map_float<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
            let gradient = parameter.is_require_grad().then(|| parameter.grad(self.0)).flatten();
            Param::from_tensor(gradient.unwrap_or_else(|| parameter.val().without_autodiff().zeros_like()))
        }
    }
    export(&module.map(&mut Swap(source)))
}
