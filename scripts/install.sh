# What ./run installs on Debian 12 or Ubuntu 24.04, and how.
# shellcheck shell=bash disable=SC2034,SC2154 # ./run shares its variables with this file.

build_packages=(
    build-essential ca-certificates check libcurl4-openssl-dev libedit-dev libjansson-dev
    libmicrohttpd-dev libonig-dev libssl-dev libsystemd-dev libutf8proc-dev libuv1-dev
    libxxhash-dev libyaml-dev meson ninja-build pkg-config
)
test_packages=(chromium chromium-driver curl man-db openssl prometheus python3-venv systemd)
# Other versions of these format and warn differently.
lint_packages=(clang-format-14 clang-tidy-14 git python3-venv shellcheck)
fuzz_packages=(clang-14 libclang-rt-14-dev)
package_packages=(debhelper lintian)

cache=${XDG_CACHE_HOME:-$HOME/.cache}/bulkhead
venv=$cache/venv

as_root() {
    if [[ $EUID -eq 0 ]]; then
        "$@"
    else
        sudo "$@"
    fi
}

# Holds a lock until the calling subshell ends, so that several runs may overlap.
lock() {
    mkdir -p "$cache"
    exec 9>"$cache/$1.lock"
    flock 9
}

missing_packages() {
    local package
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            echo "$package"
    done
}

install_packages() (
    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian or Ubuntu; assuming that the equivalents are installed: $*"
        return
    fi
    [[ -n $(missing_packages "$@") ]] || return 0
    lock apt
    mapfile -t missing < <(missing_packages "$@" | sort -u)
    [[ ${#missing[@]} -gt 0 ]] || return 0

    say "Installing ${missing[*]}"
    apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=600)
    report=$("${apt[@]}" update 2>&1 9>&-) || say "apt-get update failed: $report"
    report=$("${apt[@]}" install -y --no-install-recommends "${missing[@]}" 2>&1 9>&-) ||
        fail "$report"
    # The tests start a Prometheus of their own. Debian's would listen on the network for good.
    if [[ " ${missing[*]} " == *" prometheus "* && -d /run/systemd/system ]]; then
        as_root systemctl --quiet disable --now prometheus.service
    fi
)

# A copy of the requirements marks the environment as current.
install_python_packages() (
    requirements=$root/tests/requirements.txt
    lock python
    cmp -s "$requirements" "$venv/requirements.txt" && return

    say "Installing Python packages in $venv"
    { [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"; } &&
        "$venv/bin/pip" install --quiet --constraint "$requirements" uv &&
        "$venv/bin/uv" pip install --quiet --python "$venv/bin/python" -r "$requirements" &&
        cp "$requirements" "$venv/requirements.txt"
)
