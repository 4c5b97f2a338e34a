//! A small blocking HTTP/1.1 client that gives a test its connection, so that it can keep one alive or misuse one.
//! It connects to loopback only.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

pub trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Connection(pub BufReader<Box<dyn Stream>>);

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// With lower-case names.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

/// Trusts the CAs in `authority`, and presents the certificate and key in `identity`, all in PEM.
pub fn tls(authority: &str, identity: Option<(&str, &str)>) -> Arc<ClientConfig> {
    let chain = |pem: &str| CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::unwrap).collect::<Vec<_>>();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(chain(authority));
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    Arc::new(match identity {
        Some((cert, key)) => {
            builder.with_client_auth_cert(chain(cert), PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap()).unwrap()
        }
        None => builder.with_no_client_auth(),
    })
}

impl Connection {
    pub fn open(port: u16, tls: Option<&Arc<ClientConfig>>) -> io::Result<Self> {
        Self::over(TcpStream::connect(("127.0.0.1", port))?, tls)
    }

    /// From another loopback address than the one that the API server calls from.
    pub fn open_from(address: [u8; 4], port: u16, tls: &Arc<ClientConfig>) -> io::Result<Self> {
        let socket = tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
            let socket = tokio::net::TcpSocket::new_v4()?;
            socket.bind((address, 0).into())?;
            socket.connect(([127, 0, 0, 1], port).into()).await?.into_std()
        })?;
        socket.set_nonblocking(false)?;
        Self::over(socket, Some(tls))
    }

    fn over(socket: TcpStream, tls: Option<&Arc<ClientConfig>>) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_secs(60)))?;
        let Some(config) = tls else { return Ok(Self(BufReader::new(Box::new(socket)))) };
        let mut stream =
            StreamOwned::new(ClientConnection::new(config.clone(), "127.0.0.1".try_into().unwrap()).unwrap(), socket);
        stream.conn.complete_io(&mut stream.sock)?;
        Ok(Self(BufReader::new(Box::new(stream))))
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes).and_then(|()| self.0.get_mut().flush())
    }

    /// `headers` are whole lines, each ending in CRLF.
    pub fn request(&mut self, method: &str, path: &str, headers: &str, body: &[u8]) -> io::Result<Response> {
        let head =
            format!("{method} {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        self.write(&[head.as_bytes(), body].concat())?;
        self.response()
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.0.read_line(&mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim_end().to_owned()),
        }
    }

    pub fn response(&mut self) -> io::Result<Response> {
        let status =
            self.line()?.split(' ').nth(1).and_then(|code| code.parse().ok()).ok_or(io::ErrorKind::InvalidData)?;
        let mut response = Response { status, headers: Vec::new(), body: Vec::new() };
        while let Some((name, value)) = self.line()?.split_once(':') {
            response.headers.push((name.to_lowercase(), value.trim().to_owned()));
        }
        if let Some(length) = response.header("content-length").and_then(|length| length.parse().ok()) {
            self.0.by_ref().take(length).read_to_end(&mut response.body)?;
            return Ok(response);
        }
        loop {
            let length = u64::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?;
            self.0.by_ref().take(length).read_to_end(&mut response.body)?;
            self.line()?;
            if length == 0 {
                return Ok(response);
            }
        }
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("{} {}", self.status, self.text()))
    }
}
