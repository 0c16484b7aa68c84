//! libpq's `sslmode`, except that a server that is not local is verified in full unless the address says otherwise.

use std::sync::Arc;

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::Address;
use crate::error::{Context, Error, Result};

pub fn connector(address: &Address) -> Result<(SslMode, MakeRustlsConnect)> {
    let is_system = address.get("sslrootcert") == Some("system");
    let usual =
        if address.is_local() && address.get("sslrootcert").is_none() { "prefer" } else { "verify-full" };
    let asked = if address.is_socket() { "disable" } else { address.get("sslmode").unwrap_or(usual) };
    let mode = match asked {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => {
            return Err(Error::input("there is no such `sslmode`")
                .hint("it is disable, allow, prefer, require, verify-ca or verify-full"));
        }
    };
    let roots = address.file("sslrootcert", ".postgresql/root.crt");
    let roots = roots.filter(|_| mode == SslMode::Require && !is_system).map(|file| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(&file)?);
        Ok::<_, Error>(roots)
    });

    let provider = Arc::new(aws_lc_rs::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().or_fail("TLS")?;
    let builder = match roots.transpose()? {
        Some(roots) if asked == "verify-full" => builder.with_root_certificates(roots),
        // Anyone can have a certificate from a public authority, so the name is always checked with those.
        None if asked.starts_with("verify") || (is_system && mode == SslMode::Require) => {
            builder.with_platform_verifier().or_fail("cannot read this machine's certificate authorities")?
        }
        roots => {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyName { roots, algorithms }))
        }
    };
    let own = address.file("sslcert", ".postgresql/postgresql.crt").filter(|_| mode != SslMode::Disable);
    let config = match own {
        None => builder.with_no_client_auth(),
        Some(certificate) => {
            let key = address.file("sslkey", ".postgresql/postgresql.key");
            let key = key.ok_or_else(|| Error::input("`sslcert` needs `sslkey`"))?;
            let key = PrivateKeyDer::from_pem_file(&key).or_input(key.display())?;
            builder
                .with_client_auth_cert(certificates(&certificate)?, key)
                .or_input("`sslcert` and `sslkey`")?
        }
    };
    Ok((mode, MakeRustlsConnect::new(config)))
}

fn certificates(file: &std::path::Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(file).and_then(Iterator::collect).or_input(file.display())
}

/// For the modes below `verify-full`: a certificate in any name, and with no `roots` from anyone.
#[derive(Debug)]
struct AnyName {
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
