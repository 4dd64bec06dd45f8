//! `installgate retry`.

use super::{Connection, Error, Exit};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: &Args, _connection: &Connection) -> Result<Exit, Error> {
    Err(Error::BadInput("retry is not built yet".into()))
}
