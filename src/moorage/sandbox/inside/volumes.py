# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Cinder's volume driver in a sandbox. Its volumes hold no data."""

from typing import Any

from cinder.volume import driver


class VolumeDriver(driver.VolumeDriver):
    def _succeed(self, *arguments: Any, **options: Any) -> None:
        pass

    check_for_setup_error = create_volume = delete_volume = extend_volume = _succeed
    create_snapshot = delete_snapshot = create_volume_from_snapshot = create_cloned_volume = _succeed
    create_export = ensure_export = remove_export = terminate_connection = _succeed

    def clone_image(self, *arguments: Any) -> tuple[None, bool]:
        """Says that the image has been copied, or Cinder would download it and run qemu-img."""
        return None, True

    def retype(self, *arguments: Any) -> bool:
        return True

    def initialize_connection(self, volume: Any, connector: Any, **options: Any) -> dict[str, Any]:
        return {"driver_volume_type": "fake", "data": {"volume_id": volume.id}}

    def get_volume_stats(self, refresh: bool = False) -> dict[str, Any]:
        return {
            "volume_backend_name": "sandbox",
            "vendor_name": "Moorage",
            "driver_version": "1",
            "storage_protocol": "none",
            "total_capacity_gb": "infinite",
            "free_capacity_gb": "infinite",
            "reserved_percentage": 0,
            "multiattach": True,
        }
