# shellcheck shell=bash disable=SC2154
# fabtests 1.17 over shared memory, over TCP, and on libfabric 2.
# packages: xz-utils
# seconds: 130

# run_fabtests LINK NAME
run_fabtests() {
	local logs=$log_root/$part/$2
	use_link "$1"
	FI_WEFT_REPORT=1 test/fabtests/run -o "$logs"
	cat "$logs"/*.log >"$scratch/output"
	assert_links_carried "$scratch/output" "$1"
}

# A provider without connected endpoints makes fi_msg decline to run.
not_run_is_caught() {
	expect_failure 1 '0 passed, 1 failed' \
		test/fabtests/run -p udp -o "$scratch" '^fi_msg$'
}

need_namespaces
need "build fabtests" test/fabtests/build
check "a case that does not run is caught" not_run_is_caught
need_build werror
check "libfabric 1, shm" on_libfabric 1 run_fabtests shm shm
check "libfabric 1, tcp" on_libfabric 1 run_fabtests tcp tcp
need_conda openmpi5
check "libfabric 2, shm" on_libfabric 2 run_fabtests shm libfabric2
