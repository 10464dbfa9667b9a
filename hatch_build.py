"""Builds the compiled client where there is a C compiler. Without one, client.py does its work."""

import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

CLIENT = "compass/bin/compass-client"


class CompileClient(BuildHookInterface):
    def initialize(self, version, build_data):
        self._scratch = tempfile.mkdtemp()
        # An editable install runs the checkout's own files.
        program = Path(self.root if version == "editable" else self._scratch, CLIENT)
        if self._compile(program) and version != "editable":
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["force_include"][str(program)] = CLIENT
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{platform}"

    def finalize(self, version, build_data, artifact_path):
        shutil.rmtree(self._scratch)

    def _compile(self, program):
        program.parent.mkdir(parents=True, exist_ok=True)
        program.unlink(missing_ok=True)
        compiler = shlex.split(os.environ.get("CC") or "cc")
        source = Path(self.root, "hooks/client.c")
        try:
            subprocess.run([*compiler, "-O2", "-o", program, source], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"Compass will use its slower client, in Python: {error}")
            return False
        return True
