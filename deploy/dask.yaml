# The image's Dask settings. A scheduler runs any code sent to it, so every connection needs the
# certificate, and without one the scheduler does not start.
distributed:
  comm:
    default-scheme: tls
    require-encryption: true
    tls:
      ca-file: /etc/dfeatsel/tls/tls.crt
      scheduler: &identity
        cert: /etc/dfeatsel/tls/tls.crt
        key: /etc/dfeatsel/tls/tls.key
      worker: *identity
      client: *identity
