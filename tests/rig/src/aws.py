"""Starts MinIO or moto, and makes a boto3 call for each line of input until that ends.

Arguments: `minio` or `moto`, its port, and a spare port.
"""

import functools
import json
import logging
import os
import socket
import subprocess
import sys
import time
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

KIND, PORT, SPARE_PORT = sys.argv[1:]


def start_minio() -> subprocess.Popen[bytes]:
    settings = {
        "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
    }
    command = ["/opt/weir-tests/minio/bin/minio", "server", "--quiet", os.environ["HOME"] + "/data"]
    command += ["--address", f"127.0.0.1:{PORT}", "--console-address", f"127.0.0.1:{SPARE_PORT}"]
    server = subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL)
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", int(PORT))) == 0:
                return server
        time.sleep(0.1)
    sys.exit("MinIO has ended")


def start_moto() -> None:
    from moto.core.config import default_user_config
    from moto.server import ThreadedMotoServer

    default_user_config["lambda"] = {"use_docker": False}
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    ThreadedMotoServer("127.0.0.1", int(PORT), verbose=False).start()


@functools.cache
def client(service: str) -> Any:
    config = Config(retries={"max_attempts": 8}, read_timeout=180)
    return boto3.client(service, endpoint_url=f"http://127.0.0.1:{PORT}", config=config)


def plain(value: Any) -> str:
    value = value.read() if hasattr(value, "read") else value
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def serve() -> None:
    for line in sys.stdin:
        service, method, arguments = json.loads(line)
        try:
            answer = getattr(client(service), method)(**arguments)
        except (BotoCoreError, ClientError) as error:
            answer = str(error)
        print(json.dumps(answer, default=plain))


if KIND == "moto":
    start_moto()
    serve()
else:
    minio = start_minio()
    try:
        serve()
    finally:
        minio.kill()
        minio.wait()
