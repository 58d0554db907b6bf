#!/usr/bin/env bash
# Install lamelkit into clean environments outside the checkout, and use it there.
#   scripts/check_install.sh        from a freshly built wheel
#   scripts/check_install.sh git    from this repository's HEAD, by its git URL
# NEWEST_PYTHON names the interpreter for the base install; the default is the newest at hand.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
make -C "$root" --silent .tools/bin/uv
uv=$root/.tools/bin/uv
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

if [ "${1:-}" = git ]; then
    source=git+file://$root
else
    "$uv" build --quiet --out-dir dist "$root"
    source=file://$(realpath dist/*.whl)
fi

newest=$(find ~/.pyenv/versions -path '*/3.1[2-9]*/bin/python3' 2>/dev/null | sort -V | tail -n 1 || true)
"$uv" venv --quiet --python "${NEWEST_PYTHON:-${newest:-python3}}" base
"$uv" pip install --quiet --compile-bytecode --python base "lamelkit @ $source" pytest
base/bin/python -c 'import sys, numpy, pandas; print(sys.version, "NumPy", numpy.__version__, "pandas", pandas.__version__)'
base/bin/python -c 'import lamelkit as lk; lk.load_qm9()["M06_TZP"][::60].to_csv("shots.csv")'
base/bin/lamelkit fit shots.csv --support qm9 -o model | tail -n 8
base/bin/lamelkit predict model shots.csv -o out.csv
cp -r "$root/tests" .
base/bin/pytest -q -p no:cacheprovider tests/test_{ridge,lamel,bayesian,reading,commands}.py

"$uv" venv --quiet --python 3.11 book
"$uv" pip install --quiet --compile-bytecode --python book -c "$root/constraints.txt" "lamelkit[book] @ $source"
book/bin/lamelkit book setup --strict --out site
test -s site/html/index.html -a -s site/results/setup.csv
