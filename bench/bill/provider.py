"""A provider's till: a cache of prefixes with lifetimes on a simulated clock, and a price step."""

import hashlib
import json
import math
from collections import Counter
from dataclasses import dataclass, replace

CHARACTERS_PER_TOKEN = 4
STEP_SECONDS = 15
LOOK_BACK = 20
"""How many blocks before a breakpoint Anthropic looks for a cached prefix."""


@dataclass(frozen=True)
class Tariff:
    """Prices are US dollars for a million tokens, as litellm lists them."""

    model: str
    api: str
    path: str
    input: float
    output: float
    read: float
    writes: dict
    """By lifetime in seconds. The first is the default."""
    step: float = math.inf
    """Above this many input tokens, input costs double, and output half as much again."""


ANTHROPIC = Tariff("anthropic/claude-sonnet-5-5", "auto", "", 2, 10, 0.1, {300: 2.5, 3600: 4})
OPENAI = Tariff("openai/gpt-6.2-sol", "responses", "/v1", 2, 10, 0.1, {1800: 2.5}, 272_000)


@dataclass(frozen=True)
class Prefix:
    key: bytes
    tokens: float
    lifetime: int | None
    """Set where the request has a breakpoint."""


def prefixes_of(request, tariff):
    """Tools come first, then the system prompt, then the history."""
    body, usual = request.body, next(iter(tariff.writes))
    blocks = [*body.get("tools", ())]
    if request.format == "messages":
        blocks += [*body.get("system", ()), *(b for m in body["messages"] for b in m["content"])]
    else:  # OpenAI caches each request unasked
        *earlier, last = body["input"]
        blocks += [{"text": body.get("instructions")}, *earlier, last | {"cache_control": {}}]
    running, tokens, prefixes = hashlib.sha256(), 0, []
    for block in map(dict, blocks):
        marker = block.pop("cache_control", None)
        block.pop("signature", None)  # these two stand for the reasoning, which counts once
        block.pop("encrypted_content", None)
        text = json.dumps(block)
        running.update(text.encode())
        tokens += len(text) / CHARACTERS_PER_TOKEN
        lifetime = None if marker is None else 3600 if marker.get("ttl") == "1h" else usual
        prefixes.append(Prefix(running.digest(), tokens, lifetime))
    return prefixes


class Bill:
    def __init__(self, tariff, *, expires):
        """A cache that never `expires` is written at the lowest price."""
        self.dollars = Counter()
        self._tariff, self._expires = tariff, expires
        self._cache = {}
        """For each prefix, its last use and its lifetime."""

    @property
    def total(self):
        return self.dollars.total()

    def charge(self, prefixes, output_tokens, now, look_back):
        """Returns how many tokens were read from the cache."""
        tariff, marked = self._tariff, [n for n, each in enumerate(prefixes) if each.lifetime]
        seen = {n for end in marked for n in range(max(end - look_back, 0), end + 1)}
        hit = max((n for n in seen if self._has(prefixes[n].key, now)), default=-1)
        is_long = prefixes[-1].tokens > tariff.step
        rate = (2 if is_long else 1) / 1e6
        cached = paid = prefixes[hit].tokens if hit >= 0 else 0
        self.dollars["reads"] += cached * tariff.read * rate
        for n in sorted({hit, *marked} - {-1}):
            prefix = prefixes[n]
            if n > hit:
                lifetime = prefix.lifetime if self._expires else next(iter(tariff.writes))
                self.dollars["writes"] += (prefix.tokens - paid) * tariff.writes[lifetime] * rate
                self._cache[prefix.key], paid = (now, lifetime), prefix.tokens
            elif self._has(prefix.key, now):  # a read renews it, but does not lengthen its life
                self._cache[prefix.key] = now, self._cache[prefix.key][1]
        self.dollars["writes"] += (prefixes[-1].tokens - paid) * tariff.input * rate
        self.dollars["output"] += output_tokens * tariff.output * (1.5 if is_long else 1) / 1e6
        return cached

    def _has(self, key, now):
        used, lifetime = self._cache.get(key, (None, 0))
        return used is not None and (not self._expires or now - used <= lifetime)


class Provider:
    def __init__(self, tariff):
        self.now = 0.0
        self.bill = Bill(tariff, expires=True)
        self.never_expiring = Bill(tariff, expires=False)
        self._tariff = tariff
        self._requests = self._summaries = self._largest = 0

    def answering(self, reply, *, is_summary=False):
        """A step for the scripted model, which charges for the request and this reply."""

        def answer(request):
            self._summaries += is_summary
            return replace(reply, cached=int(self.charge(request, reply)))

        return answer

    def charge(self, request, reply):
        prefixes = prefixes_of(request, self._tariff)
        written = [reply.text, reply.reasoning, *(call.arguments for call in reply.calls)]
        output = sum(map(len, written)) / CHARACTERS_PER_TOKEN
        look_back = LOOK_BACK if request.format == "messages" else len(prefixes)
        self.never_expiring.charge(prefixes, output, self.now, look_back)
        cached = self.bill.charge(prefixes, output, self.now, look_back)
        request.size = int(prefixes[-1].tokens * 4)  # the scripted model reports a quarter of it
        self.now += STEP_SECONDS
        self._requests += 1
        self._largest = max(self._largest, prefixes[-1].tokens)
        return cached

    def describe(self):
        parts = ", ".join(f"{name} ${amount:.2f}" for name, amount in self.bill.dollars.items())
        return (
            f"{parts}; {self._requests} requests, {self._summaries} for summaries, "
            f"the largest of {self._largest:,.0f} tokens"
        )
