"""What the current thread has pinned. Django's connections have the same scope."""

import threading

from ..locator import Target


class ThreadState(threading.local):
    def __init__(self) -> None:
        # The shard that `default` stands for, inside pin_tenant(), pin_reads() or for_each_shard().
        self.shard: str | None = None
        self.target: Target | None = None
        # True inside read_from_home().
        self.reads_from_home = False
        # The shards that may not have this thread's last write of a reference table yet.
        self.pending_shards: set[str] = set()
        # A WAL position on home after that write, once it has been read.
        self.pending_position: str | None = None


thread_state = ThreadState()
