#!/bin/bash
# Renews this control plane's certificates once less than RENEW_BEFORE seconds are left, and notes on its Node when
# they end. A timer runs it. Renewing needs only the files here, so it also works after they have expired.
set -euo pipefail

here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=/dev/null
source "$here/settings"
kubernetes=/etc/kubernetes

# The certificates in kubeadm's kubeconfigs are always made together with these.
first_expiry() {
    local name
    for name in apiserver apiserver-{etcd,kubelet}-client front-proxy-client etcd/{server,peer,healthcheck-client}; do
        date +%s --date "$(openssl x509 -noout -enddate -in "$kubernetes/pki/$name.crt" | cut -d= -f2)"
    done | sort -n | sed -n 1p
}

# The kubelet replaces a static Pod whose manifest has changed, and ignores files that begin with a dot.
restart() {
    local manifest=$kubernetes/manifests/$1.yaml unfinished=$kubernetes/manifests/.$1.yaml
    kubectl annotate --local --overwrite --filename "$manifest" --output yaml "moorage/renewed=$(date +%s)" >"$unfinished"
    mv "$unfinished" "$manifest"
}

# etcd reads its files for each connection. The others have a certificate that they read or make only as they start.
renew() {
    touch "$here/renewing"
    kubeadm certs renew all --config "$here/renewal.yaml"
    for program in kube-controller-manager kube-scheduler kube-apiserver; do restart "$program"; done
    rm "$here/renewing"
}

main() {
    export HOME=/root PATH=/usr/local/bin:$PATH
    umask 077
    if [[ -e $here/renewing ]] || (($(first_expiry) - $(date +%s) < RENEW_BEFORE)); then renew; fi
    kubectl --kubeconfig "$kubernetes/kubelet.conf" --request-timeout 30s annotate --overwrite node "$NAME" \
        "moorage/certificates-expire=$(date --utc +%FT%TZ --date "@$(first_expiry)")" >/dev/null
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then main; fi
