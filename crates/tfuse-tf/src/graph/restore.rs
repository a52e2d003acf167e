//! Bringing a SavedModel's state to life as TensorFlow does: by running its restore op and then its init op.

use super::{Graph, survey};
use crate::endpoint::{Endpoint, Port};
use crate::import::Phase;
use std::path::Path;
use tfuse_format::proto::Message;
use tfuse_format::proto::collection_def::Kind;
use tfuse_format::proto::tensor_info::Encoding;
use tfuse_format::proto::{AssetFileDef, TensorInfo};
use tfuse_format::{Checkpoint, Weights, model_path};
use tfuse_tensor::{Budget, Bytes, DType, Error, Result, Tensor};

pub const INIT_SIGNATURE: &str = "__saved_model_init_op";

/// Loading has no caller to set limits, and must still end.
const LOAD_SECONDS: u64 = 600;
const LOAD_BYTES: usize = 64 << 30;

impl Graph {
    pub(super) fn restore(&mut self, weights: Weights) -> Result<()> {
        let _span = tracing::info_span!("restore").entered();
        let Some(folder) = self.file.folder.clone() else { return Ok(()) };
        self.assets = self.asset_paths(&folder)?;

        let prefix = folder.join("variables").join("variables");
        let has_files = std::fs::read_dir(folder.join("variables")).is_ok_and(|mut entries| entries.next().is_some());
        if let Some(saver) = self.meta().saver_def.clone().filter(|_| has_files) {
            self.checkpoint = Some(Checkpoint::open(&prefix, weights)?);
            let file_name = Port::new(&saver.filename_tensor_name, DType::String, Some(Vec::new()));
            let endpoint =
                Endpoint { inputs: vec![file_name], outputs: Vec::new(), targets: vec![saver.restore_op_name] };
            self.run_once(&endpoint, vec![path_tensor(&prefix)]).map_err(|error| error.at("restoring variables"))?;
            self.checkpoint = None;
        }
        let init = Endpoint { targets: self.init_ops(), ..Endpoint::default() };
        self.run_once(&init, Vec::new()).map_err(|error| error.at("running the init op"))
    }

    fn run_once(&self, endpoint: &Endpoint, inputs: Vec<Tensor>) -> Result<()> {
        let function = self.lower_as_declared(endpoint, Phase::Loading)?;
        survey::refuse(&survey::refusals_in(&function))?;
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(LOAD_SECONDS);
        tfuse_eval::run_function(&function, inputs, &Budget::new(Some(deadline), LOAD_BYTES, None)).map(drop)
    }

    fn collection(&self, name: &str) -> Option<&Kind> {
        self.meta().collection_def.get(name)?.kind.as_ref()
    }

    fn init_ops(&self) -> Vec<String> {
        if let Some(signature) = self.meta().signature_def.get(INIT_SIGNATURE) {
            return signature.outputs.values().filter_map(tensor_name).collect();
        }
        match ["saved_model_main_op", "legacy_init_op"].iter().find_map(|name| self.collection(name)) {
            Some(Kind::NodeList(nodes)) => nodes.value.clone(),
            _ => Vec::new(),
        }
    }

    fn asset_paths(&self, folder: &Path) -> Result<Vec<(String, Tensor)>> {
        let mut assets = self.meta().asset_file_def.clone();
        if let Some(Kind::AnyList(list)) = self.collection("saved_model_assets").filter(|_| assets.is_empty()) {
            let decoded = list.value.iter().map(|any| AssetFileDef::decode(&any.value[..]).map_err(Error::invalid));
            assets = decoded.collect::<Result<_>>().map_err(|error| error.at("the list of assets"))?;
        }
        let named =
            assets.iter().filter_map(|asset| Some((tensor_name(asset.tensor_info.as_ref()?)?, &asset.filename)));
        named
            .map(|(tensor, file)| Ok((tensor, path_tensor(&model_path(folder, Path::new("assets").join(file))?))))
            .collect()
    }
}

pub fn tensor_name(info: &TensorInfo) -> Option<String> {
    match info.encoding.as_ref()? {
        Encoding::Name(name) => Some(name.clone()),
        _ => None,
    }
}

fn path_tensor(path: &Path) -> Tensor {
    Tensor::scalar(Bytes::copy_from_slice(path.as_os_str().as_encoded_bytes()))
}
