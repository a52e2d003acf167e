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
