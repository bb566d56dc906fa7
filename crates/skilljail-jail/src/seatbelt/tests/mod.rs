mod agreement;
mod evaluator;
mod launch;
mod matcher;
mod profiles;
mod programs;
mod session;
mod violation;
