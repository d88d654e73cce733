# What ./run installs on Debian 12 or Ubuntu 24.04, and how.
# shellcheck shell=bash disable=SC2034,SC2154 # ./run shares its variables with this file.

build_packages=(
    build-essential ca-certificates check libcurl4-openssl-dev libedit-dev libjansson-dev
    libmicrohttpd-dev libonig-dev libssl-dev libutf8proc-dev libuv1-dev libyaml-dev
    meson ninja-build pkg-config
)
test_packages=(chromium chromium-driver curl man-db openssl prometheus python3-venv systemd)
# Other versions of these format and warn differently.
lint_packages=(clang-format-14 clang-tidy-14 git python3-venv shellcheck)
fuzz_packages=(clang-14 libclang-rt-14-dev)
package_packages=(debhelper lintian)

venv=${XDG_CACHE_HOME:-$HOME/.cache}/bulkhead/venv

as_root() {
    if [[ $EUID -eq 0 ]]; then
        "$@"
    else
        sudo "$@"
    fi
}

install_packages() {
    local package missing=() report
    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian or Ubuntu; assuming that the equivalents are installed: $*"
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    [[ ${#missing[@]} -gt 0 ]] || return 0

    say "Installing ${missing[*]}"
    local apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=600)
    report=$("${apt[@]}" update 2>&1) || say "apt-get update failed: $report"
    report=$("${apt[@]}" install -y --no-install-recommends "${missing[@]}" 2>&1) || fail "$report"
}

# A copy of the requirements marks the environment as current. The lock lets lint and test overlap.
install_python_packages() (
    local requirements=$root/tests/requirements.txt
    mkdir -p "$venv"
    exec 9>"$venv/lock"
    flock 9
    cmp -s "$requirements" "$venv/requirements.txt" && return

    say "Installing Python packages in $venv"
    [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --constraint "$requirements" uv
    "$venv/bin/uv" pip install --quiet --python "$venv/bin/python" --requirement "$requirements"
    cp "$requirements" "$venv/requirements.txt"
)
