# Sourced by the other scripts: `prepare FOLDER [EXTRA]` makes or refreshes a virtual environment.
prepare() {
    venv="$root/$1"
    if cmp -s "$root/pyproject.toml" "$venv/installed.toml"; then return; fi
    for python in "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11 ""; do
        if [ -z "$python" ]; then echo "agenteye needs Python 3.11 or newer" >&2; exit 1; fi
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then break; fi
    done
    echo "Setting up $venv ..." >&2
    "$python" -m venv "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -e "$root${2:-}" >&2 </dev/null
    cp "$root/pyproject.toml" "$venv/installed.toml"
}
