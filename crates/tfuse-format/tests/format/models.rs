use crate::{assert_fails, damaged, fixture, fixture_bytes, write};
use std::fs::File;
use tempfile::tempdir;
use tfuse_format::proto::attr_value::Value;
use tfuse_format::proto::collection_def::Kind;
use tfuse_format::proto::{AssetFileDef, AttrValue, GraphDef, Message, MetaGraphDef, NameAttrList, NodeDef};
use tfuse_format::{ModelFile, Weights, model_path};

#[test]
fn a_saved_model_opens_by_its_folder_or_its_file() {
    for (path, weights) in [("scale", Weights::Owned), ("scale/saved_model.pb", Weights::Mapped)] {
        let model = ModelFile::open_with(fixture(path), weights).unwrap();
        assert_eq!((model.path, model.folder), (fixture("scale/saved_model.pb"), Some(fixture("scale"))));
        assert_eq!(model.version, None);
        assert!(model.meta_graphs[0].signature_def["serving_default"].inputs.contains_key("x"));
    }
}

/// A function's nodes stay encoded, and two encodings may list a node's attributes in different orders.
fn canonical(file: ModelFile) -> Vec<MetaGraphDef> {
    let mut graphs = file.meta_graphs;
    let libraries = graphs.iter_mut().filter_map(|graph| graph.graph_def.as_mut()?.library.as_mut());
    for node in libraries.flat_map(|library| &mut library.function).flat_map(|function| &mut function.node_def) {
        *node = NodeDef::decode(node.clone()).unwrap().encode_to_vec().into();
    }
    graphs
}

#[test]
fn text_gives_what_binary_does() {
    let binary = canonical(ModelFile::open(fixture("two_graphs")).unwrap());
    let text = String::from_utf8(fixture_bytes("two_graphs/saved_model.pbtxt")).unwrap();
    assert!(text.contains("[type.googleapis.com/tensorflow.AssetFileDef]"));
    let folder = tempdir().unwrap();
    write(folder.path(), "saved_model.pbtxt", format!("\u{feff}# From Windows\n{text}").replace('\n', "\r\n"));
    assert_eq!(canonical(ModelFile::open(folder.path()).unwrap()), binary);

    let Some(Kind::AnyList(assets)) = &binary[0].collection_def["saved_model_assets"].kind else { panic!() };
    assert_eq!(AssetFileDef::decode(&assets.value[0].value[..]).unwrap().filename, "words.txt");
}

#[test]
fn text_may_have_long_strings_and_comments() {
    let folder = tempdir().unwrap();
    let long = "x".repeat(1 << 20);
    let path = write(folder.path(), "long.pbtxt", format!("# {long}\nnode {{ name: '{long}' op: 'NoOp' }}"));
    assert_eq!(ModelFile::open(path).unwrap().meta_graphs[0].graph_def.as_ref().unwrap().node[0].name, long);
}

#[test]
fn content_counts_for_more_than_the_name() {
    let folder = tempdir().unwrap();
    let cases = [
        ("constants.pb", "GRAPH.PB", false),
        ("constants.pbtxt", "graph.pb", false),
        ("constants.pb", "saved_model.pb", false),
        ("scale/saved_model.pb", "renamed.pb", true),
    ];
    for (source, name, is_saved_model) in cases {
        let model = ModelFile::open(write(folder.path(), name, fixture_bytes(source))).unwrap();
        assert_eq!(model.folder.is_some(), is_saved_model, "{name}");
    }
}

#[test]
fn a_graph_may_rule_out_its_reader() {
    let folder = tempdir().unwrap();
    let open = |versions: &str| {
        let text = format!("node {{ name: 'a' op: 'NoOp' }} versions {{ producer: 9000 {versions} }}");
        ModelFile::open(write(folder.path(), "new.pbtxt", text))
    };
    assert!(open("min_consumer: 2474 bad_consumers: 2473").is_ok());
    assert_fails(open("min_consumer: 2475"), &["new.pbtxt", "version 2474"]);
    assert_fails(open("bad_consumers: 2474"), &["new.pbtxt", "version 2474"]);
}

#[test]
fn the_newest_version_is_taken() {
    let folder = tempdir().unwrap();
    for name in ["9/saved_model.pb", "0010/saved_model.pb", "tmp-11/saved_model.pb", "12"] {
        write(folder.path(), name, fixture_bytes("scale/saved_model.pb"));
    }
    let model = ModelFile::open(folder.path()).unwrap();
    assert_eq!((model.version, model.folder), (Some(10), Some(folder.path().join("0010"))));
}

#[test]
fn tags_match_as_a_set() {
    let model = ModelFile::open(fixture("two_graphs")).unwrap();
    let select = |tags: &[&str]| model.select(Some(&tags.iter().map(|tag| tag.to_string()).collect::<Vec<_>>()));
    assert_eq!(model.select(None).unwrap(), 1);
    assert_eq!(select(&["gpu", "train", "gpu"]).unwrap(), 0);
    assert_fails(select(&["train"]), &["saved_model.pb", r#"{"gpu", "train"}, {"serve"}"#]);
    assert_eq!(ModelFile::open(fixture("constants.pb")).unwrap().select(None).unwrap(), 0);
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let folder = tempdir().unwrap();
    let cases: &[(&str, &[u8], &str)] = &[
        ("empty.pb", b"", "is empty"),
        ("cut.pb", &fixture_bytes("constants.pb")[..99], "truncated"),
        ("typo.pbtxt", b"node {\n  nam: 'x'\n}", "line 2"),
        ("weights", b"\x89HDF\r\n\x1a\n\0", ".export("),
        ("model.keras", &[&b"PK\x03\x04"[..], &[0; 26], b"metadata.json"].concat(), ".export("),
        ("lite.pb", b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        ("model.ONNX", b"\x08\x08\x12\x07pytorch", "ONNX"),
        ("table", &fixture_bytes("dtypes.index"), "checkpoint"),
        ("checkpoint", b"model_checkpoint_path: \"a\"", "checkpoint"),
        ("saved_model.pb", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.tar.gz", b"\x1f\x8b\x08\0", "unpack"),
        ("wide.pbtxt", b"\xff\xfen\0o\0", "UTF-16"),
    ];
    for (name, content, advice) in cases {
        assert_fails(ModelFile::open(write(folder.path(), name, content)), &[name, advice]);
    }
    assert_fails(ModelFile::open(folder.path().join("absent")), &["absent", "no such file"]);
    assert_fails(ModelFile::open(fixture("dtypes")), &["dtypes", "checkpoint"]);
}

#[test]
fn a_folder_with_no_model_says_what_it_holds() {
    let folder = tempdir().unwrap();
    assert_fails(ModelFile::open(folder.path()), &["no saved_model.pb", "it is empty"]);
    for (name, hint) in [("notes", "holds notes"), ("model.h5", "Keras"), ("inner/saved_model.pb", "did you mean")] {
        write(folder.path(), name, "");
        assert_fails(ModelFile::open(folder.path()), &["no saved_model.pb", hint]);
    }
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("huge.pb");
    File::create(&path).unwrap().set_len((2 << 30) + 1).unwrap();
    assert_fails(ModelFile::open(path), &["huge.pb", "2 GiB"]);
}

#[test]
fn deep_nesting_is_refused() {
    let folder = tempdir().unwrap();
    let text = |depth: usize| {
        let (open, close) = ("attr { key: '}\\'}' value < func { # }}}\n".repeat(depth), "} > }".repeat(depth));
        write(folder.path(), "deep.pbtxt", format!("node {{ name: 'a' op: 'b' {open}{close} }}"))
    };
    assert!(ModelFile::open(text(33)).is_ok());
    assert_fails(ModelFile::open(text(20_000)), &["nested more than 100 deep"]);

    let attr = (0..40).fold(Default::default(), |attr, _| {
        let value = Value::Func(Box::new(NameAttrList { name: "f".into(), attr }));
        [("f".to_owned(), AttrValue { value: Some(value) })].into()
    });
    let graph = GraphDef { node: vec![NodeDef { attr, ..NodeDef::default() }], ..GraphDef::default() };
    assert_fails(
        ModelFile::open(write(folder.path(), "deep.pb", graph.encode_to_vec())),
        &["nested more than 100 deep"],
    );
}

/// These files have no checksum, so some damage leaves another valid file.
#[test]
fn damage_gives_a_model_or_an_error_that_names_the_file() {
    let folder = tempdir().unwrap();
    for (name, step) in [("scale/saved_model.pb", 41), ("constants.pb", 7), ("constants.pbtxt", 211)] {
        let results = damaged(&fixture_bytes(name), step)
            .map(|bytes| ModelFile::open(write(folder.path(), "damaged", bytes)))
            .collect::<Vec<_>>();
        assert!(results.iter().filter(|result| result.is_err()).count() > results.len() / 2);
        results.into_iter().filter(Result::is_err).for_each(|result| assert_fails(result, &["damaged: "]));
    }
}

#[test]
fn paths_stay_inside_the_folder() {
    let folder = fixture("scale");
    assert_eq!(model_path(&folder, "variables/variables").unwrap(), folder.join("variables/variables"));
    assert_fails(model_path(&folder, "variables/../../constants.pb"), &["outside"]);
    assert_fails(model_path(&folder, fixture("constants.pb")), &["outside"]);
}

#[cfg(unix)]
#[test]
fn links_stay_inside_the_folder() {
    let outer = tempdir().unwrap();
    let folder = outer.path().join("model");
    std::os::unix::fs::symlink(write(&folder, "words", ""), folder.join("inside")).unwrap();
    std::os::unix::fs::symlink(outer.path(), folder.join("assets")).unwrap();
    assert!(model_path(&folder, "inside").is_ok());
    assert_fails(model_path(&folder, "assets/words"), &["outside"]);
}
