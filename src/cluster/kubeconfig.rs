//! Finding the API server through kube's own config, adjusted where kube would refuse or misread what kubectl takes.
//!
//! kube parses every entry, so a repeated key, a context with no `cluster`, an empty `interactiveMode` or an auth
//! provider's `config: null` is refused even in an entry that is not in use. It may run an exec plugin more than once.

use std::io::IsTerminal;
use std::net::IpAddr;
use std::path::PathBuf;

use http::Uri;
use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecInteractiveMode, Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;

/// `--kubeconfig` and `--context`.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("there is no kubeconfig at {0}, and berth is not in a pod. Give --kubeconfig FILE, or --cluster FILE")]
    NoKubeconfig(String),
    #[error("no current-context is set in {0}. Give --context NAME, or --cluster FILE")]
    NoCurrentContext(String),
    /// The parser's own message quotes the lines around the fault, which may hold a secret.
    #[error(
        "{}{}: this is not a kubeconfig's YAML, or it repeats a key, or has an empty value that must be left out",
        .0.display(),
        .1.map(|line| format!(":{line}")).unwrap_or_default()
    )]
    Syntax(PathBuf, Option<u64>),
    #[error("{}:{}: an entry here has no `{}`: give it one, or delete the entry", .0.display(), .1, .2)]
    Incomplete(PathBuf, u64, &'static str),
    #[error("{0}: {1}")]
    Unusable(String, String),
    #[error("cannot use the pod's service account: {0}")]
    InCluster(#[from] kube::config::InClusterError),
}

impl Connection {
    /// The pod's service account is used only where no kubeconfig names a context, so that a broken one never leads to
    /// another cluster.
    pub(super) fn config(&self) -> Result<Config, ConfigError> {
        let is_in_a_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        let may_fall_back = is_in_a_pod && self.kubeconfig.is_none() && self.context.is_none();
        match self.config_of_kubeconfig() {
            Err(ConfigError::NoKubeconfig(_) | ConfigError::NoCurrentContext(_)) if may_fall_back => {
                Ok(Config::incluster()?)
            }
            loaded => loaded,
        }
    }

    fn paths(&self) -> Vec<PathBuf> {
        match (&self.kubeconfig, std::env::var_os("KUBECONFIG")) {
            (Some(path), _) => vec![path.clone()],
            (None, Some(list)) if !list.is_empty() => std::env::split_paths(&list).collect(),
            (None, _) => vec![std::env::home_dir().unwrap_or_else(|| "~".into()).join(".kube/config")],
        }
    }

    fn config_of_kubeconfig(&self) -> Result<Config, ConfigError> {
        let mut paths = self.paths();
        let files = paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" or ");
        let unusable = |error: KubeconfigError| ConfigError::Unusable(files.clone(), error.to_string());
        // A file that is missing is passed over, unless `--kubeconfig` names it.
        paths.retain(|path| self.kubeconfig.is_some() || !matches!(path.try_exists(), Ok(false)));
        if paths.is_empty() {
            return Err(ConfigError::NoKubeconfig(files));
        }
        let mut merged = Kubeconfig { current_context: self.context.clone(), ..Kubeconfig::default() };
        for path in paths {
            let mut next = Kubeconfig::read_from(&path).map_err(|error| match error {
                KubeconfigError::Parse(error) => match error.without_snippet() {
                    serde_saphyr::Error::SerdeMissingField { field, location } => {
                        ConfigError::Incomplete(path, location.line(), field)
                    }
                    other => ConfigError::Syntax(path, other.location().map(|at| at.line())),
                },
                other => unusable(other),
            })?;
            next.current_context.take_if(|name| name.is_empty());
            next.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()).for_each(adjust_cluster);
            next.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()).for_each(drop_empty_credentials);
            merged = merged.merge(next).map_err(unusable)?;
        }
        let states_a_proxy = current_cluster(&merged).is_some_and(|cluster| cluster.proxy_url.is_some());
        let mut config = Config::try_from(merged).map_err(|error| match error {
            KubeconfigError::CurrentContextNotSet => ConfigError::NoCurrentContext(files.clone()),
            other => unusable(other),
        })?;
        if config.root_cert.as_ref().is_some_and(Vec::is_empty) {
            return Err(ConfigError::Unusable(
                files,
                "its certificate-authority holds no certificate in PEM".to_owned(),
            ));
        }
        let is_local = is_loopback(&config.cluster_url);
        if is_local && !states_a_proxy {
            config.proxy_url = None;
        }
        // No token crosses a network in the clear.
        if config.cluster_url.scheme_str() != Some("https") && !is_local {
            config.auth_info = AuthInfo::default();
        }
        adjust_user(&mut config.auth_info);
        Ok(config)
    }
}

fn current_cluster(kubeconfig: &Kubeconfig) -> Option<&Cluster> {
    let context = kubeconfig.contexts.iter().find(|named| Some(&named.name) == kubeconfig.current_context.as_ref())?;
    let name = &context.context.as_ref()?.cluster;
    kubeconfig.clusters.iter().find(|named| named.name == *name)?.cluster.as_ref()
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// To kubectl an empty string is no value, base64 may have line breaks, and a server needs no scheme.
fn adjust_cluster(cluster: &mut Cluster) {
    for field in [&mut cluster.proxy_url, &mut cluster.tls_server_name, &mut cluster.certificate_authority_data] {
        field.take_if(|text| text.is_empty());
    }
    cluster.certificate_authority.take_if(|path| was_empty(path));
    if let Some(data) = &mut cluster.certificate_authority_data {
        data.retain(|c| !c.is_ascii_whitespace());
    }
    if let Some(server) = cluster.server.as_mut().filter(|server| !server.contains("://")) {
        server.insert_str(0, "https://");
    }
}

/// kube has put the kubeconfig's folder before each relative path, an empty one too.
fn was_empty(path: &str) -> bool {
    path.is_empty() || path.ends_with('/')
}

/// kube would send an empty one in place of those that are there.
fn drop_empty_credentials(user: &mut AuthInfo) {
    for text in [&mut user.username, &mut user.client_certificate_data, &mut user.impersonate] {
        text.take_if(|text| text.is_empty());
    }
    for secret in [&mut user.password, &mut user.token, &mut user.client_key_data] {
        secret.take_if(|secret| secret.expose_secret().is_empty());
    }
    for path in [&mut user.token_file, &mut user.client_certificate, &mut user.client_key] {
        path.take_if(|path| was_empty(path));
    }
}

fn adjust_user(user: &mut AuthInfo) {
    // kubectl prefers a token file to a token. kube would send a file's line end too, so such a file is read only once.
    if let Some(Ok(token)) = user.token_file.as_ref().map(std::fs::read_to_string) {
        user.token = (token.trim() != token).then(|| token.trim().into());
    }
    // Piped input is a manifest, and not the plugin's to read.
    if let Some(plugin) = &mut user.exec
        && !std::io::stdin().is_terminal()
    {
        plugin.interactive_mode = Some(ExecInteractiveMode::Never);
    }
}
