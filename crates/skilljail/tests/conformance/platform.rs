//! A real or simulated kind of machine, and the backend that SkillJail must use on it.

use std::process::Command;

use serde_json::Value;

use crate::harness::process::run;
use crate::harness::stage;
use crate::harness::world::World;

#[derive(Clone, Copy)]
pub struct Platform {
    pub backend: &'static str,
    pub has_broker: bool,
    is_named: bool,
    restrictions: Option<&'static str>,
    landlock_abi: Option<u32>,
}

impl Platform {
    /// SkillJail must arrive at this backend by itself.
    pub fn chosen(backend: &'static str) -> Self {
        Self { backend, has_broker: true, is_named: false, restrictions: None, landlock_abi: None }
    }

    pub fn without_broker(self) -> Self {
        Self { has_broker: false, ..self }
    }

    /// A fresh world with this platform's config.
    pub fn world(&self) -> World {
        let (world, mut config) = (World::new(), String::from("[jail]\n"));
        config.extend(self.is_named.then(|| format!("backend = \"{}\"\n", self.backend)));
        config.extend(self.landlock_abi.map(|abi| format!("landlock_abi = {abi}\n")));
        world.write("home/.skilljail/config.toml", &config);
        world.write("restrict.py", include_str!("restrict.py"));
        world
    }

    pub fn skilljail(&self, world: &World, arguments: &[&str]) -> Command {
        let mut command = match self.restrictions {
            None => world.command(stage::binary("skilljail")),
            Some(restrictions) => {
                let mut python = world.command("python3");
                python.arg("-S").arg(world.root.join("restrict.py")).arg(restrictions);
                python.arg(stage::binary("skilljail"));
                python
            }
        };
        command.args(arguments);
        command
    }

    pub fn jailed(&self, world: &World, program: &[&str]) -> Command {
        self.skilljail(world, &[&["run", "--skill", "s", "--yes", "--"], program].concat())
    }

    /// `doctor`'s report, which must be about the jail that this platform is to have.
    pub fn enforcement(&self, world: &World) -> Value {
        let doctor = run(&mut self.skilljail(world, &["doctor", "--json"]));
        let jail = serde_json::from_str::<Value>(&doctor.ok().stdout).unwrap()["jail"].take();
        let found = (jail["backend"].as_str(), jail["broker"].as_bool());
        assert_eq!(found, (Some(self.backend), Some(self.has_broker)), "{}", doctor.stdout);
        assert!(self.landlock_abi.is_none_or(|cap| jail["landlock"].as_u64() <= Some(cap.into())));
        jail["enforcement"].clone()
    }
}

#[cfg(target_os = "linux")]
impl Platform {
    /// The user's config names this backend.
    pub fn named(backend: &'static str) -> Self {
        Self { is_named: true, ..Self::chosen(backend) }
    }

    /// See `restrict.py`.
    pub fn under(self, restrictions: &'static str) -> Self {
        Self { restrictions: Some(restrictions), ..self }
    }

    pub fn landlock_abi(self, abi: u32) -> Self {
        Self { landlock_abi: Some(abi), ..self }
    }
}
