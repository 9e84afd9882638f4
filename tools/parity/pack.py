"""Packs the smaller recorded cases for `go test` to replay: pack.py ARCHIVE FOLDER..."""

import argparse
import bz2
import io
import tarfile
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="internal/parity/testdata/cases.tar.bz2")
    parser.add_argument("folders", type=Path, nargs="+", help="written by record.py")
    parser.add_argument("--most", type=int, default=20_000, help="compressed bytes of a case; core/* is packed whatever its size")
    args = parser.parse_args()
    cases = {f"{path.parent.parent.name}/{path.parent.name}": path.parent for folder in args.folders for path in folder.glob("*/*/expected.json")}
    with tarfile.open(args.archive, "w:bz2") as archive:
        for name, folder in sorted(cases.items()):
            if sum(path.stat().st_size for path in folder.iterdir()) > 100 * args.most:
                continue
            files = {path.name: path.read_bytes() for path in sorted(folder.iterdir())}
            if name.startswith("core/") or len(bz2.compress(b"".join(files.values()))) <= args.most:
                for file, content in files.items():
                    member = tarfile.TarInfo(f"{name}/{file}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main()
