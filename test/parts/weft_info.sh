# shellcheck shell=bash disable=SC2154
# weft_info's findings, remedies and launch lines.
# packages: openmpi-bin libopenmpi-dev pocl-opencl-icd
# seconds: 6

export POCL_CACHE_DIR=$build_root/pocl

# run_info STATUS [LAUNCHER...]: each finding, with its remedy, becomes one line of $scratch/found.
run_info() {
	local status=0
	"${@:2}" "$build/util/weft_info" >"$scratch/output" 2>&1 || status=$?
	cat "$scratch/output"
	sed -Ez 's/\n {20,}/ /g; s/ +/ /g' "$scratch/output" >"$scratch/found"
	((status == $1))
}

found() {
	grep -E "^ ?$1" "$scratch/found"
}

finds_what_works() {
	run_info 0 env FI_WEFT_AUTH_KEY=hunter2 FI_WEFT_LINK=tcp
	found 'plugin limited .* Remedy: start jobs with weft_run'
	found 'interface ok lo, 127.0.0.1,'
	found 'shm ok carried a message'
	found 'tcp ok carried a message'
	found 'host ok [0-9]+ worker'
	found 'OpenCL device 1 ok .* [0-9]+ compute units'
	found 'setting limited FI_WEFT_LINK has no meaning'
	found 'setting ok FI_WEFT_AUTH_KEY is set'
	[[ $(<"$scratch/output") != *hunter2* ]]
	run_info 0 env FI_WEFT_LINKS=tcp FI_WEFT_DIRECT_COPY=off OCL_ICD_VENDORS="$scratch" \
		"$build/util/weft_run"
	found 'OpenCL none .* Remedy: install'
	found 'plugin ok '
	found 'shm off '
	found 'cross-process copies off '
}

finds_what_a_sandbox_denies() {
	local deny=$build/test/tools/deny
	run_info 0 "$deny" process_vm_readv error "$deny" userfaultfd error "$deny" membarrier error \
		"$deny" memfd_create error
	found 'cross-process copies limited Operation not permitted.* Remedy: allow process_vm_readv'
	found 'memory monitor limited .* Remedy: allow userfaultfd'
	found 'membarrier limited .* Remedy: allow membarrier'
	found 'shm limited .* Remedy: allow memfd_create'
	run_info 1 "$deny" process_vm_readv kill
	found 'cross-process copies FAILED .* Remedy: set FI_WEFT_DIRECT_COPY=off'
}

finds_what_is_wrong() {
	run_info 1 env FI_WEFT_PEER_TIMEOUT=soon
	found 'weft: bad FI_WEFT_PEER_TIMEOUT="soon"'
	run_info 1 env FI_WEFT_IFACE=absent0
	found 'interface FAILED .* FI_WEFT_IFACE Remedy:'
	run_info 1 env FI_WEFT_LINKS=verbs FI_WEFT_VERBS_DEVICE=absent0
	found 'any link FAILED'
	expect_failure 2 'weft_info --help' "$build/util/weft_info" extra
	"$build/util/weft_info" --help | grep '^Usage: weft_info'
	"$build/util/weft_info" --version | grep -Ex 'weft_info [0-9.]+'
}

finds_an_unmapped_user() {
	run_info 0 unshare --user
	found 'shm limited uid [0-9]+ also stands for .* Remedy: run as a user other than nobody'
}

open_mpi_line_works() {
	local lines
	mpi_compile openmpi4 "$scratch/app" util/demo/ring.c
	run_info 0
	lines=$(sed -En '/^Or, without/,/mpirun/s/^ +(First|Open MPI)? +//p' "$scratch/output")
	cd "$scratch" || return
	OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_oob_tcp_if_include=lo FI_WEFT_REPORT=1 \
		bash -ec "${lines/mpirun/mpirun.openmpi}" 2>&1 | tee job
	assert_weft_carried job 4 1 shm
}

need_build werror
check "what works" finds_what_works
check "what a sandbox denies" finds_what_a_sandbox_denies
check "what is wrong" finds_what_is_wrong
check "the line for Open MPI works" open_mpi_line_works
need_namespaces
check "an unmapped user" finds_an_unmapped_user
