//! Does what a registry's `WWW-Authenticate` asks. Nothing is sent, and no login is looked up, until it asks.

use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use http_auth::ChallengeRef;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{StatusCode, Url};
use serde::Deserialize;

use super::Reference;
use super::logins::{self, Login, Secret};
use crate::weigh::http::{self, Authorizer, Peer, Request, Response};
use crate::weigh::{Run, limits};

pub(super) struct Auth<'a> {
    reference: Reference,
    registry: Url,
    run: &'a Run<'a>,
    login: OnceLock<Option<Login>>,
    current: Mutex<Option<HeaderValue>>,
}

impl<'a> Auth<'a> {
    pub(super) fn new(reference: Reference, registry: Url, run: &'a Run) -> Self {
        Self { reference, registry, run, login: OnceLock::new(), current: Mutex::default() }
    }

    /// A 401 or 403 in words.
    pub(super) fn denial(&self, answer: Response) -> anyhow::Error {
        let Reference { host, repository, .. } = &self.reference;
        let advice = match self.login.get() {
            Some(Some(login)) => format!("the login from {} was refused, or may not pull {repository}", login.source),
            _ => {
                format!("{repository} does not exist or needs a login (`docker login {host}` or `podman login {host}`)")
            }
        };
        anyhow!("{advice}: {}", answer.refusal())
    }

    fn secret(&self) -> Option<&Secret> {
        self.login.get_or_init(|| logins::find(&self.reference, self.run)).as_ref().map(|login| &login.secret)
    }

    fn token(&self, challenge: &ChallengeRef) -> Result<HeaderValue> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let parameter = |wanted: &str| {
            challenge
                .params
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
                .map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| self.registry.join(&realm).ok());
        let mut realm = realm.context("the registry asks for a token but names no service that grants one")?;
        http::vet(&self.registry, &realm)?;
        http::strip_login(&mut realm);
        let service = http::authority(&realm);
        let private = realm.scheme() == "https" || http::is_loopback(&realm);
        ensure!(private || self.secret().is_none(), "the token service {service} has no TLS, so the login is not sent");

        // The challenge's own scope may be missing, a placeholder, or more than a pull.
        let mut fields = vec![("scope", format!("repository:{}:pull", self.reference.repository))];
        fields.extend(parameter("service").map(|service| ("service", service)));
        let answer = match self.secret() {
            Some(Secret::AccessToken(token)) => return bearer(token),
            Some(Secret::RefreshToken(token)) => {
                let grant = [("grant_type", "refresh_token"), ("client_id", "isoprof"), ("refresh_token", token)];
                let fields = fields.iter().map(|(name, value)| (*name, value.as_str())).chain(grant);
                let form = fields.map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, FORM_ESCAPES)));
                self.run.http.send(Request::post(realm, Peer::Registry, form.collect::<Vec<_>>().join("&")))?
            }
            _ => {
                realm.query_pairs_mut().extend_pairs(fields);
                let headers = self.basic().map(|value| (AUTHORIZATION, value)).into_iter().collect();
                self.run.http.send(Request { headers, ..Request::get(realm, Peer::Registry) })?
            }
        };
        if matches!(answer.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(self.denial(answer));
        }
        // The parser's own complaint could quote a token.
        let grant = serde_json::from_slice::<Grant>(&limits::DOCUMENT.read_all(answer.success()?)?).ok();
        let token = grant.and_then(|grant| grant.token.filter(|token| !token.is_empty()).or(grant.access_token));
        bearer(&token.with_context(|| format!("the token service {service} answered without a token"))?)
    }

    fn basic(&self) -> Option<HeaderValue> {
        let Secret::Password { user, password } = self.secret()? else { return None };
        Some(http::basic(user, password))
    }
}

const FORM_ESCAPES: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

fn bearer(token: &str) -> Result<HeaderValue> {
    HeaderValue::try_from(format!("Bearer {}", token.trim())).context("the token is not fit for a header")
}

impl Authorizer for Auth<'_> {
    fn authorization(&self) -> Option<HeaderValue> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn renew(&self, sent: Option<&HeaderValue>, headers: &HeaderMap) -> Result<bool> {
        // Held throughout, so that layers whose token expired together fetch one new one.
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if current.as_ref() != sent {
            return Ok(true);
        }
        let values = headers.get_all(WWW_AUTHENTICATE).into_iter().filter_map(|value| value.to_str().ok());
        let challenges: Vec<_> = values.flat_map(|value| http_auth::ChallengeParser::new(value).flatten()).collect();
        let of_scheme = |scheme| challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case(scheme));
        let fresh = match of_scheme("Bearer") {
            Some(challenge) => Some(self.token(challenge)?),
            None => of_scheme("Basic").and_then(|_| self.basic()),
        };
        let changed = fresh.is_some() && fresh != *current;
        if changed {
            *current = fresh;
        }
        Ok(changed)
    }
}
