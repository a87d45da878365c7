#!/usr/bin/env bash
# Install wristsleep outside the checkout, as a user would, and run `demo` and `stage` there.
#
#   scripts/check_install.sh wheel|git [PYTHON ...]
#
# `wheel` builds the working tree; `git` installs the last commit from its local URL. PYTHON is a
# version or an interpreter's path (default: 3.11 and 3.12). Dependencies are resolved afresh and
# without extras, so one that is undeclared or has since broken shows here.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
route=${1:-}
shift || true
(($#)) || set -- 3.11 3.12
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH VIRTUAL_ENV

case $route in
wheel)
    uv build --quiet "$checkout" --out-dir dist
    package=$(echo "$scratch"/dist/*.whl)
    ;;
git) package="wristsleep @ git+file://$checkout" ;;
*)
    echo "usage: $0 wheel|git [PYTHON ...]" >&2
    exit 2
    ;;
esac

# uv does not see the versions that pyenv has installed but not selected.
interpreter() {
    local prefix
    if prefix=$(pyenv prefix "$1" 2>/dev/null); then echo "$prefix/bin/python"; else echo "$1"; fi
}

for python in "$@"; do
    cd "$(mktemp -d "$scratch/run.XXXXXX")"
    uv venv --quiet --python "$(interpreter "$python")" env
    uv pip install --quiet --python env "$package"
    env/bin/wristsleep demo -o demo --quiet >/dev/null
    env/bin/wristsleep stage demo/study -o staged --quiet >/dev/null # With the bundled model.
    grep -q '<svg' staged/report.html
    grep -q ',REM,' staged/epochs.csv
    echo "$route on $(env/bin/python --version): demo and stage work"
done
