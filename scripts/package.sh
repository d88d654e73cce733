# ./run package: builds a .deb from a copy of the tree, with deploy/debian as its debian folder.
# shellcheck shell=bash disable=SC2154 # ./run shares its variables with this file.

write_changelog() {
    local version
    version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" "$root/meson.build")
    printf 'bulkhead (%s) unstable; urgency=medium\n\n  * Built by ./run package.\n\n -- %s  %s\n' \
        "$version" "$(sed -n 's/^Maintainer: //p' "$root/deploy/debian/control")" "$(date -R)"
}

run_package() {
    local folder=$root/build-package report
    install_packages "${build_packages[@]}" "${package_packages[@]}"
    mention_missing_cuda
    rm -rf "$folder"
    mkdir -p "$folder/source"
    tar -C "$root" --exclude=./build --exclude='./build-*' --exclude='./.*' -c . |
        tar -C "$folder/source" -x
    cp -r "$root/deploy/debian" "$folder/source/"
    write_changelog >"$folder/source/debian/changelog"

    say "Building the package"
    report=$(cd "$folder/source" && DEB_BUILD_OPTIONS="noautodbgsym ${DEB_BUILD_OPTIONS:-}" \
        dpkg-buildpackage --build=binary --no-sign 2>&1) || fail "$report"
    rm -rf "$folder/source"
    lintian --allow-root --fail-on error "$folder"/bulkhead_*.deb
    say "Made $(du -h "$folder"/bulkhead_*.deb)"
}
