//! Does what a registry's `WWW-Authenticate` asks. Nothing is sent, and no login is looked up, until it asks.

use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use http_auth::{ChallengeParser, ChallengeRef};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{StatusCode, Url};
use serde::Deserialize;

use super::login::{Login, Secret};
use super::logins::Logins;
use super::reference::Reference;
use super::sources::Source;
use crate::weigh::io::http::{self, Authorizer, Http, Peer, Request, Response};
use crate::weigh::io::limits;

/// A token that anyone gets may be a mere word, such as `anonymous`, which a refusal is free to use.
const LONGEST_PLACEHOLDER: usize = 12;

pub(super) struct Auth<'a> {
    http: &'a Http<'a>,
    reference: Reference,
    peer: Peer,
    registry: Url,
    logins: Logins<'a>,
    login: OnceLock<Option<Login>>,
    current: Mutex<Option<HeaderValue>>,
}

impl<'a> Auth<'a> {
    pub(super) fn new(source: &Source, registry: Url, logins: Logins<'a>, http: &'a Http) -> Self {
        let (reference, peer) = (source.reference.clone(), source.peer());
        Self { http, reference, peer, registry, logins, login: OnceLock::new(), current: Mutex::default() }
    }

    /// The answer if its status is 200. Otherwise its refusal, with what the user's login has to do with that.
    pub(super) fn success<'r>(&self, answer: Response<'r>) -> Result<Response<'r>> {
        // Storage that a redirect led to never saw the login.
        let advice = if answer.is_from_origin() { self.advice(answer.status()) } else { None };
        answer.success().map_err(|refusal| match advice {
            Some(advice) => anyhow!("{refusal}; {advice}"),
            None => refusal,
        })
    }

    fn advice(&self, status: StatusCode) -> Option<String> {
        let Reference { host, repository, .. } = &self.reference;
        let log_in = format!("`docker login {host}` or `podman login {host}`");
        let source = self.login_in_use().map(|login| &login.source);
        Some(match (status, source) {
            (StatusCode::UNAUTHORIZED, Some(source)) => {
                format!("the login from {source} was refused, or may not pull {repository}")
            }
            (StatusCode::UNAUTHORIZED, None) => format!("{repository} does not exist or needs a login ({log_in})"),
            (StatusCode::FORBIDDEN, Some(source)) => format!("isoprof used the login from {source}"),
            (StatusCode::FORBIDDEN, None) => format!("isoprof used no login, and a private image needs one ({log_in})"),
            (StatusCode::TOO_MANY_REQUESTS, None) => format!("a login may have a higher limit ({log_in})"),
            _ => return None,
        })
    }

    /// Unlike [`Self::secret`], this starts no search.
    fn login_in_use(&self) -> Option<&Login> {
        self.login.get()?.as_ref()
    }

    fn secret(&self) -> Option<&Secret> {
        let login = self.login.get_or_init(|| self.logins.find(&self.reference));
        login.as_ref().map(|login| &login.secret)
    }

    fn basic(&self) -> Option<HeaderValue> {
        let Secret::Password { user, password } = self.secret()? else { return None };
        Some(http::basic(user, password))
    }

    fn token(&self, challenge: &ChallengeRef) -> Result<HeaderValue> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let realm = self.realm(challenge)?;
        if let Some(Secret::AccessToken(token)) = self.secret() {
            return bearer(token);
        }
        let service = http::authority(&realm);
        let answer = self.http.send(self.token_request(realm, challenge))?;
        let body = limits::DOCUMENT.read_all(self.success(answer)?)?;
        // The parser's own complaint could quote a token.
        let grant = serde_json::from_slice::<Grant>(&body).ok();
        let token = grant.and_then(|grant| grant.token.filter(|token| !token.is_empty()).or(grant.access_token));
        bearer(&token.with_context(|| format!("the token service {service} answered without a token"))?)
    }

    /// The token service, if it is fit to be sent the login.
    fn realm(&self, challenge: &ChallengeRef) -> Result<Url> {
        let realm = parameter(challenge, "realm").and_then(|realm| self.registry.join(&realm).ok());
        let mut realm = realm.context("the registry asks for a token but names no service that grants one")?;
        http::vet(&self.registry, &realm, &self.peer)?;
        http::strip_login(&mut realm);
        let may_see_login = realm.scheme() == "https" || http::is_loopback(&realm) || self.peer.is_insecure();
        ensure!(
            may_see_login || self.secret().is_none(),
            "the token service {} has no TLS, so the login is not sent",
            http::authority(&realm)
        );
        Ok(realm)
    }

    fn token_request(&self, mut realm: Url, challenge: &ChallengeRef) -> Request<'a> {
        // The challenge's own scope may be missing, a placeholder, or more than a pull.
        let mut fields = vec![("scope", format!("repository:{}:pull", self.reference.repository))];
        if let Some(service) = parameter(challenge, "service") {
            fields.push(("service", service));
        }
        let mut request = if let Some(Secret::RefreshToken(token)) = self.secret() {
            let mut form = form_urlencoded::Serializer::new(String::new());
            form.extend_pairs(fields);
            form.extend_pairs([("grant_type", "refresh_token"), ("client_id", "isoprof"), ("refresh_token", token)]);
            Request::post(realm, self.peer.clone(), form.finish())
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            Request::get(realm, self.peer.clone())
        };
        if let Some(basic) = self.basic() {
            request.headers.insert(AUTHORIZATION, basic);
        }
        request.secrets = self.secret().map(Secret::spellings).unwrap_or_default();
        request
    }
}

fn parameter(challenge: &ChallengeRef, wanted: &str) -> Option<String> {
    let (_, value) = challenge.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
    Some(value.to_unescaped())
}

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
        let challenges: Vec<_> = values.flat_map(|value| ChallengeParser::new(value).flatten()).collect();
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

    fn secrets(&self) -> Vec<String> {
        let mut secrets = self.login_in_use().map(|login| login.secret.spellings()).unwrap_or_default();
        let header = self.authorization();
        let token = header.as_ref().and_then(|header| header.to_str().ok()?.strip_prefix("Bearer "));
        if let Some(token) = token
            && (self.login_in_use().is_some() || token.len() > LONGEST_PLACEHOLDER)
        {
            secrets.push(token.to_owned());
        }
        secrets
    }
}
