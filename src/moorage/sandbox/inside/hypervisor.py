# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Nova's compute driver in a sandbox with machines. What it does not override, such as a resize, only pretends."""

from pathlib import Path
from typing import Any

from nova.api.metadata.base import InstanceMetadata
from nova.compute import power_state
from nova.virt import fake, hardware

from . import switch
from .machine import Container

SOFT_REBOOT_GRACE = 120  # seconds, as with libvirt
DEFAULT_DISK = 10  # GiB, for a flavor that names none


def _port(vif: Any) -> switch.VirtualPort:
    return switch.VirtualPort(vif["id"], vif["address"], vif["network"].get_meta("mtu"))


class ContainerDriver(fake.FakeDriverWithoutFakeNodes):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._machines: dict[str, Container] = {}

    def spawn(
        self,
        context: Any,
        instance: Any,
        image_meta: Any,
        injected_files: Any,
        admin_password: Any,
        allocations: Any,
        network_info: Any = None,
        *more: Any,
        **options: Any,
    ) -> None:
        """Creates and starts a server.

        An image with `os_distro` stands for the guest's files; any other is a blank disk.
        """
        given = (context, instance, image_meta, injected_files, admin_password, allocations, network_info)
        super().spawn(*given, *more, **options)
        metadata = InstanceMetadata(instance, content=injected_files, network_info=network_info)
        machine = self._machines[instance.uuid] = Container(instance.uuid)
        machine.create(
            Path("guest") if image_meta.properties.get("os_distro") else None,
            instance.flavor.root_gb or DEFAULT_DISK,
            metadata.metadata_for_config_drive(),
        )
        machine.start(map(_port, network_info))

    def destroy(self, context: Any, instance: Any, *more: Any, **options: Any) -> None:
        if machine := self._machines.pop(instance.uuid, None):
            machine.destroy()
        super().destroy(context, instance, *more, **options)

    def power_off(self, instance: Any, timeout: int = 0, retry_interval: int = 0) -> None:
        self._machines[instance.uuid].stop(timeout)

    def power_on(self, context: Any, instance: Any, network_info: Any, *more: Any, **options: Any) -> None:
        self.reboot(context, instance, network_info, "HARD")

    def reboot(
        self, context: Any, instance: Any, network_info: Any, reboot_type: str, *more: Any, **options: Any
    ) -> None:
        machine = self._machines[instance.uuid]
        machine.stop(SOFT_REBOOT_GRACE if reboot_type == "SOFT" else 0)
        machine.start(map(_port, network_info))

    def attach_interface(self, context: Any, instance: Any, image_meta: Any, vif: Any) -> None:
        super().attach_interface(context, instance, image_meta, vif)
        if network := self._machines[instance.uuid].network:
            network.plug(_port(vif))

    def detach_interface(self, context: Any, instance: Any, vif: Any) -> None:
        super().detach_interface(context, instance, vif)
        if network := self._machines[instance.uuid].network:
            network.unplug(vif["id"])

    def get_info(self, instance: Any, use_cache: bool = True) -> Any:
        super().get_info(instance)  # raises for a server that is not here
        on = self._machines[instance.uuid].network
        return hardware.InstanceInfo(state=power_state.RUNNING if on else power_state.SHUTDOWN)

    def get_console_output(self, context: Any, instance: Any) -> bytes:
        return self._machines[instance.uuid].console()
