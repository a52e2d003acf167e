//! `tfuse lock`.

use crate::drafts::Draft;
use anyhow::Result;
use std::io::Write;

pub fn run(command: &tfuse_serve::Lock) -> Result<()> {
    let draft = (!command.check).then(|| Draft::new(&command.output)).transpose()?;
    let text = command.run()?;
    draft.map_or(Ok(()), |draft| draft.finish(|out| Ok(out.write_all(text.as_bytes())?)))
}
