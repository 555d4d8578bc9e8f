# Sourced by the other scripts: installs what is missing, and builds.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# shellcheck disable=SC2034 # the scripts that source this use it
BUILD_PACKAGES=(gcc libc6-dev meson ninja-build pkg-config ca-certificates libcjson-dev libpcre2-dev
    libutf8proc-dev libxxhash-dev libcsv-dev libcurl4-openssl-dev libssl-dev libedit-dev
    glslc libvulkan-dev)

# install_packages NAME...: through apt. Elsewhere it names them, and leaves the build to find out.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This needs your system's equivalents of these Debian packages: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# build FOLDER [MESON OPTION...]
build() {
    local folder=$1 again=()
    shift
    [[ ! -f $folder/build.ninja ]] || again=(--reconfigure)
    if [[ ! -f $folder/build.ninja || $# -gt 0 ]]; then
        local report
        report=$(meson setup "${again[@]}" "$folder" "$@" 2>&1) || {
            echo "$report" >&2
            return 1
        }
    fi
    ninja -C "$folder" >&2
}

# install_from_conda LIST FOLDER [COMMAND...]: the packages in that file, and then what the command adds.
install_from_conda() {
    local list=$1 folder=$2 action=create
    shift 2
    ! cmp -s "$list" "$folder/packages.txt" || return 0
    if ! command -v micromamba >/dev/null; then
        echo "What $list names comes from conda-forge: install micromamba (https://mamba.readthedocs.io) first." >&2
        return 1
    fi
    [[ ! -d $folder/conda-meta ]] || action=install
    echo "Installing $list in $folder" >&2
    micromamba "$action" -y -q -p "$folder" -c conda-forge --override-channels -f "$list" >&2 &&
        "${@:-true}" >&2 &&
        cp "$list" "$folder/packages.txt"
}

# Puts PyTorch, transformers, PEFT, llama.cpp and the Python linters first on PATH. They take about
# 2 GB, in $HONE_PEERS or the user's cache.
use_peers() {
    local folder=${HONE_PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/hone-peers}
    # Their dependencies are here already, or not needed: trl serves only for the templates in it.
    install_from_conda tests/peers/packages.txt "$folder" \
        "$folder/bin/python" -m pip install -q --root-user-action=ignore --no-deps gguf==0.19.0 trl==1.21.0
    PATH=$folder/bin:$PATH
}

# A Vulkan driver for the CPU, the validation layer and glslc, in $HONE_LAVAPIPE or the user's cache.
# Debian's are too old for cooperative matrices.
use_lavapipe() {
    local folder=${HONE_LAVAPIPE:-${XDG_CACHE_HOME:-$HOME/.cache}/hone-lavapipe}
    install_from_conda tests/vulkan/packages.txt "$folder" && export HONE_LAVAPIPE=$folder
}
