"""An HTTP server whose manner and faults are chosen by the environment. Its arguments are its host and port."""

import itertools
import os
import signal
import socket
import struct
import sys
import threading
import time
from types import FrameType

MANNER: str = os.environ.get("MANNER", "plain")
DELAY_SECONDS: float = float(os.environ.get("DELAY_MS", "0")) / 1000
BURN_SECONDS: float = float(os.environ.get("BURN_MS", "0")) / 1000
STALL_SECONDS: float = float(os.environ.get("STALL_MS", "0")) / 1000
# From this request on, every tenth one meets the fault.
FAULT: str = os.environ.get("FAULT", "")
FAULT_FROM: int = 50

ANSWERS: dict[str, bytes] = {
    "plain": b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
    "chatty": b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
    "chunked": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
    "large": b"HTTP/1.1 200 OK\r\nContent-Length: 5000000\r\n\r\n" + bytes(5_000_000),
    "old": b"HTTP/1.0 200 OK\r\n\r\nok",
    "abrupt": b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
    "missing": b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n",
}
numbers = itertools.count()


def work() -> None:
    time.sleep(DELAY_SECONDS)
    until = time.thread_time() + BURN_SECONDS
    while time.thread_time() < until:
        pass
    # The whole server stands still for the first fifth of each period.
    if STALL_SECONDS:
        time.sleep(max(0.0, STALL_SECONDS - time.monotonic() % (5 * STALL_SECONDS)))
    if MANNER == "chatty":
        os.write(1, b"x" * 20_000 + b"\n")


def answer(client: socket.socket) -> bool:
    """Returns whether the connection stays open."""
    number = next(numbers)
    fault = FAULT if number >= FAULT_FROM and number % 10 == 0 else ""
    if fault == "status":
        client.sendall(b"HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n")
    elif fault == "short":
        client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok")
    elif fault == "reset":
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    elif fault == "crash":
        os.write(2, b"out of widgets\n")
        os._exit(9)
    else:
        work()
        client.sendall(ANSWERS[MANNER])
    return not fault and MANNER not in ("old", "abrupt")


def attend(client: socket.socket) -> None:
    with client:
        try:
            while client.recv(4096) and answer(client):
                pass
        except ConnectionError:
            pass


def tidy(_signal: int, _frame: FrameType | None) -> None:
    time.sleep(0.05)
    with open("tidied", "a") as note:
        note.write(f"{os.getuid()}\n")
    os._exit(0)


if "TIDIES" in os.environ:
    signal.signal(signal.SIGTERM, tidy)
listener = socket.create_server((sys.argv[1], int(sys.argv[2])), backlog=128)
if "DISOWNS" in os.environ:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
while True:
    with listener.accept()[0] as accepted:
        if "DISOWNS" not in os.environ:
            threading.Thread(target=attend, args=(accepted.dup(),), daemon=True).start()
        elif os.fork() == 0:
            attend(accepted)
            os._exit(0)
