#!/bin/sh
# Builds a real Debian image with nginx, in layers like those of nginx:latest, as an OCI layout tagged `latest`.
# Needs root, mmdebstrap and umoci. Packages come from this machine's own apt sources.
#
#   tests/weigh/build-debian-nginx.sh LAYOUT
set -eu

layout=${1:?name the directory to create}
image=$layout:latest
suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
root=$work/bundle/rootfs

sources=/etc/apt/sources.list.d/debian.sources
[ -f "$sources" ] || sources=/etc/apt/sources.list

# The base is a slim one, without manuals and translations. The hook keeps out usrmerge, which would bring all of Perl.
# nginx and its modules are only downloaded here, so that they can be installed in a layer of their own.
mmdebstrap --quiet --mode=root --variant=minbase --skip=check/empty \
    --hook-dir=/usr/share/mmdebstrap/hooks/merged-usr \
    --aptopt='Acquire::Check-Valid-Until "false"' \
    --dpkgopt='force-unsafe-io' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/info/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --customize-hook="mkdir -p $work/debs/partial && APT_CONFIG=\$MMDEBSTRAP_APT_CONFIG apt-get -qq install \
        --download-only -o Dir::Cache::Archives=$work/debs nginx libnginx-mod-http-xslt-filter \
        libnginx-mod-http-geoip libnginx-mod-http-image-filter gettext-base curl ca-certificates" \
    "$suite" "$work/base" "$sources"
rm -f "$work"/base/etc/apt/sources.list "$work"/base/etc/apt/sources.list.d/* "$work"/base/etc/resolv.conf \
    "$work"/base/etc/hostname

layer() {
    umoci repack --refresh-bundle --history.created_by "$1" --image "$image" "$work/bundle"
}

umoci init --layout "$layout"
umoci new --image "$image"
umoci unpack --image "$image" "$work/bundle"
cp -a "$work/base/." "$root"
layer "mmdebstrap --variant=minbase $suite"

mv "$work/debs" "$root/debs"
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
chmod 755 "$root/usr/sbin/policy-rc.d"
DEBIAN_FRONTEND=noninteractive LC_ALL=C chroot "$root" \
    sh -c 'dpkg --unpack /debs/*.deb && dpkg --configure --pending' >"$work/dpkg.log" 2>&1 ||
    { cat "$work/dpkg.log" >&2; exit 1; }
rm -r "$root/debs" "$root/usr/sbin/policy-rc.d"
layer "RUN apt-get install nginx, its modules, gettext-base and curl"

printf '#!/bin/sh\nset -e\nrun-parts /docker-entrypoint.d\nexec "$@"\n' >"$root/docker-entrypoint.sh"
chmod 755 "$root/docker-entrypoint.sh"
layer "COPY docker-entrypoint.sh /"

mkdir "$root/docker-entrypoint.d"
printf '#!/bin/sh\nnginx -t\n' >"$root/docker-entrypoint.d/10-check"
chmod 755 "$root/docker-entrypoint.d/10-check"
layer "COPY 10-check /docker-entrypoint.d"

rm -r "$root"/var/log/*.log "$root"/var/cache/debconf/*-old "$root"/var/lib/dpkg/*-old
layer "RUN rm logs and old databases"

umoci config --image "$image" --history.created_by 'CMD ["nginx", "-g", "daemon off;"]' \
    --config.env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    --config.entrypoint /docker-entrypoint.sh --config.cmd nginx --config.cmd -g --config.cmd 'daemon off;'
umoci gc --layout "$layout"
chmod -R a+rX "$layout"
