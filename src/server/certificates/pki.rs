//! berth's own CA and serving pair: what to make, and when. No I/O and no clock.
//!
//! A new CA goes to the front of the bundle. Only once the API server has trusted that bundle for a while does it
//! sign a serving certificate, and only long after that does the old CA leave the bundle.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PublicKeyData,
};

use crate::cluster::REGISTRATION_NAME;
use crate::cluster::certificate::{Certificate, service_name};

#[derive(Clone, Copy, Debug)]
pub struct Lifetimes {
    pub authority: Duration,
    pub serving: Duration,
}

impl Lifetimes {
    /// How long every API server and replica gets to learn of a change before the next step relies on it.
    pub fn settling(&self) -> Duration {
        (self.authority / 12).min(Duration::from_secs(60))
    }

    pub fn poll_interval(&self) -> Duration {
        (self.authority.min(self.serving) / 30).clamp(Duration::from_millis(200), Duration::from_secs(5))
    }
}

/// Whether the API server has trusted a bundle for [`Lifetimes::settling`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bundle {
    Settling,
    Settled,
}

/// All in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Pair {
    pub cert: String,
    pub key: String,
    /// The bundle that it chains to, if berth made it.
    pub authority: Option<String>,
}

/// The Secret's contents, all in PEM. Any part may be empty or damaged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Material {
    /// Every CA to trust, newest first.
    pub bundle: String,
    /// The newest CA's key.
    pub authority_key: String,
    pub cert: String,
    pub key: String,
}

/// Starts a little in the past, for clocks that lag.
fn valid_from(params: &mut CertificateParams, now: i64, lifetime: Duration, latest: i64) {
    let lifetime = i64::try_from(lifetime.as_secs()).unwrap_or(i64::MAX);
    let at = |seconds| time::OffsetDateTime::from_unix_timestamp(seconds).unwrap_or(params.not_after);
    (params.not_before, params.not_after) =
        (at(now - (lifetime / 20).min(3600)), at(now.saturating_add(lifetime).min(latest)));
}

fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn new_authority(now: i64, lifetime: Duration) -> Result<(Certificate, String), rcgen::Error> {
    let (key, mut params) = (new_key()?, CertificateParams::default());
    let tag: String = key.der_bytes().iter().rev().take(6).map(|byte| format!("{byte:02x}")).collect();
    params.distinguished_name.push(DnType::CommonName, format!("berth CA {tag}"));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    valid_from(&mut params, now, lifetime, i64::MAX);
    let certificate =
        Certificate::from_der(params.self_signed(&key)?.der()).ok_or(rcgen::Error::CouldNotParseCertificate)?;
    Ok((certificate, key.serialize_pem()))
}

impl Material {
    pub fn pair(&self) -> Pair {
        Pair { cert: self.cert.clone(), key: self.key.clone(), authority: Some(self.bundle.clone()) }
    }

    /// The material as it should be at `now`. `trusted` is what the API server trusts now, and no edit of the Secret takes
    /// that away before its time.
    pub fn advanced(
        &self,
        namespace: &str,
        lifetimes: Lifetimes,
        now: i64,
        bundle: Bundle,
        trusted: &str,
    ) -> Result<Self, rcgen::Error> {
        let mut next = self.clone();
        let mut authorities = Certificate::all_in(&self.bundle);
        let lost: Vec<_> = Certificate::all_in(trusted).into_iter().filter(|old| !authorities.contains(old)).collect();
        authorities.extend(lost);
        authorities.retain(|authority| authority.not_after > now);
        authorities.sort_by_cached_key(|authority| !authority.has_key(&self.authority_key));
        let signer =
            authorities.first().filter(|newest| newest.has_key(&self.authority_key) && !newest.is_due(now)).cloned();
        let settled = bundle == Bundle::Settled && signer.is_some();
        let signer = match signer {
            Some(signer) => signer,
            None => {
                let (signer, key) = new_authority(now, lifetimes.authority)?;
                authorities.insert(0, signer.clone());
                next.authority_key = key;
                signer
            }
        };

        let name = service_name(namespace);
        let serving = Certificate::all_in(&self.cert).into_iter().next().filter(|serving| {
            serving.not_after > now
                && serving.has_key(&self.key)
                && serving.dns_names.contains(&name)
                && authorities.iter().any(|authority| serving.is_issued_by(authority))
        });
        match serving {
            Some(serving) if serving.is_issued_by(&signer) && !serving.is_due(now) => {
                // `not_before` is up to an hour early, so this is an hour after the last replica should have switched.
                if settled && now - serving.not_before > 2 * 3600 {
                    authorities.truncate(1);
                }
            }
            Some(serving) if !serving.is_issued_by(&signer) && !settled => {}
            _ => next.issue(&name, &signer, now, lifetimes.serving)?,
        }
        next.bundle = authorities.iter().map(Certificate::pem).collect();
        Ok(next)
    }

    fn issue(&mut self, name: &str, signer: &Certificate, now: i64, lifetime: Duration) -> Result<(), rcgen::Error> {
        let names = [name, &format!("{name}.cluster.local"), "localhost", "127.0.0.1", "::1"].map(str::to_owned);
        let (key, mut params) = (new_key()?, CertificateParams::new(names)?);
        params.distinguished_name.push(DnType::CommonName, REGISTRATION_NAME);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        valid_from(&mut params, now, lifetime, signer.not_after);
        let issuer = Issuer::from_ca_cert_pem(&signer.pem(), KeyPair::from_pem(&self.authority_key)?)?;
        (self.cert, self.key) = (params.signed_by(&key, &issuer)?.pem(), key.serialize_pem());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = 86_400;
    const START: i64 = 1_800_000_000;
    const LIFETIMES: Lifetimes =
        Lifetimes { authority: Duration::from_hours(24 * 900), serving: Duration::from_hours(24 * 90) };

    fn step(material: &Material, now: i64, bundle: Bundle) -> Material {
        material.advanced("berth-system", LIFETIMES, now, bundle, "").unwrap()
    }

    fn is_trusted(material: &Material, bundle: &str, now: i64) -> bool {
        let serving = &Certificate::all_in(&material.cert)[0];
        serving.not_after > now
            && Certificate::all_in(bundle).iter().any(|ca| serving.is_issued_by(ca) && ca.not_after > now)
    }

    #[test]
    fn over_the_years_every_certificate_is_trusted_by_the_bundles_before_and_after_it() {
        let mut material = step(&Material::default(), START, Bundle::Settling);
        let (mut authorities, mut pairs) = (0, 0);
        for now in (1..2000).map(|day| START + day * DAY) {
            let next = step(&material, now, Bundle::Settled);
            assert!(is_trusted(&next, &material.bundle, now), "issued before its CA was published");
            assert!(is_trusted(&material, &next.bundle, now), "its CA left while it could still be served");
            authorities += usize::from(next.authority_key != material.authority_key);
            pairs += usize::from(next.key != material.key);
            material = next;
        }
        assert_eq!((authorities, pairs, Certificate::all_in(&material.bundle).len()), (3, 33, 1));
    }

    #[test]
    fn a_new_ca_signs_nothing_until_its_bundle_has_settled() {
        let first = step(&Material::default(), START, Bundle::Settling);
        let rotated = step(&Material { authority_key: String::new(), ..first.clone() }, START + 10, Bundle::Settled);
        assert_eq!((Certificate::all_in(&rotated.bundle).len(), &rotated.cert), (2, &first.cert));
        assert_eq!(step(&rotated, START + 20, Bundle::Settling), rotated);
        assert!(!is_trusted(&step(&rotated, START + 90, Bundle::Settled), &first.bundle, START + 90));
    }

    #[test]
    fn damaged_material_is_replaced_and_what_was_trusted_stays_so() {
        let first = step(&Material::default(), START, Bundle::Settling);
        let mismatched = step(&Material { key: first.authority_key.clone(), ..first.clone() }, START, Bundle::Settling);
        assert_eq!(mismatched.bundle, first.bundle);
        assert!(Certificate::all_in(&mismatched.cert)[0].has_key(&mismatched.key));

        let recreated =
            Material::default().advanced("berth-system", LIFETIMES, START, Bundle::Settling, &first.bundle).unwrap();
        assert!(is_trusted(&first, &recreated.bundle, START) && is_trusted(&recreated, &recreated.bundle, START));
    }

    #[test]
    fn no_edit_of_the_secret_drops_the_ca_that_is_trusted() {
        let (first, now) = (step(&Material::default(), START, Bundle::Settling), START + DAY);
        let stranger = step(&Material::default(), START, Bundle::Settling);
        let with_bundle = |bundle: &str| Material { bundle: bundle.to_owned(), ..first.clone() };
        let mend = |edited: &Material| {
            edited.advanced("berth-system", LIFETIMES, now, Bundle::Settling, &first.bundle).unwrap()
        };
        for junk in ["", "junk", &first.bundle[..200], &first.key] {
            assert_eq!(mend(&with_bundle(junk)), first, "{junk}");
        }
        for edited in [
            with_bundle(&stranger.bundle),
            with_bundle(&first.cert),
            Material { authority_key: "junk".to_owned(), ..with_bundle("junk") },
            stranger,
        ] {
            let mended = mend(&edited);
            assert!(is_trusted(&first, &mended.bundle, now) && is_trusted(&mended, &mended.bundle, now), "{edited:?}");
        }
    }
}
