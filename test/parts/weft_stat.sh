# shellcheck shell=bash disable=SC2154
# weft_stat and the stall dump, on ranks that compute, sleep or are stopped.
# packages: jq
# seconds: 8

stat_case() {
	test/isolate test/tools/stat "$build" "$scratch" "$@"
}

need_build werror
need_namespaces
check "a computing rank, shm" stat_case shows_what_waits compute shm
check "a sleeping rank, tcp" stat_case shows_what_waits sleep tcp
check "a stall is dumped once" stat_case dumps_a_stall_once sleep
for name in costs_no_thread_until_asked reports_a_stopped_rank shows_rates_until_the_end \
	answers_no_stranger sees_into_a_container keeps_names_as_text explains_mistakes \
	takes_a_launcher_or_a_list; do
	check "${name//_/ }" stat_case "$name"
done
