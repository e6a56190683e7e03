//! SSH signatures (SSHSIG) over `SHA256SUMS.txt`, which lists every other file.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ssh_key::{Fingerprint, HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};
use tracedb_model::{Error, Result, text_of};

use crate::files::read_file;

/// It keeps a signature that was made for another purpose from passing as a bundle's.
const NAMESPACE: &str = "tracedb";
const KEY_BYTES_MAX: u64 = 1 << 20;
/// The options of OpenSSH's files of keys that take no value. Most may have `no-` before them.
const BARE_OPTIONS: [&str; 9] = [
    "agent-forwarding",
    "cert-authority",
    "port-forwarding",
    "pty",
    "restrict",
    "touch-required",
    "user-rc",
    "verify-required",
    "x11-forwarding",
];

/// A key to sign bundles with.
pub struct Signer {
    path: PathBuf,
    /// With none, `ssh-keygen` signs: it can ask for a passphrase, an agent or a hardware key.
    key: Option<PrivateKey>,
}

impl Signer {
    /// Reads an OpenSSH private key, or the public key of one that an agent holds.
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?.replace("\r\n", "\n");
        let key = PrivateKey::from_openssh(text.trim()).ok();
        if !text.contains("PRIVATE KEY-----") && PublicKey::from_openssh(text.trim()).is_err() {
            let cause = "it is no SSH key; `ssh-keygen -t ed25519` makes one";
            return Err(Error::invalid(cause).at(path.display()));
        }
        Ok(Self { path: path.to_owned(), key: key.filter(|key| !key.is_encrypted()) })
    }

    /// The signature's file, and the fingerprint of its key.
    pub(super) fn sign(&self, message: &[u8]) -> Result<(Vec<u8>, String)> {
        let ours =
            self.key.as_ref().and_then(|key| key.sign(NAMESPACE, HashAlg::Sha512, message).ok());
        let signed = || {
            let signature = ours.map_or_else(|| self.ask_ssh_keygen(message), Ok)?;
            let file = signature.to_pem(LineEnding::LF).map_err(Error::invalid)?;
            let fingerprint = signer_of(message, file.as_bytes())?;
            Ok((file.into(), fingerprint.to_string()))
        };
        signed().map_err(|error: Error| error.at(self.path.display()))
    }

    fn ask_ssh_keygen(&self, message: &[u8]) -> Result<SshSig> {
        let run = || {
            let mut input = tempfile::tempfile()?;
            input.write_all(message)?;
            std::io::Seek::rewind(&mut input)?;
            let mut command = Command::new("ssh-keygen");
            command.args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"]).arg(&self.path);
            command.stdin(input).stderr(Stdio::inherit()).output()
        };
        let output = run().map_err(|cause| Error::io("this key needs `ssh-keygen`", cause))?;
        SshSig::from_pem(output.stdout).map_err(|_| Error::invalid("`ssh-keygen` did not sign"))
    }
}

/// The key that made a signature, if the signature is sound and is of this message.
pub(super) fn signer_of(message: &[u8], file: &[u8]) -> Result<Fingerprint> {
    let unreadable = |cause| Error::invalid(format!("the signature cannot be read: {cause}"));
    let signature = SshSig::from_pem(file).map_err(unreadable)?;
    if signature.to_pem(LineEnding::LF).map_err(unreadable)?.as_bytes() != file
        || signature.version() != SshSig::VERSION
    {
        return Err(Error::invalid("the signature's file has been changed"));
    }
    let key = PublicKey::from(signature.public_key().clone());
    match key.verify(NAMESPACE, message, &signature) {
        Ok(()) => Ok(key.fingerprint(HashAlg::Sha256)),
        Err(ssh_key::Error::AlgorithmUnsupported { algorithm }) => Err(Error::invalid(format!(
            "a signature by {algorithm} cannot be checked: use Ed25519, ECDSA P-256 or RSA"
        ))),
        Err(_) => Err(Error::invalid(format!(
            "the signature is wrong: it is not of this bundle, or not in the namespace `{NAMESPACE}`"
        ))),
    }
}

/// The keys whose signature an auditor accepts.
#[derive(Default)]
pub struct TrustedKeys(Vec<Fingerprint>);

impl TrustedKeys {
    /// Adds a fingerprint such as `SHA256:…`, or a file with a public key on each line. As in an
    /// `allowed_signers` file, a name may come before the key.
    pub fn add(&mut self, fingerprint_or_file: &Path) -> Result<()> {
        let path = fingerprint_or_file;
        if let Some(text) = path.to_str().filter(|text| text.starts_with("SHA256:")) {
            let wrong = |_| Error::invalid(format!("`{text}` is no fingerprint"));
            self.0.push(text.parse().map_err(wrong)?);
            return Ok(());
        }
        let text = read_text(path)?;
        let count_before = self.0.len();
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let Some(key) = plain_key(line) else {
                return Err(Error::invalid(format!(
                    "{}, line {number}: expected a public key, as in a .pub file, with no marker \
                     or options before it",
                    path.display()
                )));
            };
            self.0.push(key.fingerprint(HashAlg::Sha256));
        }
        if self.0.len() == count_before {
            return Err(Error::invalid("it holds no key").at(path.display()));
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has(&self, key: &Fingerprint) -> bool {
        self.0.contains(key)
    }
}

/// The key of a line, unless something before it limits or withdraws the trust in it.
fn plain_key(line: &str) -> Option<PublicKey> {
    if let Ok(key) = PublicKey::from_openssh(line) {
        return Some(key);
    }
    let (names, rest) = line.split_once([' ', '\t'])?;
    if !names.split(',').all(is_signers_name) {
        return None;
    }
    PublicKey::from_openssh(rest.trim()).ok()
}

/// The same place holds a marker in `known_hosts`, and options in `authorized_keys`: see sshd(8).
fn is_signers_name(word: &str) -> bool {
    let word = word.trim_matches('"').to_ascii_lowercase();
    let option = word.strip_prefix("no-").unwrap_or(&word);
    !word.starts_with(['@', '!']) && !word.contains('=') && !BARE_OPTIONS.contains(&option)
}

fn read_text(path: &Path) -> Result<String> {
    let text = read_file(path, KEY_BYTES_MAX).and_then(|bytes| text_of(&bytes));
    text.map_err(|error| error.at(path.display()))
}
