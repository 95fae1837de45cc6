//! Seeded initial values, and a module's parameters by name.

use std::collections::BTreeMap;

use burn::{
    module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId},
    tensor::{Device, Tensor, TensorData},
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// Makes parameters from a seed of its own, as Burn's generator is shared by the whole process.
///
/// Values are drawn on first use, so a network that is about to be loaded costs neither time nor memory.
pub struct Init {
    seeds: ChaCha8Rng,
    device: Device,
}

impl Init {
    pub fn new(seed: u64, device: &Device) -> Self {
        Self { seeds: ChaCha8Rng::seed_from_u64(seed), device: device.clone() }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// `value` gets each entry's row-major index.
    pub fn with<const D: usize>(
        &mut self,
        shape: [usize; D],
        value: impl Fn(usize, &mut ChaCha8Rng) -> f32 + Send + Sync + 'static,
    ) -> Param<Tensor<D>> {
        let seed = self.seeds.random();
        let draw = move |device: &Device, require_grad| {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            let values: Vec<_> = (0..shape.iter().product()).map(|index| value(index, &mut random)).collect();
            Tensor::from_data(TensorData::new(values, shape), device).set_require_grad(require_grad)
        };
        Param::uninitialized(ParamId::new(), draw, self.device.clone(), true, shape.into())
    }

    pub fn constant<const D: usize>(&mut self, shape: [usize; D], value: f32) -> Param<Tensor<D>> {
        self.with(shape, move |_, _| value)
    }

    pub fn normal<const D: usize>(&mut self, shape: [usize; D], sigma: f32) -> Param<Tensor<D>> {
        self.with(shape, move |_, random| sigma * random.sample::<f32, _>(StandardNormal))
    }

    /// PyTorch's default: uniform within ±1/√`fan_in`.
    pub fn for_fan_in<const D: usize>(&mut self, shape: [usize; D], fan_in: usize) -> Param<Tensor<D>> {
        let bound = (fan_in as f32).sqrt().recip();
        self.with(shape, move |_, random| random.random_range(-bound..bound))
    }
}

/// `f32` tensors by their path in a module, such as `blocks.0.norm`.
pub type NamedTensors = BTreeMap<String, TensorData>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ImportError {
    #[error("the tensor `{0}` is missing")]
    Missing(String),
    #[error("the tensor `{name}` has the shape {found:?}, expected {expected:?}")]
    Shape { name: String, found: Vec<usize>, expected: Vec<usize> },
}

pub fn export(module: &impl Module) -> NamedTensors {
    let mut exporter = Exporter::default();
    module.visit(&mut exporter);
    exporter.tensors
}

/// Replaces every parameter of `module` by the tensor of its name. Other tensors are ignored.
pub fn import<M: Module>(module: M, tensors: &NamedTensors) -> Result<M, ImportError> {
    let mut importer = Importer { path: Vec::new(), tensors, error: None };
    let module = module.map(&mut importer);
    importer.error.map_or(Ok(module), Err)
}

#[derive(Default)]
struct Exporter {
    path: Vec<String>,
    tensors: NamedTensors,
}

impl ModuleVisitor for Exporter {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_lowercase());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
        self.tensors.insert(self.path.join("."), parameter.val().into_data().convert::<f32>());
    }
}

struct Importer<'a> {
    path: Vec<String>,
    tensors: &'a NamedTensors,
    error: Option<ImportError>,
}

impl ModuleMapper for Importer<'_> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_lowercase());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn map_float<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let (name, expected) = (self.path.join("."), parameter.lazy_shape());
        self.error.get_or_insert(match self.tensors.get(&name) {
            Some(data) if *data.shape() == expected => return Param::from_data(data.clone(), &parameter.lazy_device()),
            Some(data) => ImportError::Shape { name, found: data.shape().to_vec(), expected: expected.to_vec() },
            None => ImportError::Missing(name),
        });
        parameter
    }
}
