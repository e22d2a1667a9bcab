import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.support.config import cloudconf, files, gcfg
from moorage.support.config.sections import LoadBalancerClass
from moorage.support.errors import UserError

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def password(written):
    return cloudconf.parse(files.decode(f"[Global]\npassword{written}".encode(), "f")).global_.password


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("=a", "a"),
        (" \t= \t a b \t\n", "a b"),
        ("=", ""),
        ('=""', ""),
        ("=a#b", "a"),
        ("= a ; b", "a"),
        ("=;a", ""),
        ("=a=b[c]%(d)s${e}", "a=b[c]%(d)s${e}"),
        ("='a'", "'a'"),
        ('=" a;#b " # c', " a;#b "),
        ('=a"b c"d', "ab cd"),
        (r'="\\ \" \n \t"', '\\ " \n \t'),
        (r"=a\"b", 'a"b'),
        ("=a\\\n  b", "a  b"),
        ("=a\\\r\nb\r\n", "ab"),
        ("=a\u0085b\u2028c\x0c", "a\u0085b\u2028c\x0c"),
    ],
)
def test_values_read_as_gcfg_reads_them(written, value):
    assert password(written) == value


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("password=hunter2", 1, "before any section"),
        ('[Global]\n\npassword="hunter2\nregion="a"', 3, "not closed"),
        ("[Global]\npassword=hunter2\\x", 2, "backslash"),
        ('[Global]\npassword="hunter2\\x"', 2, "unknown escape"),
        ("[Global]\na=b\\\nc\nuser_name=hunter2", 4, "underscore"),
        ("[Global]\npassword: hunter2", 2, "YAML"),
        ("[Global]\npassword\u00a0= hunter2", 2, "invisible"),
        ("[Global]\npassword=a\n!hunter2", 3, "key = value"),
        ("[Global] password=hunter2", 1, "section header"),
        ('[LoadBalancerClass ""]', 1, "section header"),
        ("[Global]\npassword", 2, '"="'),
        ("[Global]\nuse-clouds=hunter2", 2, "true or false"),
        ("[LoadBalancer]\nmonitor-delay=5", 2, "unit"),
        ("[LoadBalancer]\nmax-shared-lb=two", 2, "whole number"),
        ("[LoadBalancer]\nmax-shared-lb=" + "9" * 5000, 2, "whole number"),
        ("[LoadBalancer]\nlb-version=v1", 2, "v2"),
        ("[Metadata]\nsearch-order=disk", 2, "configDrive"),
        ("[Moorage]\nmax-requests=0", 2, "above 0"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_gives_its_line_and_cause_and_never_the_text(text, line, cause):
    with pytest.raises(UserError, match=f"cloud.conf, line {line}: .*{cause}") as caught:
        cloudconf.parse(text)
    assert "hunter2" not in str(caught.value)


def test_sections_merge_and_keys_are_typed():
    config = cloudconf.parse(
        """; written by a tool
        [loadbalancer]
        Create-Monitor
        internal-lb = YES
        monitor-delay = 1m30.5s
        monitor-timeout = 0
        max-shared-lb = 9
        use-octavia = true
        [BlockStorage]
        bs-version = v3
        [ LoadBalancerClass "Front \\"A\\"" ] # named
        subnet-id = s
        [LoadBalancerClass "empty"]
        [LOADBALANCER]
        max-shared-lb = 0x10
        [Networking]
        public-network-name = dropped
        public-network-name
        public-network-name = a
        public-network-name = b
        """
    )
    balancer = config.load_balancer
    assert (balancer.create_monitor, balancer.internal_lb, balancer.max_shared_lb) == (True, True, 16)
    assert (balancer.monitor_delay, balancer.monitor_timeout, balancer.lb_provider) == (90.5, 0, "amphora")
    assert config.load_balancer_classes == {
        'Front "A"': LoadBalancerClass(subnet_id="s"),
        "empty": LoadBalancerClass(),
    }
    assert config.networking.public_network_name == ("a", "b")
    assert config.warnings == ()


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("[Metadata]\nrequest-timeout=5s", 5),
        ("[Metadata]\nrequest-timeout=0", 60),
        ("[Moorage]\nrequest-timeout=7s\n[Metadata]\nrequest-timeout=5s", 7),
    ],
)
def test_occms_request_timeout_counts_unless_ours_is_set(text, seconds):
    assert cloudconf.parse(text).moorage.request_timeout == seconds


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("[Global]\npassword=hunter2;more", "cut short"),
        ("[Global]\npassword=#hunter2", "cut short"),
        ("[Global]\npassword = #hunter2", "cut short"),
        ('[Global]\npassword=hunter2"a"b', "loses the double quotes"),
        ("[Global]\npassword=`hunter2`", "backticks"),
        ("[Global]\npassword=\u00a0hunter2", "invisible"),
        ("[Global]\npasword=hunter2", "did you mean password"),
        ("[Global]\nproject-id=hunter2", "did you mean tenant-id"),
        ("[Global]\nsubnet-id=a", "belongs in [LoadBalancer]"),
        ("[Global]\ntls-insecure=True", "none of true, false"),
        ("\n[LoadBalancers]", "did you mean [LoadBalancer]"),
        ('\n[LoadBalancer "a"]', "ignored"),
        ("[Moorage]\nhunter2=1", "unknown"),
    ],
)
def test_what_looks_cut_short_or_misspelt_gets_a_warning_without_the_secret(text, hint):
    [warning] = cloudconf.parse(text).warnings
    assert warning.startswith("cloud.conf, line 2: ") and hint in warning and "hunter2" not in warning


@seeded
@given(st.text(st.sampled_from(";#[]\\\"'= \t\n") | st.characters(codec="utf-8", exclude_characters="\r\0")))
def test_any_quoted_and_escaped_password_is_read_exactly(secret):
    escaped = secret.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    assert password(f' = "{escaped}" ; note') == secret


@seeded
@given(st.lists(st.sampled_from([*'[]"\\;#= \n_a', "[Global]\n", "password=", "\\\n"])).map("".join))
def test_any_text_parses_or_is_refused_and_alike_with_a_bom_and_crlf(text):
    def outcome(text):
        try:
            return gcfg.parse(files.decode("[Global]\n".join(text).encode(), "f"), "f")
        except UserError as error:
            return str(error)

    assert outcome(("", text)) == outcome(("\ufeff", text.replace("\n", "\r\n")))


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("[LoadBalancer]\ninternallb = true", "internal-lb"),
        ("[LoadBalancer]\ninternal", "internal-lb"),
        ("[Global]\ninternal-lb = true", "internal-lb"),
        ("[LB]\ninternal-lb = yes", "internal-lb"),
        ('[LoadBalancerClass "private"]\ninternal-lb = true', "internal-lb"),
        ("[LoadBalancer]\ndefault-tls-container = https://keys.test/1", "default-tls-container-ref"),
    ],
)
def test_a_protective_key_that_would_be_ignored_is_refused(text, meant):
    with pytest.raises(UserError, match=f"line 2: this looks like {meant}.*exposed"):
        cloudconf.parse(text)


@pytest.mark.parametrize(
    "text",
    [
        "[Global]\ninternal-lb = false",
        "[Global]\ninternal-lb = true\n[LoadBalancer]\ninternal-lb = true",
        '[Global]\ndefault-tls-container-ref = ""',
        "[Networking]\ninternal-network-name = private",
    ],
)
def test_an_ignored_key_that_exposes_nothing_is_let_through(text):
    assert cloudconf.parse(text).load_balancer.internal_lb is ("[LoadBalancer]" in text)
