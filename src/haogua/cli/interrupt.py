"""Ctrl-C ends a command at once, whatever it is doing.

Python raises KeyboardInterrupt only on the main thread and between two lines, so it would wait for compiled code, a
compilation or a cluster's workers, and libraries may swallow it. Here a thread waits for the signal and ends the
process. The second process and local workers exit by themselves when their parent is gone.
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
    """Install the SIGINT listener. Call this only in a process that the command owns."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # a shell's background job
        return
    # multiprocessing's helper cleans up after local workers, and would warn that it had to.
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"]))
    receiver, sender = socket.socketpair()  # Windows takes no pipe here
    sender.setblocking(False)

    def listen() -> NoReturn:
        with receiver, sender:
            while receiver.recv(1)[0] != signal.SIGINT:
                pass
            try:
                stop_writing()
                console.tell_stopped()
            finally:
                os._exit(INTERRUPTED)

    signal.set_wakeup_fd(sender.fileno())
    signal.signal(signal.SIGINT, lambda number, frame: None)
    threading.Thread(target=listen, daemon=True).start()
