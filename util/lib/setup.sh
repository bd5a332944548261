# shellcheck shell=bash
# Set-up that the commands share: Debian packages, conda-forge environments and build trees.
# Everything runs from the top of the source tree and writes under build/.

build_root=$PWD/build
jobs=$(nproc)

build_packages=(gcc libc6-dev make autoconf automake libtool pkgconf libfabric-dev libsodium-dev
	uthash-dev libbsd-dev opencl-c-headers libibverbs-dev)

# Each build tree's options for configure.
declare -A build_options=(
	[release]=""
	[werror]="--enable-werror"
	[asan]="--enable-werror --enable-sanitizer=address,undefined"
	[tsan]="--enable-werror --enable-sanitizer=thread"
	[fuzz]="--enable-werror --enable-sanitizer=fuzzer-no-link,address,undefined CC=clang"
)

# Each conda-forge environment's packages.
declare -A conda_packages=(
	[openmpi5]="libfabric=2 openmpi=5 ucx"
	[mpich5]="libfabric=2 mpich=5"
)

die() {
	echo "util/run: $*" >&2
	exit 1
}

# quietly DESCRIPTION COMMAND...: shows the command's output only if it fails.
quietly() {
	local log=$build_root/setup.$BASHPID.log
	echo "$1..."
	shift
	mkdir -p "$build_root"
	"$@" >"$log" 2>&1 || {
		tail -n 60 "$log" >&2
		die "$1 failed; its whole output is in $log"
	}
	rm "$log"
}

# install_packages PACKAGE...: installs those that are missing, and what a build needs.
install_packages() {
	local package missing=() as_root=()
	command -v dpkg-query >/dev/null ||
		die "this needs Debian's package tools; elsewhere, use ./configure && make"
	for package in "${build_packages[@]}" "$@"; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>&1) == installed* ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0

	if ((EUID != 0)); then
		command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
		as_root=(sudo)
	fi
	quietly "Updating the package lists" "${as_root[@]}" apt-get update
	quietly "Installing ${missing[*]}" "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-install-recommends "${missing[@]}"
}

have_micromamba() {
	command -v micromamba >/dev/null
}

conda_prefix() {
	echo "$build_root/conda/$1"
}

# create_conda_env NAME. A symbolic link at build/conda/NAME selects an environment of your own.
create_conda_env() {
	local prefix packages
	prefix=$(conda_prefix "$1")
	read -ra packages <<<"${conda_packages[$1]}"
	[[ -L $prefix ]] && return
	grep -qsxF "${packages[*]}" "$prefix/.packages" && return

	rm -rf "$prefix"
	quietly "Installing ${packages[*]} from conda-forge" micromamba create --yes \
		--prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
	echo "${packages[*]}" >"$prefix/.packages"
}

generate_configure() {
	mkdir -p "$build_root"
	[[ -x configure && -f Makefile.in ]] || quietly "Generating configure" ./autogen.sh
}

# build_weft NAME [MAKE-ARGUMENT...]: brings the tree build/NAME up to date.
build_weft() {
	local name=$1 dir=$build_root/$1 options
	shift
	read -ra options <<<"${build_options[$name]}"
	# Sanitized code compiles much faster this way, and its reports need only line numbers.
	[[ ${options[*]} != *sanitizer* ]] || options+=("CFLAGS=-O1 -g1")

	generate_configure
	mkdir -p "$dir"
	[[ -f $dir/Makefile ]] ||
		quietly "Configuring build/$name" env -C "$dir" ../../configure "${options[@]}"
	quietly "Building build/$name" nice make -C "$dir" -j "$jobs" "$@"
}
