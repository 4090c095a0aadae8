//! A CI job's identity, exchanged for a hub token as the Python client does it (RFC 8693).

use std::io::Read;

use reqwest::Url;
use reqwest::blocking::{Client as Http, RequestBuilder};
use reqwest::header::CONTENT_TYPE;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MOST_REPLY_BYTES: u64 = 1 << 20;

/// Not `Debug`, since it holds tokens.
pub struct Oidc {
    /// The repository or user that the token is for.
    pub resource: String,
    pub id_token: Option<String>,
    /// Where GitHub Actions issues an id token, and the token that it asks for.
    pub issuer: Option<(String, String)>,
}

#[derive(Serialize)]
struct Exchange<'a> {
    grant_type: &'a str,
    subject_token_type: &'a str,
    subject_token: &'a str,
    resource: &'a str,
}

#[derive(Deserialize)]
struct Granted {
    #[serde(alias = "value")]
    access_token: String,
}

impl Oidc {
    /// The error is a cause, and holds no token.
    pub fn token(&self, http: &Http, endpoint: &str) -> Result<String, String> {
        let exchange = Exchange {
            grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
            subject_token_type: "urn:ietf:params:oauth:token-type:id_token",
            subject_token: &self.id_token(http, endpoint)?,
            resource: &self.resource,
        };
        let request = http
            .post(format!("{endpoint}/oauth/token"))
            .header(CONTENT_TYPE, "application/json")
            .body(serde_json::to_vec(&exchange).expect("it has only string keys"));
        Ok(ask::<Granted>("the hub", request)?.access_token)
    }

    fn id_token(&self, http: &Http, audience: &str) -> Result<String, String> {
        match (&self.id_token, &self.issuer) {
            (Some(token), _) => Ok(token.clone()),
            (None, Some((address, token))) => {
                let url = Url::parse_with_params(address, [("audience", audience)])
                    .map_err(|_| "ACTIONS_ID_TOKEN_REQUEST_URL is not an address")?;
                let request = http.get(url).bearer_auth(token);
                Ok(ask::<Granted>("GitHub Actions", request)?.access_token)
            }
            (None, None) => Err("the job has no id token".to_owned()),
        }
    }
}

fn ask<T: DeserializeOwned>(who: &str, request: RequestBuilder) -> Result<T, String> {
    let reply = request
        .send()
        .map_err(|_| format!("{who} could not be reached"))?;
    let status = reply.status();
    serde_json::from_reader(reply.take(MOST_REPLY_BYTES))
        .ok()
        .filter(|_| status.is_success())
        .ok_or_else(|| format!("{who} answered {status}, with no token"))
}
