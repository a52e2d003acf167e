use crate::{Folder, assert_mentions};

#[test]
fn every_command_has_an_example_and_takes_a_trace() {
    let folder = Folder::new();
    let help = folder.tfuse(&["--help"]);
    let listed =
        help.text().lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(commands.len() > 10, "{commands:?}");
    for command in commands {
        let help = folder.tfuse(&[command, "--help"]);
        let (options, examples) = help.text().split_once("\nExample").unwrap_or_else(|| panic!("{command} has none"));
        assert_mentions(options, &["--trace"]);
        assert_mentions(examples, &[&format!("tfuse {command}")]);
    }
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert_mentions(Folder::new().tfuse(&["completions", shell]).text(), &["explain", "rename-signature"]);
    }
}

#[test]
fn help_on_the_server_leads_to_its_flags() {
    assert_mentions(Folder::new().tfuse(&["help", "serve"]).text(), &["tfuse serve --help"]);
}

#[test]
fn a_file_in_the_wrong_place_gets_a_usage_that_shows_the_right_one() {
    let folder = Folder::new();
    assert_mentions(&folder.tfuse(&["run", "model", "x.npy"]).stderr, &["<MODEL> [--input"]);
    assert_mentions(&folder.tfuse(&["score", "model", "--input", "x.csv"]).stderr, &["<MODEL> <INPUT>..."]);
    assert!(!folder.tfuse(&["score", "--help"]).text().contains("--dir"));
}
