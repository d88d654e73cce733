"""Writes the page's files as a C table. Usage: embed.py OUTPUT FILE..."""

import sys
from pathlib import Path

CONTENT_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


def row(file: Path) -> str:
    path = "/" if file.name == "index.html" else f"/page/{file.name}"
    contents = file.read_bytes()
    escaped = "".join(f"\\{byte:03o}" for byte in contents)
    return f'    {{"{path}", "{CONTENT_TYPES[file.suffix]}", "{escaped}", {len(contents)}}},\n'


def main(output: str, *files: str) -> None:
    rows = "".join(row(Path(file)) for file in files)
    table = f"const struct web_file web_files[] = {{\n{rows}    {{0}},\n}};\n"
    Path(output).write_text(f'#include "clients/web.h"\n\n{table}')


if __name__ == "__main__":
    main(*sys.argv[1:])
