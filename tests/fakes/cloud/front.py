"""What stands before the services: their URLs, the token check, and the vendor's gateway."""

import re
from urllib.parse import unquote

from moorage.support.http import Response
from tests.fakes.cloud.calls import Call, Refusal, parse_body, parse_query, respond

INTERFACES = ("public", "internal", "admin")
# type: (name, versions in its paths, end of its catalog URL, prefix and end of its URL at the gateway)
SERVICES = {
    "identity": ("keystone", "v3", "/v3", "/iam", "/v3"),
    "network": ("neutron", r"v2\.0", "", "/vpc", "/v2.0"),
    "load-balancer": ("octavia", r"v2\.0|v2", "", "/elb", "/v2.0"),
    "key-manager": ("barbican", "v1", "", "/kms", "/v1"),
    "compute": ("nova", r"v2\.1", "/v2.1", "/ecs", "/v2.1/{project}"),
    "image": ("glance", "v2", "", "/ims", ""),
    "block-storage": ("cinder", "v3", "/v3/{project}", "/evs", "/v3/{project}"),
}
VERSION = {
    service: re.compile(f"/(?:{spec[1]})(?:/[0-9a-f]{{32}})?(?=/|$)") for service, spec in SERVICES.items()
}
UNAUTHORIZED = {
    "error": {
        "code": 401,
        "title": "Unauthorized",
        "message": "The request you have made requires authentication.",
    }
}


class Front:
    def __init__(self, cloud, origins):
        self.cloud = cloud
        self.bases = {}  # (service, interface): URL without version
        self.hosts = {}  # origin: [(prefix, service, interface)]
        gateway = cloud.profile.gateway
        for service, (name, _, _, prefix, _) in SERVICES.items():
            for interface in INTERFACES:
                host = f"{'api' if gateway else name}.{interface}.cloud.invalid"
                origin = origins[service] if origins else f"https://{host}"
                self.bases[service, interface] = origin + (prefix if gateway else "")
                self.hosts.setdefault(origin, []).append((prefix if gateway else "", service, interface))

    def base(self, call):
        """Where a service believes itself to be. Behind the gateway, that is a host that nobody can reach."""
        if self.cloud.profile.gateway:
            return f"http://{SERVICES[call.service][0]}.backend.invalid"
        return self.bases[call.service, call.interface]

    def endpoint(self, service, interface, project_id):
        ending = SERVICES[service][4 if self.cloud.profile.gateway else 2]
        return self.bases[service, interface] + ending.format(project=project_id)

    def receive(self, request, client):
        """The call that `request` makes, or None if its host is not ours."""
        cloud = self.cloud
        url, _, query = request.url.partition("?")
        cut = url.find("/", 8)
        origin, path = (url, "") if cut < 0 else (url[:cut], url[cut:])
        if origin not in self.hosts:
            return None
        service, interface, version = "gateway", "public", None
        for prefix, name, through in self.hosts[origin]:
            if path == prefix or path.startswith(prefix + "/"):
                service, interface, path = name, through, path[len(prefix) :]
                version = VERSION[service].match(path)
                break
        cloud.store.catch_up()
        call = Call(
            client=client,
            method=request.method,
            service=service,
            path=unquote(path[version.end() :] if version else path) or "/",
            query=parse_query(query),
            body=parse_body(request.body),
            headers={name.lower(): value for name, value in request.headers.items()},
            url=request.url,
            interface=interface,
            versioned=version is not None,
            sent=cloud.elapsed,
        )
        cloud.counts[call.method, service] += 1
        if cloud.keep_log:
            cloud.log.append(call)
        return call

    def answer(self, call, fault):
        cloud = self.cloud
        cloud.store.catch_up()
        call.time = cloud.elapsed
        response = None
        if fault.effect:
            for hook in cloud.before:
                hook(call)
            response = self.serve(call)
            for hook in cloud.after:
                hook(call)
        if fault.reply is not None:
            response = fault.reply if isinstance(fault.reply, Response) else self._refuse(call, fault.reply)
            call.status = call.status or response.status
        return response

    def serve(self, call):
        try:
            response = respond(*self._route(call))
        except Refusal as refusal:
            response = self._refuse(call, refusal)
        call.status = response.status
        if not call.outside:
            self.cloud.statuses[response.status] += 1
        header = "x-compute-request-id" if call.service == "compute" else "x-openstack-request-id"
        request_id = f"req-{self.cloud.store.new_id()}"
        response.headers.update({header: request_id, "x-openstack-request-id": request_id})
        return response

    def _route(self, call):
        cloud = self.cloud
        service = cloud.services.get(call.service)
        slash = cloud.profile.gateway and call.path != "/" and call.path.endswith("/") and not call.outside
        if service is None or slash:
            message = "The API does not exist or has not been published in the environment"
            return 404, self._gateway_error("APIGW.0101", message)
        if call.service == "identity":
            return service.handle(call)
        if call.path == "/" and not call.versioned:
            return service.versions(call)
        if call.who is None:
            call.who = cloud.keystone.bearer(call.headers.get("x-auth-token"))
        if call.who is None:
            return 401, UNAUTHORIZED, {"www-authenticate": f'Keystone uri="{cloud.auth_url}"'}
        if not call.versioned:
            raise Refusal(404, "The resource could not be found.", "HTTPNotFound")
        return service.handle(call)

    def _refuse(self, call, refusal):
        if refusal.status == 401 and call.service != "identity":
            return respond(401, UNAUTHORIZED)
        if (
            self.cloud.profile.gateway
            and call.service in ("load-balancer", "gateway")
            and refusal.status != 404
        ):
            return respond(refusal.status, self._gateway_error(f"ELB.8{refusal.status}", refusal.message))
        return respond(refusal.status, *self.cloud.services[call.service].error(refusal))

    def _gateway_error(self, code, message):
        return {"error_code": code, "error_msg": message, "request_id": self.cloud.store.new_hex()}
