"""The command that starts a worker: inside bubblewrap, it sees Python and its own files only."""

import os
import re
import shutil
import site
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from klic_lab.errors import KlicError

PACKAGE = Path(__file__).resolve().parents[1]
# Where a package keeps answers: this one, and the first release, whose files may linger.
ANSWERS = ("exercises/published", "exercises/bank", "grading/solutions")
APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
PROFILE = """abi <abi/4.0>,
include <tunables/global>
profile bwrap {} flags=(unconfined) {{
  userns,
}}"""
HOME = Path("/tmp/student")
FILES = Path("/files")
SCRATCH_BYTES = 2**29
SYSTEM = ("/usr/share", "/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache", "/etc/localtime")


def environment(home: Path) -> dict[str, str]:
    """A worker's whole environment; nothing comes from the lecturer's."""
    # One thread each, since submissions run side by side.
    threads = ("OMP", "OPENBLAS", "MKL", "NUMEXPR")
    return {f"{library}_NUM_THREADS": "1" for library in threads} | {
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "LOKY_MAX_CPU_COUNT": "1",
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "MPLCONFIGDIR": str(home / ".matplotlib"),
        "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
        "PYTHONHASHSEED": "0",
        "PYTHONUSERBASE": site.getuserbase(),
        "TQDM_DISABLE": "1",  # A bar would fill a cell's output, and differ from run to run.
    }


@dataclass(frozen=True)
class Sandbox:
    hidden: tuple[Path, ...]
    """Folders to cover even where they lie inside Python's own."""

    def command(self, files: Path, *, trusted: bool = False) -> list[str]:
        """The prefix that confines a command, showing it ``files`` at /files.

        A trusted notebook may write to the libraries. That leaves their bytecode compiled,
        which every read-only run would otherwise spend many seconds on.
        """
        command = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent"]
        command += ["--new-session", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
        for scratch in ("/tmp", "/dev/shm"):
            command += ["--size", str(SCRATCH_BYTES), "--tmpfs", scratch]
        shown, covered = self._mounts()
        # Outer folders first, so that an environment inside a covered folder still shows.
        for path in sorted(shown | covered):
            bind = "--bind" if trusted else "--ro-bind"
            command += ["--tmpfs", str(path)] if path in covered else [bind, str(path), str(path)]
        command += ["--ro-bind", str(files), str(FILES)]
        for path in (*covered, Path("/dev"), Path("/")):
            command += ["--remount-ro", str(path)]
        return [*command, "--chdir", "/tmp", "--"]

    def _mounts(self) -> tuple[set[Path], set[Path]]:
        pythons = {Path(sys.prefix), Path(sys.base_prefix), _interpreter().parents[1]}
        prefixes = pythons | {Path("/"), Path("/usr")}
        sites = {Path(path) for path in site.getsitepackages()}
        sites |= {Path(site.getusersitepackages())} if site.ENABLE_USER_SITE else set()
        shown = {prefix / part for prefix in prefixes for part in ("bin", "lib", "lib64")}
        shown |= {Path(sys.prefix, "pyvenv.cfg"), PACKAGE, *sites, *map(Path, SYSTEM)}
        shown = {path for path in shown if path.exists()}
        shown = {path for path in shown if not shown & set(path.parents)} | {PACKAGE}

        # Any Python on view may hold its own copy of the answers.
        sites |= {path for prefix in prefixes for path in prefix.glob("lib*/python*/*-packages")}
        packages = {PACKAGE, *(path / PACKAGE.name for path in sites)}
        secrets = {package / part for package in packages for part in ANSWERS} | {*self.hidden}
        secrets = {path.resolve() for path in secrets if path.is_dir()}
        covered = {
            path / secret.relative_to(path.resolve())
            for path in shown
            for secret in secrets
            if path.resolve() in secret.parents
        }
        return shown, {path for path in covered if not covered & set(path.parents)}

    def check(self) -> None:
        """Stop, before anything is graded, if the sandbox does not work on this machine."""
        command = [*self.command(PACKAGE), sys.executable, "-c", ""]
        try:
            trial = subprocess.run(command, capture_output=True, text=True, env=environment(HOME))
            reason = trial.returncode and (trial.stderr.strip() or "bwrap failed")
        except OSError:
            reason = "bubblewrap is not installed"
        # AppArmor lets bubblewrap start, and then denies it what it does in its namespaces.
        denied = reason and re.search("Permission denied|Operation not permitted", reason)
        if denied and APPARMOR.exists() and APPARMOR.read_text().strip() == "1":
            profile = PROFILE.format(Path(command[0]).resolve())
            raise KlicError(
                "invalid_input",
                f"AppArmor keeps bubblewrap from making its sandbox ({reason}), as it does on "
                "Ubuntu 24.04. Save this profile as /etc/apparmor.d/bwrap, and run "
                f"sudo apparmor_parser -r /etc/apparmor.d/bwrap\n\n{profile}",
            )
        if reason:
            raise KlicError(
                "invalid_input",
                f"No sandbox is available ({reason}). Install bubblewrap 0.7 or later, or pass "
                "--no-sandbox to run the students' code with all your rights.",
            )


def _interpreter() -> Path:
    """The Python that a virtual environment links to, by the name that the link uses."""
    path = Path(sys.executable)
    while path.is_symlink() and path.is_relative_to(sys.prefix):
        path = Path(os.path.normpath(path.parent / path.readlink()))
    return path
