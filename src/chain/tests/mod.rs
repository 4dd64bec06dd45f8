mod causes;
mod edits;
mod properties;
mod simulator;
mod stories;
mod windows;
