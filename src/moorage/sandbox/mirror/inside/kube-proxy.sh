#!/bin/sh
# Runs kube-proxy with its conntrack tuning off, or not at all.
# Its Pod is privileged, so on a machine that is a container it would resize the host's conntrack table.
set -e
sed 's/^  maxPerCore: .*/  maxPerCore: 0/' /var/lib/kube-proxy/config.conf >/run/kube-proxy.conf
if ! grep -qx '  maxPerCore: 0' /run/kube-proxy.conf; then
    echo "kube-proxy is not started: its configuration has no conntrack.maxPerCore to set to 0" >&2
    exit 1
fi
exec /usr/local/libexec/kube-proxy "$@" --config=/run/kube-proxy.conf
