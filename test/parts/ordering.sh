# shellcheck shell=bash disable=SC2154
# The memory orders in the source, against the C11 model.
# packages: clang gringo
# seconds: 8

weakened_source_is_caught() {
	local tests=$PWD/test/ordering
	cp -r prov include "$scratch"
	cd "$scratch" || return
	sed -i s/memory_order_release/memory_order_relaxed/ prov/link/shm/ring.h
	expect_failure 1 'The model allows it' "$tests/run" "$tests/ring.litmus"
}

check "litmus tests" test/ordering/run
check "a weakened source is caught" weakened_source_is_caught
