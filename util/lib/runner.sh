# shellcheck shell=bash
# How one test part runs its checks. Parts run side by side, each in its own process; what they
# share (results, and set-up steps that are done) is in the folder $run_state.

log_root=$PWD/build/logs
seconds_per_check=${WEFT_TEST_TIMEOUT:-300}
seconds_per_need=900
# Why the checks that follow cannot run: something is absent, or a set-up step has failed.
absent='' broken=''
running=''

# stop_running: ends the current check's process group, giving launchers time to end their jobs.
stop_running() {
	[[ $running ]] || return 0
	if kill -TERM -- "-$running" 2>/dev/null; then
		timeout 10 pidwait --pgroup "$running" || kill -KILL -- "-$running" 2>/dev/null || true
	fi
	running=''
}

# run_logged LOG COMMAND...: runs a command or function with an empty folder in $scratch, and sets
# $status. Never call this in a condition: bash would then ignore errors inside COMMAND.
run_logged() {
	local log=$1
	shift
	scratch=${log%.log}.files
	mkdir -p "$scratch"

	set -m
	(
		set -E
		trap 'echo "${BASH_SOURCE[0]}:$LINENO: status $? from: $BASH_COMMAND" >&2' ERR
		"$@"
	) >"$log" 2>&1 </dev/null &
	running=$!
	set +m

	local leader=$running
	timeout --foreground "$seconds_per_check" tail -s 0.05 --pid "$leader" -f /dev/null ||
		echo "Timed out after $seconds_per_check s" >>"$log"
	stop_running
	status=0
	wait "$leader" || status=$?
	((status != 0)) || rm -rf "$scratch"
}

# tally LOG: the tests that passed and failed, from Check's closing lines or ones like our own.
tally() {
	awk -F '[^0-9]+' '
		/^[0-9]+%: Checks: / { seen = 1; good += $2 - $3 - $4; bad += $3 + $4 }
		/^[0-9]+ passed, [0-9]+ failed$/ { seen = 1; good += $1; bad += $2 }
		END { if (seen) print good, bad }' "$1"
}

# excerpt LOG: Check's verdicts come first, since a long output may be cut short.
excerpt() {
	grep -E -m 10 '^[^ ]+:[0-9]+:[FE]:' "$1" || true
	tail -n 40 "$1"
}

# record KIND NUMBER [NAME]: one line for the summary.
record() {
	echo "$1 $2 $part${3:+: $3}" >>"$run_state/results"
}

show() {
	printf '%-5s %s: %s (%s)\n' "$1" "$part" "$2" "$3"
}

record_failure() {
	show FAIL "$1" "$2"
	record failed "${3:-1}" "$1"
}

record_skip() {
	if [[ ${CI:-} == true ]]; then
		record_failure "$1" "$2, and CI allows no skips"
	else
		show skip "$1" "$2"
		record skipped 1 "$1"
	fi
}

file_name() {
	echo "${1//[^[:alnum:].]/_}"
}

# check NAME COMMAND...: one test, or as many as the command's closing line counts.
check() {
	local name=$1 started=$SECONDS log good bad
	log=$log_root/$part/$(file_name "$name").log
	shift
	status=1
	if [[ $broken ]]; then
		record_failure "$name" "not run: $broken"
		return
	elif [[ $absent ]]; then
		record_skip "$name" "$absent"
		return
	fi

	run_logged "$log" "$@"
	read -r good bad <<<"$(tally "$log")"
	good=${good:-$((status == 0))} bad=${bad:-0}
	record passed "$good"
	if ((status == 0 && good > 0 && bad == 0)); then
		show ok "$name" "$good passed, $((SECONDS - started)) s"
	elif ((status == 77 && bad == 0)); then
		record_skip "$name" "see ${log#"$PWD/"}"
	else
		record_failure "$name" "status $status, see ${log#"$PWD/"}" $((bad ? bad : 1))
		excerpt "$log" | sed 's/^/    | /'
	fi
}

# need NAME COMMAND...: a check that runs once however many parts ask, and that later checks rely on.
need() {
	local seconds_per_check=$seconds_per_need outcome lock
	[[ $absent$broken ]] && return
	outcome=$run_state/$(file_name "$1")

	exec {lock}>>"$outcome"
	flock "$lock"
	if [[ ! -s $outcome ]]; then
		check "$@"
		echo "$status" >"$outcome"
	fi
	flock --unlock "$lock"
	exec {lock}>&-
	[[ $(<"$outcome") == 0 ]] || broken="'$1' failed"
}

# group FUNCTION [ARGUMENT...]: calls it, and keeps its unmet needs from the checks that follow.
group() {
	local absent=$absent broken=$broken
	"$@"
}

finish_part() {
	local status=$?
	stop_running
	((status == 0)) || record_failure "the part itself" "status $status"
	record seconds "$SECONDS"
}

# run_part STATE-FOLDER NAME
run_part() {
	run_state=$1 part=$2
	trap finish_part EXIT
	rm -rf "${log_root:?}/$part"
	# shellcheck source=/dev/null
	. "test/parts/$part.sh"
}
