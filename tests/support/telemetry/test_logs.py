import io
import json
import logging

import pytest

from moorage.support.telemetry import logs
from moorage.support.telemetry.text import printable, shortened

log = logging.getLogger("moorage.example")


@pytest.fixture
def output():
    root, ours = logging.getLogger(), logging.getLogger("moorage")
    before = root.handlers[:], root.level, ours.level
    yield io.StringIO()
    root.handlers[:] = before[0]
    root.setLevel(before[1])
    ours.setLevel(before[2])
    logging.captureWarnings(False)


def test_a_name_cannot_forge_a_line_or_a_field(output):
    logs.configure("text", stream=output)
    log.info("saw %s", "a\nERROR b", extra={"owner": 'x" reason="\x1b[2J', "id": 7, "absent": None})
    assert output.getvalue().endswith(r'INFO    saw a\nERROR b owner="x\" reason=\"\x1b[2J" id=7' + "\n")


def test_a_json_record_is_one_line_with_its_fields_and_traceback(output):
    logs.configure("json", stream=output)
    try:
        raise ValueError("no\u2028good")
    except ValueError:
        log.exception("failed", extra={"owner": "default/web", "level": "forged"})
    (line,) = output.getvalue().splitlines()
    entry = json.loads(line)
    assert (entry["level"], entry["message"], entry["owner"]) == ("error", "failed", "default/web")
    assert entry["traceback"].endswith("ValueError: no\u2028good")


def test_verbosity_never_turns_on_the_debug_output_of_libraries(output):
    logs.configure("text", 9, output)
    logging.getLogger("keystoneauth.session").debug("token")
    log.debug("ours")
    assert [line.split()[-1] for line in output.getvalue().splitlines()] == ["ours"]


def test_printable_keeps_letters_and_escapes_controls():
    assert printable("Zürich 東京") == "Zürich 東京"
    assert printable("a\r\x1b\x85\u202eb") == r"a\r\x1b\x85\u202eb"


def test_text_is_cut_between_characters():
    assert shortened("é" * 5, 10) == "é" * 5
    assert shortened("é" * 6, 10) == "ééé..."
