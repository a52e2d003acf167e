//! Bringing a SavedModel's state to life as TensorFlow does: by running its restore op and then its init op.

use super::state::State;
use super::{Graph, ModelFolder};
use crate::endpoint::{Endpoint, Port};
use crate::import::Phase;
use std::path::Path;
use std::time::{Duration, Instant};
use tfuse_format::proto::Message;
use tfuse_format::proto::collection_def::Kind;
use tfuse_format::proto::tensor_info::Encoding;
use tfuse_format::proto::{AssetFileDef, TensorInfo};
use tfuse_format::{Checkpoint, Weights};
use tfuse_ir::{Function, Op};
use tfuse_tensor::{Budget, Bytes, DType, Error, Result, Tensor};

pub const INIT_SIGNATURE: &str = "__saved_model_init_op";
/// Names the init op in a model that lacks that signature.
pub const INIT_COLLECTION: &str = "saved_model_main_op";

/// Loading has no caller to set limits, and must still end.
const LOAD_SECONDS: u64 = if cfg!(fuzzing) { 1 } else { 600 };

impl Graph {
    pub(super) fn restore(&mut self, weights: Weights) -> Result<()> {
        let Some(folder) = self.file.folder.clone() else { return Ok(()) };
        let deadline = Instant::now() + Duration::from_secs(LOAD_SECONDS);
        let budget = Budget::new(Some(deadline), tfuse_runtime::default_memory_limit(), None);
        self.assets = self.asset_paths()?;

        self.has_checkpoint =
            std::fs::read_dir(folder.join("variables")).is_ok_and(|mut entries| entries.next().is_some());
        if self.has_checkpoint {
            let prefix = folder.join("variables").join("variables");
            self.restore_variables(&prefix, weights, &budget)?;
        }
        let init = Endpoint { targets: self.init_ops(), ..Endpoint::default() };
        self.run_once(&init, Vec::new(), &budget).map_err(|error| error.at("running the init op"))
    }

    fn restore_variables(&mut self, prefix: &Path, weights: Weights, budget: &Budget) -> Result<()> {
        let Some(saver) = self.meta().saver_def.clone() else { return Ok(()) };
        self.checkpoint = Some(Checkpoint::open(prefix, weights)?);
        let file_name = Port::new(&saver.filename_tensor_name, DType::String, Some(Vec::new()));
        let endpoint = Endpoint { inputs: vec![file_name], outputs: Vec::new(), targets: vec![saver.restore_op_name] };
        let restored = self.run_once(&endpoint, vec![path_tensor(prefix)], budget);
        let checkpoint = self.checkpoint.take();
        let bound = restored.and_then(|()| checkpoint.iter().try_for_each(|saved| self.bind_objects(saved, budget)));
        bound.map_err(|error| error.at("restoring variables"))
    }

    fn run_once(&mut self, endpoint: &Endpoint, inputs: Vec<Tensor>, budget: &Budget) -> Result<()> {
        let mut function = self.lower_as_declared(endpoint, Phase::Loading)?;
        self.drop_unsupported(&mut function)?;
        tfuse_eval::run_function(&function, inputs, budget).map(drop)
    }

    /// Fails if a function needs the checkpoint that the model lacks. TensorFlow would fail only its calls.
    pub fn check_restored(&self, function: &Function) -> Result<()> {
        let mut result = Ok(());
        function.walk(&function.body, &mut |node| {
            if let (Op::Const(handles), Ok(()), false) = (&node.op, &result, self.has_checkpoint) {
                result = State::behind(&handles.0).try_for_each(|state| match state {
                    State::Variable(variable) => variable.check_readable(),
                    State::Table(_) => Ok(()),
                });
            }
        });
        result
    }

    /// The likely reason for which a variable has no value.
    pub(crate) fn why_variables_are_empty(&self) -> &'static str {
        match (&self.file.folder, self.has_checkpoint) {
            _ if self.session.is_some() => "nothing has initialized or restored it",
            (None, _) => "a GraphDef holds no variables' values, so freeze the graph or export a SavedModel",
            (_, false) => "the model's variables/ folder is missing or empty",
            (_, true) => "neither the checkpoint nor the init op gives it one",
        }
    }

    fn collection(&self, name: &str) -> Option<&Kind> {
        self.meta().collection_def.get(name)?.kind.as_ref()
    }

    fn init_ops(&self) -> Vec<String> {
        if let Some(signature) = self.meta().signature_def.get(INIT_SIGNATURE) {
            return signature.outputs.values().filter_map(tensor_name).collect();
        }
        match [INIT_COLLECTION, "legacy_init_op"].iter().find_map(|name| self.collection(name)) {
            Some(Kind::NodeList(nodes)) => nodes.value.clone(),
            _ => Vec::new(),
        }
    }

    /// From either of the places where a model may list them.
    pub fn asset_files(&self) -> Result<Vec<AssetFileDef>> {
        let listed = &self.meta().asset_file_def;
        let Some(Kind::AnyList(list)) = self.collection("saved_model_assets").filter(|_| listed.is_empty()) else {
            return Ok(listed.clone());
        };
        let decoded = list.value.iter().map(|any| AssetFileDef::decode(&any.value[..]).map_err(Error::invalid));
        decoded.collect::<Result<_>>().map_err(|error| error.at("the list of assets"))
    }

    fn asset_paths(&self) -> Result<Vec<(String, Tensor)>> {
        let (folder, assets) = (ModelFolder::of(&self.file)?, self.asset_files()?);
        let named =
            assets.iter().filter_map(|asset| Some((tensor_name(asset.tensor_info.as_ref()?)?, &asset.filename)));
        named.map(|(tensor, file)| Ok((tensor, path_tensor(&folder.join(&Path::new("assets").join(file))?)))).collect()
    }
}

fn tensor_name(info: &TensorInfo) -> Option<String> {
    match info.encoding.as_ref()? {
        Encoding::Name(name) => Some(name.clone()),
        _ => None,
    }
}

fn path_tensor(path: &Path) -> Tensor {
    Tensor::scalar(Bytes::copy_from_slice(path.as_os_str().as_encoded_bytes()))
}
