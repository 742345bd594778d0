"""Serves moto on a free loopback port, which it prints, until its standard input closes."""

import logging
import os
import sys

from moto.core.config import default_user_config
from moto.server import ThreadedMotoServer

# Without this, moto only records an execution and runs none of it.
default_user_config["stepfunctions"] = {"execute_state_machine": True}
logging.getLogger("werkzeug").setLevel(logging.ERROR)

server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()
# The threads of an execution would keep the process alive.
os._exit(0)
