# ./run lint and ./run format. Every linter runs even when an earlier one fails.
# shellcheck shell=bash disable=SC2154 # ./run shares its variables with this file.

clang_formatted='\.(c|h|cu|cuh|js)$'
lint_files=()
lint_failures=()

# The folders whose headers each folder may include, besides its own.
declare -A may_include=(
    [base]=''
    [config]='base'
    [kernels]='base config'
    [parallel]='base config kernels'
    [runtime]='base config kernels parallel'
    [clients]='base config'
    [server]='base config kernels parallel runtime clients'
)

check_include_direction() {
    local file line header folder status=0
    while IFS=: read -r file line header; do
        folder=${file%%/*}
        header=${header#*\"}
        [[ -v may_include[$folder] ]] || continue
        [[ " $folder ${may_include[$folder]} " == *" ${header%%/*} "* ]] && continue
        echo "$file:$line: error: $header is not in $folder or a folder that it may include"
        status=1
    done < <(grep -HnoE '^\s*#\s*include\s*"[^"]*' "$@")
    return $status
}

tidy() {
    local file
    configure_build
    for file in "$@"; do
        if grep -qF "/$file\"" "$build/compile_commands.json"; then
            printf '%s\0' "$file"
        else
            say "clang-tidy skips $file, which this build does not compile"
        fi
    done | xargs -0 -r -n 1 -P "$(nproc)" clang-tidy-14 -p "$build" --quiet 2>&1 |
        { grep -vE '^[0-9]+ warnings? generated' || true; }
}

python_tool() {
    install_python_packages && "$venv/bin/python" -m "$@"
}

# lint_with PATTERN LINTER...: runs the linter on those of lint_files that match.
lint_with() {
    local pattern=$1 matching
    shift
    mapfile -t matching < <(printf '%s\n' "${lint_files[@]}" | grep -P "$pattern")
    [[ ${#matching[@]} -eq 0 ]] || "$@" "${matching[@]}" || lint_failures+=("$*")
}

# Fills lint_files with the project's files among the given files and folders; by default all.
select_files() {
    local paths=()
    [[ $# -eq 0 ]] || mapfile -t paths < <(realpath -e --relative-to="$root" -- "$@")
    [[ ${#paths[@]} -eq $# ]] || exit 1
    cd "$root" || exit 1
    mapfile -t lint_files < <(git ls-files --cached --others --exclude-standard -- "${paths[@]}" |
        grep -vxFf <(git ls-files --deleted) | grep -v '^tests/fuzz/seeds/')
}

report_failures() {
    [[ ${#lint_failures[@]} -eq 0 ]] ||
        fail "these found faults:$(printf '\n  %s' "${lint_failures[@]}")"
}

run_lint() {
    install_packages "${lint_packages[@]}"
    select_files "$@"
    lint_with "$clang_formatted" clang-format-14 --dry-run --Werror
    lint_with '\.(c|h|cu|cuh)$' check_include_direction
    lint_with '(^|/)(run|postinst|prerm)$|\.sh$' shellcheck --external-sources
    lint_with '\.c$' tidy
    lint_with '\.py$' python_tool ruff check --quiet
    lint_with '\.py$' python_tool ruff format --check --quiet
    lint_with '^(?!tests/).*\.py$' python_tool mypy --no-error-summary
    report_failures
    say "Lint is clean"
}

run_format() {
    install_packages "${lint_packages[@]}"
    select_files "$@"
    lint_with "$clang_formatted" clang-format-14 -i
    lint_with '\.py$' python_tool ruff check --quiet --select I --fix
    lint_with '\.py$' python_tool ruff format --quiet
    report_failures
}
