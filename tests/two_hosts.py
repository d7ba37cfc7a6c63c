"""Run in a network namespace of its own: `python -m tests.two_hosts COMMAND`.

It makes a second host, joined to this one by a veth pair, from which `knock` tries this one's ports.
"""

import json
import os
import socket
import subprocess
import sys

import psutil

HERE, THERE = "10.9.0.1", "10.9.0.2"
KNOCK = f"""
import socket, sys
print(*(p for p in sys.argv[1:] if not socket.socket().connect_ex(({HERE!r}, int(p)))))
"""


def knock(client, report):
    """A job. One port that it opens on purpose shows that the other host can reach this one."""
    workers = list(client.nthreads())
    parts = [client.submit(os.urandom, 2**21, workers=[w], pure=False) for w in workers]
    total = client.submit(lambda *each: sum(map(len, each)), *parts).result()
    with socket.create_server((HERE, 0)) as server:
        control = server.getsockname()[1]
        ports = {each.laddr.port for each in psutil.net_connections() if each.status == "LISTEN"}
        command = ["ip", "netns", "exec", "there", sys.executable, "-c", KNOCK, *map(str, ports)]
        reached = set(map(int, subprocess.check_output(command).split()))
    assert control in reached and int(client.scheduler.address.rpartition(":")[2]) in ports
    with open(f"{report}-{client.scheduler.address.partition(':')[0][:3]}", "w") as file:
        json.dump(sorted(reached - {control}), file)
    return total


def main():
    subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)
    for command in (
        "link set lo up",
        "netns add there",
        "link add here type veth peer name eth0 netns there",
        f"addr add {HERE}/24 dev here",
        "link set here up",
        f"-n there addr add {THERE}/24 dev eth0",
        "-n there link set eth0 up",
    ):
        subprocess.run(["ip", *command.split()], check=True)
    # Without the capabilities that tying a socket to a device needed before Linux 5.7.
    os.execvp("setpriv", ["setpriv", "--bounding-set=-net_raw,-net_admin", *sys.argv[1:]])


if __name__ == "__main__":
    main()
