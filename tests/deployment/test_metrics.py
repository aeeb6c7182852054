import re
import subprocess
from contextlib import closing
from pathlib import Path

from harness import BINARY, Server, eventually
from tiny_model import TRAINED_CONTEXT

PROMTOOL = Path(BINARY).parent / "prometheus/usr/bin/promtool"


def scrape(server):
    with closing(server.send("/metrics")) as connection:
        return connection.getresponse().read().decode()


def figure(server, name, label=""):
    return float(re.search(rf"^{name}{{.*{label}}} (\S+)$", scrape(server), re.MULTILINE)[1])


def test_promtool_objects_only_to_the_colons_of_vllm(model):
    with Server(model, "--alias", 'a "duck"\\\n🦆') as server:
        server.chat()
        done = subprocess.run([PROMTOOL, "check", "metrics"], input=scrape(server), capture_output=True, text=True)
    remarks = (done.stdout + done.stderr).splitlines()
    assert remarks
    assert [line for line in remarks if not re.fullmatch(r"vllm:\w+ metric names should not contain ':'", line)] == []


def test_counters_add_up_to_the_usage_of_replies(model):
    with Server(model) as server:
        usages = [server.chat(**options).usage for options in ({}, {"stop": "duck"}, {"max_tokens": 2})]
        assert figure(server, "vllm:prompt_tokens_total") == sum(usage.prompt_tokens for usage in usages)
        assert figure(server, "vllm:generation_tokens_total") == sum(usage.completion_tokens for usage in usages)
        cached = sum(usage.prompt_tokens_details.cached_tokens for usage in usages)
        assert figure(server, "vllm:prefix_cache_hits_total") == cached > 0
        endings = [figure(server, "vllm:request_success_total", f'"{one}"') for one in ("stop", "length", "abort")]
        assert endings == [2, 1, 0]
        assert figure(server, "vllm:time_to_first_token_seconds_bucket", 'le="600"') == 3
        eventually(lambda: figure(server, "weir_snapshot_bytes") == figure(server, "weir_state_used_bytes") > 0)


def test_gauges_follow_running_and_waiting_requests(model):
    endless = {"prompt": "a", "max_tokens": -1, "logit_bias": {"97": 100}}
    with Server(model, "-np", 1, "-c", TRAINED_CONTEXT) as server:

        def load():
            return [figure(server, f"vllm:num_requests_{state}") for state in ("running", "waiting")]

        connections = [server.send("/v1/completions", endless) for _ in range(3)]
        eventually(lambda: load() == [1, 2])
        assert 0 < figure(server, "vllm:kv_cache_usage_perc") < 1
        for connection in connections:
            connection.close()
        eventually(lambda: figure(server, "vllm:request_success_total", '"abort"') == 3)
        assert load() == [0, 0]
