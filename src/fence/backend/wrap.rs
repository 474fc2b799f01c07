//! A fence made of any command prefix. It promises nothing, so the record says what differs inside.

use anyhow::Result;

use super::context::Context;
use super::fence::{Fence, Plans};
use super::launch::{Launch, Launcher};
use crate::fence::wire::Refusal;
use crate::record::FenceShape;

pub struct Wrap {
    words: Vec<String>,
}

impl Wrap {
    pub fn prepare(words: &[String]) -> Result<Box<dyn Fence>> {
        if which::which(&words[0]).is_err() {
            let remedy = "install it, or give its full path; the wrapper is run without a shell";
            return Err(Refusal::unavailable(format!("there is no program {}", words[0]), remedy).into());
        }
        Ok(Box::new(Self { words: words.to_vec() }))
    }
}

impl Fence for Wrap {
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<Plans> {
        if let Some(worker) = &context.options.worker {
            launch.argv[0] = worker.into();
        }
        launch.prefix(&self.words);
        launch.launcher = Launcher::Wrapper;
        launch.remedy = Some(
            "a wrapper must run its last arguments with stdin and stdout passed through, and ask for no password; \
             --worker names isoprof on its far side",
        );
        Ok(Plans::default())
    }

    fn describe(&self, context: &Context, shape: &mut FenceShape) {
        shape.set("command", shell_words::join(&self.words));
        if let Some(worker) = &context.options.worker {
            shape.set("worker", worker.display().to_string());
        }
    }
}
