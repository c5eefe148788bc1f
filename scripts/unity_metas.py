"""Give each file and folder of the Unity package its .meta file. With --check, fail if they are not in order.

A package from git is read-only, so Unity cannot add one, and ignores whatever lacks it. A user's settings
asset finds its script by the GUID in there, so an existing one is never changed: move it with its file.
"""

import argparse
import sys
import uuid
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent / "clients" / "unity"
FOR_WEB_BUILDS_ONLY = """\
PluginImporter:
  serializedVersion: 2
  platformData:
  - first:
      Any:
    second:
      enabled: 0
      settings: {}
  - first:
      WebGL: WebGL
    second:
      enabled: 1
      settings: {}
"""


def is_seen_by_unity(path: Path) -> bool:
    return not any(part.startswith(".") or part.endswith("~") for part in path.relative_to(PACKAGE).parts)


def new_meta(asset: Path) -> str:
    rest = "folderAsset: yes\n" if asset.is_dir() else FOR_WEB_BUILDS_ONLY * (asset.suffix == ".jslib")
    return f"fileFormatVersion: 2\nguid: {uuid.uuid4().hex}\n{rest}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    paths = set(filter(is_seen_by_unity, PACKAGE.rglob("*")))
    present = {path for path in paths if path.suffix == ".meta"}
    wanted = {path.with_name(f"{path.name}.meta") for path in paths - present}
    if check and present != wanted:
        sys.exit(f"Run scripts/unity_metas.py, for {', '.join(map(str, sorted(present ^ wanted)))}.")
    for meta in present - wanted:
        meta.unlink()
    for meta in wanted - present:
        meta.write_text(new_meta(meta.with_suffix("")), encoding="utf-8", newline="\n")
    guids = {meta.read_text(encoding="utf-8").splitlines()[1] for meta in wanted}
    if len(guids) < len(wanted):
        sys.exit("Two .meta files have the same GUID. Delete the copy, and run scripts/unity_metas.py.")


if __name__ == "__main__":
    main()
