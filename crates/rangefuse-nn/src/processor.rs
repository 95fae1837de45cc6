//! Where a network runs.

use burn::tensor::Device;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Processor {
    #[default]
    Cpu,
    Gpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoGpu {
    #[error("this build has no GPU support: build it with `--features gpu`, or use the CPU")]
    NotBuilt,
    #[error("no GPU was found: check its Vulkan, Metal or DirectX driver, or use the CPU")]
    NotFound,
}

impl Processor {
    pub fn device(self) -> Result<Device, NoGpu> {
        match self {
            Self::Cpu => Ok(Device::flex()),
            #[cfg(feature = "gpu")]
            Self::Gpu => match Device::enumerate(burn::tensor::DeviceType::Wgpu).is_empty() {
                true => Err(NoGpu::NotFound),
                false => Ok(Device::wgpu(burn::tensor::DeviceKind::DefaultDevice)),
            },
            #[cfg(not(feature = "gpu"))]
            Self::Gpu => Err(NoGpu::NotBuilt),
        }
    }
}
