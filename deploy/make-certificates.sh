#!/bin/sh
# Make a certificate for one cluster, and the Dask settings that require it. See docs/deploy.md.
set -eu

if [ $# -ne 1 ] || [ -e "$1" ]; then
    echo "usage: $0 NEW_FOLDER" >&2
    exit 2
fi
umask 077
mkdir -p "$1"
cd "$1"

key="-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
days=365
# A configuration of our own, since the system's adds extensions that differ by platform.
cat > openssl.cnf <<EOF
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[member]
basicConstraints = critical, CA:FALSE
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth, clientAuth
authorityKeyIdentifier = keyid
EOF
openssl req -config openssl.cnf -x509 $key -days $days -extensions authority \
    -subj "/CN=ddlearn authority" -keyout ca.key -out ca.pem
openssl req -config openssl.cnf $key -subj "/CN=ddlearn cluster" -keyout cluster.key |
    openssl x509 -req -days $days -CA ca.pem -CAkey ca.key -set_serial 1 \
        -extfile openssl.cnf -extensions member -out cluster.pem
# Without the authority's key, nobody can issue a second certificate.
rm ca.key openssl.cnf

cat > dask.yaml <<EOF
distributed:
  comm:
    default-scheme: tls
    require-encryption: true
    tls:
      ca-file: "$PWD/ca.pem"
      scheduler: &member
        cert: "$PWD/cluster.pem"
        key: "$PWD/cluster.key"
      worker: *member
      client: *member
EOF
echo "export DASK_CONFIG=\"$PWD/dask.yaml\""
