"""Gives each server its user data, from the cluster file, the record and what the cloud has made so far."""

from collections.abc import Mapping
from pathlib import Path

from moorage.frontends.cluster import builder, controller, userdata
from moorage.frontends.cluster.choices import Ground
from moorage.frontends.cluster.kubeadm import Boot
from moorage.frontends.cluster.machines import FOUNDER, Slot
from moorage.frontends.cluster.spec import Mistake, Spec
from moorage.frontends.cluster.state import Record
from moorage.support import config
from moorage.support.config import Credentials
from moorage.support.errors import UserError

_SETTING = ("cloudController", "cloudConfig")


def founds(slot: Slot, record: Record) -> bool:
    """Only one server ever starts etcd. Once that has run, even its own replacement joins the others."""
    return slot == FOUNDER and slot.key not in record.booted


def controller_login(spec: Spec, record: Record, own: Credentials) -> tuple[Credentials, Mapping[str, str]]:
    """Where the cloud controller finds the cloud, and the keys of cloud.conf that it logs in with."""
    if not spec.cloud_controller.cloud_config:
        # By name, not by id: a credential that somebody deleted can then be made again, and works at once.
        cloud, login = (
            own,
            {
                "user-id": record.credential_user,
                "application-credential-name": builder.credential_name(spec.name, record),
                "application-credential-secret": record.credential_secret,
            },
        )
    else:
        try:
            cloud = config.load(Path(spec.cloud_controller.cloud_config)).credentials
        except UserError as error:
            raise Mistake(_SETTING, f"cannot be used: {error}") from None
        if not cloud["application_credential_id"]:
            raise Mistake(
                _SETTING,
                "must hold an application credential's id and secret, as no password goes to a server",
            )
        login = {
            f"application-credential-{key}": cloud[f"application_credential_{key}"]
            for key in ("id", "secret")
        }
    if cloud.tls.cert_file:
        raise Mistake(
            _SETTING, "must name a cloud.conf without a client certificate, as none goes to a server"
        )
    return cloud, login


def controller_manifest(
    spec: Spec, record: Record, own: Credentials, ground: Ground, subnet_id: str, router_id: str
) -> str:
    ovn = spec.openstack.octavia_provider == "ovn"
    balancing = {
        "subnet-id": subnet_id,
        "floating-network-id": ground.external_network,
        "floating-subnet-id": ground.floating_subnet,
        "lb-provider": spec.openstack.octavia_provider,
        "lb-method": "SOURCE_IP_PORT" if ovn else "",
        "create-monitor": "true",
        "manage-security-groups": "true" if ovn else "",  # its traffic comes from the clients' own addresses
    }
    conf = controller.cloud_conf(
        *controller_login(spec, record, own), balancing, router_id if spec.network.routed else ""
    )
    return controller.manifest(spec, builder.cluster_id(spec.name), conf)


def user_data(spec: Spec, record: Record, slot: Slot, address: str, token: str, manifest: str) -> str:
    name = slot.name(spec.name)
    if not slot.is_node:
        return userdata.for_bastion(spec, name)
    # Later on, `update` itself adds control planes one at a time.
    queued = slot.control_plane and slot.number > 1 and not record.built
    boot = Boot(
        spec=spec,
        keys=record.keys,
        api_addresses=record.addresses or (address,),  # a plan is made before the load balancer
        token=token,
        name=name,
        group=slot.group,
        address=address,
        founder=founds(slot, record),
        join_after=Slot(slot.group, slot.number - 1).name(spec.name) if queued else "",
    )
    return userdata.for_node(boot, manifest)
