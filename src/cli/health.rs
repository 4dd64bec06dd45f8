//! `installgate health`: the verdict on objects in a file.

use super::{Error, Exit, input::Files};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
}

pub fn run(args: &Args) -> Result<Exit, Error> {
    for document in args.files.documents(super::input::OBJECTS_BYTES) {
        super::output::print(&format!("{}\n", document?.value))?;
    }
    Err(Error::BadInput("health is not built yet".into()))
}
