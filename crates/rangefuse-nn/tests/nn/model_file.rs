use std::collections::HashMap;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rangefuse_nn::{DirectModel, ModelError, ModelFile, Processor};
use safetensors::tensor::TensorView;
use serde_json::json;

use crate::direct::{MODEL, other_walk, track};

fn load(bytes: &[u8]) -> Result<DirectModel, ModelError> {
    DirectModel::from_file(&ModelFile::from_bytes(bytes)?, Processor::Cpu)
}

#[test]
fn a_loaded_model_tracks_and_saves_the_same() {
    let bytes = MODEL.to_file().to_bytes();
    let loaded = load(&bytes).unwrap();
    assert_eq!(track(&loaded, &other_walk()), track(&MODEL, &other_walk()));
    assert!(loaded.to_file().to_bytes() == bytes);
}

#[test]
fn foreign_and_newer_files_are_named() {
    let with_metadata = |key: &str, value: &str| {
        let metadata = HashMap::from([(key.to_owned(), value.to_owned())]);
        safetensors::serialize(Vec::<(&str, TensorView)>::new(), Some(metadata)).unwrap()
    };
    assert!(matches!(load(b"t,anchor,range\n"), Err(ModelError::NotSafetensors(_))));
    assert!(matches!(load(&with_metadata("format", "pt")), Err(ModelError::Foreign)));
    assert!(matches!(load(&with_metadata("rangefuse", r#"{"format_version":2}"#)), Err(ModelError::Newer(2))));
    let other = ModelFile { method: "hybrid".into(), ..MODEL.to_file() };
    assert!(matches!(load(&other.to_bytes()), Err(ModelError::OtherMethod { .. })));
}

#[test]
fn damage_is_refused_unless_it_changes_nothing() {
    let (file, mut random) = (MODEL.to_file(), ChaCha8Rng::seed_from_u64(0));
    let bytes = file.to_bytes();
    let header_len = u64::from_le_bytes(*bytes.first_chunk().unwrap()) as usize;
    for case in 0..400 {
        let (mut damaged, at) = (bytes.clone(), random.random_range(0..[header_len, bytes.len()][case % 2]));
        damaged[at] ^= 1 << random.random_range(0..8);
        assert!(load(&damaged).map_or(true, |model| model.to_file() == file), "bit flipped at {at}");
        assert!(load(&bytes[..at]).is_err(), "cut at {at}");
    }
}

#[test]
fn absurd_settings_are_refused_without_building_them() {
    let huge_stages = json!(vec![json!({"width": 2048, "blocks": 16}); 8]);
    for (path, value, cause) in [
        ("/network/fusion/stages", huge_stages, "has the shape"),
        ("/network/attention/width", json!(u64::MAX), "`width`"),
        ("/network/ranges/encoder/heads", json!(0), "`heads`"),
        ("/network/ranges/encoder/blocks", json!(3), "is missing"),
        ("/features/window", json!(0), "`window`"),
        ("/fitted/covariances_m2", json!([]), "covariances"),
        ("/fitted/scaling/features", json!([]), "feature scales"),
    ] {
        let mut file = MODEL.to_file();
        *file.settings.pointer_mut(path).unwrap() = value;
        let message = load(&file.to_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause), "{path}: {message}");
    }
}
