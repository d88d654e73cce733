# ./run lint and ./run format. Every linter runs even when an earlier one fails.
# shellcheck shell=bash disable=SC2154 # ./run shares its variables with this file.

clang_formatted='\.(c|h|cu|cuh|js)$'
lint_files=()
lint_failures=()

# Each row is a folder, then the folders that it stands on, which must have earlier rows. A file may
# include headers of its own folder and of any that it stands on, directly or through others.
# A top folder's row covers all within it, unless one of those has a row: then each needs its own.
include_order='
base
config                               base
kernels                              config
parallel                             kernels

runtime/hub                          parallel

runtime/text/tokenizer/tokens        parallel
runtime/text/tokenizer/file          runtime/text/tokenizer/tokens
runtime/text/tokenizer/characters    runtime/text/tokenizer/tokens
runtime/text/tokenizer/stages        runtime/text/tokenizer/file runtime/text/tokenizer/characters
runtime/text/tokenizer               runtime/text/tokenizer/stages
runtime/text/template/jinja/values   runtime/text/tokenizer
runtime/text/template/jinja/library  runtime/text/template/jinja/values
runtime/text/template/jinja/syntax   runtime/text/template/jinja/library
runtime/text/template/jinja          runtime/text/template/jinja/syntax
runtime/text/template/history        runtime/text/template/jinja
runtime/text/template                runtime/text/template/history
runtime/text/grammar/storage         runtime/text/template
runtime/text/grammar/terms           runtime/text/grammar/storage
runtime/text/grammar/program         runtime/text/grammar/terms
runtime/text/grammar/schema          runtime/text/grammar/program
runtime/text/grammar/masks           runtime/text/grammar/schema
runtime/text/grammar                 runtime/text/grammar/masks
runtime/text/reply/reading           runtime/text/grammar
runtime/text/reply/formats           runtime/text/reply/reading
runtime/text/reply                   runtime/text/reply/formats

runtime/model/checkpoint             parallel
runtime/model/checkpoint/quantization runtime/model/checkpoint
runtime/model/describe               runtime/model/checkpoint/quantization
runtime/model/weights                runtime/model/describe
runtime/model/blocks                 runtime/model/weights
runtime/model/adapters               runtime/model/blocks
runtime/model/pooling                runtime/model/weights
runtime/model                        runtime/model/adapters runtime/model/pooling
runtime/model/drafters               runtime/model

runtime/ranks/wire                   runtime/model
runtime/ranks/worker                 runtime/ranks/wire
runtime/ranks/placement              runtime/ranks/wire runtime/hub
runtime/ranks/front                  runtime/ranks/placement
runtime/ranks/check                  runtime/ranks/front
runtime/ranks/agent                  runtime/ranks/front

runtime/engine/request               runtime/hub runtime/text/reply runtime/model
runtime/engine/cache                 runtime/engine/request
runtime/engine/drafts                runtime/engine/request
runtime/engine/roster                runtime/engine/cache
runtime/engine/schedule              runtime/engine/roster runtime/engine/drafts
runtime/engine/batcher               runtime/engine/schedule
runtime/engine/fleet                 runtime/engine/batcher runtime/ranks/front
runtime/engine/thread                runtime/engine/fleet
runtime/engine                       runtime/engine/thread

clients                              config

server/http                          config
server/access                        config
server/api                           runtime/engine
server/api/model                     server/api
server/api/request                   server/api/model
server/api/readers                   server/api/request
server/api/reply                     server/api/request
server/formats                       server/api/readers server/api/reply
server/formats/translation           server/formats
server/formats/responses             server/formats/translation
server/formats/messages              server/formats/translation
server/formats/vectors               server/formats
server/metrics                       runtime/engine server/access
server/calls                         server/http server/api/reply server/metrics
server/admin                         server/calls
server/routes                        server/admin server/formats/responses server/formats/messages server/formats/vectors clients
server                               server/routes runtime/ranks/worker runtime/ranks/check runtime/ranks/agent
'
declare -A may_include=() # For each row, all the rows that it may include, between spaces.
declare -A row_for_each_folder=() # For each top folder in the table, true or false.

read_include_order() {
    local folder supports support
    while read -r folder supports; do
        [[ -n $folder ]] || continue
        may_include[$folder]=" $folder "
        for support in $supports; do
            if [[ ! -v may_include[$support] ]]; then
                echo "error: in include_order, $folder stands on $support, which has no earlier row"
                return 1
            fi
            may_include[$folder]+=${may_include[$support]}
        done
        [[ $folder != */* ]] || row_for_each_folder[${folder%%/*}]=true
        : "${row_for_each_folder[${folder%%/*}]:=false}"
    done <<<"$include_order"
}

# row_of PATH: the row of include_order that the file needs.
row_of() {
    if "${row_for_each_folder[${1%%/*}]:-false}"; then
        echo "${1%/*}"
    else
        echo "${1%%/*}"
    fi
}

check_includes_of() {
    local file=$1 folder line header status=0
    folder=$(row_of "$file")
    if [[ ! -v may_include[$folder] ]]; then
        echo "$file: error: $folder has no row in include_order, in scripts/lint.sh"
        return 1
    fi
    while IFS=: read -r line header; do
        header=${header#*\"}
        [[ ${may_include[$folder]} == *" $(row_of "$header") "* ]] && continue
        echo "$file:$line: error: $header is not in $folder or a folder that it may include"
        status=1
    done < <(grep -noE '^\s*#\s*include\s*"[^"]*' "$file")
    return $status
}

check_include_direction() {
    local file status=0
    read_include_order || return
    for file in "$@"; do
        [[ -v row_for_each_folder[${file%%/*}] ]] || continue
        check_includes_of "$file" || status=1
    done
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
