"""Building a sandbox's files: the real ones, copy-on-write, under a new root.

An overlay also hides Unix sockets, since a connection finds its listener by the real inode.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from streamdoctor.sandbox import mounts
from streamdoctor.sandbox.layout import SandboxLayout

_MADE_ANEW = ("/dev", "/proc")
_NEVER_WRITTEN = ("sysfs", "squashfs", "erofs", "iso9660")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "/proc/self/fd/0",
    "stdout": "/proc/self/fd/1",
    "stderr": "/proc/self/fd/2",
    "ptmx": "pts/ptmx",
}
# Root could change the whole machine through these, with no capability.
_KERNEL_SETTINGS = ("sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi")
# A larger file that no overlay can cover is shown read-only, and not copied for each run.
_LARGEST_COPY = 4 * 1024 * 1024


def real_sockets() -> set[str]:
    """Return the paths of the machine's Unix sockets. Call it before leaving its network."""
    rows = (line.split(maxsplit=7) for line in Path("/proc/net/unix").read_bytes().splitlines())
    return {os.fsdecode(row[7]) for row in rows if row[7:] and row[7].startswith(b"/")}


class FileView:
    """It must be used in a mount namespace of its own."""

    def __init__(self, layout: SandboxLayout) -> None:
        self._layout = layout
        # The real path that each layer covers. Layer N is the folder `N/upper` in `store`.
        self.layers: list[str] = []
        self.store = f"{layout.scratch}/layers"
        self._root = f"{self.store}/root"
        self._mounts = mounts.table()
        # The real trees that are shown with no overlay.
        self._bound: list[str] = []
        self._can_cover_mounts = True

    def build(self, sockets: Iterable[str]) -> None:
        mounts.set_propagation("/", mounts.PRIVATE)
        self._overlay_options = self._make_store()
        os.mkdir(self._root)
        self._mirror("/")
        self._make_devices()
        self._make_proc()
        if self._layout.hosts:
            self._add_hosts()
        # Or else sharing a folder above the store would show the store.
        mounts.set_propagation(self.store, mounts.UNBINDABLE)
        for path in sorted(self._layout.shared):
            self._share(path)
        self._hide({*sockets, *self._layout.sockets})
        self._share(self._layout.scratch)

    def enter(self) -> None:
        mounts.change_root(self._root)
        os.chdir(self._layout.working_folder)

    def _make_store(self) -> str:
        """Mount the place for the layers, and return the options that an overlay needs there."""
        os.mkdir(self.store)
        mounts.mount("tmpfs", self.store, options="mode=700")
        if _takes_attribute(self.store, "trusted.streamdoctor"):
            # Only the machine's own root may ask for this, which lets a real folder be renamed.
            return "redirect_dir=on"
        if _takes_attribute(self.store, "user.streamdoctor"):
            return "userxattr"
        # Before Linux 6.6, tmpfs has no user attributes, so the layers go to the disk.
        mounts.unmount(self.store)
        mounts.bind(self.store, self.store)
        return "userxattr,volatile"

    def _mirror(self, path: str) -> None:
        """Show a real tree in the new root, so that no write reaches it."""
        inner = [point for point in self._mounts if _is_under(point, path)]
        kind = self._mounts.get(path)
        if path in _MADE_ANEW or (kind == "autofs" and not inner):
            return
        if os.path.isfile(path) or kind in _NEVER_WRITTEN:
            self._bind_read_only(path)
        elif os.path.isdir(path):
            self._mirror_folder(path, inner)

    def _mirror_folder(self, path: str, inner_mounts: list[str]) -> None:
        if inner_mounts and not self._can_cover_mounts:
            self._mirror_entries(path)
            return
        try:
            self._overlay(path, path)
        except OSError:
            if inner_mounts:
                self._can_cover_mounts = False
                self._mirror_entries(path)
            elif path == "/":
                raise
            else:
                self._bind_read_only(path)
            return
        for point in inner_mounts:
            if not any(_is_under(point, other) for other in inner_mounts):
                self._mirror(point)

    def _mirror_entries(self, path: str) -> None:
        """An ordinary user may not overlay a folder that has a mount under it, such as `/`.

        So a copy of its top level is overlaid, and each folder in that is mirrored in turn.
        """
        copy = f"{self.store}/copy-{len(self.layers)}"
        os.mkdir(copy)
        left_to_mirror = []
        with contextlib.suppress(PermissionError), os.scandir(path) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    if not _copy_entry(entry, f"{copy}/{entry.name}"):
                        left_to_mirror.append(entry.path)
        self._overlay(copy, path)
        for entry_path in left_to_mirror:
            self._mirror(entry_path)

    def _overlay(self, lower: str, path: str) -> None:
        layer = f"{self.store}/{len(self.layers)}"
        self.layers.append(path)
        upper, work = f"{layer}/upper", f"{layer}/work"
        os.makedirs(work)
        _make_folder_like(path, upper)
        for folder in self._layout.foreign_folders:
            if _is_under(folder, path):
                with contextlib.suppress(OSError):
                    _make_folder_like(folder, f"{upper}/{folder.removeprefix(path)}")
        mounts.overlay(lower, upper, work, self._root + path, self._overlay_options)

    def _bind_read_only(self, path: str) -> None:
        try:
            mounts.bind(path, self._root + path)
        except OSError:
            return  # It has gone, or is not this user's to see.
        mounts.make_read_only(self._root + path)
        self._bound.append(path)

    def _make_devices(self) -> None:
        """Only those that hold nothing. Root could write to a disk through the real /dev."""
        dev = f"{self._root}/dev"
        mounts.mount("tmpfs", dev, mounts.NO_SETUID, "mode=755")
        for name in _DEVICES:
            if os.path.exists(f"/dev/{name}"):
                Path(dev, name).touch()
                mounts.bind(f"/dev/{name}", f"{dev}/{name}")
        for name, target in _DEVICE_LINKS.items():
            os.symlink(target, f"{dev}/{name}")
        os.mkdir(f"{dev}/pts")
        mounts.mount("devpts", f"{dev}/pts", mounts.NO_SETUID, "newinstance,ptmxmode=666")
        os.mkdir(f"{dev}/shm")
        self._mirror("/dev/shm")

    def _make_proc(self) -> None:
        proc = f"{self._root}/proc"
        if self._layout.is_for_fork_server:
            mounts.bind("/proc", proc)
        else:
            mounts.mount("proc", proc, mounts.NO_SETUID | mounts.NO_DEVICES)
        for name in _KERNEL_SETTINGS:
            if os.path.exists(f"{proc}/{name}"):
                mounts.bind(f"{proc}/{name}", f"{proc}/{name}")
                mounts.make_read_only(f"{proc}/{name}")

    def _add_hosts(self) -> None:
        real, extended = Path("/etc/hosts").resolve(), Path(self.store, "hosts")
        extended.write_bytes(self._layout.hosts.encode() + real.read_bytes())
        mounts.bind(str(extended), f"{self._root}{real}")

    def _share(self, path: str) -> None:
        target = Path(self._root + path)
        if not target.exists():  # It is a device.
            target.parent.mkdir(parents=True, exist_ok=True)
            target.mkdir() if os.path.isdir(path) else target.touch()
        mounts.bind(path, str(target))
        self._bound.append(path)

    def _hide(self, sockets: Iterable[str]) -> None:
        """Even a read-only mount lets a connection through."""
        for path in map(os.path.realpath, sockets):
            is_shown = any(_is_under(path, tree) for tree in self._bound)
            if is_shown and path not in self._layout.shared:
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    mounts.bind("/dev/null", self._root + path)


def _is_under(path: str, folder: str) -> bool:
    return path != folder and path.startswith(folder.rstrip("/") + "/")


def _takes_attribute(path: str, name: str) -> bool:
    try:
        os.setxattr(path, name, b"")
    except OSError:
        return False
    return True


def _copy_entry(entry: os.DirEntry[str], copy: str) -> bool:
    """Copy a link or a small file, and return True. For the rest, make a point to mount it on."""
    if entry.is_symlink():
        os.symlink(os.readlink(entry.path), copy)
        return True
    if entry.is_dir():
        os.mkdir(copy)
    elif entry.is_file():
        if os.access(entry.path, os.W_OK) and entry.stat().st_size <= _LARGEST_COPY:
            shutil.copy2(entry.path, copy)
            return True
        Path(copy).touch()
    return False


def _make_folder_like(real: str, copy: str) -> None:
    """Make a folder that gives this user the same rights as the real one does."""
    status = os.stat(real)
    mode = stat.S_IMODE(status.st_mode)
    os.mkdir(copy)
    try:
        os.chown(copy, status.st_uid, status.st_gid)
    except OSError:
        # The user stays its owner, so the owner gets the rights that the user has.
        rights = {os.R_OK: stat.S_IRUSR, os.W_OK: stat.S_IWUSR, os.X_OK: stat.S_IXUSR}
        mode &= ~stat.S_IRWXU
        mode |= sum(bit for access, bit in rights.items() if os.access(real, access))
    os.chmod(copy, mode)
