"""A standalone Spark cluster on loopback: a Master, and a Worker with room for two executors."""

import json
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from tests.slow.processes import environment, free_port, run, started, variables, wait_until


@dataclass(frozen=True)
class Cluster:
    """`prefix` has the libraries but not crowdspark. `bare_python` has neither."""

    url: str
    prefix: Path
    bare_python: Path
    worker_id: int

    def submit(self, dist, job, *arguments, packed_environment=False):
        """The command that runs a job from the built zip."""
        settings = {
            "spark.executor.cores": 1,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "600s",
            "spark.cores.max": 2,
            "spark.ui.enabled": "false",
            "spark.pyspark.driver.python": self.prefix / "bin" / "python",
        }
        if packed_environment:
            settings["spark.archives"] = f"{dist}/environment.tar.gz#environment"
            settings["spark.pyspark.python"] = "./environment/bin/python"
            settings["spark.executorEnv.CROWDSPARK_PYTHON"] = self.bare_python
        return (
            *(self.prefix / "bin" / "spark-submit", "--master", self.url),
            *(f"--conf={name}={value}" for name, value in settings.items()),
            *("--py-files", dist / "crowdspark.zip", dist / "jobs" / f"{job}.py", *arguments),
        )

    def executor_ids(self):
        """The process ids of the executors that this Worker started."""
        table = run("ps", "-Aww", "-o", "pid=,ppid=,args=").stdout.splitlines()
        executors = (line.split() for line in table if "CoarseGrainedExecutorBackend" in line)
        return [int(pid) for pid, parent, *_ in executors if int(parent) == self.worker_id]


@contextmanager
def standalone(home):
    prefix, port, page_port = environment("connect"), free_port(), free_port()
    run(sys.executable, "-m", "venv", "--without-pip", home / "bare")
    url = f"spark://127.0.0.1:{port}"
    options = {
        "cwd": home,
        "env": variables(prefix, SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false"),
    }

    def daemon(name, *arguments):
        main = f"org.apache.spark.deploy.{name.lower()}.{name}"
        command = (prefix / "bin" / "spark-class", main, "--host", "127.0.0.1", *arguments)
        return started(*command, log=home / f"{name}.log", **options)

    def state():
        try:
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{page_port}/json/") as page:
                return json.load(page)
        except (OSError, ValueError):
            return {}

    with daemon("Master", "--port", port, "--webui-port", page_port) as master:
        wait_until(lambda: state().get("status") == "ALIVE", master, home / "Master.log")
        resources = ("--cores", 2, "--memory", "4g", "--work-dir", home / "work")
        with daemon("Worker", *resources, "--webui-port", free_port(), url) as worker:
            wait_until(lambda: state().get("aliveworkers"), worker, home / "Worker.log")
            yield Cluster(url, prefix, home / "bare" / "bin" / "python", worker.pid)
