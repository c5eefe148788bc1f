"""Compiles the package as Unity would, by its .asmdef and .asmref files, with the stand-in and the games.

The compiler is called directly, which takes a fraction of MSBuild's time and leaves no server running.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PACKAGE, TOOLS = ROOT / "clients" / "unity", ROOT / ".venv-dotnet"
CORE = PACKAGE / "Runtime" / "Core"
DOTNET, MONO, NODE = TOOLS / "lib" / "dotnet" / "dotnet", TOOLS / "bin" / "mono", TOOLS / "bin" / "node"
VARIABLES = {
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_TieredPGO": "0",
    "DOTNET_TC_CallCounting": "0",  # these processes end before optimising them again would pay
    "DOTNET_gcServer": "0",
    "NODE": str(NODE),
}
ML_AGENTS = "Unity.ML-Agents"
FRAMEWORK = {"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}}


def is_installed() -> bool:
    return all(tool.exists() for tool in (DOTNET, MONO, NODE))


def command(runtime: str) -> list[str]:
    """What runs the games: "dotnet", "mono", or "web" for a web build's core with its .jslib under node."""
    games = built() / ("web" if runtime == "web" else "") / "Games.exe"
    return [str(MONO if runtime == "mono" else DOTNET), str(games)]


@cache
def built() -> Path:
    sources = [*PACKAGE.glob("Runtime/**/*"), *HERE.rglob("*.cs"), *HERE.rglob("*.js"), Path(__file__)]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources) if path.is_file()))
    folder = ROOT / "build" / "unity" / digest.hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent.with_suffix(".lock")):
        if not (folder / "done").exists():
            shutil.rmtree(folder.parent)
            (folder / "web").mkdir(parents=True)
            _build(folder)
            (folder / "done").touch()
    return folder


def _build(folder: Path) -> None:
    joining = [path.parent for path in PACKAGE.rglob("*.asmref") if _read(path)["reference"] == ML_AGENTS]
    _compile(folder / f"{ML_AGENTS}.dll", _sources(HERE / "standin", *joining))
    core = [*_sources(CORE), HERE / "Access.cs"]
    _compile_defined(CORE, folder, core, f"-doc:{folder / 'Sideline.xml'}", *_linting())
    layer = PACKAGE / "Runtime" / "MLAgents"
    _compile_defined(layer, folder, _sources(layer), "-define:UNITY_EDITOR", *_linting())
    libraries = [f"-reference:{path}" for path in folder.glob("*.dll")]
    _compile(folder / "Games.exe", _sources(HERE / "games"), "-unsafe", *libraries)
    (folder / "Games.runtimeconfig.json").write_text(json.dumps(FRAMEWORK), encoding="utf-8")

    web, imports = folder / "web", CORE / "Transport" / "Jslib.cs"
    for path in [*folder.glob("*.*"), imports.with_name("Sideline.jslib"), HERE / "browser" / "page.js"]:
        shutil.copy(path, web)
    (web / imports.name).write_text(_through_node(imports.read_text(encoding="utf-8")), encoding="utf-8")
    sources = [web / imports.name if path == imports else path for path in core]
    _compile_defined(CORE, web, [*sources, *_sources(HERE / "browser")], "-define:UNITY_WEBGL")


def _linting() -> list[str]:
    """The SDK's recommended rules. Unity gives an assembly no version, and stores only fields."""
    (folder,) = DOTNET.parent.glob("sdk/*/Sdks/Microsoft.NET.Sdk/analyzers")
    analyzers = [folder / f"Microsoft.CodeAnalysis.{kind}NetAnalyzers.dll" for kind in ("", "CSharp.")]
    rules = folder / "build" / "config" / "analysislevel_8_recommended.globalconfig"
    return [*(f"-analyzer:{path}" for path in analyzers), f"-analyzerconfig:{rules}", "-nowarn:CA1016,CA1051"]


def _through_node(source: str) -> str:
    """Turns each import of a native function into a call of Browser.cs, with its own name and arguments."""

    def call(match: re.Match[str]) -> str:
        kind, name, parameters = match.groups()
        names = ", ".join(parameter.split()[-1] for parameter in parameters.split(","))
        return f'public static {kind} {name}({parameters}) => Browser.Call("{name}", {names});'

    return re.sub(r'\[DllImport\("__Internal"\)] public static extern (\w+) (\w+)\((.*)\);', call, source)


def _compile_defined(source: Path, folder: Path, files: list[Path], *flags: str) -> None:
    (definition,) = map(_read, source.glob("*.asmdef"))
    references = [f"-reference:{folder / name}.dll" for name in definition.get("references", [])]
    unsafe = ["-unsafe"] if definition.get("allowUnsafeCode") else []
    _compile(folder / f"{definition['name']}.dll", files, *references, *unsafe, *flags)


def _compile(output: Path, files: list[Path], *flags: str) -> None:
    (compiler,) = DOTNET.parent.glob("sdk/*/Roslyn/bincore/csc.dll")
    (standard,) = DOTNET.parent.glob("packs/NETStandard.Library.Ref/*/ref/netstandard2.1/netstandard.dll")
    strict = [
        "-nologo",
        "-nostdlib",
        "-langversion:9",
        "-warn:9999",
        "-warnaserror",
        "-optimize",
        "-parallel-",
    ]
    target = [f"-target:{'exe' if output.suffix == '.exe' else 'library'}", f"-out:{output}"]
    words = [DOTNET, compiler, *strict, *target, f"-reference:{standard}", *flags, *files]
    result = subprocess.run(list(map(str, words)), env=os.environ | VARIABLES, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{output.name} does not compile:\n{result.stdout}{result.stderr}")


def _sources(*folders: Path) -> list[Path]:
    return sorted(path for folder in folders for path in folder.rglob("*.cs"))


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text(encoding="utf-8"))
