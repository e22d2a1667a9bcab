"""kOps's settings of the API server and the kubelet, and its files, as arguments and files of ours."""

import base64
import re
from typing import Any

from moorage.frontends.cluster.kops.fields import Fields

# Fields whose flag is their name in another spelling.
_API_SERVER = """
    oidcIssuerURL oidcClientID oidcUsernameClaim oidcUsernamePrefix oidcGroupsClaim oidcGroupsPrefix oidcCAFile
    auditLogPath auditLogFormat auditPolicyFile auditWebhookConfigFile auditWebhookMode admissionControlConfigFile
    authenticationTokenWebhookConfigFile disableAdmissionPlugins tlsMinVersion tlsCipherSuites featureGates
    runtimeConfig maxRequestsInflight maxMutatingRequestsInflight requestTimeout eventTTL
""".split()  # noqa: SIM905
_API_SERVER_RENAMED = {
    "auditLogMaxAge": "audit-log-maxage",
    "auditLogMaxBackups": "audit-log-maxbackup",
    "auditLogMaxSize": "audit-log-maxsize",
    "authenticationConfigFile": "authentication-config",
    "enableProfiling": "profiling",
    "logLevel": "v",
}
_KUBELET = """
    maxPods podPidsLimit evictionHard evictionSoft evictionSoftGracePeriod kubeReserved systemReserved featureGates
    cpuManagerPolicy topologyManagerPolicy imageGCHighThresholdPercent imageGCLowThresholdPercent
    containerLogMaxSize containerLogMaxFiles serializeImagePulls allowedUnsafeSysctls tlsMinVersion tlsCipherSuites
""".split()  # noqa: SIM905
# What kubeadm does anyway.
_KUBELET_DEFAULTS = {
    "anonymousAuth": "false",
    "authenticationTokenWebhook": "true",
    "authorizationMode": "webhook",
}


def api_server_arguments(cluster: Fields) -> dict[str, str]:
    arguments = _arguments(
        cluster, "spec.kubeAPIServer", {name: _flag(name) for name in _API_SERVER} | _API_SERVER_RENAMED
    )
    plugins = [cluster.texts(f"spec.kubeAPIServer.{verb}AdmissionPlugins") for verb in ("enable", "append")]
    if any(plugins):  # the flag replaces kubeadm's, which has this one
        arguments["enable-admission-plugins"] = ",".join(
            dict.fromkeys(("NodeRestriction", *plugins[0], *plugins[1]))
        )
    # A second claim needs the flag a second time, so it is left, and refused as a guard.
    if len(claims := cluster.texts("spec.kubeAPIServer.oidcRequiredClaim")) == 1:
        arguments["oidc-required-claim"] = claims[0]
    elif claims:
        cluster.put_back("spec.kubeAPIServer.oidcRequiredClaim", claims)
    return arguments


def kubelet_arguments(holder: Fields, path: str) -> dict[str, str]:
    for name, default in _KUBELET_DEFAULTS.items():
        if (value := holder.text(f"{path}.{name}", default)).lower() != default:
            holder.put_back(f"{path}.{name}", value)
    return _arguments(holder, path, {name: _flag(name) for name in _KUBELET} | {"logLevel": "v"})


def files(holder: Fields) -> list[tuple[str, str, set[str]]]:
    """Returns the path, the text and the roles of each file. With no roles, it is for every Node."""
    found = []
    for asset in holder.items("spec.fileAssets"):
        name, content = asset.text("name"), asset.text("content")
        if asset.switch("isBase64"):
            try:
                content = base64.b64decode(content).decode()
            except ValueError:
                raise asset.error("content", "must be text in base64") from None
        roles = {role(each) for each in asset.texts("roles")}
        found.append((asset.text("path", f"/srv/kubernetes/assets/{name}"), content, roles))
    return found


def role(text: str) -> str:
    """Returns a role in one spelling: master, node or bastion, if it is one of those."""
    word = text.lower().replace("-", "")
    return "master" if word == "controlplane" else word


def _arguments(holder: Fields, path: str, flags: dict[str, str]) -> dict[str, str]:
    given = {flag: holder.value(f"{path}.{name}") for name, flag in flags.items()}
    return {flag: _joined(value) for flag, value in given.items() if value}


def _joined(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={inner}" for key, inner in value.items())
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _flag(name: str) -> str:
    flag = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", name).lower()
    return (
        flag.removesuffix("-percent")
        if name.startswith("imageGC")
        else flag.replace("pids-limit", "max-pids")
    )
