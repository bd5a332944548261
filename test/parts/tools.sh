# shellcheck shell=bash disable=SC2154
# fi_info and fi_pingpong on both libfabric versions and both links, and the halo example.
# seconds: 10

lists_provider() {
	fi_info -p weft | tee "$scratch/info"
	# Weft alone: no utility provider may be layered over it.
	[[ $(grep ^provider: "$scratch/info" | sort -u) == 'provider: weft' ]]
	grep -q 'type: FI_EP_RDM' "$scratch/info"
}

lists_the_manuals_settings() {
	sed -n 's/^\.It Ev //p' man/fi_weft.7 | sort | tee "$scratch/described" | grep FI_WEFT_LINKS
	fi_info -e | sed -En 's/^# (FI_WEFT_[A-Z_]+): .*/\1/p' | sort | diff "$scratch/described" -
}

# pingpong LINK. It runs isolated because fi_pingpong listens on a fixed port of every interface.
pingpong() {
	use_link "$1"
	FI_WEFT_REPORT=1 test/isolate test/pair fi_pingpong -p weft -e rdm -c -I 4 2>&1 |
		tee "$scratch/output"
	assert_weft_carried "$scratch/output" 2 $((2 * 4 * 1024 * 1024)) "$1"
}

# halo LINK: each of 4 ranks writes two rows of 512 bytes in each of 100 steps.
halo() {
	use_link "$1"
	gcc -O2 -Wall -Wextra -Werror -Iinclude -o "$scratch/halo" examples/halo.c -lfabric
	FI_WEFT_REPORT=1 "$build/util/weft_run" "$scratch/halo" 2>&1 | tee "$scratch/output"
	assert_weft_carried "$scratch/output" 4 409600 "$1"
	[[ $1 != shm || $(report_total "$scratch/output" shm direct_bytes) == 409600 ]]
}

check_tools() {
	(($1 == 1)) || need_conda openmpi5
	check "libfabric $1, fi_info -p weft" on_libfabric "$1" lists_provider
	check "libfabric $1, fi_info -e" on_libfabric "$1" lists_the_manuals_settings
	need_namespaces
	check "libfabric $1, fi_pingpong, shm" on_libfabric "$1" pingpong shm
	check "libfabric $1, fi_pingpong, tcp" on_libfabric "$1" pingpong tcp
}

need_build werror
check "halo example, shm" halo shm
check "halo example, tcp" halo tcp
group check_tools 1
group check_tools 2
