"""Which kinds have hooks into the generic planner. Every other kind gets the defaults."""

from moorage.model.kind import Kind
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.cinder import VOLUME
from moorage.model.kinds.neutron import FLOATING_IP, PORT, ROUTER, SECURITY_GROUP, SUBNET, TRUNK
from moorage.model.kinds.nova import SERVER
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.plan.balancer import LoadBalancerHooks
from moorage.plan.hooks import Hooks
from moorage.plan.special.floating_ips import FloatingIpHooks
from moorage.plan.special.groups import GroupHooks
from moorage.plan.special.ports import PortHooks, ServerHooks
from moorage.plan.special.routers import RouterHooks, SubnetHooks
from moorage.plan.special.secrets import SecretHooks
from moorage.plan.special.trunks import TrunkHooks
from moorage.plan.special.volumes import VolumeHooks

HOOKS: dict[Kind, Hooks] = {
    FLOATING_IP: FloatingIpHooks(),
    LOAD_BALANCER: LoadBalancerHooks(),
    PORT: PortHooks(),
    ROUTER: RouterHooks(),
    SECRET: SecretHooks(),
    SECURITY_GROUP: GroupHooks(),
    SERVER: ServerHooks(),
    SUBNET: SubnetHooks(),
    TRUNK: TrunkHooks(),
    VOLUME: VolumeHooks(),
}
