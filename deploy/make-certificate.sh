#!/bin/sh
# Writes tls.crt and tls.key, which one cluster's scheduler, workers and clients all share.
set -eu
folder=${1:?usage: make-certificate.sh FOLDER}

# A running cluster trusts only the certificate that it started with.
if [ -s "$folder/tls.key" ] && openssl x509 -in "$folder/tls.crt" -noout -checkend 86400; then
  exit 0
fi

umask 077
mkdir -p "$folder"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 365 \
  -subj /CN=dfeatsel -keyout "$folder/tls.key" -out "$folder/tls.crt"
