# shellcheck shell=bash
# The steps of bootstrap.sh with which a control plane starts its cluster from a snapshot of etcd.

work=/var/lib/moorage-restore

receive_snapshot() {
    mkdir -p -m 700 "$work"
    echo "moorage: waiting for the snapshot"
    python3 "$here/receiver.py" "$ADDRESS" "${ENDPOINT##*:}" "$here/pki/receiver.pem" "$here/pki/ca.crt" \
        "$SNAPSHOT_SUM" "$SNAPSHOT_SIZE" "$work/etcd.db.gz"
    rm "$here/pki/receiver.pem"
    gunzip "$work/etcd.db.gz"
}

# Without the jump in revisions, running kubelets and controllers would keep what they have cached since the snapshot.
unpack_snapshot() {
    local image tool=etcdutl peer=https://$ADDRESS:2380
    image=$(kubeadm config images list --config "$here/kubeadm.yaml" | grep /etcd:) || return
    if [[ $image == *:3.5.* ]]; then tool=etcdctl; fi
    rm -rf "$work/data" "$etcd_data"
    ctr --namespace k8s.io run --rm --mount "type=bind,src=$work,dst=/work,options=rbind:rw" "$image" moorage-restore \
        "$tool" snapshot restore /work/etcd.db --data-dir /work/data --name "$NAME" --initial-cluster "$NAME=$peer" \
        --initial-advertise-peer-urls "$peer" --bump-revision 1000000000 --mark-compacted </dev/null || return
    mkdir -p -m 700 "${etcd_data%/*}" && mv "$work/data/member" "$etcd_data"
}

# The snapshot has what the skipped phases would write, and its owner may have changed that.
try_restore() {
    unpack_snapshot && try_kubeadm init --ignore-preflight-errors=DirAvailable--var-lib-etcd \
        --skip-phases=upload-config,bootstrap-token,addon,show-join-command
}

restore_cluster() {
    retry 30 kubeadm config images pull --config "$here/kubeadm.yaml"
    receive_snapshot
    retry 5 try_restore
    rm -rf "$work"
}
