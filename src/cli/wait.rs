//! `installgate wait`.

use super::{Connection, Error, Exit};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: &Args, _connection: &Connection) -> Result<Exit, Error> {
    Err(Error::BadInput("wait is not built yet".into()))
}
