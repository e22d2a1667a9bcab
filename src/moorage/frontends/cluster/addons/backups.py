"""The CronJob that backs etcd up to the state's object store. It runs the cloud controller's code."""

import base64
from typing import Any

import msgspec

from moorage.frontends.cluster.addons import etcd_client
from moorage.frontends.cluster.addons.manifests import Document
from moorage.frontends.cluster.controller import daemonset
from moorage.frontends.cluster.settings import values
from moorage.frontends.cluster.settings.spec import Spec
from moorage.frontends.cluster.state.base import Bucket
from moorage.frontends.shared.backups import job

NAME = "moorage-backup"

_API_SERVER = "/etc/kubernetes/manifests/kube-apiserver.yaml"


def documents(spec: Spec, bucket: Bucket, recipient: str, etcd_image: str) -> list[Document]:
    """Returns the CronJob and its Secret, or nothing if the interval is 0."""
    if not (minutes := int(values.seconds(spec.backups.interval) // 60)):
        return []
    destination = job.Destination(
        bucket.name, bucket.prefix, recipient, spec.backups.retention_days, bucket.s3
    )
    meta = {"name": NAME, "namespace": daemonset.NAMESPACE}
    data = {"destination.json": base64.b64encode(msgspec.json.encode(destination)).decode()}
    run = {"backoffLimit": 2, "activeDeadlineSeconds": 3600, "template": {"spec": _pod(spec, etcd_image)}}
    timing = {
        "schedule": f"*/{minutes} * * * *" if minutes < 60 else f"0 */{minutes // 60} * * *",
        "concurrencyPolicy": "Forbid",
        "successfulJobsHistoryLimit": 0,  # an ended Pod would keep its snapshot on the Node
        "failedJobsHistoryLimit": 1,
        "jobTemplate": {"spec": run},
    }
    return [
        Document.of({"apiVersion": "v1", "kind": "Secret", "metadata": meta, "data": data}),
        Document.of({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": meta, "spec": timing}),
    ]


def _pod(spec: Spec, etcd_image: str) -> dict[str, Any]:
    mounts = {"destination": "/etc/backup", "cloud": "/etc/moorage", "api-server": _API_SERVER}
    inputs = ["/etc/backup/destination.json", "/etc/moorage/cloud.conf", _API_SERVER, etcd_client.SNAPSHOT]
    container = {
        "name": "store",
        "image": daemonset.image(spec),
        "command": ["python", "-m", job.__name__, *inputs],
        "env": [{"name": "TMPDIR", "value": "/snapshot"}],
        "volumeMounts": [
            {"name": name, "mountPath": path, "readOnly": True} for name, path in mounts.items()
        ],
    }
    pod = etcd_client.with_snapshot(etcd_image, container)
    pod["volumes"] += [
        {"name": "destination", "secret": {"secretName": NAME}},
        {"name": "cloud", "secret": {"secretName": daemonset.NAME}},
        {"name": "api-server", "hostPath": {"path": _API_SERVER, "type": "File"}},
    ]
    if not spec.cloud_controller.image:
        daemonset.use_installed_code(pod)
    return {
        **pod,
        **daemonset.ON_CONTROL_PLANES,
        "tolerations": daemonset.control_plane_tolerations(spec),
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
    }
