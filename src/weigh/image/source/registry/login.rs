//! What lets a user into a registry.

use crate::weigh::io::http;

pub(super) struct Login {
    pub secret: Secret,
    /// The file, variable or helper that gave it.
    pub source: String,
}

/// It has no `Debug`, so that it cannot be printed.
pub(super) enum Secret {
    Password {
        user: String,
        password: String,
    },
    /// Traded for a token at the token service.
    RefreshToken(String),
    /// Sent to the registry as it is.
    AccessToken(String),
}

impl Secret {
    /// The forms in which a server could repeat it.
    pub(super) fn spellings(&self) -> Vec<String> {
        match self {
            Self::Password { user, password } => http::basic_secrets(user, password),
            Self::RefreshToken(token) | Self::AccessToken(token) => vec![token.clone()],
        }
    }
}
