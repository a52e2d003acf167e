use crate::{DIGITS, Folder, assert_mentions};

#[test]
fn a_models_ir_reads_back_as_the_same_text() {
    let folder = Folder::new();
    let printed = folder.tfuse(&["opt", DIGITS]);
    folder.write("saved.ir", format!("\u{feff}{}", printed.text().replace('\n', "\r\n")));
    assert_eq!(folder.tfuse(&["opt", "saved.ir", "--passes", "none"]).text(), printed.text());
}

#[test]
fn only_the_named_passes_run() {
    let folder = Folder::new();
    folder.write("a.ir", "fn(%x: f32[n0]) { %a = Unary(Neg) %x %b = Unary(Neg) %a %c = Softmax %b return %c }");
    let simplified = folder.tfuse(&["opt", "a.ir", "--passes", "simplify"]);
    assert_eq!(simplified.text(), "fn(%0: f32[n0]) defines n0 {\n  %1 = Softmax %0 : f32[n0]\n  return %1\n}\n");
    assert_mentions(folder.tfuse(&["opt", "a.ir", "--passes", "decompose"]).text(), &["Unary(Neg)", "Unary(Exp)"]);
    folder.tfuse(&["opt", "a.ir", "--passes", "polish"]).fails_with(&["'polish'", "simplify, integers, widen, scan"]);
}

#[test]
fn a_fault_in_the_text_is_pointed_at() {
    let folder = Folder::new();
    folder.write("a.ir", "fn(%x: f32[2]) {\n  %y = Unary(Neg) %z\n  return %y\n}");
    let marked = ["a.ir: line 2, column 19: %z is not defined", "2 |   %y = Unary(Neg) %z\n", "|                   ^"];
    folder.tfuse(&["opt", "a.ir"]).fails_with(&marked);
    folder.write("b.ir", "fn(%x: f32[2]) { %y = Unary(Neg) %x : f32[3] return %y }");
    folder.tfuse(&["opt", "b.ir"]).fails_with(&["b.ir", "the result is f32[2], not f32[3]"]);
}
