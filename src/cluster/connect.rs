//! kube's client, made anew when its connections may be dead or its credential is no longer good.

use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response, StatusCode};
use kube::client::{AuthError, Body};
use kube::{Client, Config};

use super::kubeconfig::{ConfigError, Connection};

const CONNECT_TIME: Duration = Duration::from_secs(5);

/// Where kube's own message could quote a token or a password, these take its place.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("the proxy's address must begin with http://, https:// or socks5://")]
    Proxy,
    #[error("the exec plugin cannot be started: {0}. {1}")]
    PluginMissing(String, String),
    #[error("the exec plugin {0:?} failed with {1}. {2}")]
    PluginFailed(String, std::process::ExitStatus, String),
    #[error("the exec plugin printed no ExecCredential")]
    PluginOutput,
    #[error("the auth-provider's token was refused: run any kubectl command to refresh it")]
    ProviderToken,
    #[error("{0}")]
    Client(String),
    #[error("{0}")]
    Transport(String),
}

pub fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[derive(Clone)]
pub struct Connector {
    config: Arc<Config>,
    client: Arc<arc_swap::ArcSwapOption<Client>>,
}

impl Connector {
    /// Makes the first client with no deadline, since a plugin may wait for its user to log in.
    pub async fn open(connection: &Connection) -> Result<Self, ConnectError> {
        let mut config = connection.config()?;
        config.connect_timeout = Some(CONNECT_TIME);
        config.default_retry = false;
        let connector = Self { config: Arc::new(config), client: Arc::default() };
        connector.client().await?;
        Ok(connector)
    }

    pub fn default_namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// The same with connections of its own. Those belong to the runtime that first uses it.
    pub fn detached(&self) -> Self {
        Self { config: self.config.clone(), client: Arc::default() }
    }

    /// The next request opens a new connection, with a new credential.
    pub fn drop_connections(&self) {
        self.client.store(None);
    }

    async fn client(&self) -> Result<Arc<Client>, ConnectError> {
        let is_current = |client: &Arc<Client>| client.valid_until().is_none_or(|end| jiff::Timestamp::now() < end);
        if let Some(client) = self.client.load_full().filter(is_current) {
            return Ok(client);
        }
        // This runs the exec plugin, if there is one. Its client is kept even if the request gives up meanwhile.
        let connector = self.clone();
        let making = tokio::task::spawn_blocking(move || {
            let client = Client::try_from(Config::clone(&connector.config));
            let client = Arc::new(client.map_err(|error| connector.explain(&error))?);
            connector.client.store(Some(client.clone()));
            Ok(client)
        });
        making.await.map_err(|error| ConnectError::Client(error.to_string()))?
    }

    pub async fn send(&self, request: Request<Body>) -> Result<Response<Body>, ConnectError> {
        let response = self.client().await?.send(request).await.map_err(|error| self.explain(&error))?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.drop_connections();
            // kube could refresh it, but would not save the new refresh token, and kubectl's would then be spent.
            if self.config.auth_info.auth_provider.is_some() {
                return Err(ConnectError::ProviderToken);
            }
        }
        Ok(response)
    }

    fn explain(&self, error: &kube::Error) -> ConnectError {
        let mut causes = std::iter::successors(Some::<&dyn std::error::Error>(error), |cause| cause.source());
        match (causes.find_map(|cause| cause.downcast_ref()), error) {
            (Some(AuthError::AuthExecStart(cause)), _) => {
                let hint = self.config.auth_info.exec.as_ref().and_then(|plugin| plugin.install_hint.clone());
                ConnectError::PluginMissing(cause.to_string(), hint.unwrap_or_default())
            }
            (Some(AuthError::AuthExecRun { cmd, out }), _) => {
                ConnectError::PluginFailed(cmd.clone(), out.status, String::from_utf8_lossy(&out.stderr).trim().into())
            }
            (Some(AuthError::AuthExecParse(_)), _) => ConnectError::PluginOutput,
            (_, kube::Error::ProxyProtocolUnsupported { .. }) => ConnectError::Proxy,
            (None, kube::Error::Service(_) | kube::Error::HyperError(_)) => ConnectError::Transport(with_causes(error)),
            _ => ConnectError::Client(with_causes(error)),
        }
    }
}
