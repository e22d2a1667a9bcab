"""Which changes of Kubernetes' version its rules of skew allow."""

from collections.abc import Iterable

from moorage.frontends.cluster.settings.spec import SettingError
from moorage.frontends.cluster.settings.values import minor, release

_KUBELET_LAG = 3  # minor versions


def check(wanted: str, reached: str, control_planes: Iterable[str], workers: Iterable[str]) -> None:
    """Refuses the `wanted` version for a cluster that has `reached` one, and has servers of these."""
    if release(wanted) < release(reached):
        raise _refusal(
            f"is {wanted}, but the cluster runs {reached}, and Kubernetes cannot be downgraded. "
            "To go back, restore a backup from before the upgrade"
        )
    oldest = min(map(minor, (reached, *control_planes)))
    if minor(wanted) > oldest + 1:
        raise _refusal(
            f"is {wanted}, but a control plane runs 1.{oldest}, and no minor version can be skipped. "
            f"Upgrade to 1.{oldest + 1}, and finish that with `rolling-update` first"
        )
    oldest = min(map(minor, (wanted, *workers)))
    if minor(wanted) > oldest + _KUBELET_LAG:
        raise _refusal(
            f"is {wanted}, but a worker runs 1.{oldest}, and a kubelet can lag only {_KUBELET_LAG} minor "
            "versions. Replace the workers with `rolling-update` first"
        )


def _refusal(problem: str) -> SettingError:
    return SettingError(("kubernetesVersion",), problem)
