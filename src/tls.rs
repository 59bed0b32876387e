//! The one choice of cryptography for every client.

pub fn install() {
    // Fails only when a provider is already installed.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds without CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
