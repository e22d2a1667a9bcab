#!/bin/bash
# Makes this server a Node. cloud-init runs it once, and its output is in /var/log/cloud-init-output.log.
# It is the same on every server: whatever differs is in `settings`, beside it.
# Under Cluster API, which runs kubeadm itself, it is called with `install` before that and `network` after.
set -euo pipefail

here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=/dev/null
source "$here/settings"
# shellcheck source=/dev/null
if [[ -e $here/restore.sh ]]; then source "$here/restore.sh"; fi
etcd_data=/var/lib/etcd/member
apt_folder=/etc/apt
cloud_init_root=

# Mirrors fail, apt is locked for a while after boot, and the API comes up when it does.
retry() {
    local tries=$1
    shift
    until "$@"; do
        ((--tries > 0)) || { echo "moorage: gave up on: $1 ${2-}" >&2; return 1; }
        sleep 10
    done
}

fetch() {
    retry 30 curl --fail --silent --show-error --location --max-time 600 --output "$2" --url "$1" ||
        { echo "moorage: cannot download $1" >&2; return 1; }
}

fetch_checked() {
    fetch "$1" "$2"
    fetch "$1.${3-sha256}" "$2.sha256"
    echo "$(head -c 64 "$2.sha256")  $2" | sha256sum --check --quiet
}

admin() {
    kubectl --kubeconfig=/etc/kubernetes/admin.conf "$@"
}

prepare_kernel() {
    swapoff --all
    sed -i '/\sswap\s/ s/^/#/' /etc/fstab
    modprobe --all overlay br_netfilter
    sysctl --load=/etc/sysctl.d/99-kubernetes.conf
}

# curl may not be installed yet, so apt's own client asks.
apt_has_suite() {
    local file
    for file in InRelease Release; do
        rm -f "$here/release"
        /usr/lib/apt/apt-helper -qq -o APT::Sandbox::User=root download-file "$1/dists/$2/$file" "$here/release" &&
            return
    done >&2
    return 1
}

# One suite that a mirror lacks would fail the whole update. Debian keeps security updates in a second archive.
apt_sources() {
    local suite archive security=
    # After a URL with no path, the suffix would name another host.
    if [[ $APT_MIRROR == *://*/* ]]; then security=$APT_MIRROR-security; fi
    retry 30 apt_has_suite "$APT_MIRROR" "$1" || return
    echo "deb $APT_MIRROR $1 main"
    for suite in "$1-updates" "$1-security"; do
        for archive in "$APT_MIRROR" ${security:+"$security"}; do
            if apt_has_suite "$archive" "$suite" 2>/dev/null; then
                echo "deb $archive $suite main"
                continue 2
            fi
        done
        echo "moorage: the apt mirror lacks $suite, so this server goes without it" >&2
    done
}

use_apt_mirror() {
    local file
    apt_sources "$1" >"$here/sources.list"
    mkdir -p "$apt_folder/sources.replaced"
    for file in "$apt_folder"/sources.list "$apt_folder"/sources.list.d/*; do
        if [[ -e $file ]]; then mv "$file" "$apt_folder/sources.replaced/"; fi
    done
    install -m 644 "$here/sources.list" "$apt_folder/sources.list"
}

install_packages() {
    export DEBIAN_FRONTEND=noninteractive
    # curl, apt and containerd all trust the system's store.
    if [[ -n $MIRROR_CA ]]; then update-ca-certificates; fi
    if [[ -n $APT_MIRROR ]]; then use_apt_mirror "$(source /etc/os-release && echo "$VERSION_CODENAME")"; fi
    retry 30 apt-get update --error-on=any
    retry 30 apt-get install --yes ca-certificates conntrack containerd curl ethtool iproute2 iptables
}

# containerd's own idea of the pause image is not kubeadm's, and is not in a mirror of kubeadm's list.
containerd_settings() {
    local pause
    pause=$(kubeadm config images list --kubernetes-version "$VERSION" ${IMAGES:+--image-repository "$IMAGES"} |
        grep /pause:)
    sed "s|@PAUSE@|$pause|" "$here/containerd.toml"
}

# With no tunnel, Pods have the MTU of the link that holds the server's address.
kubenet_template() {
    local link mtu
    read -r _ link _ < <(ip -oneline address show to "$ADDRESS/32")
    mtu=$(ip -oneline link show dev "$link" | grep --only-matching --perl-regexp ' mtu \K[0-9]+')
    sed "s|\"@MTU@\"|$mtu|" "$here/kubenet.json"
}

# Unpacks a project's release, which has its checksum beside it.
install_archive() {
    fetch_checked "${1//@ARCH@/$(dpkg --print-architecture)}" "$here/download" sha256sum
    tar --extract --gzip --no-same-owner --no-overwrite-dir --file "$here/download" --directory "$2"
    rm "$here/download" "$here/download.sha256"
}

# The distribution's package still gives runc and the unit.
replace_containerd() {
    install_archive "$CONTAINERD" /usr/local
    mkdir -p /etc/systemd/system/containerd.service.d
    printf '[Service]\nExecStart=\nExecStart=/usr/local/bin/containerd\n' \
        >/etc/systemd/system/containerd.service.d/moorage.conf
    systemctl daemon-reload
}

start_containerd() {
    mkdir -p /etc/containerd
    if [[ -n ${CONTAINERD-} ]]; then replace_containerd; fi
    if [[ -n $CNI_TEMPLATE ]]; then kubenet_template >"$CNI_TEMPLATE"; fi
    containerd_settings >/etc/containerd/config.toml
    systemctl enable containerd
    systemctl restart containerd
}

install_kubernetes() {
    local arch program
    arch=$(dpkg --print-architecture)
    for program in kubeadm kubelet kubectl; do
        fetch_checked "$KUBERNETES/$arch/$program" "$here/download"
        install -m 755 "$here/download" "/usr/local/bin/$program"
    done
    fetch_checked "${CNI_PLUGINS//@ARCH@/$arch}" "$here/download"
    mkdir -p /opt/cni/bin /etc/kubernetes/manifests
    tar --extract --gzip --no-same-owner --file "$here/download" --directory /opt/cni/bin
    rm "$here/download" "$here/download.sha256"

    # With its server's id, a Node is matched to the right server whatever the two are called.
    local id
    id=$(cat /var/lib/cloud/data/instance-id)
    if [[ $id =~ ^[0-9a-f-]{36}$ ]]; then
        echo "KUBELET_EXTRA_ARGS=--provider-id=openstack:///$id" >/etc/default/kubelet
    fi
    systemctl daemon-reload
    systemctl enable kubelet
}

may_vote_in_etcd() {
    [[ $ACTION == join && -d $etcd_data ]] || return 1
    local metrics
    metrics=$(curl --silent --max-time 10 --url http://127.0.0.1:2381/metrics) || return 0
    [[ $metrics != *$'\netcd_server_is_learner 1'* ]]
}

# kubeadm refuses to run over what a failed try has left, and its reset takes the shared keys away too.
try_kubeadm() {
    if [[ -d $here/pki ]]; then
        mkdir -p /etc/kubernetes && cp -R "$here/pki" /etc/kubernetes/ || return 1
    fi
    kubeadm "$@" --config "$here/kubeadm.yaml" && return
    # A reset wipes etcd's data even if it cannot take the member out, and one member of two is no quorum.
    if may_vote_in_etcd; then
        retry 30 kubeadm join phase control-plane-join mark-control-plane --config "$here/kubeadm.yaml" || exit
        return
    fi
    kubeadm reset --force
    # containerd fills in the template only once, and the next try may be given another Pod range.
    if [[ -n $CNI_TEMPLATE ]]; then rm -f /etc/cni/net.d/10-containerd-net.conflist; fi
    return 1
}

api() {
    curl --silent --max-time 10 --cacert "$here/pki/ca.crt" --url "https://$ENDPOINT$1" "${@:2}"
}

has_joined() {
    api "/api/v1/nodes/$1" --fail --header @<(echo "Authorization: Bearer $TOKEN") |
        grep '"node-role.kubernetes.io/control-plane"' >/dev/null
}

start_cluster() {
    # A second etcd behind the same address would be a second cluster, and clients would see both.
    if api /livez --output /dev/null; then
        echo "moorage: this cluster has an API server already, so no new one is started" >&2
        return 1
    fi
    # Nobody can join before there is a token, so a reset never wipes a cluster that has other members.
    retry 30 try_kubeadm init --skip-token-print --skip-phases=bootstrap-token,show-join-command
    retry 30 kubeadm init phase bootstrap-token --skip-token-print --config "$here/kubeadm.yaml"
    retry 30 admin apply --server-side --filename "$here/cloud-controller.json" --force-conflicts
    apply_network
}

apply_network() {
    if [[ -n $NETWORKING_MANIFEST ]]; then
        fetch "$NETWORKING_MANIFEST" "$here/networking.yaml"
        # Flannel's manifest names a Pod range. Calico asks kubeadm for it.
        sed -i "s|10\.244\.0\.0/16|$POD_CIDR|" "$here/networking.yaml"
        retry 30 admin apply --server-side --filename "$here/networking.yaml"
    elif [[ -n ${CILIUM_CLI-} ]]; then
        install_archive "$CILIUM_CLI" /usr/local/bin
        retry 30 try_cilium
    fi
}

# Pods' packets have to pass iptables, whose rule keeps them from the metadata service.
try_cilium() {
    export KUBECONFIG=/etc/kubernetes/admin.conf
    cilium install --version 1.19.5 --set cluster.name=default,ipam.mode=kubernetes \
        --set kubeProxyReplacement=false,bpf.hostLegacyRouting=true ||
        { cilium uninstall; return 1; }
}

keep_certificates() {
    if [[ -e $here/certificates.sh ]]; then systemctl enable --now moorage-certificates.timer; fi
}

join_cluster() {
    # etcd takes one new member at a time. If the one before never comes, its own rule for learners still holds.
    if [[ -n $JOIN_AFTER ]]; then
        retry 120 has_joined "$JOIN_AFTER" || true
    fi
    # A try waits five minutes for the API, so this outlasts the token: the first control plane may come late.
    retry 300 try_kubeadm join
}

# cloud-init keeps copies of the user data, with its keys and credential, and would write them anew at each boot.
forget_user_data() {
    touch "$cloud_init_root/etc/cloud/cloud-init.disabled"
    rm -f "$cloud_init_root"/var/lib/cloud/instances/*/{user-data.txt,user-data.txt.i,cloud-config.txt,obj.pkl} \
        "$cloud_init_root"/run/cloud-init/{instance-data.json,instance-data-sensitive.json,combined-cloud-config.json}
}

main() {
    export HOME=/root PATH=/usr/local/bin:$PATH
    # `moorage cluster` looks for these words in the console log, and stops waiting.
    trap 'echo "moorage: bootstrap failed for good, in $step" >&2' EXIT
    local steps=(prepare_kernel install_packages install_kubernetes start_containerd)
    case ${1-$ACTION} in
        init) steps+=(start_cluster keep_certificates) ;;
        join) steps+=(join_cluster keep_certificates) ;;
        restore) steps+=(restore_cluster keep_certificates) ;;
        network) steps=(apply_network) ;;
    esac
    for step in "${steps[@]}"; do "$step"; done
    trap - EXIT
    if (($#)); then return; fi
    if [[ -d $here/pki ]]; then forget_user_data; fi
    rm -rf "$here/pki" "$here/cloud-controller.json"
    echo "moorage: this server is a Node"
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then main "$@"; fi
