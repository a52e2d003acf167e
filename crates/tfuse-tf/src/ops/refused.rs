//! Why an op has no lowering, for those of which there is more to say than that.

struct Family {
    /// Names, in which a `*` at either end stands for any text.
    ops: &'static [&'static str],
    reason: &'static str,
    /// Whether it reaches outside the model, so that it is refused even where nothing depends on it.
    is_forbidden: bool,
}

const fn forbidden(reason: &'static str, ops: &'static [&'static str]) -> Family {
    Family { ops, reason, is_forbidden: true }
}

const fn missing(reason: &'static str, ops: &'static [&'static str]) -> Family {
    Family { ops, reason, is_forbidden: false }
}

/// The first that matches counts.
const FAMILIES: &[Family] = &[
    forbidden("the op calls Python code, which is not part of the model's files", &["PyFunc*", "EagerPyFunc"]),
    forbidden(
        "the op writes files, which a model may not do",
        &[
            "WriteFile",
            "Save",
            "SaveV2",
            "SaveSlices",
            "SaveDataset*",
            "MergeV2Checkpoints",
            "*DatasetToTFRecord",
            "SnapshotDataset*",
            "DebugIdentityV*",
        ],
    ),
    forbidden(
        "the op writes summaries to files, which a model may not do",
        &[
            "WriteSummary",
            "WriteAudioSummary",
            "WriteGraphSummary",
            "WriteHistogramSummary",
            "WriteImageSummary",
            "WriteRawProtoSummary",
            "WriteScalarSummary",
            "CreateSummary*",
            "*SummaryWriter",
            "ImportEvent",
        ],
    ),
    forbidden(
        "the op reads files outside the model, which a model may not do",
        &[
            "MatchingFiles",
            "ImmutableConst",
            "LoadAndRemapMatrix",
            "GenerateVocabRemapping",
            "DTensorRestoreV2",
            "FileSystemSetConfiguration",
        ],
    ),
    forbidden("the op ends the process, which a model may not do", &["Abort"]),
    forbidden(
        "the op talks to other devices or machines, which a model may not do",
        &["Rpc", "TryRpc", "RpcC*", "RpcServer*", "DataServiceDataset*", "RegisterDataset*", "Collective*", "Nccl*"],
    ),
    missing(
        "the op belongs to an input pipeline that reads files; feed the tensor that the pipeline gives instead",
        &[
            "Reader*",
            "*Reader",
            "*ReaderV2",
            "RecordInput",
            "TFRecordDataset*",
            "TextLineDataset",
            "FixedLengthRecordDataset*",
            "*CSVDataset",
            "CSVDatasetV2",
            "*LMDBDataset",
            "*SqlDataset",
            "LoadDataset",
            "*MatchingFilesDataset",
        ],
    ),
    missing(
        "the op belongs to a queue, which other threads must fill; feed the tensor that the queue gives instead",
        &["Queue*", "*Queue", "*QueueV2", "Barrier*", "Stage*", "Unstage", "MapStage", "MapUnstage*", "OrderedMap*"],
    ),
    missing(
        "the op holds a StableHLO program, as JAX exports (jax2tf, Orbax) do, and tfuse runs only TensorFlow's ops",
        &["XlaCallModule"],
    ),
    missing("the op runs only under the XLA compiler", &["Xla*"]),
    missing(
        "the op runs only on a TPU; export the model for CPUs",
        &["*TPU*", "Infeed*", "Outfeed*", "CrossReplicaSum"],
    ),
    missing("the op runs only on a GPU; export the model for CPUs", &["CudnnRNN*"]),
    missing(
        "the op belongs to TensorFlow Text, a library of custom ops that tfuse does not support",
        &[
            "TFText>*",
            "Sentencepiece*",
            "TFSentencepiece*",
            "Wordpiece*",
            "FastWordpiece*",
            "FastBert*",
            "*TokenizeWithOffsets*",
            "RegexSplitWithOffsets",
            "CaseFoldUTF8",
            "NormalizeUTF8*",
            "FindSourceOffsets",
            "SentenceFragments*",
            "ConstrainedSequence",
            "MaxSpanningTree",
            "RougeL",
            "TokenizerFromLogits",
        ],
    ),
    missing(
        "the op belongs to TensorFlow Decision Forests, a library of custom ops that tfuse does not support",
        &["SimpleML*"],
    ),
    missing("the op belongs to TensorFlow Addons, a library of custom ops that tfuse does not support", &["Addons>*"]),
    missing("the op belongs to TensorFlow I/O, a library of custom ops that tfuse does not support", &["IO>*"]),
    missing("the op belongs to ScaNN, a library of custom ops that tfuse does not support", &["Scann>*"]),
    missing(
        "the op belongs to TensorFlow Recommenders Addons, a library of custom ops that tfuse does not support",
        &["TFRA>*"],
    ),
    missing("the op belongs to Horovod, which only training needs; export the model without it", &["Horovod*"]),
    missing("the op holds a TensorRT engine for a GPU; use the model from before that conversion", &["*TRT*"]),
    missing("the op is a custom op of TensorFlow Lite, which TensorFlow cannot run either", &["TFLite_*"]),
];

fn matches(pattern: &str, op: &str) -> bool {
    let text = pattern.trim_matches('*');
    match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (true, true) => op.contains(text),
        (true, false) => op.ends_with(text),
        (false, true) => op.starts_with(text),
        (false, false) => op == text,
    }
}

fn family(op: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|family| family.ops.iter().any(|pattern| matches(pattern, op)))
}

pub fn is_forbidden(op: &str) -> bool {
    family(op).is_some_and(|family| family.is_forbidden)
}

pub fn why_refused(op: &str) -> &'static str {
    match (family(op), tfuse_format::op_signature(op)) {
        (Some(family), _) => family.reason,
        (None, Some(_)) => "the op is not supported",
        (None, None) => "this is not one of TensorFlow's ops, and custom ops are not supported",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_forbidden_op_has_a_lowering() {
        let lowered = tfuse_format::op_names().filter(|op| is_forbidden(op) && crate::registry::find(op).is_some());
        assert_eq!(lowered.collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn a_reason_says_what_the_op_is() {
        for (op, word) in [
            ("PyFuncStateless", "Python"),
            ("XlaCallModule", "JAX"),
            ("TFRecordReaderV2", "reads files"),
            ("TFText>WhitespaceTokenizeWithOffsetsV2", "TensorFlow Text"),
            ("SimpleMLInferenceOpWithHandle", "Decision Forests"),
            ("Frobnicate", "custom"),
        ] {
            assert!(why_refused(op).contains(word), "{op}: {}", why_refused(op));
        }
    }
}
