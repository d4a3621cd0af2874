#!/usr/bin/env bash
# Build an image and check it offline: docker/build.sh [runtime|reference]
# Uses Docker, or else buildah as root. BASE names another base image.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() { echo "$*" >&2; exit 1; }

target=${1:-runtime}
case $target in
    runtime) image=jagsflow ;;
    reference) image=jagsflow:reference ;;
    *) fail "There is no target '$target'. Choose runtime or reference." ;;
esac

if docker info >/dev/null 2>&1; then
    engine=docker
elif command -v buildah >/dev/null && ((EUID == 0)); then
    engine=buildah
    export BUILDAH_ISOLATION=chroot # needs no container runtime
else
    fail "No Docker engine answers. Start one, or install buildah and debootstrap and run as root."
fi

work=$(mktemp -d)
container=
trap '[[ -z $container ]] || buildah rm "$container" >/dev/null; rm -rf "$work"' EXIT

# A machine without an engine may reach no image registry either, so make Debian from its packages.
make_base() {
    buildah inspect --type image "$BASE" >/dev/null 2>&1 && return
    command -v debootstrap >/dev/null || fail "Install debootstrap, or set BASE to a Debian 13 image."
    debootstrap --variant=minbase trixie "$work/base" >"$work/log" || fail "$(tail "$work/log")"
    rm -rf "$work"/base/{var/cache/apt,var/lib/apt/lists,usr/share/{doc,locale,man}}/*
    rm -f "$work"/base/etc/{hostname,resolv.conf} # copied from this machine
    container=$(buildah from scratch)
    buildah add --quiet "$container" "$work/base" /
    buildah config --env PATH=/usr/sbin:/usr/bin "$container"
    buildah commit --quiet --rm "$container" "$BASE"
    container=
}

pip_setting() { printenv "$1" || python3 -m pip config get "global.$2" 2>/dev/null || true; }

# This machine's index and certificates go in as secrets, which no layer keeps.
build() {
    local index certificates options=(--secret "id=pip,src=$work/pip.conf")
    index=$(pip_setting PIP_INDEX_URL index-url)
    certificates=$(pip_setting PIP_CERT cert)
    echo "[global]" >"$work/pip.conf"
    [[ -z $index ]] || echo "index-url = $index" >>"$work/pip.conf"
    if [[ -n $certificates ]]; then
        echo "cert = /run/secrets/certificates" >>"$work/pip.conf"
        options+=(--secret "id=certificates,src=$certificates")
    fi
    for name in BASE http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY; do
        [[ -z ${!name:-} ]] || options+=(--build-arg "$name=${!name}")
    done
    "$engine" build "${options[@]}" --file docker/Dockerfile --target "$target" --tag "$image" .
}

# run USER PROGRAM [ARGUMENT...], with no network. An empty USER or PROGRAM is the image's own.
run() {
    local user=$1 program=$2
    shift 2
    local options=(--volume "$work/data:/data" ${user:+--user "$user"})
    if [[ $engine == docker ]]; then
        docker run --rm --network none "${options[@]}" ${program:+--entrypoint "$program"} \
            "$image" "$@"
    else
        local entrypoint='{{range .OCIv1.Config.Entrypoint}}{{.}} {{end}}' words
        read -ra words <<<"${program:-$(buildah inspect --format "$entrypoint" "$container")}"
        unshare --net buildah run "${options[@]}" "$container" -- "${words[@]}" "$@"
    fi
}

check_runtime() {
    cp models/classic/results.csv docker/check.py "$work/data"
    chmod -R a+rX "$work/data"
    [[ $(run "" id -u) -gt 0 ]] || fail "The image runs as root."
    run "" sh -c 'command -v jags && ! command -v cc' || fail "The image must have jags and no cc."
    run "" "" doctor
    run "" python -c 'import distributed' || fail "The image lacks Dask, which --scheduler needs."
    run "" python check.py /tmp/out
    run "$guest" "" fit results.csv "x ~ 1" --family exponential --seed 1 --out out
    [[ -n $(find "$work/data/out" -name fit.nc -user "${guest%:*}") ]] ||
        fail "The results do not belong to the user who asked for them."
    run "$guest" python check.py other
}

# Works on a copy, and shows which outputs differ from the checkout's.
check_reference() {
    cp -R Makefile docs models tests "$work/data"
    chmod -R a+rwX "$work/data"
    run "$guest" ""
    git --no-pager diff --no-index --stat tests/reference "$work/data/tests/reference" || true
}

if [[ $engine == buildah && -z ${BASE:-} ]]; then
    BASE=localhost/jagsflow-base:trixie
    make_base
fi
build
[[ $engine == docker ]] || container=$(buildah from --pull-never "$image")

# Root would prove nothing about permissions, so it borrows an id that the image does not know.
guest=$(id -u):$(id -g)
((EUID)) || guest=4321:4321
mkdir -m 777 "$work/data"
"check_$target"
echo "Built and checked $image with $engine."
