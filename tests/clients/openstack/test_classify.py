import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.clients.openstack.classify import classify
from moorage.model.apis import BARBICAN, CINDER, DESIGNATE, GLANCE, KEYSTONE, NEUTRON, NOVA, OCTAVIA, SWIFT
from moorage.model.refusal import Meaning
from moorage.support.http import Response
from tests.harness.openstack.scripted import keystone, neutron, octavia, reply

M = Meaning


def gateway(status, text):
    return reply(status, {"error_code": "APIGW.0101", "error_msg": text, "request_id": "1"})


def nova(status, name, text):
    return reply(status, {name: {"code": status, "message": text}})


def titled(status, text):
    return reply(status, {"code": status, "title": "Not Found", "description": text})


APIS = (KEYSTONE, NEUTRON, OCTAVIA, BARBICAN, NOVA, GLANCE, CINDER, DESIGNATE, SWIFT)
CASES = {
    OCTAVIA: [
        ("PUT", octavia(409, "Load Balancer 1 is immutable and cannot be updated."), M.BUSY),
        ("DELETE", octavia(409, "Invalid state PENDING_DELETE of loadbalancer resource 1"), M.BUSY),
        ("POST", neutron(409, "StateInvalid", "Invalid state PENDING_UPDATE of loadbalancer"), M.BUSY),
        ("POST", octavia(500, "Invalid state PENDING_UPDATE of loadbalancer resource 1"), M.BUSY),
        ("PUT", octavia(409, "Invalid state ERROR of loadbalancer resource 1"), M.BROKEN),
        ("POST", octavia(409, "Another member on this pool is already using ip 127.0.0.1"), M.DUPLICATE),
        ("POST", octavia(409, "This pool already has a health monitor"), M.DUPLICATE),
        ("POST", octavia(409, "The VIP IP address is already in use: 127.0.0.1"), M.DUPLICATE),
        ("POST", octavia(409, "The VIP IP address is already in use: Quota exceeded for resources"), M.QUOTA),
        ("POST", octavia(403, "Quota has been met for resources: Member"), M.QUOTA),
        ("GET", octavia(403, "Policy does not allow this request to be performed."), M.FORBIDDEN),
        ("DELETE", octavia(409, "Pool 1 is in use by L7 policy 2"), M.IN_USE),
        ("DELETE", octavia(400, "Cannot delete Load Balancer 1 - it has children"), M.IN_USE),
        ("DELETE", gateway(409, "a pool refers to the listener"), M.IN_USE),
        ("POST", octavia(400, "Subnet 1 not found."), M.INVALID),
        (
            "POST",
            octavia(400, "use of vip_port_id is disallowed by this deployment's configuration."),
            M.UNSUPPORTED,
        ),
        ("GET", octavia(404, "Load Balancer 1 not found."), M.GONE),
        ("GET", titled(404, "Pool 1 not found."), M.GONE),
        ("GET", octavia(404, "Not Found"), M.UNAVAILABLE),
        ("GET", titled(404, "The resource could not be found."), M.UNAVAILABLE),
        ("POST", octavia(501, "Provider 'ovn' does not support a requested option"), M.UNSUPPORTED),
        ("POST", octavia(503, "The project is busy. Unable to lock the project."), M.UNAVAILABLE),
        ("DELETE", octavia(500, "Load Balancer 1 not found."), M.UNKNOWN_RESULT),
        ("POST", octavia(500, "Quota exceeded"), M.UNKNOWN_RESULT),
    ],
    NEUTRON: [
        ("GET", neutron(404, "PortNotFound"), M.GONE),
        ("PUT", neutron(404, "RouterInterfaceNotFoundForSubnet"), M.GONE),
        ("PUT", neutron(404, "HTTPNotFound", "The resource could not be found."), M.HIDDEN),
        ("GET", reply(404, {"type": "HTTPNotFound", "message": "", "detail": ""}), M.HIDDEN),
        ("PUT", neutron(404, "ExternalGatewayForFloatingIPNotFound"), M.NO_ROUTE),
        ("POST", neutron(409, "OverQuota"), M.QUOTA),
        ("POST", neutron(409, "IpAddressGenerationFailure"), M.QUOTA),
        ("POST", neutron(400, "ExternalIpAddressExhausted"), M.QUOTA),
        ("POST", neutron(409, "IpAddressInUse"), M.DUPLICATE),
        ("POST", neutron(409, "SecurityGroupRuleExists"), M.DUPLICATE),
        ("POST", neutron(409, "FloatingIPPortAlreadyAssociated"), M.DUPLICATE),
        ("PUT", neutron(400, "BadRequest", "Router already has a port on subnet 1"), M.DUPLICATE),
        ("PUT", neutron(400, "BadRequest", "of subnet 1 overlaps with cidr ::/0 of subnet 1."), M.DUPLICATE),
        ("PUT", neutron(400, "BadRequest", "of subnet 1 overlaps with cidr ::/0 of subnet 12."), M.INVALID),
        ("PUT", neutron(400, "DuplicateAddressPairInRequest", "duplicate address pair"), M.INVALID),
        ("PUT", neutron(409, "RouterInterfaceInUseByFloatingIP"), M.IN_USE),
        ("DELETE", neutron(400, "BadRequest", "One or more ports have an IP allocation"), M.IN_USE),
        ("PUT", neutron(412, "RevisionNumberConstraintFailed"), M.STALE),
        ("POST", neutron(403, "PolicyNotAuthorized", "(rule:create_floatingip) is disallowed"), M.FORBIDDEN),
        ("GET", neutron(403, "PolicyNotAuthorized", "rule:get_quota is disallowed"), M.FORBIDDEN),
        ("POST", neutron(400, "InvalidIpForSubnet"), M.INVALID),
        ("POST", keystone(503, "The Keystone service is temporarily unavailable."), M.UNAVAILABLE),
    ],
    NOVA: [
        ("GET", nova(404, "itemNotFound", "Instance 1 could not be found."), M.GONE),
        ("GET", nova(404, "itemNotFound", "The resource could not be found."), M.UNAVAILABLE),
        ("POST", nova(403, "forbidden", "Quota exceeded for cores: Requested 4"), M.QUOTA),
        ("POST", nova(409, "conflictingRequest", "Port 1 is still in use."), M.IN_USE),
        ("DELETE", nova(409, "conflictingRequest", "Cannot detach while it is in vm_state error"), M.BROKEN),
        ("DELETE", nova(409, "conflictingRequest", "Cannot detach while it is in vm_state building"), M.BUSY),
    ],
    CINDER: [
        ("POST", nova(413, "overLimit", "VolumeLimitExceeded: Maximum number of volumes allowed"), M.QUOTA),
        ("DELETE", nova(400, "badRequest", "Invalid volume: Volume status must be available"), M.IN_USE),
    ],
    DESIGNATE: [
        (
            "GET",
            reply(404, {"code": 404, "type": "zone_not_found", "message": "Could not find Zone"}),
            M.GONE,
        ),
        (
            "POST",
            reply(409, {"code": 409, "type": "duplicate_zone", "message": "Duplicate Zone"}),
            M.DUPLICATE,
        ),
        ("POST", reply(413, {"code": 413, "type": "over_quota", "message": "Quota exceeded"}), M.QUOTA),
    ],
    SWIFT: [
        ("HEAD", Response(404, {"x-trans-id": "tx1"}, b""), M.GONE),
        ("HEAD", Response(404, {}, b""), M.UNAVAILABLE),
    ],
    BARBICAN: [
        ("GET", titled(404, "Secret not found."), M.GONE),
        ("GET", titled(404, "Not Found. Sorry but your secret is in another castle."), M.GONE),
        ("POST", titled(403, "Quota reached for project 1. Only 5 secrets are allowed."), M.QUOTA),
        ("DELETE", titled(400, "Secret cannot be deleted as it has consumers."), M.IN_USE),
    ],
}


@pytest.mark.parametrize(
    ("service", "method", "response", "meaning"),
    [(service, *case) for service in CASES for case in CASES[service]],
)
def test_a_reply_has_its_meaning(service, method, response, meaning):
    assert classify(service, method, response)[0] is meaning


@pytest.mark.parametrize("service", APIS)
def test_a_gateways_404_never_means_gone(service):
    for response in [
        gateway(404, "The API does not exist or has not been published in the environment"),
        reply(404, b"<html><title>404 Not Found</title>Port 1 could not be found</html>"),
        reply(404, b"404 page not found"),
        reply(404, {"message": "Route not found"}),
        reply(404, {"error": {"code": 404, "message": "Route not found"}}),
        reply(404),
    ]:
        assert classify(service, "DELETE", response)[0] is M.UNAVAILABLE


KEYS = st.sampled_from(["NeutronError", "type", "message", "faultstring", "error", "code", "title"])
BODIES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5), lambda inner: st.dictionaries(KEYS, inner)
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.sampled_from(APIS), st.sampled_from([500, 502, 503, 504]), BODIES | st.binary())
def test_a_server_error_with_any_body_leaves_a_write_unknown(service, status, body):
    assert classify(service, "POST", reply(status, body))[0] is M.UNKNOWN_RESULT
