from __future__ import annotations

from pathlib import Path

from spack.package import depends_on, license, version
from spack_repo.builtin.build_systems.cargo import CargoPackage


class Hpcdiag(CargoPackage):  # type: ignore[misc]  # Spack is not installed for mypy.
    """Says why an HPC job died or hangs, from its logs, cores and stacks."""

    # The checkout that holds this file.
    git = Path(__file__).resolve().parents[5].as_uri()

    license("MIT OR Apache-2.0")

    version("main", branch="main")

    depends_on("c", type="build")
    depends_on("rust@1.95:", type="build")

    sanity_check_is_file = ["bin/hpcdiag"]

    @property
    def build_args(self) -> list[str]:
        return ["--locked", "--no-track"]
