"""Small packages for real package managers to install."""

import io
import json
import tarfile
import zipfile


def make_wheel(folder, name, code, requires=""):
    folder.mkdir(exist_ok=True)
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}/__init__.py", code)
        requirement = requires and f"Requires-Dist: {requires}\n"
        wheel.writestr(f"{name}-1.dist-info/METADATA", about + requirement)
        wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{name}-1.dist-info/RECORD", "")


def make_tarball(folder, name):
    files = {"package.json": json.dumps({"name": name, "version": "1.0.0"}), "index.js": "42"}
    with tarfile.open(folder / f"{name}.tgz", "w:gz") as archive:
        for file, text in files.items():
            entry = tarfile.TarInfo(f"package/{file}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
