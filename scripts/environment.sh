# Shared by scripts/xce and scripts/test, which set $root first.

# prepare_environment NAME PINS... sets $environment to a ready .venv-NAME.
prepare_environment() {
    environment=$root/.venv-$1
    shift
    # A virtual environment can't be moved, so its path is part of what it was made from.
    recipe=$(printf '%s\n' "$root" && cd "$root/scripts" && cat "$@" ../pyproject.toml | cksum)
    if [ -x "$environment/bin/python" ] && [ -f "$environment/ready" ] &&
        [ "$(cat "$environment/ready")" = "$recipe" ]; then
        return
    fi
    find_python
    "$python" -I "$root/scripts/environment.py" "$environment" "$recipe" "$@" </dev/null >&2
}

find_python() {
    lacks_venv=
    for python in "${XCE_PYTHON:-python3}" python3.13 python3.12 python3.11 python3.14 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' </dev/null 2>/dev/null
        then
            "$python" -c 'import ensurepip, venv' </dev/null 2>/dev/null && return
            lacks_venv=${lacks_venv:-$python}
        fi
        [ -z "${XCE_PYTHON:-}" ] || break
    done
    if [ -n "$lacks_venv" ]; then
        echo "Error: $lacks_venv can't make virtual environments. Install its venv module" \
            "(on Debian and Ubuntu: apt install python3-venv), and run this again." >&2
    elif [ -n "${XCE_PYTHON:-}" ]; then
        echo "Error: \$XCE_PYTHON does not name Python 3.11 or later. Correct it or unset it." >&2
    else
        echo "Error: XCE needs Python 3.11 or later, and \$PATH has none." \
            "Install one, or name it in \$XCE_PYTHON." >&2
    fi
    exit 1
}
