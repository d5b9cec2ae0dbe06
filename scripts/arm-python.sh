#!/usr/bin/env bash
# Makes FOLDER/python/bin/python-arm, a Python for 64-bit ARM under qemu with what the tests need.
# Needs Debian or Ubuntu, and micromamba. Nothing is installed outside FOLDER.
set -euo pipefail

mkdir -p "$1"
folder=$(cd "$1" && pwd)
project=$(cd "$(dirname "$0")/.." && pwd)
version=3.12

micromamba create --quiet --yes --prefix "$folder/python" --platform linux-aarch64 \
    --channel conda-forge "python=$version"

cd "$folder"
apt-get download qemu-user-static libc6-arm64-cross libgcc-s1-arm64-cross libstdc++6-arm64-cross
for package in *.deb; do
    dpkg-deb --extract "$package" debian
    rm "$package"
done

# The versions that the native tests run with.
site="$folder/python/lib/python$version/site-packages"
"$project/.venv/bin/pip" freeze --exclude-editable > constraints.txt
"$project/.venv/bin/pip" install --quiet --disable-pip-version-check --upgrade --target "$site" \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    --python-version "$version" --only-binary :all: --no-compile --constraint constraints.txt \
    click hypothesis jinja2 ml_dtypes mpmath numba pytest pytest-xdist
ln -sfn "$project/genlib" "$site/genlib"
ln -sfn "$project/generated" "$site/genlib_kernels"
ln -sfn "$project/templates" "$site/genlib_templates"

# With -0 this script is `sys.executable`, so the processes that tests start are emulated too.
cat > python/bin/python-arm <<END
#!/bin/sh
exec "$folder/debian/usr/bin/qemu-aarch64-static" -cpu neoverse-n1 \\
    -L "$folder/debian/usr/aarch64-linux-gnu" -0 "\$0" "$folder/python/bin/python$version" "\$@"
END
chmod +x python/bin/python-arm
