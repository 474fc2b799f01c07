//! How a container starts.

/// From an image's configuration. A directory has the default, which starts nothing.
#[derive(Clone, Default)]
pub(crate) struct ProcessConfig {
    pub entrypoint: Vec<String>,
    pub command: Vec<String>,
    /// `NAME=VALUE`.
    pub environment: Vec<String>,
    pub directory: String,
    /// The JSON in which Cloud Native Buildpacks describe the image's processes.
    pub buildpacks_label: Option<String>,
    /// `USER[:GROUP]`, by name or number.
    pub user: Option<String>,
    /// `PORT[-PORT][/PROTOCOL]`.
    pub exposed_ports: Vec<String>,
    pub stop_signal: Option<String>,
    pub volumes: Vec<String>,
}
