mod causes;
mod edits;
mod holds;
mod progress;
mod properties;
mod simulator;
mod stories;
mod windows;
