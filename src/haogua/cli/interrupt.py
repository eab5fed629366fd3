"""Ctrl-C ends a command at once, whatever it is doing.

Python raises KeyboardInterrupt only on the main thread and between two lines, so it would wait for compiled code, a
compilation or a cluster's workers, and libraries may swallow it. Here a thread hears the signal and ends the process.
Its second process and its workers end by themselves when they lose it.
"""

import os
import signal
import socket
import threading
from typing import NoReturn

from haogua.cli.console import Console
from haogua.files import stop_writing

INTERRUPTED = 130


def end_at_ctrl_c(console: Console) -> None:
    """For a process that is the command's own."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # a shell's background job
        return
    # multiprocessing's helper cleans up after local workers, and would warn that it had to.
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"]))
    heard, told = socket.socketpair()  # Windows takes no pipe here
    told.setblocking(False)

    def listen() -> NoReturn:
        with heard, told:
            while heard.recv(1)[0] != signal.SIGINT:
                pass
            try:
                stop_writing()
                console.tell_stopped()
            finally:
                os._exit(INTERRUPTED)

    signal.set_wakeup_fd(told.fileno())
    signal.signal(signal.SIGINT, lambda number, frame: None)
    threading.Thread(target=listen, daemon=True).start()
