"""Logging in, and secrets."""

from tests.harness.contract import Api, login_body, refused
from tests.harness.samples import NOWHERE, binary


def login(world, body):
    return world.send("keystone", "POST", "/v3/auth/tokens", body)


def test_a_wrong_password_or_token_gets_keystones_401(world):
    answers = [login(world, login_body({**world.auth(world.project), "password": "wrong"}))]
    answers += [world.send("neutron", "GET", "/v2.0/networks", None, {"X-Auth-Token": "wrong"})]
    answers += [world.send("octavia", "GET", "/v2/lbaas/pools")]
    error = {
        "code": 401,
        "title": "Unauthorized",
        "message": "The request you have made requires authentication.",
    }
    assert [(answer.status, answer.body) for answer in answers] == [(401, {"error": error})] * 3


def test_an_application_credential_gains_implied_roles_takes_no_scope_and_makes_no_other(world, api):
    path = f"/users/{world.project.user_id}/application_credentials"
    body = {
        "application_credential": {
            "name": "one",
            "roles": [{"name": "member"}, {"name": "load-balancer_member"}],
        }
    }
    made = api.keystone(f"POST {path}", body).body["application_credential"]
    refused(api.keystone(f"POST {path}", body), 409, "Duplicate entry")
    auth = {f"application_credential_{key}": made[key] for key in ("id", "secret")}
    delegate = Api(world, auth)
    assert {role["name"] for role in delegate.login.body["token"]["roles"]} == {
        "member",
        "reader",
        "load-balancer_member",
    }
    scoped = {"auth": {**login_body(auth)["auth"], "scope": {"project": {"id": world.project.id}}}}
    refused(login(world, scoped), 401, "cannot request a scope")
    refused(login(world, login_body({**auth, "application_credential_secret": "wrong"})), 401)
    refused(
        delegate.keystone(f"POST {path}", {"application_credential": {"name": "two"}}), 403, "is not allowed"
    )
    assert [row["id"] for row in api.keystone(f"GET {path}?name=one").body["application_credentials"]] == [
        made["id"]
    ]
    assert api.keystone(f"DELETE {path}/{made['id']}").status == 204
    refused(login(world, login_body(auth)), 404, "Could not find Application Credential")


def test_a_token_can_be_exchanged_and_a_trust_gives_another_user_the_project(world, api):
    def exchange(token, scope):
        answer = login(
            world, {"auth": {"identity": {"methods": ["token"], "token": {"id": token}}, "scope": scope}}
        )
        return answer.body["token"]["project"]["id"]

    assert exchange(api.token, {"project": {"id": world.project.id}}) == world.project.id
    trust = {
        "trustor_user_id": world.project.user_id,
        "trustee_user_id": world.other.login.body["token"]["user"]["id"],
    }
    trust |= {"project_id": world.project.id, "impersonation": True, "roles": [{"name": "member"}]}
    id = api.keystone("POST /OS-TRUST/trusts", {"trust": trust}).body["trust"]["id"]
    assert exchange(world.other.token, {"OS-TRUST:trust": {"id": id}}) == world.project.id
    refused(api.keystone("GET /roles"), 403, "identity:list_roles")


def test_a_secret_gives_its_payload_to_its_project_alone_until_it_is_deleted(world, api):
    ref = api.barbican("POST /secrets", {"name": "one", **binary(b"\x00\xff")}).body["secret_ref"]
    path = f"/secrets/{ref.rpartition('/')[2]}"
    assert (
        api.barbican(f"GET {path}/payload", None, {"Accept": "application/octet-stream"}).body == b"\x00\xff"
    )
    assert world.other.barbican(f"GET {path}").status == 403
    assert api.barbican(f"DELETE {path}").status == 204
    refused(api.barbican(f"DELETE {path}"), 404, "Secret not found.")
    assert api.barbican(f"GET /containers/{NOWHERE}").status == 404
    assert api.barbican("POST /secrets", binary(bytes(16_000))).status == 413


def test_secret_names_repeat_and_match_as_sql_patterns_in_pages_by_offset(api):
    for name in ("tls_a", "tls_a", "tls-a"):
        api.barbican("POST /secrets", {"name": name, **binary(b"x")})
    page = api.barbican("GET /secrets?name=tls_a&limit=2").body
    assert (len(page["secrets"]), page["total"], page["next"].rpartition("?")[2]) == (
        2,
        3,
        "limit=2&offset=2&name=tls_a",
    )
    last = api.barbican("GET /secrets?name=tls%25&limit=2&offset=2").body
    assert (len(last["secrets"]), "next" in last) == (1, False)
    assert api.barbican("GET /secrets?name=tls").body == {"secrets": [], "total": 0}
