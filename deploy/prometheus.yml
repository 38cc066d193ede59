# Prometheus for a Gale cluster. The targets are fixed, since each supervisor answers for its workers.
# With TLS, make a certificate with `storm certs client prometheus --read-only`, and switch on the lines below.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: gale
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:6630", "127.0.0.1:8000", "127.0.0.1:8080"] # each nimbus, supervisor and UI
#   scheme: https
#   tls_config: {ca_file: prometheus/ca.pem, cert_file: prometheus/cert.pem, key_file: prometheus/key.pem}
