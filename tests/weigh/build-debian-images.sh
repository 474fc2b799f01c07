#!/bin/sh
# Builds real Debian images of nginx, Redis and a Flask application on one base, laid out and configured like the
# official ones. They become the OCI layouts DIR/nginx, DIR/redis and DIR/flask, each tagged `latest`.
# Needs root, mmdebstrap and umoci. Packages come from this machine's own apt sources.
#
#   tests/weigh/build-debian-images.sh DIR
set -eu

images=${1:?name the directory in which to make the layouts}
for name in nginx redis flask; do
    [ ! -e "$images/$name" ] || { echo "$images/$name exists already" >&2; exit 1; }
done
suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
root=$work/bundle/rootfs

sources=/etc/apt/sources.list.d/debian.sources
[ -f "$sources" ] || sources=/etc/apt/sources.list

# A hook that only downloads packages, so that they can be installed in a layer of their own.
download() {
    debs=$work/$1-debs
    shift
    echo "mkdir -p $debs/partial && APT_CONFIG=\$MMDEBSTRAP_APT_CONFIG apt-get -qq install --download-only \
        -o Dir::Cache::Archives=$debs $*"
}

# The base is a slim one, without manuals and translations. The hook keeps out usrmerge, which would bring all of Perl.
mmdebstrap --quiet --mode=root --variant=minbase --skip=check/empty \
    --hook-dir=/usr/share/mmdebstrap/hooks/merged-usr \
    --aptopt='Acquire::Check-Valid-Until "false"' \
    --dpkgopt='force-unsafe-io' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/info/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --customize-hook="$(download nginx nginx libnginx-mod-http-xslt-filter libnginx-mod-http-geoip \
        libnginx-mod-http-image-filter gettext-base curl ca-certificates)" \
    --customize-hook="$(download redis redis-server)" \
    --customize-hook="$(download flask python3-flask tzdata)" \
    "$suite" "$work/base" "$sources"
rm -f "$work"/base/etc/apt/sources.list "$work"/base/etc/apt/sources.list.d/* "$work"/base/etc/resolv.conf \
    "$work"/base/etc/hostname

layer() {
    umoci repack --refresh-bundle --history.created_by "$1" --image "$image" "$work/bundle"
}

install_downloaded() {
    mv "$work/$1-debs" "$root/debs"
    printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
    chmod 755 "$root/usr/sbin/policy-rc.d"
    # Python has pre-dependencies, which dpkg would want configured before it unpacks the rest.
    DEBIAN_FRONTEND=noninteractive LC_ALL=C chroot "$root" \
        sh -c 'dpkg --force-depends --unpack /debs/*.deb && dpkg --configure --pending' >"$work/dpkg.log" 2>&1 ||
        { cat "$work/dpkg.log" >&2; exit 1; }
    rm -r "$root/debs" "$root/usr/sbin/policy-rc.d"
}

# A bundle remembers the configuration that it was unpacked with, so each image needs a fresh one.
begin() {
    image=$work/$1:latest
    rm -rf "$work/bundle"
    umoci unpack --image "$image" "$work/bundle"
}

configure() {
    instruction=$1
    shift
    umoci config --image "$image" --history.created_by "$instruction" "$@"
}

umoci init --layout "$work/nginx"
umoci new --image "$work/nginx:latest"
begin nginx
cp -a "$work/base/." "$root"
layer "mmdebstrap --variant=minbase $suite"
configure 'CMD ["bash"]' --config.cmd bash \
    --config.env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
cp -a "$work/nginx" "$work/redis"
cp -a "$work/nginx" "$work/flask"

begin nginx
install_downloaded nginx
ln -sf /dev/stdout "$root/var/log/nginx/access.log"
ln -sf /dev/stderr "$root/var/log/nginx/error.log"
# The official image listens on IPv6 only where the kernel has it.
sed -i '/listen \[::\]/d' "$root/etc/nginx/sites-available/default"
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

configure 'CMD ["nginx", "-g", "daemon off;"]' --config.exposedports 80/tcp --config.stopsignal SIGQUIT \
    --config.entrypoint /docker-entrypoint.sh --config.cmd nginx --config.cmd -g --config.cmd 'daemon off;'

begin redis
install_downloaded redis
layer "RUN apt-get install redis-server"

chroot "$root" install -d -o redis -g redis /data
layer "RUN mkdir /data && chown redis:redis /data"

# As the last word, `--save` turns saving off.
configure 'CMD ["redis-server", "--protected-mode", "no", "--save"]' --config.exposedports 6379/tcp \
    --config.stopsignal SIGTERM --config.user redis --config.workingdir /data --config.volume /data \
    --config.cmd redis-server --config.cmd --protected-mode --config.cmd no --config.cmd --save

begin flask
install_downloaded flask
layer "RUN apt-get install python3-flask"

mkdir -p "$root/app/templates"
cat >"$root/app/app.py" <<'END'
from flask import Flask, render_template

app = Flask(__name__)


@app.get("/")
def home() -> str:
    return render_template("home.html", name="world")


@app.get("/late")
def late() -> str:
    return render_template("late.html")
END
echo '<h1>Hello, {{ name }}</h1>' >"$root/app/templates/home.html"
echo '<h1>This template is read only when it is asked for</h1>' >"$root/app/templates/late.html"
layer "COPY app /app"

configure 'CMD ["flask", "run", "--host=0.0.0.0"]' --config.exposedports 5000/tcp --config.stopsignal SIGINT \
    --config.user nobody --config.workingdir /app --config.cmd flask --config.cmd run --config.cmd --host=0.0.0.0

mkdir -p "$images"
for name in nginx redis flask; do
    umoci gc --layout "$work/$name"
    chmod -R a+rX "$work/$name"
    mv "$work/$name" "$images/$name"
done
