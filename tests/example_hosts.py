"""Run in namespaces of its own, with only loopback: sets up what an example of docs/other-clusters.md
needs, runs the example as printed, and writes the results to seen.json.
"""

import datetime
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from tests.helpers import GPUSCALE, ROOT, execute, wait_until

MANUAL = (ROOT / "docs/other-clusters.md").read_text()
HOSTS = "localhost scheduler node1 node2 node3"
DASK = [sys.executable, "-m", "dask"]
QUICK = "--repeats 1 --warmup 0 --format json"
JOB = """
import os, time
import dask, psutil

def run(client):
    sockets = [each for each in psutil.net_connections() if each.status == "LISTEN"]
    open("listening.log", "w").write(" ".join(each.laddr.ip for each in sockets))
    granted = client.run(os.getenv, "CUDA_VISIBLE_DEVICES", "").values()
    open("granted.log", "w").write(" ".join(sorted(granted)))
    return [dask.delayed(time.sleep, pure=False)(0.2) for _ in range(4)]
"""
SLURM = """
ClusterName=test
SlurmctldHost=node1
SlurmUser=root
AuthType=auth/munge
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurmd
GresTypes=gpu
NodeName=node1 CPUs=4 RealMemory=64000 Gres=gpu:2
PartitionName=gpu Nodes=node1 State=UP Default=YES
"""


def sh(command):
    subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL)


def swept(arguments):
    result = execute([*GPUSCALE, *shlex.split(f"{arguments} {QUICK}")])
    return {"status": result.returncode, "report": result.stdout, "error": result.stderr}


def swept_config(words, flags="--workers 1,2"):
    (config,) = [each for each in re.findall(r"```yaml\n(.*?)```", MANUAL, re.S) if words in each]
    Path("cluster.yaml").write_text(config)
    return swept(f"sweep cluster.yaml --workload job.py:run {flags}")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_cluster(protocol="tcp", *flags, security=None):
    from distributed import Client

    address = f"{protocol}://scheduler:8786"
    where = ["--host", address, "--no-dashboard", "--scheduler-file", "scheduler.json"]
    subprocess.Popen([*DASK, "scheduler", *where, *flags])
    for _ in range(2):
        subprocess.Popen([*DASK, "worker", address, "--nthreads", "1", "--no-nanny", *flags])
    with Client(address, security=security, timeout=60) as client:
        client.wait_for_workers(2)


def certificate(name, authority=None):
    """Writes NAME.pem and NAME.key. Returns what is needed to sign others."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    issuer, signing_key = authority or (subject, key)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    unsigned = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
    ).add_extension(x509.BasicConstraints(authority is None, None), critical=True)
    Path(f"{name}.pem").write_bytes(unsigned.sign(signing_key, hashes.SHA256()).public_bytes(pem))
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    Path(f"{name}.key").write_bytes(key.private_bytes(pem, *plain))
    return subject, key


def running():
    start_cluster()
    return [swept(line) for line in re.findall(r"^\$ gpuscale (.*)", MANUAL, re.M)]


def tls():
    from distributed import Security

    authority = certificate("ca")
    for name, signer in (("cluster", authority), ("client", authority), ("stranger", None)):
        certificate(name, signer)
    files = ["--tls-ca-file", "ca.pem", "--tls-cert", "cluster.pem", "--tls-key", "cluster.key"]
    ours = Security(tls_ca_file="ca.pem", tls_client_cert="client.pem", tls_client_key="client.key")
    start_cluster("tls", *files, security=ours)
    return [
        swept_config("tls://"),
        swept("sweep --workload job.py:run --scheduler-file scheduler.json"),
        swept_config("tls://", "--set cluster.tls.key=stranger.key"),
        swept_config("tls://", "--set cluster.tls.ca_file=stranger.pem"),
    ]


def jobqueue():
    return [swept_config("dask_jobqueue.local")]


def ssh():
    os.environ["HOME"] = str(home := Path.cwd())
    sh(
        "mkdir .ssh /run/sshd && for k in host .ssh/id_ed25519; do ssh-keygen -qt ed25519 -N '' -f $k; done"
    )
    Path(".ssh/known_hosts").write_text("node1,node2,node3 " + Path("host.pub").read_text())
    Path("sshd.conf").write_text(
        f"ListenAddress 127.0.0.1\nHostKey {home}/host\nStrictModes no\nPasswordAuthentication no\n"
        f"AuthorizedKeysFile {home}/.ssh/id_ed25519.pub\n"
    )
    subprocess.Popen([shutil.which("sshd"), "-D", "-f", "sshd.conf"])
    wait_until(lambda: listens(22))
    return [swept_config("SSHCluster", "--workers 1,2,4")]


def start_slurm():
    os.environ["SLURM_CONF"] = str(Path("slurm.conf").absolute())
    Path("slurm.conf").write_text(SLURM)
    sh("ip addr add 127.0.0.2/8 dev lo")  # With only 127.0.0.1, Slurm's name look-ups fail.
    # Slurm grants a GPU only if it has a device file. These two are never opened.
    Path("gres.conf").write_text("Name=gpu File=/run/gpu[0-1]\n")
    sh("mkdir /run/munge /run/slurm /run/slurmd; mknod /run/gpu0 c 1 3; mknod /run/gpu1 c 1 5")
    sh(
        "mungekey -k /run/key && munged -f --key-file /run/key --log-file /run/log --seed-file /run/seed"
    )
    for daemon in ("slurmctld", "slurmd"):
        subprocess.Popen([daemon, "-D"])
    wait_until(lambda: "idle" in execute(["sinfo"]).stdout)


def slurm():
    start_slurm()
    return [swept_config("SLURMCluster")]


def job_files():
    """Submits each of the scripts in the folder, and says what Slurm granted and how it ended."""
    start_slurm()
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    seen = {}
    for script in sorted(Path().glob("*.sbatch")):
        seen[script.stem] = execute(["sbatch", "--parsable", "-o", f"{script.stem}.out", script])
    wait_until(lambda: not execute(["squeue", "--noheader", "--states", "PD,R,CG"]).stdout, 200)
    return {
        name: each.stderr + execute(["scontrol", "show", "job", each.stdout.strip()]).stdout
        for name, each in seen.items()
    }


if __name__ == "__main__":
    Path("hosts").write_text(f"127.0.0.1 {HOSTS}\n")
    Path("job.py").write_text(JOB)
    sh("ip link set lo up && mount --bind hosts /etc/hosts && mount -t tmpfs none /run")
    socket.sethostname("node1")
    Path("seen.json").write_text(json.dumps(globals()[sys.argv[1]]()))
