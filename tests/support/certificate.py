"""A certificate for tests of TLS."""

import subprocess


def self_signed_certificate(folder):
    """Writes a certificate for 127.0.0.1 and its key, and returns their paths."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key]
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", "req", "-x509", *new_key, *subject, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
