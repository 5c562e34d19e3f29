import errno
import os

from agefm.infra.storage.local import LocalStorage


class Crash(BaseException):
    pass


class Failing(LocalStorage):
    """Works for so many steps. Then it changes nothing, as when the process is killed, or has no room to write."""

    def __init__(self, path, steps, is_full=False):
        super().__init__(str(path))
        self.steps, self.is_full = steps, is_full

    def step(self, needs_room=False):
        self.steps -= 1
        if self.steps < 0 and not self.is_full:
            raise Crash
        if self.steps < 0 and needs_room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def write(self, *args, **kwargs):
        self.step(needs_room=True)
        super().write(*args, **kwargs)

    def delete(self, name):
        self.step()
        super().delete(name)

    def move(self, name, new_name):
        self.step()
        super().move(name, new_name)
