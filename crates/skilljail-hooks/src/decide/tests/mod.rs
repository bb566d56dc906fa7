//! The decisions, run on neutral events against a made-up client and a state directory of their own.

mod commands;
mod files;
mod fixture;
mod loading;
mod seam;
mod tools;
