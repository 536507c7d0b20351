# shellcheck shell=bash
# Sourced by the scripts that install programs into a cache outside the checkout.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/cked

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# install_once DIR COMMAND... makes DIR, unless it exists, by running
# COMMAND in an empty folder. DIR appears whole or not at all, so a second
# caller waits for the first, and an interrupted run leaves nothing to trust.
install_once() {
	local dir=$1
	shift
	[[ -d $dir ]] && return
	mkdir -p "${dir%/*}"
	(
		flock 9
		[[ -d $dir ]] && exit
		rm -rf "$dir".partial.*
		stage=$(mktemp -d "$dir.partial.XXXXXX")
		trap 'rm -rf "$stage"' EXIT
		cd "$stage" || exit
		"$@" >&2
		mv -T "$stage" "$dir"
	) 9>"$dir.lock"
}

# conda_client prints the path of micromamba or conda, and fails if there is neither.
conda_client() {
	command -v micromamba || command -v conda
}

# from_conda_forge "PROGRAM..." PACKAGE... puts the packages' named programs in the current folder.
from_conda_forge() {
	local programs=$1 program
	shift
	echo "Installing $* from conda-forge"
	"$(conda_client)" create --quiet --yes --prefix "$PWD/env" --override-channels --channel conda-forge "$@" ||
		die "could not install $* from conda-forge; see the message above"
	for program in $programs; do
		cp -L "env/bin/$program" .
	done
	rm -rf env
}

# private_apt ARGUMENT... runs apt-get with package lists and downloads of its own, in ./apt. It
# needs no root, and does not depend on the age of the machine's lists.
private_apt() {
	local options=(-qq -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
	if [[ ! -d apt ]]; then
		mkdir -p apt/{lists,archives}/partial
		apt-get "${options[@]}" update || return
	fi
	apt-get "${options[@]}" "$@"
}

# unpack_from_debian PACKAGE... unpacks the packages into ./root, with those that they need and this machine lacks.
unpack_from_debian() {
	local deb
	private_apt install --download-only --reinstall --no-install-recommends "$@" || return
	for deb in apt/archives/*.deb; do
		dpkg-deb --extract "$deb" root || return
	done
	rm -rf apt
}
