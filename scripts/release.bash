# shellcheck shell=bash
# Sourced, in the root of the checkout, by the scripts that build the programs as they are released.
# They all build in this one way, so that they share Go's compiled packages.

if [[ -z ${VERSION-} ]] && ! git rev-parse HEAD &>/dev/null; then
	echo "this is no git checkout, so it has no version; set VERSION, as in VERSION=v1.2.3" >&2
	exit 1
fi
version=${VERSION:-$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null ||
	echo "v0.0.0+$(git rev-list --count HEAD).$(git describe --always --exclude '*' --dirty)")}
if [[ ! $version =~ ^v[0-9][0-9A-Za-z.+-]*$ ]]; then
	echo "VERSION is \"$version\"; write it like v1.2.3" >&2
	exit 1
fi
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || echo 0)}
host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)

# build OS/ARCH... writes cked and ckecli to bin/OS/ARCH.
build() {
	local known target
	known=$(go tool dist list)
	for target; do
		if ! grep -qxF -e "$target" <<<"$known"; then
			echo "TARGETS holds \"$target\"; write platforms like linux/amd64, with spaces between them" >&2
			exit 1
		fi
	done
	for target; do
		echo "building $version for $target" >&2
		CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go build -trimpath -o "bin/$target/" \
			-ldflags "-s -w -X $(go list -m)/internal/version.version=$version" ./cmd/cked ./cmd/ckecli
	done
}
