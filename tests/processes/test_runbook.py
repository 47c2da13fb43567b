import re

from tests.processes.cluster import free_address
from tests.processes.sandbox import CHECKOUT, Sandbox

SET_UP = """
start() {
    name=$1; shift
    xce controller --config controller.toml --name "$name" --data-dir "data/$name" "$@" \\
        >> "$name.log" 2>&1 &
    echo $! > "$name.pid"
}
stop() { kill "$(< "$1.pid")"; wait "$(< "$1.pid")"; }
export XCE_CONFIG=$PWD/client.toml XCE_TIMEOUT=60s
xce init . --controller c1=node1:7301 --controller c2=node2:7301 --controller c3=node3:7301
start c1; start c2; start c3
xce worker --config worker.toml --name w1 --data-dir w1 > w1.log 2>&1 &
until xce ctrlstatus > /dev/null; do sleep 0.2; done
"""


def test_the_runbooks_commands_work_in_the_order_given(tmp_path):
    blocks = re.findall(
        r"```sh\n(.*?)```", (CHECKOUT / "docs/operations.md").read_text(), re.DOTALL
    )
    addresses = {f"node{number}:7301": free_address() for number in range(1, 5)}

    def on_loopback(text):
        return re.sub(r"node\d:7301", lambda match: addresses[match[0]], text)

    with Sandbox(tmp_path) as box:
        box.follow(map(on_loopback, blocks), preamble=on_loopback(SET_UP))
        jobs = box.json("jobs", "--all", "--config", "client.toml")
        assert [(job["name"], job["state"]) for job in jobs] == [("keep", "succeeded")]
        assert int(box.run("submit", "--config", "client.toml", "true").stdout) > 10_000_000
