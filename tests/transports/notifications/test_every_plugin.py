"""Recipients, for every Apprise plugin that takes several targets. No socket is opened.

Each gets URLs made from its own templates. What Apprise sends for a whole URL says which targets
can fail alone, and the recipients must divide them in the same way.
"""

import json
import random
import re
import socket
from urllib.parse import quote

import apprise
import pytest
import requests
from apprise.manager_plugins import NotificationManager
from apprise.plugins import details

from watcher.transports.notifications import Message, recipients, send
from watcher.transports.notifications.addresses import service_for

BODY = "thewholemessage"
MARKS = ("73109461", "74208352", "75306243")
TARGETS = (
    *("+155{}", "user{}@example.com", "name{}", "%23name{}", "%40name{}", "{}", "%2Bname{}"),
    *("{}-0000-4000-8000-000000000000", "{}" + "a" * 24, "{}" + "a" * 56, "AB{}CD"),
)
TOKENS = (
    *("abcdef0123456789" * 2, "15559990000", "from@example.com", "example.com", "us-east-1", "99"),
    *("abcdef01-0000-4000-8000-000000000000", "123456789:abcdefg_hijklmnop", "AC" + "a" * 32),
    *("a" * length for length in (8, 12, 20, 24, 25, 30, 36, 40, 64)),
)
REPLY = dict.fromkeys(("access_token", "token", "id", "room_id", "user_id"), "x")
REPLY |= {"ok": True, "success": True, "expires_in": 3600, "status": 0, "item": [{"id": "x"}]}
REPLY |= {"data": {"authToken": "x", "userId": "x", "token": "x"}}
BY_HAND = {
    "CUPS": "cups://example.com/printer{}/printer{}/printer{}",
    "HomeAssistant": "hassio://example.com/a.b.c/notify.phone{}/notify.phone{}/notify.phone{}",
    "Opush": f"opush://{{}}{'a' * 14}/{{}}{'a' * 14}/%23{{}}{'a' * 14}",
    "MobileMessage": "mobilemessage://user:password@Sender/614{}/614{}/614{}",
    "Teltonika": "teltonika://user:password@example.com/+155{}/+155{}/+155{}?modem=1-1",
    "WeChat": "wechat://corp:secret@1000002/name{}/name{}/name{}",
}
"""Where the templates do not lead to a URL that works."""
COUNTED = {
    "AWSWhatsApp": {"awswhatsapp://a/b/us-east-1/phone-number-id-a/+15550000001/+15550000002": 2},
    "Aprs": {"aprs://DF1ABC:12345@DF1DEF/DF1GHI": 2},
    "Dapnet": {"dapnet://a:b@DF1ABC/DF1DEF": 2, "dapnet://a:b@DF1ABC/DF1DEF?batch=yes": 1},
    "DeltaChat": {"deltachat://me:b@example.com/a@example.com/b@example.com": 2},
    "Email": {"mailto://example.com?from=me@example.com&to=a@example.com,b@example.com": 2},
    "IRC": {"irc://me@example.com/%23a/%23b/@c": 3},
    "Jira": {"jira://key/%23team/@user": 1},
    "Matrix": {"matrix://a:b@example.com/%23c/@d": 2, "matrix://a:b@x/%23c/%23d?mode=slack": 1},
    "Nostr": {f"nostr://{'1' * 64}/a@example.com/b@example.com?relay=relay.example.com": 2},
    "Opsgenie": {"opsgenie://key/%23team/@user": 1},
    "SES": {"ses://me@example.com/key/secret/us-east-1/a@example.com/b@example.com": 2},
    "SessionOGS": {f"sessions://{'a' * 64}:{'b' * 64}@example.com/one/two": 2},
    "Twitter": {"x://a/b/c/d/@e/@f?mode=dm": 2, "x://a/b/c/d/@e/@f?mode=tweet": 1},
    "Vapid": {"vapid://me@example.com/a/b": 2},
    "Voipms": {"voipms://password:me@example.com/15559990000/15550000001/15550000002": 2},
}
"""URLs and their numbers of recipients, where no plain HTTP request shows targets and text."""
SENT_SINGLY = {"Plivo", "Pushplus"}
"""They can name several targets in one request. One for each also reaches each once."""
PLUGINS = {
    plugin.__name__.removeprefix("Notify"): plugin
    for plugin in NotificationManager().plugins(include_disabled=False)
    if re.search("{targets}|{events}", "".join(plugin.templates))
}
del PLUGINS["AMQP"]  # it needs a package that is not installed


def _urls(plugin):
    """For each way to write a target, a URL with three; then the same with other tokens."""
    described, chance = details(plugin), random.Random(0)
    tokens = described["tokens"]

    def value(name, attempt):
        token = tokens[name]
        if usual := token.get("values") or {"host": ["example.com"], "port": ["81"]}.get(name):
            return str(sorted(usual)[0])
        if re.search("email|addr|subscriber|login", name):
            return "from@example.com"
        pattern = token.get("regex", [""])[0]
        fitting = [each for each in TOKENS if re.match(pattern, each, re.IGNORECASE)]
        fitting = fitting or [_spelled(pattern)]
        return quote(chance.choice(fitting[: 3 + attempt]), safe=":")

    templates = [t for t in described["templates"] if re.search("{targets}|{events}", t)]
    for attempt in range(60):
        shape = re.sub("{targets}|{events}", "\0", templates[attempt % len(templates)])
        shape = shape.format_map({n: value(n, attempt) for n in re.findall(r"{(\w+)}", shape)})
        yield [shape.replace("\0", "/".join(map(t.format, MARKS))) for t in TARGETS]


def _spelled(pattern):
    """A short text that matches a pattern of literals, classes, groups and repeats."""

    def spell(parsed):
        for kind, inner in parsed:
            match kind.name:
                case "LITERAL":
                    yield chr(inner)
                case "RANGE":
                    yield chr(inner[0])
                case "IN":
                    yield "a" if inner[0][0].name == "NEGATE" else "".join(spell(inner[:1]))
                case "ANY" | "CATEGORY":
                    yield "1"
                case "MAX_REPEAT" | "MIN_REPEAT":
                    yield "".join(spell(inner[2])) * inner[0]
                case "SUBPATTERN":
                    yield from spell(inner[3])
                case "BRANCH":
                    yield from spell(inner[1][0])

    return "".join(spell(re._parser.parse(pattern)))


@pytest.fixture
def named(monkeypatch):
    """For each request so far that held the message, the marks of the targets that it names."""
    seen = []

    def answer(_, request, **__):
        text = f"{request.url} {request.headers} {request.body}"
        if BODY in text:
            seen.append(frozenset(mark for mark in MARKS if mark in text))
        reply = requests.Response()
        reply.status_code, reply._content, reply.request = 200, json.dumps(REPLY).encode(), request
        return reply

    def refuse(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(requests.Session, "send", answer)
    monkeypatch.setattr(requests.sessions, "get_environ_proxies", lambda *_, **__: {})
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr("apprise.URLBase.throttle", lambda *_, **__: None)
    return seen


def _sent(named, url):
    named.clear()
    apprise.Apprise(url).notify(BODY, "title", "failure")
    return list(named)


def _working(name, named):
    """A URL for each sort of target that the plugin keeps apart, with which all three are sent."""
    for urls in [[BY_HAND[name].format(*MARKS)]] if name in BY_HAND else _urls(PLUGINS[name]):
        sorts = {}
        for url in urls:
            if (service := apprise.Apprise.instantiate(url)) is not None:
                sort = tuple(key for key, held in vars(service).items() if MARKS[-1] in repr(held))
                if sort not in sorts and set().union(*_sent(named, url)) == set(MARKS):
                    sorts[sort] = url
        if sorts:
            return list(sorts.values())
    pytest.fail("no URL was found; add one to BY_HAND")


def _modes(plugin):
    for key, option in details(plugin)["args"].items():
        if key == "batch":
            yield from ("batch=yes", "batch=no")
        elif re.search("mode|method", key):
            yield from (f"{key}={value}" for value in option.get("values", ()))


@pytest.mark.parametrize("name", sorted(PLUGINS.keys() - COUNTED.keys()))
def test_each_request_of_a_url_is_one_recipient(name, named):
    urls = _working(name, named)
    urls += [f"{urls[0]}{'&' if '?' in urls[0] else '?'}{mode}" for mode in _modes(PLUGINS[name])]
    for url in urls:
        if whole := _sent(named, url):
            apart = []
            for recipient in recipients(url):
                named.clear()
                send(recipient, Message("title", BODY, good_news=False))
                apart.append(list(named))
            if name in SENT_SINGLY:
                whole = [{mark} for marks in whole for mark in marks]
            assert sorted([sorted(marks) for marks in each] for each in apart) == sorted(
                [sorted(marks)] for marks in whole
            ), url


@pytest.mark.parametrize("name", COUNTED)
def test_the_other_plugins_have_as_many_recipients_as_requests(name):
    assert {url: len(recipients(url)) for url in COUNTED[name]} == COUNTED[name]


@pytest.mark.parametrize("name", [n for n, p in PLUGINS.items() if "bcc" in p.template_args])
def test_a_copy_of_a_mail_to_several_goes_once_to_its_own_recipient(name, named):
    url = next(iter(COUNTED[name])) if name in COUNTED else _working(name, named)[0]
    copied = f"{url}{'&' if '?' in url else '?'}cc=cc@example.com&bcc=bcc@example.com"
    plugins = [service_for(each)[0] for each in recipients(copied)]
    assert len(plugins) == len(recipients(url)) + 2
    assert {(len(each.targets), len(each.cc), len(each.bcc)) for each in plugins} == {(1, 0, 0)}
    assert len({type(each.targets[0]) for each in plugins}) == 1
