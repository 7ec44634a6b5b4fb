"""`check` run on the web chat."""

import sys
from pathlib import Path

CHAT = (sys.executable, str(Path(__file__).with_name("web_chat.py")))
LOG_IN = '--before=POST /login {"password": "pw1"}'


def check(cli, bugs, scenarios, *options):
    return cli("check", "--json", "--scenario", scenarios, *options, "--", *CHAT, *bugs.split())


def found(ran):
    assert ran.code in (0, 1), ran.err
    return {(each["fault"], each["rule"]) for each in ran.records("finding")}
